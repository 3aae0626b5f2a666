//! Stream capture, and the calls that break it.

use std::thread::ThreadId;

use cuexit_calls::{Call, Code};

use crate::abi::Out;
use crate::api::graph::{Graph, NodeKind};
use crate::driver::{Driver, Handle, Outcome, Stop, Table, require, thread};
use crate::queue::{StreamKind, Work};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

impl CaptureMode {
    fn from_number(number: u32) -> Result<CaptureMode, Stop> {
        let modes = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];
        Ok(*modes.get(number as usize).ok_or(Code::INVALID_VALUE)?)
    }
}

pub struct Capture {
    /// Also the handle of the graph being built.
    pub id: Handle,
    origin: Handle,
    mode: CaptureMode,
    thread: ThreadId,
    invalidated: bool,
    /// The nodes that each stream's next work follows.
    streams: Table<Vec<Handle>>,
}

impl Driver {
    /// The capture that takes this stream's work.
    pub fn capture_of(&mut self, stream: Handle) -> Result<Option<Handle>, Stop> {
        if self.captures.is_empty() {
            return Ok(None);
        }
        let implied = self.captures_implied_by(stream);
        self.refuse_captures(|it| implied.contains(&it.id))
            .map_err(|_| Code::STREAM_CAPTURE_IMPLICIT)?;
        let capture = self.streams[&stream].capture;
        let invalidated = capture.is_some_and(|id| self.captures[&id].invalidated);
        require(!invalidated, Code::STREAM_CAPTURE_INVALIDATED).map(|()| capture)
    }

    /// The captures on blocking streams, if this is the legacy stream that would wait for them.
    fn captures_implied_by(&self, stream: Handle) -> Vec<Handle> {
        let stream = &self.streams[&stream];
        if stream.kind != StreamKind::Legacy {
            return Vec::new();
        }
        let blocking = &self.contexts[&stream.home].blocking_streams;
        blocking.iter().filter_map(|it| self.streams.get(it)?.capture).collect()
    }

    /// Invalidates the captures that `conflicts` picks, and fails if there are any.
    pub fn refuse_captures(&mut self, conflicts: impl Fn(&Capture) -> bool) -> Outcome {
        let broken = self.captures.values_mut().filter(|capture| conflicts(capture));
        require(
            broken.map(|capture| capture.invalidated = true).count() == 0,
            Code::STREAM_CAPTURE_UNSUPPORTED,
        )
    }

    /// For calls that may synchronize, which the capture modes forbid.
    pub fn check_not_capturing(&mut self) -> Outcome {
        if self.captures.is_empty() {
            return Ok(());
        }
        let (mode, me) = (thread(|thread| thread.capture_mode), std::thread::current().id());
        self.refuse_captures(|capture| match (mode, capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == me,
        })
    }

    pub fn add_to_capture(&mut self, id: Handle, stream: Handle, work: Work) {
        let node = self.add_node(id, NodeKind::of(&work), work, self.frontier(id, stream).to_vec());
        self.captures
            .entry(id)
            .and_modify(|capture| _ = capture.streams.insert(stream, vec![node]));
    }

    pub fn frontier(&self, id: Handle, stream: Handle) -> &[Handle] {
        self.captures[&id].streams.get(&stream).map_or(&[], Vec::as_slice)
    }

    pub fn join_capture(&mut self, id: Handle, stream: Handle, after: &[Handle]) -> Outcome {
        let capture = self.captures.get(&id).ok_or(Code::INVALID_VALUE)?;
        require(!capture.invalidated, Code::STREAM_CAPTURE_INVALIDATED)?;
        let joiner = &self.streams[&stream];
        let refusal = match joiner.capture {
            Some(other) if other != id => Some(Code::STREAM_CAPTURE_MERGE),
            _ => (joiner.kind == StreamKind::Legacy).then_some(Code::STREAM_CAPTURE_IMPLICIT),
        };
        if let Some(code) = refusal {
            let other = joiner.capture;
            let _ = self.refuse_captures(|it| it.id == id || Some(it.id) == other);
            return Err(code.into());
        }
        self.streams.entry(stream).and_modify(|stream| stream.capture = Some(id));
        if let Some(capture) = self.captures.get_mut(&id) {
            let known = capture.streams.entry(stream).or_default();
            known.extend(after);
            known.sort_unstable();
            known.dedup();
        }
        Ok(())
    }

    fn finish_capture(&mut self, id: Handle) -> Option<Capture> {
        let capture = self.captures.remove(&id)?;
        let own = self.graphs.get(&id).into_iter().flat_map(Graph::allocations);
        self.unlaunched_memory.extend(own);
        if self.captures.is_empty() {
            self.unlaunched_memory.keys().for_each(|it| _ = self.memory.allocations.remove(it));
        }
        for stream in capture.streams.keys() {
            self.streams.entry(*stream).and_modify(|stream| stream.capture = None);
        }
        Some(capture)
    }

    fn abandon_capture(&mut self, id: Handle) {
        self.finish_capture(id);
        self.drop_graph(id);
    }

    /// Those that began on a stream of this context.
    fn captures_in(&self, context: Handle) -> Vec<Handle> {
        let is_inside = |capture: &&Capture| self.streams[&capture.origin].is_part_of(context);
        self.captures.values().filter(is_inside).map(|capture| capture.id).collect()
    }

    pub fn refuse_captures_in(&mut self, context: Handle) -> Outcome {
        let inside = self.captures_in(context);
        self.refuse_captures(|capture| inside.contains(&capture.id))
    }

    pub fn abandon_captures(&mut self, context: Handle) {
        self.captures_in(context).into_iter().for_each(|id| self.abandon_capture(id));
    }

    /// For a stream that is being destroyed.
    pub fn leave_capture(&mut self, stream: Handle) {
        if let Some(id) =
            self.streams[&stream].capture.filter(|id| self.captures[id].origin == stream)
        {
            self.abandon_capture(id);
        }
    }
}

pub fn begin(driver: &mut Driver, stream: Handle, mode: u32) -> Outcome {
    let ((origin, _), mode) = (driver.stream(stream)?, CaptureMode::from_number(mode)?);
    let stream = &driver.streams[&origin];
    require(stream.kind != StreamKind::Legacy, Code::STREAM_CAPTURE_UNSUPPORTED)?;
    require(stream.capture.is_none(), Code::ILLEGAL_STATE)?;
    let (id, thread) = (driver.new_handle(), std::thread::current().id());
    let streams = Table::from_iter([(origin, Vec::new())]);
    driver.captures.insert(id, Capture { id, origin, mode, thread, invalidated: false, streams });
    driver.graphs.insert(id, Graph::default());
    for (address, (len, device)) in driver.unlaunched_memory.clone() {
        driver.add_graph_memory(address, len, device);
    }
    driver.streams.entry(origin).and_modify(|stream| stream.capture = Some(id));
    Ok(())
}

pub fn end(driver: &mut Driver, stream: Handle, out: Out<Handle>) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    out.offer(0);
    let id = driver.streams[&stream].capture.ok_or(Code::ILLEGAL_STATE)?;
    if driver.captures[&id].origin != stream {
        let _ = driver.refuse_captures(|it| it.id == id);
        return Err(Code::STREAM_CAPTURE_UNMATCHED.into());
    }
    let capture = driver.finish_capture(id).ok_or(Code::ILLEGAL_STATE)?;
    let own_thread =
        capture.mode == CaptureMode::Relaxed || capture.thread == std::thread::current().id();
    let joined = driver.graphs[&id].leaves().all(|leaf| capture.streams[&stream].contains(&leaf));
    require(own_thread, Code::STREAM_CAPTURE_WRONG_THREAD)
        .and(require(!capture.invalidated, Code::STREAM_CAPTURE_INVALIDATED))
        .and(require(joined, Code::STREAM_CAPTURE_UNJOINED))
        .map(|()| out.offer(id))
        .inspect_err(|_| driver.drop_graph(id))
}

pub fn status(driver: &mut Driver, stream: Handle, out: Out<u32>) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    let implied = !driver.captures.is_empty() && !driver.captures_implied_by(stream).is_empty();
    require(!implied, Code::STREAM_CAPTURE_IMPLICIT)?;
    out.set(
        driver.streams[&stream]
            .capture
            .map_or(0, |id| 1 + u32::from(driver.captures[&id].invalidated)),
    )
}

#[allow(clippy::too_many_arguments, reason = "mirrors cuStreamGetCaptureInfo")]
pub fn info(
    driver: &mut Driver,
    stream: Handle,
    out: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    nodes: Out<u64>,
    fifth: Out<u64>,
    sixth: Out<u64>,
) -> Outcome {
    status(driver, stream, out)?;
    let (stream, _) = driver.stream(stream)?;
    if let Some(capture) = driver.streams[&stream].capture {
        id.offer(capture);
        let frontier = driver.frontier(capture, stream);
        let count = match driver.call {
            Call::cuStreamGetCaptureInfo => return Ok(()),
            Call::cuStreamGetCaptureInfo_v2 => fifth,
            // The fifth result is the data on the edges, and plain edges have none.
            _ => {
                fifth.offer(0);
                sixth
            }
        };
        graph.offer(capture);
        nodes.offer(frontier.as_ptr() as u64);
        count.offer(frontier.len() as u64);
    }
    Ok(())
}

pub fn exchange_mode(_: &mut Driver, mode: Out<u32>) -> Outcome {
    let new = CaptureMode::from_number(mode.as_input().get()?)?;
    mode.set(thread(|thread| std::mem::replace(&mut thread.capture_mode, new)) as u32)
}

//! Events, and streams that wait for them.

use std::time::Instant;

use cuexit_calls::{Code, Kind};

use crate::abi::Out;
use crate::api::value::ValueWait;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::{Point, Work};

const EXTERNAL: u32 = 1;
const NO_TIMING: u32 = 2;
const BETWEEN_PROCESSES: u32 = 4;

#[derive(Clone)]
pub enum Record {
    Never,
    /// The time is that of the call, and only for an event with timing.
    Queued(Point, Option<Instant>),
    Captured {
        capture: Handle,
        after: Vec<Handle>,
    },
}

#[derive(Clone)]
pub struct Event {
    pub owner: Owner,
    pub record: Record,
    pub timed: bool,
    /// For an event between processes: where it counts the records queued, and then those reached.
    pub counters: Option<u64>,
}

impl Driver {
    pub fn event(&self, handle: Handle) -> Result<Event, Stop> {
        let event = self.events.get(&handle).ok_or(Code::INVALID_HANDLE)?;
        self.crash_if_revived(event.owner);
        self.check_usable(event.owner).map(|()| event.clone())
    }

    pub fn add_event(&mut self, out: Out<Handle>, timed: bool, counters: Option<u64>) -> Outcome {
        let (owner, handle) = (self.current()?, self.new_handle());
        out.set(handle)?;
        self.events.insert(handle, Event { owner, record: Record::Never, timed, counters });
        Ok(())
    }

    pub fn record_event(&mut self, handle: Handle, stream: Handle) -> Outcome {
        let event = self.event(handle)?;
        let capture = self.capture_of(stream)?;
        require(event.owner == self.streams[&stream].owner, Code::INVALID_HANDLE)?;
        let record = match capture {
            Some(capture) => {
                Record::Captured { capture, after: self.frontier(capture, stream).to_vec() }
            }
            None => {
                if let Some(counters) = event.counters {
                    let bytes = (self.memory.word(counters, 8).unwrap_or(0) + 1).to_le_bytes();
                    self.perform(&Work::Upload { target: counters, bytes: bytes.into() })?;
                    self.enqueue(
                        stream,
                        Work::Upload { target: counters + 8, bytes: bytes.into() },
                        None,
                    );
                    self.host_thread.flush_when_idle();
                } else if !self.implicit_waits(stream).is_empty() {
                    self.enqueue(stream, Work::Nothing, None);
                }
                Record::Queued(self.end_of(stream), event.timed.then(Instant::now))
            }
        };
        self.events.insert(handle, Event { record, ..event });
        Ok(())
    }

    pub fn wait_for_event(&mut self, stream: Handle, handle: Handle) -> Outcome {
        let event = self.event(handle)?;
        if let Some(wait) = self.shared_wait(&event) {
            return self.submit(stream, Work::WaitForValue(wait));
        }
        match (event.record, self.capture_of(stream)?) {
            (Record::Never, _) => Ok(()),
            (Record::Captured { capture, after }, _) => self.join_capture(capture, stream, &after),
            (Record::Queued(..), Some(capture)) => {
                let _ = self.refuse_captures(|it| it.id == capture);
                Err(Code::STREAM_CAPTURE_ISOLATION.into())
            }
            (Record::Queued(point, _), None) => {
                if !self.has_reached(point) {
                    self.enqueue(stream, Work::Nothing, Some(point));
                }
                Ok(())
            }
        }
    }

    /// An external record or wait becomes a node, and leaves the event alone until the graph runs.
    fn capture_event_node(&mut self, stream: Handle, flags: u32, work: Work) -> Outcome {
        require(flags == EXTERNAL, Code::INVALID_VALUE)?;
        require(self.capture_of(stream)?.is_some(), Code::ILLEGAL_STATE)?;
        self.submit(stream, work)
    }

    /// The point that the host waits for, if the event was ever recorded.
    fn event_point(&mut self, event: &Event) -> Result<Option<Point>, Stop> {
        if let Record::Captured { capture, .. } = event.record {
            let ongoing = self.refuse_captures(|it| it.id == capture).is_err();
            return Err(if ongoing { Code::CAPTURED_EVENT } else { Code::INVALID_VALUE }.into());
        }
        self.check_not_capturing()?;
        Ok(if let Record::Queued(point, _) = event.record { Some(point) } else { None })
    }

    /// A wait for the latest record in any process, unless that has been reached.
    fn shared_wait(&self, event: &Event) -> Option<ValueWait> {
        let counters = event.counters?;
        let wait = ValueWait::at_least(counters + 8, self.memory.word(counters, 8)?);
        (!wait.is_over(&self.memory)).then_some(wait)
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Outcome {
    let (owner, shared) = (driver.current()?, flags & BETWEEN_PROCESSES != 0);
    require(flags < 8 && (!shared || flags & NO_TIMING != 0), Code::INVALID_VALUE)?;
    let counters = shared
        .then(|| driver.add_allocation(Kind::Global, 16, driver.device_of(owner), Some(owner)));
    driver.add_event(out, flags & NO_TIMING == 0, counters.transpose()?)
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.event(handle)?;
    driver.events.remove(&handle);
    Ok(())
}

pub fn record(driver: &mut Driver, handle: Handle, stream: Handle) -> Outcome {
    record_with_flags(driver, handle, stream, 0)
}

pub fn record_with_flags(
    driver: &mut Driver,
    handle: Handle,
    stream: Handle,
    flags: u32,
) -> Outcome {
    let (stream, owner) = driver.stream(stream)?;
    if flags == 0 {
        return driver.record_event(handle, stream);
    }
    require(driver.event(handle)?.owner == owner, Code::INVALID_HANDLE)?;
    driver.capture_event_node(stream, flags, Work::RecordEvent(handle))
}

pub fn synchronize(driver: &mut Driver, handle: Handle) -> Outcome {
    let event = driver.event(handle)?;
    if let Some(point) = driver.event_point(&event)? {
        driver.run_to(point)?;
    }
    driver.check_usable(event.owner)?;
    driver.shared_wait(&event).map_or(Ok(()), |_| Err(Stop::Blocked))
}

/// Says "not ready" once and then does the work, so that a polling loop ends.
pub fn query(driver: &mut Driver, handle: Handle) -> Outcome {
    let event = driver.event(handle)?;
    match driver.event_point(&event)? {
        Some(point) if !driver.has_reached(point) => {
            let _ = driver.run_to(point);
            Err(Code::NOT_READY.into())
        }
        _ => require(driver.shared_wait(&event).is_none(), Code::NOT_READY),
    }
}

/// The time between the two record calls, since no work takes any.
pub fn elapsed(driver: &mut Driver, out: Out<f32>, start: Handle, end: Handle) -> Outcome {
    let (first, second) = (driver.event(start)?, driver.event(end)?);
    driver.event_point(&first)?;
    driver.event_point(&second)?;
    let (Record::Queued(_, Some(from)), Record::Queued(_, Some(to))) =
        (first.record, second.record)
    else {
        return Err(Code::INVALID_HANDLE.into());
    };
    require(first.owner == second.owner, Code::INVALID_HANDLE)?;
    query(driver, start).and(query(driver, end))?;
    out.set(1e3 * ((to - from).as_secs_f32() - (from - to).as_secs_f32()))
}

pub fn stream_wait(driver: &mut Driver, stream: Handle, handle: Handle, flags: u32) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    if flags == 0 {
        return driver.wait_for_event(stream, handle);
    }
    driver.event(handle)?;
    driver.capture_event_node(stream, flags, Work::WaitEvent(handle))
}

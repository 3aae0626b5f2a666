//! Making, finding and waiting for streams.

use cuexit_calls::{Code, LEGACY_STREAM, PER_THREAD_STREAM};

use crate::abi::Out;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::{Stream, StreamKind};

pub const NON_BLOCKING: u32 = 1;

impl Driver {
    pub fn add_stream(
        &mut self,
        owner: Owner,
        home: Handle,
        kind: StreamKind,
        priority: i32,
    ) -> Handle {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream::new(owner, home, kind, priority.clamp(-5, 0)));
        if kind == StreamKind::Blocking {
            self.contexts.entry(home).and_modify(|context| context.blocking_streams.push(handle));
        }
        handle
    }

    /// The usable stream that a call names. The default streams are the current context's.
    pub fn stream(&mut self, given: Handle) -> Result<(Handle, Owner), Stop> {
        if given > PER_THREAD_STREAM {
            let stream = self.streams.get(&given).filter(|stream| !stream.destroyed);
            let &Stream { owner, home, .. } = stream.ok_or(Code::INVALID_HANDLE)?;
            self.crash_if_revived(owner);
            require(
                home == owner.context || self.contexts[&home].alive,
                Code::CONTEXT_IS_DESTROYED,
            )?;
            return self.check_usable(owner).map(|()| (given, owner));
        }
        let owner = self.current()?;
        let context = &self.contexts[&self.known_context(0)?];
        if given == LEGACY_STREAM || given == 0 && !self.call_is_per_thread {
            return Ok((context.legacy_stream, owner));
        }
        if context.green.is_some() {
            return Err(Stop::NotModelled("on the per-thread stream of a green context".into()));
        }
        let thread = std::thread::current().id();
        let known = context.per_thread_streams.get(&thread).copied();
        let handle =
            known.unwrap_or_else(|| self.add_stream(owner, owner.context, StreamKind::Blocking, 0));
        self.contexts
            .entry(owner.context)
            .and_modify(|it| _ = it.per_thread_streams.insert(thread, handle));
        Ok((handle, owner))
    }

    /// It is kept until its work has run.
    pub fn retire_stream(&mut self, handle: Handle) {
        let Some(stream) = self.streams.get_mut(&handle) else { return };
        stream.destroyed = true;
        let home = stream.home;
        if stream.is_idle() {
            self.streams.remove(&handle);
        }
        if let Some(context) = self.contexts.get_mut(&home) {
            context.blocking_streams.retain(|stream| self.streams.contains_key(stream));
        }
    }

    fn stream_to_wait_for(&mut self, given: Handle) -> Result<(Handle, Owner), Stop> {
        let (stream, owner) = self.stream(given)?;
        let own = self.streams[&stream].capture;
        if own.is_none() {
            self.capture_of(stream)?;
        }
        self.refuse_captures(|capture| Some(capture.id) == own)?;
        self.check_not_capturing().map(|()| (stream, owner))
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Outcome {
    create_with_priority(driver, out, flags, 0)
}

pub fn create_with_priority(
    driver: &mut Driver,
    out: Out<Handle>,
    flags: u32,
    priority: i32,
) -> Outcome {
    let owner = driver.current()?;
    require(flags <= NON_BLOCKING, Code::INVALID_VALUE)?;
    let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
    out.set(driver.add_stream(owner, driver.known_context(0)?, kind, priority))
}

pub fn destroy(driver: &mut Driver, given: Handle) -> Outcome {
    require(given > PER_THREAD_STREAM, Code::INVALID_HANDLE)?;
    let (handle, _) = driver.stream(given)?;
    driver.leave_capture(handle);
    driver.retire_stream(handle);
    Ok(())
}

pub fn synchronize(driver: &mut Driver, given: Handle) -> Outcome {
    let (stream, owner) = driver.stream_to_wait_for(given)?;
    driver.run_stream(stream)?;
    driver.check_usable(owner)
}

/// Says "not ready" once and then does the work, so that a polling loop ends.
pub fn query(driver: &mut Driver, given: Handle) -> Outcome {
    let (stream, _) = driver.stream_to_wait_for(given)?;
    let idle = driver.streams[&stream].is_idle() && driver.implicit_waits(stream).is_empty();
    let _ = driver.run_stream(stream);
    require(idle, Code::NOT_READY)
}

pub fn context(driver: &mut Driver, given: Handle, out: Out<Handle>) -> Outcome {
    let (stream, _) = driver.stream(given)?;
    out.set(driver.streams[&stream].home)
}

pub fn flags(driver: &mut Driver, given: Handle, out: Out<u32>) -> Outcome {
    let (stream, _) = driver.stream(given)?;
    out.set((driver.streams[&stream].kind == StreamKind::NonBlocking).into())
}

pub fn priority(driver: &mut Driver, given: Handle, out: Out<i32>) -> Outcome {
    let (stream, _) = driver.stream(given)?;
    out.set(driver.streams[&stream].priority)
}

pub fn contexts(
    driver: &mut Driver,
    given: Handle,
    out: Out<Handle>,
    green: Out<Handle>,
) -> Outcome {
    let (stream, owner) = driver.stream(given)?;
    green.offer(driver.streams[&stream].green_context());
    out.offer(owner.context);
    Ok(())
}

pub fn device(driver: &mut Driver, given: Handle, out: Out<i32>) -> Outcome {
    let (_, owner) = driver.stream(given)?;
    out.set(driver.device_of(owner) as i32)
}

pub fn id(driver: &mut Driver, given: Handle, out: Out<u64>) -> Outcome {
    out.set(driver.stream(given)?.0 as u32 as u64)
}

pub fn priority_range(driver: &mut Driver, least: Out<i32>, greatest: Out<i32>) -> Outcome {
    driver.current()?;
    least.offer(0);
    greatest.offer(-5);
    Ok(())
}

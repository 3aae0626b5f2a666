//! Events, and streams that wait for them.

use cuexit_calls::Code;

use crate::abi::Out;
use crate::api::capture::Progress;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::{Point, Work};

#[derive(Clone)]
enum Record {
    Never,
    Queued(Point),
    Captured { capture: Handle, progress: Progress },
}

#[derive(Clone)]
pub struct Event {
    owner: Owner,
    record: Record,
}

impl Driver {
    fn event(&self, handle: Handle) -> Result<Event, Stop> {
        let event = self.events.get(&handle).ok_or(Code::INVALID_HANDLE)?;
        self.check_usable(event.owner).map(|()| event.clone())
    }

    /// The point that the host waits for, if the event was ever recorded.
    fn event_point(&mut self, handle: Handle) -> Result<Option<Point>, Stop> {
        let record = self.event(handle)?.record;
        if let Record::Captured { capture, .. } = record {
            let ongoing = self.refuse_captures(|it| it.id == capture).is_err();
            return Err(if ongoing { Code::CAPTURED_EVENT } else { Code::INVALID_VALUE }.into());
        }
        self.check_not_capturing()?;
        Ok(if let Record::Queued(point) = record { Some(point) } else { None })
    }
}

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Outcome {
    let (owner, handle) = (driver.current()?, driver.new_handle());
    // An event shared between processes (4) must have timing off (2).
    require(flags < 8 && flags & 6 != 4, Code::INVALID_VALUE)?;
    out.set(handle)?;
    driver.events.insert(handle, Event { owner, record: Record::Never });
    Ok(())
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.event(handle)?;
    driver.events.remove(&handle);
    Ok(())
}

pub fn record(driver: &mut Driver, handle: Handle, stream: Handle) -> Outcome {
    let (stream, owner) = driver.stream(stream)?;
    let event_owner = driver.events.get(&handle).map(|event| event.owner);
    require(event_owner == Some(owner), Code::INVALID_HANDLE)?;
    let record = match driver.capture_of(stream)? {
        Some(capture) => {
            Record::Captured { capture, progress: driver.capture_progress(capture, stream) }
        }
        None => {
            if !driver.implicit_waits(stream).is_empty() {
                driver.enqueue(stream, Work::Nothing, None);
            }
            Record::Queued(driver.end_of(stream))
        }
    };
    driver.events.insert(handle, Event { owner, record });
    Ok(())
}

pub fn synchronize(driver: &mut Driver, handle: Handle) -> Outcome {
    if let Some(point) = driver.event_point(handle)? {
        driver.run_to(point)?;
    }
    driver.event(handle).map(drop)
}

/// Says "not ready" once and then does the work, so that a polling loop ends.
pub fn query(driver: &mut Driver, handle: Handle) -> Outcome {
    match driver.event_point(handle)? {
        Some(point) if !driver.has_reached(point) => {
            let _ = driver.run_to(point);
            Err(Code::NOT_READY.into())
        }
        _ => Ok(()),
    }
}

pub fn stream_wait(driver: &mut Driver, stream: Handle, handle: Handle) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    match (driver.event(handle)?.record, driver.capture_of(stream)?) {
        (Record::Never, _) => Ok(()),
        (Record::Captured { capture, progress }, _) => {
            driver.join_capture(capture, stream, &progress)
        }
        (Record::Queued(_), Some(capture)) => {
            let _ = driver.refuse_captures(|it| it.id == capture);
            Err(Code::STREAM_CAPTURE_ISOLATION.into())
        }
        (Record::Queued(point), None) => {
            if !driver.has_reached(point) {
                driver.enqueue(stream, Work::Nothing, Some(point));
            }
            Ok(())
        }
    }
}

//! Events that a whole context records or waits for. A primary context includes its green ones.

use cuexit_calls::{Call, Code};

use crate::api::event::{Event, Record};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::{Point, StreamKind, Work};

impl Driver {
    /// Checks the context that the call names, none of whose streams may be capturing.
    fn whole_context(&mut self, given: Handle) -> Result<(Handle, Owner), Stop> {
        let owner = match self.call {
            Call::cuGreenCtxRecordEvent | Call::cuGreenCtxWaitEvent => {
                self.primary_of_green(given)?
            }
            _ => self.given_or_current(given)?,
        };
        let context = self.known_context(given)?;
        self.refuse_captures_in(context).map(|()| (context, owner))
    }
}

pub fn record(driver: &mut Driver, given: Handle, handle: Handle) -> Outcome {
    let (context, owner) = driver.whole_context(given)?;
    require(driver.event(handle)?.owner == owner, Code::INVALID_HANDLE)?;
    let mut busy: Vec<Handle> = driver.busy_streams.iter().copied().collect();
    busy.retain(|stream| driver.streams[stream].is_part_of(context));
    busy.sort_unstable();
    // An event stands for one point, so a stream that the program cannot name gathers them all.
    let gatherer = driver.add_stream(owner, context, StreamKind::NonBlocking, 0);
    for stream in busy {
        driver.enqueue(gatherer, Work::Nothing, Some(driver.end_of(stream)));
    }
    let outcome = driver.record_event(handle, gatherer);
    driver.retire_stream(gatherer);
    outcome
}

pub fn wait(driver: &mut Driver, given: Handle, handle: Handle) -> Outcome {
    let (context, _) = driver.whole_context(given)?;
    let Event { record, counters, .. } = driver.event(handle)?;
    if counters.is_some() {
        return Err(Stop::NotModelled("for an event between processes".into()));
    }
    match record {
        Record::Never => Ok(()),
        Record::Captured { capture, .. } => {
            driver.refuse_captures(|ongoing| ongoing.id == capture)?;
            Err(Code::INVALID_VALUE.into())
        }
        Record::Queued(point, _) => {
            let earlier = driver.contexts[&context].awaited.iter().copied();
            let awaited: Vec<Point> =
                earlier.chain([point]).filter(|point| !driver.has_reached(*point)).collect();
            driver.contexts.entry(context).and_modify(|context| context.awaited = awaited);
            Ok(())
        }
    }
}

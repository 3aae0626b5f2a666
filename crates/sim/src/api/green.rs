//! Green contexts. One has streams of its own, and all else made in it is the primary context's.
//! Its handle is also its `CUcontext`.

use cuexit_calls::Code;

use crate::abi::Out;
use crate::api::context::{self, Context, Green};
use crate::api::stream::NON_BLOCKING;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::queue::StreamKind;

const DEFAULT_STREAM: u32 = 1;

impl Driver {
    /// The primary context of a usable green one.
    pub fn primary_of_green(&self, handle: Handle) -> Result<Owner, Stop> {
        require(self.is_green(handle), Code::INVALID_CONTEXT)?;
        self.given_or_current(handle)
    }

    pub fn is_green(&self, handle: Handle) -> bool {
        self.contexts.get(&handle).is_some_and(|context| context.green.is_some())
    }
}

pub fn create(
    driver: &mut Driver,
    out: Out<Handle>,
    descriptor: Handle,
    ordinal: i32,
    flags: u32,
) -> Outcome {
    let device = driver.device_index(ordinal)?;
    let share = *driver.resource_descriptors.get(&descriptor).ok_or(Code::INVALID_VALUE)?;
    require(!out.is_null() && share.device == device, Code::INVALID_VALUE)?;
    if flags == 0 && driver.settings.cuda.to_driver() > 13000 {
        return Err(Stop::NotModelled("with no default stream".into()));
    }
    require(flags == DEFAULT_STREAM, Code::INVALID_VALUE)?;
    let primary = driver.retain_primary(device)?;
    let handle = driver.new_handle();
    let mut context = Context::new(device);
    (context.alive, context.green) = (true, Some(Green { primary, share }));
    context.legacy_stream = driver.add_stream(primary, handle, StreamKind::Legacy, 0);
    driver.contexts.insert(handle, context);
    out.set(handle)
}

/// Its queued work still runs, and a wait for the primary context covers it.
pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    require(driver.is_green(handle), Code::INVALID_CONTEXT)?;
    let Context { alive, device, .. } = driver.contexts[&handle];
    require(alive, Code::CONTEXT_IS_DESTROYED)?;
    context::release_primary(driver, device as i32)?;
    driver.abandon_captures(handle);
    driver.contexts.entry(handle).and_modify(|context| context.alive = false);
    Ok(())
}

pub fn as_context(driver: &mut Driver, out: Out<Handle>, handle: Handle) -> Outcome {
    driver.primary_of_green(handle)?;
    out.set(handle)
}

pub fn create_stream(
    driver: &mut Driver,
    out: Out<Handle>,
    handle: Handle,
    flags: u32,
    priority: i32,
) -> Outcome {
    let primary = driver.primary_of_green(handle)?;
    require(flags == NON_BLOCKING, Code::INVALID_VALUE)?;
    out.set(driver.add_stream(primary, handle, StreamKind::NonBlocking, priority))
}

pub fn of_stream(driver: &mut Driver, given: Handle, out: Out<Handle>) -> Outcome {
    let (stream, _) = driver.stream(given)?;
    out.set(driver.streams[&stream].green_context())
}

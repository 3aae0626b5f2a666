//! A context's flags, limits and peers. One flag makes copies wait, and the rest are only kept.

use cuexit_calls::{Call, Code};

use crate::abi::Out;
use crate::driver::{Driver, Handle, Outcome, Stop, require};

#[derive(Default)]
pub struct Options {
    pub flags: u32,
    limits: [u64; 7],
    cache: u32,
    peers: Vec<Handle>,
}

impl Options {
    pub fn syncs_memory_operations(&self) -> bool {
        const SYNC_MEMOPS: u32 = 0x80;
        self.flags & SYNC_MEMOPS != 0
    }

    pub fn with_flags(flags: u32) -> Options {
        Options { flags, limits: [1024, 8_650_752, 8 << 20, 0, 2048, 64, 0], ..Options::default() }
    }
}

impl Driver {
    /// A green context has those of its primary one.
    fn options(&mut self, context: Handle) -> Result<&mut Options, Stop> {
        let green = self.contexts.get(&context).and_then(|context| context.green);
        let context = green.map_or(context, |green| green.primary.context);
        Ok(&mut self.contexts.get_mut(&context).ok_or(Code::INVALID_CONTEXT)?.options)
    }

    fn current_options(&mut self) -> Result<&mut Options, Stop> {
        self.options(self.current()?.context)
    }
}

pub fn flags(driver: &mut Driver, out: Out<u32>) -> Outcome {
    out.set(driver.options(driver.known_context(0)?)?.flags)
}

pub fn set_flags(driver: &mut Driver, flags: u32) -> Outcome {
    require(flags <= 0xff, Code::INVALID_VALUE)?;
    driver.current_options().map(|options| options.flags = flags)
}

pub fn set_primary_flags(driver: &mut Driver, device: i32, flags: u32) -> Outcome {
    require(flags <= 0xff, Code::INVALID_VALUE)?;
    let primary = driver.devices[driver.device_index(device)?].primary;
    driver.options(primary).map(|options| options.flags = flags)
}

pub fn limit(driver: &mut Driver, out: Out<u64>, limit: u32) -> Outcome {
    out.set(*driver.current_options()?.limits.get(limit as usize).ok_or(Code::INVALID_VALUE)?)
}

pub fn set_limit(driver: &mut Driver, limit: u32, value: u64) -> Outcome {
    *driver.current_options()?.limits.get_mut(limit as usize).ok_or(Code::INVALID_VALUE)? = value;
    Ok(())
}

pub fn cache(driver: &mut Driver, out: Out<u32>) -> Outcome {
    out.set(driver.current_options()?.cache)
}

pub fn set_cache(driver: &mut Driver, cache: u32) -> Outcome {
    require(cache <= 3, Code::INVALID_VALUE)?;
    driver.current_options().map(|options| options.cache = cache)
}

pub fn api_version(driver: &mut Driver, context: Handle, out: Out<u32>) -> Outcome {
    driver.given_or_current(context)?;
    out.set(3020)
}

/// For a call that only steers a profiler or a cache.
pub fn needs_context(driver: &mut Driver) -> Outcome {
    driver.current().map(drop)
}

pub fn switch_peer_access(driver: &mut Driver, peer: Handle) -> Outcome {
    require(peer != 0, Code::INVALID_CONTEXT)?;
    let (own, other) = (driver.current()?, driver.given_or_current(peer)?);
    require(driver.device_of(own) != driver.device_of(other), Code::PEER_ACCESS_UNSUPPORTED)?;
    let enable = driver.call == Call::cuCtxEnablePeerAccess;
    let peers = &mut driver.current_options()?.peers;
    match (enable, peers.contains(&peer)) {
        (true, true) => return Err(Code::PEER_ACCESS_ALREADY_ENABLED.into()),
        (false, false) => return Err(Code::PEER_ACCESS_NOT_ENABLED.into()),
        (true, false) => peers.push(peer),
        (false, true) => peers.retain(|it| *it != peer),
    }
    Ok(())
}

//! Primary and created contexts, and each thread's stack of them.

use std::thread::ThreadId;

use cuexit_calls::{Call, Code};
use rustc_hash::FxHashMap;

use crate::abi::{In, Out};
use crate::address_space::is_device_address;
use crate::api::context_options::Options;
use crate::api::resource::Share;
use crate::api::texture::TextureObjects;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require, thread};
use crate::queue::{Point, StreamKind};

#[derive(Default)]
pub struct Context {
    pub device: usize,
    pub alive: bool,
    life: u32,
    /// The sticky error.
    pub fault: Option<Code>,
    pub options: Options,
    pub legacy_stream: Handle,
    pub blocking_streams: Vec<Handle>,
    pub per_thread_streams: FxHashMap<ThreadId, Handle>,
    /// What all its later work follows.
    pub awaited: Vec<Point>,
    pub texture_objects: TextureObjects,
    pub green: Option<Green>,
}

#[derive(Clone, Copy)]
pub struct Green {
    pub primary: Owner,
    pub share: Share,
}

impl Context {
    pub fn new(device: usize) -> Context {
        Context { device, ..Context::default() }
    }
}

fn top_of_stack() -> Option<Handle> {
    thread(|thread| thread.contexts.last().copied())
}

impl Driver {
    pub fn is_alive(&self, owner: Owner) -> bool {
        let context = &self.contexts[&owner.context];
        context.alive && context.life == owner.life
    }

    /// Fails as a call does whose context is dead or has faulted.
    pub fn check_usable(&self, owner: Owner) -> Outcome {
        require(self.is_alive(owner), Code::CONTEXT_IS_DESTROYED)?;
        self.contexts[&owner.context].fault.map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// The driver crashed on the streams and events of a primary context's earlier life.
    pub fn crash_if_revived(&self, owner: Owner) {
        if self.settings.crashes && !self.is_alive(owner) && self.contexts[&owner.context].alive {
            crate::process::crash();
        }
    }

    pub fn current(&self) -> Result<Owner, Stop> {
        self.given_or_current(0)
    }

    /// For calls that need no context, but fail if the current one is unusable.
    pub fn check_current_if_any(&self) -> Outcome {
        top_of_stack().map_or(Ok(()), |_| self.current().map(drop))
    }

    /// For a green context this is its primary one, which owns what is made in it.
    pub fn given_or_current(&self, given: Handle) -> Result<Owner, Stop> {
        let context = self.known_context(given)?;
        let Context { alive, life, green, .. } = self.contexts[&context];
        require(alive, Code::CONTEXT_IS_DESTROYED)?;
        let owner = green.map_or(Owner { context, life }, |green| green.primary);
        self.check_usable(owner).map(|()| owner)
    }

    pub fn known_context(&self, given: Handle) -> Result<Handle, Stop> {
        let context = if given == 0 { top_of_stack() } else { Some(given) };
        Ok(context.filter(|it| self.contexts.contains_key(it)).ok_or(Code::INVALID_CONTEXT)?)
    }

    pub fn device_of(&self, owner: Owner) -> usize {
        self.contexts[&owner.context].device
    }

    pub fn retain_primary(&mut self, device: usize) -> Result<Owner, Stop> {
        let context = self.devices[device].primary;
        match self.contexts[&context] {
            // A poisoned context can be retained, but cannot be started again.
            Context { alive: false, fault: Some(fault), .. } => return Err(fault.into()),
            Context { alive: false, .. } => self.begin_life(context),
            _ => {}
        }
        self.devices[device].retains += 1;
        Ok(Owner { context, life: self.contexts[&context].life })
    }

    fn begin_life(&mut self, handle: Handle) {
        let old = &self.contexts[&handle];
        let (device, life, options) =
            (old.device, old.life + 1, Options::with_flags(old.options.flags));
        let legacy_stream =
            self.add_stream(Owner { context: handle, life }, handle, StreamKind::Legacy, 0);
        self.contexts.insert(
            handle,
            Context { alive: true, life, legacy_stream, options, ..Context::new(device) },
        );
    }

    /// Its handles stay in their tables, so that a stale one can be told from one that never was.
    fn end_life(&mut self, handle: Handle) -> Outcome {
        let owner = Owner { context: handle, life: self.contexts[&handle].life };
        // Other contexts may have work for its host pages, which go with it.
        let has_host_pages = self
            .memory
            .allocations
            .iter()
            .any(|(address, it)| it.owner == Some(owner) && !is_device_address(*address));
        self.run_all((!has_host_pages).then_some(owner))?;
        self.abandon_captures(handle);
        let owned = self.memory.allocations.iter().filter(|(_, it)| it.owner == Some(owner));
        // Highest first, so that the next context gets the same addresses in the same order.
        for address in owned.map(|(address, _)| *address).rev().collect::<Vec<_>>() {
            self.remove_allocation(address);
        }
        self.contexts.entry(handle).and_modify(|context| context.alive = false);
        Ok(())
    }
}

pub fn retain_primary(driver: &mut Driver, out: Out<Handle>, device: i32) -> Outcome {
    let device = driver.device_index(device)?;
    require(!out.is_null(), Code::INVALID_VALUE)?;
    out.set(driver.retain_primary(device)?.context)
}

pub fn release_primary(driver: &mut Driver, device: i32) -> Outcome {
    let device = driver.device_index(device)?;
    match driver.devices[device].retains {
        0 if driver.call == Call::cuDevicePrimaryCtxRelease => return Ok(()),
        0 => return Err(Code::INVALID_CONTEXT.into()),
        1 => driver.end_life(driver.devices[device].primary)?,
        _ => {}
    }
    driver.devices[device].retains -= 1;
    Ok(())
}

pub fn reset_primary(driver: &mut Driver, device: i32) -> Outcome {
    driver.end_life(driver.devices[driver.device_index(device)?].primary)
}

pub fn primary_state(
    driver: &mut Driver,
    device: i32,
    flags: Out<u32>,
    active: Out<i32>,
) -> Outcome {
    let primary = driver.devices[driver.device_index(device)?].primary;
    flags.set(driver.contexts[&primary].options.flags)?;
    active.set(driver.contexts[&primary].alive.into())
}

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32, device: i32) -> Outcome {
    let (device, handle) = (driver.device_index(device)?, driver.new_handle());
    out.set(handle)?;
    driver
        .contexts
        .insert(handle, Context { options: Options::with_flags(flags), ..Context::new(device) });
    driver.begin_life(handle);
    push(driver, handle)
}

pub fn create_v3(
    driver: &mut Driver,
    out: Out<Handle>,
    _: u64,
    limits: i32,
    flags: u32,
    device: i32,
) -> Outcome {
    if limits != 0 {
        return Err(Stop::NotModelled("with an execution affinity".into()));
    }
    create(driver, out, flags, device)
}

pub fn create_v4(
    driver: &mut Driver,
    out: Out<Handle>,
    params: In<[u64; 3]>,
    flags: u32,
    device: i32,
) -> Outcome {
    match params.get().unwrap_or_default() {
        [_, limits, 0] => create_v3(driver, out, 0, limits as i32, flags, device),
        _ => Err(Stop::NotModelled("with graphics interop".into())),
    }
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    require(handle != 0, Code::INVALID_VALUE)?;
    let context = &driver.contexts[&driver.known_context(handle)?];
    require(driver.devices[context.device].primary != handle, Code::INVALID_CONTEXT)?;
    require(context.alive, Code::CONTEXT_IS_DESTROYED)?;
    if context.green.is_some() {
        return Err(Stop::NotModelled("for a green context".into()));
    }
    driver.end_life(handle)?;
    thread(|thread| thread.contexts.pop_if(|top| *top == handle));
    Ok(())
}

pub fn get_current(_: &mut Driver, out: Out<Handle>) -> Outcome {
    out.set(top_of_stack().unwrap_or(0))
}

pub fn set_current(driver: &mut Driver, handle: Handle) -> Outcome {
    require(handle == 0 || driver.contexts.contains_key(&handle), Code::INVALID_CONTEXT)?;
    thread(|thread| thread.contexts.pop());
    if handle == 0 { Ok(()) } else { push(driver, handle) }
}

pub fn push(driver: &mut Driver, handle: Handle) -> Outcome {
    require(handle != 0, Code::INVALID_VALUE)?;
    driver.known_context(handle)?;
    thread(|thread| thread.contexts.push(handle));
    Ok(())
}

pub fn pop(_: &mut Driver, out: Out<Handle>) -> Outcome {
    out.offer(thread(|thread| thread.contexts.pop()).ok_or(Code::INVALID_CONTEXT)?);
    Ok(())
}

pub fn current_device(driver: &mut Driver, out: Out<i32>) -> Outcome {
    device(driver, out, 0)
}

pub fn device(driver: &mut Driver, out: Out<i32>, handle: Handle) -> Outcome {
    out.set(driver.contexts[&driver.known_context(handle)?].device as i32)
}

pub fn id(driver: &mut Driver, handle: Handle, out: Out<u64>) -> Outcome {
    let context = &driver.contexts[&driver.known_context(handle)?];
    require(context.alive, Code::CONTEXT_IS_DESTROYED)?;
    // Each life has its own legacy stream, and handles are never reused.
    out.set(context.legacy_stream as u32 as u64)
}

pub fn synchronize_current(driver: &mut Driver) -> Outcome {
    synchronize(driver, 0)
}

pub fn synchronize(driver: &mut Driver, handle: Handle) -> Outcome {
    let owner = driver.given_or_current(handle)?;
    let context = driver.known_context(handle)?;
    driver.refuse_captures_in(context)?;
    driver.run_streams(|stream| stream.is_part_of(context))?;
    driver.check_usable(owner)
}

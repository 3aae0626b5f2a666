//! Sees contexts live and die, and keeps a dead context's values from being handed out again.
//!
//! A new context reuses an old one's addresses, so a stale free would look like a fresh one. When
//! the driver hands out a value that was still held at its context's death, the shim keeps that
//! resource for itself and asks again.

use std::sync::{Mutex, MutexGuard};

use cuexit_calls::{Action, Arg, Call, Code, Current, Effects, Event, Kind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::forward::Forward;
use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::{backend, kernel_params};

/// Values are spread over this many locks, so that threads seldom meet.
const SHARDS: usize = 32;
const MAX_STALE_IN_SHARD: usize = 1 << 12;
const MAX_SET_ASIDE: usize = 1024;
const MAX_SET_ASIDE_BYTES: u64 = 256 << 20;

type Value = (Kind, u64);

#[derive(Default)]
pub struct Contexts {
    shards: [Mutex<Shard>; SHARDS],
    /// The context and size of each resource that the shim keeps.
    set_aside: Mutex<Vec<(u64, u64)>>,
    /// The primary context of each device. Held until a retain or release is logged, so that the
    /// log has births and deaths in their true order.
    primaries: Mutex<FxHashMap<u32, u64>>,
}

#[derive(Default)]
struct Shard {
    /// The context of each value that the program holds.
    held: FxHashMap<Value, u64>,
    stale: FxHashSet<Value>,
}

pub fn primary_is_active(device: u32) -> bool {
    let (mut flags, mut active) = (0u32, 0i32);
    let args = [device.into(), &raw mut flags as u64, &raw mut active as u64];
    // SAFETY: the call takes a device and two pointers to integers.
    unsafe { backend::get().ask(Call::cuDevicePrimaryCtxGetState, args) };
    active != 0
}

impl Contexts {
    fn shard(&self, value: u64) -> MutexGuard<'_, Shard> {
        lock(&self.shards[(value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize % SHARDS])
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        let set_aside = lock(&self.set_aside);
        let used: u64 = set_aside.iter().map(|(_, bytes)| bytes).sum();
        set_aside.len() < MAX_SET_ASIDE && used.saturating_add(bytes) <= MAX_SET_ASIDE_BYTES
    }

    fn context_died(&self, context: u64) {
        for shard in &self.shards {
            let Shard { held, stale } = &mut *lock(shard);
            for (orphan, _) in held.extract_if(|_, owner| *owner == context) {
                stale.extend((stale.len() < MAX_STALE_IN_SHARD).then_some(orphan));
            }
        }
        lock(&self.set_aside).retain(|(owner, _)| *owner != context);
        kernel_params::forget_layouts();
    }

    #[inline(always)]
    pub fn create<const ID: u16>(&self, call: &mut OpenCall<'_, ID>) -> Code {
        let code = call.run();
        while let Some((kind, handle)) = call.handed_out().filter(|(kind, _)| kind.is_kept_apart())
            && let Current::Context(context) = call.context
        {
            let (value, bytes) = ((kind.namespace(), handle), call.bytes().unwrap_or(0));
            let mut shard = self.shard(handle);
            // Importing the same thing again may give the same value.
            if shard.stale.contains(&value)
                && !call.forward.row().imports
                && self.has_room_for(bytes)
            {
                drop(shard);
                if call.run().is_ok() {
                    lock(&self.set_aside).push((context, bytes));
                    call.thread.process.log(&Event::SetAside { kind, value: handle });
                    continue;
                }
                // SAFETY: the first attempt wrote this very value through this pointer.
                unsafe { (call.forward.words[0] as *mut u64).write_unaligned(handle) };
                shard = self.shard(handle);
            }
            shard.stale.remove(&value);
            shard.held.insert(value, context);
            break;
        }
        code
    }

    pub fn retain_primary<const ID: u16>(&self, call: &mut OpenCall<'_, ID>) -> Code {
        let (mut primaries, device) = (lock(&self.primaries), call.forward.words[1] as u32);
        let was_active = primary_is_active(device);
        let code = call.run();
        primaries.extend(call.handed_out().map(|(_, context)| (device, context)));
        call.leave(
            code,
            Effects { context_born: code.is_ok() && !was_active, ..Effects::default() },
        )
    }

    /// `leave` logs the result, and whether a context died of it.
    #[inline(always)]
    pub fn release<const ID: u16>(
        &self,
        forward: &Forward<'_, ID>,
        leave: impl FnOnce(Code, bool) -> Code,
    ) -> Code {
        let (row, word) = (forward.row(), forward.words[0]);
        if row.action != Action::Release {
            let (primaries, device) = (lock(&self.primaries), word as u32);
            let was_active = primary_is_active(device);
            let code = forward.run();
            let context_died = code.is_ok() && was_active && !primary_is_active(device);
            if let Some(context) = primaries.get(&device).filter(|_| context_died) {
                self.context_died(*context);
            }
            return leave(code, context_died);
        }
        let Some(&Arg::Use(kind)) = row.args.first() else { return leave(forward.run(), false) };
        // Pool memory is never held. Other memory that is freed in a stream's order stays on the
        // list, which at worst sets its address aside for nothing.
        if kind.is_kept_apart() && row.args.get(1) != Some(&Arg::Use(Kind::Stream)) {
            self.shard(word).held.remove(&(kind, word));
        }
        let code = forward.run();
        let context_died = kind == Kind::Context && code.is_ok() && !row.counted;
        if context_died {
            self.context_died(word);
        } else if matches!(kind, Kind::Module | Kind::Library | Kind::Context | Kind::GreenContext)
        {
            kernel_params::forget_layouts();
        }
        leave(code, context_died)
    }
}

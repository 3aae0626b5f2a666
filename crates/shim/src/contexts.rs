//! Sees contexts live and die, and which values were still held when their context died.

use std::sync::{Mutex, MutexGuard};

use cuexit_calls::{Action, Arg, Call, Code, Current, Effects, Kind, Notice};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::forward::Forward;
use crate::guard::lock;
use crate::open_call::OpenCall;
use crate::set_aside::SetAside;
use crate::{backend, kernel_params};

/// Values are spread over this many locks, so that threads seldom meet.
const SHARDS: usize = 32;

type Value = (Kind, u64);

#[derive(Default)]
pub struct Contexts {
    shards: [Mutex<Shard>; SHARDS],
    set_aside: SetAside,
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

    fn context_died(&self, context: u64) {
        for shard in &self.shards {
            let Shard { held, stale } = &mut *lock(shard);
            stale.extend(held.extract_if(|_, owner| *owner == context).map(|(orphan, _)| orphan));
        }
        self.set_aside.context_died(context);
        kernel_params::forget_layouts();
    }

    #[inline(always)]
    pub fn create<const ID: u16>(&self, call: &mut OpenCall<'_, ID>) -> Code {
        let (mut code, mut can_ask_again) = (call.run(), true);
        while let Some((kind, handle)) = call.handed_out().filter(|(kind, _)| kind.is_kept_apart())
            && let Current::Context(context) = call.context
        {
            let (value, mut shard) = ((kind.namespace(), handle), self.shard(handle));
            // Importing the same thing again may give the same value.
            let is_stale = shard.stale.contains(&value) && !call.forward.row().imports;
            if is_stale && can_ask_again {
                drop(shard);
                (code, can_ask_again) = self.set_aside.ask_again(call, context);
                continue;
            }
            if is_stale {
                let why = format!(
                    "a dead context's {} was handed out again, which hides any stale use of it",
                    kind.noun()
                );
                call.thread.process.notice(Notice::Gap, why);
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

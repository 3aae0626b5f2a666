//! Sees contexts live and die, and keeps a dead context's values from being handed out again.
//!
//! A new context reuses an old one's addresses, so a stale free would look like a fresh one. When
//! the driver hands out a value that was still held at its context's death, the shim keeps that
//! resource for itself and asks again.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cuexit_calls::{Arg, Call, Code, Effects, Event, Kind, Operand, Role};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::intercept::Forward;
use crate::process::Process;
use crate::{backend, kernel_params, operands};

const MAX_STALE: usize = 1 << 16;
const MAX_SET_ASIDE: usize = 1024;
const MAX_SET_ASIDE_BYTES: u64 = 256 << 20;

type Value = (Kind, u64);

#[derive(Default)]
pub struct Contexts {
    values: Mutex<Values>,
    /// The primary context of each device. Held until a retain or release is logged, so that the
    /// log has births and deaths in their true order.
    primaries: Mutex<FxHashMap<u32, u64>>,
}

#[derive(Default)]
struct Values {
    /// The context of each value that the program holds.
    held: FxHashMap<Value, u64>,
    stale: FxHashSet<Value>,
    /// The context and size of each resource that the shim keeps.
    set_aside: Vec<(u64, u64)>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn primary_is_active(device: u32) -> bool {
    let (mut flags, mut active) = (0u32, 0i32);
    let args = [device.into(), &raw mut flags as u64, &raw mut active as u64];
    // SAFETY: the call takes a device and two pointers to integers.
    unsafe { backend::get().ask(Call::cuDevicePrimaryCtxGetState, args) };
    active != 0
}

impl Values {
    fn has_room_for(&self, bytes: u64) -> bool {
        let used: u64 = self.set_aside.iter().map(|(_, bytes)| bytes).sum();
        self.set_aside.len() < MAX_SET_ASIDE && used.saturating_add(bytes) <= MAX_SET_ASIDE_BYTES
    }

    fn context_died(&mut self, context: u64) {
        let room = MAX_STALE.saturating_sub(self.stale.len());
        let orphans: Vec<_> = self.held.extract_if(|_, owner| *owner == context).collect();
        self.stale.extend(orphans.into_iter().map(|(value, _)| value).take(room));
        self.set_aside.retain(|(owner, _)| *owner != context);
        kernel_params::forget_layouts();
    }
}

impl Contexts {
    pub fn create(
        &self,
        process: &Process,
        forward: &Forward,
        context: u64,
        operands: &[Operand],
    ) -> Code {
        let code = forward.run();
        let kind = match forward.call.args() {
            [Arg::New(kind), ..] if code.is_ok() && kind.dies_with_context() => *kind,
            _ => return code,
        };
        let bytes = if let [Operand::Bytes(bytes)] = operands { *bytes } else { 0 };
        loop {
            let value = (kind.namespace(), operands::made(forward));
            let mut values = lock(&self.values);
            // Opening the same import again would give the same address.
            if values.stale.contains(&value)
                && kind != Kind::ImportedMemory
                && values.has_room_for(bytes)
            {
                drop(values);
                if forward.run().is_ok() {
                    lock(&self.values).set_aside.push((context, bytes));
                    process.log(&Event::SetAside { kind, value: value.1 });
                    continue;
                }
                // SAFETY: the first attempt wrote this very value through this pointer.
                unsafe { (forward.words[0] as *mut u64).write_unaligned(value.1) };
                values = lock(&self.values);
            }
            values.stale.remove(&value);
            values.held.insert(value, context);
            return code;
        }
    }

    pub fn retain_primary(
        &self,
        forward: &Forward,
        leave: impl FnOnce(Code, Effects) -> Code,
    ) -> Code {
        let (mut primaries, device) = (lock(&self.primaries), forward.words[1] as u32);
        let was_active = primary_is_active(device);
        let code = forward.run();
        if code.is_ok() {
            primaries.insert(device, operands::made(forward));
        }
        leave(code, Effects { context_born: code.is_ok() && !was_active, ..Effects::default() })
    }

    pub fn release(&self, forward: &Forward, leave: impl FnOnce(Code, Effects) -> Code) -> Code {
        let (call, word) = (forward.call, forward.words[0]);
        if call.role() != Role::Release {
            let (primaries, device) = (lock(&self.primaries), word as u32);
            let was_active = primary_is_active(device);
            let code = forward.run();
            let context_died = code.is_ok() && was_active && !primary_is_active(device);
            if let Some(context) = primaries.get(&device).filter(|_| context_died) {
                lock(&self.values).context_died(*context);
            }
            return leave(code, Effects { context_died, ..Effects::default() });
        }
        let Some(&Arg::Use(kind)) = call.args().first() else {
            return leave(forward.run(), Effects::default());
        };
        if kind.dies_with_context() {
            lock(&self.values).held.remove(&(kind, word));
        }
        let code = forward.run();
        let context_died = kind == Kind::Context && code.is_ok();
        if context_died {
            lock(&self.values).context_died(word);
        } else if matches!(kind, Kind::Module | Kind::Library) {
            kernel_params::forget_layouts();
        }
        leave(code, Effects { context_died, ..Effects::default() })
    }
}

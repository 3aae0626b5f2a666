//! How later calls answer once a fault has put the driver in a lasting state. The answers are those
//! of `tests/data/h100/teardown-states.tsv`. A state is the whole process's, on every device.

use std::collections::BTreeMap;

use cuexit_calls::fault::Effect;
use cuexit_calls::{Call, Code, Kind, Operand, Role};

use super::Attempt;
use crate::contexts::primary_is_active;
use crate::operands;

/// The kind and length of each resource, by its value.
type Resources = BTreeMap<u64, (Kind, u64)>;

#[derive(Default)]
pub struct States {
    pub shut_down: bool,
    poison: Option<Code>,
    /// The poisoned context has been ended, so the driver's own answers are right again.
    poisoned_context_ended: bool,
    /// Until the program starts a context.
    context_is_lost: bool,
    losses: u64,
    /// Until the program frees memory.
    out_of_memory: bool,
    /// What would die with its context, and what has. The driver still holds the dead ones, so it
    /// never hands their values out again.
    live: Resources,
    dead: Resources,
}

impl States {
    pub fn enter(&mut self, effect: Effect) {
        match effect {
            Effect::Poison(code) => self.poison = self.poison.or(Some(code)),
            Effect::Shutdown => self.shut_down = true,
            Effect::OutOfMemory => self.out_of_memory = true,
            _ => {
                (self.context_is_lost, self.losses) = (true, self.losses + 1);
                self.dead.append(&mut self.live);
            }
        }
    }

    pub fn answer(&self, attempt: &Attempt<'_>) -> Option<Code> {
        let call = attempt.forward.call;
        if self.shut_down {
            return Some(Code::DEINITIALIZED);
        }
        // cudart hears of the other states from its own driver calls, as it would of real ones.
        if call.is_runtime_api() {
            return None;
        }
        let out_of_memory = (self.out_of_memory && call.allocates()).then_some(Code::OUT_OF_MEMORY);
        self.when_poisoned(attempt).or(self.when_lost(attempt)).or(out_of_memory)
    }

    fn when_poisoned(&self, attempt: &Attempt<'_>) -> Option<Code> {
        let call = attempt.forward.call;
        self.poison.filter(|_| match call.role() {
            Role::RetainPrimary => !primary_is_active(attempt.forward.words[1] as u32),
            Role::Create if call.makes() == Some(Kind::Context) => true,
            _ => call.needs_context() && !self.poisoned_context_ended,
        })
    }

    fn when_lost(&self, attempt: &Attempt<'_>) -> Option<Code> {
        let call = attempt.forward.call;
        let dead = attempt.operands.iter().find_map(|operand| {
            let value = match *operand {
                Operand::Handle(_, value) => value,
                Operand::Read(span) | Operand::Write(span) => span.start,
                _ => return None,
            };
            let (start, (kind, len)) = self.dead.range(..=value).next_back()?;
            (value - start < *len).then_some(*kind)
        });
        match dead {
            Some(Kind::Module) => Some(Code::INVALID_HANDLE),
            _ if self.context_is_lost && call.role() == Role::ReleasePrimary => {
                Some(Code::INVALID_CONTEXT)
            }
            _ if self.context_is_lost
                && (call.needs_context() || call.name() == "cuCtxDestroy") =>
            {
                Some(Code::CONTEXT_IS_DESTROYED)
            }
            Some(Kind::Function) => Some(Code::INVALID_HANDLE),
            Some(kind) if kind.is_memory() => Some(Code::INVALID_VALUE),
            dead => dead.map(|_| Code::CONTEXT_IS_DESTROYED),
        }
    }

    pub fn succeeded(&mut self, attempt: &Attempt<'_>) {
        let (call, words) = (attempt.forward.call, &attempt.forward.words);
        if call.is_runtime_api() {
            return;
        }
        match (call.makes(), attempt.operands) {
            (Some(Kind::Context), _) => self.context_is_lost = false,
            (Some(kind), operands)
                if kind.dies_with_context() || call == Call::cuModuleGetFunction =>
            {
                let len = if let [Operand::Bytes(len)] = operands { *len } else { 1 };
                self.live.insert(operands::made(attempt.forward), (kind, len));
            }
            (_, [Operand::Handle(kind, value), ..]) if call.role() == Role::Release => {
                self.live.remove(value);
                self.out_of_memory &= !kind.is_memory() && *kind != Kind::PhysicalMemory;
            }
            _ => {}
        }
        if self.poison.is_some() && matches!(call.role(), Role::ReleasePrimary | Role::ResetPrimary)
        {
            self.poisoned_context_ended |= !primary_is_active(words[0] as u32);
        }
        // SAFETY: the driver has just written a value of this type through this pointer.
        unsafe {
            match call {
                Call::cuDevicePrimaryCtxGetState if self.context_is_lost => {
                    (words[2] as *mut i32).write(0)
                }
                Call::cuCtxGetId => *(words[1] as *mut u64) += self.losses << 32,
                _ => {}
            }
        }
    }
}

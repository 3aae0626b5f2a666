//! How later calls answer once a fault has put the driver in a lasting state. The answers are those
//! of `tests/data/h100/teardown-states.tsv`. A state is the whole process's, on every device.

use std::collections::BTreeMap;

use cuexit_calls::fault::Effect;
use cuexit_calls::{Action, Call, Code, Failure, Kind, Operand, Place};

use crate::contexts::primary_is_active;
use crate::open_call::OpenCall;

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
    /// Where memory has run out, until the program gives some back.
    full: Option<Place>,
    /// What would die with its context, and what has. The driver still holds the dead ones, so it
    /// never hands their values out again.
    live: Resources,
    dead: Resources,
}

fn allocates_in(call: &OpenCall<'_>) -> Option<Place> {
    let given = call.operands.inputs.iter().find_map(|operand| match operand {
        Operand::Place(place) => Some(*place),
        _ => None,
    });
    call.forward.row().allocates.map(|usual| given.unwrap_or(usual))
}

impl States {
    pub fn enter(&mut self, effect: Effect, at: &OpenCall<'_>) {
        match effect {
            Effect::Poison(code) => self.poison = self.poison.or(Some(code)),
            Effect::Shutdown => self.shut_down = true,
            Effect::OutOfMemory => self.full = allocates_in(at).or(Some(Place::Device)),
            _ => {
                (self.context_is_lost, self.losses) = (true, self.losses + 1);
                self.dead.append(&mut self.live);
            }
        }
    }

    pub fn poison(&self) -> Option<Code> {
        self.poison.filter(|_| !self.poisoned_context_ended)
    }

    pub fn answer(&self, call: &OpenCall<'_>) -> Option<Code> {
        if self.shut_down {
            return Some(Code::DEINITIALIZED);
        }
        // A library hears of the other states from its own driver calls, as it would of real ones.
        if !call.forward.call().is_drivers() {
            return None;
        }
        let is_full =
            self.full.is_some() && self.full == allocates_in(call) && call.bytes() != Some(0);
        self.when_poisoned(call).or(self.when_lost(call)).or(is_full.then_some(Code::OUT_OF_MEMORY))
    }

    fn when_poisoned(&self, call: &OpenCall<'_>) -> Option<Code> {
        let row = call.forward.row();
        self.poison.filter(|_| match row.action {
            Action::RetainPrimary => !primary_is_active(call.forward.words[1] as u32),
            Action::Create if row.hands_out == Some(Kind::Context) => true,
            _ => row.can_fail_by(Failure::Poison) && !self.poisoned_context_ended,
        })
    }

    fn when_lost(&self, call: &OpenCall<'_>) -> Option<Code> {
        let dead =
            call.operands.inputs.iter().filter_map(Operand::names).find_map(|(named, value)| {
                let (start, (kind, len)) = self.dead.range(..=value).next_back()?;
                (value - start < *len && named.namespace() == kind.namespace()).then_some(*kind)
            });
        match dead {
            Some(Kind::Module) => Some(Code::INVALID_HANDLE),
            _ if self.context_is_lost && call.forward.row().can_fail_by(Failure::ContextLoss) => {
                Some(Code::CONTEXT_IS_DESTROYED)
            }
            Some(Kind::Function) => Some(Code::INVALID_HANDLE),
            Some(kind) if kind.is_memory() => Some(Code::INVALID_VALUE),
            dead => dead.map(|_| Code::CONTEXT_IS_DESTROYED),
        }
    }

    pub fn succeeded(&mut self, call: &OpenCall<'_>) {
        let (row, words) = (call.forward.row(), &call.forward.words);
        if !call.forward.call().is_drivers() {
            return;
        }
        let first = call.operands.inputs.first().and_then(Operand::names);
        match (call.handed_out(), first) {
            (Some((Kind::Context, _)), _) => self.context_is_lost = false,
            // A library's kernel outlives every context.
            (Some((kind @ Kind::Function, handle)), Some((Kind::Module, _))) => {
                self.live.insert(handle, (kind, 1));
            }
            (Some((kind, handle)), _) if kind.dies_with_context() && !row.probe => {
                self.live.insert(handle, (kind, call.bytes().unwrap_or(1)));
            }
            (_, Some((kind, handle))) if row.action == Action::Release => {
                self.live.remove(&handle);
                self.full.take_if(|_| {
                    kind.is_memory() || matches!(kind, Kind::PhysicalMemory | Kind::Context)
                });
            }
            _ => {}
        }
        self.full.take_if(|_| row.trims);
        if matches!(row.action, Action::ReleasePrimary | Action::ResetPrimary)
            && !primary_is_active(words[0] as u32)
        {
            self.poisoned_context_ended |= self.poison.is_some();
            self.full = None;
        }
        // These would show that the state is not real.
        // SAFETY: the driver has just written a value of this type through this pointer.
        unsafe {
            match call.forward.call() {
                Call::cuDevicePrimaryCtxGetState if self.context_is_lost => {
                    (words[2] as *mut i32).write(0)
                }
                Call::cuMemGetInfo_v2 if self.full == Some(Place::Device) && words[0] != 0 => {
                    (words[0] as *mut u64).write(0)
                }
                Call::cuCtxGetId => *(words[1] as *mut u64) += self.losses << 32,
                _ => {}
            }
        }
    }
}

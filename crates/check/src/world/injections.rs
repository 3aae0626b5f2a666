//! What injected faults have done, and so what they made inevitable. All else is the program's doing.

use cuexit_calls::{Action, Code, Kind};

use super::{FinishedCall, Site};

#[derive(Default)]
pub struct Injections {
    /// Where each fault first struck, by its index.
    pub sites: Vec<(u16, Site)>,
    pub signals: u64,
    /// The answers that faults have given. A library passes them on, and may repeat them later.
    codes: Vec<Code>,
    /// A call that sets the current context or a capture's state was failed, so the program cannot
    /// know either.
    pub broke_state: bool,
    /// How many resources had been released when a fault first answered.
    pub releases_before: Option<u64>,
}

impl Injections {
    pub fn note_answer(&mut self, call: &FinishedCall, code: Code, releases: u64) {
        self.codes.extend((!self.codes.contains(&code)).then_some(code));
        self.releases_before.get_or_insert(releases);
        self.broke_state |= call.call.row().hands_out == Some(Kind::Context)
            || matches!(
                call.action,
                Action::Init | Action::Other | Action::RetainPrimary | Action::EndCapture
            );
    }

    /// Whether the call's result is a fault's, and so says nothing about the call.
    pub fn gave_result_of(&self, call: &FinishedCall) -> bool {
        call.effects.injected
            || !call.call.is_drivers() && call.code.is_some_and(|code| self.codes.contains(&code))
    }
}

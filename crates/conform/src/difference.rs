//! Compares the answers to one sequence.

use std::collections::HashSet;

use cuexit_calls::Code;

use crate::ops::Arg;
use crate::recording::Step;

/// The first step of a sequence that got another answer.
pub struct Difference {
    /// Counted from 1.
    pub step: usize,
    pub recorded: String,
    pub got: String,
}

/// The kinds of handle that the driver follows after their context has freed them.
const FOLLOWED_WHEN_STALE: [char; 2] = ['s', 'u'];

/// A handle counts as stale once a context may have ended since it was made.
pub fn first(recorded: &str, got: &str) -> Option<Difference> {
    let (mut created, mut stale) = (Vec::new(), HashSet::new());
    let answers = recorded.split_whitespace().zip(got.split_whitespace().chain(["nothing"]));
    for (number, (recorded, got)) in (1..).zip(answers) {
        let step: Step = recorded.parse().ok()?;
        let refuses_stale = |step: &Step| {
            Code::STALE_HANDLE.contains(&step.code)
                && step.names.iter().any(|name| stale.contains(name))
        };
        let alike = refuses_stale(&step) && got.parse().is_ok_and(|other| refuses_stale(&other));
        if recorded != got && !alike {
            return Some(Difference { step: number, recorded: recorded.into(), got: got.into() });
        }
        if step.code.is_ok() && matches!(step.op.name, "release" | "ctx_destroy") {
            stale.extend(created.drain(..));
        }
        for (arg, name) in step.op.named_args().zip(step.names) {
            if matches!(arg, Arg::New(kind) if FOLLOWED_WHEN_STALE.contains(&kind)) {
                created.push(name);
            }
        }
    }
    None
}

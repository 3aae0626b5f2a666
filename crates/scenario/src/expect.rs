//! Whether a run ended as its variant says.

use std::collections::BTreeSet;
use std::fmt;

use cuexit_check::{Rule, Severity};
use cuexit_lab::{Outcome, Run};

use crate::format::{Exit, Expect};

impl Expect {
    pub fn rules(&self) -> BTreeSet<Rule> {
        self.findings.iter().map(|rule| rule.0).collect()
    }

    pub(crate) fn is_met_by(&self, run: &Run) -> bool {
        let ended_so = match &run.outcome {
            Outcome::Exited(status) => {
                matches!(self.exit, Some(Exit::Any(_))) || self.exit == Some(Exit::Status(*status))
            }
            Outcome::Signalled(number) => {
                self.signal.is_some_and(|signal| signal.0.0 as i32 == *number)
            }
            Outcome::Hung { blocked_on } => {
                self.hang.as_ref().is_some_and(|part| blocked_on.contains(part))
            }
            Outcome::TimedOut { .. } | Outcome::Interrupted => false,
        };
        let (listed, printed) =
            (self.rules(), self.output.as_ref().is_none_or(|part| run.output.contains(part)));
        let no_other_error =
            run.findings().all(|it| it.severity != Severity::Error || listed.contains(&it.rule));
        ended_so && printed && no_other_error && listed.is_subset(&rules_in(run))
    }
}

fn rules_in(run: &Run) -> BTreeSet<Rule> {
    run.findings().map(|finding| finding.rule).collect()
}

fn with_rules(ending: impl fmt::Display, rules: BTreeSet<Rule>) -> String {
    let ids: Vec<_> = rules.into_iter().map(Rule::id).collect();
    if ids.is_empty() { ending.to_string() } else { format!("{ending}; {}", ids.join(", ")) }
}

/// "SIGABRT; use-after-context".
pub fn summary(run: &Run) -> String {
    with_rules(&run.outcome, rules_in(run))
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = match (self.exit, self.signal, &self.hang) {
            (Some(Exit::Any(_)), ..) => "any exit".into(),
            (Some(Exit::Status(status)), ..) => Outcome::Exited(status).to_string(),
            (_, Some(signal), _) => Outcome::signal_name(signal.0.0 as i32),
            (.., hang) => {
                Outcome::Hung { blocked_on: hang.clone().unwrap_or_default() }.to_string()
            }
        };
        f.write_str(&with_rules(ending, self.rules()))?;
        self.output.as_ref().map_or(Ok(()), |part| write!(f, "; output with {part:?}"))
    }
}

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

    fn missing_output(&self, run: &Run) -> Option<&String> {
        self.output.as_ref().filter(|part| !run.output.contains(*part))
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
        let (listed, printed) = (self.rules(), self.missing_output(run).is_none());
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

impl Expect {
    /// To stand beside the run's [`summary`], which has no output. So only missing output is named.
    pub(crate) fn beside(&self, run: &Run) -> String {
        let ending = match (self.exit, self.signal, &self.hang) {
            (Some(Exit::Any(_)), ..) => "any exit".into(),
            (Some(Exit::Status(status)), ..) => Outcome::Exited(status).to_string(),
            (_, Some(signal), _) => Outcome::signal_name(signal.0.0 as i32),
            (.., hang) => {
                Outcome::Hung { blocked_on: hang.clone().unwrap_or_default() }.to_string()
            }
        };
        let output = self.missing_output(run).map(|part| format!("; output with {part:?}"));
        with_rules(ending, self.rules()) + &output.unwrap_or_default()
    }
}

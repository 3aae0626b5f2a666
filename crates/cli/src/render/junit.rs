//! The JUnit report.

use cuexit_check::Severity;
use cuexit_lab::{Backend, Outcome};
use cuexit_scenario::{Failure, Status, VariantResult};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::check::Checked;
use crate::status::ALL_WELL;

fn failure(kind: NonSuccessKind, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(details);
    status
}

pub fn variant(result: &VariantResult<'_>, details: &str) -> TestCase {
    let reason = super::suite::reason(result).unwrap_or_default();
    let status = match &result.status {
        Status::Passed | Status::Blessed => TestCaseStatus::success(),
        Status::Skipped(_) => TestCaseStatus::skipped().set_message(reason).clone(),
        Status::Failed(Failure::NotJudged(_)) => failure(NonSuccessKind::Error, &reason, details),
        Status::Failed(_) => failure(NonSuccessKind::Failure, &reason, details),
    };
    let mut case = TestCase::new(result.variant.name.as_str(), status);
    case.set_classname(result.scenario.name.as_str())
        .set_time(result.run.as_ref().map(|run| run.elapsed).unwrap_or_default());
    case
}

/// One case for the program's own ending, and one for each error.
pub fn check(checked: &Checked) -> Vec<TestCase> {
    let ending = match (&checked.not_judged, &checked.run.outcome) {
        (Some(why), _) => failure(NonSuccessKind::Error, why, ""),
        (None, outcome) if *outcome == Outcome::Exited(ALL_WELL) => TestCaseStatus::success(),
        (None, outcome) => {
            failure(NonSuccessKind::Failure, &format!("the program ended with {outcome}"), "")
        }
    };
    let mut cases = vec![TestCase::new("program", ending)];
    cases[0].set_time(checked.run.elapsed);
    for (index, error) in
        checked.findings.iter().filter(|it| it.severity == Severity::Error).enumerate()
    {
        let status =
            failure(NonSuccessKind::Failure, &error.message, &super::finding::render(error));
        cases.push(TestCase::new(format!("{} #{}", error.rule, index + 1), status));
    }
    cases.iter_mut().for_each(|case| _ = case.set_classname(checked.command.as_str()));
    cases
}

pub fn report(backend: &Backend, cases: Vec<TestCase>) -> String {
    let mut suite = TestSuite::new(format!("cuexit ({})", backend.id()));
    suite.add_property(("backend", backend.id())).add_test_cases(cases);
    Report::new("cuexit").add_test_suite(suite).to_string().unwrap_or_default()
}

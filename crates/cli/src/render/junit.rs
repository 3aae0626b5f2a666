//! The JUnit report.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::report::{Case, Ending, Program, Report, Verdict};

fn failure(not_judged: bool, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(if not_judged {
        NonSuccessKind::Error
    } else {
        NonSuccessKind::Failure
    });
    status.set_message(message).set_description(details).set_type(if not_judged {
        "not judged"
    } else {
        "failed"
    });
    status
}

fn case(class: &str, name: &str, status: TestCaseStatus, seconds: f64) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(class).set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    case
}

fn variant(it: &Case) -> TestCase {
    let reason = it.reason.as_deref().unwrap_or_default();
    let status = match it.status {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Skipped => TestCaseStatus::skipped().set_message(reason).clone(),
        Verdict::Failed => failure(it.not_judged, reason, &it.details),
    };
    case(&it.name, &it.variant, status, it.seconds.unwrap_or(0.0))
}

/// One case for the program's own ending, and one for each error.
fn program(it: &Program) -> Vec<TestCase> {
    let class = super::shell_line(&it.command);
    let ending = match (&it.not_judged, &it.exit.ending) {
        (Some(why), _) => failure(true, why, ""),
        (None, Ending::Exit { code: 0 }) => TestCaseStatus::success(),
        (None, _) => failure(false, &format!("the program ended with {}", it.exit.text), ""),
    };
    let errors = (1..).zip(it.findings.iter().filter(|it| it.is_error())).map(|(number, error)| {
        let replay =
            error.trigger.as_ref().map(|it| format!("\nreplay: {}", it.replay)).unwrap_or_default();
        let status = failure(false, &error.message, &format!("{}{replay}", error.rendered));
        case(&class, &format!("{} #{number}", error.rule), status, 0.0)
    });
    [case(&class, "program", ending, it.seconds)].into_iter().chain(errors).collect()
}

pub fn report(report: &Report) -> String {
    let mut suite = TestSuite::new(format!("cuexit ({})", report.backend));
    suite.add_property(("backend", report.backend.as_str()));
    suite.add_test_cases(report.scenarios.iter().flatten().map(variant));
    suite.add_test_cases(report.program.iter().flat_map(program));
    quick_junit::Report::new("cuexit").add_test_suite(suite).to_string().unwrap_or_default()
}

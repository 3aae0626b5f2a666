//! The JUnit report, to Jenkins's schema (junit-10.xsd). quick-junit's output does not meet it.

use maud::{PreEscaped, html};

use crate::report::{Case, Ending, Program, Report, Verdict};
use crate::status::ALL_WELL;

#[derive(PartialEq, Clone, Copy)]
enum Status {
    Passed,
    Skipped,
    Failed,
    NotJudged,
}

struct TestCase {
    class: String,
    name: String,
    seconds: f64,
    status: Status,
    message: String,
    details: String,
}

fn variant(it: &Case) -> TestCase {
    TestCase {
        class: it.name.clone(),
        name: it.variant.clone(),
        seconds: it.seconds.unwrap_or(0.0),
        status: match it.status {
            Verdict::Passed => Status::Passed,
            Verdict::Skipped => Status::Skipped,
            Verdict::Failed if it.not_judged => Status::NotJudged,
            Verdict::Failed => Status::Failed,
        },
        message: it.reason.clone().unwrap_or_default(),
        details: it.details.clone(),
    }
}

/// One case for the program's own ending, and one for each error.
fn program(it: &Program) -> Vec<TestCase> {
    let class = super::shell_line(&it.command);
    let (status, message) = match (&it.not_judged, &it.exit.ending) {
        (Some(why), _) => (Status::NotJudged, why.clone()),
        (None, Ending::Exit { code: 0 }) => (Status::Passed, String::new()),
        (None, _) => (Status::Failed, format!("the program ended with {}", it.exit.text)),
    };
    let ending = TestCase {
        class: class.clone(),
        name: "program".into(),
        seconds: it.seconds,
        status,
        message,
        details: String::new(),
    };
    let errors = (1..).zip(it.findings.iter().filter(|it| it.is_error())).map(|(number, error)| {
        let replay = error.trigger.as_ref().map(|it| format!("\nreplay: {}", it.replay));
        TestCase {
            class: class.clone(),
            name: format!("{} #{number}", error.rule),
            seconds: 0.0,
            status: Status::Failed,
            message: error.message.clone(),
            details: error.rendered.clone() + &replay.unwrap_or_default(),
        }
    });
    [ending].into_iter().chain(errors).collect()
}

pub fn report(report: &Report) -> String {
    let variants = report.scenarios.iter().flatten().map(variant);
    let mut cases: Vec<_> = variants.chain(report.program.iter().flat_map(program)).collect();
    // What was never run has no case of its own.
    let is_green = cases.iter().all(|it| matches!(it.status, Status::Passed | Status::Skipped));
    if report.status != ALL_WELL && is_green {
        cases.push(TestCase {
            class: "cuexit".into(),
            name: "the whole run".into(),
            seconds: 0.0,
            status: Status::NotJudged,
            message: format!(
                "{}, with status {}",
                super::plain(&super::verdict(report.status)),
                report.status
            ),
            details: String::new(),
        });
    }
    let count = |status| cases.iter().filter(|it| it.status == status).count();
    let (failures, errors) = (count(Status::Failed), count(Status::NotJudged));
    let time = |seconds: f64| format!("{:.3}", seconds.abs());
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="cuexit" tests=(cases.len()) failures=(failures) errors=(errors) {
            testsuite name={ "cuexit (" (report.backend) ")" } tests=(cases.len()) failures=(failures) errors=(errors)
                skipped=(count(Status::Skipped)) time=(time(cases.iter().map(|it| it.seconds).sum())) {
                properties { property name="backend" value=(report.backend) {} }
                @for case in &cases {
                    "\n"
                    testcase classname=(case.class) name=(case.name) time=(time(case.seconds)) {
                        @match case.status {
                            Status::Passed => {},
                            Status::Skipped => skipped message=(case.message) {},
                            Status::Failed => failure type="failed" message=(case.message) { (case.details) },
                            Status::NotJudged => error type="not judged" message=(case.message) { (case.details) },
                        }
                    }
                }
            }
        }
        "\n"
    };
    // XML cannot hold these, even escaped.
    xml.0.replace(
        |it| it < ' ' && !"\t\n\r".contains(it) || "\u{fffe}\u{ffff}".contains(it),
        "\u{fffd}",
    )
}

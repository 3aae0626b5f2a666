//! The HTML report: one file, with no script and nothing to fetch. Time runs down the page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::{Case, Exit, Finding, Program, Report, Verdict};
use crate::timeline::{Lane, LaneKind, Timeline};

pub fn report(report: &Report) -> String {
    let body = html! {
        @if let Some(coverage) = &report.coverage { p { (super::sweep::coverage(coverage)) } }
        @if let Some(cases) = &report.scenarios { (suite(cases)) }
        @if let Some(it) = &report.program { (program(it)) }
    };
    page(&report.backend, body)
}

pub fn one_run(
    backend: &str,
    title: &str,
    timelines: &[Timeline],
    exit: Option<&Exit>,
    findings: &[Finding],
) -> String {
    page(backend, html! { section { h2 { (title) } (run(timelines, exit, findings)) } })
}

fn page(backend: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { "cuexit report" }
            style { (PreEscaped(include_str!("report.css"))) }
            body {
                h1 { "cuexit " small { (super::on_backend(backend)) } }
                p.legend {
                    "Time runs downwards. Each thread, stream and resource has a lane, and a bar is its life. "
                    "A dot is a call that uses it, and a red row breaks a rule."
                }
                (body)
            }
        }
    };
    page.into_string()
}

fn suite(cases: &[Case]) -> Markup {
    let mut scenarios: Vec<_> = cases.chunk_by(|a, b| a.path == b.path).collect();
    scenarios.sort_by_key(|cases| cases.iter().all(|it| it.status != Verdict::Failed));
    html! {
        p { (super::suite::counts(cases)) ". A buggy variant passes when it fails in its documented way." }
        @for variants in scenarios {
            section {
                h2 { (variants[0].name) }
                p { (variants[0].title) }
                .side-by-side {
                    @for case in variants {
                        @let verdict = super::suite::verdict(case.status);
                        article {
                            h3 { (case.variant) " " span class=(verdict) { (verdict) } }
                            @if let Some(reason) = &case.reason { p { (reason) } }
                            (run(&case.timelines, case.exit.as_ref(), &case.findings))
                            @if !case.details.is_empty() { details { summary { "Details" } pre { (case.details) } } }
                        }
                    }
                }
            }
        }
    }
}

/// Each failure of a sweep stands beside the run with no fault.
fn program(program: &Program) -> Markup {
    let own: Vec<_> = program.findings.iter().filter(|it| it.trigger.is_none()).cloned().collect();
    html! {
        section {
            h2 { code { (super::shell_line(&program.command)) } }
            @if let Some(why) = &program.not_judged { p { "Could not judge: " (why) } }
            @if program.kernels_skipped { p { "Note: " (super::KERNELS_SKIPPED) } }
            .side-by-side {
                @for (finding, trigger) in program.findings.iter().filter_map(|it| Some((it, it.trigger.as_ref()?))) {
                    article {
                        h3 { "with " code { (trigger.fault) } }
                        (run(&trigger.timelines, trigger.exit.as_ref(), std::slice::from_ref(finding)))
                        pre { (trigger.replay) }
                    }
                }
                article {
                    @if own.len() < program.findings.len() { h3 { "with no fault" } }
                    (run(&program.timelines, Some(&program.exit), &own))
                }
            }
        }
    }
}

fn run(timelines: &[Timeline], exit: Option<&Exit>, findings: &[Finding]) -> Markup {
    html! {
        @for it in timelines {
            @if timelines.len() > 1 { h4 { "process " (it.pid) } }
            (timeline(it))
        }
        @if let Some(exit) = exit { p.ending { "Ended with " (exit.text) } }
        @for finding in findings {
            details.finding.(finding.severity) open[finding.locations.iter().any(|it| it.line.is_some())] {
                summary { strong { (finding.rule) } ": " (finding.message) }
                pre { (finding.rendered) }
            }
        }
    }
}

fn timeline(timeline: &Timeline) -> Markup {
    let kind = |lane: &Lane| match lane.kind {
        LaneKind::Thread => "thread",
        LaneKind::Stream => "stream",
        LaneKind::Resource => "resource",
    };
    let cell = |lane: &Lane, row: usize| {
        let alive =
            lane.born.is_none_or(|born| born <= row) && lane.died.is_none_or(|died| row <= died);
        html! { td.lane.(kind(lane)).alive[alive].born[lane.born == Some(row)].died[lane.died == Some(row)].used[lane.rows.contains(&row)] {} }
    };
    html! {
        table {
            tr { @for lane in &timeline.lanes { th.(kind(lane)) { span { (lane.label) } } } th {} }
            @if timeline.earlier > 0 { tr { td colspan=(timeline.lanes.len()) {} td.story { (timeline.earlier) " earlier calls" } } }
            @for (index, row) in timeline.rows.iter().enumerate() {
                @if let Some(phase) = &row.phase {
                    tr.phase {
                        @for lane in &timeline.lanes {
                            @let alive = lane.born.is_none_or(|born| born < index) && lane.died.is_none_or(|died| index <= died);
                            td.lane.(kind(lane)).alive[alive] {}
                        }
                        td { "exit: " (phase) }
                    }
                }
                tr.offending[!row.rules.is_empty()] {
                    @for lane in &timeline.lanes { (cell(lane, index)) }
                    td.call[row.is_call].story[!row.is_call].refused[row.failed] {
                        (row.text)
                        @if row.injected { " " mark.injected { "injected" } }
                        @for rule in &row.rules { " " mark { (rule) } }
                    }
                }
            }
        }
    }
}

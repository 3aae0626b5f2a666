//! `cuexit sweep` finds what is fragile, passes what is sturdy, and hands over each failure.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::programs::{program, source};
use crate::support::{Finished, Folder, backend, wait_until};

fn command(language: &str) -> Vec<String> {
    if language == "python" {
        vec!["python3".into(), source("fragile.py")]
    } else {
        vec![program("fragile")]
    }
}

fn sweep_in(
    folder: &Folder,
    backend: &str,
    options: &[&str],
    language: &str,
    story: &[&str],
) -> Finished {
    let command = command(language);
    folder.sweep(
        backend,
        &[options, &["--"], &Vec::from_iter(command.iter().map(String::as_str)), story].concat(),
    )
}

fn sweep(options: &[&str], story: &[&str]) -> Finished {
    sweep_in(&Folder::new(), "sim", options, "c++", story)
}

fn rules(finished: &Finished) -> Vec<&str> {
    finished.errors().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}

#[rstest]
#[case("c++", "throwing_destructor", "crash-in-teardown", "error@cuModuleUnload")]
#[case("c++", "stuck_lock", "hang-in-teardown", "error@cuMemFree")]
#[case("python", "throwing_destructor", "crash-in-teardown", "error@cuModuleUnload")]
#[case("python", "stuck_lock", "hang-in-teardown", "error@cuMemFree")]
#[case("c++", "worker_races_with_exit", "crash-in-teardown", "pause=driver-gone@cuCtx")]
#[case("c++", "in_second_process", "crash-in-teardown", "error@cuModuleUnload,process=2")]
fn a_weakness_is_found_and_its_fix_passes(
    #[case] language: &str,
    #[case] story: &str,
    #[case] rule: &str,
    #[case] fault: &str,
) {
    let (folder, backend) = (Folder::new(), backend());
    folder
        .check(&backend, &[command(language), vec![story.into(), "fragile".into()]].concat())
        .has_status(0)
        .finds(&[]);

    let found = sweep_in(&folder, &backend, &[], language, &[story, "fragile"]);
    let failure = found
        .has_status(1)
        .errors()
        .into_iter()
        .find(|it| it["rule"] == rule)
        .expect(&found.stderr);
    assert!(
        failure["fault"].as_str().unwrap().starts_with(fault) && failure["confirmed"] == true,
        "{}",
        found.stderr
    );
    folder.shell(failure["replay"].as_str().unwrap()).has_status(1).says(&format!("error[{rule}]"));

    sweep_in(&folder, &backend, &[], language, &[story, "sturdy"]).has_status(0);
}

#[rstest]
#[case("handler_exits_under_a_lock", &[], "signal=SIGTERM@cuMemFree")]
#[case("retries_for_ever", &["--timeout", "1"], "an endless retry of cuMemFree")]
fn a_hang_is_found(#[case] story: &str, #[case] options: &[&str], #[case] text: &str) {
    assert_eq!(
        rules(sweep(options, &[story, "fragile"]).has_status(1).says(text)),
        ["hang-in-teardown"]
    );
    sweep(options, &[story, "sturdy"]).has_status(0);
}

#[rstest]
fn handling_a_fault_passes(
    #[values("reports_and_exits", "gives_up_on_an_ordinary_call", "waits_for_a_detached_worker")]
    story: &str,
) {
    let finished = sweep(&["--all-calls"], &[story, "fragile"]);
    assert!(finished.has_status(0).report["coverage"]["handled"].as_u64().unwrap() > 2);
}

#[test]
fn failures_are_grouped_by_cause_and_sampling_finds_them_all() {
    let causes = |options| {
        let finished = sweep(options, &["two_destructors", "fragile", "60"]);
        let faults: Vec<_> = finished.errors().iter().map(|it| it["fault"].to_string()).collect();
        (faults, finished.report["coverage"]["planned"].as_u64().unwrap())
    };
    let ((sampled, few), (all, many)) = (causes(&[]), causes(&["--exhaustive"]));
    assert_eq!(sampled, [r#""error@cuEventDestroy""#, r#""error@cuModuleUnload""#]);
    assert_eq!((all, many), (sampled, 3 * 63));
    assert!(few < 30);
}

#[test]
fn a_failure_points_at_the_users_line() {
    for language in ["c++", "python"] {
        let mut found =
            sweep_in(&Folder::new(), "sim", &[], language, &["throwing_destructor", "fragile"]);
        found.report["findings"] = found.errors().into_iter().cloned().collect();
        found.points_at(&[("the release failed here", "unloaded here")]);
    }
}

#[rstest]
fn a_replay_line_reproduces_every_time(
    #[values("throwing_destructor", "worker_races_with_exit")] story: &str,
) {
    let folder = Folder::new();
    let found = sweep_in(&folder, "sim", &[], "c++", &[story, "fragile"]);
    let line = found.errors()[0]["replay"].as_str().unwrap().replacen(
        "check",
        "check --report report.json",
        1,
    );
    let first = folder.shell(&line).has_status(1).findings();
    (1..100).for_each(|_| assert_eq!(folder.shell(&line).findings(), first));
}

#[rstest]
fn a_saved_failure_is_a_scenario(#[values("throwing_destructor", "stuck_lock")] story: &str) {
    let folder = Folder::new();
    let path = sweep_in(&folder, "sim", &["--save", "saved/here"], "c++", &[story, "fragile"])
        .after("saved: ")
        .to_owned();
    folder.run(&["saved"]).has_status(0).says("1 passed");

    let fixed = folder.read(&path).replace("\"fragile\"", "\"sturdy\"");
    folder.write(&path, &fixed).run(&["saved"]).has_status(1);
    folder
        .write(&path, fixed.replace("\nexpect", "\n#").replace("# expect", "expect"))
        .run(&["saved"])
        .has_status(0);
}

#[test]
fn parts_cover_the_sweep_once_and_merge() {
    let (folder, story) = (Folder::new(), ["two_destructors", "fragile"]);
    let whole = sweep_in(&folder, "sim", &[], "c++", &story);
    for part in ["1/3", "2/3", "3/3"] {
        folder.write(
            &part[..1],
            sweep_in(&folder, "sim", &["--partition", part], "c++", &story).report.to_string(),
        );
    }
    let merged = folder.cuexit(&["merge", "1", "2", "3", "--report", "report.json"]);
    assert_eq!(merged.has_status(1).report["coverage"], whole.report["coverage"]);
    assert_eq!(rules(&merged), rules(&whole));

    let wider = sweep_in(&folder, "sim", &["--partition", "3/3", "--all-calls"], "c++", &story);
    folder.write("3", wider.report.to_string());
    folder.cuexit(&["merge", "1", "2", "3"]).has_status(2).says("not parts of the same run");
}

#[test]
fn each_call_of_a_thread_is_held_unless_it_was_joined() {
    sweep(&[], &["worker_races_with_exit", "fragile"]).says("at 2 of 2 calls from 2 call sites");
    sweep(&[], &["worker_races_with_exit", "sturdy"]).says("2 faults planned");
}

#[test]
fn a_run_that_diverges_is_reported() {
    sweep(&[], &["diverges", "fragile"])
        .has_status(2)
        .says("met the fault at another place")
        .says("never met the fault");
}

#[test]
fn a_budget_says_what_it_skipped() {
    sweep(&["--budget", "0.000001"], &["two_destructors", "fragile"])
        .has_status(2)
        .says("skipped for lack of time");
}

#[test]
fn a_suppressed_failure_passes() {
    let folder = Folder::new();
    folder.write(
        "cuexit.toml",
        "[[suppress]]\nrule = 'crash-in-teardown'\nfunction = 'Module::~Module'",
    );
    sweep_in(&folder, "sim", &[], "c++", &["throwing_destructor", "fragile"])
        .has_status(0)
        .says("suppressed");
}

#[test]
fn a_program_without_cuda_is_not_judged() {
    Folder::new().sweep("sim", &["true"]).has_status(2).says("no CUDA call was seen");
}

#[test]
fn an_interrupt_keeps_the_results_so_far() {
    let folder = Folder::new();
    let script = r#"echo >>runs; [ $(wc -l <runs) -gt 4 ] && exec sleep 600; exec "$0" two_destructors fragile"#;
    let mut command = folder.command("sweep", "sim");
    let cuexit = command
        .args(["-j1", "sh", "-c", script, &program("fragile")])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("three faults have run", || {
        std::fs::read(folder.path("runs")).is_ok_and(|it| it.len() > 4)
    });
    kill(Pid::from_raw(cuexit.id() as i32), Signal::SIGINT).unwrap();
    let finished = folder.finish(cuexit.wait_with_output().unwrap());
    assert_eq!(finished.has_status(130).report["coverage"]["failed"], 3);
}

#[test]
fn a_handler_that_runs_before_the_drivers_never_meets_shutdown() {
    let finished =
        Folder::new().sweep("sim", &[&program("answers"), "handler_runs_before_shutdown"]);
    assert!(finished.has_status(0).report["coverage"]["planned"].as_u64().unwrap() > 0);
}

//! `cuexit run`: failures are caused, verdicts can fail, and logs repeat.

use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use serde_json::Value;

use crate::support::Folder;

const UNLOAD: &str = "context-gone-first/static-unloads-after-context";
const FOUNDING: [&str; 7] = [
    UNLOAD,
    "host-object-order/pool-dies-before-borrower",
    "poisoned-context/lock-kept-after-fault",
    "poisoned-context/unload-throws-after-fault",
    "freed-while-in-flight/scratch-reused-across-streams",
    "process-state/probe-creates-context",
    "version-gate/ifdef-on-enumerator",
];

fn shipped(name: &str, extension: &str) -> String {
    std::fs::read_to_string(format!("scenarios/{name}.{extension}")).unwrap()
}

fn folder_with_unload() -> Folder {
    let folder = Folder::new();
    folder
        .write("scenarios/class/unload.toml", shipped(UNLOAD, "toml"))
        .write("scenarios/class/unload.snap", shipped(UNLOAD, "snap"));
    folder
}

/// Moves the first line with `step` to just before the first line with `before`.
fn move_step(text: &str, step: &str, before: &str) -> String {
    let mut lines: Vec<_> = text.lines().collect();
    let position =
        |lines: &[&str], part| lines.iter().position(|line| line.contains(part)).unwrap();
    let moved = lines.remove(position(&lines, step));
    lines.insert(position(&lines, before), moved);
    lines.join("\n")
}

#[rstest]
#[case::pool(
    "host-object-order/pool-dies-before-borrower",
    r#"create = "pool""#,
    r#"create = "object""#
)]
#[case::lock(
    "poisoned-context/lock-kept-after-fault",
    r#"release = "first-test""#,
    r#"release = "cache""#
)]
#[case::scratch(
    "freed-while-in-flight/scratch-reused-across-streams",
    r#"release = "scratch-a""#,
    r#"verify = "result""#
)]
#[case::probe(
    "process-state/probe-creates-context",
    r#"require = "no-context""#,
    r#"probe = "free-memory""#
)]
fn the_buggy_steps_pass_in_a_safe_order(
    #[case] name: &str,
    #[case] step: &str,
    #[case] before: &str,
) {
    ends_cleanly(&move_step(&shipped(name, "toml"), step, before));
}

#[rstest]
#[case::unload_before_the_context(
    UNLOAD,
    r#"{ release = "ctx" }"#,
    r#"{ release = "xqa" }, { release = "ctx" }"#
)]
#[case::no_fault(
    "poisoned-context/unload-throws-after-fault",
    r#"{ launch = "kernels", target = "null" }"#,
    r#"{ create = "memory", name = "m" }, { launch = "kernels", target = "m" }"#
)]
fn the_bug_goes_with_its_cause(#[case] name: &str, #[case] from: &str, #[case] to: &str) {
    ends_cleanly(&shipped(name, "toml").replacen(from, to, 1));
}

/// The variant still expects its bug, so the run fails although the child is clean.
fn ends_cleanly(text: &str) {
    let finished = Folder::new().write("edited.toml", text).run(&["edited.toml:buggy"]);
    finished.has_status(1).says("got [exit 0]");
    let variant = &finished.report["scenarios"][0];
    assert_eq!(
        (&variant["exit"]["code"], &variant["findings"]),
        (&0.into(), &Value::Array(vec![]))
    );
}

#[rstest]
#[case::signal("SIGABRT", "SIGSEGV")]
#[case::exit_for_signal(r#"signal = "SIGABRT""#, "exit = 134")]
#[case::missing_finding(r#""use-after-context", "#, "")]
#[case::extra_finding(r#""use-after-context", "#, r#""use-after-context", "leak", "#)]
fn a_wrong_expectation_fails_and_is_not_blessed(#[case] from: &str, #[case] to: &str) {
    let folder = folder_with_unload();
    folder.run(&[]).has_status(0);
    folder.write("scenarios/class/unload.toml", shipped(UNLOAD, "toml").replace(from, to));
    folder.run(&["--bless"]).has_status(1).says("expected [").says("2 passed, 1 failed");
    assert_eq!(folder.read("scenarios/class/unload.snap"), shipped(UNLOAD, "snap"));
}

#[test]
fn a_changed_snapshot_fails_with_a_diff_until_it_is_blessed() {
    let folder = folder_with_unload();
    folder.write(
        "scenarios/class/unload.snap",
        shipped(UNLOAD, "snap").replacen("-> a stale-handle error", "-> ok", 1),
    );
    folder
        .run(&[])
        .has_status(1)
        .says("-  cuModuleUnload(xqa) -> ok")
        .says("+  cuModuleUnload(xqa) -> a stale-handle error")
        .says("--bless");
    folder.run(&["--bless", "unload:buggy"]).has_status(0).says("1 blessed");
    folder.run(&[]).has_status(0).says("3 passed");
}

#[test]
fn a_missing_or_stray_snapshot_does_not_pass() {
    let folder = folder_with_unload();
    folder
        .write("scenarios/class/unload.snap", shipped(UNLOAD, "snap") + "\n[renamed]\n=> exit 0\n");
    folder.run(&[]).has_status(1).says("`renamed`, which is no variant");
    std::fs::remove_file(folder.path("scenarios/class/unload.snap")).unwrap();
    folder.run(&[]).has_status(1).says("has no log for this variant");
}

#[test]
fn any_listed_ending_passes() {
    let text = "title = 't'\n[buggy]\nsteps = [{ create = 'context', name = 'c' }]\nexpect = [{ signal = 'SIGSEGV' }, { exit = 0 }]";
    Folder::new().write("a.toml", text).run(&["a.toml"]).has_status(0);
}

#[test]
fn a_threads_locals_die_with_it_and_an_early_static_outlives_the_driver() {
    let text = "title = 't'\n[buggy]\nexpect = { signal = 'SIGABRT', findings = ['call-after-shutdown', 'crash-in-teardown'] }\nsteps = [
        { create = 'object', name = 'early', owner = 'static' },
        { create = 'primary-context', name = 'ctx', owner = 'leak' },
        { thread = [{ use = 'ctx' }, { create = 'stream', name = 'own', owner = 'thread-local' }] },
        { create = 'memory', name = 'late', owner = 'early' }]";
    let folder = Folder::new();
    folder.write("a.toml", text).run(&["--bless", "a.toml"]).has_status(0);
    let log = folder.read("a.snap");
    assert!(log.contains("drop own\n  cuStreamDestroy(own) -> ok\njoined the thread"), "{log}");
    assert!(
        log.contains(
            "-- exit: after driver shutdown --\ndrop early\ndrop late\n  cuMemFree(late) -> 4"
        ),
        "{log}"
    );
}

#[rstest]
#[case::name("unload", 3)]
#[case::class("class", 3)]
#[case::class_and_name("class/unload", 3)]
#[case::folder("./scenarios/class/", 3)]
#[case::file("scenarios/class/unload.toml", 3)]
#[case::variant("unload:fixed", 1)]
fn scenarios_are_chosen_by_name_or_path(#[case] selector: &str, #[case] variants: usize) {
    let finished = folder_with_unload().run(&[selector]);
    assert_eq!(finished.has_status(0).report["scenarios"].as_array().unwrap().len(), variants);
}

#[rstest]
#[case::name("unlaod", "did you mean `unload`?")]
#[case::variant("unload:bugy", "did you mean `buggy`?")]
#[case::empty_folder("empty", "there is no scenario")]
#[case::empty_name("", "no scenario or folder matches")]
fn a_selector_that_matches_nothing_is_an_error(#[case] selector: &str, #[case] message: &str) {
    folder_with_unload()
        .write("empty/notes.txt", "")
        .run(&["unload", selector])
        .has_status(2)
        .says(message);
}

#[test]
fn reports_name_the_backend_and_keep_text_as_text() {
    let folder = Folder::new();
    folder.write("<a&b>.toml", shipped(UNLOAD, "toml"));
    let finished = folder.run(&["--junit", "out/junit.xml", "<a&b>.toml:buggy"]);
    finished.has_status(1).says("backend sim");
    let (report, variant) = (&finished.report, &finished.report["scenarios"][0]);
    assert_eq!((&report["version"], &report["backend"]), (&1.into(), &"sim".into()));
    assert_eq!(
        [&variant["name"], &variant["variant"], &variant["status"]],
        ["<a&b>", "buggy", "failed"]
    );
    assert_eq!(variant["exit"]["signal"], "SIGABRT");
    let junit = folder.read("out/junit.xml");
    assert!(
        junit.contains(r#"classname="&lt;a&amp;b&gt;""#) && junit.contains("<failure"),
        "{junit}"
    );
}

#[test]
fn an_installed_driver_that_fails_is_not_replaced_by_the_simulator() {
    let folder = folder_with_unload();
    folder
        .write("broken/libcuda.so.1", "not a library")
        .write("dead.c", "int cuInit(int flags) { return 100; }");
    let with_driver_in = |name| {
        folder.finish(
            folder
                .command("run", "auto")
                .env("LD_LIBRARY_PATH", folder.path(name))
                .output()
                .unwrap(),
        )
    };
    with_driver_in("broken").has_status(2).says("installed but does not load");

    folder.write("dead/.keep", "");
    let mut cc = std::process::Command::new("cc");
    assert!(
        cc.args(["-shared", "-fPIC", "-o"])
            .args([folder.path("dead/libcuda.so.1"), folder.path("dead.c")])
            .status()
            .unwrap()
            .success()
    );
    with_driver_in("dead").has_status(2).says("cuInit returned 100 NO_DEVICE").says("backend gpu");
}

/// Each run checks every log against its snapshot, so all of them have the same logs. A few runs
/// take the whole catalogue; `ci/soak` repeats that one.
#[test]
fn a_hundred_runs_give_the_same_logs_with_every_core_busy() {
    let (scenarios, done) = (std::path::absolute("scenarios").unwrap(), AtomicBool::new(false));
    let failure = std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from) {
            threads.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let folder = Folder::new();
        let founding = FOUNDING.map(|name| format!("{}/{name}.toml", scenarios.display()));
        let failure = (0..100)
            .map(|run| {
                if run < 3 {
                    folder.run(&[scenarios.to_str().unwrap()])
                } else {
                    folder.run(&founding.each_ref().map(String::as_str))
                }
            })
            .find(|run| run.status != 0);
        done.store(true, Ordering::Relaxed);
        failure
    });
    assert_eq!(failure.map(|run| run.stdout), None);
}

//! Endings are told apart, and nothing that a scenario starts survives it.

use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::programs::{compile, scenario, shim_folder};
use crate::support::{Folder, is_running, wait_until};

/// Takes a lock, and shares it with a child in the group and a daemon outside it.
const FAMILY: &str = r#"signal(SIGTERM, SIG_IGN); signal(SIGINT, SIG_IGN);
    flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX); note("parent");
    if (!fork()) { note("child"); for (;;) pause(); }
    if (!fork()) { setsid(); if (fork()) _exit(0); note("daemon"); for (;;) pause(); }
    while (access("child", F_OK) || access("daemon", F_OK)) usleep(1000);
    usleep(20000); note("ready");"#;

fn assert_nothing_survives(folder: &Folder) {
    assert_eq!(
        ["parent", "child", "daemon"].map(|name| is_running(&folder.read(name))),
        [false; 3]
    );
    std::fs::File::open(folder.path("lock")).unwrap().try_lock().unwrap();
}

#[rstest]
#[case::exit("return 134;", "{ exit = 134 }", "exit")]
#[case::signal("abort();", "{ signal = 'SIGABRT' }", "signal")]
#[case::hang(
    "atexit((void (*)(void))pause);",
    "{ hang = 'a wait for a signal', findings = ['hang-in-teardown'] }",
    "hang"
)]
#[case::no_core_dump(
    "struct rlimit r; getrlimit(RLIMIT_CORE, &r); return r.rlim_cur > 1;",
    "{ exit = 0 }",
    "exit"
)]
#[case::closes_everything(
    "for (int fd = 0; fd < 100; fd++) close(fd); atexit(abort);",
    "{ signal = 'SIGABRT', findings = ['crash-in-teardown'] }",
    "signal"
)]
fn endings_are_told_apart(#[case] body: &str, #[case] expect: &str, #[case] kind: &str) {
    let finished = scenario(body, expect).run(&["--bless", "p.toml"]);
    assert_eq!(finished.has_status(0).report["scenarios"][0]["exit"]["kind"], kind);
}

#[test]
fn a_deadline_kills_everything_and_says_what_it_was_blocked_on() {
    let folder = scenario(&format!("{FAMILY} sleep(1000);"), "{ hang = 'sleep' }");
    folder.run(&["--timeout", "2", "p.toml"]).has_status(1).says("timeout, blocked on a sleep");
    assert_nothing_survives(&folder);
}

#[test]
fn a_clean_exit_leaves_no_orphan() {
    let folder = scenario(FAMILY, "{ exit = 0 }");
    folder.run(&["--bless", "p.toml"]).has_status(0);
    assert_nothing_survives(&folder);
}

#[rstest]
fn an_interrupt_leaves_no_orphan(#[values(Signal::SIGINT, Signal::SIGTERM)] signal: Signal) {
    let folder = scenario(&format!("{FAMILY} for (;;) pause();"), "{ exit = 0 }");
    let cuexit = folder.command("run", "sim").arg("p.toml").stdout(Stdio::piped()).spawn().unwrap();
    wait_until("the program has started", || folder.path("ready").exists());
    kill(Pid::from_raw(cuexit.id() as i32), signal).unwrap();
    folder
        .finish(cuexit.wait_with_output().unwrap())
        .has_status(128 + signal as i32)
        .says("1 not run");
    assert_nothing_survives(&folder);
}

#[test]
fn a_flood_of_output_is_cut_to_its_end() {
    let folder = scenario(
        r#"for (int i = 0; i < 3000000; i++) puts("a line that goes on and on"); puts("last"); return 1;"#,
        "{ exit = 0 }",
    );
    let finished = folder.run(&["p.toml"]);
    assert!(finished.has_status(1).says("| last").stdout.len() < 200_000);
}

#[test]
fn a_broken_program_is_not_judged() {
    scenario("oops", "{ exit = 0 }").run(&["p.toml"]).has_status(2).says("cannot build");
}

#[test]
fn a_real_time_signal_keeps_its_number() {
    scenario("raise(40);", "{ exit = 0 }").run(&["p.toml"]).has_status(1).says("got [signal 40]");
}

#[rstest]
fn a_killed_lab_leaves_no_process_and_no_folder(#[values("run", "sweep")] subcommand: &str) {
    let folder = scenario(&format!("{FAMILY} for (;;) pause();"), "{ exit = 0 }");
    let mut command = folder.command(subcommand, "sim");
    if subcommand == "sweep" {
        let mut cc = Command::new("cc");
        cc.current_dir(folder.path("")).args(["p.c", "-lcuda", "-L"]);
        compile(cc.arg(shim_folder()));
    }
    command.arg(if subcommand == "run" { "p.toml" } else { "./a.out" });
    std::fs::create_dir(folder.path("tmp")).unwrap();
    command.env("TMPDIR", folder.path("tmp")).env("XDG_CACHE_HOME", folder.path("cache"));
    let mut cuexit = command.stdin(Stdio::null()).spawn().unwrap();
    wait_until("the program has started", || folder.path("ready").exists());
    cuexit.kill().unwrap();
    cuexit.wait().unwrap();
    wait_until("nothing is left", || {
        ["parent", "child", "daemon"].iter().all(|name| !is_running(&folder.read(name)))
            && folder.shell("find tmp -mindepth 1; find cache -name 'lab-*'").stdout.is_empty()
    });
}

#[test]
fn a_missing_tmpdir_stops_no_scenario() {
    let folder = scenario("", "{ exit = 0 }");
    folder.shell("TMPDIR=missing cuexit run --backend sim --bless p.toml").has_status(0);
}

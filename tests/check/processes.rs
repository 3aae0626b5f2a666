//! The program runs as it would alone, and all of its processes are followed.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use rstest::rstest;

use crate::program;
use crate::support::{Folder, is_running, wait_until};

fn start(folder: &Folder, args: &[&str]) -> Command {
    let mut command = folder.command("check", "sim");
    command.arg(program("process")).args(args).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[test]
fn input_output_status_and_destructor_order_are_the_programs_own() {
    let folder = Folder::new();
    let mut cuexit = start(&folder, &["echo", "7"]).stdin(Stdio::piped()).spawn().unwrap();
    cuexit.stdin.take().unwrap().write_all(b"input\n").unwrap();
    let finished = folder.finish(cuexit.wait_with_output().unwrap());
    assert_eq!(
        finished.stdout,
        "input\nthread-local\nstatic after cuInit\nhandler before cuInit\nstatic before main\nELF destructor\n"
    );
    assert_eq!(finished.has_status(1).finds(&[]).report["exit"]["code"], 7);
}

#[rstest]
#[case::to_cuexit(kill)]
#[case::to_its_group(killpg)]
fn a_signal_reaches_the_program_once(#[case] send: fn(Pid, Signal) -> nix::Result<()>) {
    let folder = Folder::new();
    let mut command = start(&folder, &["server"]);
    // SAFETY: `setsid` is async-signal-safe. It leaves cuexit with no terminal, as in CI.
    let cuexit =
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) }.spawn().unwrap();
    wait_until("the server is up", || folder.path("ready").exists());
    send(Pid::from_raw(cuexit.id() as i32), Signal::SIGINT).unwrap();
    folder
        .finish(cuexit.wait_with_output().unwrap())
        .has_status(0)
        .says("1 interrupt")
        .says("ELF destructor");
}

#[test]
fn ctrl_c_on_a_terminal_tests_the_real_shutdown() {
    let (folder, terminal) = (Folder::new(), nix::pty::openpty(None, None).unwrap());
    let mut command = start(&folder, &["server"]);
    // SAFETY: both calls are async-signal-safe. They make standard input the controlling terminal.
    let cuexit = unsafe {
        command
            .stdin(terminal.slave)
            .pre_exec(|| Ok(nix::unistd::setsid().map(|_| _ = libc::ioctl(0, libc::TIOCSCTTY, 0))?))
    };
    let cuexit = cuexit.spawn().unwrap();
    wait_until("the server is up", || folder.path("ready").exists());
    nix::unistd::write(&terminal.master, b"\x03").unwrap();
    folder.finish(cuexit.wait_with_output().unwrap()).has_status(0).says("1 interrupt, terminal 1");
}

#[test]
fn the_program_goes_on_if_cuexit_is_killed() {
    let folder = Folder::new();
    let mut cuexit = start(&folder, &["busy"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the program is up", || folder.path("ready").exists());
    cuexit.kill().unwrap();
    cuexit.wait().unwrap();
    folder.write("go", "");
    wait_until("the program has finished", || {
        folder.path("done").exists() && !is_running(&folder.read("ready"))
    });
}

#[test]
fn no_event_is_lost_when_the_log_fills() {
    let folder = Folder::new();
    let finished = folder.finish(start(folder.write("go", ""), &["busy"]).output().unwrap());
    assert_eq!(finished.has_status(0).report["processes"][0]["calls"], 200_004);
}

#[rstest]
#[case::grandchild_crashes(
    "$0 destructor_throws_after_fault buggy; true",
    "error crash-in-teardown"
)]
#[case::grandchild_exits_0("$0 only_cleanup_sees_fault buggy; true", "warning lost-device-error")]
#[case::grandchild_hangs("$0 exit_joins_a_waiting_thread buggy; true", "error hang-in-teardown")]
#[case::outlives_its_parent(
    "(sleep 0.1; $0 static_outlives_driver buggy) &",
    "error call-after-shutdown"
)]
fn children_are_followed(#[case] script: &str, #[case] finding: &str) {
    Folder::new().check("sim", &["sh", "-c", script, &program("twins")]).finds(&[finding]);
}

#[test]
fn exec_is_followed() {
    let command =
        [&program("process"), "exec", &program("twins"), "static_outlives_driver", "buggy"];
    Folder::new()
        .check("sim", &command)
        .finds(&["error call-after-shutdown", "error use-after-release"])
        .says("in 2 processes");
}

#[test]
fn a_timeout_ends_the_program_and_fails() {
    let folder = Folder::new();
    folder
        .check("sim", &["--timeout", "1", &program("process"), "server"])
        .has_status(1)
        .finds(&[])
        .says("timeout");
    assert!(!is_running(&folder.read("ready")));
}

#[rstest]
#[case::unmodelled_call("unmodelled", "the simulator does not model cuMipmappedArrayDestroy")]
#[case::overwritten_log("scribble", "overwrote its event log")]
fn what_cannot_be_judged_is_not_blamed_on_the_program(#[case] story: &str, #[case] why: &str) {
    Folder::new().check("sim", &[&program("process"), story]).has_status(2).finds(&[]).says(why);
}

#[test]
fn a_program_without_cuda_passes_only_if_that_is_allowed() {
    let folder = Folder::new();
    folder.check("sim", &["true"]).has_status(2).says("no CUDA call was seen");
    assert_eq!(
        folder
            .check("sim", &["--allow-no-cuda", "--", "sh", "-c", "exit 42"])
            .has_status(42)
            .stderr,
        ""
    );
    folder.check("sim", &["./no-such-program"]).has_status(2).says("cannot run ./no-such-program");
    folder
        .write("my-app", "")
        .check("sim", &["my-app"])
        .has_status(2)
        .says("did you mean ./my-app?");
}

#[test]
fn a_skipped_kernel_is_mentioned() {
    Folder::new()
        .check("sim", &[&program("correct"), "end_pointer"])
        .says("did not execute the kernels");
}

#[rstest]
fn an_ignored_signal_stays_ignored(
    #[values("PIPE", "CHLD", "HUP")] signal: &str,
    #[values("ignore", "default")] handling: &str,
) {
    let ignored_under = |prefix: &str| {
        let line =
            format!("env --{handling}-signal={signal} {prefix} grep SigIgn /proc/self/status");
        Folder::new().shell(&line).has_status(0).stdout.clone()
    };
    assert_eq!(ignored_under("cuexit check --backend sim --allow-no-cuda --"), ignored_under(""));
}

//! Exit is seen however it begins, only a proven hang is killed, and late threads are judged by cause.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rstest::rstest;

use crate::support::{Finished, Folder, backend, wait_until};
use crate::{program, source};

/// `timeout` is outside, since cuexit's own deadline would find the hang too. It sends SIGTERM, which
/// cuexit passes on: SIGKILL would leave the program holding the test's pipes.
fn unattended(backend: &str, command: &str) -> Finished {
    let check = format!("cuexit check --backend {backend} --report report.json");
    Folder::new().shell(&format!("timeout -k 5 25 {check} -- {command} >&2"))
}

fn play(story: &str, variant: &str, how: &str) -> Finished {
    Folder::new().check(&backend(), &[&program("exits"), story, variant, how])
}

#[rstest]
fn a_hang_is_found_however_exit_begins(
    #[values("return", "errx", "error", "quick_exit", "pthread_exit", "other_thread")] how: &str,
) {
    // NVIDIA's threads outlive `pthread_exit`.
    let backend = if how == "pthread_exit" { "sim".into() } else { backend() };
    let run = |variant| {
        let story = format!("exit_takes_a_held_lock {variant} {how}");
        unattended(&backend, &format!("'{}' {story}", program("exits")))
    };
    run("buggy").finds(&["error hang-in-teardown"]).has_status(1);
    run("fixed").finds(&[]).has_status((how == "error").into());
}

#[rstest]
fn a_hang_is_found_in_each_stage_of_pythons_exit(
    #[values("threads", "atexit", "finalize", "deallocation")] stage: &str,
) {
    let run = |variant| {
        unattended(&backend(), &format!("python3 '{}' {stage} {variant}", source("exits.py")))
    };
    run("buggy").finds(&["error hang-in-teardown"]).has_status(1);
    run("fixed").finds(&[]).has_status(0);
}

#[rstest]
fn an_exit_that_waits_for_a_timer_is_left_alone(
    #[values("alarm", "interval", "posix", "timerfd", "child")] how: &str,
) {
    play("exit_waits_for_a_timer", "fixed", how).finds(&[]).has_status(0);
}

fn assert_serves_until(signal: Signal, command: &[&str]) {
    let folder = Folder::new();
    let cuexit =
        folder.command("check", &backend()).args(command).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the server is up", || folder.path("ready").exists());
    std::thread::sleep(Duration::from_secs(2));
    kill(Pid::from_raw(cuexit.id() as i32), signal).unwrap();
    folder.finish(cuexit.wait_with_output().unwrap()).finds(&[]).has_status(0);
}

#[rstest]
fn a_server_may_idle_after_a_failed_release(#[values("semaphore", "pause", "in_exit")] how: &str) {
    let command = ["--inject", "error@cuMemFree", &program("exits"), "server_idles", "fixed", how];
    assert_serves_until(Signal::SIGTERM, &command);
}

#[test]
fn pythons_exit_may_wait_for_a_thread_that_ctrl_c_stops() {
    let script = "import ctypes, signal, threading; ctypes.CDLL('libcuda.so.1').cuInit(0); \
                  stop = threading.Event(); signal.signal(2, lambda *_: stop.set()); \
                  threading.Thread(target=stop.wait).start(); open('ready', 'w')";
    assert_serves_until(Signal::SIGINT, &["python3", "-c", script]);
}

#[test]
fn a_hang_is_found_after_main_has_ended() {
    let run = |variant| {
        unattended("sim", &format!("'{}' main_leaves_a_stuck_thread {variant}", program("exits")))
    };
    run("buggy").finds(&["error hang-in-teardown"]);
    run("fixed").has_status(0);
}

#[test]
#[ignore = "slow: it outlasts any likely patience"]
fn an_exit_may_join_a_thread_that_reads_input() {
    let line = format!("sleep 35 | cuexit check '{}' exit_joins_a_reader fixed", program("exits"));
    Folder::new().shell(&line).has_status(0);
}

#[rstest]
fn exit_may_wait_for_its_worker_in_any_way(
    #[values("condition", "timed", "semaphore", "pipe", "spin", "yield", "sleep")] how: &str,
) {
    play("exit_stops_a_worker", "fixed", how).finds(&[]).has_status(0);
}

#[rstest]
#[case::told_to_stop("exit_stops_a_worker", "")]
#[case::given_a_moment("exit_stops_a_worker", "sleep")]
#[case::seldom_awake("rare_poller", "")]
#[case::long_at_work("rare_poller", "computes")]
#[case::another_is_joined("exit_joins_a_logger", "")]
fn a_worker_that_exit_does_not_wait_for_is_found(#[case] story: &str, #[case] how: &str) {
    play(story, "buggy", how).has_status(1).says("error[thread-active-at-exit]");
    play(story, "fixed", how).finds(&[]).has_status(0);
}

//! `--inject`: each effect, and each way to pick a call.

use rstest::rstest;

use crate::support::programs::program;
use crate::support::{Finished, Folder, backend};

fn inject(fault: &str, story: &[&str]) -> Finished {
    Folder::new().check(&backend(), &[&["--inject", fault, &program("fragile")], story].concat())
}

#[rstest]
#[case("error=400@cuModuleUnload", "400 INVALID_HANDLE")]
#[case("error=INVALID_VALUE@release:4", "1 INVALID_VALUE")]
#[case("poison@cuMemFree:2", "700 ILLEGAL_ADDRESS")]
#[case("poison=719@any,phase=exit", "719 LAUNCH_FAILED")]
#[case("shutdown@release,phase=handlers,thread=main", "4 DEINITIALIZED")]
#[case("context-loss@cuMemFree_v2,process=1", "400 INVALID_HANDLE")]
#[case("error@cuModuleUnload:1+", "999 UNKNOWN")]
fn a_fault_reaches_the_destructor(#[case] fault: &str, #[case] answer: &str) {
    inject(fault, &["throwing_destructor", "fragile"])
        .has_status(1)
        .finds(&["error crash-in-teardown"])
        .says(&format!("after cuModuleUnload returned {answer}"))
        .says("the fault was injected");
}

#[test]
fn one_error_leaves_later_calls_alone() {
    inject("error@cuMemFree:2", &["throwing_destructor", "fragile"]).has_status(0).finds(&[]);
}

#[test]
fn a_real_kernel_fault_poisons_the_context() {
    inject("kernel-fault@cuModuleUnload", &["throwing_destructor", "fragile"])
        .says("cuModuleUnload returned 700");
}

#[test]
fn running_out_of_memory_is_the_programs_to_report() {
    inject("oom@alloc:2", &["throwing_destructor", "fragile"])
        .has_status(1)
        .finds(&[])
        .says("CUDA error 2");
}

#[rstest]
#[case("crash@cuModuleUnload", "SIGSEGV")]
#[case("signal=SIGTERM@cuModuleUnload", "SIGTERM")]
fn dying_of_the_fault_itself_is_no_finding(#[case] fault: &str, #[case] signal: &str) {
    let finished = inject(fault, &["throwing_destructor", "fragile"]);
    assert_eq!(finished.has_status(1).finds(&[]).report["exit"]["signal"], signal);
}

#[test]
fn a_delay_can_lose_a_race() {
    let finished =
        inject("delay=400ms@cuCtxSetCurrent,thread=other", &["worker_races_with_exit", "fragile"]);
    finished.finds(&["error thread-active-at-exit"]);
}

#[rstest]
#[case("poison@cuMemFree:4")]
#[case("poison@cuMemFree,phase=exit")]
#[case("poison@cuMemFree,thread=other")]
#[case("poison@cuMemFree,process=2")]
fn a_fault_that_never_fires_is_reported(#[case] fault: &str) {
    inject(fault, &["throwing_destructor", "fragile"])
        .has_status(2)
        .says(&format!("{fault} never fired"));
}

#[rstest]
#[case("poisen@any", "did you mean `poison`?")]
#[case("oom@cuMemAloc", "did you mean `cuMemAlloc`?")]
#[case("error=12345@any", "not one of the driver's errors")]
fn a_bad_fault_is_refused(#[case] fault: &str, #[case] why: &str) {
    inject(fault, &["throwing_destructor", "fragile"]).has_status(2).says(why);
}

#[test]
fn a_pause_waits_for_another_threads_call() {
    let folder = Folder::new();
    folder.write("race.toml", r#"title = "An allocation meets a capture that began while it was paused"
        [buggy]
        inject = ["pause=cuStreamBeginCapture@cuMemAlloc:2,thread=other", "delay=200ms@cuStreamBeginCapture"]
        steps = [
          { create = "primary-context", name = "ctx" },
          { create = "stream", name = "stream" },
          { background = [{ use = "ctx" }, { create = "memory", name = "scratch" }], name = "worker" },
          { capture = "stream" },
          { create = "graph", name = "graph", stream = "stream" },
        ]
        expect = { signal = "SIGABRT" }"#);
    folder.run(&["-v", "race.toml"]).has_status(0).says("cuMemAlloc returned 900");
}

#[rstest]
#[case("context-loss@cuCtxSynchronize", "calls_that_need_no_context", "0 0 0")]
#[case("poison@cuCtxSynchronize", "calls_that_need_no_context", "0 0 0")]
#[case("oom@alloc", "memory_runs_out", "2 0 2 0")]
#[case("oom@alloc", "a_context_gives_memory_back", "2 0 0 0")]
#[case("poison@cuStreamQuery", "queued_callback", "700")]
fn only_what_could_happen_is_injected(
    #[case] fault: &str,
    #[case] story: &str,
    #[case] answers: &str,
) {
    let finished =
        Folder::new().check(&backend(), &["--inject", fault, &program("answers"), story]);
    assert_eq!(finished.stdout.trim(), answers, "{}", finished.stderr);
}

/// Its threads inherit a name like those of the driver's threads.
#[test]
fn a_pause_holds_in_a_program_that_is_named_cuda() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(program("fragile"), folder.path("cuda-app")).unwrap();
    let fault = "pause=driver-gone@cuCtxSetCurrent,thread=other";
    let finished = folder
        .check(&backend(), &["--inject", fault, "./cuda-app", "worker_races_with_exit", "fragile"]);
    finished.has_status(1).says("cuCtxSynchronize returned 4");
}

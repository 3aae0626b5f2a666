//! A fault excuses only what it made inevitable, and any call under a destructor is clean-up.

use std::process::Command;

use rstest::rstest;

use crate::support::programs::{compile, program, shim_folder, source};
use crate::support::{Finished, Folder, backend};

fn sweep(options: &[&str], story: &[&str]) -> Finished {
    Folder::new().sweep(&backend(), &[options, &[&program("error_paths")], story].concat())
}

#[rstest]
#[case("frees_again_on_its_error_path", "use-after-release")]
#[case("destroys_its_context_on_its_error_path", "use-after-context")]
#[case("frees_in_flight_on_its_error_path", "release-in-flight")]
#[case("destructor_throws_on_a_query", "crash-in-teardown")]
#[case("destructor_synchronizes", "crash-in-teardown")]
#[case("releases_nothing", "crash-in-teardown")]
fn a_sweep_finds_a_bug_on_an_error_path(#[case] story: &str, #[case] rule: &str) {
    sweep(&[], &[story, "buggy", "throws"]).has_status(1).says(&format!("error[{rule}]"));
    sweep(&[], &[story, "fixed", "throws"]).has_status(0);
}

#[test]
fn an_abort_of_the_runtimes_in_a_destructor_is_a_crash() {
    let run = |variant| sweep(&["--all-calls"], &["destructor_deletes_again", variant]);
    run("buggy").has_status(1).says("error[crash-in-teardown]");
    run("fixed").has_status(0);
}

#[rstest]
fn a_destructor_is_struck_in_a_release_build(#[values("-g", "-g0", "-s")] symbols: &str) {
    let folder = Folder::new();
    let flags = ["-std=c++17", "-O2", symbols, "-Icrates/cli/include", "-L"];
    let rest = [&source("error_paths.cc"), "-lcuda", "-o"];
    compile(Command::new("c++").args(flags).arg(shim_folder()).args(rest).arg(folder.path("p")));
    let run = |variant| folder.sweep("sim", &["./p", "destructor_synchronizes", variant, "throws"]);
    run("buggy").has_status(1).says("error[crash-in-teardown]");
    run("fixed").has_status(0);
}

#[test]
fn a_sweep_finds_a_crash_behind_a_launcher_and_a_handler() {
    let story =
        [&program("error_paths"), "destructor_synchronizes", "buggy", "throws_to_a_handler"];
    Folder::new()
        .sweep(&backend(), &[&["timeout", "100"], &story[..]].concat())
        .has_status(1)
        .says("error[crash-in-teardown]");
}

#[rstest]
fn what_a_fault_made_inevitable_is_excused(
    #[values("retries_a_failed_free", "ignores_a_failed_wait", "logger_aborts")] story: &str,
) {
    sweep(&["--all-calls"], &[story, "fixed"]).has_status(0);
}

#[rstest]
fn an_unrelated_fault_excuses_nothing(
    #[values("delay=1ms@any:3", "error@cuCtxSynchronize")] fault: &str,
    #[values("freed_on_another_stream", "legacy_and_non_blocking_stream")] story: &str,
) {
    let check = |options: &[&str]| {
        Folder::new().check(&backend(), &[options, &[&program("twins"), story, "buggy"]].concat())
    };
    assert_eq!(check(&["--inject", fault]).findings(), check(&[]).has_status(1).findings());
}

#[test]
fn a_device_fault_that_a_destructor_swallows_is_lost() {
    let check = |variant| {
        let (fault, story) = ("poison@cuStreamSynchronize", "destructor_synchronizes");
        Folder::new()
            .check(&backend(), &["--inject", fault, &program("error_paths"), story, variant])
    };
    check("buggy").finds(&["warning lost-device-error"]);
    check("fixed").finds(&[]);
}

#[test]
fn pythons_deallocation_is_clean_up() {
    let script = "
import ctypes, os, sys
cuda = ctypes.CDLL('libcuda.so.1')
cuda.cuInit(0), cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)
class Queue:
    def __del__(self):
        if cuda.cuCtxSynchronize() and sys.argv[1] == 'buggy':
            os.abort()
Queue()";
    let sweep = |variant| Folder::new().sweep(&backend(), &["python3", "-c", script, variant]);
    sweep("buggy").has_status(1).says("error[crash-in-teardown]");
    sweep("fixed").has_status(0);
}

#[rstest]
fn rusts_drop_is_clean_up(
    #[values("0", "3")] optimization: &str,
    #[values("-Cpanic=abort", "-Cpanic=unwind")] panic: &str,
) {
    let folder = Folder::new();
    let flags = ["--edition=2024", "-g", panic, &format!("-Copt-level={optimization}")];
    let mut rustc = Command::new("rustc");
    rustc.args(flags).arg(source("synchronizing_drop.rs")).arg("-L").arg(shim_folder());
    compile(rustc.arg("-o").arg(folder.path("p")));
    folder.sweep("sim", &["./p"]).has_status(1).says("error[crash-in-teardown]");
    folder.sweep("sim", &["./p", "fixed"]).has_status(0);
}

//! The program cannot tell that the shim is there.

use std::process::Command;

use rstest::rstest;

use crate::support::programs::shim_folder;
use crate::support::{Folder, backend};
use crate::{compile, program, source};

#[rstest]
fn a_program_runs_as_it_would_alone(
    #[values(
        "fiber",
        "small_stack",
        "cancelled_in_a_wait",
        "host_node",
        "more_threads_than_rings",
        "handlers_read_back",
        "handler_recovers_once_in_exit",
        "waits_for_a_signal"
    )]
    story: &str,
) {
    // NVIDIA's driver overflows so small a stack by itself, and its threads' signals are its own affair.
    let backend = if ["small_stack", "waits_for_a_signal"].contains(&story) {
        "sim".into()
    } else {
        backend()
    };
    Folder::new().check(&backend, &[&program("unseen"), story]).finds(&[]).has_status(0);
}

/// NVIDIA's driver has quarrels of its own with the sanitizers.
#[rstest]
fn a_sanitizer_has_nothing_to_report(#[values("address", "thread")] sanitizer: &str) {
    let folder = Folder::new();
    let flags = [&format!("-fsanitize={sanitizer}"), "-pthread", "-Icrates/cli/include", "-L"];
    let rest = [&source("unseen.cc"), "-lcuda", "-o"];
    compile(Command::new("c++").args(flags).arg(shim_folder()).args(rest).arg(folder.path("p")));
    let finished = folder.check("sim", &["./p", "two_threads"]);
    assert!(!finished.finds(&[]).has_status(0).stderr.contains("Sanitizer"), "{}", finished.stderr);
}

#[test]
fn a_crash_inside_malloc_is_logged_with_its_stack() {
    let finished = Folder::new().check(&backend(), &[&program("unseen"), "heap_breaks_at_exit"]);
    finished.finds(&["error crash-in-teardown"]).says("SIGABRT").says("free(block), free(block)");
}

#[test]
fn a_limit_on_file_sizes_does_no_harm() {
    let line = format!("ulimit -f 1; exec '{}' memory_is_never_freed buggy", program("twins"));
    Folder::new()
        .check(&backend(), &["--leaks", "sh", "-c", &line])
        .finds(&["note leak"])
        .has_status(0);
}

#[test]
fn a_constructor_may_wait_for_a_thread() {
    let folder = Folder::new();
    let flags = ["-shared", "-fPIC", "-pthread", &source("waiting_constructor.cc"), "-o"];
    compile(Command::new("c++").args(flags).arg(folder.path("l.so")));
    let script = "from ctypes import CDLL; CDLL('libcuda.so.1').cuInit(0); CDLL('libstdc++.so.6'); \
                  CDLL('./l.so')";
    folder.check(&backend(), &["--timeout", "20", "python3", "-c", script]).has_status(0);
}

const HAS: &str = "import ctypes, sys; driver = ctypes.CDLL('libcuda.so.1'); driver.cuInit(0); \
                   print(*[hasattr(driver, name) for name in sys.argv[1:]])";

#[rstest]
#[case("12.4", "True False False")]
#[case("13.0", "True True False")]
fn dlsym_finds_the_calls_of_the_simulated_version(#[case] version: &str, #[case] found: &str) {
    let names = ["cuMemFree_v2", "cuMemcpyBatchAsync_v2", "cuNoSuchCall"];
    let command = ["--sim", &format!("cuda={version}"), "python3", "-c", HAS];
    assert_eq!(Folder::new().check("sim", &[&command[..], &names].concat()).stdout.trim(), found);
}

#[test]
fn dlsym_finds_the_calls_of_the_real_driver() {
    let folder = Folder::new();
    let driver =
        format!("#include {:?}\nint cuFromTheFuture() {{ return 0; }}", source("mock_gpus.c"));
    folder
        .write("d.c", driver)
        .shell("cc -shared -fPIC -DDEVICES=1 -Wl,-Bsymbolic d.c -o libcuda.so.1")
        .has_status(0);
    let mut command = folder.on_mock_gpus("check", 1);
    command.args([
        "python3",
        "-c",
        HAS,
        "cuInit",
        "cuGraphLaunch",
        "cuFromTheFuture",
        "cuNoSuchCall",
    ]);
    assert_eq!(folder.finish(command.output().unwrap()).stdout.trim(), "True False True False");
}

//! The stories of `modelled.cc`. Some misuse the API on purpose, so findings are not looked at.

use std::process::Command;

use rstest::rstest;

use crate::support::Folder;
use crate::support::programs::{compile, program, shim_folder, source};

#[rstest]
fn the_bytes_and_codes_are_right(
    #[values(
        "green_streams",
        "green_retains_primary",
        "context_events",
        "synchronous_memory_operations",
        "launch_events",
        "event_nodes",
        "external_events",
        "child_graph",
        "arrays",
        "textures",
        "batches",
        "memory_on_the_host",
        "opened_twice"
    )]
    story: &str,
) {
    let run = Folder::new().check("sim", &["--timeout", "60", &program("modelled"), story]);
    assert!(run.stdout.contains("done") && !run.stderr.contains("not model"), "{}", run.stderr);
}

#[test]
fn sharing_more_than_the_file_size_limit_is_not_modelled() {
    Folder::new()
        .check("sim", &[&program("modelled"), "small_file_limit"])
        .has_status(2)
        .says("does not model cuIpcGetMemHandle");
}

#[test]
fn thread_sanitizer_sees_the_order_around_a_callback() {
    let folder = Folder::new();
    let flags = ["-std=c++17", "-fsanitize=thread", "-Icrates/cli/include", &source("modelled.cc")];
    let driver = shim_folder().join("libcuda.so");
    compile(Command::new("c++").args(flags).arg(driver).arg("-o").arg(folder.path("a.out")));
    let run = folder.check("sim", &["--timeout", "60", "./a.out", "callback_between_accesses"]);
    assert!(run.stdout.contains("done") && !run.stderr.contains("data race"), "{}", run.stderr);
}

//! Runtime-API calls that never reach the driver.

use std::process::Command;

use rstest::rstest;

use crate::support::{Finished, Folder};
use crate::{compile, source};

/// A folder with a mock driver and a mock cudart.
fn mocks() -> Folder {
    let folder = Folder::new();
    let cc = |args: &[&str]| {
        compile(
            Command::new("cc")
                .current_dir(folder.path(""))
                .args(["-fPIC", "-falign-functions=16"])
                .args(args),
        )
    };
    cc(&[
        "-shared",
        "-Wl,-Bsymbolic,-soname,libcuda.so.1",
        &source("mock_driver.c"),
        "-o",
        "libcuda.so.1",
    ]);
    cc(&["-c", &source("mock_cudart.c"), "-o", "cudart.o"]);
    cc(&["-shared", "-s", "cudart.o", "libcuda.so.1", "-o", "libcudart.so.13"]);
    folder
}

fn check(folder: &Folder, command: &[&str]) -> Finished {
    folder.finish(
        folder
            .command("check", "gpu")
            .env("LD_LIBRARY_PATH", folder.path(""))
            .args(command)
            .output()
            .unwrap(),
    )
}

fn link(folder: &Folder, flags: &[&str]) {
    compile(
        Command::new("c++")
            .current_dir(folder.path(""))
            .args(["-g", &source("late_free.cc")])
            .args(flags)
            .arg("libcuda.so.1"),
    );
}

fn assert_late_free_is_named(run: impl Fn(&str) -> Finished) {
    run("buggy")
        .finds(&["error call-after-shutdown"])
        .says("cudaFree came after the CUDA runtime had shut down")
        .says("cudaFree returned 4")
        .points_at(&[("called here", "// released here"), ("made here", "// made here")]);
    let fixed = run("fixed");
    fixed.finds(&[]).has_status(0).says("cudaFree returned 0");
    assert!(!fixed.stderr.contains("cannot be hooked"), "{}", fixed.stderr);
}

#[rstest]
fn a_late_free_is_seen(#[values("cudart.o", "libcudart.so.13")] cudart: &str) {
    let folder = mocks();
    link(&folder, &[cudart]);
    assert_late_free_is_named(|variant| check(&folder, &["./a.out", variant]));
}

#[test]
fn a_late_free_is_seen_in_a_cudart_that_python_loaded_privately() {
    check(&mocks(), &["python3", &source("late_free.py"), "libcudart.so.13"])
        .finds(&["error call-after-shutdown"]);
}

#[test]
fn a_stripped_program_is_reported_as_a_blind_spot() {
    let folder = mocks();
    link(&folder, &["cudart.o", "-s"]);
    check(&folder, &["./a.out", "buggy"])
        .finds(&[])
        .says("cannot be seen in a cudart when it is stripped: a.out");
}

#[rstest]
#[ignore = "needs a GPU and nvcc"]
fn a_late_free_is_seen_in_nvidias_cudart(#[values("static", "shared")] linking: &str) {
    let folder = Folder::new();
    compile(Command::new("nvcc").current_dir(folder.path("")).args([
        "-g",
        "-x",
        "cu",
        "-cudart",
        linking,
        &source("late_free.cc"),
    ]));
    assert_late_free_is_named(|variant| folder.check("gpu", &["./a.out", variant]));
}

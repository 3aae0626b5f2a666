//! Programs that check their own results, so that both backends can run them.

use std::process::Command;

use rstest::rstest;

use crate::support::programs::{compile, program, shim_folder, source};
use crate::support::{Folder, backend};

#[rstest]
fn the_bytes_are_right(
    #[values(
        "rows",
        "most_of_the_device",
        "graph_by_hand",
        "graph_with_memory",
        "graph_on_two_streams",
        "memory_of_a_failed_capture",
        "device_variable",
        "between_processes"
    )]
    story: &str,
) {
    // A GPU may be shared, and is not filled.
    let backend = if story == "most_of_the_device" { "sim".into() } else { backend() };
    Folder::new()
        .check(&backend, &["--timeout", "60", &program("wide"), story])
        .has_status(0)
        .finds(&[]);
}

#[rstest]
fn the_stand_in_for_cudart_goes_before_a_static_does(#[values(12, 13)] major: u8) {
    let (folder, stand_in) =
        (Folder::new(), shim_folder().join(format!("sim/libcudart.so.{major}")));
    let mut command = Command::new("c++");
    compile(
        command
            .current_dir(folder.path(""))
            .args(["-g", &source("late_free.cc")])
            .args([stand_in, shim_folder().join("libcuda.so")]),
    );
    folder
        .check("sim", &["./a.out", "buggy"])
        .finds(&["error call-after-shutdown"])
        .says("cudaFree returned 4")
        .points_at(&[("called here", "// released here"), ("made here", "// made here")]);
    folder.check("sim", &["./a.out", "fixed"]).has_status(0);
    folder
        .check("sim", &["--inject", "poison=719@cudaFree", "./a.out", "fixed"])
        .says("cudaFree returned 719");
    folder.check("sim", &["--inject", "oom@cudaMalloc", "./a.out", "buggy"]).has_status(0);
}

//! Correct programs in real frameworks give their usual results, and no error.

use std::process::Command;

use rstest::rstest;

use crate::source;
use crate::support::Folder;

#[rstest]
#[case("torch_training", "")]
#[case("torch_streams_and_graphs", "")]
#[case("torch_streams_and_graphs", "expandable_segments:True")]
#[case("torch_streams_and_graphs", "backend:cudaMallocAsync")]
#[case("cupy_streams", "")]
#[case("jax_training", "")]
#[case("triton_kernel", "")]
#[case("numba_kernel", "")]
#[ignore = "needs a GPU, and these frameworks in python3"]
fn a_correct_program_gives_its_usual_result(#[case] name: &str, #[case] torch_allocator: &str) {
    let (folder, script) = (Folder::new(), source("frameworks.py"));
    let env =
        [("PYTORCH_CUDA_ALLOC_CONF", torch_allocator), ("XLA_PYTHON_CLIENT_PREALLOCATE", "false")];
    let alone =
        folder.finish(Command::new("python3").args([&script, name]).envs(env).output().unwrap());
    let checked = folder.finish(
        folder.command("check", "gpu").args(["python3", &script, name]).envs(env).output().unwrap(),
    );
    println!("{name} {torch_allocator}: {}{}", checked.stdout, checked.stderr);
    assert_eq!(checked.has_status(0).stdout, alone.has_status(0).stdout);
}

#[test]
#[ignore = "needs a GPU, and PyTorch in python3"]
fn pytorchs_static_fft_plan_cache_is_named() {
    let finished =
        Folder::new().check("gpu", &["python3", &source("frameworks.py"), "torch_fft_plan_kept"]);
    println!("{}", finished.stderr);
    finished.finds(&["error call-after-shutdown"]).says("1 error,").says("cufftDestroy");
}

//! What a finding says, and how it is suppressed.

use cudarc::driver::CudaContext;
use cuexit_check::Rule;
use rstest::rstest;

use crate::support::{Finished, Folder, backend, binary, in_child};
use crate::{program, source};

fn buggy(folder: &Folder, story: &str) -> Finished {
    folder.check("sim", &["--junit", "junit.xml", &program("twins"), story, "buggy"])
}

#[test]
fn it_shows_the_use_the_death_and_the_birth() {
    buggy(&Folder::new(), "stale_free_hits_new_context")
        .points_at(&[
            ("released here", "// released here"),
            ("destroyed here", "// destroyed here"),
            ("made here", "// made here"),
        ])
        .says("error[use-after-context]: cuMemFree released device memory (4096 bytes)")
        .says("in Buffer::release()")
        .says("help: let the resource keep its context alive");
}

#[test]
fn it_gives_the_phase_and_the_first_fault() {
    let folder = Folder::new();
    buggy(&folder, "destructor_throws_after_fault")
        .points_at(&[
            ("signal struck", "throw std::runtime_error"),
            ("first fault", "// first fault"),
            ("last kernel", "cuLaunchKernel"),
        ])
        .says("phase: static destructors and exit handlers")
        .says("the program ended with SIGABRT");
    assert!(folder.read("junit.xml").contains(r#"name="crash-in-teardown #1""#));
}

#[test]
fn repeats_are_folded() {
    let finished = buggy(&Folder::new(), "managed_freed_twice");
    assert_eq!(finished.says("(3 times)").report["findings"][0]["count"], 3);
}

#[test]
fn python_findings_give_python_lines() {
    let python = std::env::var("CUEXIT_TEST_PYTHON").unwrap_or("python3".into());
    let run = |story| {
        Folder::new().check(&backend(), &[python.as_str(), &source("twins.py"), story, "buggy"])
    };
    run("global_outlives_context")
        .points_at(&[("released", "# released here"), ("made", "# made here")])
        .says("phase: Python finalization");
    run("worker_collects_inherited_tensor").points_at(&[("the parent made", "# made here")]);
}

fn drop_a_slice_on_a_thread(bind_first: bool) {
    let context = CudaContext::new(0).unwrap();
    let slice = context.default_stream().alloc_zeros::<f32>(16).unwrap();
    let worker = std::thread::spawn(move || {
        if bind_first {
            slice.context().bind_to_thread().unwrap();
        }
        drop(slice); // on a fresh thread
    });
    worker.join().unwrap();
}

#[test]
fn cudarcs_drop_on_a_fresh_thread_is_named_at_the_users_line() {
    if let Some(finished) = in_child(&backend(), &[], || drop_a_slice_on_a_thread(false)) {
        finished
            .finds(&["error wrong-context"])
            .says("cuMemFreeAsync returned 201 INVALID_CONTEXT")
            .says("CudaSlice<f32> as core::ops::drop::Drop");
        let line = include_str!("findings.rs")
            .lines()
            .position(|line| line.ends_with("// on a fresh thread"))
            .unwrap()
            + 1;
        finished.says(&format!("tests/check/findings.rs:{line}"));
    }
}

#[test]
fn the_same_drop_is_clean_once_the_thread_has_the_context() {
    in_child(&backend(), &[], || drop_a_slice_on_a_thread(true))
        .inspect(|it| _ = it.has_status(0).finds(&[]));
}

#[rstest]
#[case::rule("rule = 'call-after-shutdown'", true)]
#[case::library("library = 'tw*'", true)]
#[case::function("function = 'Buffer::release'", true)]
#[case::caller("rule = 'call-after-shutdown'\nfunction = 'Buffer::~*'\nreason = 'known'", true)]
#[case::other_rule("rule = 'stream-race'\nfunction = 'Buffer::*'", false)]
#[case::other_library("library = 'libtorch*'", false)]
#[case::only_where_it_was_made("function = 'Buffer::allocate'", false)]
fn a_suppression_matches_all_that_it_names(#[case] entry: &str, #[case] suppressed: bool) {
    let finished = buggy(
        Folder::new().write("cuexit.toml", format!("[[suppress]]\n{entry}")),
        "static_outlives_driver",
    );
    assert_eq!(
        finished.has_status((!suppressed).into()).report["suppressed"],
        u8::from(suppressed)
    );
}

#[rstest]
#[case("[[suppress]]\nrule = 'call-after-shutdwn'", "did you mean `call-after-shutdown`?")]
#[case("[[suppress]]\nfuntion = 'f'", "did you mean `function`?")]
#[case("\n[[suppress]]\nreason = 'all of them'", "would suppress every finding")]
fn a_bad_suppression_is_an_error(#[case] config: &str, #[case] message: &str) {
    buggy(Folder::new().write("cuexit.toml", config), "static_outlives_driver")
        .has_status(2)
        .says("cuexit.toml:2")
        .says(message);
}

#[test]
fn every_rule_is_explained() {
    let explain = |id: &str| {
        Folder::new()
            .finish(std::process::Command::new(binary()).args(["explain", id]).output().unwrap())
    };
    for rule in Rule::ALL {
        explain(rule.id()).has_status(0).says("**Fix.**");
    }
    explain("stream_race").has_status(2).says("did you mean `stream-race`?");
}

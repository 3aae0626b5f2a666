//! A sweep that did not test says so.

use rstest::rstest;

use crate::support::Folder;
use crate::support::programs::program;

#[rstest]
fn each_run_gets_the_piped_input(#[values(4, 5_000_000)] bytes: usize) {
    let sweep = |variant| {
        let story = format!("'{}' reads_its_job {variant} {bytes}", program("error_paths"));
        Folder::new().shell(&format!("head -c {bytes} /dev/zero | cuexit sweep {story}"))
    };
    sweep("buggy").has_status(1).says("error[crash-in-teardown]");
    sweep("fixed").has_status(0);
}

#[test]
fn input_that_never_ends_holds_no_sweep_up() {
    let story = format!("'{}' retries_a_failed_free fixed", program("error_paths"));
    Folder::new().shell(&format!("yes | timeout 60 cuexit sweep {story}")).has_status(0);
}

#[test]
fn a_run_that_diverged_beside_others_is_tried_alone() {
    let finished =
        Folder::new().sweep("sim", &["-j4", &program("error_paths"), "needs_a_port", "fixed"]);
    let coverage = &finished.has_status(0).report["coverage"];
    assert_eq!(coverage["handled"], coverage["planned"]);
}

#[test]
fn workers_that_share_a_queue_do_not_diverge() {
    let story = [&program("error_paths"), "workers_share_a_queue", "fixed"];
    (0..3).for_each(|_| _ = Folder::new().sweep("sim", &story).has_status(0));
}

#[rstest]
#[case::diverges("'FRAGILE' diverges fragile", "diverged, even alone")]
#[case::has_nothing_to_do(
    r#"python3 -c "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)""#,
    "no call that a fault could strike"
)]
#[case::is_interrupted(
    r#"-j1 sh -c 'mkdir ran || { kill $PPID; sleep 60; }; "FRAGILE" two_destructors sturdy'"#,
    "interrupted"
)]
fn junit_is_not_green_for_a_sweep_that(#[case] command: &str, #[case] why: &str) {
    let folder = Folder::new();
    let command = command.replace("FRAGILE", &program("fragile"));
    let finished = folder.shell(&format!("cuexit sweep --junit out.xml {command}"));
    finished.has_status(if why == "interrupted" { 143 } else { 2 }).says(why);
    assert!(folder.read("out.xml").contains("<error"), "{}", folder.read("out.xml"));
}

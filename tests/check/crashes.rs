//! Every crash counts, in any process, whatever stands between it and cuexit.

use std::process::Command;

use rstest::rstest;

use crate::support::programs::shim_folder;
use crate::support::{Finished, Folder, backend};
use crate::{compile, program, source};

const SHELL: [&str; 3] = ["sh", "-c", r#""$0" "$@"; true"#];

fn assert_crashes(rule: &str, run: impl Fn(&str) -> Finished) {
    run("buggy").finds(&[&format!("error {rule}")]).has_status(1);
    run("fixed").finds(&[]).has_status(0);
}

fn behind(launcher: &[&str], story: &str, variant: &str, how: &str) -> Finished {
    Folder::new()
        .check(&backend(), &[launcher, &[&program("crashes"), story, variant, how]].concat())
}

#[rstest]
fn any_fatal_signal_counts_behind_a_launcher(
    #[values(&SHELL[..], &["timeout", "100"][..])] launcher: &[&str],
    #[values("4", "5", "6", "7", "8", "11", "31")] signal: &str,
) {
    assert_crashes("crash-in-teardown", |it| behind(launcher, "raises_in_exit", it, signal));
}

#[rstest]
#[case("has_a_handler", "raise")]
#[case("has_a_handler", "abort")]
#[case("has_a_handler", "exit_0")]
#[case("has_a_handler", "exit_1")]
#[case("no_handler_can_run", "")]
#[case("overflows_its_stack_in_exit", "")]
fn a_childs_crash_counts_whatever_its_handlers(#[case] story: &str, #[case] how: &str) {
    assert_crashes("crash-in-teardown", |variant| behind(&SHELL, story, variant, how));
}

#[test]
fn a_crash_counts_behind_faulthandler() {
    let script = "import atexit, ctypes, faulthandler, sys; ctypes.CDLL('libcuda.so.1').cuInit(0); \
                  faulthandler.enable(); sys.argv[1] == 'fixed' or atexit.register(ctypes.string_at, 8)";
    assert_crashes("crash-in-teardown", |variant| {
        Folder::new().check(&backend(), &[&SHELL[..], &["python3", "-c", script, variant]].concat())
    });
}

#[rstest]
#[case("raises_in_exit")]
#[case("uses_a_dead_pool")]
fn a_crash_counts_where_asan_turns_it_into_a_status(#[case] story: &str) {
    let folder = Folder::new();
    let flags = ["-std=c++17", "-fsanitize=address", "-Icrates/cli/include", "-L"];
    let rest = [&source("crashes.cc"), "-lcuda", "-o"];
    compile(Command::new("c++").args(flags).arg(shim_folder()).args(rest).arg(folder.path("p")));
    assert_crashes("crash-in-teardown", |variant| {
        folder.check("sim", &["./p", story, variant, "11"])
    });
}

#[test]
fn a_crash_before_exit_is_a_finding_only_if_the_status_hides_it() {
    assert_crashes("hidden-crash", |variant| behind(&SHELL, "crashes_before_exit", variant, ""));
    behind(&[], "crashes_before_exit", "buggy", "").finds(&[]).has_status(1);
}

#[rstest]
#[case("in_exit", "crash-in-teardown")]
#[case("at_work", "hidden-crash")]
#[case("exec", "hidden-crash")]
fn a_crash_counts_in_a_child_that_made_no_call(#[case] how: &str, #[case] rule: &str) {
    assert_crashes(rule, |variant| behind(&[], "forks_a_worker", variant, how));
}

#[test]
fn a_death_test_that_makes_no_call_may_abort() {
    behind(&[], "forks_a_worker", "fixed", "death_test").finds(&[]).has_status(0);
}

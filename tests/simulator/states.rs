//! Every defined cell of the table of teardown states, when the state is real and when it is injected.

use rstest::rstest;

use crate::support::programs::program;
use crate::support::{Folder, backend};

const TABLE: &str = include_str!("../data/h100/teardown-states.tsv");

/// The driver reads freed memory, or follows a null or inherited handle.
fn is_undefined(state: &str, call: &str) -> bool {
    let names_old_handle = call.starts_with("cuEvent")
        || call.starts_with("cuStream") && call != "cuStreamCreate"
        || call == "cuMemFreeAsync";
    match state {
        "primary-released-and-retained" | "forked-child" => names_old_handle,
        "ctx-destroyed" => {
            ["cuCtxSetCurrent(retained)", "cuMemAlloc(after retain)"].contains(&call)
        }
        _ => false,
    }
}

fn assert_agrees(backend: &str, state: &str, command: &[&str]) {
    let printed = Folder::new().check(backend, command).stdout;
    let recorded: Vec<_> =
        TABLE.lines().filter_map(|row| row.strip_prefix(state)?.strip_prefix('\t')).collect();
    // After `context-loss` the program still holds its reference, where the recorded one had none.
    let holds_reference = state == "primary-released" && command[0] == "--inject";
    let defined = |row: &&str| {
        let call = row.split('\t').next().unwrap();
        !(is_undefined(state, call) || holds_reference && call.ends_with("PrimaryCtxRelease"))
    };
    assert_eq!(recorded.len(), 29);
    assert_eq!(
        Vec::from_iter(printed.lines().filter(defined)),
        Vec::from_iter(recorded.into_iter().filter(defined))
    );
}

#[rstest]
fn the_simulator_agrees(
    #[values(
        "live",
        "before-init",
        "no-current-context",
        "ctx-destroyed",
        "primary-released",
        "primary-released-and-retained",
        "poisoned",
        "forked-child",
        "main-thread-local",
        "atexit-registered-before-init",
        "atexit-registered-after-init",
        "atexit-registered-after-context",
        "elf-destructor"
    )]
    state: &str,
) {
    assert_agrees("sim", state, &[&program("states"), state]);
}

#[rstest]
#[case("poison", "injected", "poisoned")]
#[case("shutdown", "injected", "elf-destructor")]
#[case("context-loss", "injected", "primary-released")]
#[case("context-loss", "injected-and-retained", "primary-released-and-retained")]
fn an_injected_state_agrees(#[case] effect: &str, #[case] story: &str, #[case] state: &str) {
    assert_agrees(
        &backend(),
        state,
        &["--inject", &format!("{effect}@cuCtxGetLimit"), &program("states"), story],
    );
}

#[test]
fn it_crashes_where_the_driver_did_if_asked_to() {
    let finished = Folder::new().check(
        "sim",
        &["--sim", "crashes=true", &program("states"), "primary-released-and-retained"],
    );
    assert_eq!(
        finished.says("cuStreamQuery used a stream after its context").report["exit"]["signal"],
        "SIGSEGV"
    );
}

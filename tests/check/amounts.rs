//! No cap drops evidence in silence.

use rstest::rstest;

use crate::program;
use crate::support::{Finished, Folder, backend};

fn play(backend: &str, story: &str, variant: &str, amount: u32) -> Finished {
    Folder::new()
        .write("cuexit.toml", "[[suppress]]\nfunction = '*known*'")
        .check(backend, &[&program("many"), story, variant, &amount.to_string()])
}

#[rstest]
#[case("stale_megabytes", 2048, "use-after-context")]
#[case("stale_handles", 5000, "use-after-context")]
#[case("streams", 1000, "stream-race")]
#[case("accesses", 2000, "stream-race")]
#[case("operands", 2000, "use-after-release")]
#[case("copies", 10_000, "stream-race")]
#[case("dead_handles", 40_000, "use-after-release")]
#[case("findings", 1500, "use-after-release")]
fn a_bug_is_found_among_many(#[case] story: &str, #[case] amount: u32, #[case] rule: &str) {
    play(&backend(), story, "buggy", amount).finds(&[&format!("error {rule}")]).has_status(1);
    play(&backend(), story, "fixed", amount).finds(&[]).has_status(0);
}

#[test]
fn the_simulator_does_not_hand_a_released_value_out_again() {
    play("sim", "reused_value", "buggy", 0).finds(&["error use-after-release"]);
    play("sim", "reused_value", "fixed", 0).has_status(0);
}

#[rstest]
#[case("streams", 9000, "thousands of streams")]
#[case("accesses", 70_000, "too many unfinished accesses")]
fn a_cap_that_is_reached_gives_status_2(
    #[case] story: &str,
    #[case] amount: u32,
    #[case] why: &str,
) {
    play("sim", story, "fixed", amount).finds(&[]).has_status(2).says(why);
}

#[test]
fn memory_follows_live_state() {
    let peak = |rounds| {
        play("sim", "churn", "fixed", rounds).has_status(0).stdout.trim().parse::<u64>().unwrap()
    };
    let (short, long) = (peak(50_000), peak(200_000));
    assert!(long < short * 5 / 4, "{short} KiB, then {long} KiB");
}

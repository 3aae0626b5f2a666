//! Each rule has a program that breaks it and a twin that does not.

use rstest::rstest;

use crate::support::{Folder, backend};
use crate::{program, source};

/// These need two devices, fault one, or could crash a real driver.
const SIMULATOR_ONLY: [&str; 5] = [
    "kernel_of_other_device",
    "destructor_throws_after_fault",
    "only_cleanup_sees_fault",
    "kernel_of_unloaded_library",
    "end_pointer",
];

fn backend_for(story: &str) -> String {
    if SIMULATOR_ONLY.contains(&story) { "sim".into() } else { backend() }
}

fn assert_twins(command: &[&str], story: &str, expected: &[&str]) {
    let run = |variant| {
        Folder::new().check(
            &backend_for(story),
            &[&["--sim", "devices=2"], command, &[story, variant]].concat(),
        )
    };
    run("buggy").finds(expected).has_status(expected[0].starts_with("error").into());
    run("fixed").finds(&[]).has_status(0);
}

#[rstest]
#[case("static_outlives_driver", "error call-after-shutdown")]
#[case("stale_free_hits_new_context", "error use-after-context")]
#[case("pinned_memory_after_reset", "error use-after-context")]
#[case("event_after_context", "error use-after-context")]
#[case("managed_freed_twice", "error use-after-release")]
#[case("kernel_given_freed_memory", "error use-after-release")]
#[case("kernel_of_unloaded_library", "error use-after-release")]
#[case("graph_outlives_its_memory", "error use-after-release")]
#[case("primary_released_twice", "error use-after-release")]
#[case("thread_without_context", "error wrong-context")]
#[case("kernel_of_other_device", "error wrong-context")]
#[case("child_frees_inherited_memory", "error call-after-fork")]
#[case("freed_on_another_stream", "error release-in-flight")]
#[case("unmapped_while_queued", "error release-in-flight")]
#[case("legacy_and_non_blocking_stream", "error stream-race")]
#[case("per_thread_default_streams", "error stream-race")]
#[case("first_of_many_chunks", "error stream-race")]
#[case("fill_under_a_kernel", "warning stream-race")]
#[case("unload_during_capture", "error release-during-capture")]
#[case("callback_frees_staging", "error call-in-callback")]
#[case("destructor_throws_after_fault", "error crash-in-teardown")]
#[case("exit_joins_a_waiting_thread", "error hang-in-teardown")]
#[case("only_cleanup_sees_fault", "warning lost-device-error")]
#[case("cleanup_selects_device", "warning context-created-in-teardown")]
fn in_cpp(#[case] story: &str, #[case] finding: &str) {
    assert_twins(&[&program("twins")], story, &[finding]);
}

/// Whether it also gets a call in after shutdown is down to timing.
#[test]
fn a_slow_poller_is_caught() {
    let run = |variant| {
        Folder::new().check(&backend(), &[&program("twins"), "poller_is_not_joined", variant])
    };
    assert!(run("buggy").has_status(1).findings().contains(&"error thread-active-at-exit".into()));
    run("fixed").finds(&[]).has_status(0);
}

#[test]
fn leaks_are_notes_on_request() {
    assert_twins(&["--leaks", &program("twins")], "memory_is_never_freed", &["note leak"]);
    Folder::new()
        .check(&backend(), &[&program("twins"), "memory_is_never_freed", "buggy"])
        .finds(&[]);
}

#[rstest]
#[case("worker_collects_inherited_tensor", &["error call-after-fork"])]
#[case("global_outlives_context", &["error use-after-context"])]
#[case("failed_free_keeps_lock", &["error hang-in-teardown", "error use-after-release"])]
fn in_python(#[case] story: &str, #[case] findings: &[&str]) {
    assert_twins(&["python3", &source("twins.py")], story, findings);
}

#[rstest]
fn a_correct_program_gets_no_finding(
    #[values(
        "stream_query",
        "event_query",
        "wait_on_another_thread",
        "synchronous_free",
        "copy_to_pageable",
        "synchronous_copy",
        "callback",
        "through_a_destroyed_stream",
        "through_the_legacy_stream",
        "through_another_context",
        "through_one_graphs_launches",
        "one_graph_frees_what_another_allocates",
        "end_pointer",
        "kernels_share_an_allocation",
        "probes_without_a_context",
        "values_are_reused",
        "idle_thread_at_exit"
    )]
    story: &str,
) {
    Folder::new()
        .check(&backend_for(story), &[&program("correct"), story])
        .finds(&[])
        .has_status(0);
}

#[rstest]
fn an_order_that_cannot_be_seen_makes_a_race_a_warning(
    #[values("value_wait", "pinned_flag")] story: &str,
) {
    Folder::new()
        .check(&backend(), &[&program("correct"), story])
        .finds(&["warning release-in-flight", "warning stream-race"])
        .has_status(0);
}

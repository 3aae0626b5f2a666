//! What the table says of each call is what the driver does.

use std::process::Command;

use rstest::rstest;

use crate::support::{Folder, backend};
use crate::{compile, program, source};

/// These could crash a real driver.
const SIMULATOR_ONLY: [&str; 4] = [
    "source_of_a_graphs_copy",
    "array_destroyed_twice",
    "texture_outlives_its_context",
    "surface_outlives_its_context",
];

#[rstest]
#[case("sync_memops_on_a_pointer", "error release-in-flight")]
#[case("sync_memops_set_late", "error stream-race")]
#[case("sync_memops_turned_off", "error stream-race")]
#[case("source_of_a_graphs_copy", "error use-after-release")]
#[case("variable_of_an_unloaded_module", "error use-after-release")]
#[case("second_row_of_a_fill", "error stream-race")]
#[case("second_layer_of_a_copy", "error stream-race")]
#[case("second_copy_of_a_batch", "error stream-race")]
#[case("event_of_a_launch", "error release-in-flight")]
#[case("event_of_a_graph", "error release-in-flight")]
#[case("event_of_a_context", "error release-in-flight")]
#[case("stream_of_a_green_context", "error release-in-flight")]
#[case("pointer_in_a_small_struct", "error release-in-flight")]
#[case("pointer_in_a_large_struct", "warning release-in-flight")]
#[case("kernel_raises_a_flag", "warning release-in-flight")]
#[case("window_in_a_reservation", "warning use-after-release")]
#[case("array_destroyed_twice", "error use-after-release")]
#[case("texture_outlives_its_context", "error use-after-context")]
#[case("surface_outlives_its_context", "error use-after-context")]
#[case("no_context_after_popping", "error wrong-context")]
fn a_fact_tells_a_bug_from_its_twin(#[case] story: &str, #[case] finding: &str) {
    let backend = if SIMULATOR_ONLY.contains(&story) { "sim".into() } else { backend() };
    let run = |variant| Folder::new().check(&backend, &[&program("meanings"), story, variant]);
    run("buggy").finds(&[finding]).has_status(finding.starts_with("error").into());
    run("fixed").finds(&[]).has_status(0);
}

#[rstest]
#[case::plain("", 3)]
#[case::sync_memops("sync-memops", 4)]
fn the_host_waits_where_a_gpu_made_it_wait(#[case] mode: &str, #[case] column: usize) {
    let rows = include_str!("../data/h200/host-waits.tsv").lines();
    let recorded: Vec<_> = rows.filter_map(|row| row.split('\t').nth(column)).collect();
    let (folder, line) = (Folder::new(), format!("'{}' {mode} <recorded", program("waits")));
    let finished =
        folder.write("recorded", recorded.join("\n")).check(&backend(), &["sh", "-c", &line]);
    let answers = finished.stdout.lines().filter_map(|row| row.split('\t').nth(3));
    assert_eq!(answers.collect::<Vec<_>>(), recorded);
    let early = recorded.iter().filter(|answer| **answer == "returns").count();
    finished.points_at(&[("released here", "too early")]).says(&format!("({early} times)"));
    finished.says("1 error, 0 warnings");
}

/// `check` is known to miss these. `docs/check.md` says why.
const MISSED: [&str; 3] =
    ["bug_aliases_race", "bug_enabled_node_names_freed_memory", "bug_two_execs_on_two_streams"];

#[test]
#[ignore = "needs a GPU, and nvcc"]
fn in_the_corners_of_the_api_only_bugs_get_errors() {
    let folder = Folder::new();
    let files = ["main", "graphs", "handles", "memory", "ordering", "processes"];
    let sources = files.map(|file| source(&format!("corners/{file}.cu")));
    let flags = ["-arch=sm_90", "-std=c++17", "-lcuda", "-o"];
    compile(Command::new("nvcc").args(sources).args(flags).arg(folder.path("corners")));
    for case in folder.shell("./corners list").has_status(0).stdout.lines() {
        let is_found = case.starts_with("bug_") && !MISSED.contains(&case);
        let finished = folder.check("gpu", &["./corners", case]);
        assert_eq!(finished.has_status(is_found.into()).errors().is_empty(), !is_found, "{case}");
    }
}

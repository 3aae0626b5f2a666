//! What a scenario's author uses: `new`, `list`, requirements, and the manual.

use rstest::rstest;

use crate::support::Folder;
use crate::support::programs::scenario;

#[rstest]
#[case("my-bug", "scenarios/my-bug.toml")]
#[case("fork/mön bug", "scenarios/fork/mön bug.toml")]
#[case("elsewhere/v1.2.toml", "elsewhere/v1.2.toml")]
fn a_new_scenario_passes_as_it_is_and_is_never_overwritten(#[case] name: &str, #[case] path: &str) {
    let folder = Folder::new();
    let line = folder.cuexit(&["new", name]).has_status(0).after("Run it:").to_owned();
    folder.shell(&format!("{line} --backend sim")).has_status(0).says("2 passed");
    folder.write(path, "mine").cuexit(&["new", name]).has_status(2).says("exists already");
    assert_eq!(folder.read(path), "mine");
}

#[rstest]
#[case(&["--class", "fork"], "worker-frees-inherited-tensor")]
#[case(&["--rule", "call-after-fork"], "worker-frees-inherited-tensor")]
#[case(&["--project", "TVM", "--class", "version-gate"], "ifdef-on-enumerator")]
fn list_filters_the_built_in_scenarios(#[case] filters: &[&str], #[case] name: &str) {
    let listed = Folder::new().cuexit(&[&["list"], filters].concat());
    assert_eq!(listed.has_status(0).says(name).stdout.matches("variants:").count(), 1);
}

#[rstest]
#[case("--class", "dlclos", "did you mean `dlclose`?")]
#[case("--rule", "stream-rase", "did you mean `stream-race`?")]
#[case("--project", "nobody", "no scenario matches")]
fn a_filter_that_matches_nothing_is_an_error(
    #[case] option: &str,
    #[case] value: &str,
    #[case] message: &str,
) {
    Folder::new().cuexit(&["list", option, value]).has_status(2).says(message);
}

#[rstest]
#[case("devices = 2", "needs 2 devices, and this machine shows 1")]
#[case(
    "compute-capability = '>=10.0'",
    "needs compute capability 10.0 or later, and this GPU has 9.0"
)]
#[case("cuda = '>=13.1'", "needs CUDA 13.1 or later, and this GPU has 13.0")]
#[case("simulator = true", "runs only on the simulator")]
fn a_gpu_that_falls_short_skips_with_the_reason(#[case] requires: &str, #[case] reason: &str) {
    let folder = Folder::new();
    let variant =
        "steps = [{ create = 'context', name = 'c' }]\nsnapshot = false\nexpect = { exit = 0 }";
    folder.write(
        "a.toml",
        format!("title = 't'\n[any]\n{variant}\n[picky]\n{variant}\nrequires = {{ {requires} }}"),
    );
    let run =
        |args: &[&str]| folder.finish(folder.on_mock_gpus("run", 1).args(args).output().unwrap());
    run(&["a.toml"]).has_status(0).says(reason).says("1 passed, 0 failed, 1 skipped");
    run(&["a.toml", "--no-skips"]).has_status(1).says(reason);
    run(&["a.toml:picky"]).has_status(2);
    folder.run(&["a.toml", "--no-skips"]).has_status(0).says("2 passed");
}

#[test]
fn the_manuals_table_is_current() {
    let table = Folder::new().cuexit(&["list", "--markdown"]).stdout;
    assert!(
        table.lines().count() > 30 && include_str!("../../docs/catalogue.md").ends_with(&table),
        "end docs/catalogue.md with what `cuexit list --markdown` prints"
    );
}

#[test]
fn the_manuals_example_passes() {
    let example = include_str!("../../docs/scenarios.md").split("```").nth(1).unwrap();
    let folder = Folder::new();
    folder.write("a.toml", example.strip_prefix("toml").unwrap());
    folder.run(&["--bless", "a.toml"]).has_status(0).says("2 passed");
}

#[test]
fn the_built_in_scenarios_stay_within_reach() {
    let folder = Folder::new();
    folder.cuexit(&["new", "mine"]).has_status(0);
    folder.run(&["fork"]).has_status(2).says("--built-in");
    folder.run(&["fork", "--built-in"]).has_status(0).says("worker-frees-inherited-tensor");
}

#[test]
fn blessing_drops_the_logs_that_nothing_compares() {
    let folder = Folder::new();
    folder.cuexit(&["new", "a"]).has_status(0);
    let bless_without = |table: &str| {
        let text =
            folder.read("scenarios/a.toml").replace(table, &format!("{table}\nsnapshot = false"));
        folder.write("scenarios/a.toml", text).run(&["--bless"]).has_status(0);
    };
    bless_without("[buggy]");
    let snapshot = folder.read("scenarios/a.snap");
    assert!(snapshot.contains("[fixed]") && !snapshot.contains("[buggy]"), "{snapshot}");
    bless_without("[fixed]");
    assert!(!folder.path("scenarios/a.snap").exists());
}

#[rstest]
#[case::printed("hello", "expected [exit 1], got")]
#[case::not_printed("bye", "expected [exit 1; output with \"bye\"], got")]
fn a_mismatch_names_output_only_if_it_is_missing(#[case] part: &str, #[case] message: &str) {
    let folder = scenario(r#"puts("hello");"#, &format!("{{ exit = 1, output = '{part}' }}"));
    folder.run(&["p.toml"]).has_status(1).says(message);
}

#[rstest]
#[case::trailing_spaces(|text: &str| text.replace('\n', " \t\n"))]
#[case::crlf(|text: &str| text.replace('\n', "\r\n"))]
#[case::spaces_and_crlf(|text: &str| text.replace('\n', " \r\n"))]
#[case::bom(|text: &str| format!("\u{feff}{}", &text[text.find('[').unwrap()..]))]
#[case::blank_lines(|text: &str| text.replace("[fixed]\n", "\n[fixed]\n\n") + "\n \n\n")]
#[case::no_last_newline(|text: &str| text.trim_end().into())]
fn a_snapshot_survives_an_editor(#[case] save: fn(&str) -> String) {
    let folder = Folder::new();
    folder.cuexit(&["new", "a"]).has_status(0);
    let saved = save(&folder.read("scenarios/a.snap"));
    folder.write("scenarios/a.snap", &saved).run(&[]).has_status(0).says("2 passed");
    folder.write("scenarios/a.snap", saved.replace("=> ", "=>  ")).run(&[]).has_status(1);
}

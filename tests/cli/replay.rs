//! From a failure's artifact to the same failure on another machine.

use rstest::rstest;

use crate::support::programs::{program, scenario};
use crate::support::{Finished, Folder};

const SECRET: &str = "hunter2-token";

/// A folder with only the artifact that this failure left, as `a.json`.
pub fn carried_away(from: &Folder, failure: &Finished) -> Folder {
    let (laptop, path) = (Folder::new(), failure.has_status(1).after("replay: cuexit replay "));
    laptop.write("a.json", from.read(path));
    laptop
}

pub fn failed_check() -> Folder {
    let (folder, fragile) = (Folder::new(), program("fragile"));
    let mut command = folder.command("check", "sim");
    command.env("API_TOKEN", SECRET).args([
        "--inject",
        "poison@cuModuleUnload",
        &fragile,
        "throwing_destructor",
        "fragile",
    ]);
    carried_away(&folder, &folder.finish(command.output().unwrap()))
}

fn replay(laptop: &Folder, args: &[&str]) -> Finished {
    laptop.cuexit(&[&["replay", "--backend", "sim", "a.json"], args].concat())
}

#[test]
fn a_command_fails_again_and_its_fix_passes() {
    let laptop = failed_check();
    let again = replay(&laptop, &[]);
    again.has_status(1).says("fault: poison@cuModuleUnload");
    assert_eq!(again.stderr.matches("error[crash-in-teardown]").count(), 2, "{}", again.stderr);
    replay(&laptop, &["--", &program("fragile"), "throwing_destructor", "sturdy"]).has_status(0);
    replay(&laptop, &["--html", "a.json"]).has_status(2).says("one of this command's inputs");
    assert!(!laptop.read("a.json").contains(SECRET));
}

#[test]
fn a_missing_program_still_shows_what_was_recorded() {
    let laptop = failed_check();
    laptop.write("a.json", laptop.read("a.json").replace("test-programs", "gone"));
    replay(&laptop, &[])
        .has_status(2)
        .says("error[crash-in-teardown]")
        .says("name the program on this machine");
}

#[test]
fn a_scenario_travels_with_its_sources() {
    let folder = scenario(r#"puts("from the source"); return 3;"#, "{ exit = 0 }");
    let laptop = carried_away(&folder, &folder.run(&["p.toml"]));
    drop(folder);
    replay(&laptop, &[])
        .has_status(1)
        .says("Running it again on the simulator")
        .says("FAIL  p:buggy");
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_at_the_offending_call() {
    let stopped = replay(&failed_check(), &["--gdb"]);
    stopped.has_status(2).says("SIGTRAP").says("Module::~Module");
    assert!(!stopped.stdout.contains("SIGABRT"), "{}", stopped.stdout);
}

#[rstest]
#[case::truncated(|text: String| text[..text.len() / 2].into(), "it is damaged")]
#[case::empty(|_| String::new(), "it is damaged")]
#[case::later(|text: String| text.replacen("\"version\": 1", "\"version\": 2", 1), "upgrade cuexit")]
#[case::huge(|text: String| text + &" ".repeat(64 << 20), "limit of 64 MiB")]
fn an_artifact_that_cannot_be_read_says_why(
    #[case] damage: fn(String) -> String,
    #[case] why: &str,
) {
    let laptop = failed_check();
    laptop.write("a.json", damage(laptop.read("a.json")));
    replay(&laptop, &[]).has_status(2).says("cannot read a.json").says(why);
}

//! A bad scenario file gets status 2, its file and line, and the likely fix.

use rstest::rstest;

use crate::support::Folder;

const GOOD: &str = r#"title = "A good file"

[buggy]
steps = [
  { create = "context", name = "ctx" },
  { create = "memory", name = "data", owner = "scope" },
  { fill = "data", value = 1 },
]
expect = { exit = 0, findings = [] }
"#;

#[rstest]
#[case::syntax("name = \"ctx\"", "name = ctx", 5, "double quotes")]
#[case::top_key("title", "titel", 1, "did you mean `title`?")]
#[case::variant_key("expect", "expects", 9, "did you mean `expect`?")]
#[case::verb("fill =", "fil =", 7, "did you mean `fill`?")]
#[case::two_verbs("value = 1", "value = 1, release = \"data\"", 7, "make it two steps")]
#[case::kind("\"memory\"", "\"memroy\"", 6, "did you mean `memory`?")]
#[case::step_key("owner =", "ownr =", 6, "did you mean `owner`?")]
#[case::action_key("value =", "valeu =", 7, "did you mean `value`?")]
#[case::owner("\"scope\"", "\"thread_local\"", 6, "did you mean `thread-local`?")]
#[case::name("fill = \"data\"", "fill = \"dta\"", 7, "did you mean `data`?")]
#[case::wrong_kind("fill = \"data\"", "fill = \"ctx\"", 7, "`ctx` is a context")]
#[case::name_taken("name = \"data\"", "name = \"ctx\"", 6, "is taken")]
#[case::missing_key(", value = 1", "", 7, "add `value = ...`")]
#[case::range("value = 1", "value = 256", 7, "from 0 to 255")]
#[case::other_api("\"memory\"", "\"registry\"", 6, "set `api = \"runtime\"`")]
#[case::rule("[] }", "[\"use-after-contex\"] }", 9, "did you mean `use-after-context`?")]
#[case::signal("exit = 0", "signal = \"SIGABORT\"", 9, "did you mean `SIGABRT`?")]
#[case::two_endings("exit = 0", "exit = 0, hang = \"flock\"", 9, "exactly one")]
#[case::no_ending("expect = { exit = 0, findings = [] }", "", 3, "add `expect = { exit = 0 }`")]
#[case::key_below_a_table("expect =", "source = 'x'\nexpect =", 9, "move it to the top")]
#[case::log_that_varies(
    "  { fill = \"data\", value = 1 },\n]",
    "{ background = [], name = 'b' }]\nsnapshot = true",
    8,
    "a different log each time"
)]
#[case::newer_format("title", "version = 2\ntitle", 1, "upgrade cuexit")]
fn a_mistake_is_located_and_explained(
    #[case] from: &str,
    #[case] to: &str,
    #[case] line: u32,
    #[case] fix: &str,
) {
    let folder = Folder::new();
    folder
        .write("bad.toml", GOOD.replacen(from, to, 1))
        .run(&["bad.toml"])
        .has_status(2)
        .says(&format!("bad.toml:{line}:"))
        .says(fix);
}

#[rstest]
#[case::empty(Vec::new(), "`title` is missing")]
#[case::utf16(GOOD.encode_utf16().flat_map(u16::to_le_bytes).chain([0xff, 0xfe]).collect(), "save it as UTF-8")]
#[case::huge(vec![b'#'; 2 << 20], "limit of 1 MiB")]
#[case::deep(format!("title = 't'\n[a]\nsteps = {}[]{}", "[{ scope = ".repeat(20), " }]".repeat(20)).into(), "limit of 16")]
#[case::long(GOOD.replace("{ fill", &format!("{} {{ fill", "{ sync = 'ctx' },".repeat(10_000))).into(), "limit of 10000")]
fn a_file_that_cannot_be_used_says_why(#[case] contents: Vec<u8>, #[case] why: &str) {
    Folder::new()
        .write("bad.toml", contents)
        .run(&["bad.toml"])
        .has_status(2)
        .says("bad.toml")
        .says(why);
}

#[test]
fn files_saved_on_windows_give_the_same_result() {
    let folder = Folder::new();
    folder.write("a.toml", GOOD).run(&["--bless", "a.toml"]).has_status(0);
    for name in ["a.toml", "a.snap"] {
        folder.write(name, format!("\u{feff}{}", folder.read(name).replace('\n', "\r\n")));
    }
    folder.run(&["a.toml"]).has_status(0);
}

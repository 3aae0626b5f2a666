//! Building a scenario's program: the cache, the tools, and the headers that travel with a failure.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use rstest::rstest;

use crate::replay::carried_away;
use crate::support::{Finished, Folder};

/// `s/p.toml`, which passes if its C++ program finds `STATUS` to be 0.
fn including(header: &str) -> Folder {
    let folder = Folder::new();
    let main = "extern \"C\" int cuInit(int);\nint main() { cuInit(0); return STATUS; }";
    let variant = "program = 'p.cc'\nsnapshot = false\nexpect = { exit = 0 }";
    folder.write("s/p.cc", format!("#include {header}\n{main}"));
    folder.write("s/p.toml", format!("title = 't'\n[buggy]\n{variant}"));
    folder
}

fn run_with(folder: &Folder, variable: &str, value: &str) -> Finished {
    let mut command = folder.command("run", "sim");
    folder.finish(command.arg("s/p.toml").env(variable, value).output().unwrap())
}

fn script(folder: &Folder, name: &str, body: &str) {
    folder.write(name, format!("#!/bin/sh\n{body}"));
    std::fs::set_permissions(folder.path(name), Permissions::from_mode(0o755)).unwrap();
}

#[rstest]
#[case::subfolder("detail/status.h")]
#[case::above("../common/status.h")]
#[case::other_extension("status.inc")]
#[case::escaped_by_make("a b/#1 $x: \\ y.h")]
fn only_an_edit_builds_again(#[case] header: &str) {
    let (folder, path) = (including(&format!("\"{header}\"")), format!("s/{header}"));
    script(&folder, "counting", "echo >>builds; exec c++ \"$@\"");
    let run = || run_with(&folder, "CXX", "./counting");
    folder.write(&path, "#define STATUS 0");
    run().has_status(0);
    folder.write("s/unused.h", "");
    run().has_status(0);
    assert_eq!(folder.read("builds"), "\n");
    folder.write(&path, "#define STATUS 3");
    run().has_status(1).says("exit 3");
    std::fs::remove_file(folder.path(&path)).unwrap();
    run().has_status(2).says("cannot build");
}

#[test]
fn a_header_saved_during_the_build_is_not_taken_for_built() {
    let folder = including("\"a/status.h\"");
    folder.write("s/a/status.h", "#define STATUS 0");
    script(&folder, "slow", "c++ \"$@\" && echo '#define STATUS 3' >s/a/status.h");
    run_with(&folder, "CXX", "./slow").has_status(0);
    run_with(&folder, "CXX", "./slow").has_status(1).says("exit 3");
}

#[test]
fn another_search_path_builds_again() {
    let folder = including("<status.h>");
    folder.write("a/status.h", "#define STATUS 0").write("b/status.h", "#define STATUS 3");
    run_with(&folder, "CPATH", "a").has_status(0);
    run_with(&folder, "CPATH", "b").has_status(1).says("exit 3");
}

#[test]
fn a_failure_travels_with_the_headers_that_it_includes() {
    let folder = including("\"detail/outer.h\"");
    folder.write("s/detail/outer.h", "#include <cuexit/driver.h>\n#include \"../../status.inc\"");
    folder.write("status.inc", b"#define STATUS (sizeof \"\xe9\" + 1)");
    folder.write("s/p.cc", "#include \"detail/outer.h\"\nint main() { cuInit(0); return STATUS; }");
    folder.write("s/unused.h", "");
    let laptop = carried_away(&folder, &folder.run(&["s/p.toml"]));
    drop(folder);
    let artifact: serde_json::Value = serde_json::from_str(&laptop.read("a.json")).unwrap();
    assert_eq!(artifact["subject"]["scenario"]["files"].as_object().unwrap().len(), 4);
    let again = laptop.cuexit(&["replay", "--backend", "sim", "a.json"]);
    let (_, rerun) = again.has_status(1).stderr.split_once("Running it again").unwrap();
    assert!(rerun.contains("exit 3"), "{rerun}");
}

#[test]
fn a_report_never_replaces_an_included_header() {
    let folder = including("\"a/status.h\"");
    folder.write("s/a/status.h", "#define STATUS 0");
    folder.run(&["s/p.toml", "--junit", "s/a/status.h"]).has_status(2).says("command's inputs");
    assert_eq!(folder.read("s/a/status.h"), "#define STATUS 0");
}

#[rstest]
#[case::launcher("env c++ -DSTATUS=0")]
#[case::quotes("c++ '-DSTATUS=(1 - 1)'")]
#[case::own_standard("c++ -std=c++20 -DSTATUS=__cplusplus<202002")]
#[case::path_with_a_space("./my tools/c++")]
fn a_tool_variable_may_have_words(#[case] value: &str) {
    let folder = including("<stddef.h>");
    script(&folder, "my tools/c++", "exec c++ -DSTATUS=0 \"$@\"");
    run_with(&folder, "CXX", value).has_status(0).says("1 passed");
}

#[test]
fn an_interpreter_may_have_words_too() {
    let folder = including("<stddef.h>");
    folder.write("s/p.toml", folder.read("s/p.toml").replace("p.cc", "p.py"));
    folder.write("s/p.py", "import ctypes\nctypes.CDLL('libcuda.so.1').cuInit(0)\nassert False");
    run_with(&folder, "PYTHON", "python3 -O").has_status(0).says("1 passed");
}

#[rstest]
fn a_tool_variable_that_names_nothing_is_an_error(
    #[values("no-such-c++", "no-such-launcher c++", "c++ 'open", "", "s/p.cc")] value: &str,
) {
    let folder = including("<stddef.h>");
    run_with(&folder, "CXX", value).has_status(2).says("CXX is").says("1 could not be judged");
    folder.shell(&format!("CXX=\"{value}\" cuexit doctor")).has_status(2).says("CXX is");
}

#[test]
fn a_usual_tool_that_is_missing_is_a_skip() {
    let folder = including("<stddef.h>");
    let mut command = folder.command("run", "sim");
    command.arg("s/p.toml").env("PATH", "/nowhere").env_remove("CXX");
    folder.finish(command.output().unwrap()).says("needs `c++`").says("1 skipped");
}

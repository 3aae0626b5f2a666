//! Where reports go: links, pipes and standard output.

use std::os::unix::fs::{MetadataExt, symlink};

use rstest::rstest;

use crate::replay::failed_check;
use crate::support::Folder;

const PAGE: &str = "timeout 60 cuexit replay a.json --html";

/// `page` leads to `kept/old`, by two links.
fn linked() -> Folder {
    let folder = failed_check();
    folder.write("kept/old", "old");
    symlink("kept/link", folder.path("page")).unwrap();
    symlink("old", folder.path("kept/link")).unwrap();
    folder
}

#[test]
fn a_linked_report_is_replaced_whole_or_not_at_all() {
    let folder = linked();
    let full = folder.shell(&format!("trap '' XFSZ; ulimit -f 1; {PAGE} page"));
    full.has_status(2).says("cannot write page");
    assert_eq!(folder.read("kept/old"), "old");
    assert_eq!(folder.path("kept").read_dir().unwrap().count(), 2);

    folder.shell(&format!("chmod 600 kept/old; {PAGE} page")).has_status(0);
    assert!(folder.read("kept/old").contains("</html>") && folder.path("page").is_symlink());
    assert_eq!(folder.path("page").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_dangling_link_gets_its_target_and_a_circle_is_an_error() {
    let folder = linked();
    folder.shell(&format!("rm kept/old; {PAGE} page")).has_status(0);
    assert!(folder.read("kept/old").contains("</html>"));
    folder.shell(&format!("ln -s circle circle; {PAGE} circle")).has_status(2).says("symbolic");
}

#[rstest]
#[case::pipe("PAGE /dev/stdout | cat >>out")]
#[case::redirected("PAGE /dev/stdout >>out")]
#[case::descriptor("PAGE /dev/fd/3 3>>out")]
#[case::named_pipe("mkfifo fifo; ln -s fifo link; timeout 60 cat fifo >>out & PAGE link; wait")]
fn a_report_joins_a_stream(#[case] line: &str) {
    let folder = failed_check();
    folder.write("out", "earlier\n").shell(&line.replace("PAGE", PAGE)).has_status(0);
    let out = folder.read("out");
    assert!(out.starts_with("earlier\n") && out.contains("</html>"), "{out:.100}");
}

#[test]
fn guarding_the_inputs_of_a_large_folder_is_quick() {
    let folder = Folder::new();
    for index in 0..3000 {
        let text = format!("title = 't'\n[a]\nprogram = '{index}.c'\nexpect = {{ exit = 0 }}");
        folder.write(&format!("{index}.toml"), text);
        folder.write(&format!("{index}.c"), "").write(&format!("{index}.h"), "");
    }
    // The last input, so that all are looked at and none is run. The limit is on CPU time.
    let refused = folder.shell("ulimit -t 10; cuexit run . --backend sim --report 999.c");
    refused.has_status(2).says("one of this command's inputs");
}

#[rstest]
fn a_report_never_replaces_the_config_or_the_input(
    #[values("check", "sweep")] command: &str,
    #[values(
        "--config my.toml --report my.toml",
        "--junit cuexit.toml",
        "--html my.toml <my.toml"
    )]
    options: &str,
) {
    let folder = Folder::new();
    folder.write("my.toml", "# mine").write("cuexit.toml", "# mine");
    folder.shell(&format!("cuexit {command} {options} true")).has_status(2);
    assert_eq!([folder.read("my.toml"), folder.read("cuexit.toml")], ["# mine"; 2]);
}

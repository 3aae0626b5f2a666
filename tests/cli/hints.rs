//! A line that cuexit prints for pasting gives the program the bytes that it had.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;

use rstest::rstest;

use crate::support::programs::program;
use crate::support::{Finished, Folder, binary};

fn word(bytes: &[u8]) -> OsString {
    OsString::from_vec(bytes.into())
}

/// Notes its arguments in the file `got`, then fails under a fault.
fn noting_command() -> Vec<OsString> {
    let script = r#"printf '%s\0' "$@" >got; exec "$0" throwing_destructor fragile"#;
    let every_byte: Vec<u8> = (1..=255).collect();
    let odd: [&[u8]; 9] = [
        &every_byte,
        b"",
        b"\x1b[31mred\x1b[0m",
        b"-\t1%s\\n",
        b"caf\xe9",
        b"two\nlines\r",
        b"ends\n\n",
        b"it's $HOME! `x` *",
        "é\u{85}\u{202e}\u{ffff}".as_bytes(),
    ];
    let start = ["sh", "-c", script, &program("fragile")].map(OsString::from);
    start.into_iter().chain(odd.map(word)).collect()
}

fn take_note(path: PathBuf) -> Vec<u8> {
    let note = std::fs::read(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    note
}

fn paste(folder: &Folder, shell: &str, line: &str) -> Finished {
    let path =
        format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("timeout");
    command.args(["60", shell, "-c", line]).env("PATH", path).current_dir(folder.path(""));
    folder.finish(command.output().unwrap())
}

#[rstest]
fn a_sweeps_line_keeps_every_byte(#[values("sh", "bash")] shell: &str) {
    let folder = Folder::new();
    let mut command = folder.command("sweep", "sim");
    let swept = folder.finish(command.args(["-j1", "--"]).args(noting_command()).output().unwrap());
    let line = swept.has_status(1).errors()[0]["replay"].as_str().unwrap();
    swept.says(&format!("run it: {line}\n"));
    let given = take_note(folder.path("got"));
    paste(&folder, shell, line).has_status(1);
    assert_eq!(take_note(folder.path("got")), given);
}

#[rstest]
fn an_artifact_keeps_every_byte_and_so_does_its_line(#[values("sh", "bash")] shell: &str) {
    let folder = Folder::new();
    let place = folder.path("").join(word(b"caf\xe9 \x1b[0m"));
    std::fs::create_dir(&place).unwrap();
    let mut command = folder.command("check", "sim");
    command.current_dir(&place).arg("--artifacts").arg(&place);
    command.args(["--inject", "poison@cuModuleUnload", "--"]).args(noting_command());
    let failed = folder.finish(command.output().unwrap());
    let given = take_note(place.join("got"));
    let line = format!("{} --backend sim", failed.has_status(1).after("replay: "));
    paste(&folder, shell, &line).has_status(1);
    assert_eq!(take_note(place.join("got")), given);
}

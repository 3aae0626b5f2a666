//! Runs the `cuexit` binary as a user would.
//!
//! `CUEXIT_TEST_BACKEND=gpu` moves the tests that allow it to a GPU, and `CUEXIT_TEST_BINARY` names
//! the binary where the tests were built on another machine.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod programs;

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub fn binary() -> PathBuf {
    std::path::absolute(
        std::env::var_os("CUEXIT_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_cuexit").into()),
    )
    .unwrap()
}

pub fn backend() -> String {
    std::env::var("CUEXIT_TEST_BACKEND").unwrap_or("sim".into())
}

/// How many cases a seeded test runs.
pub fn scaled(count: u64) -> u64 {
    count * std::env::var("CUEXIT_FUZZ_SCALE").map_or(1, |it| it.parse().unwrap())
}

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null if none was written.
    pub report: Value,
}

/// A scratch folder in which `cuexit` runs.
pub struct Folder(TempDir, Sender<()>);

/// No test may keep a folder, and so wait for what runs in it, for longer.
const LONGEST_TEST: Duration = Duration::from_secs(600);

/// A shell ignores SIGINT in a background job, and cuexit and its programs would inherit that.
fn own_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // SAFETY: `signal` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
    command
}

impl Folder {
    pub fn new() -> Folder {
        let ((in_use, dropped), test) = (mpsc::channel(), std::thread::current());
        std::thread::spawn(move || {
            if dropped.recv_timeout(LONGEST_TEST) == Err(RecvTimeoutError::Timeout) {
                // Only what is written directly gets past the harness's capture.
                let _ = writeln!(std::io::stderr(), "{:?} has not ended", test.name());
                std::process::exit(101);
            }
        });
        Folder(tempfile::Builder::new().prefix("cuexit tést ").tempdir().unwrap(), in_use)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Folder {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, subcommand: &str, backend: &str) -> Command {
        let mut command = own_command(binary());
        command.current_dir(self.0.path()).args([
            subcommand,
            "--backend",
            backend,
            "--report",
            "report.json",
        ]);
        command
    }

    pub fn finish(&self, output: Output) -> Finished {
        let report = std::fs::read(self.path("report.json"))
            .map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
        let _ = std::fs::remove_file(self.path("report.json"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Finished {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            report,
        }
    }

    /// `cuexit run` on the simulator.
    pub fn run(&self, args: &[&str]) -> Finished {
        self.finish(self.command("run", "sim").args(args).output().unwrap())
    }

    /// Any command, with these arguments and no others.
    pub fn cuexit(&self, args: &[&str]) -> Finished {
        self.finish(Command::new(binary()).current_dir(self.0.path()).args(args).output().unwrap())
    }

    /// A line that cuexit printed for its user to paste.
    pub fn shell(&self, line: &str) -> Finished {
        let path =
            format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        self.finish(
            Command::new("sh")
                .current_dir(self.0.path())
                .env("PATH", path)
                .args(["-c", line])
                .output()
                .unwrap(),
        )
    }

    pub fn sweep(&self, backend: &str, args: &[&str]) -> Finished {
        self.finish(self.command("sweep", backend).args(args).output().unwrap())
    }

    pub fn check(&self, backend: &str, args: &[impl AsRef<OsStr>]) -> Finished {
        self.finish(self.command("check", backend).args(args).output().unwrap())
    }
}

impl Finished {
    #[track_caller]
    pub fn has_status(&self, status: i32) -> &Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    /// On either output.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// What follows `label` on the first line that has it.
    #[track_caller]
    pub fn after(&self, label: &str) -> &str {
        let mut lines = self.stdout.lines().chain(self.stderr.lines());
        self.says(label);
        lines.find_map(|line| Some(line.split_once(label)?.1)).unwrap()
    }

    pub fn errors(&self) -> Vec<&Value> {
        self.report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] == "error")
            .collect()
    }

    /// Each as `severity rule`, sorted and without repeats.
    pub fn findings(&self) -> Vec<String> {
        let list = self.report["findings"]
            .as_array()
            .unwrap_or_else(|| panic!("no report:\n{}", self.stderr));
        let mut found: Vec<_> = list
            .iter()
            .map(|it| {
                format!("{} {}", it["severity"].as_str().unwrap(), it["rule"].as_str().unwrap())
            })
            .collect();
        found.sort();
        found.dedup();
        found
    }

    #[track_caller]
    pub fn finds(&self, expected: &[&str]) -> &Self {
        assert_eq!(self.findings(), expected, "{}{}", self.stdout, self.stderr);
        self
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A zombie does not count.
pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(Path::new("/proc").join(pid.trim()).join("stat"))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

/// Runs the calling test again in a child under `cuexit check`, where it runs `body`. Returns how
/// that went, and None in the child.
pub fn in_child(backend: &str, options: &[&str], body: impl FnOnce()) -> Option<Finished> {
    if std::env::var_os("CUEXIT_SOCKET").is_some() {
        body();
        return None;
    }
    let (folder, test, binary) =
        (Folder::new(), std::thread::current(), std::env::current_exe().unwrap());
    let mut command = folder.command("check", backend);
    command.args(["--timeout", "300"]).args(options).arg("--").arg(binary);
    command.args(["--exact", "--include-ignored", "--nocapture", test.name().unwrap()]);
    command.env("CUEXIT_LOCK_DIR", folder.path(""));
    Some(folder.finish(command.output().unwrap()))
}

//! The programs in `tests/programs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use super::{Finished, Folder};

pub fn source(name: &str) -> String {
    std::path::absolute(Path::new("tests/programs").join(name)).unwrap().to_str().unwrap().into()
}

/// The folder that holds the shim, which stands in for the driver at link time.
pub fn shim_folder() -> PathBuf {
    let printed = Folder::new().check("sim", &["--allow-no-cuda", "printenv", "LD_PRELOAD"]).stdout;
    Path::new(printed.split(':').next().unwrap().trim()).parent().unwrap().into()
}

#[track_caller]
pub fn compile(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Builds a C++ program from `tests/programs`, once.
pub fn program(name: &str) -> String {
    static BUILT: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let folder = std::path::absolute("target/test-programs").unwrap();
    let path = folder.join(name).to_str().unwrap().to_owned();
    let mut built = BUILT.lock().unwrap();
    if !built.contains(&path) {
        // Test runners may run several of these processes at once.
        std::fs::create_dir_all(&folder).unwrap();
        let fresh = format!("{path}.{}", std::process::id());
        let flags = [
            "-std=c++17",
            "-g",
            "-pthread",
            "-o",
            &fresh,
            &source(&format!("{name}.cc")),
            "-lcuda",
            "-Icrates/cli/include",
            "-L",
        ];
        compile(Command::new("c++").args(flags).arg(shim_folder()));
        std::fs::rename(fresh, &path).unwrap();
        built.push(path.clone());
    }
    path
}

impl Finished {
    /// Asserts that the first finding has these locations: parts of a label, and of a source line.
    #[track_caller]
    pub fn points_at(&self, expected: &[(&str, &str)]) -> &Self {
        let locations = self.report["findings"][0]["locations"].as_array().unwrap();
        let source_line = |location: &Value| {
            let text = std::fs::read_to_string(location["file"].as_str()?).ok()?;
            text.lines().nth(location["line"].as_u64()? as usize - 1).map(String::from)
        };
        for (label, code) in expected {
            let location =
                locations.iter().find(|it| it["label"].as_str().unwrap().contains(label));
            assert!(
                location.and_then(source_line).is_some_and(|line| line.contains(code)),
                "{label}: {code}\n{}",
                self.stderr
            );
            self.says(code);
        }
        self
    }
}

impl Folder {
    /// A command on the `gpu` backend, with a driver that has only enough to describe its devices.
    pub fn on_mock_gpus(&self, subcommand: &str, devices: usize) -> Command {
        let driver = self.path("libcuda.so.1");
        if !driver.exists() {
            let flags = [
                "-shared",
                "-fPIC",
                "-Wl,-Bsymbolic,-soname,libcuda.so.1",
                &format!("-DDEVICES={devices}"),
            ];
            compile(
                Command::new("cc").args(flags).arg(source("mock_gpus.c")).arg("-o").arg(&driver),
            );
        }
        let mut command = self.command(subcommand, "gpu");
        command.env("LD_LIBRARY_PATH", self.path("")).env("CUEXIT_LOCK_DIR", self.path(""));
        command.env_remove("CUDA_VISIBLE_DEVICES");
        command
    }
}

/// A scenario whose C program runs `body` after `cuInit`.
pub fn scenario(body: &str, expect: &str) -> Folder {
    let folder = Folder::new();
    let includes =
        ["fcntl", "signal", "stdio", "stdlib", "string", "sys/file", "sys/resource", "unistd"]
            .map(|it| format!("#include <{it}.h>\n"));
    let note = r#"void note(const char* name) { FILE* f = fopen(name, "w"); fprintf(f, "%d\n", getpid()); fclose(f); }"#;
    folder.write(
        "p.c",
        format!(
            "{}int cuInit(int);\n{note}\nint main() {{ cuInit(0); {body} }}",
            includes.concat()
        ),
    );
    folder.write("p.toml", format!("title = 't'\n[buggy]\nprogram = 'p.c'\nexpect = {expect}"));
    folder
}

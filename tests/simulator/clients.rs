//! Real clients, unmodified and with no GPU. Each is installed by name, which takes downloads, so
//! these run only when asked for: `cargo test --test simulator -- --ignored clients`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock};

use rstest::rstest;

use crate::support::programs::{compile, shim_folder, source};
use crate::support::{Finished, Folder, backend, binary};

fn path(relative: &str) -> String {
    std::path::absolute(relative).unwrap().to_str().unwrap().into()
}

fn python() -> &'static str {
    static PYTHON: OnceLock<String> = OnceLock::new();
    PYTHON.get_or_init(|| {
        let python = path("target/clients/venv/bin/python");
        compile(Command::new("python3").args(["-m", "venv", "target/clients/venv"]));
        compile(Command::new(&python).args([
            "-m",
            "pip",
            "install",
            "-q",
            "-r",
            "tests/clients/requirements.txt",
        ]));
        python
    })
}

/// Where NVIDIA's wheels put their files.
fn nvidia() -> PathBuf {
    let printed =
        Command::new(python()).args(["-c", "import nvidia; print(*nvidia.__path__)"]).output();
    String::from_utf8(printed.unwrap().stdout).unwrap().trim().into()
}

#[rstest]
#[ignore = "installs packages"]
fn a_python_client_runs(#[values("bindings", "core", "numba", "tvm")] name: &str) {
    Folder::new()
        .check("sim", &[python(), &path("tests/clients/clients.py"), name])
        .has_status(0)
        .finds(&[])
        .says("ok");
}

#[test]
#[ignore = "installs packages"]
fn tvm_can_be_swept() {
    let swept = Folder::new().sweep("sim", &[python(), &path("tests/clients/clients.py"), "tvm"]);
    println!("{}", swept.stderr);
    assert!(
        swept.report["not_judged"].is_null()
            && swept.report["coverage"]["planned"].as_u64() > Some(5)
    );
    assert!(swept.errors().iter().all(|it| it["confirmed"] == true));
}

/// On a GPU it takes the toolkit that is installed.
fn nvcc(folder: &Folder, file: &str, flags: &[&str]) {
    let mut command = Command::new("nvcc");
    if backend() == "sim" {
        let toolkit = nvidia().join("cu13");
        command = Command::new(toolkit.join("bin/nvcc"));
        // The wheel has no `libcudart.so` for the linker to find.
        std::os::unix::fs::symlink(
            toolkit.join("lib/libcudart.so.13"),
            folder.path("libcudart.so"),
        )
        .unwrap();
        command.args(["-L.", "-L"]).arg(toolkit.join("lib")).arg("-L").arg(shim_folder());
    }
    compile(
        command
            .current_dir(folder.path(""))
            .args(["-g", "-x", "cu", &source(file), "-lcuda"])
            .args(flags),
    );
}

#[test]
#[ignore = "installs packages"]
fn the_runtime_api_answers_as_recorded() {
    let (folder, recorded) = (Folder::new(), include_str!("../data/h100/runtime-states.tsv"));
    nvcc(&folder, "runtime_states.cu", &["-cudart", "shared"]);
    let mut states: Vec<_> = recorded.lines().filter_map(|row| row.split('\t').next()).collect();
    states.dedup();
    let printed: String =
        states.iter().map(|state| folder.check(&backend(), &["./a.out", state]).stdout).collect();
    assert_eq!(printed, recorded);
}

#[test]
#[ignore = "installs packages"]
fn a_static_cudart_is_told_the_flag() {
    let folder = Folder::new();
    nvcc(&folder, "late_free.cc", &[]);
    folder.check("sim", &["./a.out", "buggy"]).has_status(2).says("`-cudart shared`");
}

#[test]
#[ignore = "installs packages"]
fn a_program_with_a_path_to_cudart_12_gets_the_stand_in() {
    let (folder, real) = (Folder::new(), nvidia().join("cuda_runtime/lib"));
    let mut command = Command::new("c++");
    command
        .current_dir(folder.path(""))
        .args(["-g", &source("late_free.cc")])
        .arg(real.join("libcudart.so.12"));
    compile(command.arg(format!("-Wl,--disable-new-dtags,-rpath,{}", real.display())));
    folder.check("sim", &["./a.out", "buggy"]).finds(&["error call-after-shutdown"]);
    folder.check("sim", &["./a.out", "fixed"]).has_status(0);
}

#[test]
#[ignore = "installs packages"]
fn the_schema_accepts_the_catalogue_and_refuses_a_typo() {
    let folder = Folder::new();
    folder.cuexit(&["new", "fresh"]).has_status(0);
    folder.write("typo.toml", folder.read("scenarios/fresh.toml").replace("fill =", "fil ="));
    let script = "import json, jsonschema, pathlib, sys, tomllib
valid = jsonschema.Draft7Validator(json.load(open('scenarios/scenario.schema.json'))).is_valid
files = [*pathlib.Path().rglob('*.toml'), *pathlib.Path(sys.argv[1]).rglob('*.toml')]
print(*(file.name for file in files if not valid(tomllib.loads(file.read_text()))))";
    let output = Command::new(python())
        .current_dir(folder.path(""))
        .args(["-c", script, &path("scenarios")])
        .output();
    assert_eq!(folder.finish(output.unwrap()).has_status(0).stdout, "typo.toml\n");
}

/// Runs cargo in a project that uses this version of cudarc, and returns the project's folder too.
fn cargo(version: &str, args: &[&str]) -> (Finished, PathBuf) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let project = Path::new(&path("target/clients"))
        .join(format!("cudarc-{}", version.replace(['=', '*'], "")));
    let manifest = format!(
        "[package]\nname = 'user'\nedition = '2021'\n[[bin]]\nname = 'user'\npath = {:?}\n[workspace]\n\
         [dependencies.cudarc]\nversion = '{version}'\ndefault-features = false\n\
         features = ['std', 'driver', 'dynamic-loading', 'cuda-12040']",
        path("tests/clients/cudarc_user.rs")
    );
    std::fs::create_dir_all(&project).unwrap();
    std::fs::write(project.join("Cargo.toml"), manifest).unwrap();
    let runner = format!("{} check --allow-no-cuda --backend sim --", binary().display());
    let mut command = Command::new("cargo");
    command
        .current_dir(&project)
        .env("CARGO_TARGET_DIR", "target")
        .env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", runner);
    (Folder::new().finish(command.args(args).output().unwrap()), project)
}

#[rstest]
#[ignore = "installs packages"]
fn a_cudarc_projects_tests_run(#[values("=0.16.0", "*")] version: &str) {
    cargo(version, &["test"])
        .0
        .has_status(0)
        .says("1 passed")
        .says("cuexit: passed on the simulator");
}

#[rstest]
#[case("=0.16.0", 1)]
#[case("*", 0)]
#[ignore = "installs packages"]
fn a_sweep_finds_the_abort_that_cudarc_had(#[case] version: &str, #[case] status: i32) {
    let (built, project) = cargo(version, &["build"]);
    built.has_status(0);
    let swept = Folder::new().sweep("sim", &[project.join("target/debug/user").to_str().unwrap()]);
    println!("{}", swept.stderr);
    for error in swept.has_status(status).errors() {
        assert_eq!(error["rule"], "crash-in-teardown");
        if error["message"].as_str().unwrap().starts_with("a destructor panicked") {
            assert_eq!(error["exit"]["code"], 101);
        } else {
            assert_eq!(error["exit"]["signal"], "SIGABRT");
        }
    }
    // A second panic, in a drop that the first one unwinds through, aborts.
    for ending in ["died of SIGABRT after", "a destructor panicked after"] {
        assert_eq!(swept.stderr.contains(ending), status == 1, "{ending}");
    }
}

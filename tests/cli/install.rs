//! The binary alone, on a machine that has never run it.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rstest::rstest;

use crate::support::{Folder, binary};

const SCENARIO: &str = "worker-never-joined:fixed";

fn with_home(folder: &Folder, home: &std::path::Path, temporary: &std::path::Path) -> Command {
    let mut command = folder.command("run", "sim");
    command.arg(SCENARIO).env_remove("XDG_CACHE_HOME").env("HOME", home).env("TMPDIR", temporary);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[test]
fn first_runs_may_race() {
    let (folder, home) = (Folder::new(), tempfile::tempdir().unwrap());
    let start = || with_home(&folder, home.path(), &folder.path("")).arg("fork").spawn().unwrap();
    let runs = [(); 8].map(|()| start());
    for output in runs.map(|run| run.wait_with_output().unwrap()) {
        folder.finish(output).has_status(0).says(" 0 failed");
    }
    let cache = std::fs::metadata(home.path().join(".cache/cuexit")).unwrap();
    assert_eq!(cache.permissions().mode() & 0o777, 0o700);
}

#[rstest]
#[case::read_only("true", "/proc")]
#[case::open_to_others("mkdir -p -m 777 home/.cache/cuexit", "home")]
fn an_unusable_home_is_passed_over(#[case] prepare: &str, #[case] home: &str) {
    let (folder, place) = (Folder::new(), tempfile::tempdir().unwrap());
    folder.shell(&format!("cd {} && {prepare}", place.path().display())).has_status(0);
    let output = with_home(&folder, &place.path().join(home), place.path()).output().unwrap();
    folder.finish(output).has_status(0);
    assert!(place.path().join(format!("cuexit-{}", nix::unistd::geteuid())).is_dir());
}

#[test]
fn doctor_says_what_it_found_and_what_to_do() {
    let folder = Folder::new();
    let mut doctor = Command::new(binary());
    doctor.arg("doctor").env("PATH", "/nowhere");
    for variable in ["CC", "CXX", "NVCC", "PYTHON"] {
        doctor.env_remove(variable);
    }
    doctor.envs(
        folder.on_mock_gpus("run", 2).get_envs().filter_map(|(name, value)| Some((name, value?))),
    );
    let found = folder.finish(doctor.env_remove("CUDA_VISIBLE_DEVICES").output().unwrap());
    found.has_status(0).says("1: Mock GPU, compute capability 9.0").says("or set NVCC");
    folder
        .finish(doctor.env("CUDA_VISIBLE_DEVICES", "").output().unwrap())
        .has_status(2)
        .says("Check nvidia-smi");
}

#[test]
fn bash_completes_a_command() {
    let script = r#"source <(cuexit completions bash); COMP_WORDS=(cuexit sw) COMP_CWORD=1; _cuexit cuexit sw cuexit; echo "${COMPREPLY[@]}""#;
    assert_eq!(Folder::new().write("try", script).shell("bash try").stdout, "sweep\n");
}

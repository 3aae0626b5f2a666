//! A run spread over machines, and runs that share one machine's GPUs.

use std::process::{Child, Stdio};

use rstest::rstest;
use serde_json::Value;

use crate::support::programs::scenario;
use crate::support::{Finished, Folder, wait_until};

fn verdicts(finished: &Finished) -> Vec<String> {
    let line = |it: &Value| format!("{}:{} {}", it["name"], it["variant"], it["status"]);
    let mut all: Vec<_> =
        finished.report["scenarios"].as_array().unwrap().iter().map(line).collect();
    all.sort();
    all
}

/// Three scenarios, one of which fails, run in parts whose reports are named by their numbers.
fn in_parts(parts: usize) -> Folder {
    let folder = Folder::new();
    ["a", "b", "c"].iter().for_each(|name| _ = folder.cuexit(&["new", name]).has_status(0));
    folder
        .write("scenarios/b.toml", folder.read("scenarios/b.toml").replace("exit = 0", "exit = 3"));
    for part in 1..=parts {
        let report = folder.run(&["--partition", &format!("{part}/{parts}")]).report;
        folder.write(&part.to_string(), report.to_string());
    }
    folder
}

#[rstest]
fn parts_cover_the_run_once_and_merge(#[values(2, 4, 9)] parts: usize) {
    let folder = in_parts(parts);
    let merged = folder.shell("cuexit merge [1-9] --report report.json");
    merged.has_status(1).says("FAIL  b:fixed").says("5 passed, 1 failed");
    assert_eq!(verdicts(&merged), verdicts(&folder.run(&[])));
}

#[rstest]
#[case::missing("cuexit merge 1", "needed once")]
#[case::repeated("cuexit merge 1 1", "needed once")]
#[case::truncated("head -c 99 2 >cut; cuexit merge 1 cut", "cannot read cut: it is damaged")]
#[case::other_options(
    "cuexit run --backend sim --sim seed=1 --partition 2/2 --report 2; cuexit merge 1 2",
    "not parts of the same run"
)]
#[case::fewer_scenarios(
    "cuexit run a --backend sim --partition 2/2 --report 2; cuexit merge 1 2",
    "not parts of the same run"
)]
#[case::other_scenarios(
    "mv scenarios/a.toml scenarios/z.toml; cuexit run --backend sim --partition 2/2 --report 2; cuexit merge 1 2",
    "not parts of the same run"
)]
fn parts_that_do_not_make_a_whole_are_refused(#[case] line: &str, #[case] why: &str) {
    in_parts(2).shell(line).has_status(2).says(why);
}

#[test]
fn jobs_on_one_machine_take_a_free_gpu_or_wait_for_one() {
    let folder = scenario(
        r#"FILE* f = fopen(getenv("JOB"), "w"); fputs(getenv("CUDA_VISIBLE_DEVICES"), f); fclose(f);
        while (access("go", F_OK)) usleep(1000);"#,
        "{ exit = 0 }\nsnapshot = false",
    );
    let start = |job: &str, visible: &str| -> Child {
        let mut command = folder.on_mock_gpus("run", 4);
        command.arg("p.toml").env("JOB", job).env("CUDA_VISIBLE_DEVICES", visible);
        let errors = std::fs::File::create(folder.path(&format!("{job}.err"))).unwrap();
        command.stdout(Stdio::null()).stderr(errors).spawn().unwrap()
    };
    let device_of = |job: &str| {
        wait_until("the job has started", || {
            std::fs::read(folder.path(job)).is_ok_and(|it| !it.is_empty())
        });
        folder.read(job)
    };
    let first = start("first", "3,1");
    assert_eq!(device_of("first"), "3");
    let second = start("second", "3,1");
    assert_eq!(device_of("second"), "1");
    let third = start("third", "1");
    wait_until("the third waits", || {
        folder.read("third.err").contains("waiting for a GPU: device 0 is held by")
    });
    assert!(!folder.path("third").exists());
    folder.write("go", "");
    assert_eq!([first, second, third].map(|mut job| job.wait().unwrap().code()), [Some(0); 3]);
    assert_eq!(device_of("third"), "1");
}

#[test]
fn no_visible_gpu_is_not_a_pass() {
    let folder = Folder::new();
    let output = folder.on_mock_gpus("run", 1).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    folder.finish(output).has_status(2).says("NO_DEVICE");
}

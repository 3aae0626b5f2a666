//! One test for each file under `scenarios/`. It runs on the simulator, and insta checks the same
//! snapshot file that `cuexit run` does.

use std::process::Command;

use cuexit_scenario::format::Scenario;
use libtest_mimic::{Arguments, Failed, Trial};
use serde_json::Value;

fn main() {
    let selected = cuexit_scenario::select("scenarios".as_ref(), &[])
        .unwrap_or_else(|error| panic!("{error}; run `cuexit list` to see why"));
    let trials = selected
        .into_iter()
        .map(|it| Trial::test(it.scenario.name.clone(), move || check(&it.scenario)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check(scenario: &Scenario) -> Result<(), Failed> {
    let path = scenario.path.as_path();
    let report = tempfile::NamedTempFile::new()?;
    let mut cuexit = Command::new(env!("CARGO_BIN_EXE_cuexit"));
    let output = cuexit
        .args(["run", "--backend", "sim", "--artifacts", "target/artifacts", "--report"])
        .args([report.path(), path])
        .output()?;
    let report: Value = serde_json::from_slice(&std::fs::read(report.path())?)?;
    let variants = report["scenarios"].as_array().ok_or("the report lists no scenarios")?;
    let text = |variant: &Value, key: &str| variant[key].as_str().unwrap_or_default().to_owned();
    // A variant with no snapshot has no section in the file.
    let logs: Vec<_> = variants
        .iter()
        .zip(&scenario.variants)
        .filter(|(_, it)| it.has_snapshot)
        .map(|(it, _)| it)
        .map(|it| format!("[{}]\n{}\n", text(it, "variant"), text(it, "log")))
        .collect();

    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(std::path::absolute(path.parent().ok_or("no folder")?)?);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    if !logs.is_empty() {
        settings.bind(|| insta::assert_snapshot!(scenario.name.as_str(), logs.join("\n")));
    }
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stdout).into())
    }
}

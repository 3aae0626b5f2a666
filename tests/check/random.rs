//! Random correct programs get no error, and one bug planted in each is found.
//! `CUEXIT_FUZZ_SCALE=50` runs 10,000 of them.

use std::collections::BTreeSet;

use crate::program;
use crate::support::{Folder, scaled};

/// More than a small machine has cores, so that the verdicts are also tested under load.
const AT_ONCE: u64 = 4;

/// Returns the rule that the planted bug breaks.
fn judge(seed: u64) -> Result<String, String> {
    let (folder, seed) = (Folder::new(), seed.to_string());
    let run =
        |variant| folder.check("sim", &["--timeout", "120", &program("random"), &seed, variant]);
    let (correct, buggy) = (run("correct"), run("buggy"));
    let rule = buggy.stdout.trim();
    if correct.status != 0 {
        Err(format!("seed {seed} is correct:\n{}", correct.stderr))
    } else if buggy.status != 1 || !buggy.findings().contains(&format!("error {rule}")) {
        Err(format!("seed {seed} breaks {rule}:\n{}", buggy.stderr))
    } else {
        Ok(rule.into())
    }
}

#[test]
fn there_is_no_false_error_and_no_silent_pass() {
    let share =
        |first| (first..scaled(200)).step_by(AT_ONCE as usize).map(judge).collect::<Vec<_>>();
    let verdicts: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..AT_ONCE).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|it| it.join().unwrap()).collect()
    });
    let wrong: Vec<_> = verdicts.iter().filter_map(|it| it.clone().err()).collect();
    assert!(wrong.is_empty(), "{} wrong verdicts:\n{}", wrong.len(), wrong.join("\n"));
    let rules: BTreeSet<_> = verdicts.iter().flatten().collect();
    assert_eq!(rules.len(), 13, "{rules:?}");
}

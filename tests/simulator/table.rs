//! The table of calls against what real drivers export and answer.

use cuexit_calls::{Call, Failure};

fn call(symbol: &str) -> Option<Call> {
    Call::ALL.iter().copied().find(|call| call.symbol() == symbol)
}

#[test]
fn every_export_of_a_real_driver_has_a_row() {
    let exports = include_str!("../data/h100/exports.txt").split_whitespace();
    assert_eq!(exports.filter(|symbol| call(symbol).is_none()).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_row_has_the_failures_that_a_gpu_gave() {
    let mut wrong = Vec::new();
    for line in include_str!("../data/h200/call-states.tsv").lines() {
        let (symbol, answers) = line.split_once('\t').unwrap();
        let row = call(symbol).unwrap().row();
        for (failure, answer) in
            [Failure::ContextLoss, Failure::Poison].into_iter().zip(answers.split('\t'))
        {
            if answer != "-" && row.can_fail_by(failure) != (answer != "0") {
                wrong.push((symbol, failure, answer));
            }
        }
    }
    assert_eq!(wrong, []);
}

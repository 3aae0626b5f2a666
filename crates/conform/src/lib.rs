//! Keeps the simulator honest: records what a real driver answers to random sequences of calls, and
//! plays recordings on the simulator.

mod difference;
mod generate;
mod ops;
pub mod player;
mod recording;

use std::path::PathBuf;
use std::time::Duration;

use cuexit_lab::{Job, Lab, Mode, Outcome, in_parallel};

pub use difference::Difference;
pub use recording::sequences;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Conform<'a> {
    /// The executable that has the player's command.
    pub player: PathBuf,
    /// Gives each job its environment and the simulator's settings.
    pub template: &'a Job,
    pub jobs: usize,
}

impl Conform<'_> {
    /// The steps with their results. An error says how the player ended, after the steps it made.
    fn play(&self, lab: &Lab, seed: Option<u64>, steps: &str) -> Result<String, String> {
        let command = [self.player.clone().into(), player::COMMAND.into()]
            .into_iter()
            .chain(seed.map(|it| it.to_string().into()));
        let mode = Mode::Isolated { input: steps.into() };
        let job = Job {
            reuses_addresses: true,
            command: command.collect(),
            mode,
            timeout: Some(TIMEOUT),
            ..self.template.clone()
        };
        let run = lab.run(&job, &mut ()).map_err(|error| error.to_string())?;
        match run.outcome {
            Outcome::Exited(0) => Ok(run.output.trim_end().into()),
            outcome => Err(format!("{}{outcome}", run.output.replace('\n', ": "))),
        }
    }

    /// One sequence for each seed, or how its process ended if that was not well.
    pub fn record(&self, lab: &Lab, seeds: &[u64]) -> Vec<Result<String, String>> {
        self.in_order(seeds, |seed| self.play(lab, Some(*seed), ""))
    }

    /// The result is short of the input only after an interrupt.
    pub fn compare(&self, lab: &Lab, sequences: &[&str]) -> Vec<Option<Difference>> {
        self.in_order(sequences, |recorded| {
            let got = self.play(lab, None, recorded).unwrap_or_else(|ending| ending);
            difference::first(recorded, &got)
        })
    }

    fn in_order<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        let mut results = Vec::new();
        in_parallel(
            items,
            self.jobs,
            |item| Some(work(item)),
            |index, result| results.push((index, result)),
        );
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

//! Runs a program once, and then once under each fault that its teardown could meet.

mod plan;
mod survey;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use cuexit_calls::fault::{Effect, Fault};
use cuexit_calls::limits;
use cuexit_check::{Rule, Severity};

use crate::{
    Backend, Cause, Diagnosis, Error, Job, Lab, Outcome, Partition, Run, Symbolizer, diagnose,
    in_parallel,
};
use plan::Trial;
use survey::Survey;

/// How often a run that diverged is tried again, with no other beside it.
const TRIES_ALONE: usize = 5;

pub struct Options {
    pub jobs: usize,
    pub all_calls: bool,
    /// Try every call of a site, and not a few.
    pub exhaustive: bool,
    /// No run is started after this long.
    pub budget: Option<Duration>,
    pub partition: Partition,
}

/// One cause of failure.
pub struct Failure {
    /// The smallest that triggers it.
    pub fault: Fault,
    pub diagnosis: Diagnosis,
    /// The run under that fault.
    pub run: Run,
    /// How many of the faults tried led to it.
    pub triggers: usize,
    /// Whether it came again when its fault was run a second time.
    pub confirmed: bool,
}

#[derive(Default)]
pub struct Coverage {
    pub calls: u64,
    pub sites: usize,
    pub points: usize,
    pub planned: usize,
    pub handled: usize,
    pub failed: usize,
    /// Faults that met no call, or that struck elsewhere than in the first run, even when run alone.
    pub never_fired: Vec<Fault>,
    pub diverged: Vec<Fault>,
    pub not_judged: Vec<(Fault, String)>,
    /// The sites that no fault has been tried at.
    pub sites_left: usize,
}

impl Coverage {
    pub fn runs(&self) -> usize {
        self.handled
            + self.failed
            + self.never_fired.len()
            + self.diverged.len()
            + self.not_judged.len()
    }
}

pub struct Sweep {
    pub first_run: Run,
    /// What the first run showed, with no fault.
    pub findings: Vec<Diagnosis>,
    pub failures: Vec<Failure>,
    /// The first for each rule. Their counts are of runs.
    pub warnings: Vec<(Fault, Diagnosis)>,
    pub coverage: Coverage,
    pub suppressed: u64,
}

struct Sweeper<'a> {
    lab: &'a Lab,
    job: Job,
    is_suppressed: &'a dyn Fn(&Diagnosis) -> bool,
    symbolizer: Symbolizer,
    /// The causes that need no fault.
    known: HashSet<Cause>,
    by_cause: HashMap<Cause, usize>,
    sweep: Sweep,
}

/// `progress` hears of the coverage once there is a plan, and after each run.
pub fn sweep(
    lab: &Lab,
    job: &Job,
    options: &Options,
    is_suppressed: &dyn Fn(&Diagnosis) -> bool,
    mut progress: impl FnMut(&Coverage),
) -> Result<Sweep, Error> {
    let (start, mut survey) =
        (Instant::now(), Survey { exhaustive: options.exhaustive, ..Survey::default() });
    let mut first_run = lab.run(&Job { faults: Some(Vec::new()), ..job.clone() }, &mut survey)?;
    if first_run.cut_short > 0 && matches!(first_run.outcome, Outcome::Exited(_)) {
        first_run.lost.get_or_insert(Run::LEFT_AT_WORK.into());
    } else if survey.lost_stacks {
        first_run.lost.get_or_insert("the program has too many different call stacks".into());
    }
    let mut symbolizer = Symbolizer::default();
    let (findings, suppressed) = diagnose(&first_run, &mut symbolizer, is_suppressed);

    // A fault can prove nothing about a program that does not end by itself.
    let is_sound =
        matches!(first_run.outcome, Outcome::Exited(_)) && first_run.cannot_judge().is_none();
    let plan = if is_sound {
        plan::plan(&survey, options, lab.backend != Backend::Sim)
    } else {
        Default::default()
    };
    let coverage = Coverage {
        calls: plan.calls,
        sites: plan.sites,
        points: plan.points,
        planned: plan.trials.len(),
        sites_left: plan.trials.iter().filter(|it| it.is_first).count(),
        ..Coverage::default()
    };
    let job = Job {
        timeout: job.timeout.or(Some(limits::LEAST_SWEEP_TIMEOUT + first_run.elapsed * 10)),
        ..job.clone()
    };
    let (known, by_cause) = (findings.iter().map(Diagnosis::cause).collect(), HashMap::new());
    let sweep = Sweep {
        first_run,
        findings,
        failures: Vec::new(),
        warnings: Vec::new(),
        coverage,
        suppressed,
    };
    let mut sweeper =
        Sweeper { lab, job: job.clone(), is_suppressed, symbolizer, known, by_cause, sweep };

    progress(&sweeper.sweep.coverage);
    let in_budget = || options.budget.is_none_or(|budget| start.elapsed() < budget);
    let run = |fault| in_budget().then(|| lab.run(&job.clone().with_faults(vec![fault]), &mut ()));
    let mut trials: Vec<_> = plan.trials.iter().collect();
    // Runs side by side may have changed each other's course.
    for tries_left in (0..=TRIES_ALONE).rev() {
        let (jobs, mut again) =
            (if tries_left == TRIES_ALONE { options.jobs } else { 1 }, Vec::new());
        let fault_of =
            |trial: &Trial| if tries_left % 2 == 0 { trial.for_any_thread } else { trial.fault };
        in_parallel(
            &trials,
            jobs,
            |trial| run(fault_of(trial)),
            |index, run| {
                let trial = trials[index];
                if let Some(list) = sweeper.judge(trial, fault_of(trial), run) {
                    if tries_left > 0 { again.push(trial) } else { list.push(trial.fault) }
                }
                progress(&sweeper.sweep.coverage);
            },
        );
        trials = again;
    }
    sweeper.shrink(options.jobs);
    lab.kill_orphans();
    Ok(sweeper.sweep)
}

/// One error is less than a lasting state, and an early call less than a late one.
fn size(fault: &Fault) -> impl Ord + use<> {
    let effect = match fault.effect {
        Effect::Error(_) => 0,
        Effect::OutOfMemory => 1,
        Effect::Poison(_) => 2,
        Effect::ContextLoss => 3,
        Effect::Shutdown => 4,
        _ => 5,
    };
    (effect, fault.phase.is_some(), fault.occurrence, fault.to_string())
}

/// Of a run's errors, a crash or a hang says most, and a late thread least.
fn telling(rule: Rule) -> u8 {
    match rule {
        Rule::CrashInTeardown | Rule::HangInTeardown => 0,
        Rule::ThreadActiveAtExit => 2,
        _ => 1,
    }
}

impl Sweeper<'_> {
    /// What the fault brought out.
    fn new_findings(&mut self, run: &Run) -> Vec<Diagnosis> {
        // One process may give up because another has met the fault.
        let is_new =
            |it: &Diagnosis| it.rule != Rule::HiddenCrash && !self.known.contains(&it.cause());
        let (mut findings, _) = diagnose(run, &mut self.symbolizer, |it| !is_new(it));
        let before = findings.len();
        findings.retain(|it| !(self.is_suppressed)(it));
        self.sweep.suppressed += (before - findings.len()) as u64;
        findings
    }

    /// If the run diverged and showed nothing, returns the list in which that belongs.
    fn judge(
        &mut self,
        trial: &Trial,
        fault: Fault,
        run: Result<Run, Error>,
    ) -> Option<&mut Vec<Fault>> {
        let why_not_judged = match run {
            Err(error) => Some(error.to_string()),
            Ok(run) if run.outcome == Outcome::Interrupted => return None,
            Ok(run) if !run.never_fired.is_empty() => {
                return Some(&mut self.sweep.coverage.never_fired);
            }
            Ok(run) => {
                let (errors, warnings): (Vec<_>, Vec<_>) = self
                    .new_findings(&run)
                    .into_iter()
                    .partition(|it| it.severity == Severity::Error);
                if errors.is_empty()
                    && run.injections().any(|(_, place)| place.stack != trial.stack)
                {
                    return Some(&mut self.sweep.coverage.diverged);
                }
                warnings.into_iter().for_each(|warning| self.add_warning(fault, warning));
                let timed_out = matches!(run.outcome, Outcome::TimedOut { .. })
                    .then(|| run.outcome.to_string());
                match (
                    errors.into_iter().min_by_key(|it| telling(it.rule)),
                    run.cannot_judge().or(timed_out),
                ) {
                    (Some(error), _) => {
                        self.sweep.coverage.failed += 1;
                        self.add_failure(fault, error, run);
                        None
                    }
                    (None, why) => {
                        self.sweep.coverage.handled += usize::from(why.is_none());
                        why
                    }
                }
            }
        };
        let coverage = &mut self.sweep.coverage;
        coverage.not_judged.extend(why_not_judged.map(|why| (fault, why)));
        coverage.sites_left -= usize::from(trial.is_first);
        None
    }

    fn add_warning(&mut self, fault: Fault, warning: Diagnosis) {
        let warning = Diagnosis { count: 1, ..warning };
        match self.sweep.warnings.iter_mut().find(|(_, known)| known.rule == warning.rule) {
            Some(known) if size(&fault) < size(&known.0) => {
                *known = (fault, Diagnosis { count: known.1.count + 1, ..warning })
            }
            Some((_, known)) => known.count += 1,
            None => self.sweep.warnings.push((fault, warning)),
        }
    }

    fn add_failure(&mut self, fault: Fault, diagnosis: Diagnosis, run: Run) {
        let failures = &mut self.sweep.failures;
        let index = *self.by_cause.entry(diagnosis.cause()).or_insert(failures.len());
        let new = Failure { fault, diagnosis, run, triggers: 1, confirmed: false };
        match failures.get_mut(index) {
            None => failures.push(new),
            Some(old) if size(&fault) < size(&old.fault) => {
                *old = Failure { triggers: old.triggers + 1, ..new }
            }
            Some(old) => old.triggers += 1,
        }
    }

    /// Runs each failure again: at the first call of its name, and as it was found.
    fn shrink(&mut self, jobs: usize) {
        let mut tries = Vec::new();
        for (index, Failure { fault, .. }) in self.sweep.failures.iter().enumerate() {
            let plain = Fault { occurrence: 1, phase: None, ..*fault };
            tries.extend(
                [(index, *fault)].into_iter().chain((plain != *fault).then_some((index, plain))),
            );
        }
        let (lab, job) = (self.lab, self.job.clone());
        let run = |(_, fault): &(usize, Fault)| {
            Some(lab.run(&job.clone().with_faults(vec![*fault]), &mut ()))
        };
        in_parallel(&tries, jobs, run, |position, run| {
            let (Ok(run), (index, fault)) = (run, tries[position]) else { return };
            let (findings, failure) = (
                diagnose(&run, &mut self.symbolizer, |_| false).0,
                &mut self.sweep.failures[index],
            );
            if let Some(diagnosis) =
                findings.into_iter().find(|it| it.cause() == failure.diagnosis.cause())
                && (!failure.confirmed || size(&fault) < size(&failure.fault))
            {
                *failure =
                    Failure { fault, diagnosis, run, triggers: failure.triggers, confirmed: true };
            }
        });
        self.sweep
            .failures
            .sort_by_cached_key(|failure| (failure.diagnosis.rule, size(&failure.fault)));
    }
}

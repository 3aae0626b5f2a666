//! Runs a program once, and then once under each fault that its teardown could meet.

mod plan;
mod survey;

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use cuexit_calls::fault::{Effect, Fault};
use cuexit_check::{Rule, Severity};

use crate::{
    Backend, Cause, Diagnosis, Error, Job, Lab, Outcome, Partition, Run, Symbolizer, diagnose,
    in_parallel,
};
use plan::Trial;
use survey::Survey;

/// With no `--timeout`, a run under a fault gets this, and ten times what the first run took.
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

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
    /// Faults that met no call, or that struck elsewhere than in the first run.
    pub never_fired: Vec<Fault>,
    pub diverged: Vec<Fault>,
    pub not_judged: Vec<(Fault, String)>,
}

impl Coverage {
    pub fn runs(&self) -> usize {
        self.handled + self.failed + self.never_fired.len() + self.not_judged.len()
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
    let first_run = lab.run(&Job { faults: Some(Vec::new()), ..job.clone() }, &mut survey)?;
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
        ..Coverage::default()
    };
    let job = Job {
        timeout: job.timeout.or(Some(LEAST_TIMEOUT + first_run.elapsed * 10)),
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
    let run = |trial: &Trial| {
        in_budget().then(|| lab.run(&job.clone().with_faults(vec![trial.fault]), &mut ()))
    };
    in_parallel(&plan.trials, options.jobs, run, |index, run| {
        sweeper.judge(&plan.trials[index], run);
        progress(&sweeper.sweep.coverage);
    });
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

impl Sweeper<'_> {
    /// What the fault brought out.
    fn new_findings(&mut self, run: &Run) -> Vec<Diagnosis> {
        let is_new =
            |it: &Diagnosis| it.rule.holds_under_injection() && !self.known.contains(&it.cause());
        let (mut findings, _) = diagnose(run, &mut self.symbolizer, |it| !is_new(it));
        let before = findings.len();
        findings.retain(|it| !(self.is_suppressed)(it));
        self.sweep.suppressed += (before - findings.len()) as u64;
        findings
    }

    fn judge(&mut self, trial: &Trial, run: Result<Run, Error>) {
        let fault = trial.fault;
        let run = match run {
            Ok(run) if run.outcome == Outcome::Interrupted => return,
            Ok(run) => run,
            Err(error) => return self.sweep.coverage.not_judged.push((fault, error.to_string())),
        };
        let (errors, warnings): (Vec<_>, Vec<_>) =
            self.new_findings(&run).into_iter().partition(|it| it.severity == Severity::Error);
        warnings.into_iter().for_each(|warning| self.add_warning(fault, warning));
        let coverage = &mut self.sweep.coverage;
        coverage
            .diverged
            .extend(run.injections().any(|(_, place)| place.stack != trial.stack).then_some(fault));
        // A crash says more than the late thread that caused it.
        match (
            errors.into_iter().min_by_key(|it| it.rule == Rule::ThreadActiveAtExit),
            run.cannot_judge(),
            &run.outcome,
        ) {
            _ if !run.never_fired.is_empty() => coverage.never_fired.push(fault),
            (Some(error), ..) => {
                coverage.failed += 1;
                self.add_failure(fault, error, run);
            }
            (None, Some(why), _) => coverage.not_judged.push((fault, why)),
            (None, None, outcome @ Outcome::TimedOut { .. }) => {
                coverage.not_judged.push((fault, outcome.to_string()))
            }
            (None, None, _) => coverage.handled += 1,
        }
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

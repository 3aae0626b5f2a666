//! Which faults to try: those that can really happen at each place that the survey found.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuexit_calls::fault::{Effect, Fault, Target, Thread, When};
use cuexit_calls::{Action, Code, Failure, Phase};
use cuexit_check::Stack;

use super::Options;
use super::survey::{Point, Site, Survey};
use crate::destructors::{has_destructor, may_hide_destructor};

pub struct Trial {
    pub fault: Fault,
    /// The same, for when threads start or share their work in another order.
    pub for_any_thread: Fault,
    /// Where it should strike.
    pub stack: Arc<Stack>,
    /// Whether it is the first to strike its site.
    pub is_first: bool,
}

#[derive(Default)]
pub struct Plan {
    pub trials: Vec<Trial>,
    /// The calls that a fault can strike, the places that they come from, and those that are tried.
    pub calls: u64,
    pub sites: usize,
    pub points: usize,
}

fn effects_at(site: &Site, caught_signals: &[i32]) -> Vec<Effect> {
    let row = site.call.row();
    let possible = [
        (Effect::Poison(Code::ILLEGAL_ADDRESS), row.can_fail_by(Failure::Poison)),
        // Inside `main` no exit handler has run, and one that ran before the driver's always does.
        (
            Effect::Shutdown,
            site.phase == Phase::ThreadLocals
                || site.phase > Phase::ThreadLocals && site.last.thread != 0,
        ),
        (Effect::ContextLoss, row.can_fail_by(Failure::ContextLoss)),
        // A call that reaches the device can also fail for no stated reason.
        (Effect::Error(Code::UNKNOWN), row.can_fail_by(Failure::Poison)),
        (Effect::OutOfMemory, row.can_fail_by(Failure::OutOfMemory)),
    ];
    let signals = caught_signals.iter().map(|number| Effect::Signal(*number));
    possible.into_iter().filter(|it| it.1).map(|it| it.0).chain(signals).collect()
}

fn fault(survey: &Survey, site: &Site, point: Point, effect: Effect) -> Fault {
    let by_thread = survey.processes[site.process].has_several_threads() || point.thread != 0;
    Fault {
        occurrence: if by_thread { point.in_thread } else { point.in_process },
        thread: by_thread.then_some(Thread::Number(point.thread)),
        phase: (site.phase > Phase::Running).then_some(When::Exiting),
        process: (survey.processes.len() > 1).then_some(site.process as u32 + 1),
        ..Fault::new(effect, Target::Named(site.call.name()))
    }
}

fn is_cleanup(site: &Site) -> bool {
    let action = site.call.action();
    let is_like_a_destructors =
        action == Action::Wait || site.precedes_release && action != Action::Create;
    action.is_release()
        || site.phase > Phase::Running
        || has_destructor(&site.stack)
        || is_like_a_destructors && may_hide_destructor(&site.stack)
}

/// For each process whose clean-up no poison would reach, where to poison its context all the same:
/// the last call that would fail, or else the last of all. Its error path may have clean-up of its own.
fn last_chances<'a>(sites: &[(&'a Site, bool)]) -> HashMap<usize, &'a Site> {
    let would_fail = |site: &Site| site.call.row().can_fail_by(Failure::Poison);
    let (mut last, mut reached, mut with_context) =
        (HashMap::new(), HashSet::new(), HashSet::new());
    for &(site, is_point) in sites {
        reached.extend((is_point && would_fail(site)).then_some(site.process));
        with_context.extend(
            (would_fail(site) || site.call.action() == Action::RetainPrimary)
                .then_some(site.process),
        );
        let latest: &mut &Site = last.entry(site.process).or_insert(site);
        *latest = std::cmp::max_by_key(*latest, site, |it| (would_fail(it), it.last_at));
    }
    last.retain(|process, _| with_context.contains(process) && !reached.contains(process));
    last
}

/// Every site's first call comes before any site's second, so that a budget cuts only depth.
pub fn plan(survey: &Survey, options: &Options, on_gpu: bool) -> Plan {
    let (mut plan, mut ranked) = (Plan::default(), Vec::new());
    // Exit probably waits for a thread that was joined, and each hold of one can take a second. So
    // only its first call is held, which makes all of its calls late.
    let mut held = HashSet::new();
    let sites =
        survey.sites.iter().filter(|it| it.phase < Phase::DriverShutdown && !it.in_callback);
    let sites: Vec<_> = sites.map(|site| (site, options.all_calls || is_cleanup(site))).collect();
    let last_chances = last_chances(&sites);
    for (site, is_point) in sites {
        let signals = if on_gpu { &[][..] } else { &survey.processes[site.process].caught_signals };
        let effects = if is_point { effects_at(site, signals) } else { Vec::new() };
        let mut points = site.points.clone();
        points.extend((points.last() != Some(&site.last)).then_some(site.last));
        points.truncate(if on_gpu { 1 } else { usize::MAX });
        let mut struck = 0;
        let is_last_chance =
            last_chances.get(&site.process).is_some_and(|it| std::ptr::eq(*it, site));
        if is_last_chance && !points.contains(&site.last) {
            points.push(site.last);
        }
        for (depth, point) in points.iter().enumerate() {
            let is_edge = depth == 0 || depth + 1 == points.len();
            let hold = (point.thread != 0
                && site.phase == Phase::Running
                && is_edge
                && (!survey.processes[site.process].joined.contains(&point.thread)
                    || held.insert((site.process, point.thread))))
            .then_some(Effect::PauseUntilPhase(Phase::DriverGone));
            let poison = (is_last_chance && *point == site.last)
                .then_some(Effect::Poison(Code::ILLEGAL_ADDRESS));
            let is_new_site = struck == 0;
            struck += usize::from(!effects.is_empty() || hold.is_some() || poison.is_some());
            for (rank, effect) in effects.iter().copied().chain(hold).chain(poison).enumerate() {
                let is_first = is_new_site && rank == 0;
                let fault = fault(survey, site, *point, effect);
                let for_any_thread = match point.thread {
                    0 => fault,
                    _ => Fault {
                        occurrence: point.in_others,
                        thread: Some(Thread::NotMain),
                        ..fault
                    },
                };
                ranked.push((
                    (if is_first { 0 } else { depth }, rank),
                    Trial { fault, for_any_thread, stack: site.stack.clone(), is_first },
                ));
            }
        }
        if struck > 0 {
            (plan.calls, plan.sites, plan.points) =
                (plan.calls + site.calls, plan.sites + 1, plan.points + struck);
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let own = ranked.into_iter().enumerate().filter(|(index, _)| options.partition.has(*index));
    plan.trials = own.map(|(_, (_, trial))| trial).collect();
    plan
}

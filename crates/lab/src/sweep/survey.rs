//! Finds the places where a fault could strike, in a run with none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuexit_calls::{Call, Enter, Event, Notice, Phase, StackId, ThreadId};
use cuexit_check::{Stack, Stacks};

use crate::Observer;

/// How many calls of one site are tried for their different neighbours.
const MAX_NEIGHBOURHOODS: usize = 8;
/// An exhaustive sweep takes this many calls of each site at most.
const MAX_POINTS: usize = 100_000;

/// One call, as a fault can name it.
#[derive(Clone, Copy, PartialEq)]
pub struct Point {
    /// As faults number threads.
    pub thread: u32,
    /// Among the calls of its name, in its thread and in all. Both start again when exit begins.
    pub in_thread: u64,
    pub in_process: u64,
}

/// The calls that one stack made in one phase.
pub struct Site {
    pub process: usize,
    pub call: Call,
    pub phase: Phase,
    pub stack: Arc<Stack>,
    pub in_callback: bool,
    pub calls: u64,
    /// The first call, then one for each new pair of the sites before and after it.
    pub points: Vec<Point>,
    pub last: Point,
    neighbourhoods: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Thread {
    number: u32,
    /// For each open call, whether it is one of the runtime API.
    open: Vec<bool>,
    /// The sites of its last two calls, and the point of the last.
    history: Option<(usize, usize, Point)>,
}

#[derive(Default)]
pub struct Process {
    phase: Phase,
    stacks: Stacks,
    threads: HashMap<ThreadId, Thread>,
    counts: HashMap<(&'static str, Option<u32>), u64>,
    sites: HashMap<(Call, Phase, StackId), usize>,
    /// The number of each thread that has yet to be joined.
    pthreads: HashMap<u64, u32>,
    /// The threads that were joined before exit, by number.
    pub joined: HashSet<u32>,
    pub caught_signals: Vec<i32>,
}

impl Process {
    pub fn has_several_threads(&self) -> bool {
        self.threads.len() > 1
    }
}

#[derive(Default)]
pub struct Survey {
    pub exhaustive: bool,
    pub processes: Vec<Process>,
    /// In the order of their first calls.
    pub sites: Vec<Site>,
}

impl Observer for Survey {
    fn event(&mut self, index: usize, event: &Event<'_>) {
        if self.processes.len() <= index {
            self.processes.resize_with(index + 1, Process::default);
        }
        let process = &mut self.processes[index];
        match *event {
            Event::Enter(ref enter) => self.enter(index, enter),
            Event::Leave(leave) => _ = process.threads.entry(leave.thread).or_default().open.pop(),
            Event::Thread { thread, number, pthread } => {
                process.threads.insert(thread, Thread { number, ..Thread::default() });
                process.pthreads.insert(pthread, number);
            }
            Event::Joined { pthread } if process.phase == Phase::Running => {
                process.joined.extend(process.pthreads.remove(&pthread))
            }
            Event::Phase { phase, .. } => {
                process.counts.retain(|_, _| process.phase > Phase::Running);
                process.phase = phase;
            }
            Event::Object { span, bias, ref path } => process.stacks.add_object(span, bias, path),
            Event::Stack { id, ref frames, ref python } => process.stacks.add(id, frames, python),
            Event::Notice { notice: Notice::Catches, ref text } => {
                process.caught_signals.extend(text.parse::<i32>())
            }
            _ => {}
        }
    }
}

impl Survey {
    fn enter(&mut self, index: usize, enter: &Enter<'_>) {
        let Process { phase, stacks, threads, counts, sites, .. } = &mut self.processes[index];
        let (thread, call) = (threads.entry(enter.thread).or_default(), enter.call);
        let mut count =
            |thread| *counts.entry((call.name(), thread)).and_modify(|it| *it += 1).or_insert(1);
        let point = Point {
            thread: thread.number,
            in_thread: count(Some(thread.number)),
            in_process: count(None),
        };

        // What cudart does for a call, or to put itself away, is not the program's to get right.
        let is_cudarts =
            thread.open.contains(&true) || enter.origin.cudart && call.is_cudart_housekeeping();
        thread.open.push(call.is_runtime_api());
        if is_cudarts || call.role().is_release() && !call.releases(enter.operands) {
            return;
        }
        let site = *sites.entry((call, *phase, enter.stack)).or_insert(self.sites.len());
        if site == self.sites.len() {
            self.sites.push(Site {
                process: index,
                call,
                phase: *phase,
                stack: stacks.get(enter.stack),
                in_callback: enter.origin.callback,
                calls: 0,
                points: Vec::new(),
                last: point,
                neighbourhoods: Vec::new(),
            });
        }
        let own = &mut self.sites[site];
        (own.calls, own.last) = (own.calls + 1, point);
        if own.points.is_empty() || self.exhaustive && own.points.len() < MAX_POINTS {
            own.points.push(point);
        }
        if let Some((before, previous, its_point)) = thread.history.filter(|_| !self.exhaustive) {
            self.sites[previous].note_neighbours(its_point, (before, site));
        }
        thread.history = Some((thread.history.map_or(usize::MAX, |it| it.1), site, point));
    }
}

impl Site {
    fn note_neighbours(&mut self, point: Point, neighbours: (usize, usize)) {
        if self.neighbourhoods.len() < MAX_NEIGHBOURHOODS
            && !self.neighbourhoods.contains(&neighbours)
        {
            self.neighbourhoods.push(neighbours);
            self.points.extend((!self.points.contains(&point)).then_some(point));
        }
    }
}

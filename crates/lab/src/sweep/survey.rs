//! Finds the places where a fault could strike, in a run with none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuexit_calls::fault::Thread;
use cuexit_calls::{Call, Event, Notice, Phase, StackId, ThreadId};
use cuexit_check::{FinishedCall, Stack, Stacks};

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
    /// Among the calls of its name, in its thread, in all but the main one, and in all. Each starts
    /// again when exit begins.
    pub in_thread: u64,
    pub in_others: u64,
    pub in_process: u64,
}

/// The calls that one stack made in one phase.
pub struct Site {
    pub process: usize,
    pub call: Call,
    pub phase: Phase,
    pub stack: Arc<Stack>,
    pub in_callback: bool,
    pub precedes_release: bool,
    pub calls: u64,
    /// The first call, then one for each new pair of the sites before and after it.
    pub points: Vec<Point>,
    pub last: Point,
    /// How many calls the run had made by then.
    pub last_at: u64,
    neighbourhoods: Vec<(usize, usize)>,
}

#[derive(Default)]
pub struct Process {
    phase: Phase,
    /// The sites of each thread's last two calls, and the point of the last.
    histories: HashMap<ThreadId, Option<(usize, usize, Point)>>,
    /// By the call's name, its thread, and whether exit had begun.
    counts: HashMap<(&'static str, Option<Thread>, bool), u64>,
    sites: HashMap<(Call, Phase, StackId), usize>,
    /// The number of each thread that has yet to be joined.
    pthreads: HashMap<u64, u32>,
    /// The threads that were joined before exit, by number.
    pub joined: HashSet<u32>,
    pub caught_signals: Vec<i32>,
}

impl Process {
    pub fn has_several_threads(&self) -> bool {
        self.histories.len() > 1
    }
}

#[derive(Default)]
pub struct Survey {
    pub exhaustive: bool,
    pub processes: Vec<Process>,
    pub calls: u64,
    /// In the order of their first calls.
    pub sites: Vec<Site>,
    /// There were too many stacks to keep, so some sites cannot be told apart.
    pub lost_stacks: bool,
}

impl Survey {
    fn process(&mut self, index: usize) -> &mut Process {
        if self.processes.len() <= index {
            self.processes.resize_with(index + 1, Process::default);
        }
        &mut self.processes[index]
    }
}

impl Observer for Survey {
    fn event(&mut self, index: usize, event: &Event<'_>) {
        let process = self.process(index);
        match *event {
            Event::Thread { thread, number, pthread } => {
                process.histories.insert(thread, None);
                process.pthreads.insert(pthread, number);
            }
            Event::Joined { pthread } if process.phase == Phase::Running => {
                process.joined.extend(process.pthreads.remove(&pthread))
            }
            Event::Phase { phase, .. } => process.phase = phase,
            Event::Notice { notice: Notice::Catches, ref text } => {
                process.caught_signals.extend(text.parse::<i32>())
            }
            _ => {}
        }
    }

    fn call(&mut self, index: usize, finished: &FinishedCall, stacks: &Stacks) {
        let Some(Process { histories, counts, sites, .. }) = self.processes.get_mut(index) else {
            return;
        };
        let (call, thread, phase) = (finished.call, finished.thread_number, finished.site.phase);
        let mut count = |thread| {
            let count = counts.entry((call.name(), thread, phase > Phase::Running)).or_default();
            *count += 1;
            *count
        };
        let point = Point {
            thread,
            in_thread: count(Some(Thread::Number(thread))),
            in_others: if thread == 0 { 0 } else { count(Some(Thread::NotMain)) },
            in_process: count(None),
        };

        // What a library does for a call, or to put itself away, is not the program's to get right.
        let is_librarys = finished.nested || finished.is_cudart_housekeeping();
        if is_librarys || call.action().is_release() && !call.releases(&finished.inputs) {
            return;
        }
        let history = histories.entry(finished.site.thread).or_default();
        let site = *sites.entry((call, phase, finished.site.stack)).or_insert(self.sites.len());
        if site == self.sites.len() {
            self.lost_stacks |= stacks.is_full();
            self.sites.push(Site {
                process: index,
                call,
                phase,
                stack: stacks.get(finished.site.stack),
                in_callback: finished.origin.callback,
                precedes_release: false,
                calls: 0,
                points: Vec::new(),
                last: point,
                last_at: 0,
                neighbourhoods: Vec::new(),
            });
        }
        let own = &mut self.sites[site];
        self.calls += 1;
        (own.calls, own.last, own.last_at) = (own.calls + 1, point, self.calls);
        if own.points.is_empty() || self.exhaustive && own.points.len() < MAX_POINTS {
            own.points.push(point);
        }
        if let Some((before, previous, its_point)) = *history {
            self.sites[previous].precedes_release |= call.action().is_release();
            if !self.exhaustive {
                self.sites[previous].note_neighbours(its_point, (before, site));
            }
        }
        *history = Some((history.map_or(usize::MAX, |(_, previous, _)| previous), site, point));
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

//! The end of one process, laid out in lanes and rows for drawing.

use std::collections::HashMap;

use cuexit_calls::{Code, Kind, LEGACY_STREAM, PER_THREAD_STREAM, Phase};
use cuexit_check::Moment;
use cuexit_lab::{Diagnosis, ProcessReport, Run};
use serde::{Deserialize, Serialize};

/// The processes that are drawn, and the lanes of each kind in one drawing. Marked ones come first.
const MAX_PROCESSES: usize = 8;
const MAX_LANES: usize = 12;

#[derive(Serialize, Deserialize, Clone)]
pub struct Timeline {
    pub pid: u32,
    /// How many calls came before the first row.
    pub earlier: u64,
    pub lanes: Vec<Lane>,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "lowercase")]
pub enum LaneKind {
    Thread,
    Stream,
    Resource,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Lane {
    pub kind: LaneKind,
    pub label: String,
    /// The rows in which it was made and in which it died, if those are drawn.
    pub born: Option<usize>,
    pub died: Option<usize>,
    /// The rows that use it.
    pub rows: Vec<usize>,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Row {
    pub text: String,
    pub is_call: bool,
    pub failed: bool,
    /// The phase of exit that begins here.
    pub phase: Option<String>,
    /// The rules that it breaks.
    pub rules: Vec<String>,
    pub injected: bool,
}

#[derive(Default)]
struct Lanes {
    list: Vec<Lane>,
    /// The latest lane of each value, and the context that it dies with.
    latest: HashMap<(Option<Kind>, u64), (usize, Option<u64>)>,
}

impl Timeline {
    pub fn all(run: &Run, findings: &[Diagnosis]) -> Vec<Timeline> {
        let mut processes: Vec<_> = run.processes.iter().enumerate().collect();
        processes.sort_by_key(|(index, _)| findings.iter().all(|it| it.process != *index));
        processes.truncate(MAX_PROCESSES);
        processes.sort_by_key(|(index, _)| *index);
        let own = |index| findings.iter().filter(|it| it.process == index).collect::<Vec<_>>();
        processes.into_iter().map(|(index, process)| Timeline::of(process, &own(index))).collect()
    }

    fn of(process: &ProcessReport, findings: &[&Diagnosis]) -> Timeline {
        let (trace, mut lanes, mut rows, mut phase) =
            (&process.judgement.trace, Lanes::default(), Vec::new(), Phase::Running);
        for (row, moment) in trace.moments.iter().enumerate() {
            let is_here =
                |place| moment.call.is_some() && place == (moment.call, moment.phase, moment.nth);
            let broken = findings.iter().filter(|it| {
                it.offending_call().is_some_and(|it| is_here((it.call, it.phase, it.nth)))
            });
            let subject = lanes.add(moment, row, process.pid).unwrap_or_default();
            rows.push(Row {
                text: match (moment.call, moment.code) {
                    (None, _) => moment.text.as_deref().unwrap_or_default().trim().into(),
                    (Some(call), Some(code)) => {
                        format!("{}({subject}) \u{2192} {code}", call.name())
                    }
                    (Some(call), None) => format!("{}({subject}) never returned", call.name()),
                },
                is_call: moment.call.is_some(),
                failed: moment.call.is_some()
                    && !matches!(moment.code, Some(Code::SUCCESS | Code::NOT_READY)),
                phase: (moment.ended_in > phase).then(|| moment.ended_in.name().into()),
                rules: broken.map(|it| it.rule.id().into()).collect(),
                injected: process
                    .judgement
                    .injections
                    .iter()
                    .any(|(_, it)| is_here((it.call, it.phase, it.nth))),
            });
            phase = phase.max(moment.ended_in);
        }
        Timeline {
            pid: process.pid,
            earlier: trace.dropped,
            lanes: lanes.most_telling(&rows),
            rows,
        }
    }
}

impl Lanes {
    fn touch(
        &mut self,
        key: (Option<Kind>, u64),
        row: usize,
        is_new: bool,
        context: Option<u64>,
        label: impl FnOnce(usize) -> String,
    ) -> &mut Lane {
        if is_new || !self.latest.contains_key(&key) {
            let kind = key.0.map_or(LaneKind::Thread, |it| {
                if it == Kind::Stream { LaneKind::Stream } else { LaneKind::Resource }
            });
            let number = self.list.iter().filter(|it| it.kind == kind).count() + 1;
            self.latest.insert(key, (self.list.len(), context));
            self.list.push(Lane {
                kind,
                label: label(number),
                born: is_new.then_some(row),
                died: None,
                rows: Vec::new(),
            });
        }
        let lane = &mut self.list[self.latest[&key].0];
        lane.rows.push(row);
        lane
    }

    /// Returns the label of what the call is about.
    fn add(&mut self, moment: &Moment, row: usize, pid: u32) -> Option<String> {
        moment.call?;
        let thread = |number| {
            if moment.thread == pid { "main thread".into() } else { format!("thread {number}") }
        };
        self.touch((None, moment.thread.into()), row, false, None, thread);
        if let Some(stream) = moment.stream {
            self.touch((Some(Kind::Stream), stream), row, false, None, |number| match stream {
                LEGACY_STREAM => "default stream".into(),
                PER_THREAD_STREAM => "per-thread stream".into(),
                _ => format!("stream {number}"),
            });
        }
        let (kind, value) = moment.subject?;
        // One step may make several of these, on the way to what it names.
        let is_part = matches!(
            kind,
            Kind::Event | Kind::AddressRange | Kind::PhysicalMemory | Kind::MappedMemory
        );
        let label = |number| match moment.text.as_deref() {
            Some(name) if is_part => format!("{name} ({})", kind.noun()),
            Some(name) => name.into(),
            None => format!("{} {number}", kind.noun()),
        };
        let context = kind.dies_with_context().then_some(moment.context);
        let lane =
            self.touch((Some(kind.namespace()), value), row, moment.begins_life, context, label);
        lane.died = lane.died.or(moment.ends_life.then_some(row));
        let label = lane.label.clone();
        if moment.ends_life && kind == Kind::Context {
            for (index, _) in self.latest.values().filter(|(_, context)| *context == Some(value)) {
                self.list[*index].died.get_or_insert(row);
            }
        }
        Some(label)
    }

    fn most_telling(self, rows: &[Row]) -> Vec<Lane> {
        let mut lanes: Vec<_> = self.list.into_iter().enumerate().collect();
        let is_marked = |lane: &Lane| lane.rows.iter().any(|row| !rows[*row].rules.is_empty());
        lanes.sort_by_key(|(_, lane)| {
            std::cmp::Reverse((is_marked(lane), lane.rows.last().copied()))
        });
        let mut kept = HashMap::<LaneKind, usize>::new();
        lanes.retain(|(_, lane)| {
            *kept.entry(lane.kind).and_modify(|it| *it += 1).or_insert(1) <= MAX_LANES
        });
        lanes.sort_by_key(|(index, lane)| (lane.kind, *index));
        lanes.into_iter().map(|(_, lane)| lane).collect()
    }
}

//! loom models of the event log's rings.
//!
//! `log` is the shipped source file. This crate stands in for `std`, to give it loom's atomics.
//! `ci/loom-mutants` takes its guards out, and checks that a model then fails.

#![allow(dead_code, reason = "the models use a part of the file")]

extern crate self as std;
extern crate std as real_std;

pub use real_std::*;

pub mod sync {
    pub(crate) use crate::atomic;
}

mod atomic;
#[path = "../../crates/calls/src/log.rs"]
mod log;

use atomic::FILLER;
use atomic::Ordering::{Acquire, Release};
use log::{Memory, Order, Reader, Writer};

mod codec {
    pub trait Record: Copy {
        fn encode(&self, put: &mut impl FnMut(u64));
        fn most_words(&self) -> u64;
    }
}

type Operand = ();

/// A name, and then some words of filler.
#[derive(Clone, Copy)]
struct Note(u64, u64);

impl codec::Record for Note {
    fn encode(&self, put: &mut impl FnMut(u64)) {
        put(self.0);
        (0..self.1).for_each(|_| put(FILLER));
    }

    fn most_words(&self) -> u64 {
        1 + self.1
    }
}

struct Event<'a>(&'a u64);

impl<'a> Event<'a> {
    fn decode(words: &'a [u64], _: &mut Vec<Operand>) -> Option<Event<'a>> {
        words.first().map(Event)
    }
}

struct Log {
    memory: &'static Memory,
    writers: [Writer<'static>; 2],
}

impl Log {
    fn new() -> &'static Log {
        let words = iter::repeat_with(Default::default).take(size_of::<Memory>() / 8);
        let memory: &Memory = (&*words.collect::<Vec<_>>().leak()).try_into().unwrap();
        log::prepare(memory);
        Box::leak(Box::new(Log {
            memory,
            writers: [(); 2].map(|()| Writer::claim(memory).unwrap()),
        }))
    }

    fn write(&self, writer: usize, note: Note) {
        self.write_in(Order::AfterOthers, writer, note);
    }

    fn write_in(&self, order: Order, writer: usize, note: Note) {
        let wait = || {
            loom::thread::yield_now();
            true
        };
        self.writers[writer].write(note, order, wait).unwrap();
    }

    /// Reads once while `writers` run and once after, and gives the names that came.
    fn read_beside<const N: usize>(&self, writers: [loom::thread::JoinHandle<()>; N]) -> Vec<u64> {
        let (mut reader, mut names) = (Reader::default(), Vec::new());
        let mut drain = || {
            reader.drain(self.memory, |event| names.push(*event.0));
            assert!(!reader.is_damaged(), "a record was read that was not whole");
        };
        drain();
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        drain();
        names
    }
}

/// Runs `body` on a log that `set_up` has written to.
fn model(set_up: fn(&Log), body: fn(&'static Log)) {
    thread_local!(static LOG: &'static Log = Log::new());
    LOG.with(|log| set_up(log));
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        atomic::start_run();
        body(LOG.with(|log| *log));
    });
}

#[test]
fn a_record_against_the_reader() {
    model(
        |_| {},
        |log| {
            let writer =
                loom::thread::spawn(|| [1, 2].into_iter().for_each(|it| log.write(0, Note(it, 0))));
            assert_eq!(log.read_beside([writer]), [1, 2]);
        },
    );
}

/// One thread writes 1. Another writes 2 if it has seen that happen.
fn one_follows_another(log: &'static Log, first_order: Order) {
    let written = rc::Rc::new(loom::sync::atomic::AtomicBool::new(false));
    let first = loom::thread::spawn({
        let written = written.clone();
        move || {
            log.write_in(first_order, 0, Note(1, 0));
            written.store(true, Release);
        }
    });
    let second = loom::thread::spawn(move || {
        if written.load(Acquire) {
            log.write(1, Note(2, 0));
        }
    });
    let mut names = log.read_beside([first, second]);
    names.retain(|name| *name != 0);
    assert!(names == [1] || names == [1, 2], "out of order: {names:?}");
}

#[test]
fn a_follower_that_takes_a_turn() {
    model(|log| log.write(0, Note(0, 0)), |log| one_follows_another(log, Order::AfterOthers));
}

#[test]
fn a_follower_that_has_the_last_turn() {
    let set_up = |log: &Log| (0..2).for_each(|writer| log.write(writer, Note(0, 0)));
    model(set_up, |log| one_follows_another(log, Order::AfterOwn));
}

#[test]
fn a_full_ring_against_the_reader() {
    const CAPACITY: u64 = 1 << 16;
    // With their headers and names, these take every word.
    let fill =
        |log: &Log| [Note(1, 0), Note(2, CAPACITY - 4)].into_iter().for_each(|it| log.write(0, it));
    model(fill, |log| {
        let writer = loom::thread::spawn(|| log.write(0, Note(3, 0)));
        assert_eq!(log.read_beside([writer]), [1, 2, 3], "a record was lost");
    });
}

//! loom models of the crate's concurrent parts.
//!
//! The modules below are the shipped source files, compiled against loom's types.
//! `ci/loom-mutants` takes the guard out of each and checks that its model then fails.

#![allow(dead_code, reason = "the models use a part of each file")]

#[path = "../../src/arena/mod.rs"]
mod arena;
#[path = "../../src/buffer.rs"]
mod buffer;
#[path = "../../src/gate.rs"]
mod gate;
mod streams;
mod sync;
#[path = "../../src/registry/table.rs"]
mod table;

use std::convert::Infallible;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use loom::cell::UnsafeCell;
use loom::thread;
// `buffer` looks for these at the top of its crate.
use streams::{Error, Result, Stream, driver, exit, graph, queue};
use sync::{Arc, AtomicUsize, Mutex, lock};

#[test]
fn last_drop_against_lookup() {
    /// Counts how many are loaded.
    struct Library(Arc<AtomicUsize>);
    impl Drop for Library {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }

    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let (table, loaded) = (Arc::new(table::Table::default()), Arc::new(AtomicUsize::new(0)));
        let look_up = {
            let (table, loaded) = (table.clone(), loaded.clone());
            move || {
                let load = || {
                    Ok::<_, Infallible>(Library(loaded.clone()))
                        .inspect(|_| _ = loaded.fetch_add(1, SeqCst))
                };
                table.get_or_make("kernels", load).unwrap()
            }
        };
        let last_user = look_up();
        let (dropper, other) =
            (thread::spawn(move || drop(last_user)), thread::spawn(look_up.clone()));
        let (mine, theirs) = (look_up(), other.join().unwrap());
        dropper.join().unwrap();

        assert!(Arc::ptr_eq(&mine, &theirs), "two users of one name got different modules");
        assert_eq!(loaded.load(SeqCst), 1, "a module in use must be loaded, and no other");
        drop((mine, theirs));
        assert_eq!(loaded.load(SeqCst), 0, "the table kept a module loaded");
    });
}

#[test]
fn shutdown_against_a_call_in_flight() {
    loom::model(|| {
        // loom also fails the model if a call and the shutdown touch the cell unordered.
        let shared = std::rc::Rc::new((gate::Gate(AtomicUsize::new(0)), UnsafeCell::new(true)));
        let caller = thread::spawn({
            let shared = shared.clone();
            move || {
                let (gate, driver_is_alive) = &*shared;
                for _ in 0..2 {
                    if let Some(_pass) = gate.enter() {
                        // SAFETY: loom checks this access.
                        let alive = driver_is_alive.with(|alive| unsafe { *alive });
                        assert!(alive, "a call came after shutdown");
                    }
                }
            }
        });
        let (gate, driver_is_alive) = &*shared;
        gate.close(|| {
            thread::yield_now();
            true
        });
        // SAFETY: loom checks this access.
        driver_is_alive.with_mut(|alive| unsafe { *alive = false });
        caller.join().unwrap();
    });
}

#[test]
fn shutdown_gives_up_on_a_stuck_call() {
    static GAVE_UP: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    loom::model(|| {
        // The first call returns only when the driver has gone, which is when this is unlocked.
        let shared = std::rc::Rc::new((gate::Gate(AtomicUsize::new(0)), Mutex::new(())));
        let (gate, driver) = &*shared;
        let (alive, has_timed_out) = (lock(driver), Arc::new(AtomicUsize::new(0)));
        let caller = thread::spawn({
            let (shared, has_timed_out) = (shared.clone(), has_timed_out.clone());
            move || {
                let (gate, driver) = &*shared;
                let Some(pass) = gate.enter() else { return };
                let is_in_time = pass.is_valid() || has_timed_out.fetch_add(0, SeqCst) == 1;
                assert!(is_in_time, "a call was refused while shutdown still waited for it");
                drop(lock(driver));
                GAVE_UP.store(true, SeqCst);
                assert!(!pass.is_valid(), "a second call came after shutdown gave up");
            }
        });
        let mut polls = 0;
        gate.close(|| {
            polls += 1;
            assert!(polls <= 2, "shutdown waited past its limit");
            has_timed_out.fetch_add(usize::from(polls == 2), SeqCst);
            polls < 2
        });
        drop(alive);
        assert!(gate.enter().is_none(), "the gate opened again");
        caller.join().unwrap();
    });
    assert!(GAVE_UP.load(SeqCst), "no call was ever stuck, so nothing was tested");
}

/// Two threads read one buffer on these streams, and its home stream, 0, then writes and frees it.
fn read_on_two_threads(readers: [usize; 2]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let streams = Stream::several(3);
        let home = &streams[0];
        let mut buffer = std::rc::Rc::new(home.alloc());
        let [theirs, mine] = readers.map(|reader| {
            let (buffer, stream) = (buffer.clone(), streams[reader].clone());
            move || {
                buffer.read_on(&stream).unwrap();
                assert!(stream.waits_for(0), "a read was queued ahead of the write");
            }
        });
        let other = thread::spawn(theirs);
        mine();
        other.join().unwrap();
        drop(mine);

        std::rc::Rc::get_mut(&mut buffer).unwrap().write_on(home).unwrap();
        assert!(readers.iter().all(|it| home.waits_for(*it)), "a write was queued ahead of a read");
        drop(buffer);
        let mut visitors = Vec::from(readers);
        visitors.dedup();
        assert_eq!(home.device().frees(), [visitors], "a block is freed once, with its visitors");
    });
}

#[test]
fn first_reads_on_two_streams() {
    read_on_two_threads([1, 2]);
}

#[test]
fn first_reads_on_one_stream() {
    read_on_two_threads([1, 1]);
}

/// How much work a stream has queued, and how much of the other stream's it waits for.
#[derive(Default)]
struct Work {
    queued: AtomicUsize,
    waits_for: AtomicUsize,
}

/// Hands out fresh addresses, and orders streams as an event would.
struct Driver(u64);

impl arena::Backend for Driver {
    type Stream = Work;
    type Error = Infallible;

    fn order(&mut self, from: &Work, to: &Work) -> Result<bool, Infallible> {
        to.waits_for.store(from.queued.fetch_add(0, SeqCst), SeqCst);
        Ok(true)
    }

    fn drain(&mut self, _: &Work) -> Result<bool, Infallible> {
        Ok(false)
    }

    fn grow(
        &mut self,
        len: u64,
        _: &mut dyn FnMut(u64) -> u64,
    ) -> Result<Option<Range<u64>>, Infallible> {
        self.0 += len;
        Ok(Some(self.0 - len..self.0))
    }

    fn shrink(&mut self, _: &mut Vec<Range<u64>>) -> Result<(), Infallible> {
        Ok(())
    }

    fn reserved(&self) -> u64 {
        self.0
    }
}

#[test]
fn cross_thread_free_against_allocation() {
    const LEN: u64 = 1024;
    static REUSED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    loom::model(|| {
        let (mut arena, mut driver) = (arena::Arena::default(), Driver(0));
        let [a, b] = [(); 2].map(|()| arena.lane(|_| false, Work::default));
        // Stream a has a block to spare, so b will come for one.
        let [spare, busy] =
            [(); 2].map(|()| arena.allocate(&mut driver, &a, LEN).unwrap().unwrap());
        a.free(spare);

        let freer = thread::spawn({
            let a = a.clone();
            move || {
                a.stream.queued.fetch_add(1, SeqCst);
                a.free(busy);
            }
        });
        let arena = Mutex::new(arena);
        let got = [(); 2].map(|()| {
            b.allocate(LEN)
                .or_else(|| lock(&arena).allocate(&mut driver, &b, LEN).unwrap())
                .unwrap()
        });
        assert_ne!(got[0].address, got[1].address);
        if got.iter().any(|block| block.address == busy.address) {
            REUSED.store(true, SeqCst);
            assert_eq!(
                b.stream.waits_for.load(SeqCst),
                1,
                "b got a block without waiting for a's work on it"
            );
        }
        freer.join().unwrap();
    });
    assert!(REUSED.load(SeqCst), "the block never changed streams, so nothing was tested");
}

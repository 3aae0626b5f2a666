//! Spreading work over threads, and over machines.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use crate::signals;

/// Does the items in order on `jobs` threads, and hands each result to `done` with its index as it
/// comes. No more are started after an interrupt, or once `work` has returned None.
pub fn in_parallel<'a, T: Sync, R: Send>(
    items: &'a [T],
    jobs: usize,
    work: impl Fn(&'a T) -> Option<R> + Sync,
    mut done: impl FnMut(usize, R),
) {
    let (next, (sender, receiver)) = (AtomicUsize::new(0), mpsc::sync_channel(jobs));
    std::thread::scope(|threads| {
        for sender in vec![sender; jobs.min(items.len())] {
            let (next, work) = (&next, &work);
            threads.spawn(move || {
                while signals::interrupted_by().is_none()
                    && let index = next.fetch_add(1, Ordering::Relaxed)
                    && let Some(result) = items.get(index).and_then(work)
                {
                    let _ = sender.send((index, result));
                }
            });
        }
        receiver.into_iter().for_each(|(index, result)| done(index, result));
    });
}

/// Part `K/N` of some work: every Nth item, from the Kth.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Partition {
    pub part: usize,
    pub of: usize,
}

impl Partition {
    pub const WHOLE: Partition = Partition { part: 1, of: 1 };

    pub fn has(self, index: usize) -> bool {
        index % self.of == self.part - 1
    }
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/').map(|(part, of)| (part.parse(), of.parse())) {
            Some((Ok(part), Ok(of))) if (1..=of).contains(&part) => Ok(Partition { part, of }),
            _ => Err("write it as K/N, with K from 1 to N"),
        }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.part, self.of)
    }
}

//! Asks the driver whether a release broke a stream capture, which its result need not show.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use cuexit_calls::{Action, Arg, Call, Code, Kind, PER_THREAD_STREAM};

use crate::forward::Forward;
use crate::open_call::OpenCall;
use crate::{backend, guard};

const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;

#[derive(Default)]
pub struct Captures {
    any: AtomicBool,
    /// The streams on which captures began. Held during a query, so that none is destroyed in it.
    streams: Mutex<Vec<u64>>,
}

/// A `CUstreamCaptureStatus`.
pub fn status(stream: u64) -> u32 {
    let mut status = 0u32;
    // SAFETY: the call takes a stream and a pointer to a status.
    unsafe { backend::get().ask(Call::cuStreamIsCapturing, [stream, &raw mut status as u64]) };
    status
}

impl Captures {
    fn streams(&self) -> MutexGuard<'_, Vec<u64>> {
        guard::lock(&self.streams)
    }

    pub fn begin_or_end<const ID: u16>(&self, call: &mut OpenCall<'_, ID>) -> Code {
        let (code, stream) = (call.run(), call.forward.words[0]);
        let mut streams = self.streams();
        streams.retain(|it| *it != stream);
        // Another thread's default stream has no name that could be asked about.
        if call.forward.row().action == Action::BeginCapture
            && code.is_ok()
            && stream > PER_THREAD_STREAM
        {
            streams.push(stream);
        }
        self.any.store(!streams.is_empty(), Ordering::Relaxed);
        code
    }

    /// The captures that are intact so far.
    #[inline(always)]
    pub fn before_release<const ID: u16>(&self, forward: &Forward<'_, ID>) -> Vec<u64> {
        if !self.any.load(Ordering::Relaxed) {
            return Vec::new();
        }
        let mut streams = self.streams();
        match forward.row().args {
            [Arg::Use(Kind::Stream)] => streams.retain(|it| *it != forward.words[0]),
            // The streams may die with the context.
            [Arg::Use(Kind::Context | Kind::GreenContext) | Arg::Number] => streams.clear(),
            _ => {}
        }
        streams.iter().copied().filter(|stream| status(*stream) == ACTIVE).collect()
    }

    pub fn any_broken(&self, intact_before: &[u64]) -> bool {
        !intact_before.is_empty()
            && self
                .streams()
                .iter()
                .any(|it| intact_before.contains(it) && status(*it) == INVALIDATED)
    }
}

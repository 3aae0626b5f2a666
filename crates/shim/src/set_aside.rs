//! Keeps a dead context's values from being handed out again.
//!
//! A new context reuses an old one's addresses, so a stale free would look like a fresh one. When
//! the driver hands out such a value, the shim keeps that resource for itself and asks again.

use std::sync::Mutex;

use cuexit_calls::{Call, Code, Event, Kind};

use crate::backend;
use crate::guard::lock;
use crate::open_call::OpenCall;

const MAX_RESOURCES: usize = 1 << 16;
/// Past this the shim keeps only the addresses of memory, by reserving them.
const MAX_BYTES: u64 = 256 << 20;
const GRANULARITY: u64 = 2 << 20;

#[derive(Default)]
pub struct SetAside(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// The context and size of each resource.
    resources: Vec<(u64, u64)>,
    bytes: u64,
}

impl SetAside {
    pub fn context_died(&self, context: u64) {
        let Kept { resources, bytes } = &mut *lock(&self.0);
        *bytes -=
            resources.extract_if(.., |(owner, _)| *owner == context).map(|it| it.1).sum::<u64>();
    }

    /// Makes the call again, if the value that it gave can be kept. Returns the program's status, and
    /// whether the value was kept.
    #[cold]
    pub fn ask_again<const ID: u16>(
        &self,
        call: &mut OpenCall<'_, ID>,
        context: u64,
    ) -> (Code, bool) {
        let Some((kind, value)) = call.handed_out() else { return (Code::SUCCESS, false) };
        let bytes = call.bytes().unwrap_or(0);
        let has_room = {
            let kept = lock(&self.0);
            kept.resources.len() < MAX_RESOURCES && kept.bytes.saturating_add(bytes) <= MAX_BYTES
        };
        let (status, is_kept) = if has_room && call.run().is_ok() {
            let mut kept = lock(&self.0);
            kept.resources.push((context, bytes));
            kept.bytes += bytes;
            (Code::SUCCESS, true)
        } else if kind.is_memory() && backend::is_real() {
            let is_reserved = keep_only_addresses(kind, value, bytes);
            call.operands.outputs.clear();
            (call.run(), is_reserved)
        } else {
            // SAFETY: the first attempt wrote this very value through this pointer.
            unsafe { (call.forward.words[0] as *mut u64).write_unaligned(value) };
            (Code::SUCCESS, false)
        };
        if is_kept {
            call.thread.process.log(&Event::SetAside { kind, value });
        }
        (status, is_kept)
    }
}

/// Frees the memory, and returns whether its addresses could then be reserved.
fn keep_only_addresses(kind: Kind, start: u64, bytes: u64) -> bool {
    let free = if kind == Kind::PinnedMemory { Call::cuMemFreeHost } else { Call::cuMemFree_v2 };
    let (mut reserved, len) = (0u64, bytes.next_multiple_of(GRANULARITY));
    // SAFETY: the program has not seen this memory, and the pointer is to a local.
    unsafe {
        backend::get().ask(free, [start]);
        backend::get().ask(Call::cuMemAddressReserve, [&raw mut reserved as u64, len, 0, start]);
        if ![0, start].contains(&reserved) {
            backend::get().ask(Call::cuMemAddressFree, [reserved, len]);
        }
    }
    reserved == start
}

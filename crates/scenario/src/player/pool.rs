//! A caching pool of the kind that frameworks write: no stream tags, and borrowers that keep a
//! bare pointer to it.

use std::num::NonZeroUsize;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect};

use super::Played;

const PAGE: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// The address of a list of idle blocks, which has a page to itself. The page goes when the pool
/// dies, so a later use faults every time, and not only when the heap has reused it.
#[derive(Clone, Copy)]
pub struct Pool(usize);

type Idle = Vec<(u64, usize)>;

impl Pool {
    pub fn new() -> Played<Pool> {
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: a fresh page, large enough for the list.
        unsafe {
            let page = mmap_anonymous(None, PAGE, access, MapFlags::MAP_PRIVATE)
                .map_err(|error| error.to_string())?;
            page.cast::<Idle>().write(Idle::new());
            Ok(Pool(page.as_ptr() as usize))
        }
    }

    fn with_idle<T>(self, work: impl FnOnce(&mut Idle) -> T) -> T {
        // SAFETY: steps never run at the same time. If the pool is dead this faults, which is the
        // use-after-free that a scenario is there to show.
        work(std::hint::black_box(unsafe { &mut *(self.0 as *mut Idle) }))
    }

    pub fn take(self, bytes: usize) -> Option<u64> {
        self.with_idle(|idle| Some(idle.remove(idle.iter().position(|(_, len)| *len == bytes)?).0))
    }

    pub fn give_back(self, address: u64, bytes: usize) {
        self.with_idle(|idle| idle.push((address, bytes)));
    }

    /// Returns the idle blocks, for the caller to free.
    pub fn destroy(self) -> Vec<u64> {
        let idle = self.with_idle(std::mem::take);
        if let Some(page) = std::ptr::NonNull::new(self.0 as *mut _) {
            // SAFETY: the pool's own page. It stays reserved, so that nothing else moves in.
            let _ = unsafe { mprotect(page, PAGE.get(), ProtFlags::PROT_NONE) };
        }
        idle.into_iter().map(|(address, _)| address).collect()
    }
}

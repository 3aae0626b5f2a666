//! Each kind of memory, through bare driver calls.

use cudarc::driver::sys;

use super::driver::call;
use super::pool::Pool;
use super::{Played, log};
use crate::format::MemoryKind;

const GRANULARITY: usize = 2 << 20;

#[derive(Clone, Copy)]
pub struct Memory {
    pub address: u64,
    pub bytes: usize,
    pub kind: MemoryKind,
    pub pool: Option<Pool>,
    /// For stream-ordered memory.
    pub stream: usize,
}

impl Memory {
    /// Fills in the address.
    pub fn allocate(mut self, name: &str) -> Played<Memory> {
        let (address, bytes) = (&mut self.address, self.bytes);
        if let Some(cached) = self.pool.and_then(|pool| pool.take(bytes)) {
            log::name_address(name, cached);
            return Ok(Memory { address: cached, ..self });
        }
        match self.kind {
            MemoryKind::Device => call!(cuMemAlloc_v2(address, bytes)),
            MemoryKind::Pinned => {
                call!(cuMemAllocHost_v2(std::ptr::from_mut(address).cast(), bytes))
            }
            MemoryKind::Managed => call!(cuMemAllocManaged(address, bytes, 1)),
            MemoryKind::StreamOrdered => call!(cuMemAllocAsync(address, bytes, self.stream as _)),
            MemoryKind::Mapped => map(address, bytes.next_multiple_of(GRANULARITY))
                .map(|()| log::name_address(name, *address)),
        }
        .map(|()| self)
    }

    pub fn release(self) -> Played {
        let Memory { address, bytes, kind, pool, stream } = self;
        if let Some(pool) = pool {
            pool.give_back(address, bytes);
            return Ok(());
        }
        match kind {
            MemoryKind::Device | MemoryKind::Managed => call!(cuMemFree_v2(address)),
            MemoryKind::Pinned => call!(cuMemFreeHost(address as _)),
            MemoryKind::StreamOrdered => call!(cuMemFreeAsync(address, stream as _)),
            MemoryKind::Mapped => call!(cuMemUnmap(address, bytes.next_multiple_of(GRANULARITY))),
        }
    }
}

fn map(address: &mut u64, bytes: usize) -> Played {
    let (mut device, mut physical) = (0, 0);
    call!(cuCtxGetDevice(&mut device))?;
    // Pinned memory on the device, and access to it for reading and writing.
    let (properties, access) = ([1, 1 | (device as u64) << 32, 0, 0], [1, device, 3]);
    call!(cuMemAddressReserve(address, bytes, 0, 0, 0))?;
    call!(cuMemCreate(
        &mut physical,
        bytes,
        properties.as_ptr().cast::<sys::CUmemAllocationProp>(),
        0
    ))?;
    call!(cuMemMap(*address, bytes, 0, physical, 0))?;
    call!(cuMemRelease(physical))?;
    call!(cuMemSetAccess(*address, bytes, access.as_ptr().cast(), 1))
}

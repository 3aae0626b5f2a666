//! Memory and events that are shared between processes.

use cuexit_calls::{Code, Kind};

use crate::abi::{FromWord, In, Out};
use crate::address_space::{Allocation, Backing};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::pages::{Address, Pages};

/// A `CUipcMemHandle` or a `CUipcEventHandle`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shared(Address, [u64; 5]);

/// Opening the same memory again in a context gives the same address, and needs one more close.
pub struct Import {
    source: Address,
    owner: Owner,
    opens: u32,
}

impl Shared {
    fn open(self) -> Result<Pages, Stop> {
        require(self.0.pid != u64::from(std::process::id()), Code::INVALID_CONTEXT)?;
        Pages::open(self.0)
    }
}

/// The handle is passed by value, which puts it on the stack, after the six registers.
fn handle_among(words: &[u64; 16]) -> Result<Shared, Stop> {
    In::from_word(words[6..].as_ptr() as u64).get()
}

impl Driver {
    fn share(&self, address: u64) -> Result<Shared, Stop> {
        match self.memory.containing(address) {
            Some((_, Allocation { backing: Backing::Own(pages), .. })) => {
                Ok(Shared(pages.share()?, [0; 5]))
            }
            _ => Err(Code::INVALID_VALUE.into()),
        }
    }

    fn add_import(&mut self, pages: Pages) -> Result<u64, Stop> {
        let (owner, len) = (self.current()?, pages.len());
        let address = self.memory.take_addresses(len)?;
        let import = Allocation::new(
            Kind::ImportedMemory,
            len,
            self.device_of(owner),
            Some(owner),
            Backing::Own(pages),
        );
        self.memory.allocations.insert(address, import);
        Ok(address)
    }
}

pub fn export_memory(driver: &mut Driver, out: Out<Shared>, address: u64) -> Outcome {
    driver.current()?;
    let plain = driver.memory.containing(address).is_some_and(|(_, it)| it.kind == Kind::Memory);
    require(plain, Code::INVALID_VALUE)?;
    out.set(driver.share(address)?)
}

pub fn import_memory(driver: &mut Driver, words: &[u64; 16]) -> Outcome {
    let (out, handle) = (Out::from_word(words[0]), handle_among(words)?);
    let (owner, pages) = (driver.current()?, handle.open()?);
    let is_same = |import: &Import| import.source == handle.0 && import.owner == owner;
    let known =
        driver.imports.iter().find(|(_, import)| is_same(import)).map(|(address, _)| *address);
    let address = known.map_or_else(|| driver.add_import(pages), Ok)?;
    driver.imports.entry(address).or_insert(Import { source: handle.0, owner, opens: 0 }).opens +=
        1;
    out.set(address)
}

pub fn close_memory(driver: &mut Driver, address: u64) -> Outcome {
    driver.check_current_if_any()?;
    if let Some(import) = driver.imports.get_mut(&address).filter(|import| import.opens > 1) {
        import.opens -= 1;
        return Ok(());
    }
    driver.free_now(address, &[Kind::ImportedMemory], Code::INVALID_VALUE)
}

pub fn export_event(driver: &mut Driver, out: Out<Shared>, event: Handle) -> Outcome {
    out.set(driver.share(driver.event(event)?.counters.ok_or(Code::INVALID_HANDLE)?)?)
}

pub fn import_event(driver: &mut Driver, words: &[u64; 16]) -> Outcome {
    let (out, handle) = (Out::from_word(words[0]), handle_among(words)?);
    let counters = driver.add_import(handle.open()?)?;
    driver.add_event(out, false, Some(counters))
}

//! Everything that the simulated driver knows.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use cuexit_calls::settings::SimSettings;
use cuexit_calls::{Call, Code};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::address_space::AddressSpace;
use crate::api::array::Array;
use crate::api::capture::{Capture, CaptureMode};
use crate::api::context::Context;
use crate::api::device::Device;
use crate::api::event::Event;
use crate::api::function::Function;
use crate::api::graph::Graph;
use crate::api::ipc::Import;
use crate::api::module::Module;
use crate::api::pool::Pool;
use crate::api::resource::Share;
use crate::api::user_object::UserObject;
use crate::api::virtual_memory::VirtualMemory;
use crate::host_thread::HostThread;
use crate::queue::Stream;

pub type Handle = u64;
pub type Table<T> = FxHashMap<Handle, T>;
pub type Outcome = Result<(), Stop>;

/// Why a handler did not succeed.
#[derive(Debug)]
pub enum Stop {
    Code(Code),
    /// It must wait for a host callback. The call starts over afterwards, so a handler waits
    /// before it changes anything.
    Blocked,
    /// Completes "the simulator does not model CALL ...".
    NotModelled(String),
}

impl From<Code> for Stop {
    fn from(code: Code) -> Stop {
        Stop::Code(code)
    }
}

pub fn require(condition: bool, otherwise: Code) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}

/// One life of a context. A primary context keeps its handle from life to life.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Owner {
    pub context: Handle,
    pub life: u32,
}

pub struct Driver {
    pub settings: SimSettings,
    /// The call being served, or its legacy twin.
    pub call: Call,
    /// Whether the null stream means the per-thread default stream in that call.
    pub call_is_per_thread: bool,
    pub devices: Vec<Device>,
    pub contexts: Table<Context>,
    pub memory: AddressSpace,
    pub virtual_memory: VirtualMemory,
    pub pools: Table<Pool>,
    pub arrays: Table<Array>,
    /// Memory of other processes, by its address in this one.
    pub imports: Table<Import>,
    pub resource_descriptors: Table<Share>,
    pub streams: Table<Stream>,
    /// Those with work that has not run.
    pub busy_streams: FxHashSet<Handle>,
    pub events: Table<Event>,
    /// Modules and libraries.
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub captures: Table<Capture>,
    /// The size and device of memory whose graph has yet to run, by address. Only captures can name it.
    pub unlaunched_memory: Table<(u64, usize)>,
    /// Graphs and executable graphs.
    pub graphs: Table<Graph>,
    /// The graph of each node.
    pub nodes: Table<Handle>,
    pub user_objects: Table<UserObject>,
    pub host_thread: HostThread,
    pub skipped_a_kernel: bool,
    serial: u64,
}

impl Driver {
    pub fn new(settings: SimSettings) -> Driver {
        let mut driver = Driver {
            settings,
            call: Call::cuInit,
            call_is_per_thread: false,
            devices: Vec::new(),
            contexts: Table::default(),
            memory: AddressSpace::new(),
            virtual_memory: VirtualMemory::default(),
            pools: Table::default(),
            arrays: Table::default(),
            imports: Table::default(),
            resource_descriptors: Table::default(),
            streams: Table::default(),
            busy_streams: FxHashSet::default(),
            events: Table::default(),
            modules: Table::default(),
            functions: Table::default(),
            captures: Table::default(),
            unlaunched_memory: Table::default(),
            graphs: Table::default(),
            nodes: Table::default(),
            user_objects: Table::default(),
            host_thread: HostThread::default(),
            skipped_a_kernel: false,
            serial: 0,
        };
        (0..settings.devices).for_each(|_| driver.add_device());
        driver
    }

    /// A number above every earlier one.
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// A value that no handle has had, and that points at nothing.
    pub fn new_handle(&mut self) -> Handle {
        0x1800_0000_0000 + self.next_serial() * 16
    }
}

#[derive(Default)]
pub struct ThreadState {
    pub contexts: Vec<Handle>,
    pub capture_mode: CaptureMode,
    pub in_callback: bool,
}

/// The calling thread's state. It has no destructor, since the program's destructors need it.
pub fn thread<R>(with: impl FnOnce(&mut ThreadState) -> R) -> R {
    thread_local! {
        static STATE: RefCell<ManuallyDrop<ThreadState>> = RefCell::default();
    }
    STATE.with_borrow_mut(|state| with(state))
}

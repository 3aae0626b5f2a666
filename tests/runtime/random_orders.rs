//! Seeded random orders of creation, use, drop and fault, on the simulator.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Mutex;

use cudarc::driver::CudaContext;
use cuexit_runtime::{Buffer, Device, Error, Kernel, Registry, Result, Stream, Workspace};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rstest::rstest;

use crate::{STORE_PTX, in_child, store};

type Handle = Box<dyn Any + Send>;

static MODULES: Registry = Registry::new();
static BEFORE_SHUTDOWN: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
static AFTER_SHUTDOWN: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
thread_local! {
    static AT_THREAD_EXIT: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
struct Held {
    devices: Vec<Device>,
    streams: Vec<Stream>,
    kernels: Vec<Kernel>,
    workspaces: Vec<Workspace>,
    /// Each with its address, and the byte that it is full of.
    buffers: Vec<(Buffer, u64, u8)>,
}

fn choose<T>(list: &[T], pick: usize) -> Option<&T> {
    list.get(pick.checked_rem(list.len())?)
}

fn take<T>(list: &mut Vec<T>, pick: usize) -> Option<T> {
    Some(list.swap_remove(pick.checked_rem(list.len())?))
}

impl Held {
    fn step(&mut self, action: u8, pick: usize, size: usize) -> Result<()> {
        let Some(stream) = choose(&self.streams, pick / 7).cloned().filter(|_| action >= 4) else {
            return self.add_stream(pick);
        };
        match action {
            4..=29 => self.add_buffer(&stream, size, pick as u8)?,
            30..=33 => self.workspaces.push(Workspace::borrow(&stream, size)?),
            34..=35 => {
                self.kernels.push(MODULES.get_or_load("store", STORE_PTX)?.kernel("cuexit_store")?)
            }
            36..=37 => stream.device().empty_cache()?,
            38..=59 => self.use_buffer(&stream, pick, size)?,
            60 if size.is_multiple_of(4) => choose(&self.kernels, pick)
                .map_or(Ok(()), |kernel| store(kernel, &stream, None, 0))?,
            _ => self.drop_one(pick, size),
        }
        Ok(())
    }

    fn add_stream(&mut self, pick: usize) -> Result<()> {
        if self.devices.is_empty() || pick.is_multiple_of(5) {
            self.devices.push(Device::new(&CudaContext::new_non_primary(pick % 2, 0).unwrap())?);
        }
        let device = &self.devices[pick % self.devices.len()];
        let stream = if pick.is_multiple_of(3) {
            Ok(device.context().default_stream())
        } else {
            device.context().new_stream()
        };
        self.streams.extend(stream.ok().map(|stream| device.stream(&stream)).transpose()?);
        Ok(())
    }

    fn add_buffer(&mut self, stream: &Stream, size: usize, byte: u8) -> Result<()> {
        let mut buffer = stream.alloc(size)?;
        let start = buffer.write_on(stream)?;
        let overlaps = |(other, at, _): &(Buffer, u64, u8)| {
            start < at + other.len() as u64 && *at < start + size as u64
        };
        assert!(!self.buffers.iter().any(overlaps), "two live buffers overlap");
        stream.fill(&mut buffer, byte)?;
        self.buffers.push((buffer, start, byte));
        Ok(())
    }

    fn use_buffer(&mut self, stream: &Stream, pick: usize, size: usize) -> Result<()> {
        let count = self.buffers.len();
        let Some((buffer, _, byte)) = self.buffers.get_mut(pick % count.max(1)) else {
            return Ok(());
        };
        match (size % 4, choose(&self.kernels, pick)) {
            (0, _) => stream.fill(buffer, size as u8).map(|()| *byte = size as u8),
            (1, Some(kernel)) => {
                store(kernel, stream, Some(buffer), u32::from_ne_bytes([*byte; 4]))
            }
            _ => stream
                .download::<u8>(buffer)
                .map(|bytes| assert!(bytes == vec![*byte; bytes.len()], "wrong bytes")),
        }
    }

    fn drop_one(&mut self, pick: usize, size: usize) {
        let handle: Handle = match size % 8 {
            0 => Box::new(take(&mut self.devices, pick)),
            1 => Box::new(take(&mut self.streams, pick)),
            2 => Box::new(take(&mut self.kernels, pick)),
            3 => Box::new(take(&mut self.workspaces, pick)),
            _ => Box::new(take(&mut self.buffers, pick)),
        };
        let keep_until_thread_exit =
            |handle| AT_THREAD_EXIT.with_borrow_mut(|kept| kept.push(handle));
        match pick % 23 {
            0 => BEFORE_SHUTDOWN.lock().unwrap().push(handle),
            1 => AFTER_SHUTDOWN.lock().unwrap().push(handle),
            2 => keep_until_thread_exit(handle),
            3..=5 => std::thread::spawn(move || drop(handle)).join().unwrap(),
            6..=8 => std::thread::spawn(move || keep_until_thread_exit(handle)).join().unwrap(),
            _ => drop(handle),
        }
    }
}

#[rstest]
fn no_order_gives_an_error_finding_or_an_overlap(#[values(1, 2, 3)] seed: u64) {
    extern "C" fn before_shutdown() {
        BEFORE_SHUTDOWN.lock().unwrap().clear();
    }
    extern "C" fn after_shutdown() {
        AFTER_SHUTDOWN.lock().unwrap().clear();
    }
    let finished = in_child(
        "sim",
        &["--sim", &format!("devices=2,memory-mib=4096,seed={}", seed - 1)],
        || {
            // SAFETY: plain functions. Handlers run in reverse, and the driver's is registered between.
            unsafe {
                libc::atexit(after_shutdown);
                drop(crate::device());
                libc::atexit(before_shutdown);
            }
            cuexit_runtime::set_cleanup_hook(|error| {
                if !matches!(error, Error::DeviceFault(_)) {
                    println!("unexpected in clean-up: {error}")
                }
            });
            let size = prop_oneof![8 => 4..20_000usize, 1 => 4..3_000_000usize];
            let steps = prop::collection::vec((0..100u8, 0..1_000_000usize, size), 1..200);
            let config = ProptestConfig {
                cases: 200,
                rng_seed: RngSeed::Fixed(seed),
                failure_persistence: None,
                ..ProptestConfig::default()
            };
            let outcome = TestRunner::new(config).run(&steps, |steps| {
                let mut held = Held::default();
                for (action, pick, size) in steps {
                    // A stream may be picked for another device's buffer.
                    let result = held.step(action, pick, size);
                    prop_assert!(
                        matches!(result, Ok(()) | Err(Error::DeviceFault(_) | Error::Invalid(_))),
                        "{result:?}"
                    );
                }
                Ok(())
            });
            outcome.unwrap();
        },
    );
    if let Some(finished) = finished {
        // A fault that only clean-up sees is a warning, and these orders have some.
        assert!(
            !finished.has_status(0).stdout.contains("unexpected in clean-up"),
            "{}",
            finished.stdout
        );
    }
}

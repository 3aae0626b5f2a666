//! The same steps through `cuexit-runtime`, where a release is only a drop.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cudarc::driver::{CudaContext, DriverError};
use cuexit_calls::Code;
use cuexit_calls::settings::{STORE_KERNEL, STORE_PTX};
use cuexit_runtime::tensor_map::{Layout, Swizzle, TensorMap};
use cuexit_runtime::{
    Arg, Buffer, Device, DeviceLock, Launch, Module, Registry, Stream, Workspace,
};

use super::owners::{self, Value};
use super::{Played, callback, log};
use crate::format::{Action, NULL, Name, Thing};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Handle {
    Context(Device),
    Stream(Stream),
    Module(Module),
    Registry(Registry),
    Memory(Arc<Buffer>),
    Workspace(Workspace),
    Lock { _held: DeviceLock },
    TensorMap { _held: Box<TensorMap> },
}

/// The context that new streams belong to: the one that was created or used last.
static CURRENT: Mutex<Name> = Mutex::new(Name::new());

fn text(error: impl Display) -> String {
    error.to_string()
}

fn cudarc_text(error: DriverError) -> String {
    format!("cudarc failed with {}", Code(error.0 as u32))
}

/// Lends out the handle of this name. The loader has checked its kind.
macro_rules! with {
    ($name:expr, $($pattern:pat => $work:expr),+) => {
        owners::with($name, |value| match value {
            $(Value::Runtime($pattern) => $work,)+
            _ => Err(format!("{} cannot be used for this", $name)),
        })
    };
}

fn stream_named(name: Option<&Name>) -> Played<Stream> {
    let name = name.map_or("", Name::as_str);
    with!(name, Handle::Stream(stream) => Ok(stream.clone()))
}

fn read<T>(name: &str, work: impl FnOnce(&Buffer) -> Played<T>) -> Played<T> {
    with!(name, Handle::Memory(buffer) => work(buffer), Handle::Workspace(buffer) => work(buffer))
}

fn write(name: &str, work: impl FnOnce(&mut Buffer) -> cuexit_runtime::Result<()>) -> Played {
    with!(
        name,
        Handle::Memory(buffer) => work(Arc::get_mut(buffer).ok_or("a tensor map shares it")?).map_err(text),
        Handle::Workspace(buffer) => work(buffer).map_err(text)
    )
}

fn name_buffer(name: &str, buffer: &Buffer) -> Played {
    buffer.read_on(buffer.stream()).map(|address| log::name_address(name, address)).map_err(text)
}

fn make_current(name: &str) {
    *CURRENT.lock().unwrap_or_else(PoisonError::into_inner) = name.into();
}

pub fn create(name: &str, thing: &Thing) -> Played<Handle> {
    match thing {
        Thing::Context { device } | Thing::PrimaryContext { device } => {
            let (primary, device) =
                (matches!(thing, Thing::PrimaryContext { .. }), usize::from(*device));
            let context = if primary {
                CudaContext::new(device)
            } else {
                CudaContext::new_non_primary(device, 0)
            }
            .map_err(cudarc_text)?;
            // SAFETY: no cudarc slice is made. Tracking them would synchronize at the first stream.
            unsafe { context.disable_event_tracking() };
            make_current(name);
            Device::new(&context).map(Handle::Context).map_err(text)
        }
        Thing::Stream { .. } => {
            let current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let device = with!(&current, Handle::Context(device) => Ok(device.clone()))
                .map_err(|_| "there is no context")?;
            device
                .stream(&device.context().new_stream().map_err(cudarc_text)?)
                .map(Handle::Stream)
                .map_err(text)
        }
        Thing::Module { registry: None } => {
            Module::load(STORE_PTX.to_bytes()).map(Handle::Module).map_err(text)
        }
        Thing::Module { registry: Some(registry) } => {
            with!(registry, Handle::Registry(registry) => registry.get_or_load("store", STORE_PTX.to_bytes()).map(Handle::Module).map_err(text))
        }
        Thing::Registry {} => Ok(Handle::Registry(Registry::new())),
        Thing::Memory { bytes, stream, .. } => {
            let buffer = stream_named(stream.as_ref())?.alloc(*bytes as usize).map_err(text)?;
            name_buffer(name, &buffer).map(|()| Handle::Memory(Arc::new(buffer)))
        }
        Thing::Workspace { bytes, stream } => {
            let workspace =
                Workspace::borrow(&stream_named(Some(stream))?, *bytes as usize).map_err(text)?;
            name_buffer(name, &workspace).map(|()| Handle::Workspace(workspace))
        }
        Thing::Lock {} => {
            DeviceLock::acquire(0, LOCK_TIMEOUT).map(|_held| Handle::Lock { _held }).map_err(text)
        }
        Thing::TensorMap { memory, data_type, swizzle, dims, tile } => {
            let layout = Layout::tiled(data_type.0.0, dims, tile)
                .swizzle(swizzle.map_or(Swizzle::None, |it| it.0.0));
            let map = with!(memory, Handle::Memory(buffer) => layout.bind(buffer.clone(), 0).map_err(text))?;
            Ok(Handle::TensorMap { _held: Box::new(map) })
        }
        Thing::Pool {} | Thing::Object {} | Thing::Event {} | Thing::Graph { .. } => {
            Err(format!("the runtime API has no {}", thing.noun()))
        }
    }
}

pub fn act(action: &Action) -> Played {
    match action {
        Action::Use { it } => {
            make_current(it);
            with!(it, Handle::Context(device) => device.context().bind_to_thread().map_err(cudarc_text))
        }
        Action::Launch { it, target: Some(target), value, stream } => {
            let kernel = with!(it, Handle::Module(module) => module.kernel(&STORE_KERNEL.to_string_lossy()).map_err(text))?;
            let (stream, word) = (stream_named(stream.as_ref())?, [*value; 4]);
            // SAFETY: the kernel takes an address and a word, and stores four bytes. A null address
            // is a fault that the story asks for.
            let launch = |target: Arg<'_>| unsafe {
                kernel.launch(&stream, Launch::linear(1, 1), [target, Arg::value(&word)])
            };
            if target == NULL {
                launch(Arg::value(&0u64)).map_err(text)
            } else {
                write(target, |buffer| launch(Arg::write(buffer)))
            }
        }
        Action::Fill { it, value, stream } => {
            let stream = stream_named(stream.as_ref())?;
            write(it, |buffer| stream.fill(buffer, *value))
        }
        Action::Copy { it, to, stream } => {
            let stream = stream_named(stream.as_ref())?;
            read(it, |source| write(to, |target| stream.copy(source, target)))
        }
        Action::Verify { it, value } => {
            let bytes = read(it, |buffer| buffer.stream().download::<u8>(buffer).map_err(text))?;
            super::verify(it, bytes[0], *value)
        }
        Action::Sync { it } => stream_named(Some(it))?.synchronize().map_err(text),
        Action::Hold { it } => callback::hold(it, stream_named(Some(it))?.cudarc().cu_stream()),
        _ => Ok(()),
    }
}

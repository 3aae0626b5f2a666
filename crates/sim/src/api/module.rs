//! Modules, which belong to a context, and libraries, which do not.

use cuexit_calls::{Call, Code, Kind};
use rustc_hash::FxHashMap;

use crate::abi::{In, Out};
use crate::api::function::Function;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::image::{self, Contents, Image};

pub struct Module {
    /// None for a library.
    owner: Option<Owner>,
    /// The library that this is one context's view of.
    library: Option<Handle>,
    image: Image,
    functions: FxHashMap<(String, Option<Owner>), Handle>,
    /// The address of each variable that was asked for. A managed one has no context.
    globals: FxHashMap<(String, Option<Owner>), u64>,
}

impl Driver {
    fn add_module(&mut self, out: Out<Handle>, owner: Option<Owner>, image: Image) -> Outcome {
        let handle = self.new_handle();
        out.set(handle)?;
        let (functions, globals) = Default::default();
        self.modules.insert(handle, Module { owner, library: None, image, functions, globals });
        Ok(())
    }

    /// The context of a module that is still loaded, and the module or library that has its code.
    fn module(&self, handle: Handle) -> Result<(Owner, Handle), Stop> {
        let module = self.modules.get(&handle).ok_or(Code::INVALID_HANDLE)?;
        let owner = module.owner.ok_or(Code::INVALID_HANDLE)?;
        require(self.is_alive(owner), Code::INVALID_HANDLE)?;
        self.check_usable(owner).map(|()| (owner, module.library.unwrap_or(handle)))
    }

    fn check_library(&self, handle: Handle) -> Outcome {
        require(
            self.modules.get(&handle).is_some_and(|it| it.owner.is_none()),
            Code::INVALID_HANDLE,
        )
    }

    fn contents(&self, module: Handle) -> Result<&Contents, Stop> {
        let image = &self.modules.get(&module).ok_or(Code::INVALID_HANDLE)?.image;
        image.as_ref().ok_or(Stop::NotModelled("for a binary that it cannot read".into()))
    }

    pub fn find_function(
        &mut self,
        module: Handle,
        name: String,
        owner: Option<Owner>,
    ) -> Result<Handle, Stop> {
        let fresh = self.new_handle();
        let loaded = self.modules.get_mut(&module).ok_or(Code::INVALID_HANDLE)?;
        let params = match &loaded.image {
            Some(contents) => Some(contents.kernels.get(&name).ok_or(Code::NOT_FOUND)?.clone()),
            None => None,
        };
        let handle = *loaded.functions.entry((name.clone(), owner)).or_insert(fresh);
        self.functions.entry(handle).or_insert_with(|| Function::new(module, name, owner, params));
        Ok(handle)
    }

    fn find_global(
        &mut self,
        module: Handle,
        name: String,
        owner: Owner,
        address: Out<u64>,
        len: Out<u64>,
    ) -> Outcome {
        let global = self.contents(module)?.globals.get(&name).ok_or(Code::NOT_FOUND)?;
        let (size, initial, device) = (global.len, global.initial.clone(), self.device_of(owner));
        let (kind, owner) =
            if global.managed { (Kind::ManagedMemory, None) } else { (Kind::Global, Some(owner)) };
        let key = (name, owner);
        let start = match self.modules[&module].globals.get(&key) {
            Some(start) => *start,
            None => {
                let start = self.add_allocation(kind, size, device, owner)?;
                self.memory.copy(start, initial.as_ptr() as u64, size.min(initial.len() as u64))?;
                self.modules.entry(module).and_modify(|it| _ = it.globals.insert(key, start));
                start
            }
        };
        address.offer(start);
        len.offer(size);
        Ok(())
    }

    /// Waits for queued work first, as the driver does.
    fn unload(&mut self, handle: Handle, owner: Option<Owner>) -> Outcome {
        self.check_not_capturing()?;
        self.run_all(owner)?;
        owner.map_or(Ok(()), |owner| self.check_usable(owner))?;
        let module = self.modules.remove(&handle).ok_or(Code::INVALID_HANDLE)?;
        if owner.is_none() {
            self.modules.retain(|_, it| it.library != Some(handle));
        }
        module.functions.values().for_each(|function| _ = self.functions.remove(function));
        for ((_, owner), address) in module.globals {
            if owner.is_none_or(|owner| self.is_alive(owner)) {
                self.remove_allocation(address);
            }
        }
        Ok(())
    }

    /// A module's own handle, or a library's module in this context.
    pub fn module_in(&mut self, code: Handle, owner: Owner) -> Handle {
        let is_it = |handle: &Handle, it: &Module| {
            it.owner == Some(owner) && it.library.unwrap_or(*handle) == code
        };
        let known = self.modules.iter().find(|(handle, it)| is_it(handle, it)).map(|it| *it.0);
        known.unwrap_or_else(|| {
            let (handle, (functions, globals)) = (self.new_handle(), Default::default());
            let view =
                Module { owner: Some(owner), library: Some(code), image: None, functions, globals };
            self.modules.insert(handle, view);
            handle
        })
    }

    /// The module or library that a call about either names.
    fn code_named(&self, handle: Handle) -> Result<(Option<Owner>, Handle), Stop> {
        let wants_library = matches!(
            self.call,
            Call::cuLibraryEnumerateKernels
                | Call::cuLibraryGetGlobal
                | Call::cuLibraryGetKernel
                | Call::cuLibraryGetKernelCount
                | Call::cuLibraryGetManaged
        );
        if wants_library {
            return self.check_library(handle).map(|()| (None, handle));
        }
        self.module(handle).map(|(owner, code)| (Some(owner), code))
    }
}

fn read_file(path: In<u8>) -> Result<Image, Stop> {
    image::parse(&std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?)
}

pub fn load_module(driver: &mut Driver, out: Out<Handle>, image: In<u8>) -> Outcome {
    let owner = driver.current()?;
    driver.add_module(out, Some(owner), image::read(image)?)
}

pub fn load_module_file(driver: &mut Driver, out: Out<Handle>, path: In<u8>) -> Outcome {
    let owner = driver.current()?;
    driver.add_module(out, Some(owner), read_file(path)?)
}

pub fn unload_module(driver: &mut Driver, handle: Handle) -> Outcome {
    let (owner, code) = driver.module(handle)?;
    require(code == handle, Code::NOT_PERMITTED)?;
    driver.unload(handle, Some(owner))
}

pub fn load_library(driver: &mut Driver, out: Out<Handle>, image: In<u8>) -> Outcome {
    driver.add_module(out, None, image::read(image)?)
}

pub fn load_library_file(driver: &mut Driver, out: Out<Handle>, path: In<u8>) -> Outcome {
    driver.add_module(out, None, read_file(path)?)
}

pub fn unload_library(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.check_library(handle)?;
    driver.unload(handle, None)
}

pub fn library_module(driver: &mut Driver, out: Out<Handle>, library: Handle) -> Outcome {
    driver.check_library(library)?;
    out.set(driver.module_in(library, driver.current()?))
}

/// A module's function, or a library's kernel.
pub fn function(driver: &mut Driver, out: Out<Handle>, handle: Handle, name: In<u8>) -> Outcome {
    let (owner, code) = driver.code_named(handle)?;
    out.set(driver.find_function(code, name.text()?, owner)?)
}

pub fn count_functions(driver: &mut Driver, out: Out<u32>, handle: Handle) -> Outcome {
    out.set(driver.contents(driver.code_named(handle)?.1)?.kernels.len() as u32)
}

pub fn list_functions(driver: &mut Driver, out: Out<Handle>, room: u32, handle: Handle) -> Outcome {
    let (owner, code) = driver.code_named(handle)?;
    let names: Vec<_> =
        driver.contents(code)?.kernels.keys().take(room as usize).cloned().collect();
    let mut names = names.into_iter().enumerate();
    names.try_for_each(|(index, name)| out.set_at(index, driver.find_function(code, name, owner)?))
}

pub fn global(
    driver: &mut Driver,
    address: Out<u64>,
    len: Out<u64>,
    handle: Handle,
    name: In<u8>,
) -> Outcome {
    let ((owner, code), name) = (driver.code_named(handle)?, name.text()?);
    if driver.call == Call::cuLibraryGetManaged {
        let global = driver.contents(code)?.globals.get(&name);
        require(global.is_some_and(|it| it.managed), Code::NOT_FOUND)?;
    }
    driver.find_global(code, name, owner.map_or_else(|| driver.current(), Ok)?, address, len)
}

pub fn loading_mode(_: &mut Driver, out: Out<u32>) -> Outcome {
    const LAZY: u32 = 2;
    out.set(LAZY)
}

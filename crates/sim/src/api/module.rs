//! Modules, which belong to a context, and libraries, which do not.

use cuexit_calls::{Call, Code};
use rustc_hash::FxHashMap;

use crate::abi::{In, Out};
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::image::{Image, Params};

pub struct Module {
    /// None for a library.
    owner: Option<Owner>,
    image: Image,
    functions: FxHashMap<(String, Option<Owner>), Handle>,
}

pub struct Function {
    module: Handle,
    pub name: String,
    /// None for a library's kernel, which runs in any context.
    pub owner: Option<Owner>,
    /// Not known for a binary image.
    params: Option<Params>,
}

impl Driver {
    fn add_module(&mut self, out: Out<Handle>, owner: Option<Owner>, image: Image) -> Outcome {
        let handle = self.new_handle();
        out.set(handle)?;
        self.modules.insert(handle, Module { owner, image, functions: FxHashMap::default() });
        Ok(())
    }

    /// The context of a module that is still loaded.
    fn module_owner(&self, handle: Handle) -> Result<Owner, Stop> {
        let owner = self.modules.get(&handle).and_then(|module| module.owner);
        let owner = owner.filter(|owner| self.is_alive(*owner)).ok_or(Code::INVALID_HANDLE)?;
        self.check_usable(owner).map(|()| owner)
    }

    fn check_library(&self, handle: Handle) -> Outcome {
        require(
            self.modules.get(&handle).is_some_and(|it| it.owner.is_none()),
            Code::INVALID_HANDLE,
        )
    }

    fn find_function(
        &mut self,
        module: Handle,
        name: String,
        owner: Option<Owner>,
    ) -> Result<Handle, Stop> {
        let fresh = self.new_handle();
        let loaded = self.modules.get_mut(&module).ok_or(Code::INVALID_HANDLE)?;
        let params = match &loaded.image {
            Image::Ptx(kernels) => Some(kernels.get(&name).ok_or(Code::NOT_FOUND)?.clone()),
            Image::Binary => None,
        };
        let handle = *loaded.functions.entry((name.clone(), owner)).or_insert(fresh);
        self.functions.entry(handle).or_insert(Function { module, name, owner, params });
        Ok(handle)
    }

    /// Waits for queued work first, as the driver does.
    fn unload(&mut self, handle: Handle, owner: Option<Owner>) -> Outcome {
        self.check_not_capturing()?;
        self.run_all(owner)?;
        owner.map_or(Ok(()), |owner| self.check_usable(owner))?;
        for function in
            self.modules.remove(&handle).into_iter().flat_map(|it| it.functions.into_values())
        {
            self.functions.remove(&function);
        }
        Ok(())
    }
}

fn read_file(path: In<u8>) -> Result<Image, Stop> {
    Image::parse(&std::fs::read(path.text()?).map_err(|_| Code::FILE_NOT_FOUND)?)
}

pub fn load_module(driver: &mut Driver, out: Out<Handle>, image: In<u8>) -> Outcome {
    let owner = driver.current()?;
    driver.add_module(out, Some(owner), Image::read(image)?)
}

pub fn load_module_file(driver: &mut Driver, out: Out<Handle>, path: In<u8>) -> Outcome {
    let owner = driver.current()?;
    driver.add_module(out, Some(owner), read_file(path)?)
}

pub fn unload_module(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.unload(handle, Some(driver.module_owner(handle)?))
}

pub fn get_function(
    driver: &mut Driver,
    out: Out<Handle>,
    module: Handle,
    name: In<u8>,
) -> Outcome {
    let owner = driver.module_owner(module)?;
    out.set(driver.find_function(module, name.text()?, Some(owner))?)
}

pub fn load_library(driver: &mut Driver, out: Out<Handle>, image: In<u8>) -> Outcome {
    driver.add_module(out, None, Image::read(image)?)
}

pub fn load_library_file(driver: &mut Driver, out: Out<Handle>, path: In<u8>) -> Outcome {
    driver.add_module(out, None, read_file(path)?)
}

pub fn unload_library(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.check_library(handle)?;
    driver.unload(handle, None)
}

pub fn get_kernel(driver: &mut Driver, out: Out<Handle>, library: Handle, name: In<u8>) -> Outcome {
    driver.check_library(library)?;
    out.set(driver.find_function(library, name.text()?, None)?)
}

pub fn kernel_function(driver: &mut Driver, out: Out<Handle>, kernel: Handle) -> Outcome {
    let owner = driver.current()?;
    let kernel = driver.functions.get(&kernel).filter(|it| it.owner.is_none());
    let kernel = kernel.ok_or(Code::INVALID_HANDLE)?;
    out.set(driver.find_function(kernel.module, kernel.name.clone(), Some(owner))?)
}

pub fn param_info(
    driver: &mut Driver,
    handle: Handle,
    index: u64,
    offset: Out<u64>,
    size: Out<u64>,
) -> Outcome {
    let wants_kernel = driver.call == Call::cuKernelGetParamInfo;
    let function = driver.functions.get(&handle).filter(|it| it.owner.is_none() == wants_kernel);
    let params = function.ok_or(Code::INVALID_HANDLE)?.params.as_ref();
    let params = params.ok_or(Stop::NotModelled("for a cubin or a fatbin".into()))?;
    let param = params.get(index as usize).ok_or(Code::INVALID_VALUE)?;
    size.offer(param.1);
    offset.set(param.0)
}

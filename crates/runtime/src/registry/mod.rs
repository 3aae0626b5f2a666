//! A cache of modules that may live in a static.

mod table;

use std::sync::OnceLock;

use crate::module::Library;
use crate::{Module, Result, exit, graph};
use table::Table;

/// Shares modules by name without keeping them loaded, so it owes the driver nothing at exit.
///
/// ```no_run
/// # use cuexit_runtime::Registry;
/// static MODULES: Registry = Registry::new();
///
/// # let ptx = "";
/// let kernel = MODULES.get_or_load("attention", ptx)?.kernel("forward")?;
/// # Ok::<(), cuexit_runtime::Error>(())
/// ```
#[derive(Default)]
pub struct Registry(OnceLock<Table<Library>>);

impl Registry {
    /// An empty registry.
    pub const fn new() -> Registry {
        Registry(OnceLock::new())
    }

    /// The module of this name, if anybody is still using it.
    pub fn get(&self, name: &str) -> Option<Module> {
        self.0.get().filter(|_| exit::is_open())?.get(name).map(Module)
    }

    /// The module of this name, loaded from `image` unless somebody is still using it.
    pub fn get_or_load(&self, name: &str, image: impl AsRef<[u8]>) -> Result<Module> {
        exit::check_open()?;
        graph::drop_released();
        self.0
            .get_or_init(Table::default)
            .get_or_make(name, || Library::load(image.as_ref()))
            .map(Module)
    }
}

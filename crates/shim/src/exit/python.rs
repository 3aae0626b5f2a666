//! The stages of CPython's exit. It waits for its threads, runs its exit handlers, and only then says
//! that it is finalizing. So the shim wraps the first stage, through the stable C API.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use cuexit_calls::{Event, Notice, Phase};

use crate::process;
use crate::symbols::global;

type Object = usize;
type Method = unsafe extern "C-unwind" fn(Object, Object) -> Object;

/// A `PyMethodDef`.
#[repr(C)]
struct Definition(&'static [u8; 10], Method, c_int, usize);

const NO_ARGUMENTS: c_int = 4;

struct Api {
    is_finalizing: extern "C" fn() -> c_int,
    call_soon: unsafe extern "C" fn(unsafe extern "C-unwind" fn(usize) -> c_int, usize) -> c_int,
    import: unsafe extern "C-unwind" fn(*const c_char) -> Object,
    get: unsafe extern "C-unwind" fn(Object, *const c_char) -> Object,
    set: unsafe extern "C-unwind" fn(Object, *const c_char, Object) -> c_int,
    new_function: unsafe extern "C-unwind" fn(&'static Definition, Object, Object) -> Object,
    call: unsafe extern "C-unwind" fn(Object, ...) -> Object,
    new_bool: unsafe extern "C-unwind" fn(i64) -> Object,
    clear_error: unsafe extern "C-unwind" fn(),
}

static API: OnceLock<Api> = OnceLock::new();

fn find() -> Option<Api> {
    // SAFETY: these are the signatures of CPython's C API.
    unsafe {
        let is_running = global::<extern "C" fn() -> c_int>(c"Py_IsInitialized")?;
        let is_finalizing: extern "C" fn() -> c_int =
            global(c"Py_IsFinalizing").or_else(|| global(c"_Py_IsFinalizing"))?;
        (is_running() != 0 || is_finalizing() != 0).then_some(Api {
            is_finalizing,
            call_soon: global(c"Py_AddPendingCall")?,
            import: global(c"PyImport_ImportModule")?,
            get: global(c"PyObject_GetAttrString")?,
            set: global(c"PyObject_SetAttrString")?,
            new_function: global(c"PyCFunction_NewEx")?,
            call: global(c"PyObject_CallFunctionObjArgs")?,
            new_bool: global(c"PyBool_FromLong")?,
            clear_error: global(c"PyErr_Clear")?,
        })
    }
}

/// A forked child has its parent's wrapper already.
pub fn watch() {
    if let Some(api) = find()
        && API.set(api).is_ok()
        && let Some(api) = API.get().filter(|_| !is_finalizing())
    {
        // SAFETY: any thread may ask for this. The main thread then runs it, and holds the GIL.
        unsafe { (api.call_soon)(install, 0) };
    }
}

#[inline(always)]
pub fn is_finalizing() -> bool {
    API.get().is_some_and(|api| (api.is_finalizing)() != 0)
}

impl Api {
    /// The GIL must be held.
    unsafe fn checked(&self, object: Object) -> Option<Object> {
        // SAFETY: the caller's promise.
        unsafe { (self.clear_error)() };
        (object != 0).then_some(object)
    }

    /// Gives the module too. The GIL must be held, and the few references are kept for good.
    unsafe fn attribute(&self, module: &CStr, name: &CStr) -> Option<(Object, Object)> {
        // SAFETY: the caller's promise, and no object is used if the call that gave it failed.
        unsafe {
            let module = self.checked((self.import)(module.as_ptr()))?;
            Some((module, self.checked((self.get)(module, name.as_ptr()))?))
        }
    }

    /// The GIL must be held.
    unsafe fn report_plain_interrupt(&self) {
        // SAFETY: as in `attribute`.
        unsafe {
            if let Some((_, handler_of)) = self.attribute(c"_signal", c"getsignal")
                && let Some((_, number)) = self.attribute(c"_signal", c"SIGINT")
                && let Some((_, plain)) = self.attribute(c"_signal", c"default_int_handler")
                && self.checked((self.call)(handler_of, number, 0usize)) == Some(plain)
            {
                process::log(&Event::Notice {
                    notice: Notice::PlainInterrupt,
                    text: String::new(),
                });
            }
        }
    }
}

unsafe extern "C-unwind" fn install(_: usize) -> c_int {
    static JOIN: Definition = Definition(b"_shutdown\0", join_threads, NO_ARGUMENTS, 0);
    static BEGIN: Definition = Definition(b"_exit_now\0", handlers_begin, NO_ARGUMENTS, 0);
    let Some(api) = API.get().filter(|_| !is_finalizing()) else { return 0 };
    // SAFETY: the GIL is held, and no object is used if the call that gave it failed.
    unsafe {
        if let Some((threading, original)) = api.attribute(c"threading", c"_shutdown")
            && let Some(wrapper) = api.checked((api.new_function)(&JOIN, original, 0))
        {
            (api.set)(threading, c"_shutdown".as_ptr(), wrapper);
            (api.clear_error)();
        }
        // The main thread may be waiting for the others already, in the function that was replaced.
        if let Some((_, register)) = api.attribute(c"atexit", c"register")
            && let Some(handler) = api.checked((api.new_function)(&BEGIN, 0, 0))
        {
            api.checked((api.call)(register, handler, 0usize));
        }
    }
    0
}

unsafe extern "C-unwind" fn join_threads(original: Object, _: Object) -> Object {
    process::log(&Event::Notice { notice: Notice::PythonJoins, text: String::new() });
    // SAFETY: Python calls this with the GIL, and with the function that it replaced.
    let result = API.get().map_or(0, |api| unsafe {
        api.report_plain_interrupt();
        (api.call)(original, 0usize)
    });
    super::begin_at(Phase::Interpreter);
    result
}

unsafe extern "C-unwind" fn handlers_begin(_: Object, _: Object) -> Object {
    super::begin_at(Phase::Interpreter);
    // SAFETY: Python calls this with the GIL.
    API.get().map_or(0, |api| unsafe {
        api.report_plain_interrupt();
        (api.new_bool)(0)
    })
}

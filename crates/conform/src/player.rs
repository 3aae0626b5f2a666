//! The child process that makes a sequence's calls, and prints each step with its result.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::io::Write;
use std::process::ExitCode;

use cuexit_calls::settings::DRIVER_VAR;
use cuexit_calls::{Call, Code};

use crate::generate;
use crate::ops::{Arg, Op};
use crate::recording::Step;

/// The hidden command that starts a player. It draws a sequence from a seed if it is given one, and
/// otherwise reads one from standard input.
pub const COMMAND: &str = "__sequence";

const PTX: &CStr =
    c".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nop() { ret; }\n";
static POOL_PROPERTIES: [u32; 22] =
    [1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

pub struct Player {
    driver: *mut c_void,
    handles: HashMap<String, u64>,
    out: [u64; 8],
}

impl Player {
    /// A real driver is opened by its path, so that the shim has no part in its answers.
    fn open() -> Option<Player> {
        let path = std::env::var(DRIVER_VAR).ok().filter(|path| !path.is_empty());
        let path = CString::new(path.unwrap_or("libcuda.so.1".into())).ok()?;
        // SAFETY: a C string.
        let driver = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
        let player =
            (!driver.is_null()).then(|| Player { driver, handles: HashMap::new(), out: [0; 8] })?;
        player.call(Call::cuInit, &[]).is_ok().then_some(player)
    }

    fn call(&self, call: Call, args: &[u64]) -> Code {
        type Any =
            unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> u32;
        let [a, b, c, d, e, f, g, h, i, j, k] =
            std::array::from_fn(|i| args.get(i).copied().unwrap_or(0));
        let symbol = CString::new(call.symbol()).unwrap_or_default();
        // SAFETY: the table gives each call valid pointers. Handles may be stale: that is what is
        // being recorded, in a process that exists for it.
        unsafe {
            let function = std::mem::transmute::<*mut c_void, Option<Any>>(libc::dlsym(
                self.driver,
                symbol.as_ptr(),
            ));
            function
                .map_or(Code::NOT_FOUND, |function| Code(function(a, b, c, d, e, f, g, h, i, j, k)))
        }
    }

    pub fn step(&mut self, op: &'static Op, names: Vec<String>) -> Step {
        extern "C" fn do_nothing(_: *mut c_void) {}
        let (mut unused, mut made, mut code) = (names.iter(), None, Code::SUCCESS);
        for (call, args) in op.calls {
            let mut word = |arg: &Arg| {
                let name = arg.is_named().then(|| unused.next()).flatten();
                match *arg {
                    Arg::New(_) | Arg::Out => {
                        made = made.or(name);
                        &raw mut self.out as u64
                    }
                    Arg::Page => {
                        let page =
                            (Vec::leak(vec![0u8; 8192]).as_mut_ptr() as u64).next_multiple_of(4096);
                        *self.handles.entry(name.cloned().unwrap_or_default()).or_insert(page)
                    }
                    Arg::N(number) => number,
                    Arg::LastOut => self.out[0],
                    Arg::Ptx => PTX.as_ptr() as u64,
                    Arg::KernelName => c"nop".as_ptr() as u64,
                    Arg::Callback => do_nothing as *const () as u64,
                    Arg::PoolProperties => POOL_PROPERTIES.as_ptr() as u64,
                    _ => name.and_then(|name| self.handles.get(name)).copied().unwrap_or(0),
                }
            };
            let words: Vec<_> = args.iter().map(&mut word).collect();
            if code.is_ok() {
                code = self.call(*call, &words);
            }
        }
        self.handles.extend(made.filter(|_| code.is_ok()).map(|name| (name.clone(), self.out[0])));
        // Whether work has finished yet is a matter of time.
        let step =
            Step { op, names, code: if code == Code::NOT_READY { Code::SUCCESS } else { code } };
        let _ = write!(std::io::stdout(), "{step} ").and_then(|()| std::io::stdout().flush());
        step
    }
}

pub fn play(seed: Option<u64>) -> ExitCode {
    let Some(mut player) = Player::open() else {
        println!("the driver did not start");
        return ExitCode::FAILURE;
    };
    match seed {
        Some(seed) => generate::play(&mut player, seed),
        None => {
            let text = std::io::read_to_string(std::io::stdin()).unwrap_or_default();
            for step in text.split_whitespace().filter_map(|step| step.parse::<Step>().ok()) {
                player.step(step.op, step.names);
            }
        }
    }
    ExitCode::SUCCESS
}

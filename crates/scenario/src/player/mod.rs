//! The child process that plays a variant's steps.
//!
//! It decides nothing about how the story ends: each step does what it says, owners are libc's own
//! destructor lists, and a crash comes from what the driver answered or from what had already died.

mod driver;
mod hold;
mod log;
mod owners;
mod pool;
mod process;
mod runtime;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use crate::format::{Action, Api, Condition, Otherwise, Probe, Scenario, Step, Story, Thing};
use log::say;
use owners::{Scope, Value};
pub use process::describe_device;

/// The hidden command that starts a player. It takes a variant's name and the number of an
/// `isolate` block or 0, and reads the scenario from standard input.
pub const PLAY_COMMAND: &str = "__play";
/// The hidden command that prints the GPU's compute capability and CUDA version.
pub const DESCRIBE_COMMAND: &str = "__describe";

/// The one kernel that steps launch. The simulator knows it by its name.
const STORE_KERNEL: &str = "cuexit_store";
const PTX: &str = ".version 7.0\n.target sm_52\n.address_size 64\n\
    .visible .entry cuexit_store(.param .u64 target, .param .u32 value) {\n\
    .reg .u64 address; .reg .u32 word;\n\
    ld.param.u64 address, [target]; ld.param.u32 word, [value];\n\
    st.global.u32 [address], word; ret; }\n";

/// An error's text, as it goes into the log.
type Played<T = ()> = Result<T, String>;

struct Player<'a> {
    api: Api,
    text: &'a str,
    variant: &'a str,
}

pub fn play(variant: &str, isolate: usize) -> ExitCode {
    let mut text = String::new();
    let _ = std::io::stdin().read_to_string(&mut text);
    let scenario = Scenario::parse(Path::new(""), &text);
    let story = scenario
        .iter()
        .flat_map(|it| &it.variants)
        .find(|it| it.name == variant)
        .map(|it| &it.story);
    let Some(Story::Steps { api, steps }) = story else { return ExitCode::from(2) };
    let Some(steps) = (if isolate == 0 { Some(&steps[..]) } else { find_isolate(steps, isolate) })
    else {
        return ExitCode::from(2);
    };

    cuexit_runtime::set_cleanup_hook(|error| say(format!("  clean-up hook: {error}")));
    match (Player { api: *api, text: &text, variant }).block(steps) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(format!("uncaught error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn verify(name: &str, found: u8, wanted: u8) -> Played {
    (found == wanted)
        .then_some(())
        .ok_or_else(|| format!("wrong bytes: {name} holds {found}, not {wanted}"))
}

fn find_isolate(steps: &[Step], wanted: usize) -> Option<&[Step]> {
    Step::flatten(steps).into_iter().find_map(|step| match step {
        Step::Isolate(number, steps) if *number == wanted => Some(&steps[..]),
        _ => None,
    })
}

impl Player<'_> {
    fn block(&self, steps: &[Step]) -> Played {
        self.steps(steps, &mut Scope::default())
    }

    fn steps(&self, steps: &[Step], scope: &mut Scope) -> Played {
        for step in steps {
            match step {
                Step::Create(create, thing) => {
                    log::creating(create, thing);
                    scope.adopt(create, self.create(&create.name, thing)?)?;
                }
                Step::Action(Action::Require { it: Condition::NoContext, otherwise }) => {
                    say("require that the process has no context");
                    match (process::has_context()?, otherwise) {
                        (false, _) => {}
                        (true, Otherwise::Fail) => {
                            return Err("the process already has a context".into());
                        }
                        (true, Otherwise::Skip) => {
                            say("  it has one: skip the rest");
                            break;
                        }
                    }
                }
                Step::Action(action) => self.act(action)?,
                Step::Scope(steps) => self.block(steps)?,
                Step::Thread(steps) => {
                    say("start a thread");
                    // Joining by hand also waits for the thread's destructors.
                    let played =
                        std::thread::scope(|threads| threads.spawn(|| self.block(steps)).join());
                    say("joined the thread");
                    played.map_err(|_| "the thread panicked")??;
                }
                Step::Try { body, finally } => {
                    let mut inner = Scope::default();
                    let body = self.steps(body, &mut inner);
                    if !finally.is_empty() {
                        say("finally");
                    }
                    let played = self.steps(finally, &mut inner).and(body);
                    drop(inner);
                    played.unwrap_or_else(|error| say(format!("caught: {error}")));
                }
                Step::Isolate(number, _) => process::isolate(self.text, self.variant, *number)?,
            }
        }
        Ok(())
    }

    fn create(&self, name: &str, thing: &Thing) -> Played<Value> {
        match (thing, self.api) {
            (Thing::Object {}, _) => Ok(Value::Object(Vec::new())),
            (_, Api::Driver) => driver::create(name, thing).map(Value::Driver),
            (_, Api::Runtime) => runtime::create(name, thing).map(Value::Runtime),
        }
    }

    fn act(&self, action: &Action) -> Played {
        log::acting(action);
        match (action, self.api) {
            (Action::Release { it }, _) => owners::release(it),
            (Action::Resume { it }, _) => {
                hold::resume(it);
                Ok(())
            }
            (Action::Probe { it: Probe::FreeMemory }, _) => process::probe_free_memory(),
            (_, Api::Driver) => driver::act(action),
            (_, Api::Runtime) => runtime::act(action),
        }
    }
}

//! The child process that plays a variant's steps.
//!
//! It decides nothing about how the story ends: each step does what it says, owners are libc's own
//! destructor lists, and a crash comes from what the driver answered or from what had already died.

mod background;
mod callback;
mod cleanup;
mod driver;
mod log;
mod memory;
mod owners;
mod pool;
mod process;
mod runtime;

use std::path::Path;
use std::process::ExitCode;

use crate::format::{Action, Api, Condition, Otherwise, Probe, Scenario, Step, Story, Thing};
use log::say;
use owners::{Scope, Value};
pub use process::describe_devices;

/// The hidden command that starts a player. It takes a scenario's path, a variant's name, and the
/// number of an `isolate` block or 0.
pub const PLAY_COMMAND: &str = "__play";

/// An error's text, as it goes into the log.
type Played<T = ()> = Result<T, String>;
/// Steps outlive `main`, in destructors and on other threads.
type Steps = &'static [Step];

#[derive(Clone, Copy)]
struct Player {
    api: Api,
    path: &'static Path,
    variant: &'static str,
}

pub fn play(path: &Path, variant: &str, isolate: usize) -> ExitCode {
    let story = || {
        let scenario: &Scenario = Box::leak(Box::new(Scenario::load(path).ok()?));
        let variant = scenario.variants.iter().find(|it| it.name == variant)?;
        let Story::Steps { api, steps } = &variant.story else { return None };
        let steps = if isolate == 0 { &steps[..] } else { find_isolate(steps, isolate)? };
        Some((Player { api: *api, path: &scenario.path, variant: &variant.name }, steps))
    };
    let Some((player, steps)) = story() else { return ExitCode::from(2) };
    cuexit_runtime::set_cleanup_hook(|error| say(format!("  clean-up hook: {error}")));
    ExitCode::from(status_of(player.block(steps)))
}

fn status_of(played: Played) -> u8 {
    played.inspect_err(|error| say(format!("uncaught error: {error}"))).is_err().into()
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

impl Player {
    fn block(&self, steps: Steps) -> Played {
        self.steps(steps, &mut Scope::default())
    }

    fn steps(&self, steps: Steps, scope: &mut Scope) -> Played {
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
                Step::Isolate(number, _) => process::isolate(self.path, self.variant, *number)?,
                Step::Fork(steps) => process::fork(|| status_of(self.block(steps)))?,
                Step::Callback { stream, steps } => {
                    say(format!("queue a callback on {stream}"));
                    let player = *self;
                    callback::queue(driver::pointer(stream)?, move || {
                        owners::abort_on(player.block(steps), "a callback raised")
                    })?;
                }
                Step::Defer(create, steps) => {
                    log::making("deferred block", create, "");
                    let player = *self;
                    scope
                        .adopt(create, Value::Destructor(Box::new(move || player.block(steps))))?;
                }
                Step::Background(create, steps) => {
                    log::making("thread", create, "");
                    let player = *self;
                    scope.adopt(
                        create,
                        Value::Destructor(background::start(move || player.block(steps))),
                    )?;
                }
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
                callback::resume(it);
                Ok(())
            }
            (Action::Probe { it: Probe::FreeMemory }, _) => process::probe_free_memory(),
            (_, Api::Driver) => driver::act(action),
            (_, Api::Runtime) => runtime::act(action),
        }
    }
}

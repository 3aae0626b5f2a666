//! The player's own lines in the event log, which keeps them in order with its calls.

use std::sync::OnceLock;

use cuexit_calls::Notice;
use cuexit_calls::settings::NOTICE_SYMBOL;

use crate::format::{Action, Create, Name, Owner, Thing};

fn notify(notice: Notice, text: &str) {
    type Notify = unsafe extern "C" fn(u32, *const u8, usize);
    static SHIM: OnceLock<Option<Notify>> = OnceLock::new();
    // SAFETY: the shim's export has this signature, and it is given a slice.
    unsafe {
        let find = || {
            std::mem::transmute::<*mut libc::c_void, Option<Notify>>(libc::dlsym(
                libc::RTLD_DEFAULT,
                NOTICE_SYMBOL.as_ptr(),
            ))
        };
        if let Some(shim) = SHIM.get_or_init(find) {
            shim(notice as u32, text.as_ptr(), text.len());
        }
    }
}

pub fn say(line: impl AsRef<str>) {
    notify(Notice::Say, line.as_ref());
}

/// Names memory that an allocator handed out with no driver call.
pub fn name_address(name: &str, address: u64) {
    notify(Notice::Name, &format!("{name}@{address}"));
}

pub fn making(noun: &str, create: &Create, from: &str) {
    let owner = match &create.owner {
        Owner::Scope => String::new(),
        Owner::ThreadLocal => " (thread-local)".into(),
        Owner::Static => " (static)".into(),
        Owner::Leak => " (never dropped)".into(),
        Owner::Object(owner) => format!(" (owned by {owner})"),
    };
    say(format!("create {noun} {}{from}{owner}", create.name));
}

pub fn creating(create: &Create, thing: &Thing) {
    let from = match thing {
        Thing::Memory { pool: Some(source), .. } | Thing::Module { registry: Some(source) } => {
            format!(" from {source}")
        }
        Thing::Memory { stream, .. } => on(stream),
        Thing::Workspace { stream, .. } => format!(" from the thread's pool on {stream}"),
        _ => String::new(),
    };
    making(thing.noun(), create, &from);
    notify(Notice::Name, &create.name);
}

fn on(stream: &Option<Name>) -> String {
    stream.as_ref().map(|stream| format!(" on {stream}")).unwrap_or_default()
}

pub fn acting(action: &Action) {
    say(match action {
        Action::Release { it } => format!("release {it}"),
        Action::Use { it } => format!("use {it}"),
        Action::Launch { it, target: None, stream, .. } => format!("launch {it}{}", on(stream)),
        Action::Query { it } => format!("query {it}"),
        Action::Record { it, stream } => format!("record {it}{}", on(stream)),
        Action::Wait { it, stream } => format!("wait for {it}{}", on(stream)),
        Action::Capture { it } => format!("begin capture on {it}"),
        Action::Launch { it, target: Some(target), stream, .. } => {
            format!("launch {it}, storing to {target}{}", on(stream))
        }
        Action::Fill { it, value, stream } => format!("fill {it} with {value}{}", on(stream)),
        Action::Copy { it, to, stream } => format!("copy {it} to {to}{}", on(stream)),
        Action::Verify { it, value } => format!("verify that {it} holds {value}"),
        Action::Sync { it } => format!("sync {it}"),
        Action::Hold { it } => format!("hold {it}"),
        Action::Resume { it } => format!("resume {it}"),
        Action::Probe { .. } => "probe free memory".into(),
        Action::Require { .. } => return,
    });
}

//! The list of rules.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["error", "warning", "note"][*self as usize])
    }
}

macro_rules! rules {
    ($($rule:ident $id:literal $severity:ident $fix:literal)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        pub enum Rule { $($rule,)* }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$rule),*];
            pub const IDS: &[&str] = &[$($id),*];

            /// The severity of a finding that is certain.
            pub fn severity(self) -> Severity {
                match self { $(Rule::$rule => Severity::$severity,)* }
            }

            pub fn usual_fix(self) -> &'static str {
                match self { $(Rule::$rule => $fix,)* }
            }
        }
    };
}

rules! {
    CallAfterShutdown "call-after-shutdown" Error
        "release it before `main` returns, or make no CUDA call once exit has begun"
    UseAfterContext "use-after-context" Error
        "let the resource keep its context alive, or release it before the context"
    UseAfterRelease "use-after-release" Error
        "give the resource one owner, and release it after its last use"
    WrongContext "wrong-context" Error
        "make the resource's context current on this thread around the call"
    CallAfterFork "call-after-fork" Error
        "skip CUDA clean-up in a forked child, or start workers with spawn"
    ThreadActiveAtExit "thread-active-at-exit" Error
        "stop and join the thread before `main` returns"
    ReleaseInFlight "release-in-flight" Error
        "before the release, wait for an event recorded after the last use on each stream"
    StreamRace "stream-race" Error
        "record an event after the first access, and make the second stream wait for it"
    ReleaseDuringCapture "release-during-capture" Error
        "defer releases until the capture ends, or make them in relaxed capture mode"
    CallInCallback "call-in-callback" Error
        "let the callback hand the work to an ordinary thread"
    CrashInTeardown "crash-in-teardown" Error
        "never throw or abort in clean-up, and build an object before anything that borrows from it"
    HangInTeardown "hang-in-teardown" Error
        "release locks and signal threads whether or not clean-up fails"
    HiddenCrash "hidden-crash" Error
        "fix the crash, and pass a child's or a handler's failure on in the exit status"
    LostDeviceError "lost-device-error" Warning
        "synchronize before reporting success, and pass the fault on"
    ContextCreatedInTeardown "context-created-in-teardown" Warning
        "clean up under the resource's own device, and only if its context is still active"
    Leak "leak" Note
        "none is needed if the leak is deliberate"
}

impl Rule {
    pub fn id(self) -> &'static str {
        Rule::IDS[self as usize]
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(id: &str) -> Result<Rule, String> {
        Rule::ALL.iter().copied().find(|rule| rule.id() == id).ok_or_else(|| {
            format!("unknown rule `{id}`, expected one of `{}`", Rule::IDS.join("`, `"))
        })
    }
}

//! How the lab configures the shim: through the environment, which survives `fork` and `exec`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::tasks;

/// The name of the abstract socket on which the lab takes event logs.
pub const SOCKET_VAR: &str = "CUEXIT_SOCKET";
/// The path of the real driver. The simulator is used where this is empty.
pub const DRIVER_VAR: &str = "CUEXIT_DRIVER";
/// A [`SimSettings`].
pub const SIM_VAR: &str = "CUEXIT_SIM";
/// Faults with a space between them. Where it is set, even to nothing, every call is logged.
pub const FAULTS_VAR: &str = "CUEXIT_FAULTS";
/// Where it is set, the simulator hands out no address twice until it has run out of them.
pub const FRESH_VAR: &str = "CUEXIT_FRESH_ADDRESSES";
/// The start of the paths of this run's notes. A note is a symbolic link, whose target is its text,
/// so leaving one takes no descriptor, no memory and no network.
pub const NOTES_VAR: &str = "CUEXIT_NOTES";
/// Ends the path of the note that says why a process could not report. Any other ends in the id of a
/// process that crashed, and has the number of the signal.
pub const LOST_NOTE: &str = "lost";
/// Follows the signal in the note of a crash.
pub const IN_EXIT: &str = " in exit";
/// Starts the path of a note, in a lab's folder, from a process that cannot tell which run it is in.
pub const ANY_RUN: &str = "any-";
/// Set in the tag of a stand-in's stub, which jumps to `cuexitEntry` with its version in `r10`.
pub const STAND_IN_TAG: u32 = 1 << 17;
/// The shim's export for the scenario player: `fn(notice: u32, text: *const u8, len: usize)`.
pub const NOTICE_SYMBOL: &std::ffi::CStr = c"cuexitNotice";

/// The lab's own kernel, which stores a word. It is the one kernel that the simulator executes.
pub const STORE_KERNEL: &std::ffi::CStr = c"cuexit_store";
pub const STORE_PTX: &std::ffi::CStr = c".version 7.0\n.target sm_52\n.address_size 64\n\
    .visible .entry cuexit_store(.param .u64 target, .param .u32 value) {\n\
    .reg .u64 address; .reg .u32 word;\n\
    ld.param.u64 address, [target]; ld.param.u32 word, [value];\n\
    st.global.u32 [address], word; ret; }\n";

/// One of the variables above. Where the program has cleared its environment, this is what it was
/// started with, or what its nearest ancestor in the run was.
pub fn var(name: &str) -> Option<OsString> {
    let find = |environment: &[u8], name: &str| {
        let mut entries = environment.split(|byte| *byte == 0);
        let value = entries.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(OsString::from_vec(value.into()))
    };
    if std::env::var_os(SOCKET_VAR).is_some() {
        return std::env::var_os(name);
    }
    tasks::lineage(std::process::id())
        .filter_map(|pid| std::fs::read(format!("/proc/{pid}/environ")).ok())
        .find(|environment| find(environment, SOCKET_VAR).is_some())
        .map_or_else(|| std::env::var_os(name), |environment| find(&environment, name))
}

/// The private folder of the lab with this process id. A child can work it out with no environment.
pub fn lab_folder(shim_folder: &Path, pid: u32) -> PathBuf {
    const START_TIME: usize = 22;
    shim_folder.join(format!("lab-{pid}-{}", tasks::stat_field(pid, START_TIME).unwrap_or(0)))
}

/// A compute capability or a CUDA version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    /// Reads the number that `cuDriverGetVersion` gives.
    pub fn from_driver(number: i32) -> Version {
        Version { major: (number / 1000) as u16, minor: (number % 1000 / 10) as u16 }
    }

    pub fn to_driver(self) -> i32 {
        i32::from(self.major) * 1000 + i32::from(self.minor) * 10
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('.').map(|(major, minor)| (major.parse(), minor.parse()));
        match parts {
            Some((Ok(major), Ok(minor @ 0..100))) => Ok(Version { major, minor }),
            _ => Err(format!("`{text}` is not a version such as \"9.0\" or \"12.8\"")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The machine that the simulator plays. Written as `key=value` pairs with commas between.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct SimSettings {
    pub devices: u8,
    pub memory_mib: u32,
    pub compute_capability: Version,
    pub cuda: Version,
    /// Picks the order in which unordered streams run.
    pub seed: u64,
    /// Whether a call crashes where the driver was seen to, in place of returning an error.
    pub crashes: bool,
}

impl Default for SimSettings {
    /// One H100.
    fn default() -> Self {
        SimSettings {
            devices: 1,
            memory_mib: 80 * 1024,
            compute_capability: Version { major: 9, minor: 0 },
            cuda: Version { major: 13, minor: 0 },
            seed: 0,
            crashes: false,
        }
    }
}

impl FromStr for SimSettings {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        fn number<T: FromStr>(key: &str, value: &str) -> Result<T, String> {
            value.parse().map_err(|_| format!("`{value}` is not a number that `{key}` can take"))
        }
        let mut settings = SimSettings::default();
        for pair in text.split(',').filter(|pair| !pair.is_empty()) {
            match pair.trim().split_once('=') {
                Some((key @ "devices", value)) => settings.devices = number(key, value)?,
                Some((key @ "memory-mib", value)) => settings.memory_mib = number(key, value)?,
                Some(("compute-capability", value)) => {
                    settings.compute_capability = value.parse()?
                }
                Some(("cuda", value)) => settings.cuda = value.parse()?,
                Some((key @ "seed", value)) => settings.seed = number(key, value)?,
                Some(("crashes", value @ ("true" | "false"))) => settings.crashes = value == "true",
                _ => {
                    return Err(format!(
                        "`{pair}` is not a setting; the defaults are {}",
                        SimSettings::default()
                    ));
                }
            }
        }
        Ok(settings)
    }
}

impl fmt::Display for SimSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SimSettings { devices, memory_mib, compute_capability, cuda, seed, crashes } = self;
        write!(
            f,
            "devices={devices},memory-mib={memory_mib},\
             compute-capability={compute_capability},cuda={cuda},seed={seed},crashes={crashes}"
        )
    }
}

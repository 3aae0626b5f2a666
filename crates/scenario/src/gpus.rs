//! The GPUs of a run, which jobs on one machine share through the runtime's device lock.
//!
//! A child holds the locks, so that cuexit itself never starts the driver. It lets go when its
//! input closes, however cuexit ends.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use cuexit_calls::settings::Version;
use cuexit_runtime::{DeviceLock, Error};
use serde::{Deserialize, Serialize};

use crate::player;

/// The hidden command that holds the locks. It takes how many devices are wanted.
pub const COMMAND: &str = "__gpus";
const VISIBLE_VAR: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gpu {
    pub ordinal: usize,
    pub name: String,
    pub compute_capability: (u16, u16),
    pub cuda: i32,
}

impl Gpu {
    /// Its compute capability, and the driver's CUDA version.
    pub fn versions(&self) -> [Version; 2] {
        let (major, minor) = self.compute_capability;
        [Version { major, minor }, Version::from_driver(self.cuda)]
    }
}

#[derive(Serialize, Deserialize)]
enum Message {
    Waiting(String),
    Ready(Vec<Gpu>),
    Failed(String),
}

pub struct Gpus {
    pub list: Vec<Gpu>,
    holder: Child,
}

impl Gpus {
    /// Takes up to `wanted` of the visible devices, and waits for as long as that takes. With 0 it
    /// describes them all and takes none.
    pub fn take(cuexit: &Path, wanted: usize, waiting: impl Fn(&str)) -> Result<Gpus, String> {
        let mut command = Command::new(cuexit);
        command.args([COMMAND, &wanted.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut gpus =
            Gpus { list: Vec::new(), holder: command.spawn().map_err(|it| it.to_string())? };
        let lines = gpus.holder.stdout.take().into_iter().flat_map(|it| BufReader::new(it).lines());
        for line in lines.map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Message::Waiting(why)) => waiting(&why),
                Ok(Message::Ready(list)) => {
                    gpus.list = list;
                    return Ok(gpus);
                }
                Ok(Message::Failed(why)) => return Err(format!("the driver did not start: {why}")),
                Err(_) => {}
            }
        }
        Err("the driver did not start: the process that asked it has died".into())
    }

    /// The variable that shows a child these devices and no others.
    pub fn visible(&self) -> (String, String) {
        let given = std::env::var(VISIBLE_VAR).unwrap_or_default();
        let name = |gpu: &Gpu| {
            given
                .split_terminator(',')
                .nth(gpu.ordinal)
                .map_or(gpu.ordinal.to_string(), String::from)
        };
        (VISIBLE_VAR.into(), self.list.iter().map(name).collect::<Vec<_>>().join(","))
    }
}

impl Drop for Gpus {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.holder.wait();
    }
}

pub fn hold(wanted: usize) -> ExitCode {
    let send = |message: Message| println!("{}", serde_json::json!(message));
    // Also while it is still waiting for a lock.
    let closed = std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        // SAFETY: there is no context to put away.
        unsafe { libc::_exit(0) }
    });
    match player::describe_devices()
        .and_then(|all| lock(all, wanted, |why| send(Message::Waiting(why))))
    {
        Ok((list, locks)) => {
            std::mem::forget(locks);
            send(Message::Ready(list));
        }
        Err(why) => send(Message::Failed(why)),
    }
    let _ = closed.join();
    ExitCode::FAILURE
}

/// All or none, so that two jobs cannot each hold what the other waits for.
fn lock(
    all: Vec<Gpu>,
    wanted: usize,
    waiting: impl FnOnce(String),
) -> Result<(Vec<Gpu>, Vec<DeviceLock>), String> {
    let (wanted, mut waiting) = (wanted.min(all.len()), Some(waiting));
    if wanted == 0 {
        return Ok((all, Vec::new()));
    }
    loop {
        let (mut taken, mut why) = (Vec::new(), String::new());
        for gpu in &all {
            match DeviceLock::acquire(gpu.ordinal, Duration::ZERO) {
                Ok(lock) => taken.push((gpu.clone(), lock)),
                Err(Error::LockTimeout { holder, .. }) => {
                    why = format!("device {} is held by {holder}", gpu.ordinal)
                }
                Err(error) => return Err(error.to_string()),
            }
            if taken.len() == wanted {
                return Ok(taken.into_iter().unzip());
            }
        }
        drop(taken);
        waiting.take().into_iter().for_each(|tell| tell(std::mem::take(&mut why)));
        std::thread::sleep(Duration::from_millis(50 + u64::from(std::process::id() % 50)));
    }
}

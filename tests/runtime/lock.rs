use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use cuexit_runtime::{DeviceLock, Error};
use nix::unistd::{ForkResult, fork};

use crate::{checked, simulated};

const BRIEFLY: Duration = Duration::from_millis(30);
const PATIENTLY: Duration = Duration::from_secs(30);

fn acquire_on_a_thread(timeout: Duration) -> cuexit_runtime::Result<()> {
    std::thread::spawn(move || DeviceLock::acquire(0, timeout).map(drop)).join().unwrap()
}

#[test]
fn a_second_take_on_one_thread_is_an_error_and_other_threads_wait() {
    simulated("devices=2", || {
        let held = DeviceLock::acquire(0, BRIEFLY).unwrap();
        assert!(matches!(DeviceLock::acquire(0, Duration::MAX), Err(Error::LockAlreadyHeld(0))));
        DeviceLock::acquire(1, BRIEFLY).unwrap();
        let error = acquire_on_a_thread(BRIEFLY).unwrap_err().to_string();
        assert!(error.contains(&format!("held by thread {}", nix::unistd::gettid())), "{error}");
        std::thread::spawn(|| drop(held));
        acquire_on_a_thread(PATIENTLY).unwrap();
    });
}

#[test]
fn a_timeout_names_the_process_that_holds_it() {
    checked(|| {
        drop(DeviceLock::acquire(0, BRIEFLY).unwrap());
        let script = "exec flock --no-fork cuexit-gpu-*.lock sh -c 'echo; exec cat'";
        let mut holder = Command::new("sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(holder.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let error = DeviceLock::acquire(0, BRIEFLY).unwrap_err().to_string();
        assert!(error.contains(&format!("held by process {} (", holder.id())), "{error}");
        holder.wait().unwrap();
        DeviceLock::acquire(0, PATIENTLY).unwrap();
    });
}

#[test]
fn a_panic_releases_it_and_a_forked_child_neither_keeps_nor_releases_it() {
    checked(|| {
        let unwound = std::panic::catch_unwind(|| {
            let _held = DeviceLock::acquire(0, BRIEFLY).unwrap();
            panic!("clean-up failed");
        });
        assert!(unwound.is_err());

        let held = DeviceLock::acquire(0, BRIEFLY).unwrap();
        // SAFETY: the child only looks at its descriptors and drops the lock.
        match unsafe { fork() }.unwrap() {
            ForkResult::Parent { child } => assert!(matches!(
                nix::sys::wait::waitpid(child, None),
                Ok(nix::sys::wait::WaitStatus::Exited(_, 0))
            )),
            ForkResult::Child => {
                let mut open = std::fs::read_dir("/proc/self/fd")
                    .unwrap()
                    .filter_map(|it| std::fs::read_link(it.ok()?.path()).ok());
                let inherited = open.any(|path| path.extension().is_some_and(|it| it == "lock"));
                drop(held);
                std::process::exit(inherited.into());
            }
        }
        assert!(matches!(acquire_on_a_thread(BRIEFLY), Err(Error::LockTimeout { .. })));
    });
}

//! Starting a child with `fork` and `exec`, and ending it with all that it started.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult, Pid};

use crate::keeper::Keeper;
use crate::{Error, Outcome, procfs, signals};

pub struct Setup {
    pub own_group: bool,
    pub dies_with_parent: bool,
    pub core_dumps: bool,
    pub directory: Option<PathBuf>,
    /// Standard input, and what both outputs go to.
    pub redirect: Option<(OwnedFd, OwnedFd)>,
}

/// It stays a zombie until this is dropped, so its id and its group's cannot pass to a stranger.
pub struct Child {
    pub pid: Pid,
    pub own_group: bool,
    /// Becomes readable at its exit. Old kernels have none, and then only polling sees the exit.
    pub exit_notice: Option<OwnedFd>,
}

fn c_strings(
    strings: impl Iterator<Item = OsString>,
) -> io::Result<(Vec<CString>, Vec<*const libc::c_char>)> {
    let strings =
        strings.map(|string| CString::new(string.into_vec())).collect::<Result<Vec<_>, _>>()?;
    let pointers = strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
    Ok((strings, pointers))
}

impl Child {
    pub fn spawn(
        command: &[OsString],
        env: BTreeMap<OsString, OsString>,
        setup: Setup,
    ) -> Result<Child, Error> {
        let failed = |source| Error::Start {
            program: command.first().cloned().unwrap_or_default().into(),
            source,
        };
        let (_arguments, argv) = c_strings(command.iter().cloned()).map_err(failed)?;
        let (_variables, envp) =
            c_strings(env.into_iter().map(|(name, value)| [name, value].join("=".as_ref())))
                .map_err(failed)?;
        let directory = setup.directory.as_ref().map(File::open).transpose().map_err(failed)?;
        let (errors, report_error) = unistd::pipe2(OFlag::O_CLOEXEC)?;

        // SAFETY: the child makes only system calls, on what was prepared above, before it execs.
        let pid = match unsafe { unistd::fork() }? {
            ForkResult::Parent { child } => child,
            ForkResult::Child => {
                let error = prepare(&setup, directory.as_ref()).err().unwrap_or_else(|| {
                    // SAFETY: both lists end in a null pointer. nix's wrapper would allocate.
                    unsafe { libc::execvpe(argv[0], argv.as_ptr(), envp.as_ptr()) };
                    Errno::last()
                });
                let _ = unistd::write(&report_error, &(error as i32).to_ne_bytes());
                // SAFETY: leaves without running the parent's exit handlers.
                unsafe { libc::_exit(127) }
            }
        };
        drop(report_error);
        // SAFETY: a descriptor that the kernel returns is new, and so owned here.
        let exit_notice = unsafe {
            let fd = libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0);
            (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32))
        };
        let child = Child { pid, own_group: setup.own_group, exit_notice };
        let mut errno = [0; 4];
        match File::from(errors).read_exact(&mut errno) {
            Ok(()) => Err(failed(io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))),
            Err(_) => Ok(child),
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: a zeroed `siginfo_t` is valid, and stays so while the child runs. nix's wrapper
        // has no name for a real-time signal.
        let (how, number) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.pid.as_raw() as u32, &mut info, flags);
            (info.si_code, info.si_status())
        };
        match how {
            libc::CLD_EXITED => Some(Outcome::Exited(number as u8)),
            libc::CLD_KILLED | libc::CLD_DUMPED => Some(Outcome::Signalled(number)),
            _ => None,
        }
    }

    pub fn signal(&self, signal: Signal) {
        let _ = if self.own_group { killpg(self.pid, signal) } else { kill(self.pid, signal) };
    }

    /// Kills it, its group, and the descendants that left the group.
    pub fn kill_tree(&self) {
        let descendants =
            if self.outcome().is_none() { procfs::descendants(self.pid) } else { Vec::new() };
        self.signal(Signal::SIGKILL);
        descendants.into_iter().for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = kill(self.pid, Signal::SIGKILL);
        let _ = waitpid(self.pid, None);
    }
}

fn prepare(setup: &Setup, directory: Option<&File>) -> nix::Result<()> {
    directory.map(unistd::fchdir).transpose()?;
    if setup.own_group {
        unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    }
    if setup.dies_with_parent {
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    }
    if !setup.core_dumps {
        // A limit of 0 does not stop a dump that is piped to a collector. A limit of 1 stops both.
        let (_, hard) = getrlimit(Resource::RLIMIT_CORE)?;
        setrlimit(Resource::RLIMIT_CORE, hard.min(1), hard)?;
    }
    if let Some((input, output)) = &setup.redirect {
        unistd::dup2_stdin(input)?;
        unistd::dup2_stdout(output)?;
        unistd::dup2_stderr(output)?;
    }
    signals::restore_for_child()
}

/// Kills and reaps every process that this one has started or adopted.
pub fn kill_all_children(keeper: &Keeper) {
    loop {
        let children = keeper.siblings();
        if children.is_empty() {
            return;
        }
        // Each death hands that process's own children to this one.
        for child in children {
            if kill(child, Signal::SIGKILL).is_err() || waitpid(child, None) == Err(Errno::ECHILD) {
                return;
            }
        }
    }
}

//! Runs one job from `fork` to verdict.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cuexit_calls::settings::{DRIVER_VAR, SIM_VAR, SOCKET_VAR};
use cuexit_check::Ending;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::logs::Logs;
use crate::output::Output;
use crate::spawn::{Child, Setup};
use crate::{
    Backend, Error, Job, Mode, Observer, Outcome, Run, files, procfs, signals, spawn, stall,
};

/// The longest pause between two reads of the logs. A busy program fills one in about this time.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// How often `/proc` is consulted.
const INSPECT_EVERY: Duration = Duration::from_millis(25);
/// How long children that outlive the program get to make their first CUDA call.
const ORPHAN_GRACE: Duration = Duration::from_millis(500);

pub struct Lab {
    pub backend: Backend,
    shim_folder: PathBuf,
}

impl Lab {
    /// From here on this process catches the signals that would end it, and adopts orphans.
    pub fn open(backend: Backend, shim_library: &[u8]) -> Result<Lab, Error> {
        signals::listen()?;
        nix::sys::prctl::set_child_subreaper(true)?;
        Ok(Lab { backend, shim_folder: files::install_shim(shim_library)? })
    }

    /// A private folder that holds the shim as `libcuda.so`. Builds that link to it are kept there.
    pub fn shim_folder(&self) -> &Path {
        &self.shim_folder
    }

    /// Kills what isolated jobs left behind outside their process groups. No job may be running.
    pub fn kill_orphans(&self) {
        spawn::kill_all_children();
    }

    pub fn run(&self, job: &Job, observer: &mut dyn Observer) -> Result<Run, Error> {
        let (start, logs) = (Instant::now(), Logs::listen(job.options)?);
        let mut setup = Setup {
            own_group: true,
            dies_with_parent: false,
            core_dumps: job.core_dumps,
            redirect: None,
        };
        let mut output = Output::default();
        match &job.mode {
            Mode::Isolated { input } => {
                let mut file = File::from(memfd_create(c"input", MFdFlags::MFD_CLOEXEC)?);
                file.write_all(input)?;
                file.rewind()?;
                let pipe;
                (output, pipe) = Output::capture()?;
                (setup.dies_with_parent, setup.redirect) = (true, Some((file.into(), pipe)));
            }
            // Sharing the group gives the program the terminal, Ctrl-C and Ctrl-Z as usual. With no
            // terminal, a group of its own keeps a signal to cuexit's from reaching it twice.
            Mode::Attached => setup.own_group = File::open("/dev/tty").is_err(),
        }
        let child = Child::spawn(&job.command, self.environment(job, &logs), setup)?;
        let mut watch = Watch { job, child, logs, output, observer, start, verdict: None };
        let outcome = watch.until_done()?;
        Ok(Run {
            outcome,
            processes: watch.logs.into_reports(),
            output: watch.output.into_text(),
            elapsed: start.elapsed(),
        })
    }

    fn environment(&self, job: &Job, logs: &Logs) -> BTreeMap<OsString, OsString> {
        let mut env: BTreeMap<_, _> = std::env::vars_os().chain(job.env.iter().cloned()).collect();
        let mut prepend = |name: &str, first: OsString| {
            let value = env.entry(name.into()).or_default();
            *value =
                if value.is_empty() { first } else { [first, value.clone()].join(":".as_ref()) };
        };
        // The preload beats an RPATH, and the search path serves `dlopen("libcuda.so")`.
        prepend("LD_PRELOAD", self.shim_folder.join("libcuda.so.1").into());
        prepend("LD_LIBRARY_PATH", self.shim_folder.clone().into());
        // AddressSanitizer would refuse to start behind another preload.
        prepend("ASAN_OPTIONS", "verify_asan_link_order=0".into());
        let driver = if let Backend::Gpu { driver } = &self.backend {
            driver.into()
        } else {
            OsString::new()
        };
        env.insert(DRIVER_VAR.into(), driver);
        env.insert(SIM_VAR.into(), job.sim.to_string().into());
        env.insert(SOCKET_VAR.into(), logs.socket_name.clone().into());
        env
    }
}

struct Watch<'a> {
    job: &'a Job,
    child: Child,
    logs: Logs,
    output: Output,
    observer: &'a mut dyn Observer,
    start: Instant,
    /// Why the lab killed the job.
    verdict: Option<Outcome>,
}

impl Watch<'_> {
    fn is_attached(&self) -> bool {
        matches!(self.job.mode, Mode::Attached)
    }

    fn until_done(&mut self) -> Result<Outcome, Error> {
        let (mut pause, mut inspected) = (SHORTEST_PAUSE, self.start);
        let (mut ended, mut announced) = (None::<(Outcome, Instant)>, false);
        loop {
            // Asked first: by the time that it is dead, all that it logged is there to read.
            let outcome = if ended.is_none() { self.child.outcome() } else { None };
            self.logs.accept(self.observer)?;
            let busy = self.logs.read(self.observer);
            self.output.read();
            self.handle_signals(ended.is_some());

            if let Some(outcome) = outcome {
                self.first_process_ended(&outcome);
                ended = Some((outcome, Instant::now()));
            }
            if ended.is_some() || inspected.elapsed() >= INSPECT_EVERY {
                inspected = Instant::now();
                self.inspect();
            }
            if let Some((outcome, at)) = &ended {
                let in_grace = self.is_attached() && at.elapsed() < ORPHAN_GRACE;
                if self.logs.open.is_empty() && !(in_grace && self.reap_orphans() > 0) {
                    self.logs.accept(self.observer)?;
                    if self.logs.open.is_empty() {
                        return Ok(self.verdict.take().unwrap_or(outcome.clone()));
                    }
                } else if !in_grace
                    && self.is_attached()
                    && !std::mem::replace(&mut announced, true)
                {
                    self.observer
                        .waiting_for(&self.logs.open.iter().map(|log| log.pid).collect::<Vec<_>>());
                }
            }
            // Reading right behind a writer would fight it for each cache line.
            pause = if busy { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            self.sleep(pause, ended.is_none());
        }
    }

    fn sleep(&self, pause: Duration, until_exit: bool) {
        let exit = self.child.exit_notice.as_ref().filter(|_| until_exit).map(AsFd::as_fd);
        let fds = [Some(self.logs.fd()), self.output.fd(), exit].into_iter().flatten();
        let _ = ppoll(
            &mut fds.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect::<Vec<_>>(),
            Some(pause.into()),
            None,
        );
    }

    fn first_process_ended(&mut self, outcome: &Outcome) {
        if let Some(position) =
            self.logs.open.iter().position(|log| log.pid == self.child.pid.as_raw() as u32)
        {
            let ending = match outcome {
                Outcome::Exited(status) => Ending::Exited(*status),
                Outcome::Signalled(number) => Ending::Signalled(*number),
                _ => Ending::Unknown,
            };
            self.logs.finish(position, ending, self.observer);
        }
        if !self.is_attached() {
            self.kill_all();
        }
    }

    fn handle_signals(&mut self, first_process_ended: bool) {
        if !self.is_attached() {
            if signals::interrupted_by().is_some() {
                self.stop(Outcome::Interrupted);
            }
            return;
        }
        for (signal, from_terminal) in signals::take() {
            if first_process_ended {
                self.logs
                    .open
                    .iter()
                    .for_each(|log| _ = kill(Pid::from_raw(log.pid as i32), signal));
            } else if !from_terminal || self.child.own_group {
                self.child.signal(signal);
            }
        }
    }

    fn inspect(&mut self) {
        while let Some(position) =
            self.logs.open.iter().position(|log| {
                !procfs::is_alive(log.pid) && log.pid != self.child.pid.as_raw() as u32
            })
        {
            self.logs.finish(position, Ending::Unknown, self.observer);
        }
        if self.is_attached() {
            self.reap_orphans();
        }
        if self.verdict.is_some() {
            return self.kill_all();
        }
        let overdue = self.job.timeout.is_some_and(|timeout| self.start.elapsed() >= timeout);
        let confirm = Duration::from_millis(if self.is_attached() { 1000 } else { 50 });
        for log in self.logs.open.iter_mut().filter(|log| log.last_event.elapsed() >= INSPECT_EVERY)
        {
            let Some(suspects) = log.checker.suspects() else { continue };
            let at_deadline = || {
                stall::blocked_on(log.pid, suspects.thread)
                    .filter(|(_, endless)| *endless && !suspects.awaits_gpu)
            };
            let stall = if overdue {
                at_deadline().map(|(what, _)| what)
            } else {
                log.stall.sample(log.pid, &suspects, confirm)
            };
            if let Some(blocked_on) = stall {
                log.verdict = Some(Ending::Stalled {
                    thread: suspects.thread,
                    blocked_on: blocked_on.clone(),
                });
                return self.stop(Outcome::Hung { blocked_on });
            }
        }
        if overdue {
            let pid = self.logs.open.last().map_or(self.child.pid.as_raw() as u32, |log| log.pid);
            let doing = stall::blocked_on(pid, pid)
                .map_or("still running".into(), |(what, _)| format!("blocked on {what}"));
            self.stop(Outcome::TimedOut { doing });
        }
    }

    /// Returns how many are still running.
    fn reap_orphans(&self) -> usize {
        let orphans =
            procfs::children(Pid::this()).into_iter().filter(|pid| *pid != self.child.pid);
        orphans
            .filter(|pid| {
                waitpid(*pid, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_none())
            })
            .count()
    }

    fn stop(&mut self, why: Outcome) {
        self.verdict.get_or_insert(why);
        self.kill_all();
    }

    fn kill_all(&self) {
        let adopted =
            if self.is_attached() { procfs::descendants(Pid::this()) } else { Vec::new() };
        self.child.kill_tree();
        let logged = self.logs.open.iter().map(|log| Pid::from_raw(log.pid as i32));
        logged
            .chain(adopted)
            .filter(|pid| pid.as_raw() > 0)
            .for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}

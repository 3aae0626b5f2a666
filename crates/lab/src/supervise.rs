//! Watches one job from its start to its verdict.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use cuexit_check::Ending;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::logs::{Log, Logs};
use crate::output::Output;
use crate::spawn::Child;
use crate::{Error, Job, Mode, Observer, Outcome, procfs, signals, stall};

/// The longest pause between two reads of the logs. A busy program fills one in about this time.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// How often `/proc` is consulted.
const INSPECT_EVERY: Duration = Duration::from_millis(25);
/// How long children that outlive the program get to make their first CUDA call.
const ORPHAN_GRACE: Duration = Duration::from_millis(500);

pub struct Watch<'a> {
    pub job: &'a Job,
    pub child: Child,
    pub logs: Logs,
    pub output: Output,
    pub observer: &'a mut dyn Observer,
    pub start: Instant,
    /// Whether its processes can be asked to finish their GPU work.
    pub drains: bool,
    /// Why the lab killed the job.
    pub verdict: Option<Outcome>,
}

impl Watch<'_> {
    fn is_attached(&self) -> bool {
        matches!(self.job.mode, Mode::Attached)
    }

    pub fn until_done(&mut self) -> Result<Outcome, Error> {
        let (mut pause, mut inspected) = (SHORTEST_PAUSE, self.start);
        let (mut ended, mut announced) = (None::<(Outcome, Instant)>, false);
        loop {
            let pass = Instant::now();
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
            // Reading right behind a writer would fight it for each cache line. But a long pass has
            // given the writer its lead already, and sleeping on top would leave it with a full ring.
            pause = if busy { SHORTEST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            let left = if busy { pause.saturating_sub(pass.elapsed()) } else { pause };
            self.sleep(left, ended.is_none());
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
        let is_quiet = |log: &&mut Log| overdue || log.last_event.elapsed() >= INSPECT_EVERY;
        let driver_threads = &self.logs.checker.driver_threads();
        for log in self.logs.open.iter_mut().filter(is_quiet) {
            let Some(suspects) = self.logs.checker.suspects(log.number) else { continue };
            let at_deadline = || {
                stall::blocked_on(log.pid, suspects.thread, driver_threads)
                    .filter(|(_, endless)| *endless && !suspects.awaits_gpu)
            };
            let stall = if overdue {
                let retrying = suspects.retrying.map(Outcome::retrying);
                retrying.or_else(|| at_deadline().map(|(what, _)| what))
            } else {
                log.stall.sample(log.pid, &suspects, driver_threads, confirm)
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
            let doing = stall::blocked_on(pid, pid, driver_threads)
                .map_or("still running".into(), |(what, _)| format!("blocked on {what}"));
            self.stop(Outcome::TimedOut { doing });
        }
    }

    pub fn left_running(&self) -> usize {
        if self.is_attached() { self.reap_orphans() } else { 0 }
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

    fn kill_all(&mut self) {
        if std::mem::take(&mut self.drains) {
            self.logs.drain_gpu(self.observer);
        }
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

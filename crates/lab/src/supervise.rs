//! Watches one job from its start to its verdict.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use cuexit_calls::limits;
use cuexit_calls::tasks::{self, Wait};
use cuexit_check::Ending;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use crate::input::Feed;
use crate::keeper::Keeper;
use crate::logs::Logs;
use crate::output::Output;
use crate::spawn::Child;
use crate::stall::{self, Look};
use crate::{Error, Job, Mode, Observer, Outcome, procfs, signals};

/// The longest pause between two reads of the logs. A busy program fills one in about this time.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);
const SHORTEST_PAUSE: Duration = Duration::from_micros(250);
/// How often `/proc` is consulted.
const INSPECT_EVERY: Duration = Duration::from_millis(25);
/// After this long the user is told what a quiet process in teardown is waiting for.
const MENTION_AFTER: Duration = Duration::from_secs(10);

pub struct Watch<'a> {
    pub job: &'a Job,
    pub child: Child,
    pub logs: Logs,
    pub output: Output,
    pub feed: Option<Feed>,
    pub keeper: &'a Keeper,
    pub observer: &'a mut dyn Observer,
    pub start: Instant,
    /// Whether its processes can be asked to finish their GPU work.
    pub drains: bool,
    /// Why the lab killed the job.
    pub verdict: Option<Outcome>,
    /// The processes that were still at work when the run was over, and so were not judged.
    pub cut_short: usize,
    pub has_mentioned_wait: bool,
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
            self.feed.as_mut().map(Feed::write).transpose()?;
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
                let is_patient = at.elapsed() < limits::LEFT_RUNNING;
                if !self.logs.is_active() {
                    // One that changes hands while the others are looked at is seen the second time.
                    let busy = Some(self.busy_orphans())
                        .filter(|it| *it > 0)
                        .unwrap_or_else(|| self.busy_orphans());
                    self.logs.accept(self.observer)?;
                    if !(self.logs.is_active() || busy > 0 && is_patient) {
                        self.cut_short += busy;
                        return Ok(self.verdict.take().unwrap_or(outcome.clone()));
                    }
                } else if at.elapsed() >= Duration::from_millis(500)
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
            self.cut_short = self.logs.open.iter().filter(|log| procfs::is_alive(log.pid)).count();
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
        let is_attached = self.is_attached();
        for log in
            self.logs.open.iter_mut().filter(|log| overdue || log.stall.is_due(INSPECT_EVERY))
        {
            let checker = &self.logs.checker;
            let Some(suspects) = &checker.suspects(log.number) else { continue };
            let look = Look {
                pid: log.pid,
                suspects,
                driver_threads: &checker.driver_threads(log.number),
                alarm_is_set: log
                    .alarm
                    .is_some_and(|due| Instant::now() < due + limits::BETWEEN_LOOKS),
                is_attached,
                program: self.child.pid,
            };
            let stall = if overdue {
                suspects.retrying.map(Outcome::retrying).or_else(|| look.hang_at_deadline())
            } else {
                log.stall.sample(&look)
            };
            if let Some(blocked_on) =
                stall.filter(|_| look.main_has_ended() || checker.is_in_teardown(log.number))
            {
                let thread = suspects.thread.unwrap_or(log.pid);
                log.verdict = Some(Ending::Stalled { thread, blocked_on: blocked_on.clone() });
                return self.stop(Outcome::Hung { blocked_on });
            }
            if !self.has_mentioned_wait
                && log.stall.quiet_since.elapsed() >= MENTION_AFTER
                && let Some(blocked_on) = look.long_wait()
                && checker.is_in_teardown(log.number)
            {
                self.has_mentioned_wait = true;
                self.observer.may_be_stuck(log.pid, &blocked_on);
            }
        }
        if overdue {
            let pid = self.logs.open.last().map_or(self.child.pid.as_raw() as u32, |log| log.pid);
            let doing = stall::blocked_on(pid)
                .map_or("still running".into(), |what| format!("blocked on {what}"));
            self.stop(Outcome::TimedOut { doing });
        }
    }

    /// The children that have outlived an attached job's program, with all of theirs.
    pub fn left_running(&self) -> Vec<Pid> {
        let orphans = if self.is_attached() { self.reap_orphans() } else { Vec::new() };
        orphans.into_iter().flat_map(|it| procfs::descendants(it).into_iter().chain([it])).collect()
    }

    /// How many of those could yet make a call unasked. A server that waits for input could not.
    fn busy_orphans(&self) -> usize {
        let is_busy = |pid: &Pid| {
            let waits: Vec<_> = tasks::all(pid.as_raw() as u32).map(|task| task.wait()).collect();
            let has = |wanted: &[Wait]| waits.iter().any(|wait| wanted.contains(wait));
            has(&[Wait::Nothing, Wait::Unknown])
                || has(&[Wait::Sleep, Wait::TimedFutex]) && !has(&[Wait::Input])
        };
        self.left_running().into_iter().filter(is_busy).count()
    }

    /// Returns those that are still running. One with a log is left until its end has been read.
    fn reap_orphans(&self) -> Vec<Pid> {
        let has_log = |pid: Pid| self.logs.open.iter().any(|log| log.pid == pid.as_raw() as u32);
        let is_running = |pid: Pid| {
            waitpid(pid, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_none())
        };
        let orphans = self.keeper.siblings().into_iter().filter(|pid| *pid != self.child.pid);
        orphans.filter(|pid| has_log(*pid) || is_running(*pid)).collect()
    }

    fn stop(&mut self, why: Outcome) {
        self.verdict.get_or_insert(why);
        self.kill_all();
    }

    fn kill_all(&mut self) {
        if std::mem::take(&mut self.drains) {
            self.logs.drain_gpu(self.observer);
        }
        let adopted = self.left_running();
        self.child.kill_tree();
        let logged = self.logs.open.iter().map(|log| Pid::from_raw(log.pid as i32));
        logged
            .chain(adopted)
            .filter(|pid| pid.as_raw() > 0)
            .for_each(|pid| _ = kill(pid, Signal::SIGKILL));
    }
}

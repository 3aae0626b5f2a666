//! When a blocked thread's own timer will wake it.

use std::time::Duration;

use cuexit_calls::tasks::Task;

/// Also true if it has woken since the caller looked.
pub fn ends_within(task: &Task, limit: Duration) -> bool {
    task.system_call().is_none_or(|(number, args)| {
        longest_wait(task, number, args).is_some_and(|left| left <= limit)
    })
}

/// None for a system call that has no timeout.
fn longest_wait(task: &Task, number: i64, args: [u64; 6]) -> Option<Duration> {
    let span = |address: u64, nanos_in_unit: u64| {
        let [seconds, units] = task.words_at(address)?;
        Duration::from_secs(seconds)
            .checked_add(Duration::from_nanos(units.checked_mul(nanos_in_unit)?))
    };
    let until = |address, clock| Some(span(address, 1)?.saturating_sub(now(clock)));
    let millis = |word: u64| u64::try_from(word as i32).ok().map(Duration::from_millis);
    let operation = args[1] as i32;
    match number {
        libc::SYS_nanosleep => span(args[0], 1),
        libc::SYS_clock_nanosleep if operation == libc::TIMER_ABSTIME => {
            until(args[2], args[0] as i32)
        }
        libc::SYS_clock_nanosleep | libc::SYS_ppoll => span(args[2], 1),
        libc::SYS_futex if operation & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT => span(args[3], 1),
        libc::SYS_futex if operation & libc::FUTEX_CLOCK_REALTIME != 0 => {
            until(args[3], libc::CLOCK_REALTIME)
        }
        libc::SYS_futex => until(args[3], libc::CLOCK_MONOTONIC),
        libc::SYS_poll => millis(args[2]),
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => millis(args[3]),
        libc::SYS_select => span(args[4], 1000),
        libc::SYS_pselect6 => span(args[4], 1),
        _ => None,
    }
}

fn now(clock: libc::clockid_t) -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to a local.
    unsafe { libc::clock_gettime(clock, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

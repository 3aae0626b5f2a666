//! The driver's own thread. It runs host callbacks, and lets work finish that the program waits
//! for by watching pinned memory.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::time::Duration;

use cuexit_calls::Code;

use crate::driver::{self, Driver, Handle};
use crate::process::{self, CALLBACKS};
use crate::queue::Point;

/// Long enough that a read which merely forgot to wait comes first.
const IDLE_FLUSH: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub struct HostCall {
    pub function: u64,
    pub data: u64,
    /// Set for a `CUstreamCallback`, which is also told its stream and any fault.
    pub stream: Option<Handle>,
}

#[derive(Default)]
pub struct HostThread {
    started: bool,
    /// The point just before each queued callback.
    queued: VecDeque<Point>,
    /// Destructors of user objects, which no stream orders.
    loose: Vec<HostCall>,
    flush_when_idle: bool,
}

impl HostThread {
    pub fn expect(&mut self, before_callback: Point) {
        self.queued.push_back(before_callback);
        self.wake();
    }

    pub fn call_soon(&mut self, call: HostCall) {
        self.loose.push(call);
        self.wake();
    }

    pub fn flush_when_idle(&mut self) {
        if !std::mem::replace(&mut self.flush_when_idle, true) {
            self.wake();
        }
    }

    fn wake(&mut self) {
        self.started = self.started || start();
        CALLBACKS.notify_all();
    }
}

/// The thread takes no signal that is sent to the process, which the program may mean to wait for.
fn start() -> bool {
    // SAFETY: both sets are filled in before they are read, and only this thread's mask changes.
    unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let started = std::thread::Builder::new().name("cuexit-sim".into()).spawn(serve).is_ok();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}

fn serve() {
    driver::thread(|thread| thread.in_callback = true);
    let mut guard = process::lock();
    while let Some(driver) = guard.driver.as_mut().filter(|_| process::is_live()) {
        if let Some((call, status, stream)) = next_call(driver) {
            drop(guard);
            call.run(status);
            guard = process::lock();
            if let (Some(driver), Some(stream)) = (guard.driver.as_mut(), stream) {
                let _ = driver.run_next(stream);
            }
            CALLBACKS.notify_all();
        } else if !driver.host_thread.queued.is_empty() {
            guard = guard.pause();
        } else if driver.host_thread.flush_when_idle {
            let timed_out;
            (guard, timed_out) = guard.wait(IDLE_FLUSH);
            if let Some(driver) = guard.driver.as_mut().filter(|_| timed_out) {
                driver.host_thread.flush_when_idle = driver.run_all(None).is_err();
            }
        } else {
            guard = guard.wait(Duration::MAX).0;
        }
    }
}

/// The oldest callback that its stream can reach.
fn next_call(driver: &mut Driver) -> Option<(HostCall, Code, Option<Handle>)> {
    if let Some(call) = driver.host_thread.loose.pop() {
        return Some((call, Code::SUCCESS, None));
    }
    for index in 0..driver.host_thread.queued.len() {
        let before = driver.host_thread.queued[index];
        // This stops at the callback itself, if not earlier.
        let _ = driver.run_to(Point { count: before.count + 1, ..before });
        let reached = driver.has_reached(before) && driver.unmet_wait(before.stream).is_none();
        if let Some(call) = driver.next_host_call(before.stream).filter(|_| reached) {
            driver.host_thread.queued.remove(index);
            let context = &driver.contexts[&driver.streams[&before.stream].owner.context];
            return Some((call, context.fault.unwrap_or(Code::SUCCESS), Some(before.stream)));
        }
    }
    None
}

impl HostCall {
    fn run(self, status: Code) {
        type HostFn = unsafe extern "C" fn(*mut c_void);
        type StreamFn = unsafe extern "C" fn(Handle, Code, *mut c_void);
        let data = self.data as *mut c_void;
        // SAFETY: the program registered this function, of this type, to be called with this data.
        unsafe {
            match self.stream {
                Some(stream) => {
                    std::mem::transmute::<u64, StreamFn>(self.function)(stream, status, data)
                }
                None if status.is_ok() => std::mem::transmute::<u64, HostFn>(self.function)(data),
                None => {}
            }
        }
    }
}

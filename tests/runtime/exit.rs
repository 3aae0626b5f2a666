use std::sync::{Mutex, mpsc};
use std::time::Duration;

use cudarc::driver::sys;
use cuexit_runtime::{Buffer, Device, Error, Kernel, Stream, Workspace};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};

use crate::support::backend;
use crate::{checked, checked_with, device, in_child, new_stream, simulated, store, store_kernel};

type Everything = (Device, Stream, Buffer, Workspace, Kernel);

fn everything() -> Everything {
    let (device, kernel) = (device(), store_kernel());
    let (stream, other) = (new_stream(&device), new_stream(&device));
    let (mut buffer, workspace) =
        (stream.alloc(4).unwrap(), Workspace::borrow(&stream, 4).unwrap());
    store(&kernel, &other, Some(&mut buffer), 1).unwrap();
    (device, stream, buffer, workspace, kernel)
}

#[test]
fn handles_may_outlive_the_driver() {
    static KEPT: Mutex<Option<Everything>> = Mutex::new(None);
    extern "C" fn after_the_driver() {
        let (_device, stream, mut buffer, ..) = KEPT.lock().unwrap().take().unwrap();
        assert!(matches!(stream.fill(&mut buffer, 1), Err(Error::ShuttingDown)));
        println!("dropped late");
    }
    let finished = in_child(&backend(), &[], || {
        // SAFETY: a plain function. It is registered before `cuInit`, so it runs after shutdown.
        unsafe { libc::atexit(after_the_driver) };
        *KEPT.lock().unwrap() = Some(everything());
    });
    finished.inspect(|it| _ = it.has_status(0).finds(&[]).says("dropped late"));
}

#[test]
fn handles_may_be_dropped_on_a_thread_with_no_context() {
    checked(|| {
        let handles = everything();
        let context = handles.0.context().clone();
        std::thread::spawn(|| drop(handles)).join().unwrap();
        context.check_err().unwrap();
    });
}

#[test]
fn a_drop_leaves_the_threads_own_context_current() {
    checked(|| {
        let (handles, own) =
            (everything(), cudarc::driver::CudaContext::new_non_primary(0, 0).unwrap());
        drop(handles);
        cuexit_runtime::Device::new(&own).unwrap().empty_cache().unwrap();
        assert_eq!(cudarc::driver::result::ctx::get_current().unwrap(), Some(own.cu_ctx()));
    });
}

#[test]
fn a_forked_child_makes_no_call() {
    checked(|| {
        let handles = everything();
        // SAFETY: the child only drops handles, which is what is under test.
        match unsafe { fork() }.unwrap() {
            ForkResult::Parent { child } => {
                assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)))
            }
            ForkResult::Child => {
                let refused = matches!(handles.1.alloc(1), Err(Error::Forked));
                drop(handles);
                std::process::exit(i32::from(!refused));
            }
        }
        assert_eq!(handles.1.download::<u32>(&handles.2).unwrap(), [1]);
    });
}

#[test]
fn a_fault_in_clean_up_goes_to_the_hook_and_not_to_another_call() {
    simulated("", || {
        let (sender, reports) = mpsc::channel();
        cuexit_runtime::set_cleanup_hook(move |error| {
            sender.send(error.to_string()).unwrap();
            panic!("a hook that panics must not abort a destructor");
        });
        let (device, kernel) = (device(), store_kernel());
        let (context, stream) = (device.context().clone(), new_stream(&device));
        store(&kernel, &stream, None, 1).unwrap();
        // The program sees the fault through cudarc, so the runtime first meets it in clean-up.
        context.synchronize().unwrap_err();
        drop(stream);

        let fault = device.fault().unwrap();
        assert_eq!((fault.call, fault.code), ("cuStreamDestroy", 700));
        assert!(matches!(device.empty_cache(), Err(Error::DeviceFault(first)) if first == fault));
        drop(device);
        assert_eq!(reports.try_iter().count(), 1);
        context.check_err().unwrap();
    });
}

/// Exits while another thread waits for a stream that is busy for this long.
fn exit_during_a_call(busy_for: Duration) {
    unsafe extern "C" fn sleep(millis: *mut std::ffi::c_void) {
        std::thread::sleep(Duration::from_millis(millis as u64));
        println!("the stream finished");
    }
    let stream = new_stream(&device());
    // SAFETY: the callback takes a number, not a pointer.
    unsafe {
        sys::cuLaunchHostFunc(stream.cudarc().cu_stream(), Some(sleep), busy_for.as_millis() as _)
    }
    .result()
    .unwrap();
    let (started, has_started) = mpsc::channel();
    std::thread::spawn(move || {
        started.send(()).unwrap();
        while stream.synchronize().is_ok() {}
    });
    has_started.recv().unwrap();
    std::thread::sleep(Duration::from_millis(300));
}

/// A thread that is not joined may be reported, but none of its calls may come too late.
fn assert_no_late_call(finished: &crate::Finished) {
    assert_eq!(finished.report["exit"]["code"], 0, "{}", finished.stderr);
    assert!(
        finished.findings().iter().all(|it| it == "error thread-active-at-exit"),
        "{}",
        finished.stderr
    );
}

#[test]
fn exit_waits_for_a_call_that_is_under_way() {
    let finished = in_child("sim", &[], || exit_during_a_call(Duration::from_millis(1200)));
    finished.inspect(|it| assert_no_late_call(it.says("the stream finished")));
}

#[test]
fn exit_does_not_wait_for_ever() {
    in_child("sim", &[], || exit_during_a_call(Duration::from_secs(1000)))
        .inspect(assert_no_late_call);
}

#[rstest::rstest]
fn an_error_that_ends_all_later_work_is_a_device_fault(#[values(700, 810, 911)] code: u32) {
    let fault = format!("poison={code}@cuStreamSynchronize");
    checked_with(&backend(), &["--inject", &fault], || {
        let error = new_stream(&device()).synchronize().unwrap_err();
        assert!(matches!(error, Error::DeviceFault(first) if first.code == code), "{error}");
    });
}

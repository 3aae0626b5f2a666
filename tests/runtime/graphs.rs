use cudarc::driver::CudaGraph;
use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
use cuexit_runtime::{Error, Stream};

use crate::support::wait_until;
use crate::{checked, device, new_stream, store, store_kernel};

fn capture(stream: &Stream, work: impl FnOnce()) -> CudaGraph {
    stream.cudarc().begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    work();
    stream.cudarc().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap()
}

#[test]
fn a_graph_keeps_its_scratch_memory_and_its_module() {
    checked(|| {
        let device = device();
        let (stream, kernel) = (new_stream(&device), store_kernel());
        let mut result = stream.alloc(4).unwrap();
        let graph = capture(&stream, || {
            let mut scratch = stream.alloc(4).unwrap();
            store(&kernel, &stream, Some(&mut scratch), 7).unwrap();
            stream.copy(&scratch, &mut result).unwrap();
            drop(kernel);
        });

        device.empty_cache().unwrap();
        let mut bystander = stream.alloc(4).unwrap();
        stream.fill(&mut bystander, 0).unwrap();
        graph.launch().unwrap();
        assert_eq!([&result, &bystander].map(|it| stream.download::<u32>(it).unwrap()), [[7], [0]]);

        drop((graph, result, bystander));
        wait_until("the graph's memory is back", || {
            device.empty_cache().and_then(|()| device.stats()).unwrap().reserved == 0
        });
    });
}

#[test]
fn nothing_here_breaks_a_capture() {
    checked(|| {
        let device = device();
        let [captured, other, third] = [(); 3].map(|()| new_stream(&device));
        let (mut from_outside, mut result) =
            (other.alloc(256).unwrap(), captured.alloc(256).unwrap());
        other.fill(&mut from_outside, 5).unwrap();
        drop(captured.alloc(8 << 20).unwrap());
        let doomed = (store_kernel(), new_stream(&crate::device()).alloc(1).unwrap());

        let graph = capture(&captured, || {
            captured.copy(&from_outside, &mut result).unwrap();
            // Each of these would synchronize, or draw another stream into the capture.
            drop(doomed);
            drop(third.alloc(4 << 20).unwrap());
            drop(captured.alloc(16 << 20).unwrap());
            device.empty_cache().unwrap();
            other.synchronize().unwrap();
            assert!(matches!(captured.synchronize(), Err(Error::Capturing(_))));
            assert!(matches!(third.fill(&mut result, 1), Err(Error::Capturing(_))));
        });
        graph.launch().unwrap();
        assert_eq!(captured.download::<u8>(&result).unwrap(), [5; 256]);
    });
}

#[test]
fn a_capture_may_fork_to_a_second_stream() {
    checked(|| {
        let device = device();
        let [origin, branch] = [(); 2].map(|()| new_stream(&device));
        let (mut first, mut second) = (origin.alloc(16).unwrap(), origin.alloc(16).unwrap());
        let graph = capture(&origin, || {
            branch.wait_for(&origin).unwrap();
            branch.fill(&mut first, 9).unwrap();
            // The buffer's own ordering joins the branch back.
            origin.copy(&first, &mut second).unwrap();
        });
        graph.launch().unwrap();
        assert_eq!(origin.download::<u8>(&second).unwrap(), [9; 16]);
    });
}

use cuexit_runtime::{Error, Workspace};

use crate::{checked, device, new_stream, simulated};

const MIB: usize = 1 << 20;

#[test]
fn blocks_split_and_coalesce_and_the_cache_empties() {
    checked(|| {
        let stream = new_stream(&device());
        let address = stream.alloc(8 * MIB).unwrap().read_on(&stream).unwrap();
        let parts: Vec<_> = (0..8).map(|_| stream.alloc(MIB).unwrap()).collect();
        let stats = stream.device().stats().unwrap();
        assert_eq!(
            (stats.in_use, stats.reserved, stats.allocations, stats.growths),
            (8 * MIB, 8 * MIB, 9, 1)
        );
        drop(parts);
        assert_eq!(stream.alloc(8 * MIB).unwrap().read_on(&stream).unwrap(), address);

        let mut kept = stream.alloc(0).unwrap();
        stream.fill(&mut kept, 1).unwrap();
        drop(stream.alloc(100 * MIB).unwrap());
        stream.device().empty_cache().unwrap();
        assert_eq!(stream.device().stats().unwrap().reserved, 8 * MIB);
        drop(kept);
        stream.device().empty_cache().unwrap();
        assert_eq!(stream.device().stats().unwrap().reserved, 0);
    });
}

#[test]
fn a_buffer_orders_its_uses_on_other_streams() {
    checked(|| {
        let device = device();
        let [a, b] = [(); 2].map(|()| new_stream(&device));
        let default = device.stream(&device.context().default_stream()).unwrap();
        let (mut shared, mut first, mut second) = (
            a.alloc(64 * MIB).unwrap(),
            b.alloc(64 * MIB).unwrap(),
            default.alloc(64 * MIB).unwrap(),
        );
        a.fill(&mut shared, 1).unwrap();
        b.copy(&shared, &mut first).unwrap();
        a.fill(&mut shared, 2).unwrap();
        default.copy(&shared, &mut second).unwrap();
        // Its bytes go straight to a new buffer, while the copy is still queued.
        let address = shared.read_on(&a).unwrap();
        drop(shared);
        let mut next = a.alloc(64 * MIB).unwrap();
        assert_eq!(next.write_on(&a).unwrap(), address);
        a.fill(&mut next, 3).unwrap();
        a.synchronize().unwrap();
        assert!(a.download::<u8>(&first).unwrap() == vec![1; 64 * MIB]);
        assert!(b.download::<u8>(&second).unwrap() == vec![2; 64 * MIB]);
    });
}

#[test]
fn short_lived_streams_pass_their_memory_on_and_are_destroyed() {
    checked(|| {
        let device = device();
        let streams = (0..100).map(|_| {
            let stream = new_stream(&device);
            stream.fill(&mut stream.alloc(4 * MIB).unwrap(), 1).unwrap();
            std::sync::Arc::downgrade(stream.cudarc())
        });
        let streams: Vec<_> = streams.collect();
        assert_eq!(streams.iter().filter(|stream| stream.strong_count() > 0).count(), 1);
        assert_eq!(device.stats().unwrap().peak_reserved, 4 * MIB);
    });
}

#[test]
fn out_of_memory_trims_the_cache_before_it_gives_up() {
    simulated("memory-mib=64", || {
        let device = device();
        let [a, b] = [(); 2].map(|()| new_stream(&device));
        // Free memory in three pieces, none of them large enough: two streams' and a workspace.
        let blocks =
            [a.alloc(16 * MIB).unwrap(), a.alloc(2 * MIB).unwrap(), b.alloc(16 * MIB).unwrap()];
        let [first, _pinned, second] = blocks;
        drop((Workspace::borrow(&b, 16 * MIB).unwrap(), first, second));
        let mut big = a.alloc(60 * MIB).unwrap();
        a.fill(&mut big, 1).unwrap();

        let error = b.alloc(8 * MIB).unwrap_err();
        assert!(
            matches!(error, Error::OutOfMemory { requested, in_use, .. } if requested == 8 * MIB && in_use == 62 * MIB),
            "{error}"
        );
        assert!(matches!(b.alloc(usize::MAX), Err(Error::OutOfMemory { .. })));
        assert_eq!(b.alloc(2 * MIB).unwrap().len(), 2 * MIB);
    });
}

#[test]
fn misuse_is_an_error() {
    simulated("devices=2", || {
        let (one, two) = (
            device(),
            cuexit_runtime::Device::new(&cudarc::driver::CudaContext::new(1).unwrap()).unwrap(),
        );
        let stream = new_stream(&one);
        let mut buffer = stream.alloc(6).unwrap();
        let errors = [
            new_stream(&two).fill(&mut buffer, 1).unwrap_err(),
            two.stream(stream.cudarc()).unwrap_err(),
            one.stream(&one.context().per_thread_stream()).unwrap_err(),
            stream.upload(&[0u32; 2], &mut buffer).unwrap_err(),
            stream.download::<u32>(&buffer).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Error::Invalid(_))), "{errors:?}");
    });
}

#[test]
fn a_workspace_is_reused_and_grows() {
    checked(|| {
        let stream = new_stream(&device());
        let address = |len| Workspace::borrow(&stream, len).unwrap().read_on(&stream).unwrap();
        assert_eq!(address(1000), address(10));
        let (mut outer, inner) =
            (Workspace::borrow(&stream, 10).unwrap(), Workspace::borrow(&stream, 10).unwrap());
        assert_ne!(outer.read_on(&stream).unwrap(), inner.read_on(&stream).unwrap());
        outer.reserve(MIB).unwrap();
        assert_eq!(outer.len(), MIB);
        drop((outer, inner));
        stream.device().empty_cache().unwrap();
        assert_eq!(stream.device().stats().unwrap().in_use, 0);
    });
}

/// Threads fill scratch memory with a tag, queue a copy of it, and drop it at once, on streams that
/// they share. Any reuse that is not ordered puts another tag in some copy.
#[test]
fn many_threads_and_streams_corrupt_nothing() {
    checked(|| {
        let on_gpu = std::env::var("CUEXIT_DRIVER").is_ok_and(|driver| !driver.is_empty());
        let (rounds, largest) = if on_gpu { (40, 4 * MIB) } else { (4, MIB / 4) };
        let device = device();
        let streams: Vec<_> = (0..6).map(|_| new_stream(&device)).collect();
        let work = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..rounds {
                let copies: Vec<_> = (0..50)
                    .map(|_| {
                        let [home, filler, copier] =
                            [(); 3].map(|()| &streams[random.usize(..streams.len())]);
                        let (filler, copier) =
                            if random.bool() { (home, home) } else { (filler, copier) };
                        let (len, tag) = (random.usize(1..largest), random.u8(..));
                        let (mut scratch, mut copy) =
                            (home.alloc(len).unwrap(), copier.alloc(len).unwrap());
                        filler.fill(&mut scratch, tag).unwrap();
                        copier.copy(&scratch, &mut copy).unwrap();
                        (copy, tag)
                    })
                    .collect();
                for (copy, tag) in copies {
                    assert!(
                        copy.stream().download::<u8>(&copy).unwrap() == vec![tag; copy.len()],
                        "corrupt"
                    );
                }
                if random.u8(..8) == 0 {
                    device.empty_cache().unwrap();
                }
            }
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|seed| scope.spawn(move || work(seed))).collect();
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
        let stats = device.stats().unwrap();
        println!("{stats:?}");
        assert!(stats.handovers > 10 && stats.in_use == 0);
    });
}

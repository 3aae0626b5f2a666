use cuexit_runtime::{Error, Module, Registry};

use crate::{STORE_PTX, checked, device, new_stream, store};

#[test]
fn a_registry_shares_a_module_while_it_is_in_use() {
    static MODULES: Registry = Registry::new();
    checked(|| {
        let kernel =
            MODULES.get_or_load("store", STORE_PTX).unwrap().kernel("cuexit_store").unwrap();
        MODULES.get_or_load("store", "not read while the first is loaded").unwrap();
        let stream = new_stream(&device());
        let mut word = stream.alloc(4).unwrap();
        // No context is current on a new thread.
        std::thread::scope(|scope| {
            scope.spawn(|| store(&kernel, &stream, Some(&mut word), 3).unwrap()).join()
        })
        .unwrap();
        drop(kernel);
        assert!(MODULES.get("store").is_none());
        assert_eq!(stream.download::<u32>(&word).unwrap(), [3]);
    });
}

#[test]
fn bad_images_and_names_are_errors() {
    checked(|| {
        let _device = device();
        let fatbin_of_1000_bytes =
            [&b"\x50\xed\x55\xba\x01\x00\x10\x00"[..], &1000u64.to_le_bytes()].concat();
        for cut_short in [&b""[..], b"\x7fELF\x02", &fatbin_of_1000_bytes] {
            assert!(matches!(Module::load(cut_short), Err(Error::Invalid(_))));
        }
        let missing = Module::load(STORE_PTX).unwrap().kernel("missing").unwrap_err();
        assert_eq!(missing.to_string(), "cuLibraryGetKernel returned 500 (CUDA_ERROR_NOT_FOUND)");
    });
}

#[test]
#[ignore = "needs a GPU and nvcc"]
fn a_cubin_and_a_fatbin_load_too() {
    checked(|| {
        let stream = new_stream(&device());
        let (major, minor) = stream.device().target().unwrap().compute_capability;
        std::fs::write("store.ptx", STORE_PTX).unwrap();
        for (format, value) in [("-cubin", 1), ("-fatbin", 2)] {
            let mut nvcc = std::process::Command::new("nvcc");
            assert!(
                nvcc.args([
                    format,
                    &format!("-arch=sm_{major}{minor}"),
                    "store.ptx",
                    "-o",
                    "image"
                ])
                .status()
                .unwrap()
                .success()
            );
            let kernel = Module::load(std::fs::read("image").unwrap())
                .unwrap()
                .kernel("cuexit_store")
                .unwrap();
            let mut word = stream.alloc(4).unwrap();
            store(&kernel, &stream, Some(&mut word), value).unwrap();
            assert_eq!(stream.download::<u32>(&word).unwrap(), [value]);
        }
    });
}

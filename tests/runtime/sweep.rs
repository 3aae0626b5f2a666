//! No fault in teardown crashes a program that is built on the runtime.

use crate::support::Folder;
use crate::{device, new_stream, store, store_kernel};

#[test]
fn a_sweep_finds_no_failure() {
    if std::env::var_os("CUEXIT_SOCKET").is_some() {
        let device = device();
        let (stream, other, kernel) = (new_stream(&device), new_stream(&device), store_kernel());
        let (mut first, mut second) = (stream.alloc(12).unwrap(), stream.alloc(12).unwrap());
        store(&kernel, &stream, Some(&mut first), 1).unwrap();
        other.copy(&first, &mut second).unwrap();
        return assert_eq!(other.download::<u32>(&second).unwrap()[0], 1);
    }
    let test = std::env::current_exe().unwrap();
    let swept = Folder::new().sweep(
        "sim",
        &["--all-calls", test.to_str().unwrap(), "--exact", "sweep::a_sweep_finds_no_failure"],
    );
    assert!(swept.has_status(0).report["coverage"]["handled"].as_u64() > Some(50));
}

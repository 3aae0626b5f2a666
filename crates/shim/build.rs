//! Lists the driver's calls for `exports.rs`. It also publishes this folder, so that the `cuexit`
//! build script can compile it into the shim library.

use std::path::Path;
use std::{env, fs};

use cuexit_calls::{Call, apis};

fn main() {
    println!("cargo::metadata=source={}", env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    println!("cargo::rerun-if-changed=build.rs");
    let symbols: Vec<_> = Call::of(&apis::driver::API).map(Call::symbol).collect();
    let out = env::var("OUT_DIR").expect("cargo sets it");
    let text = format!("export! {{ {} }}", symbols.join(" "));
    fs::write(Path::new(&out).join("exports.rs"), text).expect("OUT_DIR is writable");
}

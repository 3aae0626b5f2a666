//! Publishes this folder, so that the `cuexit` build script can compile it into the shim library.

fn main() {
    println!("cargo::metadata=source={}", env!("CARGO_MANIFEST_DIR"));
}

//! Builds the shim as a shared library, for the binary to embed. Cargo cannot hand one package's
//! `cdylib` to another on stable, so this runs a nested cargo on a one-line wrapper.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}")).into()
}

/// Leaves an unchanged file alone, so that the nested build stays fresh.
fn write(path: &Path, contents: &str) {
    if fs::read_to_string(path).ok().as_deref() != Some(contents) {
        fs::write(path, contents).expect("OUT_DIR is writable");
    }
}

fn main() {
    let wrapper = variable("OUT_DIR").join("shim");
    fs::create_dir_all(&wrapper).expect("OUT_DIR is writable");
    let source = |name: &str| variable(&format!("DEP_CUEXIT_{}_SOURCE", name.to_uppercase()));

    let mut manifest = format!(
        "[package]\nname = \"cuda\"\nedition = \"2024\"\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"cdylib\"]\n\
         [dependencies]\ncuexit-shim = {{ path = {:?} }}\n\
         [profile.release]\nlto = true\ncodegen-units = 1\nstrip = \"debuginfo\"\n\
         [workspace]\n[patch.crates-io]\n",
        source("shim")
    );
    for name in ["calls", "sim"] {
        writeln!(manifest, "cuexit-{name} = {{ path = {:?} }}", source(name))
            .expect("a string grows");
    }
    for name in ["calls", "shim", "sim"] {
        println!("cargo::rerun-if-changed={}", source(name).display());
    }
    write(&wrapper.join("Cargo.toml"), &manifest);
    write(&wrapper.join("lib.rs"), "extern crate cuexit_shim;\n");
    // The same versions as the outer build, which has downloaded them.
    let _ = fs::copy(variable("CARGO_MANIFEST_DIR").join("Cargo.lock"), wrapper.join("Cargo.lock"));

    let (target, triple) = (wrapper.join("target"), variable("TARGET"));
    let status = Command::new(variable("CARGO"))
        .args(["rustc", "--release", "--offline", "--quiet", "--target"])
        .arg(&triple)
        // Its exit handlers must outlast a `dlclose`.
        .args(["--", "-C", "link-arg=-Wl,-soname,libcuda.so.1,-z,nodelete"])
        .current_dir(&wrapper)
        .env("CARGO_TARGET_DIR", &target)
        .env("CARGO_BUILD_BUILD_DIR", &target)
        // Clippy, coverage and sanitizer flags are for the outer build only.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the shim did not build");
    println!(
        "cargo::rustc-env=CUEXIT_SHIM={}",
        target.join(triple).join("release/libcuda.so").display()
    );
}

//! Makes the files that the binary carries: the shim, the stand-ins for cudart, and the scenarios.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuexit_calls::Call;
use cuexit_calls::settings::{CUDART_MAJORS, STAND_IN_TAG};
use walkdir::WalkDir;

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
    let (root, shim) = (variable("CARGO_MANIFEST_DIR"), build_shim());
    let header = root.join("crates/cli/include/cuexit/driver.h");
    let mut files =
        vec![("libcuda.so.1".into(), shim.clone()), ("include/cuexit/driver.h".into(), header)];
    files.extend(
        CUDART_MAJORS
            .map(|major| (format!("sim/libcudart.so.{major}"), build_stand_in(major, &shim))),
    );
    write_payload("libraries.rs", &files);

    println!("cargo::rerun-if-changed=scenarios\ncargo::rerun-if-changed=crates/cli/include");
    let entries = WalkDir::new(root.join("scenarios")).sort_by_file_name().into_iter().flatten();
    let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    let named =
        paths.filter_map(|path| Some((path.strip_prefix(&root).ok()?.to_str()?.to_owned(), path)));
    write_payload("scenarios.rs", &named.collect::<Vec<_>>());
}

/// Writes an expression of the type `cuexit_lab::Payload`.
fn write_payload(name: &str, files: &[(String, PathBuf)]) {
    let (mut hasher, mut entries) = (DefaultHasher::new(), String::new());
    for (name, path) in files {
        (name, fs::read(path).expect("the file was just found")).hash(&mut hasher);
        entries += &format!("({name:?}, include_bytes!({path:?})),");
    }
    let version = hasher.finish();
    write(
        &variable("OUT_DIR").join(name),
        &format!("Payload {{ version: \"{version:016x}\", files: &[{entries}] }}"),
    );
}

/// Cargo cannot hand one package's `cdylib` to another on stable, so this runs a nested cargo on a
/// one-line wrapper.
fn build_shim() -> PathBuf {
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
    target.join(triple).join("release/libcuda.so")
}

/// A library with cudart's name and symbol version, whose exports only jump into the shim. They
/// cannot be the shim's own, which would hide a real cudart's on a GPU.
fn build_stand_in(major: u8, shim: &Path) -> PathBuf {
    let (name, folder) = (format!("libcudart.so.{major}"), variable("OUT_DIR"));
    let mut stubs = String::from(".intel_syntax noprefix\n.text\n");
    for call in Call::ALL.iter().filter(|call| call.is_runtime_api()) {
        let (symbol, tag) = (call.symbol(), *call as u32 | STAND_IN_TAG);
        stubs += &format!(
            ".globl {symbol}\n.type {symbol}, @function\n{symbol}:\n\
             mov r11d, {tag}\nmov r10d, {major}\njmp [rip + cuexitEntry@GOTPCREL]\n"
        );
    }
    write(&folder.join("stubs.s"), &(stubs + ".section .note.GNU-stack, \"\", @progbits\n"));
    write(&folder.join("stubs.map"), &format!("{name} {{ global: *cuda*; local: *; }};"));
    let status = Command::new("cc")
        .args(["-shared", "-nostdlib", "-s", "stubs.s", "-o", &name])
        .args([shim.as_os_str(), format!("-Wl,-soname,{name},--version-script,stubs.map").as_ref()])
        .current_dir(&folder)
        .status()
        .expect("cc runs");
    assert!(status.success(), "{name} did not build");
    folder.join(name)
}

//! Makes the files that the binary carries: the shim, the stand-ins for libraries, and the scenarios.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuexit_calls::settings::STAND_IN_TAG;
use cuexit_calls::{Api, Call, apis};
use walkdir::WalkDir;

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}")).into()
}

/// The folder of one of the crates that the shim is made of.
fn source(name: &str) -> PathBuf {
    variable(&format!("DEP_CUEXIT_{}_SOURCE", name.to_uppercase()))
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
    for api in apis::libraries() {
        let stand_in = |name: &&str| (format!("sim/{name}"), build_stand_in(api, name, &shim));
        files.extend(api.libraries.iter().map(stand_in));
    }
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

/// A file with a library's name and symbol version, whose exports only jump into the shim. They
/// cannot be the shim's own, which would hide the real library's on a GPU.
fn build_stand_in(api: &'static Api, name: &str, shim: &Path) -> PathBuf {
    let (folder, major) = (variable("OUT_DIR"), name.rsplit('.').next().expect("it has a version"));
    let template = source("shim").join("src/x86_64/stand_in.s");
    let mut stubs = fs::read_to_string(template).expect("the shim has it");
    for call in Call::of(api) {
        stubs +=
            &format!("stub {}, {}, {major}\n", call.symbol(), u32::from(call.id()) | STAND_IN_TAG);
    }
    write(&folder.join("stubs.s"), &stubs);
    write(&folder.join("stubs.map"), &format!("{name} {{ global: *; }};"));
    let status = Command::new("cc")
        .args(["-shared", "-nostdlib", "-s", "stubs.s", "-o", name])
        .args([shim.as_os_str(), format!("-Wl,-soname,{name},--version-script,stubs.map").as_ref()])
        .current_dir(&folder)
        .status()
        .expect("cc runs");
    assert!(status.success(), "{name} did not build");
    folder.join(name)
}

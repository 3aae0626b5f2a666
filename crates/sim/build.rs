//! Lists the files in `src/stand_ins`, each of which is named after its API. It also publishes this
//! folder, so that the `cuexit` build script can compile it into the shim library.

use std::path::Path;
use std::{env, fs};

fn main() {
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=source={root}\ncargo::rerun-if-changed=src/stand_ins");
    let (mut modules, mut pairs) = (String::new(), String::new());
    let entries = fs::read_dir(Path::new(&root).join("src/stand_ins")).expect("the folder exists");
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
    files.sort();
    for file in &files {
        let name = file.file_stem().expect("it has a name").display();
        modules += &format!("#[path = {file:?}] mod {name};\n");
        pairs += &format!("(&apis::{name}::API, {name}::call),");
    }
    let list = format!("{modules}static STAND_INS: &[(&Api, StandIn)] = &[{pairs}];\n");
    let out = env::var("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("stand_ins.rs"), list).expect("OUT_DIR is writable");
}

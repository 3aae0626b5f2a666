//! Lists the files in `src/apis`, so that an API is added by adding its file. It also publishes this
//! folder, so that the `cuexit` build script can compile it into the shim library.

use std::path::Path;
use std::{env, fs};

fn main() {
    let root = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    println!("cargo::metadata=source={root}\ncargo::rerun-if-changed=src/apis");
    let entries = fs::read_dir(Path::new(&root).join("src/apis")).expect("the folder exists");
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
    files.sort();

    let (mut modules, mut names, mut values) = (String::new(), String::new(), String::new());
    for file in &files {
        let name = file.file_stem().expect("it has a name").display();
        modules += &format!("#[path = {file:?}] pub mod {name};\n");
        names += &format!("{name},");
        values += &format!("&{name}::API,");
    }
    let list = format!(
        "{modules}#[allow(non_camel_case_types)] pub(crate) enum Number {{ {names} }}\n\
         pub static ALL: [&crate::Api; {}] = [{values}];\n",
        files.len()
    );
    let out = env::var("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("apis.rs"), list).expect("OUT_DIR is writable");
}

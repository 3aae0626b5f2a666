//! The files that cuexit keeps, and writing one whole or not at all.

use std::fs::{self, DirBuilder, Permissions};
use std::hash::{BuildHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::Error;

/// Names a cached file after what went into it.
pub fn content_hash(content: impl Hash) -> String {
    format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(content))
}

/// A reader sees the old contents or the new, also if the disk fills up.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    // Renaming would replace a link such as /dev/stdout, or a pipe, and not write to it.
    if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, contents);
    }
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(contents)?;
    Ok(file.persist(path).map(drop)?)
}

/// Puts the shim in a private folder under both of the driver's names, and returns that folder.
pub fn install_shim(library: &[u8]) -> Result<PathBuf, Error> {
    let variable =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = variable("XDG_CACHE_HOME")
        .into_iter()
        .chain(variable("HOME").map(|home| home.join(".cache")));
    let temporary =
        [std::env::temp_dir(), "/tmp".into()].map(|it| it.join(format!("cuexit-{}", geteuid())));
    let (version, mut tried) = (content_hash(library), Vec::new());
    for root in caches.map(|cache| cache.join("cuexit")).chain(temporary) {
        match install_in(&root, &version, library) {
            Ok(folder) => return Ok(folder),
            Err(why) => tried.push(format!("{}: {why}", root.display())),
        }
    }
    Err(Error::NoCache(tried.join("; ")))
}

fn install_in(root: &Path, version: &str, library: &[u8]) -> io::Result<PathBuf> {
    if root.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold this path"));
    }
    DirBuilder::new().recursive(true).mode(0o700).create(root)?;
    // Every child runs what is in here.
    let metadata = fs::symlink_metadata(root)?;
    if metadata.uid() != geteuid().as_raw() || fs::metadata(root)?.mode() & 0o022 != 0 {
        return Err(io::Error::other("another user can write to it"));
    }
    if statvfs(root)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    let folder = root.join(version);
    let file = folder.join("libcuda.so.1");
    if !fs::metadata(&file).is_ok_and(|existing| existing.len() == library.len() as u64) {
        fs::create_dir_all(&folder)?;
        // cudarc asks for this name first. A concurrent first run may have made it.
        let _ = symlink("libcuda.so.1", folder.join("libcuda.so"));
        write_atomically(&file, library)?;
    }
    Ok(folder)
}

//! The files that cuexit keeps, and writing one whole or not at all.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{BuildHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::statfs::{PROC_SUPER_MAGIC, statfs};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access, geteuid};
use tempfile::{NamedTempFile, TempPath};

use crate::Error;

/// Names a cached file after what went into it.
pub fn content_hash(content: impl Hash) -> String {
    format!("{:016x}", rustc_hash::FxBuildHasher.hash_one(content))
}

/// Where `exec` would find a program.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(name.into()).filter(runs);
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(runs)
}

/// A reader sees the old contents or the new, also if the disk fills up. A link stays, and its
/// target is replaced. A stream, such as a pipe or /dev/stdout, is added to.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let Some(target) = file_to_replace(path)? else {
        return fs::File::options().append(true).open(path)?.write_all(contents);
    };
    let fresh = draft(&target, contents)?;
    if let Ok(old) = fs::metadata(&target) {
        // Some file systems have no modes.
        let _ = fresh.as_file().set_permissions(old.permissions());
    }
    Ok(fresh.persist(target).map(drop)?)
}

/// The regular file that a path leads to, which need not exist yet. None for a stream.
fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(it) if it.is_symlink() => {}
            Ok(it) if !it.is_file() => return Ok(None),
            _ => return Ok(Some(path)),
        }
        // A link in /proc stands for an open file, whose holder would never see a replacement.
        if statfs(folder_of(&path))?.filesystem_type() == PROC_SUPER_MAGIC {
            return Ok(None);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(Errno::ELOOP.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file beside `path`, to take its name once it is whole.
fn draft(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(path))?;
    file.as_file_mut().write_all(contents)?;
    Ok(file)
}

/// Moves a file into the cache, unless another run was first. That one's copy may be in use, and a
/// process that opened both copies of the shim would have two.
pub fn publish(fresh: TempPath, to: &Path) -> io::Result<()> {
    match fresh.persist_noclobber(to) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => Ok(()),
    }
}

/// What the binary carries, and children need as files.
pub struct Payload {
    /// Changes whenever a file does.
    pub version: &'static str,
    /// Each with its path. The shim is `libcuda.so.1`.
    pub files: &'static [(&'static str, &'static [u8])],
}

/// Puts the payload in a private folder, and returns that folder.
pub fn install(payload: &Payload) -> Result<PathBuf, Error> {
    let variable =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = variable("XDG_CACHE_HOME")
        .into_iter()
        .chain(variable("HOME").map(|home| home.join(".cache")));
    let temporary =
        [std::env::temp_dir(), "/tmp".into()].map(|it| it.join(format!("cuexit-{}", geteuid())));
    let mut tried = Vec::new();
    for root in caches.map(|cache| cache.join("cuexit")).chain(temporary) {
        match install_in(&root, payload) {
            Ok(folder) => return Ok(folder),
            Err(why) => tried.push(format!("{}: {why}", root.display())),
        }
    }
    Err(Error::NoCache(tried.join("; ")))
}

fn install_in(root: &Path, payload: &Payload) -> io::Result<PathBuf> {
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
    // Programs are built here too.
    access(root, AccessFlags::W_OK)?;
    // Each file is checked, since cleaners of /tmp take some and leave others.
    let folder = root.join(payload.version);
    for (name, contents) in payload.files {
        let file = folder.join(name);
        match fs::metadata(&file) {
            Ok(existing) if existing.len() == contents.len() as u64 => {}
            // A power cut can leave it short.
            Ok(_) => write_atomically(&file, contents)?,
            Err(_) => {
                fs::create_dir_all(file.parent().unwrap_or(&folder))?;
                publish(draft(&file, contents)?.into_temp_path(), &file)?;
            }
        }
        // Linkers and cudarc ask for the name with no version. It is usually there already.
        if let Some((stem, _)) = name.split_once(".so.") {
            let _ =
                symlink(file.file_name().unwrap_or_default(), folder.join(format!("{stem}.so")));
        }
    }
    Ok(folder)
}

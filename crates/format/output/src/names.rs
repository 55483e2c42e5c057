//! Paths, and moving files between them.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use tempfile::{TempDir, TempPath};

use crate::Access;

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Returns `path`, and then where each link leads, for as many links as the kernel follows.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let next = |path: &PathBuf| path.read_link().ok().map(|target| directory_of(path).join(target));
    std::iter::successors(Some(path.components().collect()), next).take(41)
}

/// Returns the path with every link followed, whether or not the file is there yet.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let last = links(path).last().unwrap_or_default();
        match (directory_of(&last).canonicalize(), last.file_name()) {
            (Ok(directory), Some(name)) => directory.join(name),
            _ => last,
        }
    })
}

/// Returns whether the path stands for a file that a process has open, as `/dev/stdout` does.
pub(crate) fn is_descriptor(path: &Path) -> bool {
    let is_in_proc = |link: &Path| directory_of(link).canonicalize().is_ok_and(|at| at.starts_with("/proc"));
    links(path).any(|link| link.is_symlink() && is_in_proc(&link))
}

/// Returns what all names of one file have in common.
pub(crate) fn identity(status: &Metadata) -> (u64, u64) {
    (status.dev(), status.ino())
}

/// Returns whether `path` itself, and not a link, is a name of the open file.
pub(crate) fn is_name_of(path: &Path, file: &File) -> bool {
    matches!((path.symlink_metadata(), file.metadata()), (Ok(named), Ok(open)) if identity(&named) == identity(&open))
}

/// Creates a new hidden file, which is removed unless it gets another name.
pub(crate) fn hidden_file(directory: &Path, access: Access) -> io::Result<(File, TempPath)> {
    // The errors of `tempfile_in` would name the temporary file.
    let made = tempfile::Builder::new().prefix(".ferf").make_in(directory, |name| access.create_new(name))?;
    Ok(made.into_parts())
}

/// Does the same for a directory that only its owner can enter.
pub(crate) fn hidden_directory(parent: &Path) -> io::Result<TempDir> {
    // The errors of `tempdir_in` would name the temporary directory.
    rustix::fs::access(parent, rustix::fs::Access::WRITE_OK)?;
    tempfile::Builder::new().prefix(".ferf").permissions(fs::Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// Renames a file unless something has the name `to`, and says whether it did.
pub(crate) fn rename_if_free(from: &Path, to: &Path) -> io::Result<bool> {
    let renamed = match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Not every file system has that flag, or hard links.
        Err(Errno::INVAL | Errno::NOSYS) => match fs::hard_link(from, to) {
            Ok(()) => fs::remove_file(from),
            Err(_) if to.symlink_metadata().is_err() => fs::rename(from, to),
            Err(_) => return Ok(false),
        },
        renamed => renamed.map_err(io::Error::from),
    };
    match renamed {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        renamed => renamed.map(|()| true),
    }
}

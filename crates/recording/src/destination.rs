//! Where a recording goes, and the care taken of what was there before.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::Sink;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Path(PathBuf),
    Stdout,
}

/// A file that is being written, and does not have the destination's name yet.
pub struct Unplaced(Option<TempPath>);

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The path with every link followed, whether or not the file is there yet.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

impl Destination {
    pub fn path(&self) -> &Path {
        if let Destination::Path(path) = self { path } else { Path::new("-") }
    }

    /// Whether it is or will be a regular file, and not a pipe or a device.
    pub fn is_file(&self) -> bool {
        matches!(self, Destination::Path(path) if path.metadata().map_or(true, |status| status.is_file() || status.is_dir()))
    }

    /// The directory of a file, or else the current one.
    pub fn directory(&self) -> &Path {
        let parent = self.path().parent().filter(|parent| self.is_file() && !parent.as_os_str().is_empty());
        parent.unwrap_or(Path::new("."))
    }

    /// Opens something to write to, without touching an earlier recording.
    pub fn create(&self) -> io::Result<(Sink, Unplaced)> {
        let Destination::Path(path) = self else {
            return Ok((Sink::Stream(io::stdout().as_fd().try_clone_to_owned()?.into()), Unplaced(None)));
        };
        let in_place = || File::options().write(true).open(path);
        match path.metadata() {
            _ if !self.is_file() => Ok((Sink::Stream(in_place()?), Unplaced(None))),
            Ok(status) if status.is_dir() && !is_recording_directory(path) => {
                Err(io::ErrorKind::IsADirectory.into())
            }
            // A program that made an empty file for the purpose may still hold it open.
            Ok(status) if status.is_file() && status.len() == 0 => {
                Ok((Sink::File(in_place()?), Unplaced(None)))
            }
            _ => {
                // The errors of `tempfile_in` would name the temporary file.
                let create =
                    |name: &Path| File::options().write(true).create_new(true).mode(0o600).open(name);
                let (file, name) =
                    tempfile::Builder::new().prefix(".ferf").make_in(self.directory(), create)?.into_parts();
                Ok((Sink::File(file), Unplaced(Some(name))))
            }
        }
    }
}

/// Whether it is a regular file that starts as a recording does. A FIFO is left unread.
pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && crate::header::byte_order(&magic).is_some()
}

/// Whether it holds only what `perf record --threads` writes.
fn is_recording_directory(path: &Path) -> bool {
    let is_part = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .trim_end_matches(|c: char| c.is_ascii_digit())
                .trim_end_matches('.')
                == "data"
        })
    };
    path.join("data").is_file() && fs::read_dir(path).is_ok_and(|mut entries| entries.all(is_part))
}

impl Unplaced {
    /// Moves an earlier recording to `.old`, and this one into its place.
    pub fn place(self, path: &Path) -> io::Result<()> {
        let Some(temporary) = self.0 else { return Ok(()) };
        if path.symlink_metadata().is_ok() {
            let old = with_suffix(path, ".old");
            if is_recording_directory(&old) {
                fs::remove_dir_all(&old)?;
            } else if path.is_dir() {
                let _ = fs::remove_file(&old);
            }
            fs::rename(path, old)?;
        }
        temporary.persist(path).map_err(|failure| failure.error)
    }
}

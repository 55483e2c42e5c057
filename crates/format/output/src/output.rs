//! A result that is not a recording: text, a page, a conversion or an archive.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::names::{directory_of, hidden_file, is_descriptor, rename_if_free, resolved, with_suffix};
use crate::{Access, Inputs};

/// An `Output` is a place that a result may be written to. A link is followed, and stays a link.
pub struct Output {
    path: PathBuf,
    access: Access,
    inputs: Inputs,
    replaces: bool,
}

/// An `Earlier` says what becomes of an earlier file when a result is written in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Earlier {
    Truncate,
    Append,
    /// It is kept as `.old`.
    BackUp,
}

/// A `Staged` is a result that is being written, and has no name yet. Dropping it leaves an earlier one as it was.
pub struct Staged {
    output: Output,
    file: File,
    /// It is `None` for a pipe or a device.
    name: Option<TempPath>,
}

impl Output {
    /// Fails if what `path` holds must be kept. Nothing is changed yet.
    pub fn new(path: &Path, access: Access, inputs: &Inputs) -> io::Result<Output> {
        match path.metadata() {
            // The kernel refuses to follow another user's link in `/tmp`, and `resolved` must not get around that.
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => inputs.check(path)?,
        }
        Ok(Output { path: path.into(), access, inputs: inputs.clone(), replaces: true })
    }

    /// Makes publishing fail with [`io::ErrorKind::AlreadyExists`] if the name is taken by then.
    pub fn only_if_new(self) -> Output {
        Output { replaces: false, ..self }
    }

    /// Returns whether it is a pipe, a device or a descriptor such as `/dev/stdout`, which no other file can replace.
    pub fn is_stream(&self) -> bool {
        self.path.metadata().is_ok_and(|status| !status.is_file() && !status.is_dir())
            || is_descriptor(&self.path)
    }

    /// Returns where the result will be.
    pub fn directory(&self) -> PathBuf {
        directory_of(&resolved(&self.path)).into()
    }

    /// Opens it in place, for text that is read while it grows.
    pub fn open(&self, earlier: Earlier) -> io::Result<File> {
        let has_content =
            self.path.symlink_metadata().is_ok_and(|status| status.is_file() && status.len() > 0);
        if earlier == Earlier::BackUp && has_content {
            let old = with_suffix(&self.path, ".old");
            self.inputs.check(&old)?;
            // Where the directory cannot be changed, the file itself may still be written.
            if fs::rename(&self.path, &old).is_ok() {
                let file = Access::Private.create_new(&self.path)?;
                return self.access.apply(&file, &old).map(|()| file);
            }
        }
        let append = earlier == Earlier::Append;
        let mut options = File::options();
        options.write(true).create(true).append(append).truncate(!append).mode(self.access.mode());
        let file = options.open(&self.path)?;
        if self.access == Access::Private && !self.is_stream() {
            self.access.apply(&file, &self.path)?;
        }
        Ok(file)
    }

    /// Starts a result that gets its name only when it is whole.
    pub fn stage(self) -> io::Result<Staged> {
        let directory = self.directory();
        self.stage_in(&directory)
    }

    /// Works as [`Self::stage`] does, with the unfinished file in a directory on the same file system.
    pub fn stage_in(self, directory: &Path) -> io::Result<Staged> {
        if self.is_stream() {
            return Ok(Staged { file: self.open(Earlier::Truncate)?, name: None, output: self });
        }
        if self.path.is_dir() || self.path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        // One that replaces a file gets that file's mode when it is published.
        let (file, name) =
            hidden_file(directory, if self.path.exists() { Access::Private } else { self.access })?;
        Ok(Staged { file, name: Some(name), output: self })
    }

    /// Stages what `write` writes, and publishes it.
    pub fn write_whole(self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut staged = self.stage()?;
        write(&mut staged.file)?;
        staged.publish()
    }

    /// Gives a finished directory its name. An earlier one, which the caller has found to be a result of the same
    /// kind, is moved beside `staged`.
    pub fn publish_directory(self, staged: &Path) -> io::Result<()> {
        let (target, old) = (resolved(&self.path), with_suffix(staged, ".old"));
        self.access.apply_to_tree(staged, &target)?;
        if !self.replaces || !target.is_dir() {
            return fs::rename(staged, target);
        }
        fs::rename(&target, &old)?;
        fs::rename(staged, &target).inspect_err(|_| _ = fs::rename(old, &target))
    }
}

impl Staged {
    pub fn publish(self) -> io::Result<()> {
        let (Some(name), Output { path, access, inputs, replaces }) = (self.name, self.output) else {
            return Ok(());
        };
        // A recorder can have taken the name meanwhile.
        inputs.check(&path)?;
        let target = resolved(&path);
        access.apply(&self.file, &target)?;
        if replaces {
            fs::rename(&name, target)?;
        } else if !rename_if_free(&name, &target)? {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        name.keep().map(drop).map_err(io::Error::from)
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

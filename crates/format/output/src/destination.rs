//! Where a recording goes, and the care taken of what was there before.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_recording::{Sink, is_recording, is_unfinished};
use tempfile::{TempDir, TempPath};

use crate::claim::{claim, is_claimed};
use crate::guard::is_recording_directory;
use crate::names::{
    directory_of, hidden_directory, hidden_file, identity, is_descriptor, rename_if_free, with_suffix,
};
use crate::{Access, Finished, Inputs, Refusal, dated};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Path(PathBuf),
    Stdout,
    /// See [`Destination::already_open`].
    Open(OpenFile),
}

/// An `OpenFile` is a file or pipe that the caller has opened. It is closed when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct OpenFile {
    file: Arc<File>,
    name: PathBuf,
}

impl PartialEq for OpenFile {
    fn eq(&self, other: &OpenFile) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }
}

impl Eq for OpenFile {}

/// A `Naming` says how a recording comes by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// It keeps the destination's name, and an earlier file becomes `.old`.
    Fixed,
    /// It gets a dated name at its end. Until then it has the destination's, if that can be freed without a loss.
    FirstDated,
    /// It follows such a file, and takes the destination's name only if that is free.
    NextDated,
}

/// An `Unplaced` is a recording that is being written, and does not have the destination's name yet. Dropping it
/// removes it.
pub struct Unplaced {
    /// It is `None` for a pipe or a device.
    placed: Option<Placed>,
    /// It is `None` if it is written in place.
    hidden: Option<Hidden>,
    naming: Naming,
    inputs: Inputs,
}

/// `Hidden` is the name that a recording has until it is placed.
enum Hidden {
    File(TempPath),
    Directory(TempDir),
}

impl Hidden {
    fn path(&self) -> &Path {
        match self {
            Hidden::File(path) => path,
            Hidden::Directory(directory) => directory.path(),
        }
    }

    fn keep(self) -> io::Result<PathBuf> {
        match self {
            Hidden::File(path) => Ok(path.keep()?),
            Hidden::Directory(directory) => Ok(directory.keep()),
        }
    }
}

/// A `Placed` is a recording's file under its name. No other run of ferf moves or replaces it while this value lives.
pub struct Placed {
    file: File,
    /// It is the name that was asked for.
    destination: PathBuf,
    path: PathBuf,
}

impl Destination {
    /// Takes a pipe, or an empty file that is open for reading and writing. It gets one recording, which is written in
    /// place. `name` is only what messages call it.
    pub fn already_open(file: impl Into<OwnedFd>, name: impl Into<PathBuf>) -> Destination {
        Destination::Open(OpenFile { file: Arc::new(file.into().into()), name: name.into() })
    }

    /// Returns what messages call it.
    pub fn path(&self) -> &Path {
        match self {
            Destination::Path(path) | Destination::Open(OpenFile { name: path, .. }) => path,
            Destination::Stdout => Path::new("-"),
        }
    }

    /// Returns whether it is or will be a regular file, and not a pipe or a device.
    pub fn is_file(&self) -> bool {
        match self {
            Destination::Path(path) => {
                path.metadata().map_or(true, |status| status.is_file() || status.is_dir())
            }
            Destination::Open(open) => open.file.metadata().is_ok_and(|status| status.is_file()),
            Destination::Stdout => false,
        }
    }

    /// Returns the directory of a file that has a path, or else the current one.
    pub fn directory(&self) -> &Path {
        match self {
            Destination::Path(path) if self.is_file() => directory_of(path),
            _ => Path::new("."),
        }
    }

    /// Opens something to write to, without touching an earlier recording.
    pub fn create(&self, naming: Naming, inputs: &Inputs) -> io::Result<(Sink, Unplaced)> {
        let mut unplaced = Unplaced { placed: None, hidden: None, naming, inputs: inputs.clone() };
        let path = match self {
            Destination::Path(path) => path,
            Destination::Stdout => {
                inputs.check_stdout()?;
                return Ok((Sink::Stream(io::stdout().as_fd().try_clone_to_owned()?.into()), unplaced));
            }
            Destination::Open(open) if !self.is_file() => {
                return Ok((Sink::Stream(open.file.try_clone()?), unplaced));
            }
            // A dated name would be given to whatever file has the name that is meant for messages.
            Destination::Open(_) if naming != Naming::Fixed => return Err(io::ErrorKind::Unsupported.into()),
            Destination::Open(OpenFile { file, name }) => {
                unplaced.placed =
                    Some(Placed { file: file.try_clone()?, destination: name.clone(), path: name.clone() });
                return Ok((Sink::File(file.try_clone()?), unplaced));
            }
        };
        if !self.is_file() {
            return Ok((Sink::Stream(File::options().write(true).open(path)?), unplaced));
        }
        if path.is_dir() && !is_recording_directory(path) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        inputs.check_for_recording(path)?;
        let (file, path) = match claim_if_empty(path)? {
            Some(file) => (file, path.clone()),
            None => {
                // As with perf, a link becomes `.old` and its file stays. That must not happen to `/dev/stdout`.
                let path = if is_descriptor(path) { path.canonicalize()? } else { path.clone() };
                if naming == Naming::Fixed {
                    check_backup(&path, inputs)?;
                }
                let (file, name) = hidden_file(directory_of(&path), Access::Private)?;
                claim(&file);
                unplaced.hidden = Some(Hidden::File(name));
                (file, path)
            }
        };
        let sink = Sink::File(file.try_clone()?);
        unplaced.placed = Some(Placed { file, destination: path.clone(), path });
        Ok((sink, unplaced))
    }

    /// Does the same for the directory form. It returns the main file, and `count` more for the kernel's records.
    pub fn create_directory(&self, count: usize) -> io::Result<(Sink, Vec<File>, Unplaced)> {
        let path = match self {
            // A name such as `out/` would otherwise get `out/.old` as its backup.
            Destination::Path(path) if self.is_file() => PathBuf::from_iter(path.components()),
            _ => return Err(io::ErrorKind::NotADirectory.into()),
        };
        let is_taken = path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if path.file_name().is_none() || is_taken && !is_recording_directory(&path) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        let inputs = Inputs::default();
        inputs.check_for_recording(&path)?;
        check_backup(&path, &inputs)?;
        let hidden = hidden_directory(directory_of(&path))?;
        let create = |name: &str| Access::Private.create_new(&hidden.path().join(name));
        let file = create("data")?;
        claim(&file);
        let parts = (0..count).map(|number| create(&format!("data.{number}"))).collect::<io::Result<_>>()?;
        let sink = Sink::File(file.try_clone()?);
        let (placed, hidden) = (Placed { file, destination: path.clone(), path }, Hidden::Directory(hidden));
        Ok((
            sink,
            parts,
            Unplaced { placed: Some(placed), hidden: Some(hidden), naming: Naming::Fixed, inputs },
        ))
    }
}

/// A program that made an empty file for the purpose may still hold it open, so that is written in place.
fn claim_if_empty(path: &Path) -> io::Result<Option<File>> {
    let is_empty = |status: fs::Metadata| status.is_file() && status.len() == 0;
    if !path.metadata().is_ok_and(is_empty) {
        return Ok(None);
    }
    let file = File::options().read(true).write(true).open(path)?;
    Ok((claim(&file) && is_empty(file.metadata()?)).then_some(file))
}

/// Fails unless whatever is at `path` may become `.old`.
pub fn check_backup(path: &Path, inputs: &Inputs) -> io::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let old = with_suffix(path, ".old");
    if let Some(busy) = [path, &old].into_iter().find(|path| is_claimed(path)) {
        return Err(Refusal::Busy(busy.into()).into());
    }
    if old.is_dir() && !old.is_symlink() && !is_recording_directory(&old) {
        return Err(io::Error::other(format!("its backup {} is a directory", old.display())));
    }
    inputs.check_for_recording(&old)
}

/// Runs `step` on the file at `path`, while no other recorder can start to move it. It does not run if the file has gone.
fn while_claimed(path: &Path, step: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let named = || path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|status| identity(&status));
    let before = named();
    let file = before.and_then(|_| File::options().write(true).open(path).ok());
    let stepped = match &file {
        Some(file) if !claim(file) => Err(Refusal::Busy(path.into()).into()),
        Some(_) if named() != before => Ok(()),
        None if is_claimed(path) => Err(Refusal::Busy(path.into()).into()),
        _ => step(),
    };
    stepped.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn back_up(path: &Path) -> io::Result<()> {
    let old = with_suffix(path, ".old");
    // An empty directory holds nothing to keep, and would be in the way as a backup.
    if fs::remove_dir(path).is_ok() {
        return Ok(());
    }
    if path.is_symlink() && path.canonicalize().is_ok_and(|target| target == crate::resolved(&old)) {
        // The link leads to the backup, so renaming it would leave only a link to itself.
        return fs::remove_file(path);
    }
    // Renaming puts no directory in the place of a file, and does nothing between two names of one file.
    let status = path.symlink_metadata()?;
    if is_recording_directory(&old) {
        fs::remove_dir_all(&old)?;
    } else if status.is_dir() || old.symlink_metadata().is_ok_and(|old| identity(&old) == identity(&status)) {
        let _ = fs::remove_file(&old);
    }
    fs::rename(path, old)
}

/// Frees a name if that replaces nothing. What a killed recorder has left gets the dated name that it was to have.
fn make_room(path: &Path) -> io::Result<()> {
    if !is_unfinished(path) && rename_if_free(path, &with_suffix(path, ".old"))? || !is_recording(path) {
        return Ok(());
    }
    dated::rename(path, path, path.metadata()?.modified()?).map(drop)
}

impl Unplaced {
    /// Gives the recording its name, and moves an earlier one out of the way. It is `None` for a pipe or a device.
    pub fn place(self) -> io::Result<Option<Placed>> {
        let Some(mut placed) = self.placed else { return Ok(None) };
        let Some(hidden) = self.hidden else { return Ok(Some(placed)) };
        let path = &placed.destination;
        if self.naming == Naming::Fixed {
            Access::Private.apply(&placed.file, path)?;
            // Another recorder can take the name as soon as it is free.
            let mut attempts = 0..100;
            while !rename_if_free(hidden.path(), path)? {
                attempts.next().ok_or(io::ErrorKind::AlreadyExists)?;
                check_backup(path, &self.inputs)?;
                while_claimed(path, || back_up(path))?;
            }
        } else {
            if self.naming == Naming::FirstDated {
                // If the name cannot be freed, the recording has another one until it ends.
                let _ = while_claimed(path, || make_room(path));
            }
            if !rename_if_free(hidden.path(), path)? {
                placed.path = dated::set_aside(hidden.path(), path)?;
            }
        }
        hidden.keep()?;
        Ok(Some(placed))
    }
}

impl Placed {
    /// Returns the file, open for reading and writing.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Frees the destination's name for the next file, once this one is finished.
    pub fn set_aside(self) -> io::Result<Finished> {
        Finished::new(self.file, &self.path, self.destination)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[test]
    fn an_open_file_is_written_in_place_and_its_name_is_left_alone() {
        let (directory, file) = (tempfile::tempdir().unwrap(), tempfile::tempfile().unwrap());
        let destination = Destination::already_open(file.try_clone().unwrap(), directory.path().join("name"));
        let (Sink::File(mut sink), unplaced) = destination.create(Naming::Fixed, &Inputs::default()).unwrap()
        else {
            panic!("a regular file gets the file form");
        };
        sink.write_all(b"four").unwrap();
        let placed = unplaced.place().unwrap().unwrap();
        assert_eq!([&file, placed.file()].map(|file| file.metadata().unwrap().len()), [4, 4]);
        assert!(destination.create(Naming::FirstDated, &Inputs::default()).is_err());
        assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn the_reader_of_an_open_pipe_sees_its_end_once_the_destination_is_dropped() {
        let (mut reader, writer) = io::pipe().unwrap();
        let created = Destination::already_open(writer, "pipe").create(Naming::Fixed, &Inputs::default());
        let (Sink::Stream(mut sink), _) = created.unwrap() else { panic!("a pipe gets the pipe form") };
        sink.write_all(b"four").unwrap();
        drop(sink);
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "four");
    }
}

//! What must not be written over.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ferf_recording::{Input, KCORE_DIRECTORY, is_recording};

use crate::Access;
use crate::claim::is_claimed;
use crate::names::{directory_of, identity, resolved};

/// A `Refusal` says why a file is left alone. The path is the output's own, or that of its backup.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("that would destroy the input {}", .0.display())]
    Input(PathBuf),
    #[error("{} is a recording", .0.display())]
    Recording(PathBuf),
    #[error("{} is a program or a library", .0.display())]
    Program(PathBuf),
    #[error("another recorder is writing {}", .0.display())]
    Busy(PathBuf),
}

impl Refusal {
    pub fn of(error: &io::Error) -> Option<&Refusal> {
        error.get_ref()?.downcast_ref()
    }
}

impl From<Refusal> for io::Error {
    fn from(refusal: Refusal) -> io::Error {
        io::Error::other(refusal)
    }
}

/// `Inputs` holds the files that a subcommand reads.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    files: Vec<(u64, u64)>,
    has_private_recording: bool,
}

fn status_of(stream: BorrowedFd) -> io::Result<Metadata> {
    File::from(stream.try_clone_to_owned()?).metadata()
}

impl Inputs {
    fn note(&mut self, input: &Input) -> Option<Metadata> {
        let status = match input {
            Input::Path(path) => path.metadata(),
            Input::Stdin => status_of(io::stdin().as_fd()),
        };
        let status = status.ok().filter(|status| status.is_file() || status.is_dir())?;
        self.files.push(identity(&status));
        Some(status)
    }

    pub fn add(&mut self, input: &Input) {
        self.note(input);
    }

    /// Adds a recording, which also has a say in [`Self::access`].
    pub fn add_recording(&mut self, input: &Input) {
        let is_public = |status: Metadata| status.mode() & 0o044 == 0o044;
        self.has_private_recording |= !self.note(input).is_some_and(is_public);
        if let Input::Path(directory) = input
            && directory.is_dir()
        {
            self.has_private_recording |= !directory.join("data").metadata().is_ok_and(is_public);
        }
    }

    /// Returns the access for a result that holds what the recordings hold. It is private unless everyone can read all
    /// of them.
    pub fn access(&self) -> Access {
        if self.has_private_recording { Access::Private } else { Access::Usual }
    }

    fn has(&self, status: io::Result<Metadata>) -> bool {
        status.is_ok_and(|status| self.files.contains(&identity(&status)))
    }

    /// Refuses a standard output that the shell has opened on an input, as with `>>`.
    pub fn check_stdout(&self) -> io::Result<()> {
        match self.has(status_of(io::stdout().as_fd())) {
            true => Err(Refusal::Input(resolved(Path::new("/dev/stdout"))).into()),
            false => Ok(()),
        }
    }

    /// Refuses a path whose file not even a new recording may push aside.
    pub(crate) fn check_for_recording(&self, path: &Path) -> io::Result<()> {
        let refusal = if self.has(path.metadata()) {
            Refusal::Input
        } else if is_part_of_recording(&resolved(path)) {
            Refusal::Recording
        } else if is_elf(path).unwrap_or(false) {
            Refusal::Program
        } else {
            return Ok(());
        };
        Err(refusal(path.into()).into())
    }

    /// Refuses a path whose file must outlive a result that is not a recording.
    pub(crate) fn check(&self, path: &Path) -> io::Result<()> {
        if is_recording(path) || is_claimed(path) {
            return Err(Refusal::Recording(path.into()).into());
        }
        // A file that cannot be read may be a recording too.
        is_elf(path)?;
        self.check_for_recording(path)
    }
}

fn is_elf(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    if path.metadata().is_ok_and(|status| status.is_file() && status.len() > 0) {
        File::open(path)?.take(4).read_to_end(&mut start)?;
    }
    Ok(start == b"\x7fELF")
}

/// `perf record --threads` writes a directory with the header in `data`, and each thread's bare records in `data.N`.
fn has_name_of_part(path: &Path) -> bool {
    let is_number = |ending: &std::ffi::OsStr| ending.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    path.file_stem().is_some_and(|stem| stem == "data") && path.extension().is_none_or(is_number)
}

fn has_parts(directory: &Path) -> bool {
    let first = directory.join("data.0");
    is_recording(&directory.join("data")) && first.is_file() && !is_recording(&first)
}

fn is_part_of_recording(path: &Path) -> bool {
    has_name_of_part(path) && has_parts(directory_of(path))
}

/// Returns whether it is a directory that holds one recording and nothing else.
pub(crate) fn is_recording_directory(path: &Path) -> bool {
    let is_part = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| has_name_of_part(&entry.path()) || entry.file_name() == KCORE_DIRECTORY)
    };
    let has_kcore = is_recording(&path.join("data")) && path.join(KCORE_DIRECTORY).is_dir();
    (has_parts(path) || has_kcore) && fs::read_dir(path).is_ok_and(|mut entries| entries.all(is_part))
}

//! Where a conversion goes, checked before anything is read. It gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use ferf_convert::{Error, ctf};
use ferf_recording::{Input, is_recording, resolved};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::staging::Staging;

use crate::failure::{Failure, usage};
use crate::flags::Arguments;
use crate::{reading, terminal};

pub struct Output {
    path: PathBuf,
    force: bool,
    /// `None` for standard output, a device or a FIFO, which are written in place.
    staging: Option<Staging>,
    /// `None` for a directory.
    file: Option<File>,
    written: u64,
}

/// `-` is standard input.
pub fn inputs(arguments: &Arguments) -> Vec<PathBuf> {
    match (arguments.paths("input"), reading::input(arguments)) {
        (several, _) if several.len() > 1 => several,
        (_, Input::Path(path)) => vec![path],
        (_, Input::Stdin) => vec!["-".into()],
    }
}

pub fn failure(path: &Path, cause: io::Error) -> anyhow::Error {
    anyhow!(
        "cannot write {}: {cause}\n   fix: name a place that can be written, and has room",
        path.display()
    )
}

pub fn stopped(path: &Path, error: Error) -> anyhow::Error {
    match error {
        Error::Input(error) => error.into(),
        Error::Output(cause) => failure(path, cause),
    }
}

pub fn stage(arguments: &Arguments, parent: &Path) -> io::Result<Staging> {
    Staging::within(parent, inputs(arguments).iter().any(|input| input == Path::new("-")))
}

fn taken() -> anyhow::Error {
    Failure::Verbatim("Output file exists. Use --force to overwrite it.".to_owned()).into()
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |status| status.len()),
    }
}

impl Output {
    fn new(arguments: &Arguments, path: &Path, file: Option<File>) -> Result<Output> {
        let beside = || stage(arguments, resolved(path).parent().unwrap_or(path));
        let staging = file.is_none().then(beside).transpose().map_err(|cause| failure(path, cause))?;
        Ok(Output { path: path.into(), force: arguments.on("force"), staging, file, written: 0 })
    }

    pub fn file(arguments: &Arguments, path: &Path) -> Result<Output> {
        let failed = |cause| failure(path, cause);
        let stream = match path.metadata() {
            _ if path == Path::new("-") && !arguments.on("to-json") && io::stdout().is_terminal() => {
                return Err(usage!(
                    "this format is not for reading in a terminal\n   fix: name a file, or pipe it on"
                ));
            }
            _ if path == Path::new("-") => Some(terminal::stdout()?),
            _ if is_recording(path) => {
                bail!("{} is a recording\n   fix: name another file to write", path.display())
            }
            Ok(status) if !status.is_file() => Some(File::options().write(true).open(path).map_err(failed)?),
            Ok(_) if !arguments.on("force") => return Err(taken()),
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(failed(io::ErrorKind::IsADirectory.into()));
            }
            _ => None,
        };
        let mut output = Output::new(arguments, path, stream)?;
        if output.staging.is_some() {
            output.file = Some(File::create(output.staged()).map_err(failed)?);
        }
        Ok(output)
    }

    /// A directory for CTF. An empty one counts as none.
    pub fn trace(arguments: &Arguments, path: &Path) -> Result<Output> {
        if path.exists() && !ctf::is_trace(path) {
            bail!("{} exists, and is not just a CTF trace\n   fix: name a new directory", path.display());
        }
        if !arguments.on("force") && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(taken());
        }
        Output::new(arguments, path, None)
    }

    fn directory(&self) -> PathBuf {
        self.staging.as_ref().map_or_else(std::env::temp_dir, |staging| staging.path.clone())
    }

    /// Where the result is until it is whole.
    pub fn staged(&self) -> PathBuf {
        self.directory().join("new")
    }

    /// A file without a name.
    pub fn scratch(&self) -> Result<File> {
        tempfile::tempfile_in(self.directory()).map_err(|cause| failure(&self.directory(), cause))
    }

    fn rename(&self) -> io::Result<()> {
        let (from, to) = (self.staged(), resolved(&self.path));
        if self.file.is_none() && self.force && ctf::is_trace(&to) {
            let old = self.directory().join("old");
            fs::rename(&to, &old)?;
            return fs::rename(from, &to).inspect_err(|_| _ = fs::rename(old, &to));
        }
        if self.file.is_none() || self.force {
            return fs::rename(from, to);
        }
        // Another file can have taken the name meanwhile. Not every file system can refuse to replace it.
        match renameat_with(CWD, &from, CWD, &to, RenameFlags::NOREPLACE) {
            Err(_) if !to.exists() => fs::rename(from, to),
            renamed => Ok(renamed?),
        }
    }

    /// Returns the result's size.
    pub fn publish(self) -> Result<u64> {
        let Some(staging) = &self.staging else { return Ok(self.written) };
        let bytes = size(&self.staged());
        match staging.undisturbed(|| self.rename()) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(taken()),
            renamed => renamed.map(|()| bytes).map_err(|cause| failure(&self.path, cause)),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.as_mut().ok_or(io::ErrorKind::IsADirectory)?.write(bytes)?;
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

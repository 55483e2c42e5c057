//! Where a conversion goes, checked before anything is read. It gets its name only when it is whole.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use ferf_output::{Access, Refusal, Staged};
use ferf_recording::Input;

use super::flags::Flags;
use super::formats::{Error, ctf};
use super::staging::Staging;
use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result, failure, usage};

enum Target {
    Stdout(File),
    File(Staged),
    Directory(ferf_output::Output),
}

pub struct Output {
    path: PathBuf,
    target: Target,
    /// It is `None` for standard output, a device or a FIFO, which are written in place.
    staging: Option<Staging>,
    written: u64,
}

/// `-` is standard input.
pub fn inputs(flags: &Flags) -> Vec<PathBuf> {
    match (flags.reading.input.clone(), flags.reading.input()) {
        (several, _) if several.len() > 1 => several,
        (_, Input::Path(path)) => vec![path],
        (_, Input::Stdin) => vec!["-".into()],
    }
}

pub fn failure(path: &Path, cause: io::Error) -> Failure {
    let fix = match Refusal::of(&cause) {
        Some(_) => "name another file to write",
        None => "name a place that can be written, and has room",
    };
    failure!("cannot write {}", path.display()).because(cause).fix(fix)
}

pub fn stopped(path: &Path, error: Error) -> Failure {
    match error {
        Error::Input(error) => error.into(),
        Error::Output(cause) => failure(path, cause),
    }
}

pub fn stage(flags: &Flags, parent: &Path) -> io::Result<Staging> {
    Staging::within(parent, inputs(flags).iter().any(|input| input == Path::new("-")))
}

fn taken() -> Failure {
    failure!("Output file exists. Use --force to overwrite it.").verbatim()
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |status| status.len()),
    }
}

fn checked(flags: &Flags, path: &Path, access: Access) -> Result<ferf_output::Output> {
    let output = ferf_output::Output::new(path, access, &flags.reading.inputs());
    let output = output.map_err(|cause| failure(path, cause))?;
    Ok(if flags.reading.force { output } else { output.only_if_new() })
}

impl Output {
    pub fn file(cx: &Context, flags: &Flags, path: &Path, access: Access) -> Result<Output> {
        let failed = |cause| failure(path, cause);
        if path == Path::new("-") {
            if !flags.targets.iter().any(|(format, _)| *format == super::flags::Format::Json)
                && io::stdout().is_terminal()
            {
                return Err(
                    usage!("this format is not for reading in a terminal").fix("name a file, or pipe it on")
                );
            }
            flags.reading.inputs().check_stdout().map_err(failed)?;
            let target = Target::Stdout(cx.stdout()?);
            return Ok(Output { path: path.into(), target, staging: None, written: 0 });
        }
        let output = checked(flags, path, access)?;
        if path.is_file() && !flags.reading.force {
            return Err(taken());
        }
        let staging =
            (!output.is_stream()).then(|| stage(flags, &output.directory())).transpose().map_err(failed)?;
        let staged = match &staging {
            Some(staging) => output.stage_in(&staging.path),
            None => output.stage(),
        };
        Ok(Output { path: path.into(), target: Target::File(staged.map_err(failed)?), staging, written: 0 })
    }

    /// Prepares a directory for CTF. An empty one counts as none.
    pub fn trace(flags: &Flags, path: &Path, access: Access) -> Result<Output> {
        if path.exists() && !ctf::is_trace(path) {
            return Err(failure!("{} exists, and is not just a CTF trace", path.display())
                .fix("name a new directory"));
        }
        if !flags.reading.force && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(taken());
        }
        let output = checked(flags, path, access)?;
        let staging = stage(flags, &output.directory()).map_err(|cause| failure(path, cause))?;
        Ok(Output {
            path: path.into(),
            target: Target::Directory(output),
            staging: Some(staging),
            written: 0,
        })
    }

    fn directory(&self) -> PathBuf {
        self.staging.as_ref().map_or_else(std::env::temp_dir, |staging| staging.path.clone())
    }

    /// Returns where a directory is until it is whole.
    pub fn staged(&self) -> PathBuf {
        self.directory().join("new")
    }

    /// Returns a file without a name.
    pub fn scratch(&self) -> Result<File> {
        tempfile::tempfile_in(self.directory()).map_err(|cause| failure(&self.directory(), cause))
    }

    /// Returns the result's size.
    pub fn publish(self) -> Result<u64> {
        let (staged, path) = (self.staged(), &self.path);
        let Some(staging) = &self.staging else { return Ok(self.written) };
        let bytes = self.written + size(&staged);
        let published = staging.undisturbed(|| match self.target {
            Target::Stdout(_) => Ok(()),
            Target::File(file) => file.publish(),
            Target::Directory(_) if path.exists() && !ctf::is_trace(path) => {
                Err(io::ErrorKind::DirectoryNotEmpty.into())
            }
            Target::Directory(output) => output.publish_directory(&staged),
        });
        match published {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Err(taken()),
            published => published.map(|()| bytes).map_err(|cause| failure(path, cause)),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = match &mut self.target {
            Target::Stdout(file) => file.write(bytes)?,
            Target::File(file) => file.write(bytes)?,
            Target::Directory(_) => return Err(io::ErrorKind::IsADirectory.into()),
        };
        self.written += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

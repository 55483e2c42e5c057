//! What to write and where, checked before anything is recorded.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ferf_recording::{is_recording, resolved};
use ferf_views::flame::{Flame, folded, page, svg};
use tempfile::NamedTempFile;

use crate::failure::usage;
use crate::flags::Arguments;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Page,
    Svg,
    Folded,
}

const ENDINGS: [(&str, Format); 3] =
    [("html", Format::Page), ("svg", Format::Svg), ("folded", Format::Folded)];

pub struct Output {
    pub format: Format,
    /// `-` for standard output.
    pub path: PathBuf,
    /// What is no regular file, and is written in place.
    stream: Option<File>,
}

fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".ferf").permissions(Permissions::from_mode(0o666));
    // The error would otherwise name the temporary file.
    builder.tempfile_in(path.parent().unwrap_or(path)).map_err(|error| error.kind().into())
}

fn failure(path: &Path, cause: io::Error) -> anyhow::Error {
    anyhow!("cannot write {}: {cause}\n   fix: name another file with -o", path.display())
}

impl Output {
    pub fn new(arguments: &Arguments) -> Result<Output> {
        let named = arguments.path("output");
        let ending = named.as_deref().and_then(Path::extension).unwrap_or_default();
        let (ending, format) = match (arguments.on("svg"), arguments.on("folded")) {
            (true, true) => {
                return Err(usage!("--svg and --folded exclude each other\n   fix: run ferf once for each"));
            }
            (true, false) => ENDINGS[1],
            (false, true) => ENDINGS[2],
            _ => ENDINGS
                .into_iter()
                .find(|(known, _)| ending.eq_ignore_ascii_case(known))
                .unwrap_or(ENDINGS[0]),
        };
        let path = named.unwrap_or_else(|| format!("flame.{ending}").into());
        if path.as_os_str().is_empty() {
            return Err(usage!("-o needs a file's name"));
        }
        if is_recording(&path)
            || arguments.path("keep").is_some_and(|kept| resolved(&kept) == resolved(&path))
        {
            return Err(usage!(
                "the flame graph would overwrite the recording {}\n   fix: name another file with -o",
                path.display()
            ));
        }
        let stream = match path.metadata() {
            _ if path == Path::new("-") => Ok(Some(terminal::stdout()?)),
            Ok(status) if !status.is_file() => File::options().write(true).open(&path).map(Some),
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(io::ErrorKind::NotFound.into()),
            _ => temporary_beside(&resolved(&path)).map(|_| None),
        };
        Ok(Output { format, stream: stream.map_err(|cause| failure(&path, cause))?, path })
    }

    /// Sends what a command prints to standard error, if the graph goes to standard output.
    pub fn keep_clear(&self) -> Result<()> {
        if self.path != Path::new("-") {
            return Ok(());
        }
        rustix::stdio::dup2_stdout(io::stderr()).context(terminal::CANNOT_WRITE)
    }

    /// An earlier file stays until the new one is whole.
    pub fn write(&mut self, flame: &Flame) -> Result<()> {
        let write = |out: &mut File| match self.format {
            Format::Page => page::write(out, flame),
            Format::Svg => svg::write(out, flame),
            Format::Folded => folded::write(out, flame),
        };
        let path = resolved(&self.path);
        let written = match &mut self.stream {
            Some(stream) => write(stream),
            None => temporary_beside(&path).and_then(|mut file| {
                write(file.as_file_mut())?;
                file.persist(path).map(drop).map_err(|failure| failure.error)
            }),
        };
        written.map_err(|cause| failure(&self.path, cause))
    }
}

//! What to write and where, checked before anything is recorded.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ferf_output::{Access, Earlier, Inputs, Refusal, resolved};

use super::Flags;
use super::text::{Flame, folded, page, svg};
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Failure, Result, usage};
use crate::shared::{outputs, source_files, terminal};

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
    /// It is `-` for standard output.
    pub path: PathBuf,
    /// It holds what is no regular file, and is written in place.
    stream: Option<File>,
    inputs: Inputs,
}

fn failure(path: &Path, cause: io::Error) -> Failure {
    match Refusal::of(&cause) {
        Some(Refusal::Recording(_)) => {
            usage!("the flame graph would overwrite the recording {}", path.display())
                .fix("name another file with -o")
        }
        _ => outputs::not_written(path, "-o", cause),
    }
}

/// Opens a pipe or a device. Of a file, it only tries whether one can be made, so that a signal leaves nothing behind.
fn probe(path: &Path, inputs: &Inputs) -> io::Result<Option<File>> {
    let output = ferf_output::Output::new(path, Access::Usual, inputs)?;
    if output.is_stream() { output.open(Earlier::Truncate).map(Some) } else { output.stage().map(|_| None) }
}

fn check_source(flags: &Flags, format: Format) -> Result<()> {
    if flags.source && format != Format::Page {
        return Err(
            usage!("only the page can hold source lines").fix("leave out --source, or write flame.html")
        );
    }
    if flags.prefix.is_some() && !flags.source {
        return Err(usage!("--prefix requires --source"));
    }
    source_files::check_prefix(flags.prefix.as_deref(), flags.prefix_strip)
}

impl Output {
    pub fn new(cx: &Context, flags: &Flags) -> Result<Output> {
        let named = flags.output.clone();
        let ending = named.as_deref().and_then(Path::extension).unwrap_or_default();
        let (ending, format) = match (flags.svg, flags.folded) {
            (true, true) => {
                return Err(usage!("--svg and --folded exclude each other").fix("run ferf once for each"));
            }
            (true, false) => ENDINGS[1],
            (false, true) => ENDINGS[2],
            _ => ENDINGS
                .into_iter()
                .find(|(known, _)| ending.eq_ignore_ascii_case(known))
                .unwrap_or(ENDINGS[0]),
        };
        check_source(flags, format)?;
        let path = named.unwrap_or_else(|| format!("flame.{ending}").into());
        if path.as_os_str().is_empty() {
            return Err(usage!("-o needs a file's name"));
        }
        if flags.keep.clone().is_some_and(|kept| resolved(&kept) == resolved(&path)) {
            return Err(failure(&path, Refusal::Recording(path.clone()).into()));
        }
        let mut inputs = flags.inputs();
        flags.reading.add_recordings(&mut inputs);
        let stream = if path == Path::new("-") {
            let stdout = cx.stdout()?;
            inputs.check_stdout().map(|()| Some(stdout))
        } else {
            probe(&path, &inputs)
        };
        Ok(Output { format, stream: stream.map_err(|cause| failure(&path, cause))?, path, inputs })
    }

    /// Sends what a command prints to standard error, if the graph goes to standard output.
    pub fn keep_clear(&self) -> Result<()> {
        if self.path != Path::new("-") {
            return Ok(());
        }
        rustix::stdio::dup2_stdout(io::stderr()).describe(terminal::CANNOT_WRITE)
    }

    /// An earlier file stays until the new one is whole.
    pub fn write(&mut self, flame: &Flame) -> Result<()> {
        let write = |out: &mut File| match self.format {
            Format::Page => page::write(out, flame),
            Format::Svg => svg::write(out, flame),
            Format::Folded => folded::write(out, flame),
        };
        let written = match &mut self.stream {
            Some(stream) => write(stream),
            None => ferf_output::Output::new(&self.path, Access::Usual, &self.inputs)
                .and_then(|output| output.write_whole(write)),
        };
        written.map_err(|cause| failure(&self.path, cause))
    }
}

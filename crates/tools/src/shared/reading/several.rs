//! Reading several recordings, each by itself, as `diff` does.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ferf_recording::{Error, Input, Recording};
use ferf_samples::Options;

use super::Reading;
use super::selection::Selection;
use super::time::{self, Times};
use crate::flags::Arguments;

/// A recording that is open, and not read yet.
pub struct Opened<'a> {
    path: &'a Path,
    recording: Recording,
    selection: Selection,
}

/// `--time` for each recording: one value for all, or one for each between colons, where an empty one is all of it.
fn times(text: &str, count: usize) -> Result<Vec<Option<Times>>, String> {
    let mut parts: Vec<&str> = text.split(':').map(str::trim).collect();
    if parts.len() == 1 {
        parts = parts.repeat(count);
    }
    if parts.len() != count {
        return Err(format!(
            "give one value for all {count} recordings, or one for each with ':' between them"
        ));
    }
    parts.into_iter().map(|part| (!part.is_empty()).then(|| time::parse(part)).transpose()).collect()
}

pub(super) fn inputs(paths: &[PathBuf]) -> Result<impl Iterator<Item = Input>> {
    if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
        bail!("standard input can hold only one of the recordings\n   fix: name the others as files");
    }
    Ok(paths.iter().map(|path| super::input_at(path)))
}

/// Opens all, so that a mistake in the last costs no time.
pub fn open<'a>(arguments: &Arguments, paths: &'a [PathBuf]) -> Result<Vec<Opened<'a>>> {
    let mut times = arguments.read("time", |text| times(text, paths.len()))?.unwrap_or_default().into_iter();
    let open = |(path, input): (&'a PathBuf, Input)| {
        let selection = Selection::with_times(arguments, times.next().flatten())?;
        let fix = "name two recordings, or run `ferf record` twice, which keeps the first as perf.data.old";
        Ok(Opened { path, recording: super::open_input(arguments, &input, fix)?, selection })
    };
    paths.iter().zip(inputs(paths)?).map(open).collect()
}

impl Opened<'_> {
    pub fn start(self, arguments: &Arguments, symbols: bool) -> Result<Reading> {
        let started = self.selection.start(
            self.recording,
            Options { symbols, ..Options::default() },
            !arguments.on("quiet"),
        );
        // A recording's own errors name it.
        started.map_err(|error| {
            if error.is::<Error>() { error } else { error.context(self.path.display().to_string()) }
        })
    }
}

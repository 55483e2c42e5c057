//! Reading several recordings, each by itself, as `diff` does.

use std::path::{Path, PathBuf};

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::{Input, Recording};
use ferf_samples::Options;

use super::selection::Selection;
use super::time::{self, Times};
use super::{Flags, Reading};
use crate::shared::command::Context;
use crate::shared::failure::{Result, failure};
use crate::shared::flags::Unparsed;
use crate::shared::outputs::input_at;

/// This is a recording that is open, and not read yet.
pub struct Opened<'a> {
    path: &'a Path,
    recording: Recording,
    selection: Selection,
}

/// Parses `--time` for each recording: one value for all, or one for each between colons, where an empty one is all of
/// it.
fn times(text: &str, count: usize) -> Result<Vec<Option<Times>>, Diagnostic> {
    let mut parts: Vec<&str> = text.split(':').map(str::trim).collect();
    if parts.len() == 1 {
        parts = parts.repeat(count);
    }
    if parts.len() != count {
        return Err(diagnostic!(
            "give one value for all {count} recordings, or one for each with ':' between them"
        ));
    }
    parts.into_iter().map(|part| (!part.is_empty()).then(|| time::parse(part)).transpose()).collect()
}

pub(super) fn inputs(paths: &[PathBuf]) -> Result<impl Iterator<Item = Input>> {
    if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(
            failure!("standard input can hold only one of the recordings").fix("name the others as files")
        );
    }
    Ok(paths.iter().map(|path| input_at(path)))
}

/// Opens all, so that a mistake in the last costs no time.
pub fn open<'a>(
    cx: &Context,
    flags: &Flags,
    time: Option<&Unparsed>,
    paths: &'a [PathBuf],
) -> Result<Vec<Opened<'a>>> {
    let mut times = time
        .map(|time| time.parse(|text| times(text, paths.len())))
        .transpose()?
        .unwrap_or_default()
        .into_iter();
    let open = |(path, input): (&'a PathBuf, Input)| {
        let selection = Selection::with_times(cx, flags, times.next().flatten())?;
        let fix = "name two recordings, or run `ferf record` twice, which keeps the first as perf.data.old";
        Ok(Opened { path, recording: super::open_input(flags, &input, fix)?, selection })
    };
    paths.iter().zip(inputs(paths)?).map(open).collect()
}

impl Opened<'_> {
    pub fn start(self, symbols: bool, progress_bar: bool) -> Result<Reading> {
        self.selection.start_naming(
            Some(self.path),
            self.recording,
            Options { symbols, ..Options::default() },
            progress_bar,
        )
    }
}

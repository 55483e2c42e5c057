//! Reading the recordings that a subcommand's operands name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ferf_recording::{Error, Input, Recording};
use ferf_samples::{Options, Session};

use super::time::{self, Times};
use super::{Reading, filter, search};
use crate::flags::Arguments;
use crate::terminal::Bar;

/// A recording that is open, and not read yet.
pub struct Opened<'a> {
    path: &'a Path,
    recording: Recording,
    times: Option<Times>,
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

/// Opens all, so that a mistake in the last costs no time. `-` is standard input.
pub fn open<'a>(arguments: &Arguments, paths: &'a [PathBuf]) -> Result<Vec<Opened<'a>>> {
    let mut times = arguments.read("time", |text| times(text, paths.len()))?.unwrap_or_default().into_iter();
    filter::from_flags(arguments)?;
    let is_stdin = |path: &PathBuf| path.as_os_str() == "-";
    if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
        bail!("standard input can hold only one of the recordings\n   fix: name the others as files");
    }
    let open = |path: &'a PathBuf| {
        let input = if is_stdin(path) { Input::Stdin } else { Input::Path(path.clone()) };
        match Recording::open(&input, arguments.on("force")) {
            Err(Error::Open { path, cause }) if cause.kind() == std::io::ErrorKind::NotFound => bail!(
                "failed to open {}: {cause}\n   fix: name two recordings, or run `ferf record` twice, which keeps the first as perf.data.old",
                path.display()
            ),
            opened => Ok(Opened { path, recording: opened?, times: times.next().flatten() }),
        }
    };
    paths.iter().map(open).collect()
}

impl Opened<'_> {
    pub fn start(self, arguments: &Arguments, symbols: bool) -> Result<Reading> {
        let options = Options { search: search(arguments)?, symbols, ..Options::default() };
        let bar = Bar::start(options.progress.clone(), !arguments.on("quiet"));
        let (mut filter, session) =
            (filter::from_flags(arguments)?, Session::start(self.recording, options)?);
        filter.times = filter::check(&filter, self.times.is_some(), &session.recording().metadata)
            .and_then(|()| self.times.map(|times| time::resolve(&times, &session)).transpose())
            .with_context(|| self.path.display().to_string())?
            .unwrap_or_default();
        Ok(Reading { session, filter, bar })
    }
}

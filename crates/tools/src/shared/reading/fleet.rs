//! `-i` with several recordings: opening them, one timeline, and their warnings.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use ferf_recording::{Input, Recording};
use ferf_samples::{Filter, Options, Print, Session};
use ferf_symbols::Common;

use super::selection::Selection;
use super::{Plan, Reading, several};
use crate::flags::{Arguments, Flag, Takes, flag};
use crate::shared::failure::usage;
use crate::shared::progress::Bar;
use crate::shared::terminal;

pub const INPUTS_FLAGS: &[Flag] = &[
    flag(
        'i',
        "input",
        Takes::Several("file"),
        "the recording or recordings, or - for standard input (default: perf.data)",
    ),
    super::FORCE,
];

/// Sessions whose first passes have begun, and the filter that the flags ask for.
pub struct Readings {
    pub sessions: Vec<Session>,
    /// Of the files, for messages.
    pub names: Vec<String>,
    pub filter: Filter,
    pub bar: Bar,
}

impl From<Reading> for Readings {
    fn from(Reading { session, filter, bar }: Reading) -> Readings {
        Readings { sessions: vec![session], names: vec![String::new()], filter, bar }
    }
}

pub fn are_several(arguments: &Arguments) -> bool {
    arguments.paths("input").len() > 1
}

fn open_all(arguments: &Arguments, paths: &[PathBuf]) -> Result<Vec<Recording>> {
    let mut seen = HashMap::new();
    let open = |(path, input): (&PathBuf, Input)| {
        let recording = super::open_input(arguments, &input, "name only recordings after -i")?;
        let status = std::fs::metadata(path).ok().filter(|_| !matches!(input, Input::Stdin));
        match status.and_then(|status| seen.insert((status.dev(), status.ino()), path.clone())) {
            Some(first) => Err(usage!(
                "{} and {} are one file, whose samples would count twice\n   fix: name it once",
                first.display(),
                path.display()
            )),
            None => Ok(recording),
        }
    };
    paths.iter().zip(several::inputs(paths)?).map(open).collect()
}

/// As [`super::start`], for a subcommand with [`INPUTS_FLAGS`].
pub fn start_all(arguments: &Arguments, plan: Plan) -> Result<Option<Readings>> {
    if !are_several(arguments) {
        return Ok(super::start(arguments, plan)?.map(Readings::from));
    }
    let readings = start_several(arguments, Selection::new(arguments)?, plan)?;
    if arguments.choice("header-only") != Some(true) {
        return Ok(Some(readings));
    }
    readings.sessions.iter().try_for_each(|session| super::header(arguments, session.recording()))?;
    Ok(None)
}

pub fn start_several(arguments: &Arguments, selection: Selection, plan: Plan) -> Result<Readings> {
    // Each recording keeps its file open.
    ferf_capture::raise_file_limit();
    let paths = arguments.paths("input");
    let recordings = open_all(arguments, &paths)?;
    let (progress, common) = (Arc::default(), Arc::new(Common::default()));
    let (bar, mut sessions) = (Bar::start(Arc::clone(&progress), plan.progress_bar), Vec::new());
    for (recording, path) in recordings.into_iter().zip(&paths) {
        let search = ferf_symbols::Search { common: Some(common.clone()), ..super::search(arguments)? };
        let options = Options { search, progress: Arc::clone(&progress), ..plan.options(arguments) };
        let session = Session::start(recording, options)?;
        selection.check(&session).map_err(|error| error.context(path.display().to_string()))?;
        sessions.push(session);
    }
    let offsets = sessions.iter().map(|session| session.recording().metadata.wall_offset());
    if let Some(offsets) = offsets.collect::<Option<Vec<i64>>>() {
        sessions.iter_mut().zip(offsets).for_each(|(session, offset)| session.shift = offset);
    }
    let names = paths.iter().map(|path| path.display().to_string()).collect();
    Ok(Readings { filter: selection.filter(&sessions)?, sessions, names, bar })
}

/// One of the recordings by itself, in time order.
pub fn start_one(arguments: &Arguments, path: &Path) -> Result<Reading> {
    let selection = Selection::new(arguments)?;
    let recording = super::open_input(arguments, &super::input_at(path), super::NO_INPUT_FIX)?;
    selection.start(recording, Options { ordered: true, ..Options::default() }, true)
}

/// For a result that sets the recordings' times beside each other.
pub fn warn_about_clocks(sessions: &[Session], names: &[String]) {
    let hosts_differ = sessions.iter().any(|other| other.scene().host() != sessions[0].scene().host());
    let lacks = |(session, _): &(&Session, _)| session.recording().metadata.wall_offset().is_none();
    if let Some((_, name)) = sessions.iter().zip(names).find(lacks).filter(|_| hosts_differ) {
        terminal::warn(format!(
            "{name} has no wall-clock reference, so each host's times are those of its own clock\n   \
             fix: record each with -k CLOCK_MONOTONIC"
        ));
    }
}

/// Says what `warn` does for each recording, with its name if there are several, and once for all that are alike.
pub fn warn_about_each(names: &[String], mut warn: impl FnMut(usize)) {
    if names.len() == 1 {
        return warn(0);
    }
    let mut said: Vec<(String, &str, usize)> = Vec::new();
    for (member, name) in names.iter().enumerate() {
        for warning in terminal::warnings_of(|| warn(member)) {
            match said.iter_mut().find(|(text, ..)| *text == warning) {
                Some((.., others)) => *others += 1,
                None => said.push((warning, name, 0)),
            }
        }
    }
    for (text, name, others) in said {
        let others = if others == 0 { String::new() } else { format!(" and {others} more") };
        terminal::warn(format!("in {name}{others}: {text}"));
    }
}

/// Runs the ordered driver into standard output. `new_worker` is told which recording a worker is for, and they
/// come back by recording.
pub fn print_all<P: Print>(sessions: &mut [Session], new_worker: impl Fn(usize) -> P) -> Result<Vec<Vec<P>>> {
    if let [session] = sessions {
        return Ok(vec![super::print(session, || new_worker(0))?]);
    }
    let (mut workers, mut out) = (Vec::from_iter((0..sessions.len()).map(new_worker)), terminal::stdout()?);
    ferf_samples::interleave(sessions, &mut workers, |text| std::io::Write::write_all(&mut out, text))
        .map_err(super::stopped)?;
    Ok(workers.into_iter().map(|worker| vec![worker]).collect())
}

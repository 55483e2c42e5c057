//! `-i` with several recordings: opening them, one timeline, and their warnings.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_recording::{Input, Recording};
use ferf_samples::{Filter, Options, Print, Session};
use ferf_symbols::Common;

use super::selection::Selection;
use super::{Flags, Plan, Reading, several};
use crate::shared::command::Context;
use crate::shared::failure::{Result, usage};
use crate::shared::outputs::input_at;
use crate::shared::progress::Bar;

/// `Readings` holds sessions whose first passes have begun, and the filter that the flags ask for.
pub struct Readings {
    pub sessions: Vec<Session>,
    /// These name the files in messages.
    pub names: Vec<String>,
    pub filter: Filter,
    pub bar: Bar,
}

impl From<Reading> for Readings {
    fn from(Reading { session, filter, bar }: Reading) -> Readings {
        Readings { sessions: vec![session], names: vec![String::new()], filter, bar }
    }
}

fn open_all(flags: &Flags, paths: &[PathBuf]) -> Result<Vec<Recording>> {
    let mut seen = HashMap::new();
    let open = |(path, input): (&PathBuf, Input)| {
        let recording = super::open_input(flags, &input, "name only recordings after -i")?;
        let status = std::fs::metadata(path).ok().filter(|_| !matches!(input, Input::Stdin));
        match status.and_then(|status| seen.insert((status.dev(), status.ino()), path.clone())) {
            Some(first) => Err(usage!(
                "{} and {} are one file, whose samples would count twice",
                first.display(),
                path.display()
            )
            .fix("name it once")),
            None => Ok(recording),
        }
    };
    paths.iter().zip(several::inputs(paths)?).map(open).collect()
}

/// Does what [`super::start`] does, for a subcommand whose `-i` takes several.
pub fn start_all(cx: &Context, flags: &Flags, plan: Plan) -> Result<Option<Readings>> {
    if !flags.has_several_inputs() {
        return Ok(super::start(cx, flags, plan)?.map(Readings::from));
    }
    let readings = start_several(cx, flags, Selection::new(cx, flags)?, plan)?;
    if !flags.header_only {
        return Ok(Some(readings));
    }
    readings.sessions.iter().try_for_each(|session| super::header(cx, flags, session.recording()))?;
    Ok(None)
}

pub fn start_several(cx: &Context, flags: &Flags, selection: Selection, plan: Plan) -> Result<Readings> {
    // Each recording keeps its file open.
    ferf_capture::raise_file_limit();
    let paths = &flags.input;
    let recordings = open_all(flags, paths)?;
    let (progress, common) = (Arc::default(), Arc::new(Common::default()));
    let (bar, mut sessions) = (Bar::start(Arc::clone(&progress), plan.progress_bar), Vec::new());
    for (recording, path) in recordings.into_iter().zip(paths) {
        let search = ferf_symbols::Search { common: Some(common.clone()), ..super::search(cx, flags)? };
        let options = Options {
            search,
            symbols: plan.symbols && selection.shows_host(),
            switching: selection.switching(),
            progress: Arc::clone(&progress),
            ..plan.options(flags)
        };
        let session = Session::start(recording, options)?;
        selection.check(&session).map_err(|error| error.context(path.display()))?;
        sessions.push(session);
    }
    let offsets = sessions.iter().map(|session| session.recording().metadata.wall_offset());
    if let Some(offsets) = offsets.collect::<Option<Vec<i64>>>() {
        sessions.iter_mut().zip(offsets).for_each(|(session, offset)| session.shift = offset);
    }
    let names = paths.iter().map(|path| path.display().to_string()).collect();
    Ok(Readings { filter: selection.filter(&mut sessions)?, sessions, names, bar })
}

/// Starts reading one of the recordings by itself, in time order.
pub fn start_one(cx: &Context, flags: &Flags, path: &Path, progress_bar: bool) -> Result<Reading> {
    let selection = Selection::new(cx, flags)?;
    let recording = super::open_input(flags, &input_at(path), &super::no_input_fix("record"))?;
    selection.start(recording, Options { ordered: true, ..Options::default() }, progress_bar)
}

/// Warns about the clocks, for a result that sets the recordings' times beside each other.
pub fn warn_about_clocks(sink: &dyn Sink, sessions: &[Session], names: &[String]) {
    let hosts_differ = sessions.iter().any(|other| other.resolver().host() != sessions[0].resolver().host());
    let lacks = |(session, _): &(&Session, _)| session.recording().metadata.wall_offset().is_none();
    if let Some((_, name)) = sessions.iter().zip(names).find(lacks).filter(|_| hosts_differ) {
        sink.warn(
            diagnostic!(
                "{name} has no wall-clock reference, so each host's times are those of its own clock"
            )
            .fix("record each with -k CLOCK_MONOTONIC"),
        );
    }
}

/// Passes on what `warn` says of each recording, with its name if there are several, and once for all that are alike.
pub fn warn_about_each(sink: &dyn Sink, names: &[String], mut warn: impl FnMut(&dyn Sink, usize)) {
    if names.len() == 1 {
        return warn(sink, 0);
    }
    let mut said: Vec<(Diagnostic, &str, usize)> = Vec::new();
    for (member, name) in names.iter().enumerate() {
        for warning in super::warnings::collect(sink, |log| warn(log, member)) {
            match said.iter_mut().find(|(known, ..)| *known == warning) {
                Some((.., others)) => *others += 1,
                None => said.push((warning, name, 0)),
            }
        }
    }
    for (warning, name, others) in said {
        let others = if others == 0 { String::new() } else { format!(" and {others} more") };
        sink.warn(warning.context(format!("in {name}{others}")));
    }
}

/// Runs the ordered driver into standard output. `new_worker` is told which recording a worker is for, and they
/// come back by recording.
pub fn print_all<P: Print>(
    cx: &Context,
    sessions: &mut [Session],
    new_worker: impl Fn(usize) -> P,
) -> Result<Vec<Vec<P>>> {
    if let [session] = sessions {
        return Ok(vec![super::print(cx, session, || new_worker(0))?]);
    }
    let (mut workers, mut out) = (Vec::from_iter((0..sessions.len()).map(new_worker)), cx.stdout()?);
    ferf_samples::interleave(sessions, &mut workers, |text| std::io::Write::write_all(&mut out, text))
        .map_err(super::stopped)?;
    Ok(workers.into_iter().map(|worker| vec![worker]).collect())
}

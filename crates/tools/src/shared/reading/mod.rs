//! What the subcommands that read a recording share: opening it, filters, and warnings.

pub mod events;
mod filter;
mod flags;
pub mod fleet;
pub mod guests;
pub mod itrace;
mod names;
pub mod runtimes;
pub mod selection;
pub mod several;
pub mod stacks;
pub mod time;
pub mod traced;
pub mod waits;
pub mod warnings;
mod wording;

use std::path::{Path, PathBuf};

use ferf_recording::{Input, Recording};
use ferf_samples::{Filter, Options, Print, Session, Stopped};
use ferf_symbols::{Cache, Search};
pub use filter::names;
pub use flags::{Flags, one_input};
pub use fleet::{Readings, start_all};
pub use wording::listed;

use crate::shared::command::Context;
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::progress::Bar;
use crate::shared::terminal;

/// Returns the fix for a recording that is not there, and that `ferf HOW` would make.
pub fn no_input_fix(how: &str) -> String {
    format!("make a recording with `ferf {how}`, or name one with -i")
}

pub fn open(flags: &Flags) -> Result<Recording> {
    open_input(flags, &flags.input(), &no_input_fix(flags.made_by.unwrap_or("record")))
}

/// `fix` is for a file that is not there.
pub fn open_input(flags: &Flags, input: &Input, fix: &str) -> Result<Recording> {
    match Recording::open(input, flags.force) {
        Err(ferf_recording::Error::Open { path, cause }) if cause.kind() == std::io::ErrorKind::NotFound => {
            Err(failure!("failed to open {}", path.display()).because(cause).fix(fix))
        }
        opened => Ok(opened?),
    }
}

fn existing(flag: &str, path: &Option<PathBuf>) -> Result<Option<PathBuf>> {
    match path.as_ref().map(|path| (path.metadata(), path)) {
        Some((Err(cause), path)) => Err(failure!("--{flag} {}", path.display()).because(cause)),
        _ => Ok(path.clone()),
    }
}

/// Returns the directory of `--symfs DIRECTORY,LAYOUT`.
fn without_layout(value: &Path) -> Result<PathBuf> {
    match value.to_str().filter(|_| !value.exists()).and_then(|text| text.rsplit_once(',')) {
        Some((directory, layout)) if layout.trim().eq_ignore_ascii_case("hierarchy") => Ok(directory.into()),
        Some((_, layout)) if layout.trim().eq_ignore_ascii_case("flat") => {
            Err(usage!("ferf lacks the layout `flat` of --symfs")
                .fix("put each file under its recorded path, or add it with `ferf buildid-cache -a`"))
        }
        _ => Ok(value.into()),
    }
}

/// Returns where files are looked for, from `--symfs` and `--vmlinux`.
pub fn files(cx: &Context, flags: &Flags) -> Result<Search> {
    let symfs = existing("symfs", &flags.symfs.as_deref().map(without_layout).transpose()?)?;
    Ok(Search {
        // `--symfs /` only vouches for this machine's files, so the user's cache stays.
        cache: (symfs.as_ref().filter(|root| *root != Path::new("/")))
            .map_or_else(|| cx.cache.clone(), |root| Some(Cache::at(root.join(".debug")))),
        symfs,
        vmlinux: existing("vmlinux", &flags.vmlinux)?,
        ..cx.search()
    })
}

pub fn search(cx: &Context, flags: &Flags) -> Result<Search> {
    Ok(Search {
        kallsyms: existing("kallsyms", &flags.kallsyms)?,
        guests: flags.guests.read()?,
        guest_code: flags.guests.code,
        ignore_vmlinux: flags.ignore_vmlinux,
        full_paths: flags.full_source_path == Some(true),
        keep_mangled: flags.demangle == Some(false),
        demangles_kernel: flags.demangle_kernel,
        trust_all: flags.force,
        ..files(cx, flags)?
    })
}

type ShowCounts = fn(&Context, &mut Recording) -> Result<()>;

/// A `Plan` says how a subcommand will go through the samples.
#[derive(Default)]
pub struct Plan {
    pub ordered: bool,
    pub symbols: bool,
    /// It is true if the functions of call chains will be shown.
    pub callers: bool,
    pub progress_bar: bool,
    /// It shows a `stat record` file, which has counts and no samples.
    pub counts: Option<ShowCounts>,
    /// It is true if the number of running threads can matter.
    pub parallelism: bool,
    /// It says what to make of a hardware trace.
    pub itrace: Option<ferf_itrace::Options>,
}

impl Plan {
    fn options(&self, flags: &Flags) -> Options {
        Options {
            as_stored: flags.dump_raw_trace,
            ordered: self.ordered,
            parallelism: self.parallelism,
            symbols: self.symbols,
            inlines: self.callers && flags.walk().inlines,
            itrace: self.itrace.clone(),
            ..Options::default()
        }
    }
}

/// A `Reading` is a session whose first pass has begun, and the filter that the flags ask for.
pub struct Reading {
    pub session: Session,
    pub filter: Filter,
    pub bar: Bar,
}

/// Prints the header if that is asked for, and returns `None` if nothing else is.
pub fn start(cx: &Context, flags: &Flags, plan: Plan) -> Result<Option<Reading>> {
    let (selection, mut recording) = (selection::Selection::new(cx, flags)?, open(flags)?);
    let header_only = flags.header_only;
    if header_only && recording.layout.is_some() {
        warnings::about_flaws(cx, &recording);
        return header(cx, flags, &recording).map(|()| None);
    }
    if let Some(counts) = plan.counts
        && recording.holds_counts()?
    {
        return counts(cx, &mut recording).map(|()| None);
    }
    let options = plan.options(flags);
    if header_only {
        let reading = selection.of_any_run().start(recording, options, plan.progress_bar)?;
        return header(cx, flags, reading.session.recording()).map(|()| None);
    }
    selection.start(recording, options, plan.progress_bar).map(Some)
}

/// Starts on a recording that the caller has opened, to see what it holds.
pub fn start_opened(cx: &Context, flags: &Flags, recording: Recording, plan: Plan) -> Result<Reading> {
    selection::Selection::new(cx, flags)?.start(recording, plan.options(flags), plan.progress_bar)
}

pub fn header(cx: &Context, flags: &Flags, recording: &Recording) -> Result<()> {
    let mut text = Vec::new();
    crate::shared::header::write(&mut text, recording, flags.show_info);
    cx.print(text)
}

/// Runs the ordered driver into standard output.
pub fn print<P: Print>(cx: &Context, session: &mut Session, new_worker: impl Fn() -> P) -> Result<Vec<P>> {
    let mut out = cx.stdout()?;
    session.print(new_worker, |text| std::io::Write::write_all(&mut out, text)).map_err(stopped)
}

pub fn stopped(why: Stopped<std::io::Error>) -> Failure {
    match why {
        Stopped::Input(error) => error.into(),
        Stopped::Output(error) => failure!("{}", terminal::CANNOT_WRITE).because(error),
    }
}

/// Ends a subcommand that succeeded. Freeing a large profile piece by piece would take longer than exiting.
pub fn finish<T>(leftovers: T) -> std::process::ExitCode {
    // A fuzz target runs one subcommand after another.
    if !cfg!(fuzzing) {
        std::mem::forget(leftovers);
    }
    std::process::ExitCode::SUCCESS
}

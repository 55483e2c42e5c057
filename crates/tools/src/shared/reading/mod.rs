//! What the subcommands that read a recording share: opening it, filters, and warnings.

pub mod annotation;
mod filter;
pub mod fleet;
pub mod itrace;
mod names;
pub mod runtimes;
pub mod selection;
pub mod several;
pub mod stacks;
mod time;
pub mod traced;
pub mod warnings;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ferf_count::Replayed;
use ferf_recording::{Input, Recording};
use ferf_samples::{Filter, Options, Print, Session, Stopped, Walk};
use ferf_symbols::{Cache, Debuginfod, Search};
pub use filter::{FILTER_FLAGS, names};
pub use fleet::{INPUTS_FLAGS, Readings, start_all};
pub use names::listed;

use crate::flags::{Arguments, Flag, switch, valued};
use crate::shared::progress::Bar;
use crate::shared::terminal;
use crate::stat::text::readings;

pub const INPUT_FLAGS: &[Flag] =
    &[valued('i', "input", "file", "the recording, or - for standard input (default: perf.data)"), FORCE];

const FORCE: Flag = switch('f', "force", "read a recording that belongs to another user");

pub const STITCH: Flag = switch(
    ' ',
    "stitch-lbr",
    "guess the callers that `--call-graph lbr` has lost from each thread's sample before",
);

pub const SESSION_FLAGS: &[Flag] = &[
    switch('v', "verbose", "also say which objects have symbols"),
    switch('D', "dump-raw-trace", "print every record, as bytes and in words"),
    switch(' ', "header", "print what the recording says about itself first"),
    switch(' ', "header-only", "print only that"),
    switch('I', "show-info", "add the machine's topology to the header"),
    valued('k', "vmlinux", "file", "take the kernel's symbols from this ELF file"),
    switch(' ', "ignore-vmlinux", "do not look for the kernel's ELF file"),
    valued(' ', "kallsyms", "file", "take the kernel's symbols from this copy of /proc/kallsyms"),
    valued(' ', "symfs", "directory", "look for the recorded files under this directory"),
    switch(' ', "demangle", "demangle C++ and Rust names (the default)"),
    valued(' ', "max-stack", "n", "use only the innermost n frames of each call chain"),
    switch(' ', "inline", "show inlined functions in call chains (the default)"),
    switch(' ', "full-source-path", "give source files with their directories"),
    valued(' ', "addr2line", "path", "not run: ferf reads debug information itself"),
    switch(' ', "ns", "show times in nanoseconds"),
];

/// `-` is standard input.
pub fn input_at(path: &Path) -> Input {
    if path.as_os_str() == "-" { Input::Stdin } else { Input::Path(path.into()) }
}

pub fn input(arguments: &Arguments) -> Input {
    match arguments.path("input") {
        Some(path) => input_at(&path),
        None if terminal::is_pipe(std::io::stdin()) => Input::Stdin,
        None => Input::Path("perf.data".into()),
    }
}

const NO_INPUT_FIX: &str = "make a recording with `ferf record`, or name one with -i";

pub fn open(arguments: &Arguments) -> Result<Recording> {
    open_input(arguments, &input(arguments), NO_INPUT_FIX)
}

/// `fix` is for a file that is not there.
fn open_input(arguments: &Arguments, input: &Input, fix: &str) -> Result<Recording> {
    match Recording::open(input, arguments.on("force")) {
        Err(ferf_recording::Error::Open { path, cause }) if cause.kind() == std::io::ErrorKind::NotFound => {
            bail!("failed to open {}: {cause}\n   fix: {fix}", path.display())
        }
        opened => Ok(opened?),
    }
}

fn existing(arguments: &Arguments, flag: &'static str) -> Result<Option<PathBuf>> {
    match arguments.path(flag).map(|path| (path.metadata(), path)) {
        Some((Err(cause), path)) => bail!("--{flag} {}: {cause}", path.display()),
        found => Ok(found.map(|(_, path)| path)),
    }
}

/// Where files are looked for if no flag says.
pub fn usual_search() -> Search {
    Search { cache: Cache::of_user(), debuginfod: Debuginfod::of_user(), ..Search::default() }
}

/// Where files are looked for, from `--symfs` and `--vmlinux`.
pub fn files(arguments: &Arguments) -> Result<Search> {
    let symfs = existing(arguments, "symfs")?;
    Ok(Search {
        // `--symfs /` only vouches for this machine's files, so the user's cache stays.
        cache: (symfs.as_ref().filter(|root| *root != Path::new("/")))
            .map_or_else(Cache::of_user, |root| Some(Cache::at(root.join(".debug")))),
        symfs,
        vmlinux: existing(arguments, "vmlinux")?,
        ..usual_search()
    })
}

fn search(arguments: &Arguments) -> Result<Search> {
    Ok(Search {
        kallsyms: existing(arguments, "kallsyms")?,
        ignore_vmlinux: arguments.choice("ignore-vmlinux") == Some(true),
        // pprof opens the files that it is told of.
        full_paths: arguments.choice("full-source-path").or(arguments.choice("to-pprof")) == Some(true),
        keep_mangled: arguments.choice("demangle") == Some(false),
        trust_all: arguments.on("force"),
        ..files(arguments)?
    })
}

pub fn walk(arguments: &Arguments) -> Result<Walk> {
    let most = arguments.read("max-stack", crate::shared::values::integer)?.unwrap_or(usize::MAX);
    Ok(Walk { most, inlines: arguments.choice("inline") != Some(false), ..Walk::default() })
}

/// How a subcommand will go through the samples.
pub struct Plan {
    pub ordered: bool,
    pub symbols: bool,
    pub progress_bar: bool,
    /// List the counts of a `stat record` file, which has no samples.
    pub counts: bool,
    /// What to make of a hardware trace.
    pub itrace: Option<ferf_itrace::Options>,
}

impl Plan {
    fn options(&self, arguments: &Arguments) -> Options {
        Options {
            as_stored: arguments.choice("dump-raw-trace") == Some(true),
            ordered: self.ordered,
            symbols: self.symbols,
            itrace: self.itrace.clone(),
            ..Options::default()
        }
    }
}

/// A session whose first pass has begun, and the filter that the flags ask for.
pub struct Reading {
    pub session: Session,
    pub filter: Filter,
    pub bar: Bar,
}

fn counts(recording: &mut Recording) -> Result<()> {
    terminal::print(readings::SCRIPT_HEADER)?;
    let mut print = |replayed: Replayed| {
        let mut text = Vec::new();
        readings::script(&mut text, replayed.setup, replayed.round);
        terminal::print(text)
    };
    ferf_count::replay(recording, &mut print).map(drop)
}

/// Prints the header if that is asked for, and returns `None` if nothing else is.
pub fn start(arguments: &Arguments, plan: Plan) -> Result<Option<Reading>> {
    let (selection, mut recording) = (selection::Selection::new(arguments)?, open(arguments)?);
    let header_only = arguments.choice("header-only") == Some(true);
    if header_only && recording.layout.is_some() {
        warnings::about_flaws(&recording);
        return header(arguments, &recording).map(|()| None);
    }
    if plan.counts && recording.holds_counts()? {
        return counts(&mut recording).map(|()| None);
    }
    let options = plan.options(arguments);
    if header_only {
        let reading = selection.of_any_run().start(recording, options, plan.progress_bar)?;
        return header(arguments, reading.session.recording()).map(|()| None);
    }
    selection.start(recording, options, plan.progress_bar).map(Some)
}

pub fn header(arguments: &Arguments, recording: &Recording) -> Result<()> {
    let mut text = Vec::new();
    crate::shared::header::write(&mut text, recording, arguments.on("show-info"));
    terminal::print(text)
}

/// Runs the ordered driver into standard output.
pub fn print<P: Print>(session: &mut Session, new_worker: impl Fn() -> P) -> Result<Vec<P>> {
    let mut out = terminal::stdout()?;
    session.print(new_worker, |text| std::io::Write::write_all(&mut out, text)).map_err(stopped)
}

fn stopped(why: Stopped<std::io::Error>) -> anyhow::Error {
    match why {
        Stopped::Input(error) => error.into(),
        Stopped::Output(error) => anyhow::Error::new(error).context(terminal::CANNOT_WRITE),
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

//! The words before a subcommand's name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ferf_tools::shared::failure::{Failure, Result};

const EXEC_PATH: &str = "PERF_EXEC_PATH";

/// These flags have a value, after `=` or in the next word. Each has perf's words for its absence.
const WITH_VALUE: [(&str, &str); 4] = [
    ("--buildid-dir", "No directory given for --buildid-dir."),
    ("--debugfs-dir", "No directory given for --debugfs-dir."),
    ("--debug", "No variable specified for --debug."),
    ("--debug-file", "No path given for --debug-file."),
];

/// A `Word` is a flag with its value, or the name of the subcommand.
pub struct Word<'a> {
    pub name: String,
    pub value: Option<&'a OsStr>,
    pub rest: &'a [OsString],
}

pub fn first(words: &[OsString]) -> Result<Option<Word<'_>>> {
    let Some((first, mut rest)) = words.split_first() else { return Ok(None) };
    let bytes = first.as_bytes();
    let (name, mut value) =
        match bytes.iter().position(|&byte| byte == b'=').filter(|_| bytes.starts_with(b"--")) {
            Some(at) => (&bytes[..at], Some(OsStr::from_bytes(&bytes[at + 1..]))),
            None => (bytes, None),
        };
    let name = String::from_utf8_lossy(name).into_owned();
    if let Some((_, complaint)) = WITH_VALUE.iter().find(|(flag, _)| *flag == name) {
        if let (None, Some((next, later))) = (value, rest.split_first()) {
            (value, rest) = (Some(next.as_os_str()), later);
        }
        if value.is_none_or(OsStr::is_empty) {
            return Err(Failure::usage(*complaint));
        }
    }
    Ok(Some(Word { name, value, rest }))
}

/// Returns the variables that the leading flags stand for. They are set for the whole process, so that a ferf which
/// ferf's command starts has them too.
pub fn environment(mut words: &[OsString]) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    while let Ok(Some(word)) = first(words)
        && word.name.starts_with('-')
    {
        let variable = match word.name.as_str() {
            "--debugfs-dir" => Some(ferf_machine::DEBUGFS_VARIABLE),
            "--exec-path" => Some(EXEC_PATH),
            _ => None,
        };
        variables.extend(variable.zip(word.value.map(OsStr::to_owned)));
        words = word.rest;
    }
    variables
}

/// Returns the directory whose programs `perf-NAME` are further subcommands. It is that of ferf's own binary, unless
/// the user has chosen another.
pub fn exec_path() -> Option<PathBuf> {
    let chosen = std::env::var_os(EXEC_PATH).filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(std::env::current_exe().ok()?.parent()?.to_owned()))
}

pub fn check_debugfs(directory: &Path) -> Result<()> {
    directory.join("tracing/events").metadata().map(drop).map_err(|cause| {
        Failure::usage(format!("--debugfs-dir: cannot read {}/tracing/events", directory.display()))
            .because(cause)
            .fix("name the directory where debugfs is mounted, and run as a user who may read it")
    })
}

/// `Debug` is what the variables of `--debug` ask for.
#[derive(Default)]
pub struct Debug {
    pub verbosity: usize,
    /// These name parts of perf that ferf has no counterpart of.
    pub silent: Vec<String>,
}

/// Reads a list such as `verbose=2,perf-event-open`.
pub fn debug(list: &str) -> Result<Debug> {
    let mut debug = Debug::default();
    for item in list.split(',').map(str::trim) {
        let (name, level) = item.split_once('=').unwrap_or((item, "1"));
        let level = level.parse::<usize>().ok().filter(|level| *level <= 10);
        let level =
            level.ok_or_else(|| Failure::usage(format!("--debug {item}: expected a level from 0 to 10")))?;
        match name {
            "verbose" | "data-convert" => debug.verbosity = debug.verbosity.max(level),
            // The attrs are shown with -vv.
            "perf-event-open" => debug.verbosity = debug.verbosity.max(2 * level.min(1)),
            // Messages go there anyway.
            "stderr" => {}
            "ordered-events" | "kmaps" | "type-profile" => {
                debug.silent.extend((level > 0).then(|| name.to_owned()))
            }
            _ => {
                return Err(Failure::usage(format!("--debug has no variable `{name}`")).fix(
                    "use verbose, perf-event-open, data-convert, stderr, ordered-events, kmaps or type-profile",
                ));
            }
        }
    }
    Ok(debug)
}

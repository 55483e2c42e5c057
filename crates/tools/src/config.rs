//! `ferf config`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use ferf_config::{ConfigFile, Name, Setting};
use ferf_diagnostic::Sink;

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::text::printable;

flags! {
    struct Flags {
        list: bool = switch("-l, --list", "show the settings (the default)"),
        system: bool = switch("--system", "use only /etc/perfconfig"),
        user: bool = switch("--user", "use only ~/.perfconfig"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "config",
    summary: "Get and set the settings in ~/.perfconfig",
    action: &Run(run),
    operands: Operands::Words("[section.name[=value] ...]"),
    examples: &[
        ("List the settings", "config --list"),
        ("Leave the callers' shares out of reports", "config report.children=false"),
    ],
    uses_config: false,
    ..Command::USUAL
};

fn no_home() -> Failure {
    failure!("there is no ~/.perfconfig, because HOME is not set")
        .fix("set it, or name a file with PERF_CONFIG")
}

/// A `Request` is `name` or `name=value`.
struct Request<'a> {
    text: String,
    name: Name,
    value: Option<&'a [u8]>,
}

fn request(word: &[u8]) -> Result<Request<'_>> {
    let mut halves = word.splitn(2, |&byte| byte == b'=');
    let (text, value) =
        (String::from_utf8_lossy(halves.next().unwrap_or_default()).trim().to_owned(), halves.next());
    let wrong = |why: &str| {
        let word = String::from_utf8_lossy(word);
        failure!("The config variable {why}: {word}")
            .fix("write section.name or section.name=value, after any flags")
    };
    if value.is_some_and(<[u8]>::is_empty) {
        return Err(wrong("does not contain a value"));
    }
    Ok(Request { name: Name::new(&text).map_err(|why| wrong(&why.what))?, text, value })
}

/// Reads the files, and tells the user what is wrong in them.
pub fn read(sink: &dyn Sink, files: &[ConfigFile]) -> ferf_config::Config {
    let config = ferf_config::Config::read(files);
    config.problems.iter().for_each(|problem| sink.warn(problem));
    config
}

fn line(name: &str, setting: &Setting) -> Vec<u8> {
    [&printable(name.as_bytes())[..], b"=", &printable(&setting.value), b"\n"].concat()
}

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let only = match (flags.system, flags.user) {
        (true, true) => return Err(failure!("only one config file at a time").fix("give --user or --system")),
        (true, false) => Some(ConfigFile::system()),
        (false, true) => Some(ConfigFile::user().ok_or_else(no_home)?),
        (false, false) => None,
    };
    if flags.list && !flags.operands.is_empty() {
        return Err(usage!("-l takes no arguments").fix("leave it out to see one setting"));
    }
    let requests = flags.operands.iter().map(|word| request(word.as_bytes())).collect::<Result<Vec<_>>>()?;
    let (sets, gets): (Vec<_>, Vec<_>) = requests.into_iter().partition(|request| request.value.is_some());
    let values: Vec<_> = sets.into_iter().filter_map(|set| Some((set.name, set.value?))).collect();
    if !values.is_empty() {
        let usual = ConfigFile::named().or_else(ConfigFile::user);
        only.as_ref().or(usual.as_ref()).ok_or_else(no_home)?.set(&values)?;
    }
    let config = read(cx, &only.map_or_else(ConfigFile::in_force, |file| vec![file]));
    let text: Vec<u8> = if flags.operands.is_empty() {
        config.settings.iter().flat_map(|setting| line(&setting.name, setting)).collect()
    } else {
        gets.iter().filter_map(|get| Some(line(&get.text, config.get(&get.text)?))).flatten().collect()
    };
    cx.end_with(text)
}

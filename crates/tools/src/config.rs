//! `ferf config`.

use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use ferf_config::{ConfigFile, Name, Setting};

use crate::flags::{Arguments, Command, Operands, switch};
use crate::shared::failure::usage;
use crate::shared::text::printable;
use crate::shared::{config, terminal};

pub const COMMAND: Command = Command {
    name: "config",
    summary: "Get and set the settings in ~/.perfconfig",
    operands: Operands::Words("[section.name[=value] ...]"),
    flags: &[&[
        switch('l', "list", "show the settings (the default)"),
        switch(' ', "system", "use only /etc/perfconfig"),
        switch(' ', "user", "use only ~/.perfconfig"),
    ]],
    absent: "",
    run,
};

const NO_HOME: &str =
    "there is no ~/.perfconfig, because HOME is not set\n   fix: set it, or name a file with PERF_CONFIG";

/// `name` or `name=value`.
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
        anyhow!(
            "The config variable {why}: {word}\n   fix: write section.name or section.name=value, after any flags"
        )
    };
    if value.is_some_and(<[u8]>::is_empty) {
        return Err(wrong("does not contain a value"));
    }
    Ok(Request { name: Name::new(&text).map_err(|why| wrong(&why.what))?, text, value })
}

fn line(name: &str, setting: &Setting) -> Vec<u8> {
    [&printable(name.as_bytes())[..], b"=", &printable(&setting.value), b"\n"].concat()
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let only = match (arguments.on("system"), arguments.on("user")) {
        (true, true) => bail!("only one config file at a time\n   fix: give --user or --system"),
        (true, false) => Some(ConfigFile::system()),
        (false, true) => Some(ConfigFile::user().context(NO_HOME)?),
        (false, false) => None,
    };
    if arguments.on("list") && !arguments.operands.is_empty() {
        return Err(usage!("-l takes no arguments\n   fix: leave it out to see one setting"));
    }
    let requests =
        arguments.operands.iter().map(|word| request(word.as_bytes())).collect::<Result<Vec<_>>>()?;
    let (sets, gets): (Vec<_>, Vec<_>) = requests.into_iter().partition(|request| request.value.is_some());
    let values: Vec<_> = sets.into_iter().filter_map(|set| Some((set.name, set.value?))).collect();
    if !values.is_empty() {
        let usual = ConfigFile::named().or_else(ConfigFile::user);
        only.as_ref().or(usual.as_ref()).context(NO_HOME)?.set(&values)?;
    }
    let config = config::read(&only.map_or_else(ConfigFile::in_force, |file| vec![file]));
    let text: Vec<u8> = if arguments.operands.is_empty() {
        config.settings.iter().flat_map(|setting| line(&setting.name, setting)).collect()
    } else {
        gets.iter().filter_map(|get| Some(line(&get.text, config.get(&get.text)?))).flatten().collect()
    };
    terminal::end_with(text)
}

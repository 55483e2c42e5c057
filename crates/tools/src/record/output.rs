//! The flags that say where a recording goes.

use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use anyhow::Result;
use ferf_recorder::{Destination, Switching};

use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::{terminal, values};

pub fn destination(arguments: &Arguments) -> Result<Destination> {
    match arguments.path("output") {
        Some(path) if path.as_os_str().is_empty() => Err(usage!("-o needs a file's name")),
        Some(path) if path.as_os_str() != "-" => Ok(Destination::Path(path)),
        Some(_) if io::stdout().is_terminal() => {
            Err(usage!("a recording is not text\n   fix: pipe `-o -` into `ferf script`, or name a file"))
        }
        // As with perf, `record | report` needs no flag.
        None if !terminal::is_pipe(io::stdout()) => Ok(Destination::Path("perf.data".into())),
        _ => Ok(Destination::Stdout),
    }
}

/// A number up to `most`, which is 1 if it is left out.
pub fn level(text: &str, most: u32) -> Result<u32, String> {
    let level = if text.is_empty() { 1 } else { values::integer(text)? };
    if level <= most { Ok(level) } else { Err(format!("the most is {most}")) }
}

fn triggers(text: &str) -> Result<Switching, String> {
    let mut switching = Switching { on_signal: text.is_empty(), ..Switching::default() };
    for item in values::items(text) {
        // As in perf, `m` is a minute and `M` a megabyte.
        match (values::duration(item, None), values::size(item)) {
            _ if item.eq_ignore_ascii_case("signal") => switching.on_signal = true,
            (Ok(ns @ 10_000_000..), _) => switching.interval = Some(Duration::from_nanos(ns)),
            (Err(_), Ok(bytes @ 1..)) => switching.size = Some(bytes),
            _ => {
                return Err(format!(
                    "'{item}' is not `signal`, a size such as 100M, or a time of 10ms or more"
                ));
            }
        }
    }
    Ok(switching)
}

pub fn switching(arguments: &Arguments, destination: &Destination) -> Result<Option<Switching>> {
    let (switching, keep) = (
        arguments.read("switch-output", triggers)?,
        arguments.read("switch-max-files", values::integer::<usize>)?,
    );
    if keep.is_some() && switching.is_none() {
        return Err(usage!("--switch-max-files needs --switch-output"));
    }
    let switching = switching.or(arguments.on("timestamp-filename").then(Switching::default));
    if switching.is_some()
        && !destination.is_file()
        && !destination.path().metadata().is_ok_and(|status| status.file_type().is_char_device())
    {
        return Err(usage!("a pipe cannot be switched or renamed\n   fix: name a file with -o"));
    }
    Ok(switching.map(|switching| Switching { keep: keep.filter(|&keep| keep > 0), ..switching }))
}

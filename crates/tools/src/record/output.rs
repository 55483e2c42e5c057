//! The flags that say where a recording goes.

use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use ferf_events::EventSet;
use ferf_recorder::{Destination, Switching};

use super::Flags;
use crate::shared::failure::{Result, usage};
use crate::shared::terminal;

/// `output` is the value of `-o`.
pub fn destination(output: Option<PathBuf>) -> Result<Destination> {
    match output {
        Some(path) if path.as_os_str().is_empty() => Err(usage!("-o needs a file's name")),
        Some(path) if path.as_os_str() != "-" => Ok(Destination::Path(path)),
        Some(_) if io::stdout().is_terminal() => {
            Err(usage!("a recording is not text").fix("pipe `-o -` into `ferf script`, or name a file"))
        }
        // As with perf, `record | report` needs no flag.
        None if !terminal::is_pipe(io::stdout()) => Ok(Destination::Path("perf.data".into())),
        _ => Ok(Destination::Stdout),
    }
}

pub fn switching(flags: &Flags, destination: &Destination, events: EventSet) -> Result<Option<Switching>> {
    let implied = (!events.events.is_empty()).then(|| Switching { on_signal: true, ..Switching::default() });
    let (switching, keep) = (flags.switch_output.clone().or(implied), flags.switch_max_files);
    if keep.is_some() && switching.is_none() {
        return Err(usage!("--switch-max-files needs --switch-output"));
    }
    let switching = switching.or(flags.timestamp_filename.then(Switching::default));
    if switching.is_some() && flags.threads.is_some() {
        return Err(usage!("the directory of --threads cannot be switched or renamed")
            .fix("leave out --threads: ferf starts the threads that it needs anyway"));
    }
    if switching.is_some()
        && !destination.is_file()
        && !destination.path().metadata().is_ok_and(|status| status.file_type().is_char_device())
    {
        return Err(usage!("a pipe cannot be switched or renamed").fix("name a file with -o"));
    }
    Ok(switching.map(|switching| Switching { keep: keep.filter(|&keep| keep > 0), events, ..switching }))
}

//! The flags that say where a recording goes.

use std::io::{self, IsTerminal};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use ferf_buildid_cache::KcoreSource;
use ferf_diagnostic::{Diagnostic, Sink};
use ferf_events::EventSet;
use ferf_recorder::{Destination, Options, Switching};
use ferf_recording::KCORE_DIRECTORY;

use super::Flags;
use crate::shared::failure::{Describe, Result, failure, usage};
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

/// Unlike a reader, the recorder asks no server unless the flag or its setting says so.
pub fn debuginfod_urls(sink: &dyn Sink, flags: &Flags) -> Option<String> {
    let urls = match flags.debuginfod.as_deref()? {
        "off" => return None,
        "" | "system" => std::env::var("DEBUGINFOD_URLS").unwrap_or_default(),
        urls => urls.to_owned(),
    };
    if urls.trim().is_empty() {
        sink.warn(Diagnostic::new(
            "--debuginfod has no server to ask",
            "give --debuginfod=URL, or set DEBUGINFOD_URLS",
        ));
    }
    Some(urls)
}

fn kcore() -> Result<KcoreSource> {
    KcoreSource::open(Path::new("/proc/kcore")).map_err(|cause| {
        failure!("cannot copy the kernel's code")
            .because(cause)
            .fix("run as root on a kernel with CONFIG_PROC_KCORE, or leave out --kcore")
    })
}

/// Finds out before recording whether the copy can be made afterwards.
pub fn check_kcore(options: &Options) -> Result<()> {
    if !options.destination.is_file() || options.switching.is_some() {
        return Err(usage!("--kcore writes a directory, which cannot be piped, switched or renamed")
            .fix("name it with -o"));
    }
    kcore().map(drop)
}

pub fn copy_kcore(recording: &Path) -> Result<()> {
    let (source, directory) = (kcore()?, recording.join(KCORE_DIRECTORY));
    std::fs::create_dir(&directory)
        .and_then(|()| source.copy_to(&directory))
        .describe(format!("cannot write {}", directory.display()))
}

//! Making the recording, by way of `record`.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use ferf_capture::Signals;
use ferf_recorder::End;
use ferf_recording::{Input, Recording};

use super::flags::{RECORDING, SHARED};
use crate::flags::{Arguments, Flag, Given};
use crate::record;
use crate::shared::failure::usage;
use crate::shared::outputs;

fn is_among(table: &[Flag], given: &Given) -> bool {
    table.iter().any(|flag| flag.long == given.flag.long)
}

/// Whether the flags name something to record, and not a recording.
pub fn is_asked_for(arguments: &Arguments) -> Result<bool> {
    if let Some(first) = arguments.operands.first().map(Path::new) {
        let fix = match first.extension().and_then(|ending| ending.to_str()) {
            Some("html" | "svg" | "folded") => Some("name the output with -o"),
            _ => ferf_recording::is_recording(first).then_some("name a recording with -i"),
        };
        if let Some(fix) = fix {
            return Err(usage!("'{}' is not a command to run\n   fix: {fix}", first.display()));
        }
        if arguments.on("input") {
            return Err(usage!("-i and a command exclude each other\n   fix: give only one of them"));
        }
        return Ok(true);
    }
    if !arguments.on("input")
        && ["all-cpus", "cpu", "pid", "tid", "uid"].iter().any(|flag| arguments.on(flag))
    {
        return Ok(true);
    }
    let idle = |given: &&Given| {
        given.flag.long == "keep" || (is_among(RECORDING, given) && given.flag.short != Some('g'))
    };
    match arguments.in_force().find(idle).map(|given| given.flag.long) {
        Some(long) => Err(usage!(
            "--{long} is for recording, and there is nothing to record\n   fix: {}",
            if long == "count" {
                "choose commands with --comms"
            } else {
                "give a command, -p or -a in place of -i"
            }
        )),
        None => Ok(false),
    }
}

/// `record`'s arguments for whole stacks. The user's flags come later, and so override that.
fn for_record(arguments: &Arguments, path: PathBuf) -> Result<Arguments> {
    let first = ["--call-graph=unwind".into(), "--output".into(), path.into(), "--".into()];
    let words: Vec<OsString> = first.into_iter().chain(arguments.operands.iter().cloned()).collect();
    let mut own = arguments.handed_to(&record::COMMAND, &words, &[RECORDING, SHARED])?;
    crate::shared::config::apply(record::COMMAND.name, &mut own);
    Ok(own)
}

/// Call it before starting any thread. There is no recording if the recorder has failed and said why.
pub fn make(arguments: &Arguments) -> Result<(Option<Recording>, End)> {
    // Without a name, nothing is left behind however ferf ends.
    let nameless;
    let path = match arguments.path("keep") {
        Some(path)
            if path.as_os_str().is_empty()
                || path == Path::new("-")
                || path.metadata().is_ok_and(|status| !status.is_file()) =>
        {
            return Err(usage!("--keep needs the name of a regular file"));
        }
        Some(path) => {
            // The base of --diff can be the file that an earlier recording would replace as `.old`.
            let checked = ferf_output::check_backup(&path, &outputs::inputs(arguments));
            checked.map_err(|cause| outputs::not_created(&path, "--keep", cause))?;
            path
        }
        None => {
            nameless = tempfile::tempfile().map_err(|cause| {
                anyhow!(
                    "cannot record into {}: {}\n   fix: set TMPDIR, or name a file with --keep",
                    std::env::temp_dir().display(),
                    cause.kind()
                )
            })?;
            format!("/proc/self/fd/{}", nameless.as_raw_fd()).into()
        }
    };
    let own = for_record(arguments, path.clone())?;
    let (_, end) = record::record(&own, record::options(&own)?, &mut |_| {}).map_err(|error| match error
        .downcast_ref()
    {
        Some(ferf_recorder::Error::Create { path, cause }) => {
            anyhow!("cannot create {}: {cause}\n   fix: name another file with --keep", path.display())
        }
        _ => error,
    })?;
    Signals::let_through().context("cannot restore the handling of signals")?;
    let recording = (end != End::Failed).then(|| Recording::open(&Input::Path(path), true));
    Ok((recording.transpose()?, end))
}

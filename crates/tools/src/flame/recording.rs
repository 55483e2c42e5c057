//! Making the recording, by way of `record`.

use std::path::Path;

use ferf_capture::Signals;
use ferf_recorder::{Destination, End, Notice};
use ferf_recording::{Input, Recording};

use super::Flags;
use crate::record;
use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result, failure, usage};
use crate::shared::flags::Mode;
use crate::shared::outputs;

/// Returns whether the flags name something to record, and not a recording.
pub fn is_asked_for(flags: &Flags) -> Result<bool> {
    let watch = &flags.record.watch;
    if let Some(first) = watch.command.first().map(Path::new) {
        let fix = match first.extension().and_then(|ending| ending.to_str()) {
            Some("html" | "svg" | "folded") => Some("name the output with -o"),
            _ => ferf_recording::is_recording(first).then_some("name a recording with -i"),
        };
        if let Some(fix) = fix {
            return Err(usage!("'{}' is not a command to run", first.display()).fix(fix));
        }
        if !flags.reading.input.is_empty() {
            return Err(usage!("-i and a command exclude each other").fix("give only one of them"));
        }
        return Ok(true);
    }
    if flags.reading.input.is_empty()
        && (watch.all_cpus
            || watch.cpu.is_some()
            || watch.pid.is_some()
            || watch.tid.is_some()
            || watch.uid.is_some())
    {
        return Ok(true);
    }
    match flags.given.only_for(Mode::Live) {
        Some(long) => {
            Err(usage!("--{long} is for recording, and there is nothing to record").fix(if long == "count" {
                "choose commands with --comms"
            } else {
                "give a command, -p or -a in place of -i"
            }))
        }
        None => Ok(false),
    }
}

/// There is no recording if the recorder has failed and said why. `hear` follows the recorder.
pub fn make(cx: &Context, flags: &Flags, hear: &mut dyn FnMut(&Notice)) -> Result<(Option<Recording>, End)> {
    let directory = std::env::temp_dir();
    // Without a name, nothing is left behind however ferf ends.
    let (destination, nameless) = match flags.keep.clone() {
        Some(path)
            if path.as_os_str().is_empty()
                || path == Path::new("-")
                || path.metadata().is_ok_and(|status| !status.is_file()) =>
        {
            return Err(usage!("--keep needs the name of a regular file"));
        }
        Some(path) => {
            // The base of --diff can be the file that an earlier recording would replace as `.old`.
            ferf_output::check_backup(&path, &flags.inputs())
                .map_err(|cause| outputs::not_created(&path, "--keep", cause))?;
            (Destination::Path(path), None)
        }
        None => {
            let (written, read) =
                tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file))).map_err(|cause| {
                    failure!("cannot record into {}: {}", directory.display(), cause.kind())
                        .fix("set TMPDIR, or name a file with --keep")
                })?;
            (Destination::already_open(written, directory.join("a temporary file")), Some(read))
        }
    };
    let path = destination.path().to_owned();
    let options = ferf_recorder::Options {
        destination,
        ..record::options(cx, cx, &flags.for_recording(path.clone()))?
    };
    let (_, end) = record::record(cx, &flags.record, options, hear).map_err(|error| match error {
        ferf_recorder::Error::Create { path, cause } => outputs::not_created(&path, "--keep", cause),
        _ => error.into(),
    })?;
    Signals::let_through().describe("cannot restore the handling of signals")?;
    let recording = (end != End::Failed).then(|| match nameless {
        Some(file) => Recording::of_file(file, &path),
        None => Recording::open(&Input::Path(path), true),
    });
    Ok((recording.transpose()?, end))
}

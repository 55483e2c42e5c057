//! `ferf archive`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ferf_buildid_cache::Bundle;
use ferf_diagnostic::diagnostic;
use ferf_output::{Access, Inputs, Output, with_suffix};
use ferf_recording::{Input, Recording};
use ferf_samples::{Build, Options, Session};

use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::{Failure, Result, failure, usage};
use crate::shared::flags::Operands;
use crate::shared::flags::prelude::*;
use crate::shared::reading::warnings;
use crate::shared::text::shown;

flags! {
    struct Flags {
        force: bool = switch("-f, --force", "read a recording that belongs to another user"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "archive",
    summary: "Pack the files that a recording needs on another machine",
    action: &Run(run),
    operands: Operands::Words("[<recording>]"),
    examples: &[("Pack the files that perf.data needs, for another machine", "archive")],
    absent: "all unpack exclude-buildids",
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let path: PathBuf = match &flags.operands[..] {
        [] => "perf.data".into(),
        // Without the slash that a shell puts after a directory.
        [path] if path != "-" => Path::new(path).components().collect(),
        _ => return Err(usage!("`archive` takes the name of one recording, after any flags")),
    };
    // Whatever goes wrong, perf's status is 1.
    archive(cx, &path, flags.force).map_err(|failure| failure.with_status(1))
}

fn needed(cx: &Context, path: &Path, force: bool) -> Result<Vec<Build>> {
    let recording = match Recording::open(&Input::Path(path.into()), force) {
        Err(error @ ferf_recording::Error::Open { .. }) => {
            return Err(Failure::from(error).fix("name a recording: `ferf archive FILE`"));
        }
        opened => opened?,
    };
    let mut session = Session::start(recording, Options::default())?;
    let builds = session.builds_needed()?;
    warnings::about_the_file(cx, &session);
    Ok(builds)
}

fn archive(cx: &Context, path: &Path, force: bool) -> Result<ExitCode> {
    let builds = needed(cx, path, force)?;
    if builds.iter().all(|build| build.id.is_none()) {
        cx.print("perf archive: no build-ids found\n")?;
        return Err(failure!("no sample lies in a file with a build id")
            .fix("record for longer and without -B, and link with -Wl,--build-id"));
    }
    let (cache, mut bundle) = (&cx.cache, Bundle::default());
    for Build { id, path } in &builds {
        let name = shown(path);
        match *id {
            None => cx.warn(
                diagnostic!("{name} is left out: it has no build id")
                    .fix("copy it to the same path on the other machine, and read with `--symfs /` there"),
            ),
            Some(id) if !bundle.add(cache.as_ref(), id, path).map_err(|cause| failure!("{cause}"))? => cx
                .warn(
                    diagnostic!("{name} is left out: its build {id} is neither in the cache nor in place")
                        .fix("store that build with `ferf buildid-cache -a FILE`"),
                ),
            Some(_) => {}
        }
    }
    if bundle.is_empty() {
        return Err(
            failure!("none of the recording's files is here").fix("run `ferf archive` where it was recorded")
        );
    }
    let target = with_suffix(path, ".tar.bz2");
    let name = shown(target.as_os_str().as_encoded_bytes());
    let output = Output::new(&target, Access::Private, &Inputs::default());
    output.and_then(|output| output.write_whole(|file| bundle.write(file))).map_err(|cause| {
        failure!("cannot write {name}")
            .because(cause)
            .fix("move the recording to another directory, which is writable and has room")
    })?;
    let name = shlex::try_quote(&name).unwrap_or_default();
    cx.print(format!(
        "Now please run:\n\n$ tar xvf {name} -C ~/.debug\n\nwherever you need to run 'perf report' on.\n"
    ))?;
    Ok(ExitCode::SUCCESS)
}

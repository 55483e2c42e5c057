//! `ferf archive`.

mod unpack;
mod whole;

use std::ffi::OsString;
use std::fs::File;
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
        all: bool = switch("--all", "pack the recording too, into perf.all-HOST-TIME.tar.bz2"),
        exclude_buildids: Option<PathBuf> =
            raw("--exclude-buildids <file>", "leave out the builds that this file lists, one on each line"),
        unpack: bool = switch("--unpack", "unpack an archive (default: the only perf*.tar.bz2 here)"),
        force: bool =
            switch("-f, --force", "read a recording that belongs to another user; with --unpack, replace files"),
        operands: Vec<OsString> = operands(),
    }
}

pub const COMMAND: Command = Command {
    name: "archive",
    summary: "Pack the files that a recording needs on another machine",
    action: &Run(run),
    operands: Operands::AmongFlags("[<recording> | --unpack [<archive>]]"),
    examples: &[
        ("Pack the files that perf.data needs, for another machine", "archive"),
        ("Put them into the cache there", "archive --unpack"),
    ],
    ..Command::USUAL
};

fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let path: Option<PathBuf> = match &flags.operands[..] {
        [] => None,
        // Without the slash that a shell puts after a directory.
        [path] if path != "-" => Some(Path::new(path).components().collect()),
        _ => {
            return Err(usage!("`archive` takes the name of one recording, or with --unpack of one archive"));
        }
    };
    if flags.unpack && (flags.all || flags.exclude_buildids.is_some()) {
        return Err(usage!("--unpack takes no --all or --exclude-buildids").fix("give those when you pack"));
    }
    let outcome = match flags.unpack {
        true => unpack::run(cx, path, flags.force),
        false => archive(cx, &path.unwrap_or("perf.data".into()), flags),
    };
    // Whatever goes wrong, perf's status is 1.
    outcome.map_err(|failure| failure.with_status(1))
}

/// Drops the builds that a line of `list` names: by its id, or by a part of its line in `buildid-list`.
fn exclude(builds: &mut Vec<Build>, list: &Path) -> Result<()> {
    let text = std::fs::read(list).map_err(|cause| {
        failure!("cannot read {}", list.display())
            .because(cause)
            .fix("make such a list with `ferf buildid-list`")
    })?;
    let text = String::from_utf8_lossy(&text);
    let lines: Vec<&str> =
        text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    builds.retain(|build| {
        let Some(id) = build.id.map(|id| id.to_string()) else { return true };
        let own = format!("{id} {}", String::from_utf8_lossy(&build.path));
        let starts_with_id =
            |line: &str| line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case(&id));
        !lines.iter().any(|line| own.contains(line) || starts_with_id(line))
    });
    Ok(())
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

fn archive(cx: &Context, path: &Path, flags: &Flags) -> Result<ExitCode> {
    let mut builds = needed(cx, path, flags.force)?;
    if builds.iter().all(|build| build.id.is_none()) {
        cx.print("perf archive: no build-ids found\n")?;
        return Err(failure!("no sample lies in a file with a build id")
            .fix("record for longer and without -B, and link with -Wl,--build-id"));
    }
    if let Some(list) = &flags.exclude_buildids {
        exclude(&mut builds, list)?;
        if builds.iter().all(|build| build.id.is_none()) {
            cx.print("perf archive: no build-ids found after applying exclude-buildids file\n")?;
            return Err(failure!("{} lists every build", list.display()).fix("copy only the recording"));
        }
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
    let target = if flags.all { whole::name() } else { with_suffix(path, ".tar.bz2") };
    let name = shown(target.as_os_str().as_encoded_bytes());
    let write =
        |file: &mut File| if flags.all { whole::write(file, path, &bundle) } else { bundle.write(file) };
    let output = Output::new(&target, Access::Private, &Inputs::default());
    output.and_then(|output| output.write_whole(write)).map_err(|cause| {
        failure!("cannot write {name}")
            .because(cause)
            .fix("work in another directory, which is writable and has room")
    })?;
    // The archive needs no name where `--unpack` finds it by itself.
    let is_found = unpack::candidates() == [target];
    let operand =
        if is_found { String::new() } else { format!(" {}", shlex::try_quote(&name).unwrap_or_default()) };
    cx.end_with(format!(
        "Now please run:\n\n$ {} archive --unpack{operand}\n\n\
         or unpack the tar manually wherever you need to run 'perf report' on.\n",
        cx.program
    ))
}

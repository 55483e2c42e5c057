//! `ferf archive`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use ferf_output::{Access, Inputs, Output, with_suffix};
use ferf_recording::{Input, Recording};
use ferf_samples::{Build, Options, Session};
use ferf_symbols::{Bundle, Cache};

use crate::flags::{Arguments, Command, Operands, switch};
use crate::shared::failure::{self, usage};
use crate::shared::reading::warnings;
use crate::shared::terminal;
use crate::shared::text::shown;

pub const COMMAND: Command = Command {
    name: "archive",
    summary: "Pack the files that a recording needs on another machine",
    operands: Operands::Words("[<recording>]"),
    flags: &[&[switch('f', "force", "read a recording that belongs to another user")]],
    absent: "all unpack exclude-buildids",
    run,
};

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let path: PathBuf = match &arguments.operands[..] {
        [] => "perf.data".into(),
        // Without the slash that a shell puts after a directory.
        [path] if path != "-" => Path::new(path).components().collect(),
        _ => return Err(usage!("`archive` takes the name of one recording, after any flags")),
    };
    // Whatever goes wrong, perf's status is 1.
    archive(&path, arguments.on("force")).or_else(|error| {
        failure::report(&error);
        Ok(ExitCode::FAILURE)
    })
}

fn needed(path: &Path, force: bool) -> Result<Vec<Build>> {
    let recording = match Recording::open(&Input::Path(path.into()), force) {
        Err(error @ ferf_recording::Error::Open { .. }) => {
            bail!("{error}\n   fix: name a recording: `ferf archive FILE`")
        }
        opened => opened?,
    };
    let mut session = Session::start(recording, Options::default())?;
    let builds = session.builds_needed()?;
    warnings::about_the_file(&session);
    Ok(builds)
}

fn archive(path: &Path, force: bool) -> Result<ExitCode> {
    let builds = needed(path, force)?;
    if builds.iter().all(|build| build.id.is_none()) {
        terminal::print("perf archive: no build-ids found\n")?;
        bail!(
            "no sample lies in a file with a build id\n   fix: record for longer and without -B, and link with -Wl,--build-id"
        );
    }
    let (cache, mut bundle) = (Cache::of_user(), Bundle::default());
    for Build { id, path } in &builds {
        let name = shown(path);
        match *id {
            None => terminal::warn(format!(
                "{name} is left out: it has no build id\n   fix: copy it to the same path on the other machine, and read with `--symfs /` there"
            )),
            Some(id) if !bundle.add(cache.as_ref(), id, path)? => terminal::warn(format!(
                "{name} is left out: its build {id} is neither in the cache nor in place\n   fix: store that build with `ferf buildid-cache -a FILE`"
            )),
            Some(_) => {}
        }
    }
    if bundle.is_empty() {
        bail!("none of the recording's files is here\n   fix: run `ferf archive` where it was recorded");
    }
    let target = with_suffix(path, ".tar.bz2");
    let name = shown(target.as_os_str().as_encoded_bytes());
    let output = Output::new(&target, Access::Private, &Inputs::default());
    output.and_then(|output| output.write_whole(|file| bundle.write(file))).map_err(|cause| {
        anyhow!("cannot write {name}: {cause}\n   fix: move the recording to another directory, which is writable and has room")
    })?;
    let name = shlex::try_quote(&name).unwrap_or_default();
    terminal::print(format!(
        "Now please run:\n\n$ tar xvf {name} -C ~/.debug\n\nwherever you need to run 'perf report' on.\n"
    ))?;
    Ok(ExitCode::SUCCESS)
}

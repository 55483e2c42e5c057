//! `ferf buildid-list`.

pub mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ferf_recording::feature::id;
use ferf_recording::{Input, Metadata, Recording};
use ferf_samples::{Build, Options, Session};

use crate::buildid_list::text as builds;
use crate::flags::{Arguments, Command, Operands, switch};
use crate::kallsyms::{SHOW_ADDRESSES, running_kernel};
use crate::shared::reading::{self, warnings};
use crate::shared::terminal;
use crate::shared::text::shown;

pub const COMMAND: Command = Command {
    name: "buildid-list",
    summary: "List the build ids of a recording, an ELF file or the kernel",
    operands: Operands::None,
    flags: &[
        reading::INPUT_FLAGS,
        &[
            switch('H', "with-hits", "only the files that samples and their call chains lie in"),
            switch('k', "kernel", "the running kernel's build id"),
            switch('m', "kernel-maps", "the build ids and addresses of the running kernel and its modules"),
            switch('v', "verbose", "also say which ids the header and the build-id records hold"),
        ],
    ],
    absent: "",
    run,
};

/// A FIFO is left unread: what was taken from it would be missing from the recording.
fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn tell(metadata: &Metadata, verbose: bool) {
    for entry in metadata.build_ids.iter().filter(|_| verbose) {
        let (path, size) = (shown(&entry.path), entry.id.as_bytes().len());
        terminal::say(format!("build id event received for {path}: {} [{size}]", entry.id));
    }
}

/// Every build of a recording, or those with hits. Most files need no more reading than their header.
pub fn builds_of(recording: Recording, hits: bool, verbose: bool) -> Result<Vec<Build>> {
    if let Some(builds) = Build::all_in_header(&recording).filter(|_| !hits) {
        warnings::about_flaws(&recording);
        tell(&recording.metadata, verbose);
        return Ok(builds);
    }
    let mut session = Session::start(recording, Options::default())?;
    let builds = if hits { session.builds_hit()? } else { session.builds()? };
    warnings::about_the_file(&session);
    tell(&session.recording().metadata, verbose);
    Ok(builds)
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    let mut text = Vec::new();
    if arguments.on("kernel") {
        let id = ferf_symbols::running_kernel_build_id()
            .context("/sys/kernel/notes is missing, or holds no build id\n   fix: mount /sys")?;
        text = format!("{id}\n").into_bytes();
    } else if arguments.on("kernel-maps") {
        let kernel = running_kernel()?;
        if let Err(why) = kernel.check_visible() {
            terminal::warn(format!("{why}\n   fix: {SHOW_ADDRESSES}"));
        }
        builds::images(&mut text, &kernel.images);
    } else if let Input::Path(path) = reading::input(arguments)
        && is_elf(&path)
    {
        let id = ferf_symbols::build_id(&path).with_context(|| {
            format!(
                "{} is an ELF file without a build id\n   fix: link it with -Wl,--build-id",
                path.display()
            )
        })?;
        text = format!("{id}\n").into_bytes();
    } else {
        let recording = reading::open(arguments)?;
        // As in perf, a recording without a list of its own shows what was hit.
        let listed = recording.layout.is_some() && recording.metadata.features.contains_key(&id::BUILD_ID);
        let hits = arguments.on("with-hits") || !listed;
        builds::builds(&mut text, &builds_of(recording, hits, arguments.on("verbose"))?);
    }
    terminal::end_with(text)
}

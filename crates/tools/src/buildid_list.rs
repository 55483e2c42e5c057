//! `ferf buildid-list`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::feature::id;
use ferf_recording::{Input, Metadata, Recording};
use ferf_samples::{Build, Options, Session};

use crate::kallsyms::{SHOW_ADDRESSES, running_kernel};
use crate::shared::builds;
use crate::shared::command::{Command, Context, Run};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;
use crate::shared::reading::{self, warnings};
use crate::shared::text::shown;

flags! {
    pub struct Flags {
        reading: reading::Flags = reading::one_input()
            + pick_as("-v, --verbose", "also say which ids the header and the build-id records hold"),
        with_hits: bool =
            switch("-H, --with-hits", "only the files that samples and their call chains lie in"),
        kernel: bool = switch("-k, --kernel", "the running kernel's build id"),
        kernel_maps: bool =
            switch("-m, --kernel-maps", "the build ids and addresses of the running kernel and its modules"),
    }
}

pub const COMMAND: Command = Command {
    name: "buildid-list",
    summary: "List the build ids of a recording, an ELF file or the kernel",
    action: &Run(run),
    examples: &[
        ("List the builds that have samples", "buildid-list --with-hits"),
        ("Print the running kernel's build id", "buildid-list --kernel"),
    ],
    paged: true,
    ..Command::USUAL
};

/// A FIFO is left unread: what was taken from it would be missing from the recording.
fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn tell(cx: &Context, metadata: &Metadata, verbose: bool) {
    for entry in metadata.build_ids.iter().filter(|_| verbose) {
        let (path, size) = (shown(&entry.path), entry.id.as_bytes().len());
        cx.say(format!("build id event received for {path}: {} [{size}]", entry.id));
    }
}

/// Returns every build of a recording, or those with hits. Most files need no more reading than their header.
pub fn builds_of(cx: &Context, recording: Recording, hits: bool, verbose: bool) -> Result<Vec<Build>> {
    if let Some(builds) = Build::all_in_header(&recording).filter(|_| !hits) {
        warnings::about_flaws(cx, &recording);
        tell(cx, &recording.metadata, verbose);
        return Ok(builds);
    }
    let mut session = Session::start(recording, Options::default())?;
    let builds = if hits { session.builds_hit()? } else { session.builds()? };
    warnings::about_the_file(cx, &session);
    tell(cx, &session.recording().metadata, verbose);
    Ok(builds)
}

pub fn run(cx: &Context, flags: &Flags) -> Result<ExitCode> {
    let mut text = Vec::new();
    if flags.kernel {
        let id = ferf_kallsyms::running_kernel_build_id()
            .ok_or(Diagnostic::new("/sys/kernel/notes is missing, or holds no build id", "mount /sys"))?;
        text = format!("{id}\n").into_bytes();
    } else if flags.kernel_maps {
        let kernel = running_kernel()?;
        if let Err(why) = kernel.check_visible() {
            cx.warn(diagnostic!("{why}").fix(SHOW_ADDRESSES));
        }
        builds::images(&mut text, &kernel.images);
    } else if let Input::Path(path) = flags.reading.input()
        && is_elf(&path)
    {
        let id = ferf_elf::build_id(&path).ok_or_else(|| {
            diagnostic!("{} is an ELF file without a build id", path.display())
                .fix("link it with -Wl,--build-id")
        })?;
        text = format!("{id}\n").into_bytes();
    } else {
        let recording = reading::open(&flags.reading)?;
        // As in perf, a recording without a list of its own shows what was hit.
        let listed = recording.layout.is_some() && recording.metadata.features.contains_key(&id::BUILD_ID);
        let hits = flags.with_hits || !listed;
        builds::builds(&mut text, &builds_of(cx, recording, hits, flags.reading.verbose)?);
    }
    cx.end_with(text)
}

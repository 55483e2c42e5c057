//! Keeping a recording's files in the build-id cache, under its cap.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use ferf_samples::Session;
use ferf_symbols::{Cache, Intake, IntakeReport, LeftOut, LiveKallsyms, Object};
use indicatif::BinaryBytes;

use crate::shared::terminal;

pub const CAP_SETTING: &str = "buildid.max-size";
const DEFAULT_CAP: u64 = 4 << 30;

#[derive(Clone, Copy)]
struct Policy {
    cap: u64,
    quiet: bool,
}

static POLICY: OnceLock<Policy> = OnceLock::new();

pub fn configure(cap: Option<u64>, quiet: bool) {
    let _ = POLICY.set(Policy { cap: cap.unwrap_or(DEFAULT_CAP), quiet });
}

fn policy() -> Policy {
    POLICY.get().copied().unwrap_or(Policy { cap: DEFAULT_CAP, quiet: false })
}

/// Keeps the objects of the `recording`, if the user has a cache.
pub fn store<'a>(
    mut objects: impl Iterator<Item = &'a Object>,
    recording: &Path,
    kallsyms: Arc<LiveKallsyms>,
) -> Result<()> {
    let Some(mut intake) = Cache::of_user().map(|cache| Intake::new(cache, policy().cap, kallsyms)) else {
        return Ok(());
    };
    let added = objects.try_for_each(|object| {
        let path = String::from_utf8_lossy(&object.path);
        intake.add(object).with_context(|| format!("cannot keep {path} in {}", intake.root().display()))
    });
    added.and(finish(intake, recording))
}

/// Tells the cache that a recording which has just been read is in use, so that it keeps that recording's files.
pub fn note_reading(session: &Session) {
    let (scene, recording) = (session.scene(), session.recording());
    if let Some(cache) =
        scene.search().cache.as_ref().filter(|_| recording.size.is_some() && scene.search().symfs.is_none())
    {
        // A cache that cannot be written evicts nothing either.
        let _ = cache.note_reading(
            &recording.path,
            scene.objects().filter(|object| object.is_loaded()).filter_map(|object| object.build_id),
        );
    }
}

/// Brings the cache back under its cap, and says what there was no room for.
fn finish(intake: Intake, recording: &Path) -> Result<()> {
    let (root, Policy { cap, quiet }) = (intake.root().display().to_string(), policy());
    let IntakeReport { left_out, pinning } =
        intake.finish(recording).with_context(|| format!("cannot keep {root} under its cap"))?;
    if let ([first, others @ ..], false) = (&pinning[..], quiet) {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more recordings", others.len()) };
        terminal::warn(format!(
            "{root} stays above its cap of {}, because it has the only copies of the files of {}{others}\n   \
             fix: delete the recordings that you no longer need, or raise the cap with `ferf config {CAP_SETTING}=SIZE`",
            BinaryBytes(cap),
            crate::shared::text::shown(first.as_os_str().as_encoded_bytes()),
        ));
    }
    let line = |LeftOut { path, bytes, debug }: &LeftOut| {
        let (what, path) =
            (if *debug { "the debug file of " } else { "" }, path.as_os_str().as_encoded_bytes());
        let why = if *bytes > cap { "it is larger than" } else { "the recording's other files fill" };
        let (path, bytes, cap) = (crate::shared::text::shown(path), BinaryBytes(*bytes), BinaryBytes(cap));
        format!("{what}{path} ({bytes}) is not kept in {root}: {why} the cap of {cap}")
    };
    if !quiet && !left_out.is_empty() {
        left_out.iter().map(line).for_each(terminal::warn);
        terminal::say(format!(
            "   fix: raise the cap with `ferf config {CAP_SETTING}=SIZE`, or keep a file with `ferf buildid-cache -a FILE`"
        ));
    }
    Ok(())
}

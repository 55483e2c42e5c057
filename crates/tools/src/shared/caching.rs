//! Keeping a recording's files in the build-id cache, under its cap.

use std::path::Path;
use std::sync::Arc;

use ferf_buildid_cache::{Intake, IntakeReport, LeftOut};
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_samples::Session;
use ferf_symbols::{Cache, LiveKallsyms, Object};
use indicatif::BinaryBytes;

use crate::shared::command::Context;
use crate::shared::failure::{Describe, Result};
use crate::shared::values;

const CAP_SETTING: &str = "buildid.max-size";
const DEFAULT_CAP: u64 = 4 << 30;

/// Returns how many bytes the cache may hold.
pub fn cap(cx: &Context) -> u64 {
    let parse = |text: &str| match text.eq_ignore_ascii_case("unlimited") {
        true => Ok(u64::MAX),
        false => values::size(text).map_err(|why| diagnostic!("{why}, or `unlimited`")),
    };
    cx.setting(CAP_SETTING, parse).unwrap_or(DEFAULT_CAP)
}

/// Keeps the objects of the `recording`, if the user has a cache.
pub fn store<'a>(
    cache: Option<Cache>,
    cap: u64,
    sink: &dyn Sink,
    mut objects: impl Iterator<Item = &'a Object>,
    recording: &Path,
    kallsyms: Arc<LiveKallsyms>,
) -> Result<()> {
    let Some(mut intake) = cache.map(|cache| Intake::new(cache, cap, kallsyms)) else {
        return Ok(());
    };
    let added = objects.try_for_each(|object| {
        let path = String::from_utf8_lossy(&object.path);
        intake.add(object).describe(format!("cannot keep {path} in {}", intake.root().display()))
    });
    added.and(finish(sink, intake, cap, recording))
}

/// Tells the cache that a recording which has just been read is in use, so that it keeps that recording's files.
pub fn note_reading(session: &Session) {
    let (resolver, recording) = (session.resolver(), session.recording());
    if let Some(cache) = resolver
        .search()
        .cache
        .as_ref()
        .filter(|_| recording.size.is_some() && resolver.search().symfs.is_none())
    {
        // A cache that cannot be written evicts nothing either.
        let _ = cache.note_reading(
            &recording.path,
            resolver.objects().filter(|object| object.is_loaded()).filter_map(|object| object.build_id),
        );
    }
}

/// Brings the cache back under its cap, and says what there was no room for.
fn finish(sink: &dyn Sink, intake: Intake, cap: u64, recording: &Path) -> Result<()> {
    let root = intake.root().display().to_string();
    let IntakeReport { left_out, pinning } =
        intake.finish(recording).describe(format!("cannot keep {root} under its cap"))?;
    if let [first, others @ ..] = &pinning[..] {
        let others =
            if others.is_empty() { String::new() } else { format!(" and {} more recordings", others.len()) };
        sink.warn(
            diagnostic!(
                "{root} stays above its cap of {}, because it has the only copies of the files of \
                 {}{others}",
                BinaryBytes(cap),
                crate::shared::text::shown(first.as_os_str().as_encoded_bytes())
            )
            .fix(format!(
                "delete the recordings that you no longer need, or raise the cap with `ferf config \
                 {CAP_SETTING}=SIZE`"
            )),
        );
    }
    let line = |LeftOut { path, bytes, debug }: &LeftOut| {
        let (what, path) =
            (if *debug { "the debug file of " } else { "" }, path.as_os_str().as_encoded_bytes());
        let why = if *bytes > cap { "it is larger than" } else { "the recording's other files fill" };
        let (path, bytes, cap) = (crate::shared::text::shown(path), BinaryBytes(*bytes), BinaryBytes(cap));
        format!("{what}{path} ({bytes}) is not kept in {root}: {why} the cap of {cap}")
    };
    let fix = format!(
        "raise the cap with `ferf config {CAP_SETTING}=SIZE`, or keep a file with `ferf buildid-cache -a FILE`"
    );
    // One fix serves all of them, so it follows the last.
    if let Some((last, others)) = left_out.split_last() {
        others.iter().for_each(|file| sink.warn(line(file)));
        sink.warn(Diagnostic::new(line(last), fix));
    }
    Ok(())
}

//! What `data convert` says when it has converted a recording.

use super::flags::Flags;
use super::formats::Converted;
use crate::shared::command::Context;
use crate::shared::reading::warnings::{self, Shown};
use ferf_diagnostic::Sink;
use ferf_samples::Session;
use std::path::Path;

pub fn warn(sink: &dyn Sink, flags: &Flags, session: &Session, converted: &Converted) {
    let (lines, verbose) = (flags.srcline, flags.reading.verbose);
    warnings::about_the_samples(
        sink,
        session,
        &Shown { unresolved: converted.unresolved.clone(), lines, verbose },
    );
    converted.warnings.iter().for_each(|warning| sink.warn(warning.clone()));
}

/// Prints perf's two closing lines.
pub fn announce(
    cx: &Context,
    inputs: &[String],
    name: &str,
    path: &Path,
    bytes: u64,
    converted: &[Converted],
) {
    let start = format!("[ {} data convert: Converted", cx.program);
    let (samples, others) =
        converted.iter().fold((0, 0), |all, each| (all.0 + each.samples, all.1 + each.others));
    let others = if others > 0 { format!(", {others} non-samples") } else { String::new() };
    cx.say(format!("{start} '{}' into {name} data '{}' ]", inputs.join("', '"), path.display()));
    cx.say(format!("{start} and wrote {:.3} MB ({samples} samples{others}) ]", bytes as f64 / 1048576.0));
}

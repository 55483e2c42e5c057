//! What a reader should know about the result that it was just given.

use ferf_abi::Kind;
use ferf_abi::attr::{field, pmu};
use ferf_diagnostic::{Diagnostic, Log, Sink, diagnostic};
use ferf_recording::Recording;
use ferf_samples::Session;

pub use super::wording::Shown;

/// Returns the warnings of `work`, so that the caller can say where they belong. Its other messages go to `sink`.
pub fn collect(sink: &dyn Sink, work: impl FnOnce(&dyn Sink)) -> Vec<Diagnostic> {
    let (warnings, others): (Vec<_>, _) =
        Log::collect(work).into_iter().partition(|message| message.level == ferf_diagnostic::Level::Warning);
    others.into_iter().for_each(|message| sink.emit(message));
    warnings.into_iter().map(|message| message.diagnostic).collect()
}

/// Warns that the recording is incomplete.
pub fn about_flaws(sink: &dyn Sink, recording: &Recording) {
    recording.flaws.iter().for_each(|flaw| sink.warn(flaw));
}

/// Warns that the recording is incomplete, or holds records that were passed over.
pub fn about_the_file(sink: &dyn Sink, session: &Session) {
    about_flaws(sink, session.recording());
    let tally = session.tally();
    let (kinds, counts): (Vec<String>, Vec<u64>) =
        tally.unknown().map(|(kind, count)| (kind.0.to_string(), count)).unzip();
    if !kinds.is_empty() {
        let count: u64 = counts.iter().sum();
        sink.warn(format!(
            "{count} unknown records (type {}) were skipped: the recording is from a later kernel or perf",
            kinds.join(", ")
        ));
    }
    if tally.orphans > 0 {
        sink.warn(format!(
            "{} samples were skipped: their id is that of no event in the recording",
            tally.orphans
        ));
    }
}

/// Warns that samples, stacks or names are missing from the result.
pub fn about_the_samples(sink: &dyn Sink, session: &Session, shown: &Shown) {
    if let count @ 1.. = session.tally().lost() {
        sink.warn(lost(count, session.tally().samples()));
    }
    about_all_but_losses(sink, session, shown);
}

/// Warns of all but losses, for a subcommand that has its own words for what a loss means.
pub fn about_all_but_losses(sink: &dyn Sink, session: &Session, shown: &Shown) {
    about_the_file(sink, session);
    let (tally, events) = (session.tally(), &session.recording().metadata.events);
    if tally.count(Kind::STAT) > 0 {
        sink.warn(Diagnostic::new("the recording holds counts", "show them with `ferf stat report`"));
    }
    if tally.count(Kind::SCHEDSTAT_CPU) > 0 {
        sink.warn(Diagnostic::new(
            "the recording holds the scheduler's counters",
            "show them with `ferf sched stats report`",
        ));
    }
    if tally.count(Kind::THROTTLE) > 0 {
        sink.warn(throttled(tally.count(Kind::THROTTLE)));
    }
    if session.leaves_out_sums() {
        sink.warn(Diagnostic::new(
            "--time leaves out the short waits, because they were summed without their times",
            "record with --wall, or with `ferf record --off-cpu` and no threshold",
        ));
    }
    // The last samples of a thread that runs on after the recording are always such.
    if tally.without_user_frames > tally.samples() / 100 {
        sink.warn(
            diagnostic!(
                "{} samples have no user frames: the kernel deferred those, and they were lost or came \
                 after the recording",
                tally.without_user_frames
            )
            .fix("record with `--call-graph fp`, without `defer`"),
        );
    }
    super::stacks::explain(sink, &session.resolver());
    let sampled = || {
        events.iter().enumerate().filter(|&(index, _)| tally.event(index).samples > 0).map(|(_, event)| event)
    };
    let undescribed = sampled().filter(|event| {
        event.attr.pmu == pmu::TRACEPOINT && event.attr.samples(field::RAW) && event.format.is_none()
    });
    if let count @ 1.. = undescribed.count() {
        sink.warn(format!(
            "the payloads of {count} tracepoints are left out: their formats are missing from the recording, or damaged"
        ));
    }
    if session.resolver().arch().is_none() && sampled().any(|event| event.attr.samples(field::STACK_USER)) {
        sink.warn(
            "user stacks from --call-graph dwarf are not unwound: ferf can do that only for x86 and arm64",
        );
    }
    super::itrace::explain(sink, session, shown.verbose);
    super::names::explain(sink, session, shown);
    crate::shared::caching::note_reading(session);
}

pub fn lost(lost: u64, kept: u64) -> Diagnostic {
    let share = 100.0 * lost as f64 / (lost as f64 + kept as f64);
    diagnostic!("{lost} samples were lost ({share:.2}%)")
        .fix("record with a larger ring (-m) or a lower rate (-F or -c)")
}

pub fn throttled(times: u64) -> Diagnostic {
    diagnostic!("the kernel throttled sampling {times} times, so some stretches have no samples")
        .fix("record at a lower rate (-F or -c), or raise kernel.perf_event_max_sample_rate")
}

/// Returns the messages as standard error would show them, for a page of the browser.
pub fn as_text(messages: &[ferf_diagnostic::Message]) -> String {
    messages.iter().map(|message| format!("{message}\n")).collect()
}

//! What `record` says while it runs, and when it ends.

use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_machine::Machine;
use ferf_recorder::{Notice, Totals};

use crate::shared::reading::{stacks, warnings};

pub fn tell(sink: &dyn Sink, notice: Notice, quiet: bool, verbose: bool) {
    match notice {
        Notice::Abandoned(error) => sink.error(error),
        Notice::Reply(text) => sink.say(text),
        _ if quiet => {}
        Notice::Opened(attr) if verbose => sink.say(crate::shared::event_list::attr_block(attr)),
        Notice::Opened(_) | Notice::Ready { .. } | Notice::Started => {}
        Notice::Fallback(fallback) => {
            let why = fallback.cause(&Machine::this()).map(|cause| format!(": {}", cause.what));
            let note = Diagnostic::from(fallback);
            sink.note(Diagnostic { what: note.what + &why.unwrap_or_default(), ..note });
        }
        Notice::RateCapped { asked, max } => {
            let cause = Machine::this().facts().explain_sample_rate(asked);
            sink.warn(cause.context(format!("sampling at {max} Hz, and not {asked} Hz")));
        }
        Notice::KernelHidden => {
            let machine = Machine::this();
            let cause =
                machine.kernel_symbols().and_then(|symbols| machine.facts().explain_kernel_symbols(symbols));
            const EFFECT: &str = "kernel samples will have no names";
            sink.warn(cause.map_or(EFFECT.into(), |cause| cause.context(EFFECT)));
        }
        Notice::Unnamed(cause) => sink.warn(
            diagnostic!("the recording is whole, but its names could not be added")
                .because(cause)
                .fix("read it before its programs change, and make room for the next one"),
        ),
        Notice::Missed(cause) => sink.warn(cause),
        Notice::TraceWithoutTimes => sink.warn(Diagnostic::new(
            "the trace has no times, so its threads cannot be told apart",
            "record with --per-thread",
        )),
        Notice::Enabled(enabled) => sink.say(if enabled { "Events enabled" } else { "Events disabled" }),
        Notice::Dumped(path) => sink.say(format!("[ perf record: Dump {} ]", path.display())),
        Notice::SizeReached(bytes) => sink
            .say(format!("[ perf record: perf size limit reached ({} KB), stopping session ]", bytes >> 10)),
    }
}

/// Writes perf's closing lines, word for word, because scripts look for them.
pub fn summarize(sink: &dyn Sink, totals: &Totals, name: &str, compressed: bool) {
    let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let ratio = totals.unpacked_bytes as f64 / totals.bytes.max(1) as f64;
    let packing = if compressed {
        format!(", compressed (original {:.3} MB, ratio is {ratio:.3})", megabytes(totals.unpacked_bytes))
    } else {
        String::new()
    };
    sink.say(format!("[ perf record: Woken up {} times to write data ]", totals.wakeups));
    if totals.lost > 0 {
        sink.warn(warnings::lost(totals.lost, totals.samples));
    }
    stacks::cuts(sink, totals.cuts, totals.stacks, totals.copied);
    if totals.throttles > 0 {
        sink.warn(warnings::throttled(totals.throttles));
    }
    let samples =
        if totals.traced.is_some() { String::new() } else { format!(" ({} samples)", totals.samples) };
    sink.say(format!(
        "[ perf record: Captured and wrote {:.3} MB {name}{samples}{packing} ]",
        megabytes(totals.bytes)
    ));
}

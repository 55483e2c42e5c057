//! What `record` says while it runs, and when it ends.

use ferf_machine::Machine;
use ferf_recorder::{Notice, Totals};

use crate::shared::reading::{stacks, warnings};
use crate::shared::terminal::{say, warn};

pub fn tell(notice: Notice, quiet: bool, verbose: bool) {
    match notice {
        Notice::Abandoned(error) => say(format!("error: {error}")),
        Notice::Reply(text) => say(text),
        _ if quiet => {}
        Notice::Opened(attr) if verbose => say(crate::shared::event_list::attr_block(attr)),
        Notice::Opened(_) | Notice::Ready { .. } | Notice::Started => {}
        Notice::Concession(concession) => {
            let why = concession.cause(&Machine::this()).map(|cause| format!(": {}", cause.what));
            say(format!("note: {concession}{}", why.unwrap_or_default()));
        }
        Notice::RateCapped { asked, most } => {
            let cause = Machine::this().facts().explain_sample_rate(asked);
            warn(format!("sampling at {most} Hz, and not {asked} Hz: {cause}"));
        }
        Notice::KernelHidden => {
            let machine = Machine::this();
            let cause =
                machine.kernel_symbols().and_then(|symbols| machine.facts().explain_kernel_symbols(symbols));
            warn(format!(
                "kernel samples will have no names{}",
                cause.map(|cause| format!(": {cause}")).unwrap_or_default()
            ));
        }
        Notice::Unnamed(cause) => warn(format!(
            "the recording is whole, but its names could not be added: {cause}\n   \
             fix: read it before its programs change, and make room for the next one"
        )),
        Notice::Missed(cause) => warn(cause.to_string()),
        Notice::TraceWithoutTimes => warn(
            "the trace has no times, so its threads cannot be told apart\n   fix: record with --per-thread",
        ),
        Notice::Enabled(enabled) => say(if enabled { "Events enabled" } else { "Events disabled" }),
        Notice::Dumped(path) => say(format!("[ perf record: Dump {} ]", path.display())),
        Notice::SizeReached(bytes) => {
            say(format!("[ perf record: perf size limit reached ({} KB), stopping session ]", bytes >> 10))
        }
    }
}

/// perf's closing lines, word for word, because scripts look for them.
pub fn summarize(totals: &Totals, name: &str, compressed: bool) {
    let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let ratio = totals.unpacked_bytes as f64 / totals.bytes.max(1) as f64;
    let packing = if compressed {
        format!(", compressed (original {:.3} MB, ratio is {ratio:.3})", megabytes(totals.unpacked_bytes))
    } else {
        String::new()
    };
    say(format!("[ perf record: Woken up {} times to write data ]", totals.wakeups));
    if totals.lost > 0 {
        warn(warnings::lost(totals.lost, totals.samples));
    }
    stacks::cuts(totals.cuts, totals.stacks, totals.copied);
    if totals.throttles > 0 {
        warn(warnings::throttled(totals.throttles));
    }
    let samples =
        if totals.traced.is_some() { String::new() } else { format!(" ({} samples)", totals.samples) };
    say(format!(
        "[ perf record: Captured and wrote {:.3} MB {name}{samples}{packing} ]",
        megabytes(totals.bytes)
    ));
}

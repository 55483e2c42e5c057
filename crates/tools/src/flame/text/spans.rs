//! The spans as `page/src/spans.js` reads them.

use ferf_abi::span::Waker;
use ferf_profile::interner::Interner;
use serde_json::{Value, json};

use super::page::number;
use crate::flame::analysis::{Graph, TrackSpan};
use crate::shared::text::shown;

/// Returns the description of the spans, and their numbers.
///
/// Each place has its state, syscall and caller. Each span then has its place, its flags and its duration, and what its
/// flags announce. Most spans start where the one before has ended, and need no start.
pub(super) fn encode(graph: &Graph) -> (Value, Vec<u8>) {
    let mut out = Vec::with_capacity(10 * graph.spans.len());
    let (mut syscalls, mut wakers) = (Interner::default(), Interner::default());
    for place in &graph.places {
        let syscall = syscalls.intern(place.syscall.as_deref().unwrap_or_default());
        for value in [place.state as u32, syscall, place.caller] {
            number(&mut out, value.into());
        }
    }
    let mut runs = Vec::new();
    for run in graph.spans.chunk_by(|a, b| (a.track, a.tid) == (b.track, b.tid)) {
        runs.push(json!([run[0].track, run[0].tid, run.len()]));
        let (mut last_start, mut last_end) = (0, 0);
        for TrackSpan { place, span, waker, .. } in run {
            let duration = span.end - span.start;
            let (is_sum, is_apart) = (span.count != 1 || span.length != duration, span.start != last_end);
            let flags =
                [is_sum, is_apart, waker.is_some(), span.is_estimate, span.began_earlier, span.ended_later];
            let flags = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
            let tid = match span.waker {
                Waker::Thread { tid: tid @ 1.., .. } => Some(tid),
                _ => None,
            };
            let values = [u64::from(*place), flags, duration]
                .into_iter()
                .chain([span.length, span.count].into_iter().filter(|_| is_sum))
                .chain(is_apart.then(|| span.start - last_start))
                .chain(waker.as_deref().map(|label| wakers.intern((label, tid)).into()));
            values.for_each(|value| number(&mut out, value));
            (last_start, last_end) = (span.start, span.end);
        }
    }
    let description = json!({
        "places": graph.places.len(),
        "runs": runs,
        "syscalls": Value::from_iter(syscalls.values.iter().map(|name: &&[u8]| shown(name))),
        "wakers": Value::from_iter(wakers.values.iter().map(|(label, tid)| json!({ "label": shown(label), "tid": tid }))),
    });
    (description, out)
}

//! What is said of a graph's spans: the time in each state, and what they cannot tell.

use ferf_abi::span::State;
use ferf_diagnostic::{Diagnostic, diagnostic};

use super::analysis::{Graph, TrackSpan};
use super::source::Source;
use super::text::duration;
use crate::shared::reading::waits::{WITHOUT_WAKERS, about_missing_stacks, has_kernel};

fn total<'a>(spans: impl Iterator<Item = &'a TrackSpan>) -> u64 {
    spans.fold(0, |sum, each| sum.saturating_add(each.span.length))
}

/// Returns the time in each state, if the first event has spans.
pub fn summary(graph: &Graph) -> Option<String> {
    let part = |state: State| {
        let time = total(graph.spans_of(0).filter(|each| each.span.state == state));
        (time > 0).then(|| format!("{} {}", duration(time), state.name()))
    };
    let parts: Vec<String> = State::ALL.into_iter().filter_map(part).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// `shown` are the events of `source` that the graph has.
pub fn warnings(graph: &Graph, source: &Source, shown: &[usize]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (number, &event) in (0..).zip(shown) {
        let spans = || graph.spans_of(number);
        let without_stack = total(spans().filter(|each| !graph.places[each.place as usize].has_stack));
        warnings.extend(about_missing_stacks(without_stack, total(spans()), has_kernel(source.events())));
        let is_blocked = |each: &TrackSpan| each.span.state == State::Blocked;
        if source.events()[event].is_wall_time() && spans().any(is_blocked) && !source.timeline.has_wakers() {
            warnings.push(
                diagnostic!("no waker was recorded, so {WITHOUT_WAKERS}").fix("record as root with --wakers"),
            );
        }
    }
    if !graph.spans.is_empty() && source.timeline.has_spans_without_times() {
        warnings.push(
            diagnostic!(
                "some waits were summed without their times, and are spread over the whole recording"
            )
            .fix("record with --wall, to choose a range of time"),
        );
    }
    warnings
}

//! Each thread's spans in one row, for the viewers that draw a thread's states along its time.
//!
//! Spans are recorded after their ends, and sums of short turns overlap. So they are held until the recording's end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use ferf_abi::attr::flag;
use ferf_abi::span::{Span, State, Waker};
use ferf_profile::spans::ThreadSpan;
use ferf_recording::Metadata;
use ferf_samples::{Resolver, ThreadSample};

/// Returns the event whose spans make a recording's timeline.
pub(super) fn span_event(metadata: &Metadata) -> Option<usize> {
    let events = &metadata.events;
    events
        .iter()
        .position(|event| event.is_wall_time())
        .or(events.iter().position(|event| event.is_off_cpu()))
}

/// Returns the span that a sample adds to its thread's row, with 0 for its stack. Beside `--off-cpu`, a sample of a
/// clock or of cycles stands for the running time since the one before.
pub(super) fn span_of(resolver: &Resolver, sample: &ThreadSample) -> Option<ThreadSpan> {
    let (events, who) = (&resolver.metadata.events, &sample.fields.who);
    let main = span_event(resolver.metadata)?;
    if sample.event == main {
        return ThreadSpan::of(resolver, sample, 0);
    }
    let clock = events.iter().position(|event| event.attr.is_clock());
    let (attr, is_off_cpu) = (&events[sample.event].attr, events[main].is_off_cpu());
    let is_cycles = attr.generic_config() == Some(0) && attr.pmu == ferf_abi::attr::pmu::HARDWARE;
    let length = match clock {
        Some(clock) if is_off_cpu && clock == sample.event => sample.fields.period,
        None if is_off_cpu && is_cycles && attr.has(flag::FREQ) => {
            1_000_000_000u64.checked_div(attr.sample_period)?
        }
        _ => return None,
    };
    let span =
        Span { is_estimate: true, ..Span::whole(State::Running, who.time.saturating_sub(length), who.time) };
    Some(ThreadSpan { pid: who.pid, tid: who.tid, stack: 0, span, syscall: None, waker_label: None })
}

pub(super) fn is_sum(span: &Span) -> bool {
    span.count > 1 || span.length < span.end - span.start
}

/// Returns the thread that ended a wait, if it is sure that it did so at the span's end.
pub(super) fn waking_thread(span: &Span) -> Option<(i32, i32)> {
    match span.waker {
        Waker::Thread { pid, tid } if tid > 0 && !(is_sum(span) || span.is_estimate || span.ended_later) => {
            Some((pid, tid))
        }
        _ => None,
    }
}

/// Returns what is not exact about a span.
pub(super) fn caveats(span: &Span) -> Option<String> {
    let all = [
        (is_sum(span), "a sum of short turns, whose places are not exact"),
        (span.is_estimate, "estimated from a sample"),
        (span.began_earlier, "began earlier"),
        (span.ended_later, "ended later"),
    ];
    let texts: Vec<&str> = all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    (!texts.is_empty()).then(|| texts.join("; "))
}

/// Returns the nanoseconds between the samples that a viewer gets for so much time. It counts only samples, so a long
/// wait needs many.
pub(super) fn step(total: u64) -> u64 {
    const MAX_SAMPLES: u64 = 2_000_000;
    (total / MAX_SAMPLES).max(1_000_000)
}

pub(super) fn total_length<'a>(spans: impl Iterator<Item = &'a ThreadSpan>) -> u64 {
    spans.map(|each| each.span.length).fold(0, u64::saturating_add)
}

/// The key is a process and a thread.
pub(super) type Rows = BTreeMap<(i32, i32), Vec<ThreadSpan>>;

/// A `Piece` is a place in a row, which belongs to the span with this index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Piece {
    pub span: usize,
    pub start: u64,
    pub end: u64,
}

/// Sorts one thread's spans, and returns pieces in time order that do not overlap and have each span's whole length. A
/// single turn keeps its place. Sums fill the time between those, and the one that ends first goes first.
pub(super) fn lay_out(spans: &mut [ThreadSpan]) -> Vec<Piece> {
    spans.sort_by_key(|each| each.span.start);
    let (mut pieces, mut begun, mut next, mut time) = (Vec::<Piece>::new(), BinaryHeap::new(), 0, 0u64);
    loop {
        while let Some(ThreadSpan { span, .. }) = spans.get(next).filter(|each| each.span.start <= time) {
            let can_move = is_sum(span) || (span.is_estimate && span.state == State::Running);
            begun.extend((span.length > 0).then_some(Reverse((can_move, span.end, next, span.length))));
            next += 1;
        }
        let next_start = spans.get(next).map(|each| each.span.start);
        let Some(Reverse((can_move, due, span, left))) = begun.pop() else {
            let Some(start) = next_start else { return pieces };
            time = start;
            continue;
        };
        let length = next_start.map_or(left, |start| left.min(start - time));
        let end = time.saturating_add(length);
        match pieces.last_mut().filter(|last| last.span == span && last.end == time) {
            Some(last) => last.end = end,
            None => pieces.push(Piece { span, start: time, end }),
        }
        begun.extend((left > length).then(|| Reverse((can_move, due, span, left - length))));
        time = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_fill_the_time_around_a_single_turn() {
        let sum = |state, start, end, length| Span { length, count: 2, ..Span::whole(state, start, end) };
        let spans = [
            Span::whole(State::Blocked, 30, 50),
            sum(State::Running, 10, 90, 45),
            sum(State::Runnable, 15, 80, 15),
        ];
        let mut spans =
            spans.map(|span| ThreadSpan { pid: 1, tid: 1, stack: 0, span, syscall: None, waker_label: None });
        let pieces =
            Vec::from_iter(lay_out(&mut spans).iter().map(|piece| (piece.span, piece.start, piece.end)));
        assert_eq!(pieces, [(0, 10, 15), (1, 15, 30), (2, 30, 50), (0, 50, 90)]);
    }
}

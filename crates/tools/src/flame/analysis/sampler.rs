//! A worker that counts stacks, and notes when and where each was sampled.

use ferf_abi::CpuMode;
use ferf_abi::span::Span;
use ferf_process::Thread;
use ferf_profile::{Collector, Column, Key, Mode, Order, Profile, Query, Weight};
use ferf_samples::{Consumer, Filter, Resolver, ThreadSample, Walk};
use regex_lite::Regex;

use super::Slicing;
use super::spans::{SampledSpan, SpanList};

/// A timeline has between half as many slices as this and one more.
const SLICES: u64 = 512;
/// A slice is a power of two of nanoseconds, so that one is never split as the recording turns out longer.
const LEAST_SHIFT: u32 = 17;

/// Returns what a [`Sampler`] needs its collector to do.
pub fn query(
    filter: Filter,
    walk: Walk,
    groups_unnamed: bool,
    lines: bool,
) -> Result<Query, regex_lite::Error> {
    Ok(Query {
        ignored_callees: None,
        borrows_chains: false,
        leading_event: 0,
        groups_unnamed,
        // A sample without a call chain gets its line only from a key.
        sort: [Key::Command].into_iter().chain(lines.then_some(Key::Line)).map(Column::Key).collect(),
        filter,
        mode: Mode::Samples,
        children: false,
        nested: false,
        call_trees: true,
        order: Order::Caller,
        walk,
        tree_lines: lines,
        tree_addresses: false,
        parent: Regex::new("")?,
        only_with_parent: false,
        only_resolved: false,
        relative: true,
        quantum_ns: 1,
        fields: Vec::new(),
        raw_trace: false,
    })
}

/// A `Visit` holds the samples of one stack and thread in the slice that has `time`.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub stack: u32,
    pub tid: i32,
    pub time: u64,
    pub weight: Weight,
}

/// An `Extent` holds the times of the first and the last sample. A span reaches from its start to its end.
#[derive(Clone, Copy)]
struct Extent(u64, u64);

impl Extent {
    const EMPTY: Extent = Extent(u64::MAX, 0);

    #[inline]
    fn with(self, other: Extent) -> Extent {
        Extent(self.0.min(other.0), self.1.max(other.1))
    }

    /// Returns the logarithm of a slice's width.
    #[inline]
    fn shift(self) -> u32 {
        (u64::BITS - (self.1.saturating_sub(self.0) / SLICES).leading_zeros()).max(LEAST_SHIFT)
    }
}

/// A `Timeline` says when each stack of a profile was sampled.
pub struct Timeline {
    /// Each worker has a list.
    pub(super) visits: Vec<Vec<Visit>>,
    /// The samples that stand for spans of time are here, and have no visits.
    pub(super) spans: Vec<SampledSpan>,
    extent: Extent,
}

impl Default for Timeline {
    fn default() -> Timeline {
        Timeline { visits: Vec::new(), spans: Vec::new(), extent: Extent::EMPTY }
    }
}

impl Timeline {
    /// Adds another's visits, with the new numbers of its stacks if they have changed.
    pub fn add(&mut self, mut other: Timeline, stacks: Option<Vec<u32>>) {
        if let Some(stacks) = stacks {
            other.visits.iter_mut().flatten().for_each(|visit| visit.stack = stacks[visit.stack as usize]);
            other.spans.iter_mut().for_each(|span| span.stack = stacks[span.stack as usize]);
        }
        self.visits.extend(other.visits);
        self.spans.append(&mut other.spans);
        self.extent = self.extent.with(other.extent);
    }

    pub fn slicing(&self) -> Slicing {
        let (Extent(first, last), width) = (self.extent, 1 << self.extent.shift());
        Slicing { length: last.saturating_sub(first), width, lead: first.min(last) % width }
    }

    /// Returns a span with its times counted from the start. One that has no times covers the whole recording.
    pub(super) fn since_start(&self, sampled: &SampledSpan) -> Span {
        let (span, Extent(first, last)) = (sampled.span, self.extent);
        let (start, end) = if sampled.has_times { (span.start, span.end) } else { (first, last) };
        Span { start: start.saturating_sub(first), end: end.saturating_sub(first), ..span }
    }

    pub fn has_wakers(&self) -> bool {
        self.spans.iter().any(|span| span.waker.is_some())
    }

    pub fn has_spans_without_times(&self) -> bool {
        self.spans.iter().any(|span| !span.has_times)
    }

    pub(super) fn slice(&self, time: u64) -> u32 {
        let shift = self.extent.shift();
        ((time >> shift) - (self.extent.0 >> shift)) as u32
    }

    /// Returns the slice of another recording that is as long after its start, or else the one after its last.
    pub(super) fn slice_like(&self, other: Slicing, time: u64) -> u32 {
        let count = other.lead.saturating_add(other.length) / other.width + 1;
        (time / other.width - self.extent.0 / other.width).min(count) as u32
    }
}

/// A `Sampler` keeps times and threads beside the collector's stacks, each of which would else be stored again for
/// every one.
pub struct Sampler<'q> {
    collector: Collector<'q>,
    visits: Vec<Visit>,
    spans: SpanList,
    /// It holds each stack's latest visit. Samples come nearly in time order, so no other is worth looking for.
    latest: Vec<u32>,
    /// It says how many visits there can be before equal ones are joined.
    room: usize,
    max_shift: u32,
    extent: Extent,
}

impl<'q> Sampler<'q> {
    /// Samples are told apart by slices that are no wider than `max_slice`, which is in nanoseconds.
    pub fn new(query: &'q Query, max_slice: u64) -> Sampler<'q> {
        let collector = Collector::new(query);
        Sampler {
            // The filter can name code by its address.
            collector: if query.filter.symbols.is_empty() {
                collector.with_unnamed(ferf_profile::Unnamed::ByObject)
            } else {
                collector
            },
            visits: Vec::new(),
            spans: SpanList::default(),
            latest: Vec::new(),
            room: 1 << 20,
            max_shift: max_slice.max(1).ilog2(),
            extent: Extent::EMPTY,
        }
    }

    #[inline]
    fn shift(&self) -> u32 {
        self.extent.shift().min(self.max_shift)
    }

    #[cold]
    fn join_visits(&mut self) {
        let shift = self.shift();
        let key = |visit: &Visit| (visit.stack, visit.tid, visit.time >> shift);
        self.visits.sort_unstable_by_key(key);
        self.visits
            .dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.weight += next.weight).is_some());
        self.latest.clear();
        self.room = self.room.max(2 * self.visits.len());
    }

    /// Merges the workers' shares.
    pub fn finish(samplers: Vec<Sampler>) -> Option<(Profile, Timeline)> {
        let extent = samplers.iter().fold(Extent::EMPTY, |extent, sampler| extent.with(sampler.extent));
        let (collectors, lists): (Vec<_>, Vec<_>) = samplers
            .into_iter()
            .map(|sampler| (sampler.collector, (sampler.visits, sampler.spans.spans)))
            .unzip();
        let (profile, numbers) = Collector::merge(collectors)?;
        let mut timeline = Timeline::default();
        for ((visits, spans), numbers) in lists.into_iter().zip(numbers) {
            timeline.add(Timeline { visits: vec![visits], spans, extent }, Some(numbers));
        }
        Some((profile, timeline))
    }
}

impl Consumer for Sampler<'_> {
    const PREFETCHES: bool = true;

    #[inline]
    fn prefetch(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.collector.prefetch_address(thread, mode, address);
    }

    fn needs_history(&self) -> bool {
        self.collector.needs_history()
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let Some(stack) = self.collector.stack_of(resolver, sample) else { return };
        if resolver.metadata.events[sample.event].has_spans() {
            if let Some(span) = self.spans.push(resolver, sample, stack) {
                self.extent = self.extent.with(Extent(span.start, span.end));
            }
            return;
        }
        let (tid, time) = (sample.fields.who.tid, sample.fields.who.time);
        let weight = sample.weight();
        self.extent = self.extent.with(Extent(time, time));
        if self.latest.len() <= stack as usize {
            self.latest.resize(stack as usize + 1, u32::MAX);
        }
        let shift = self.shift();
        let latest = &mut self.latest[stack as usize];
        match self.visits.get_mut(*latest as usize) {
            Some(visit) if visit.tid == tid && (visit.time ^ time) >> shift == 0 => {
                visit.weight += weight;
            }
            _ => {
                *latest = self.visits.len() as u32;
                self.visits.push(Visit { stack, tid, time, weight });
                if self.visits.len() >= self.room {
                    self.join_visits();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_extent_has_a_bounded_number_of_slices() {
        for (first, length) in [(0, 0), (5, 1 << 26), (123_456_789, 3_600_000_000_000), (1, u64::MAX - 1)] {
            let timeline = Timeline { extent: Extent(first, first + length), ..Timeline::default() };
            let last = u64::from(timeline.slice(first + length));
            assert_eq!(timeline.slice(first), 0);
            assert!(last <= SLICES && (length == 0 || last >= SLICES / 2), "{last} for {length}");
        }
    }
}

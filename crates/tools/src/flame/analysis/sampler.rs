//! A worker that counts stacks, and notes when and where each was sampled.

use ferf_abi::CpuMode;
use ferf_process::Thread;
use ferf_profile::{Collector, Column, Key, Mode, Order, Profile, Query, Weight};
use ferf_samples::{Consumer, Filter, Resolver, ThreadSample, Walk};
use regex_lite::Regex;

use super::Slicing;

/// A timeline has between half as many slices as this and one more.
const SLICES: u64 = 512;
/// A slice is a power of two of nanoseconds, so that one is never split as the recording turns out longer.
const LEAST_SHIFT: u32 = 17;

/// Returns what a [`Sampler`] needs its collector to do.
pub fn query(filter: Filter, walk: Walk, groups_unnamed: bool) -> Result<Query, regex_lite::Error> {
    Ok(Query {
        ignored_callees: None,
        borrows_chains: false,
        leading_event: 0,
        groups_unnamed,
        sort: vec![Column::Key(Key::Command)],
        filter,
        mode: Mode::Samples,
        children: false,
        nested: false,
        call_trees: true,
        order: Order::Caller,
        walk,
        tree_lines: false,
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

/// A `Span` holds the times of the first and the last sample.
#[derive(Clone, Copy)]
struct Span(u64, u64);

impl Span {
    const EMPTY: Span = Span(u64::MAX, 0);

    #[inline]
    fn with(self, other: Span) -> Span {
        Span(self.0.min(other.0), self.1.max(other.1))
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
    span: Span,
}

impl Default for Timeline {
    fn default() -> Timeline {
        Timeline { visits: Vec::new(), span: Span::EMPTY }
    }
}

impl Timeline {
    /// Adds another's visits, with the new numbers of its stacks if they have changed.
    pub fn add(&mut self, mut other: Timeline, stacks: Option<Vec<u32>>) {
        if let Some(stacks) = stacks {
            other.visits.iter_mut().flatten().for_each(|visit| visit.stack = stacks[visit.stack as usize]);
        }
        self.visits.extend(other.visits);
        self.span = self.span.with(other.span);
    }

    pub(super) fn slicing(&self) -> Slicing {
        let (Span(first, last), width) = (self.span, 1 << self.span.shift());
        Slicing { length: last.saturating_sub(first), width, lead: first.min(last) % width }
    }

    pub(super) fn slice(&self, time: u64) -> u32 {
        let shift = self.span.shift();
        ((time >> shift) - (self.span.0 >> shift)) as u32
    }
}

/// A `Sampler` keeps times and threads beside the collector's stacks, each of which would else be stored again for
/// every one.
pub struct Sampler<'q> {
    collector: Collector<'q>,
    visits: Vec<Visit>,
    /// It holds each stack's latest visit. Samples come nearly in time order, so no other is worth looking for.
    latest: Vec<u32>,
    /// It says how many visits there can be before equal ones are joined.
    room: usize,
    span: Span,
}

impl<'q> Sampler<'q> {
    pub fn new(query: &'q Query) -> Sampler<'q> {
        let collector = Collector::new(query);
        Sampler {
            // The filter can name code by its address.
            collector: if query.filter.symbols.is_empty() {
                collector.with_unnamed(ferf_profile::Unnamed::ByObject)
            } else {
                collector
            },
            visits: Vec::new(),
            latest: Vec::new(),
            room: 1 << 20,
            span: Span::EMPTY,
        }
    }

    #[cold]
    fn join_visits(&mut self) {
        let shift = self.span.shift();
        let key = |visit: &Visit| (visit.stack, visit.tid, visit.time >> shift);
        self.visits.sort_unstable_by_key(key);
        self.visits
            .dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.weight += next.weight).is_some());
        self.latest.clear();
        self.room = self.room.max(2 * self.visits.len());
    }

    /// Merges the workers' shares.
    pub fn finish(samplers: Vec<Sampler>) -> Option<(Profile, Timeline)> {
        let span = samplers.iter().fold(Span::EMPTY, |span, sampler| span.with(sampler.span));
        let (collectors, mut visits): (Vec<_>, Vec<_>) =
            samplers.into_iter().map(|sampler| (sampler.collector, sampler.visits)).unzip();
        let (profile, numbers) = Collector::merge(collectors)?;
        for (visits, numbers) in visits.iter_mut().zip(numbers) {
            visits.iter_mut().for_each(|visit| visit.stack = numbers[visit.stack as usize]);
        }
        Some((profile, Timeline { visits, span }))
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
        let (tid, time) = (sample.fields.who.tid, sample.fields.who.time);
        let weight = sample.weight();
        self.span = self.span.with(Span(time, time));
        if self.latest.len() <= stack as usize {
            self.latest.resize(stack as usize + 1, u32::MAX);
        }
        let latest = &mut self.latest[stack as usize];
        match self.visits.get_mut(*latest as usize) {
            Some(visit) if visit.tid == tid && (visit.time ^ time) >> self.span.shift() == 0 => {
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
    fn any_span_has_a_bounded_number_of_slices() {
        for (first, length) in [(0, 0), (5, 1 << 26), (123_456_789, 3_600_000_000_000), (1, u64::MAX - 1)] {
            let timeline = Timeline { visits: Vec::new(), span: Span(first, first + length) };
            let last = u64::from(timeline.slice(first + length));
            assert_eq!(timeline.slice(first), 0);
            assert!(last <= SLICES && (length == 0 || last >= SLICES / 2), "{last} for {length}");
        }
    }
}

//! A worker that keeps each span of every thread, with its stack.

use ferf_profile::spans::ThreadSpan;
use ferf_profile::{Collector, Column, Key, Profile, Query};
use ferf_samples::{Consumer, Filter, Resolver, ThreadSample};

use crate::report::plain_query;

/// Returns what a [`Gatherer`] needs its collector to do for a report with the query `shown`. A waker is needed even if
/// the filter leaves its thread out.
pub fn query(shown: &Query) -> Query {
    let Filter { pids, tids, commands, .. } = Filter::default();
    let filter = Filter { pids, tids, commands, ..shown.filter.clone() };
    let walk = ferf_samples::Walk { audit: false, history: false, stitch: false, ..shown.walk };
    Query {
        call_trees: true,
        groups_unnamed: true,
        filter,
        walk,
        ..plain_query(vec![Column::Key(Key::Command)], false)
    }
}

#[derive(Clone, Copy)]
pub struct Gathered {
    pub of: ThreadSpan,
    /// It is true if the filter lets its thread through.
    pub is_shown: bool,
}

pub struct Gatherer<'q> {
    collector: Collector<'q>,
    filter: &'q Filter,
    spans: Vec<Gathered>,
}

impl<'q> Gatherer<'q> {
    pub fn new(query: &'q Query, filter: &'q Filter) -> Gatherer<'q> {
        Gatherer { collector: Collector::new(query), filter, spans: Vec::new() }
    }

    /// Merges the workers' shares. The spans are sorted by thread and start.
    pub fn finish(gatherers: Vec<Gatherer>) -> Option<(Profile, Vec<Gathered>)> {
        let (collectors, mut spans): (Vec<_>, Vec<_>) =
            gatherers.into_iter().map(|each| (each.collector, each.spans)).unzip();
        let (profile, numbers) = Collector::merge(collectors)?;
        for (spans, numbers) in spans.iter_mut().zip(numbers) {
            spans.iter_mut().for_each(|each| each.of.stack = numbers[each.of.stack as usize]);
        }
        let mut spans = spans.concat();
        spans.sort_unstable_by_key(|each| {
            (each.of.tid, each.of.span.start, each.of.span.state, each.of.span.length)
        });
        Some((profile, spans))
    }
}

impl Consumer for Gatherer<'_> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let event = &resolver.metadata.events[sample.event];
        let Some(stack) = event.has_spans().then(|| self.collector.stack_of(resolver, sample)).flatten()
        else {
            return;
        };
        let sum = || event.is_off_cpu().then(|| ThreadSpan::of_sum(resolver, sample, stack));
        if let Some(of) = ThreadSpan::of(resolver, sample, stack).or_else(sum) {
            self.spans.push(Gathered { of, is_shown: self.filter.allows_thread(resolver, sample) });
        }
    }
}

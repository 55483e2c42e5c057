//! Merging runs that are each in time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ferf_abi::attr::{field, flag};
use ferf_abi::{Kind, Record};
use ferf_process::Moment;
use ferf_recording::Metadata;
use foldhash::HashMap;

use crate::Progress;
use crate::run::{Run, Sweeper, event_and_time};

/// Records in time order, few enough for their text to stay in the CPU's cache.
#[derive(Default)]
pub(crate) struct Batch {
    pub number: u64,
    pub runs: Vec<Arc<Run>>,
    pub picks: Vec<Pick>,
    /// Those of `runs` that end in this batch.
    pub finished: Vec<usize>,
}

impl Batch {
    /// Lets go of the runs that it has finished.
    pub fn retire(&mut self, sweeper: &mut Sweeper, progress: Option<&Progress>) {
        for run in self.finished.drain(..).map(|run| &self.runs[run]) {
            sweeper.passed(run);
            progress
                .inspect(|progress| _ = progress.done.fetch_add(run.range.len() as u64, Ordering::Relaxed));
        }
    }
}

pub(crate) struct Pick {
    pub run: usize,
    pub index: usize,
    pub time: u64,
    /// For a sample that read counters: which event this pick stands for, and how far that counter moved.
    pub counter: Option<(usize, u64)>,
    /// The record has been picked before, for another counter.
    pub repeated: bool,
}

struct Cursor {
    run: Arc<Run>,
    index: usize,
    /// The batch that lists this run, and its place in that list.
    listed: Option<(u64, usize)>,
}

#[derive(Default)]
pub(crate) struct Merger {
    /// Runs that have not started, the earliest last.
    waiting: Vec<Run>,
    /// Each started run's next moment, with its slot in `cursors`.
    heap: BinaryHeap<Reverse<(Moment, usize)>>,
    cursors: Vec<Option<Cursor>>,
    free: Vec<usize>,
    /// The last value of each counter, by id and, if it is inherited, thread.
    counters: HashMap<(u64, i32), u64>,
    batches: u64,
    stored_order: bool,
}

impl Merger {
    const BATCH: usize = 1024;

    pub fn new(stored_order: bool) -> Merger {
        Merger { stored_order, ..Merger::default() }
    }

    pub fn add(&mut self, runs: Vec<Run>) {
        if runs.is_empty() {
            return;
        }
        self.waiting.extend(runs);
        self.waiting.sort_unstable_by_key(|run| {
            Reverse((if self.stored_order { 0 } else { run.first.time }, run.first.position))
        });
    }

    /// Refills `batch` with the next records up to the time `horizon`. Returns whether there were any.
    pub fn fill(&mut self, batch: &mut Batch, horizon: u64, metadata: &Metadata) -> bool {
        batch.number = self.batches;
        batch.runs.clear();
        batch.picks.clear();
        batch.finished.clear();
        let mut room = Self::BATCH;
        while batch.picks.len() < room {
            self.start_due_runs();
            let Some(mut top) = self.heap.peek_mut().filter(|top| top.0.0.time <= horizon) else { break };
            let slot = top.0.1;
            let Some(cursor) = &mut self.cursors[slot] else { break };
            let run = match cursor.listed {
                Some((number, run)) if number == batch.number => run,
                _ => {
                    batch.runs.push(cursor.run.clone());
                    cursor.listed.insert((batch.number, batch.runs.len() - 1)).1
                }
            };
            if let Some(record) = cursor.run.record(cursor.index, metadata) {
                pick(
                    &record,
                    (run, cursor.index, top.0.0.time),
                    metadata,
                    &mut self.counters,
                    &mut batch.picks,
                );
                ferf_abi::prefetch_beyond(record.bytes());
                cursor.index += record.size();
                // The trace behind it can be a great deal of text.
                room = if record.kind == Kind::AUXTRACE { 0 } else { room };
            }
            if let Some(next) = cursor.run.record(cursor.index, metadata) {
                top.0.0 = cursor.run.moment(cursor.index, event_and_time(&next, metadata).1, metadata);
            } else {
                PeekMut::pop(top);
                self.cursors[slot] = None;
                self.free.push(slot);
                batch.finished.push(run);
            }
        }
        self.batches += u64::from(!batch.runs.is_empty());
        !batch.runs.is_empty()
    }

    #[inline]
    fn start_due_runs(&mut self) {
        while let Some(run) = self
            .waiting
            .pop_if(|run| self.heap.peek().is_none_or(|top| run.first <= top.0.0 && !self.stored_order))
        {
            let slot = self.free.pop().unwrap_or(self.cursors.len());
            self.cursors.resize_with(self.cursors.len().max(slot + 1), || None);
            self.heap.push(Reverse((run.first, slot)));
            self.cursors[slot] = Some(Cursor { index: run.range.start, run: Arc::new(run), listed: None });
        }
    }
}

/// Picks a record once or, if it read counters, once for each counter that has moved.
#[inline]
fn pick(
    record: &Record,
    (run, index, time): (usize, usize, u64),
    metadata: &Metadata,
    last: &mut HashMap<(u64, i32), u64>,
    picks: &mut Vec<Pick>,
) {
    let event = (record.kind == Kind::SAMPLE)
        .then(|| metadata.event_of(record))
        .flatten()
        .map(|event| &metadata.events[event]);
    let sample = event
        .filter(|event| event.attr.samples(field::READ))
        .and_then(|event| event.layout.parse(record).ok());
    let Some((sample, reading)) = sample.and_then(|sample| Some((sample, sample.read?))) else {
        return picks.push(Pick { run, index, time, counter: None, repeated: false });
    };
    let first = picks.len();
    for counter in reading.counters() {
        let Some(event) = metadata.event_with_id(counter.id).or(metadata.event_of(record)) else { continue };
        let thread = if metadata.events[event].attr.has(flag::INHERIT) { sample.who.tid } else { -1 };
        let before = last.insert((counter.id, thread), counter.value).unwrap_or(0);
        // A counter only goes back when a new thread has got an old one's id.
        let moved = counter.value.checked_sub(before).unwrap_or(counter.value);
        picks.push(Pick { run, index, time, counter: Some((event, moved)), repeated: picks.len() > first });
    }
}

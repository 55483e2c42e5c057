//! Cutting the merged records into batches, so that one thread can merge while others resolve.

use std::sync::Arc;

use ferf_abi::attr::{field, flag};
use ferf_abi::{Kind, SampleId};
use ferf_recording::{Error, Metadata};
use foldhash::HashMap;

use super::consumer::Consumer;
use super::merge::{Merged, Merger, Receiver};
use super::threads::ThreadCache;
use crate::run::{Run, event_and_id};
use crate::{Item, Resolver, ThreadSample};

/// A `Batch` holds records in time order, few enough for their text to stay in the CPU's cache.
#[derive(Default)]
pub(super) struct Batch {
    pub number: u64,
    pub picks: Vec<Pick>,
    runs: Vec<Arc<Run>>,
    /// These index the `runs` that end in this batch.
    finished: Vec<usize>,
}

pub(super) struct Pick {
    /// It indexes the batch's runs.
    run: usize,
    /// It counts from the start of that run.
    offset: usize,
    pub time: u64,
    /// A sample that has read counters is picked once for each of them.
    counter: Option<CounterChange>,
    /// It is true if the record has been picked before, for another counter.
    repeated: bool,
}

#[derive(Clone, Copy)]
struct CounterChange {
    event: usize,
    /// It says how far the counter has moved since it was last read.
    period: u64,
}

/// `Counters` holds the last value of each counter, by its id and, if it is inherited, its thread.
type Counters = HashMap<(u64, i32), u64>;

#[derive(Default)]
pub(super) struct Batcher {
    merger: Merger,
    counters: Counters,
    /// For each of the merger's slots, this has the last batch to list its run, and the place in that list.
    listed: Vec<Option<(u64, usize)>>,
    batches: u64,
}

impl Batcher {
    pub fn new(consumer: &impl Consumer) -> Batcher {
        Batcher { merger: Merger::new(consumer.wants_stored_order()), ..Batcher::default() }
    }

    pub fn add(&mut self, runs: Vec<Run>) {
        self.merger.add(runs);
    }

    /// Refills `batch` with the next records up to the time `horizon`. Returns whether there were any.
    pub fn fill(&mut self, batch: &mut Batch, horizon: u64, metadata: &Metadata) -> bool {
        // Each worker holds the results of about two batches, so many workers get smaller ones.
        let room = if rayon::current_num_threads() > 4 { 256 } else { 512 };
        // Large records have deep stacks, and so much text.
        const BYTES: usize = 512 << 10;
        let Batcher { merger, counters, listed, batches } = self;
        batch.number = *batches;
        batch.runs.clear();
        batch.picks.clear();
        batch.finished.clear();
        merger.merge(
            horizon,
            metadata,
            &mut Filler { batch, metadata, counters, listed, run: 0, room, bytes_left: BYTES },
        );
        *batches += u64::from(!batch.runs.is_empty());
        !batch.runs.is_empty()
    }
}

struct Filler<'a> {
    batch: &'a mut Batch,
    metadata: &'a Metadata,
    counters: &'a mut Counters,
    listed: &'a mut Vec<Option<(u64, usize)>>,
    /// It is the place in the batch's list of the run whose turn it is.
    run: usize,
    room: usize,
    bytes_left: usize,
}

impl Receiver for Filler<'_> {
    #[inline]
    fn start_turn(&mut self, slot: usize, run: &Arc<Run>) {
        if self.listed.len() <= slot {
            self.listed.resize(slot + 1, None);
        }
        self.run = match self.listed[slot] {
            Some((number, place)) if number == self.batch.number => place,
            _ => {
                self.batch.runs.push(run.clone());
                self.listed[slot].insert((self.batch.number, self.batch.runs.len() - 1)).1
            }
        };
    }

    #[inline]
    fn take(&mut self, Merged { record, offset, event, moment, .. }: Merged) {
        let (metadata, picks) = (self.metadata, &mut self.batch.picks);
        let pick = Pick { run: self.run, offset, time: moment.time, counter: None, repeated: false };
        self.bytes_left = self.bytes_left.saturating_sub(record.size());
        // The trace behind an `AUXTRACE` record can be a great deal of text.
        if record.kind == Kind::AUXTRACE || self.bytes_left == 0 {
            self.room = 0;
        }
        let Some(own) = event
            .filter(|&event| record.kind == Kind::SAMPLE && metadata.events[event].attr.samples(field::READ))
        else {
            return picks.push(pick);
        };
        let sample = metadata.events[own].layout.parse(&record).ok();
        let Some((tid, reading)) = sample.and_then(|sample| Some((sample.who.tid, sample.read?))) else {
            return picks.push(pick);
        };
        for (number, counter) in reading.counters().enumerate() {
            let event = metadata.event_with_id(counter.id).unwrap_or(own);
            let thread = if metadata.events[event].attr.has(flag::INHERIT) { tid } else { -1 };
            let before = self.counters.insert((counter.id, thread), counter.value).unwrap_or(0);
            // A counter only goes back when a new thread has got an old one's id.
            let period = counter.value.checked_sub(before).unwrap_or(counter.value);
            picks.push(Pick { counter: Some(CounterChange { event, period }), repeated: number > 0, ..pick });
        }
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.batch.picks.len() >= self.room
    }

    fn end_run(&mut self, slot: usize, _: &Run) {
        self.listed[slot] = None;
        self.batch.finished.push(self.run);
    }
}

impl Batch {
    /// Gives `consumer` the records of `picks`, which are some of this batch's.
    pub fn deliver(
        &self,
        picks: &[Pick],
        resolver: &Resolver,
        threads: &mut ThreadCache,
        consumer: &mut impl Consumer,
    ) -> Result<(), Error> {
        let metadata = resolver.metadata;
        for pick in picks {
            let run = &self.runs[pick.run];
            let index = run.range.start + pick.offset;
            let Some(record) = run.record(index, metadata) else { continue };
            let (event, who) = if record.kind == Kind::SAMPLE
                && let Some(mut event) = metadata.event_of(&record)
            {
                let sample = metadata.events[event].layout.parse(&record);
                let mut sample = sample.map_err(|short| run.buffer.short(index, record.kind, short))?;
                if !consumer.wants_raw_samples() {
                    let thread = threads.get(
                        resolver.processes,
                        &sample.who,
                        run.moment(index, sample.who.time, metadata),
                    );
                    resolver.place_in_time(event, &mut sample);
                    match pick.counter {
                        Some(CounterChange { period: 0, .. }) => continue,
                        Some(change) => (event, sample.period) = (change.event, change.period),
                        None => {}
                    }
                    consumer.sample(resolver, &ThreadSample { event, fields: sample, thread });
                    continue;
                }
                (Some(event), sample.who)
            } else if record.kind == Kind::SAMPLE {
                (None, SampleId::ABSENT)
            } else {
                event_and_id(&record, metadata)
            };
            if !pick.repeated {
                let moment = run.moment(index, who.time, metadata);
                let (thread, offset) =
                    (threads.get(resolver.processes, &who, moment), run.buffer.offset(index));
                let who = SampleId { time: resolver.shifted(who.time), ..who };
                consumer.record(
                    resolver,
                    &Item { record, buffer: &run.buffer, offset, event, who, thread, moment },
                );
            }
        }
        consumer.flush(resolver);
        Ok(())
    }

    /// Returns the runs that end in it, once.
    pub fn take_finished(&mut self) -> impl Iterator<Item = Arc<Run>> {
        self.finished.drain(..).map(|run| self.runs[run].clone())
    }
}

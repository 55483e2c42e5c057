//! The driver for work that needs no order.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferf_abi::Kind;
use ferf_recording::Error;
use rayon::prelude::*;

use super::consumer::{Consumer, Stopped};
use super::threads::ThreadCache;
use crate::run::{Run, Sweeper};
use crate::{Resolver, Session, ThreadSample};

impl Session {
    /// Shares the samples among workers, one for each CPU, and returns them.
    pub fn fold<F: Consumer>(&mut self, new_worker: impl Fn() -> F) -> Result<Vec<F>, Error> {
        let mut workers: Vec<F> = self.workers(new_worker);
        if self.reads_counters() || workers[0].needs_history() {
            return match self.in_order(&mut workers, |_| (), |()| Ok::<(), Infallible>(())) {
                Ok(()) => Ok(workers),
                Err(Stopped::Input(error)) => Err(error),
            };
        }
        self.fold_while(&mut workers, || true).map(|()| workers)
    }

    /// Gives `workers` the samples that have arrived, and waits for more while `goes_on`. Samples must not hold
    /// counter values.
    pub fn fold_while<F: Consumer>(
        &mut self,
        workers: &mut [F],
        goes_on: impl Fn() -> bool,
    ) -> Result<(), Error> {
        loop {
            let horizon = self.horizon();
            let due: Vec<Run> =
                self.index.runs.extract_if(.., |run| run.latest <= horizon && horizon > 0).collect();
            let (resolver, next) = (self.resolver(), AtomicUsize::new(0));
            let progress = self.counted_progress();
            workers.par_iter_mut().with_max_len(1).try_for_each(|worker| {
                let (mut threads, mut sweeper) = (ThreadCache::new(), Sweeper::default());
                while let Some(run) = due.get(next.fetch_add(1, Ordering::Relaxed)) {
                    fold_run(run, &resolver, &mut threads, worker)?;
                    sweeper.passed(run, progress);
                }
                worker.flush(&resolver);
                Ok(())
            })?;
            if self.ended || !goes_on() {
                return Ok(());
            }
            drop(due);
            self.advance()?;
        }
    }
}

fn fold_run<C: Consumer>(
    run: &Run,
    resolver: &Resolver,
    threads: &mut ThreadCache,
    worker: &mut C,
) -> Result<(), Error> {
    let metadata = resolver.metadata;
    const LOOK_AHEAD: usize = 384;
    let (mut index, mut ahead) = (run.range.start, run.range.start);
    let (wants_only_hits, mut hits) =
        (worker.wants_only_hits() && metadata.is_timed() && resolver.runtime_frames.is_empty(), Vec::new());
    while let Some(record) = run.record(index, metadata) {
        if record.kind == Kind::SAMPLE
            && let Some(event) = metadata.event_of(&record)
        {
            let sample = metadata.events[event].layout.parse(&record);
            let mut sample = sample.map_err(|short| run.buffer.short(index, record.kind, short))?;
            let thread =
                threads.get(resolver.processes, &sample.who, run.moment(index, sample.who.time, metadata));
            resolver.place_in_time(event, &mut sample);
            // A run is mostly one CPU's, so the next samples are mostly of the same thread and event.
            while C::PREFETCHES
                && ahead < index + LOOK_AHEAD
                && let Some(coming) = run.record(ahead, metadata)
            {
                worker.prefetch(
                    thread,
                    coming.mode(),
                    metadata.events[event].layout.ip(&coming).unwrap_or(0),
                );
                ahead += coming.size();
            }
            let sample = ThreadSample { event, fields: sample, thread };
            worker.sample(resolver, &sample);
            if wants_only_hits {
                // At the very times of a change, a sample's position decides which side it is on.
                let times = thread.valid.start.time.saturating_add(1)..thread.valid.end.time;
                let following = &run.buffer[index + record.size()..run.range.end];
                hits.clear();
                index += metadata.events[event].layout.read_hits(&record, following, times, &mut hits);
                worker.hits(resolver, &sample, &hits);
            }
        }
        ferf_abi::prefetch_beyond(record.bytes());
        index += record.size();
    }
    Ok(())
}

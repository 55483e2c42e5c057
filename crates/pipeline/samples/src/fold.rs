//! The driver for work that needs no order.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};

use ferf_abi::{CpuMode, Kind};
use ferf_process::Thread;
use ferf_recording::Error;
use rayon::prelude::*;

use crate::run::{Run, Sweeper};
use crate::threads::ThreadCache;
use crate::{Print, Scene, Session, Stopped, ThreadSample};

/// A worker that takes samples in any order.
pub trait Fold: Send {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample);

    /// Hears of an address that is likely to be sampled soon. Waiting for memory is most of a fold's time.
    fn expect(&self, _thread: &Thread, _mode: CpuMode, _address: u64) {}

    /// Whether it must get all samples itself, in time order, which needs [`crate::Options::ordered`].
    fn needs_history(&self) -> bool {
        false
    }
}

impl<A: Fold, B: Fold> Fold for (A, B) {
    #[inline]
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample) {
        self.0.sample(scene, hit);
        self.1.sample(scene, hit);
    }

    #[inline]
    fn expect(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.0.expect(thread, mode, address);
        self.1.expect(thread, mode, address);
    }

    fn needs_history(&self) -> bool {
        self.0.needs_history() || self.1.needs_history()
    }
}

impl Session {
    /// Shares the samples among workers, one for each CPU, and returns them.
    pub fn fold<F: Fold>(&mut self, new_worker: impl Fn() -> F) -> Result<Vec<F>, Error> {
        let mut workers: Vec<F> = self.workers(new_worker);
        if self.reads_counters() || workers[0].needs_history() {
            let mut workers: Vec<_> = workers.into_iter().map(InOrder).collect();
            return match self.print_with(&mut workers, |_| Ok::<(), Infallible>(())) {
                Ok(()) => Ok(workers.into_iter().map(|InOrder(worker)| worker).collect()),
                Err(Stopped::Input(error)) => Err(error),
            };
        }
        self.fold_while(&mut workers, || true).map(|()| workers)
    }

    /// Gives `workers` the samples that have arrived, and waits for more while `goes_on`. Samples must not hold
    /// counter values.
    pub fn fold_while<F: Fold>(
        &mut self,
        workers: &mut [F],
        goes_on: impl Fn() -> bool,
    ) -> Result<(), Error> {
        loop {
            let horizon = self.horizon();
            let due: Vec<Run> =
                self.index.runs.extract_if(.., |run| run.latest <= horizon && horizon > 0).collect();
            let (scene, next) = (self.scene(), AtomicUsize::new(0));
            let (progress, counts) = (&self.progress, !self.copied);
            workers.par_iter_mut().with_max_len(1).try_for_each(|worker| {
                let (mut threads, mut sweeper) = (ThreadCache::new(), Sweeper::default());
                while let Some(run) = due.get(next.fetch_add(1, Ordering::Relaxed)) {
                    fold_run(run, &scene, &mut threads, worker)?;
                    sweeper.passed(run);
                    progress
                        .done
                        .fetch_add(if counts { run.range.len() as u64 } else { 0 }, Ordering::Relaxed);
                }
                Ok(())
            })?;
            if self.ended || !goes_on() {
                return Ok(());
            }
            drop(due);
            self.advance()?;
        }
    }

    /// Each worker has megabytes of caches, so a small recording gets few.
    pub(crate) fn workers<W>(&self, new_worker: impl Fn() -> W) -> Vec<W> {
        let useful = if self.ended { self.tally().samples() / 4096 + 1 } else { u64::MAX };
        (0..useful.min(rayon::current_num_threads() as u64)).map(|_| new_worker()).collect()
    }
}

fn fold_run(
    run: &Run,
    scene: &Scene,
    threads: &mut ThreadCache,
    worker: &mut impl Fold,
) -> Result<(), Error> {
    let metadata = scene.metadata;
    const LOOK_AHEAD: usize = 384;
    let (mut index, mut ahead) = (run.range.start, run.range.start);
    while let Some(record) = run.record(index, metadata) {
        if record.kind == Kind::SAMPLE
            && let Some(event) = metadata.event_of(&record)
        {
            let sample = metadata.events[event].layout.parse(&record);
            let mut sample = sample.map_err(|short| run.buffer.short(index, record.kind, short))?;
            let thread =
                threads.get(scene.processes, &sample.who, run.moment(index, sample.who.time, metadata));
            sample.who.time = scene.shifted(sample.who.time);
            // A run is mostly one CPU's, so the next samples are mostly of the same thread and event.
            while ahead < index + LOOK_AHEAD
                && let Some(coming) = run.record(ahead, metadata)
            {
                worker.expect(thread, coming.mode(), metadata.events[event].layout.ip(&coming).unwrap_or(0));
                ahead += coming.size();
            }
            worker.sample(scene, &ThreadSample { event, sample, thread });
        }
        ferf_abi::prefetch_beyond(record.bytes());
        index += record.size();
    }
    Ok(())
}

struct InOrder<F>(F);

impl<F: Fold> Print for InOrder<F> {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample, _: &mut Vec<u8>) {
        self.0.sample(scene, hit);
    }

    fn needs_history(&self) -> bool {
        self.0.needs_history()
    }
}

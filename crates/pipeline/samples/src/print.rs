//! The driver for output in time order.
//!
//! Each worker takes the next batch from the merger, turns it into text, and writes it when its turn comes.
//! So merging, formatting and writing all overlap, with no thread that only waits.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use ferf_abi::Kind;
use ferf_recording::Error;

use crate::merge::{Batch, Merger, Pick};
use crate::run::{Run, Sweeper, event_and_id};
use crate::threads::ThreadCache;
use crate::{Item, Progress, Scene, Session, ThreadSample};

/// A worker that turns records into text.
pub trait Print: Send {
    fn sample(&mut self, scene: &Scene, hit: &ThreadSample, out: &mut Vec<u8>);

    /// Gets the records other than samples, and samples too if [`Self::wants_raw_samples`].
    fn record(&mut self, _scene: &Scene, _item: &Item, _out: &mut Vec<u8>) {}

    fn wants_raw_samples(&self) -> bool {
        false
    }

    /// Whether records should come as they are stored, and not by time.
    fn wants_stored_order(&self) -> bool {
        false
    }

    /// Whether what it prints next depends on what was printed before. Until that ends, it works alone.
    fn needs_history(&self) -> bool {
        false
    }
}

/// Why [`Session::print`] ended early.
#[derive(Debug)]
pub enum Stopped<E> {
    Input(Error),
    Output(E),
}

struct Output<W, E> {
    write: W,
    /// The number of the batch to write next.
    turn: u64,
    sweeper: Sweeper,
    stopped: Option<Stopped<E>>,
}

struct Shared<'a, W, E> {
    scene: Scene<'a>,
    horizon: u64,
    progress: Option<&'a Progress>,
    merger: &'a Mutex<Merger>,
    output: &'a Mutex<Output<W, E>>,
    turn_passed: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    /// Gives every record to a worker, and their text to `write` in time order. The session must have been
    /// started with [`crate::Options::ordered`].
    pub fn print<P: Print, E: Send>(
        &mut self,
        new_worker: impl Fn() -> P,
        write: impl FnMut(&[u8]) -> Result<(), E> + Send,
    ) -> Result<Vec<P>, Stopped<E>> {
        let mut workers = self.workers(new_worker);
        self.print_with(&mut workers, write).map(|()| workers)
    }

    /// The same with workers that the caller keeps, however it ends. A lone one sees every record.
    pub fn print_with<P: Print, E: Send>(
        &mut self,
        workers: &mut [P],
        write: impl FnMut(&[u8]) -> Result<(), E> + Send,
    ) -> Result<(), Stopped<E>> {
        let merger = Mutex::new(Merger::new(workers[0].wants_stored_order()));
        let output = Mutex::new(Output { write, turn: 0, sweeper: Sweeper::default(), stopped: None });
        loop {
            lock(&merger).add(self.due_runs());
            let shared = &Shared {
                scene: self.scene(),
                horizon: self.horizon(),
                progress: self.counted_progress(),
                merger: &merger,
                output: &output,
                turn_passed: Condvar::new(),
            };
            shared.work(&mut workers[0], P::needs_history);
            // Workers wait for each other's turns, so each needs a thread of its own rather than a pool's.
            std::thread::scope(|scope| {
                let (own, others) = workers.split_at_mut(1);
                others.iter_mut().for_each(|worker| {
                    _ = scope.spawn(|| shared.work(worker, |worker| !worker.needs_history()))
                });
                shared.work(&mut own[0], |_| true);
            });
            if let Some(stopped) = lock(&output).stopped.take() {
                return Err(stopped);
            }
            if self.ended {
                return Ok(());
            }
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

impl<W: FnMut(&[u8]) -> Result<(), E>, E> Shared<'_, W, E> {
    fn work<P: Print>(&self, worker: &mut P, go_on: impl Fn(&P) -> bool) {
        let (mut batch, mut text, mut threads) = (Batch::default(), Vec::new(), ThreadCache::new());
        while go_on(worker) && lock(self.merger).fill(&mut batch, self.horizon, self.scene.metadata) {
            text.clear();
            let formatted = format(&batch.runs, &batch.picks, &self.scene, &mut threads, worker, &mut text);
            let waiting = |output: &mut Output<W, E>| output.turn != batch.number && output.stopped.is_none();
            let mut output = self
                .turn_passed
                .wait_while(lock(self.output), waiting)
                .unwrap_or_else(PoisonError::into_inner);
            if output.stopped.is_some() {
                return;
            }
            output.stopped =
                (output.write)(&text).map_err(Stopped::Output).and(formatted.map_err(Stopped::Input)).err();
            output.turn += 1;
            batch.retire(&mut output.sweeper, self.progress);
            drop(output);
            self.turn_passed.notify_all();
        }
    }
}

pub(crate) fn format(
    runs: &[Arc<Run>],
    picks: &[Pick],
    scene: &Scene,
    threads: &mut ThreadCache,
    worker: &mut impl Print,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let metadata = scene.metadata;
    for pick in picks {
        let (run, index) = (&runs[pick.run], pick.index);
        let Some(record) = run.record(index, metadata) else { continue };
        let (event, who) = if record.kind == Kind::SAMPLE
            && let Some(event) = metadata.event_of(&record)
        {
            let sample = metadata.events[event].layout.parse(&record);
            let mut sample = sample.map_err(|short| run.buffer.short(index, record.kind, short))?;
            if !worker.wants_raw_samples() {
                let thread =
                    threads.get(scene.processes, &sample.who, run.moment(index, sample.who.time, metadata));
                sample.who.time = scene.shifted(sample.who.time);
                let event = pick.counter.map_or(event, |(event, _)| event);
                sample.period = pick.counter.map_or(sample.period, |(_, moved)| moved);
                if pick.counter.is_none() || sample.period > 0 {
                    worker.sample(scene, &ThreadSample { event, sample, thread }, out);
                }
                continue;
            }
            (Some(event), sample.who)
        } else if record.kind == Kind::SAMPLE {
            (None, ferf_abi::SampleId::ABSENT)
        } else {
            event_and_id(&record, metadata)
        };
        if !pick.repeated {
            let moment = run.moment(index, who.time, metadata);
            let (thread, offset) = (threads.get(scene.processes, &who, moment), run.buffer.offset(index));
            let who = ferf_abi::SampleId { time: scene.shifted(who.time), ..who };
            worker.record(
                scene,
                &Item { record, buffer: &run.buffer, offset, event, who, thread, moment },
                out,
            );
        }
    }
    Ok(())
}

//! The driver for tracepoints whose meaning depends on those before them.
//!
//! One worker sees everything, so what counts is the work for each record. Merging and handing over are one loop,
//! and of a sample only the few fields of a [`Glance`] are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering;

use ferf_abi::{Kind, Record, SampleId};
use ferf_process::Moment;

use crate::run::{Run, Sweeper, event_and_time};
use crate::{Scene, Session, Stopped, ThreadSample};

/// A sample. [`Scene::with_hit`] has the rest of it.
pub struct Glance<'a> {
    pub event: usize,
    pub time: u64,
    /// `u32::MAX` if it was not recorded.
    pub cpu: u32,
    pub pid: i32,
    pub tid: i32,
    /// Empty if there is none, or it is cut short.
    pub payload: &'a [u8],
    whole: Whole<'a>,
}

enum Whole<'a> {
    Stored(Record<'a>, Moment),
    Parsed(&'a ThreadSample<'a>),
}

impl<'a> Glance<'a> {
    /// For a [`Follow`] that works within another driver.
    pub fn at(scene: &Scene, hit: &'a ThreadSample<'a>) -> Glance<'a> {
        let SampleId { pid, tid, time, cpu, .. } = hit.sample.who;
        let payload = scene.payload(hit).map_or(&[][..], |(_, payload)| payload);
        Glance { event: hit.event, time, cpu: cpu as u32, pid, tid, payload, whole: Whole::Parsed(hit) }
    }
}

/// A worker that takes records in time order.
pub trait Follow {
    /// Whether to bring it the samples of this event.
    fn wants(&self, event: usize) -> bool;

    fn sample(&mut self, scene: &Scene, sample: &Glance, out: &mut Vec<u8>);

    /// Gets the records other than samples.
    fn record(&mut self, record: &Record);
}

impl Scene<'_> {
    /// Gives `look` the whole sample and its thread, unless the record is damaged.
    pub fn with_hit<T>(&self, glance: &Glance, look: impl FnOnce(&ThreadSample) -> T) -> Option<T> {
        let (record, moment) = match glance.whole {
            Whole::Stored(record, moment) => (record, moment),
            Whole::Parsed(hit) => return Some(look(hit)),
        };
        let sample = self.metadata.events[glance.event].layout.parse(&record).ok()?;
        let thread = &self.processes.thread(glance.pid, glance.tid, moment);
        Some(look(&ThreadSample { event: glance.event, sample, thread }))
    }
}

/// The runs that have started: each one's next moment, its number, and where it started.
type Heap = BinaryHeap<Reverse<(Moment, usize, usize)>>;

impl Session {
    /// Gives every record to `worker` in time order, and its text to `write`. The session must have been started
    /// with [`crate::Options::ordered`].
    pub fn follow<E>(
        &mut self,
        worker: &mut impl Follow,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), Stopped<E>> {
        const TEXT: usize = 128 << 10;
        // The `first` and the start of a run's range move on as it is used up.
        let (mut runs, mut text, mut sweeper) = (Vec::<Run>::new(), Vec::new(), Sweeper::default());
        loop {
            if self.ended || self.recording.is_sequential() {
                runs.append(&mut self.index.runs);
            }
            runs.sort_unstable_by_key(|run| run.first);
            let (scene, horizon) = (self.scene(), Moment { time: self.horizon(), ..Moment::LAST });
            // Only the runs that have started are in the heap, which keeps it as small as the number of CPUs.
            let (mut heap, mut started) = (Heap::new(), 0);
            loop {
                let first_started =
                    |heap: &Heap| heap.peek().map_or(horizon, |&Reverse((first, ..))| horizon.min(first));
                while let Some(run) = runs.get(started).filter(|run| run.first <= first_started(&heap)) {
                    heap.push(Reverse((run.first, started, run.range.start)));
                    started += 1;
                }
                let Some(Reverse((_, number, start))) = heap.pop().filter(|top| top.0.0 <= horizon) else {
                    break;
                };
                let limit = first_started(&heap).min(runs.get(started).map_or(horizon, |run| run.first));
                let run = &mut runs[number];
                if hand_over(run, limit, &scene, worker, &mut text) {
                    heap.push(Reverse((run.first, number, start)));
                } else {
                    let whole = Run { buffer: run.buffer.clone(), range: start..run.range.end, ..*run };
                    sweeper.passed(&whole);
                    self.progress
                        .done
                        .fetch_add(if self.copied { 0 } else { whole.range.len() as u64 }, Ordering::Relaxed);
                }
                if text.len() >= TEXT {
                    write(&text).map_err(Stopped::Output)?;
                    text.clear();
                }
            }
            write(&text).map_err(Stopped::Output)?;
            text.clear();
            if self.ended {
                return Ok(());
            }
            runs.retain(|run| !run.range.is_empty());
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

/// Gives the worker the records of `run` up to `limit`, and takes them off it. Returns whether any are left.
#[inline]
fn hand_over(
    run: &mut Run,
    limit: Moment,
    scene: &Scene,
    worker: &mut impl Follow,
    out: &mut Vec<u8>,
) -> bool {
    let (metadata, bytes, mut index) = (scene.metadata, &run.buffer[..run.range.end], run.range.start);
    while let Some(record) = Record::first(&bytes[index..], metadata.endian) {
        let (event, time) = event_and_time(&record, metadata);
        let wanted = event.filter(|&event| record.kind == Kind::SAMPLE && worker.wants(event));
        if wanted.is_some() || record.kind != Kind::SAMPLE {
            let moment = run.moment(index, time, metadata);
            // The first record is due by the moment that it was given, whatever it now seems to say.
            if moment > limit && index > run.range.start {
                (run.first, run.range.start) = (moment, index);
                return true;
            }
            if let Some(event) = wanted {
                let layout = &metadata.events[event].layout;
                let ((pid, tid), cpu) =
                    (layout.task(&record).unwrap_or((-1, -1)), layout.cpu(&record).unwrap_or(u32::MAX));
                let payload = layout.payload(&record).unwrap_or_default();
                let whole = Whole::Stored(record, moment);
                worker.sample(scene, &Glance { event, time, cpu, pid, tid, payload, whole }, out);
            } else {
                worker.record(&record);
            }
        }
        ferf_abi::prefetch_beyond(record.bytes());
        index += record.size();
    }
    run.range.start = run.range.end;
    false
}

//! Time order for tracepoints whose meaning depends on those before them.
//!
//! One worker sees everything, so what counts is its work for each record. Another thread merges ahead of it, takes the
//! page faults, and reads the few fields of each [`SampleHeader`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{channel, sync_channel};

use ferf_abi::{Kind, Record, SampleId};
use ferf_recording::Metadata;

use super::consumer::Stopped;
use super::merge::{Merged, Merger, Receiver};
use crate::run::{Run, Sweeper, event_and_id};
use crate::{Resolver, Session, ThreadSample};

/// A `SampleHeader` stands for a sample. [`Resolver::with_sample`] has the rest of it.
pub struct SampleHeader<'a> {
    pub event: usize,
    pub time: u64,
    /// It is `u32::MAX` if it was not recorded.
    pub cpu: u32,
    pub pid: i32,
    pub tid: i32,
    /// It is empty if there is none, or it is cut short.
    pub payload: &'a [u8],
    whole: Whole<'a>,
}

enum Whole<'a> {
    /// It has the record's index in the run's buffer.
    Stored(&'a Run, usize),
    Parsed(&'a ThreadSample<'a>),
    /// The header is that of a record other than a sample.
    Absent,
}

impl<'a> SampleHeader<'a> {
    /// Makes one of the task, the time and the CPU that end a side-band record.
    pub fn of_sideband(resolver: &Resolver, record: &Record) -> Option<SampleHeader<'a>> {
        let (event, SampleId { pid, tid, time, cpu, .. }) = event_and_id(record, resolver.metadata);
        Some(SampleHeader {
            event: event?,
            time,
            cpu: cpu as u32,
            pid,
            tid,
            payload: &[],
            whole: Whole::Absent,
        })
    }

    /// Makes one for a [`Follow`] that works within another driver.
    pub fn at(resolver: &Resolver, sample: &'a ThreadSample<'a>) -> SampleHeader<'a> {
        let SampleId { pid, tid, time, cpu, .. } = sample.fields.who;
        let payload = resolver.payload(sample).map_or(&[][..], |(_, payload)| payload);
        SampleHeader {
            event: sample.event,
            time,
            cpu: cpu as u32,
            pid,
            tid,
            payload,
            whole: Whole::Parsed(sample),
        }
    }
}

/// A type that implements `Follow` is a worker that takes records in time order.
pub trait Follow {
    /// Returns whether the worker wants the samples of this event.
    fn wants(&self, event: usize) -> bool;

    fn sample(&mut self, resolver: &Resolver, fields: &SampleHeader, out: &mut Vec<u8>);

    /// Gets the records other than samples.
    fn record(&mut self, record: &Record);

    /// Gets the records of context switches and of exits, before [`Follow::record`] does.
    fn switch_or_exit(&mut self, _resolver: &Resolver, _record: &Record, _out: &mut Vec<u8>) {}
}

impl Resolver<'_> {
    /// Gives `look` the whole sample and its thread, unless the record is damaged.
    pub fn with_sample<T>(&self, header: &SampleHeader, look: impl FnOnce(&ThreadSample) -> T) -> Option<T> {
        let (record, moment) = match header.whole {
            Whole::Stored(run, index) => {
                (run.record(index, self.metadata)?, run.moment(index, header.time, self.metadata))
            }
            Whole::Parsed(sample) => return Some(look(sample)),
            Whole::Absent => return None,
        };
        let fields = self.metadata.events[header.event].layout.parse(&record).ok()?;
        let thread = &self.processes.thread(header.pid, header.tid, moment);
        Some(look(&ThreadSample { event: header.event, fields, thread }))
    }

    /// Returns the `misc` bits of a sample without parsing it.
    pub fn misc(&self, header: &SampleHeader) -> u16 {
        match header.whole {
            Whole::Stored(run, index) => run.record(index, self.metadata).map_or(0, |record| record.misc),
            Whole::Parsed(sample) => sample.fields.misc,
            Whole::Absent => 0,
        }
    }
}

impl Session {
    /// Gives every record to `worker` in time order, and its text to `write`. The session must have been started
    /// with [`crate::Options::ordered`].
    pub fn follow<E>(
        &mut self,
        worker: &mut impl Follow,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), Stopped<E>> {
        let (mut planner, mut started, mut text) = (Planner::default(), Vec::new(), Vec::new());
        loop {
            planner.merger.add(self.due_runs());
            let (resolver, progress, horizon) = (&self.resolver(), self.counted_progress(), self.horizon());
            let wanted =
                &Vec::from_iter((0..resolver.metadata.events.len()).map(|event| worker.wants(event)));
            let Planner { merger, is_announced, sweeper } = &mut planner;
            let mut fill = |plan: &mut Plan| {
                let mut planning =
                    Planning { plan, metadata: resolver.metadata, wanted, is_announced, slot: 0 };
                merger.merge(horizon, resolver.metadata, &mut planning);
                planning.is_full()
            };
            let mut sweep =
                |plan: &mut Plan| plan.finished.drain(..).for_each(|run| sweeper.passed(&run, progress));
            let mut carry_out = |plan: &mut Plan| {
                plan.carry_out(&mut started, resolver, worker, &mut text);
                write(&text).map(|()| text.clear()).map_err(Stopped::Output)
            };
            let mut first = Plan::default();
            if fill(&mut first) {
                let ((to_worker, plans), (give_back, spent)) = (sync_channel::<Plan>(1), channel::<Plan>());
                std::thread::scope(|scope| {
                    scope.spawn(move || {
                        loop {
                            let mut plan = spent.try_recv().unwrap_or_default();
                            sweep(&mut plan);
                            fill(&mut plan);
                            if plan.steps.is_empty() || to_worker.send(plan).is_err() {
                                return;
                            }
                        }
                    });
                    [first].into_iter().chain(plans).try_for_each(|mut plan| {
                        carry_out(&mut plan)?;
                        let _ = give_back.send(plan);
                        Ok(())
                    })
                })?;
            } else {
                // A live recording has many short rounds, and a thread for each would show in what it measures.
                carry_out(&mut first)?;
                sweep(&mut first);
            }
            if self.ended {
                return Ok(());
            }
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

/// Runs go by the merger's slots.
#[derive(Clone, Copy)]
enum Step {
    /// The slot now stands for the next of the plan's `starting` runs.
    Start {
        slot: u32,
    },
    Sample(Planned),
    /// `offset` counts from the start of the run.
    Other {
        slot: u32,
        offset: u32,
    },
    End {
        slot: u32,
    },
}

/// A `Planned` is a sample whose header the planner has read.
#[derive(Clone, Copy)]
struct Planned {
    slot: u32,
    event: u32,
    time: u64,
    cpu: u32,
    pid: i32,
    tid: i32,
    /// It counts from the start of the run, and `payload_offset` from there.
    offset: u32,
    payload_offset: u16,
    payload_size: u16,
}

/// A `Plan` is a stretch of the time order.
#[derive(Default)]
struct Plan {
    steps: Vec<Step>,
    starting: VecDeque<Arc<Run>>,
    /// The worker is done with these.
    finished: Vec<Arc<Run>>,
}

#[derive(Default)]
struct Planner {
    merger: Merger,
    /// It says for each slot whether a plan has started its run.
    is_announced: Vec<bool>,
    sweeper: Sweeper,
}

struct Planning<'a> {
    plan: &'a mut Plan,
    metadata: &'a Metadata,
    wanted: &'a [bool],
    is_announced: &'a mut Vec<bool>,
    slot: u32,
}

impl Receiver for Planning<'_> {
    #[inline]
    fn start_turn(&mut self, slot: usize, run: &Arc<Run>) {
        self.slot = slot as u32;
        if self.is_announced.get(slot) != Some(&true) {
            self.is_announced.resize(self.is_announced.len().max(slot + 1), false);
            self.is_announced[slot] = true;
            self.plan.starting.push_back(run.clone());
            self.plan.steps.push(Step::Start { slot: self.slot });
        }
    }

    #[inline]
    fn wants(&self, record: &Record, event: Option<usize>) -> bool {
        record.kind != Kind::SAMPLE || event.is_some_and(|event| self.wanted[event])
    }

    #[inline]
    fn take(&mut self, Merged { record, offset, event, time, .. }: Merged) {
        let (slot, offset) = (self.slot, offset as u32);
        let Some(event) = event.filter(|_| record.kind == Kind::SAMPLE) else {
            return self.plan.steps.push(Step::Other { slot, offset });
        };
        let layout = &self.metadata.events[event].layout;
        let ((pid, tid), cpu) =
            (layout.task(&record).unwrap_or((-1, -1)), layout.cpu(&record).unwrap_or(u32::MAX));
        // An empty payload need not lie in its record.
        let payload = layout.payload(&record).filter(|payload| !payload.is_empty());
        let (payload_offset, payload_size) = payload.map_or((0, 0), |payload| {
            ((payload.as_ptr().addr() - record.bytes().as_ptr().addr()) as u16, payload.len() as u16)
        });
        let event = event as u32;
        let planned = Planned { slot, event, time, cpu, pid, tid, offset, payload_offset, payload_size };
        self.plan.steps.push(Step::Sample(planned));
    }

    /// Waking a thread costs as much as a few hundred steps.
    #[inline]
    fn is_full(&self) -> bool {
        self.plan.steps.len() >= 8192
    }

    fn end_run(&mut self, slot: usize, _: &Run) {
        self.is_announced[slot] = false;
        self.plan.steps.push(Step::End { slot: self.slot });
    }
}

impl Plan {
    /// `started` has the run of each slot.
    fn carry_out(
        &mut self,
        started: &mut Vec<Option<Arc<Run>>>,
        resolver: &Resolver,
        worker: &mut impl Follow,
        text: &mut Vec<u8>,
    ) {
        for step in self.steps.drain(..) {
            match step {
                Step::Sample(Planned {
                    slot,
                    event,
                    time,
                    cpu,
                    pid,
                    tid,
                    offset,
                    payload_offset,
                    payload_size,
                }) => {
                    let Some(run) = started[slot as usize].as_deref() else { continue };
                    let (event, index) = (event as usize, run.range.start + offset as usize);
                    let payload = &run.buffer[index + usize::from(payload_offset)..][..payload_size.into()];
                    ferf_abi::prefetch_beyond(payload);
                    let whole = Whole::Stored(run, index);
                    worker.sample(
                        resolver,
                        &SampleHeader { event, time, cpu, pid, tid, payload, whole },
                        text,
                    );
                }
                Step::Other { slot, offset } => {
                    let run = started[slot as usize].as_deref();
                    let record =
                        run.and_then(|run| run.record(run.range.start + offset as usize, resolver.metadata));
                    let Some(record) = record else { continue };
                    if matches!(record.kind, Kind::SWITCH | Kind::SWITCH_CPU_WIDE | Kind::EXIT) {
                        worker.switch_or_exit(resolver, &record, text);
                    }
                    worker.record(&record);
                }
                Step::Start { slot } => {
                    started.resize(started.len().max(slot as usize + 1), None);
                    started[slot as usize] = self.starting.pop_front();
                }
                Step::End { slot } => self.finished.extend(started[slot as usize].take()),
            }
        }
    }
}

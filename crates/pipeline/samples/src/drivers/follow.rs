//! Time order for tracepoints whose meaning depends on those before them.
//!
//! One worker sees everything, so what counts is the work for each record. Records go from the merge straight
//! to the worker, and of a sample only the few fields of a [`SampleHeader`] are read.

use ferf_abi::{Kind, Record, SampleId};
use ferf_process::Moment;

use super::consumer::Stopped;
use super::merge::{Merged, Merger, Receiver};
use crate::run::{Progress, Run, Sweeper};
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
    Stored(Record<'a>, Moment),
    Parsed(&'a ThreadSample<'a>),
}

impl<'a> SampleHeader<'a> {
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
}

impl Resolver<'_> {
    /// Gives `look` the whole sample and its thread, unless the record is damaged.
    pub fn with_sample<T>(&self, header: &SampleHeader, look: impl FnOnce(&ThreadSample) -> T) -> Option<T> {
        let (record, moment) = match header.whole {
            Whole::Stored(record, moment) => (record, moment),
            Whole::Parsed(sample) => return Some(look(sample)),
        };
        let fields = self.metadata.events[header.event].layout.parse(&record).ok()?;
        let thread = &self.processes.thread(header.pid, header.tid, moment);
        Some(look(&ThreadSample { event: header.event, fields, thread }))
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
        let (mut merger, mut text, mut sweeper) = (Merger::default(), Vec::new(), Sweeper::default());
        loop {
            merger.add(self.due_runs());
            let (resolver, progress) = (&self.resolver(), self.counted_progress());
            let mut receiver = Direct { worker, resolver, text: &mut text, sweeper: &mut sweeper, progress };
            merger.merge(self.horizon(), resolver.metadata, &mut receiver);
            let was_paused = receiver.is_full();
            write(&text).map_err(Stopped::Output)?;
            text.clear();
            match (was_paused, self.ended) {
                (true, _) => {}
                (false, true) => return Ok(()),
                (false, false) => self.advance().map_err(Stopped::Input)?,
            }
        }
    }
}

/// `Direct` passes each record on at once, with no batch in between.
struct Direct<'a, F> {
    worker: &'a mut F,
    resolver: &'a Resolver<'a>,
    text: &'a mut Vec<u8>,
    sweeper: &'a mut Sweeper,
    progress: Option<&'a Progress>,
}

impl<F: Follow> Receiver for Direct<'_, F> {
    #[inline]
    fn wants(&self, record: &Record, event: Option<usize>) -> bool {
        record.kind != Kind::SAMPLE || event.is_some_and(|event| self.worker.wants(event))
    }

    #[inline]
    fn take(&mut self, Merged { record, event, time, moment, .. }: Merged) {
        let Some(event) = event.filter(|_| record.kind == Kind::SAMPLE) else {
            return self.worker.record(&record);
        };
        let layout = &self.resolver.metadata.events[event].layout;
        let ((pid, tid), cpu) =
            (layout.task(&record).unwrap_or((-1, -1)), layout.cpu(&record).unwrap_or(u32::MAX));
        let (payload, whole) = (layout.payload(&record).unwrap_or_default(), Whole::Stored(record, moment));
        self.worker.sample(
            self.resolver,
            &SampleHeader { event, time, cpu, pid, tid, payload, whole },
            self.text,
        );
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.text.len() >= 128 << 10
    }

    fn end_run(&mut self, _: usize, run: &Run) {
        self.sweeper.passed(run, self.progress);
    }
}

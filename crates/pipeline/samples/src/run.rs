//! A stretch of records that one worker takes at a time.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferf_abi::auxtrace::AuxtraceError;
use ferf_abi::{Kind, Record, SampleId};
use ferf_process::Moment;
use ferf_recording::{Buffer, Metadata};

/// A `Run` holds neighbouring records of one buffer. With [`crate::Options::ordered`], their times also never go back.
pub(crate) struct Run {
    pub buffer: Arc<Buffer>,
    pub range: Range<usize>,
    /// It is the moment of the first record.
    pub first: Moment,
    pub latest: u64,
    /// It is the time given to records without one: what the rounds before them had released.
    pub floor: u64,
}

impl Run {
    /// A run of this size is large enough to make handing out runs free, and small enough to share the work evenly.
    pub const LARGEST: usize = 256 << 10;

    #[inline]
    pub fn record(&self, index: usize, metadata: &Metadata) -> Option<Record<'_>> {
        Record::first(&self.buffer[index..self.range.end], metadata.endian)
    }

    /// `time` is what the record at `index` says.
    #[inline]
    pub fn moment(&self, index: usize, time: u64, metadata: &Metadata) -> Moment {
        Moment {
            time: ordering_time(time, self.floor, metadata),
            position: self.first.position + (index - self.range.start) as u64,
        }
    }
}

#[inline]
pub(crate) fn ordering_time(time: u64, floor: u64, metadata: &Metadata) -> u64 {
    if time == 0 || time == u64::MAX || !metadata.is_timed() { floor } else { time }
}

/// Returns a record's event and the time that it states, or 0.
#[inline(always)]
pub(crate) fn event_and_time(record: &Record, metadata: &Metadata) -> (Option<usize>, u64) {
    if record.kind == Kind::SAMPLE {
        let event = metadata.event_of(record);
        let described = event.map(|event| &metadata.events[event]).or_else(|| metadata.arguments_in(record));
        return (event, described.and_then(|event| event.layout.time(record)).unwrap_or(0));
    }
    let (event, who) = event_and_id(record, metadata);
    (event, who.time)
}

/// Returns the event and the sample id of a record that is not a sample.
pub(crate) fn event_and_id(record: &Record, metadata: &Metadata) -> (Option<usize>, SampleId) {
    if record.kind == Kind::AUXTRACE_ERROR
        && let Ok(AuxtraceError { cpu, pid, tid, time, .. }) = AuxtraceError::parse(record)
    {
        return (None, SampleId { cpu, pid, tid, time, ..SampleId::ABSENT });
    }
    // A side-band record of an unknown event most likely has the first event's layout.
    let known = record.kind.is_kernel() && record.kind.name().is_some() && !metadata.events.is_empty();
    let event = known.then(|| metadata.event_of(record).unwrap_or(0));
    let who = event.and_then(|event| SampleId::parse(record, &metadata.events[event].attr).ok());
    (event, who.unwrap_or(SampleId::ABSENT))
}

/// `Progress` counts bytes of work, for a progress bar. `total` is 0 for a pipe.
#[derive(Debug, Default)]
pub struct Progress {
    pub done: AtomicU64,
    pub total: AtomicU64,
}

/// A `Sweeper` gives pages back behind a worker that moves through a mapped file, and counts its progress.
#[derive(Default)]
pub(crate) struct Sweeper {
    unreleased: usize,
}

impl Sweeper {
    pub fn passed(&mut self, run: &Run, progress: Option<&Progress>) {
        const EVERY: usize = 2 << 20;
        if let Some(progress) = progress {
            progress.done.fetch_add(run.range.len() as u64, Ordering::Relaxed);
        }
        self.unreleased += run.range.len();
        if self.unreleased >= EVERY {
            // A fault maps its neighbours too, even released ones, so the sweep reaches far back.
            run.buffer.release(run.range.start.saturating_sub(64 * EVERY)..run.range.end);
            self.unreleased = 0;
        }
    }
}

//! What the first pass counts.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ferf_abi::Kind;
use ferf_abi::sample::MADE_UP_TIMES;

#[derive(Clone, Debug, Default)]
pub struct EventTally {
    pub samples: u64,
    pub lost_samples: u64,
    /// A BPF filter has dropped these on purpose.
    pub filtered_samples: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// These are the counts that `record -s` has stored, in their stored order.
    pub thread_counts: Vec<ThreadCount>,
    /// It counts records by type, but for samples, which are in `events`.
    pub others: BTreeMap<Kind, u64>,
    /// The index is an event. Events after the last one that has any record are left out.
    pub events: Vec<EventTally>,
    /// It counts samples whose id is that of no event.
    pub orphans: u64,
    /// It is the sum over `PERF_RECORD_LOST`: records of any type that found their ring full.
    pub lost_records: u64,
    /// It counts samples whose user frames were deferred, and never came.
    pub without_user_frames: u64,
    /// It is true if a sample has a made-up time, as the sums of short waits have.
    pub has_made_up_times: bool,
    /// It holds the times of the first and the last sample.
    pub span: Option<RangeInclusive<u64>>,
}

/// A `ThreadCount` is what an event had counted on one CPU when a thread exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadCount {
    pub pid: i32,
    pub tid: i32,
    pub event: usize,
    pub value: u64,
}

impl Tally {
    #[inline]
    pub(crate) fn event_mut(&mut self, event: usize) -> &mut EventTally {
        if self.events.len() <= event {
            self.events.resize_with(event + 1, EventTally::default);
        }
        &mut self.events[event]
    }

    #[inline]
    pub(crate) fn widen_span(&mut self, earliest: u64, latest: u64) {
        if earliest >= MADE_UP_TIMES {
            self.has_made_up_times = true;
            return;
        }
        let span = self.span.get_or_insert(earliest..=latest);
        *span = earliest.min(*span.start())..=latest.max(*span.end());
    }

    pub fn event(&self, event: usize) -> EventTally {
        self.events.get(event).cloned().unwrap_or_default()
    }

    pub fn samples(&self) -> u64 {
        self.events.iter().map(|event| event.samples).sum::<u64>() + self.orphans
    }

    pub fn count(&self, kind: Kind) -> u64 {
        if kind == Kind::SAMPLE { self.samples() } else { self.others.get(&kind).copied().unwrap_or(0) }
    }

    /// Since Linux 6.0 the recorder restates a full ring's losses by event, so the two counts overlap.
    pub fn lost(&self) -> u64 {
        self.events
            .iter()
            .fold(0, |sum: u64, event| sum.saturating_add(event.lost_samples))
            .max(self.lost_records)
    }

    /// Returns the types that ferf does not know, with their counts.
    pub fn unknown(&self) -> impl Iterator<Item = (Kind, u64)> {
        self.others.iter().map(|(&kind, &count)| (kind, count)).filter(|(kind, _)| kind.name().is_none())
    }
}

//! Summing up samples that lie side by side, on all CPUs, for the first pass to take whole.
//!
//! Only hopping from the first record tells for sure where another starts, so a worker guesses. A wrong guess costs
//! only time, because the first pass takes a streak only if it arrives exactly at its start.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use ferf_abi::sample::MADE_UP_TIMES;
use ferf_abi::{Kind, Record};
use ferf_recording::{Buffer, Metadata};
use rayon::prelude::*;

/// A `Streak` holds samples that have times, and are of the first events. If order matters, they are one CPU's and in
/// time order.
pub(crate) struct Streak {
    pub range: Range<usize>,
    /// The index is an event.
    pub samples: [u16; 32],
    pub cpu: Option<u32>,
    /// It holds the first sample's time, and the ends of all their times.
    pub first: u64,
    pub earliest: u64,
    pub latest: u64,
}

/// These two are in bytes.
const SHORTEST: usize = 256;
const LONGEST: usize = 32 << 10;
/// `SLICE` is one worker's share of the bytes.
const SLICE: usize = 256 << 10;

/// Returns how much has to be searched at once for every worker to get a share.
pub(crate) fn bytes_for_all_workers() -> usize {
    SLICE * rayon::current_num_threads()
}

#[derive(Default)]
pub(crate) struct Streaks {
    found: VecDeque<Streak>,
    /// It holds the buffer that they are in, and how far it has been searched.
    buffer: Weak<Buffer>,
    searched: usize,
}

impl Streaks {
    /// Returns the streak at the start of `range`, where a sample is.
    pub fn take(
        &mut self,
        metadata: &Metadata,
        buffer: &Arc<Buffer>,
        range: Range<usize>,
        ordered: bool,
    ) -> Option<Streak> {
        if range.start >= self.searched || self.buffer.as_ptr() != Arc::as_ptr(buffer) {
            let search = |start: usize| search(metadata, &buffer[..range.end], start, ordered);
            // A small recording is read before threads could start.
            self.found = match range.len() {
                ..=SLICE => search(range.start).into(),
                _ => range.clone().into_par_iter().step_by(SLICE).flat_map_iter(search).collect(),
            };
            (self.buffer, self.searched) = (Arc::downgrade(buffer), range.end);
        }
        while self.found.pop_front_if(|streak| streak.range.start < range.start).is_some() {}
        self.found.pop_front_if(|streak| streak.range.start == range.start)
    }

    /// Call it when the events may have changed.
    pub fn forget(&mut self) {
        self.found.clear();
    }
}

/// Returns the streaks that start in the slice at `start`.
fn search(metadata: &Metadata, bytes: &[u8], start: usize, ordered: bool) -> Vec<Streak> {
    const GUESSES: usize = 2048;
    let (mut found, mut index, mut guesses, mut in_step) = (Vec::new(), start, 0, false);
    let end = bytes.len().min(start + SLICE);
    while index < end && guesses < GUESSES {
        let record = Record::first(&bytes[index..], metadata.endian);
        if let Some(streak) = streak(metadata, bytes, index..end.min(index + LONGEST), ordered) {
            index = streak.range.end;
            in_step = true;
            found.extend((streak.range.len() >= SHORTEST).then_some(streak));
        } else if let Some(other) = record.filter(|record| in_step && record.kind.name().is_some()) {
            index += other.size();
        } else {
            (index, guesses) = (index + 8, guesses + 1);
        }
    }
    found
}

/// Its samples start within `starts`.
fn streak(metadata: &Metadata, bytes: &[u8], starts: Range<usize>, ordered: bool) -> Option<Streak> {
    let sample_at = |index: usize| {
        let record =
            Record::first(&bytes[index..], metadata.endian).filter(|record| record.kind == Kind::SAMPLE)?;
        ferf_abi::prefetch_beyond(record.bytes());
        let event =
            metadata.event_of(&record).filter(|&event| !metadata.events[event].is_early_sum(record.misc))?;
        let layout = &metadata.events[event].layout;
        let time = layout.time(&record).filter(|time| (1..MADE_UP_TIMES).contains(time))?;
        Some((record.size(), event, time, layout.cpu(&record)))
    };
    let (mut samples, mut index) = ([0; _], starts.start);
    let (mut head, mut earliest, mut latest) = (None, u64::MAX, 0);
    while index < starts.end
        && let Some((size, event, time, cpu)) = sample_at(index)
        && let Some(count) = samples.get_mut(event)
        && (head.get_or_insert((time, cpu)).1 == cpu && time >= latest || !ordered)
    {
        *count += 1;
        (index, earliest, latest) = (index + size, earliest.min(time), latest.max(time));
    }
    head.map(|(first, cpu)| Streak { range: starts.start..index, samples, cpu, first, earliest, latest })
}

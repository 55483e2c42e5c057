//! The stretches of time from which records may be missing.
//!
//! The kernel reports a loss with the next record that fits the same ring, which can be long after a thread has
//! moved on to another CPU. The first pass is ahead of the second, so it can tell where each loss began.

use ferf_abi::SampleId;
use ferf_recording::Unrecorded;

/// `MAX_CPUS` is the most CPUs that Linux can be built for. A higher number comes from damage.
pub const MAX_CPUS: usize = 8192;

/// A `Gap` is a stretch of time in which a ring was full, or nothing was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// It is `None` if the records do not say.
    pub cpu: Option<usize>,
    /// It is the time of the ring's last sample before the loss.
    pub from: u64,
    pub to: u64,
}

#[derive(Clone, Copy, Default)]
struct Ring {
    /// It is the time of its last sample, and the round that brought that.
    last: u64,
    round: u64,
    /// Once the next round has ended, this is its latest time. The ring was emptied before then, so a loss was over.
    emptied: Option<u64>,
    /// The recorder found it full, and the kernel has yet to say what was lost.
    owed: bool,
}

#[derive(Default)]
pub struct Gaps {
    /// They are in the order that they were found.
    pub found: Vec<Gap>,
    /// It is the time at which the recording ended, if its recorder says so.
    pub end: Option<u64>,
    /// These are the same gaps as first and last times, which are in order and do not overlap.
    spans: Vec<(u64, u64)>,
    /// The first ring stands for records without a CPU, and then comes each CPU's that has had a record.
    rings: Vec<Option<Ring>>,
    round: u64,
    /// It holds the losses that the rings have reported, and the totals that the recorder states at the end.
    reported: u64,
    stated: u64,
    /// It is the round in which the totals were last found to be higher.
    doubted: Option<u64>,
}

fn slot(cpu: Option<u32>) -> usize {
    cpu.map(|cpu| cpu as usize).filter(|&cpu| cpu < MAX_CPUS).map_or(0, |cpu| cpu + 1)
}

impl Gaps {
    /// Returns whether a record from between these times may be missing.
    #[inline]
    pub fn between(&self, first: u64, last: u64) -> bool {
        self.spans.get(self.spans.partition_point(|span| span.1 < first)).is_some_and(|span| span.0 < last)
    }

    fn add(&mut self, slot: usize, from: u64, to: u64) {
        let (spans, to) = (&mut self.spans, to.max(from));
        let touched = spans.partition_point(|span| span.1 < from)..spans.partition_point(|span| span.0 <= to);
        let joined = spans[touched.clone()]
            .iter()
            .fold((from, to), |all, span| (all.0.min(span.0), all.1.max(span.1)));
        spans.splice(touched, [joined]);
        self.found.push(Gap { cpu: slot.checked_sub(1), from, to });
    }

    #[inline]
    fn ring(&mut self, slot: usize) -> &mut Ring {
        if self.rings.len() <= slot {
            self.rings.resize(slot + 1, None);
        }
        self.rings[slot].get_or_insert_default()
    }

    #[inline]
    pub(crate) fn note_sample(&mut self, cpu: Option<u32>, time: u64) {
        let (round, ring) = (self.round, self.ring(slot(cpu)));
        (ring.last, ring.round, ring.emptied) = (time, round, None);
    }

    /// `latest` is the latest time of any record so far.
    pub(crate) fn note_round(&mut self, latest: u64) {
        for slot in 0..self.rings.len() {
            let passed = |ring: &&mut Ring| ring.round < self.round && ring.emptied.is_none();
            let Some(ring) = self.rings[slot].as_mut().filter(passed) else { continue };
            ring.emptied = Some(latest);
            if let (true, from) = (std::mem::take(&mut ring.owed), ring.last) {
                self.add(slot, from, latest);
            }
        }
        self.round += 1;
    }

    /// A `count` of 0 is the recorder's word that the ring was full.
    pub(crate) fn note_loss(&mut self, who: &SampleId, count: u64, latest: u64) {
        self.reported = self.reported.saturating_add(count);
        let (slot, to) =
            (slot(who.cpu.try_into().ok()), if matches!(who.time, 0 | u64::MAX) { latest } else { who.time });
        let earliest = (slot == 0).then(|| self.rings.iter().flatten().map(|ring| ring.last).min()).flatten();
        let ring = self.ring(slot);
        ring.owed = count == 0;
        let (from, emptied) = (earliest.unwrap_or(ring.last), ring.emptied.filter(|_| slot > 0));
        if count > 0 {
            self.add(slot, from, to.min(emptied.unwrap_or(u64::MAX)));
        }
    }

    pub(crate) fn note_unrecorded(&mut self, Unrecorded { from, to }: Unrecorded) {
        self.add(slot(None), from, to);
    }

    /// Hears of a total that the recorder states.
    pub(crate) fn note_total(&mut self, count: u64) {
        self.stated = self.stated.saturating_add(count);
        if self.stated > self.reported && self.doubted.replace(self.round) != Some(self.round) {
            // Some ring was full when its last record had been written, and nothing says which.
            for slot in 0..self.rings.len() {
                self.rings[slot].inspect(|ring| self.add(slot, ring.last, ring.emptied.unwrap_or(u64::MAX)));
            }
        }
    }
}

//! The stretches of time from which records may be missing.
//!
//! The kernel reports a loss with the next record that fits the same ring, which can be long after a thread has
//! moved on to another CPU. The first pass is ahead of the second, so it can tell where each loss began.

use ferf_abi::sideband::Sideband;
use ferf_abi::{Kind, Record};
use ferf_recording::Metadata;
use foldhash::HashMap;

use crate::run::event_and_id;

#[derive(Default)]
struct Ring {
    /// The time of its last sample, and the round that brought that.
    last: u64,
    round: u64,
    /// Once the next round has ended, its latest time. The ring was emptied before then, so a loss was over.
    emptied: Option<u64>,
    /// The recorder found it full, and the kernel has yet to say what was lost.
    owed: bool,
}

#[derive(Default)]
pub struct Gaps {
    /// First and last times. They are in order, and do not overlap.
    spans: Vec<(u64, u64)>,
    /// By CPU.
    rings: HashMap<i32, Ring>,
    round: u64,
    /// The losses that the rings have reported, and the totals that the recorder states at the end.
    reported: u64,
    stated: u64,
}

fn add(spans: &mut Vec<(u64, u64)>, first: u64, last: u64) {
    let last = last.max(first);
    let touched = spans.partition_point(|span| span.1 < first)..spans.partition_point(|span| span.0 <= last);
    let joined =
        spans[touched.clone()].iter().fold((first, last), |all, span| (all.0.min(span.0), all.1.max(span.1)));
    spans.splice(touched, [joined]);
}

impl Gaps {
    /// Whether a record from between these times may be missing.
    #[inline]
    pub fn between(&self, first: u64, last: u64) -> bool {
        self.spans.get(self.spans.partition_point(|span| span.1 < first)).is_some_and(|span| span.0 < last)
    }

    /// `latest` is the latest time of any record so far.
    pub(crate) fn note(&mut self, record: &Record, event: Option<usize>, metadata: &Metadata, latest: u64) {
        if record.kind == Kind::SAMPLE {
            let Some(Ok(sample)) = event.map(|event| metadata.events[event].layout.parse(record)) else {
                return;
            };
            let ring = self.rings.entry(sample.who.cpu).or_default();
            (ring.last, ring.round, ring.emptied) = (sample.who.time, self.round, None);
        } else if record.kind == Kind::FINISHED_ROUND {
            for ring in
                self.rings.values_mut().filter(|ring| ring.round < self.round && ring.emptied.is_none())
            {
                ring.emptied = Some(latest);
                if std::mem::take(&mut ring.owed) {
                    add(&mut self.spans, ring.last, latest);
                }
            }
            self.round += 1;
        } else if let Ok(Sideband::Lost { count, .. }) = Sideband::parse(record) {
            let who = event_and_id(record, metadata).1;
            let ring = self.rings.entry(who.cpu).or_default();
            (ring.owed, self.reported) = (count == 0, self.reported.saturating_add(count));
            if count > 0 {
                let until = if who.time == 0 { u64::MAX } else { who.time };
                add(&mut self.spans, ring.last, until.min(ring.emptied.unwrap_or(u64::MAX)));
            }
        } else if let Ok(Sideband::LostSamples { count }) = Sideband::parse(record) {
            self.stated = self.stated.saturating_add(count);
            if self.stated > self.reported {
                // Some ring was full when its last record had been written, and nothing says which.
                for ring in self.rings.values() {
                    add(&mut self.spans, ring.last, ring.emptied.unwrap_or(u64::MAX));
                }
            }
        }
    }
}

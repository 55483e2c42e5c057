//! What every packet has: its machine, its sequence and its time.

use std::sync::atomic::{AtomicU32, Ordering};

use ferf_abi::SampleId;
use ferf_samples::Filter;
use prost::Message;

use super::schema::{Data, Trace, TracePacket};

/// `Ids` gives out numbers for sequences and tracks, from 1.
#[derive(Default)]
pub(super) struct Ids(AtomicU32);

impl Ids {
    pub fn next(&self) -> u32 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// `Packets` writes one sequence of one recording.
#[derive(Clone, Copy)]
pub(super) struct Packets<'a> {
    pub ids: &'a Ids,
    machine: u32,
    sequence: u32,
    shift: i64,
    filter: &'a Filter,
}

impl<'a> Packets<'a> {
    pub fn new(ids: &'a Ids, machine: u32, shift: i64, filter: &'a Filter) -> Packets<'a> {
        Packets { ids, machine, sequence: ids.next(), shift, filter }
    }

    pub fn another_sequence(self) -> Packets<'a> {
        Packets { sequence: self.ids.next(), ..self }
    }

    /// Converts a time from the recording's clock to the trace's.
    pub fn time(&self, time: u64) -> u64 {
        time.saturating_add_signed(self.shift)
    }

    pub fn covers_time(&self, time: u64) -> bool {
        let ranges = &self.filter.times;
        ranges.is_empty() || ranges.iter().any(|range| range.contains(&self.time(time)))
    }

    /// Returns whether this time and CPU were asked for.
    pub fn covers(&self, who: &SampleId) -> bool {
        self.filter.allows_cpu(who) && self.covers_time(who.time)
    }

    /// `rest` has whatever else the packet is to say.
    pub fn put_with(
        &self,
        out: &mut Vec<u8>,
        time: Option<u64>,
        data: impl Into<Option<Data>>,
        rest: TracePacket,
    ) {
        let (timestamp, data) = (time.map(|time| self.time(time)), data.into());
        let packet =
            TracePacket { timestamp, sequence_id: self.sequence, machine_id: self.machine, data, ..rest };
        // A vector always has room.
        _ = Trace { packet }.encode(out);
    }

    pub fn put(&self, out: &mut Vec<u8>, time: Option<u64>, data: Data) {
        self.put_with(out, time, data, TracePacket::default());
    }
}

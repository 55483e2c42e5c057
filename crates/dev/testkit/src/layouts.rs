//! Recordings of one event whose attr a test chooses, for layouts that no kernel at hand writes.

use std::path::Path;

use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::SidebandWriter;
use ferf_abi::{Attr, CpuMode, Encoder, Endian, Kind, SampleId};
use ferf_recording::Description;
use ferf_recording::feature::EventDescription;

use crate::Fabricator;

/// Each thread is a process of its own, and times are in nanoseconds.
pub struct OneEvent(Fabricator);

impl OneEvent {
    /// Returns the attr to start from. Its samples have an address, a thread, a time and a period, and then `fields`.
    pub fn attr(fields: u64) -> Attr {
        let sample_type = field::IP | field::TID | field::TIME | field::PERIOD | fields;
        Attr { sample_type, flags: flag::SAMPLE_ID_ALL, sample_period: 1, ..Attr::new(pmu::SOFTWARE, 0) }
    }

    pub fn new(path: &Path, name: &str, attr: Attr, endian: Endian, compression: Option<u32>) -> OneEvent {
        let events = vec![EventDescription { name: name.to_owned(), attr, ids: vec![1] }];
        let description = Description { endian, events, features: Vec::new(), compression };
        OneEvent(Fabricator::described(path, description, false))
    }

    /// Writes a sample in the kernel with a period of 1. `rest` appends the attr's other fields.
    pub fn sample(&mut self, time: u64, tid: i32, rest: impl FnOnce(&mut Encoder) -> &mut Encoder) {
        self.0.records.record(Kind::SAMPLE, CpuMode::Kernel as u16, |e| {
            rest(e.u64(0xffff_ffff_0000_0010).i32(tid).i32(tid).u64(time).u64(1));
        });
    }

    /// Writes a kernel record whose body is these words.
    pub fn other(&mut self, time: u64, tid: i32, kind: Kind, misc: u16, words: &[u64]) {
        let who = SampleId { pid: tid, tid, time, ..SampleId::ZERO };
        self.0.records.record(kind, misc, |e| who.encode(&self.0.attr, e.words(words.iter().copied())));
    }

    pub fn exec(&mut self, time: u64, tid: i32, name: &str) {
        let who = SampleId { pid: tid, tid, time, ..SampleId::ZERO };
        SidebandWriter { encoder: &mut self.0.records, attr: &self.0.attr, who }.comm(
            tid,
            tid,
            name.as_bytes(),
            true,
        );
    }

    pub fn exit(&mut self, time: u64, tid: i32) {
        // Both halves of each word are the same, so the byte order does not matter.
        let ids = u64::from(tid.unsigned_abs()) * (1 << 32 | 1);
        self.other(time, tid, Kind::EXIT, 0, &[ids, ids, time]);
    }

    pub fn end_round(&mut self) {
        self.0.end_round();
    }

    pub fn finish(self) {
        self.0.finish();
    }
}

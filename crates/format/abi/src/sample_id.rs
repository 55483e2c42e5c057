//! `struct sample_id`: who, when and where, at the end of each kernel record that is not a sample.

use crate::attr::{field, flag};
use crate::record::Header;
use crate::{Attr, Cursor, Encoder, Record, Short};

const FIELDS: u64 = field::TID | field::TIME | field::ID | field::STREAM_ID | field::CPU | field::IDENTIFIER;

/// A `SampleId` holds the fields that samples and side-band records share. As in perf, a pid, tid or CPU that was not
/// recorded is -1; a time or id is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleId {
    pub pid: i32,
    pub tid: i32,
    pub time: u64,
    pub id: u64,
    pub stream_id: u64,
    pub cpu: i32,
}

impl SampleId {
    pub const ABSENT: SampleId = SampleId { pid: -1, tid: -1, time: 0, id: 0, stream_id: 0, cpu: -1 };
    /// Records that a tool made up carry these values. Their time of zero puts them before the kernel's.
    pub const ZERO: SampleId = SampleId { pid: 0, tid: 0, cpu: 0, ..Self::ABSENT };

    /// Returns how many bytes it takes in this event's records.
    pub fn size(attr: &Attr) -> usize {
        if attr.has(flag::SAMPLE_ID_ALL) { 8 * (attr.sample_type & FIELDS).count_ones() as usize } else { 0 }
    }

    pub fn parse(record: &Record, attr: &Attr) -> Result<SampleId, Short> {
        let mut id = SampleId::ABSENT;
        if !attr.has(flag::SAMPLE_ID_ALL) {
            return Ok(id);
        }
        let start = record.size().checked_sub(Self::size(attr)).filter(|&start| start >= Header::SIZE);
        let mut c = Cursor::new(&record.bytes()[start.ok_or(Short)?..], record.endian);
        if attr.samples(field::TID) {
            (id.pid, id.tid) = (c.i32()?, c.i32()?);
        }
        id.time = c.u64_if(attr.samples(field::TIME))?.unwrap_or(0);
        id.id = c.u64_if(attr.samples(field::ID))?.unwrap_or(0);
        id.stream_id = c.u64_if(attr.samples(field::STREAM_ID))?.unwrap_or(0);
        if attr.samples(field::CPU) {
            id.cpu = (c.i32()?, c.u32()?).0;
        }
        id.id = c.u64_if(attr.samples(field::IDENTIFIER))?.unwrap_or(id.id);
        Ok(id)
    }

    pub fn encode(&self, attr: &Attr, e: &mut Encoder) {
        let has = |field| attr.has(flag::SAMPLE_ID_ALL) && attr.samples(field);
        if has(field::TID) {
            e.i32(self.pid).i32(self.tid);
        }
        let words = [(field::TIME, self.time), (field::ID, self.id), (field::STREAM_ID, self.stream_id)];
        e.words(words.into_iter().filter(|(field, _)| has(*field)).map(|(_, word)| word));
        if has(field::CPU) {
            e.i32(self.cpu).u32(0);
        }
        if has(field::IDENTIFIER) {
            e.u64(self.id);
        }
    }
}

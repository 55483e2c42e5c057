//! The record that says that something between two times was not recorded, though nothing was lost.

use ferf_abi::{Encoder, Kind, Record};

/// This is a kind of `EVENT_UPDATE` of ferf's own, which perf passes over.
const KIND: u64 = 0x6665_7268;

/// The events were turned off, or their ring was overwritten. What began before this must not be paired with what ended
/// after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrecorded {
    pub from: u64,
    pub to: u64,
}

impl Unrecorded {
    pub fn parse(record: &Record) -> Option<Unrecorded> {
        let mut c = (record.kind == Kind::EVENT_UPDATE).then(|| record.body())?;
        let (kind, _id) = (c.u64().ok()?, c.u64().ok()?);
        Some(Unrecorded { from: c.u64().ok()?, to: c.u64().ok()? }).filter(|_| kind == KIND)
    }

    /// perf refuses the record unless `id` is that of one of the events.
    pub fn encode(self, id: u64, e: &mut Encoder) {
        e.record(Kind::EVENT_UPDATE, 0, |e| _ = e.words([KIND, id, self.from, self.to]));
    }
}

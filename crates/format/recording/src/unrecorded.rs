//! The record that says that something between two times was not recorded, though nothing was lost.

use ferf_abi::{Encoder, OwnRecord, Record};

/// The events were turned off, or their ring was overwritten. What began before this must not be paired with what ended
/// after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrecorded {
    pub from: u64,
    pub to: u64,
}

impl Unrecorded {
    pub fn parse(record: &Record) -> Option<Unrecorded> {
        let mut c = OwnRecord::Unrecorded.content(record)?;
        Some(Unrecorded { from: c.u64().ok()?, to: c.u64().ok()? })
    }

    /// `id` must be that of one of the events.
    pub fn encode(self, id: u64, e: &mut Encoder) {
        OwnRecord::Unrecorded.encode(id, e, |e| _ = e.words([self.from, self.to]));
    }
}

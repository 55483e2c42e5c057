//! What the caller does with records on their way out of the rings.

use ferf_abi::{Endian, Record};

/// `DueRecords` are those that are about to leave one ring.
pub trait DueRecords: Send {
    fn size(&self) -> u64;

    /// Shows them, oldest first. Each one's room is given back once it has been seen.
    fn take_each(self, visit: impl FnMut(&Record));

    /// Appends them to `out` as they are.
    fn take_all(self, out: &mut Vec<u8>);
}

/// `RingRecords` are what has left one ring.
#[derive(Default)]
pub struct RingRecords {
    /// It is `u32::MAX` for a ring that follows a thread.
    pub cpu: u32,
    pub records: Vec<u8>,
}

impl RingRecords {
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        Record::all(&self.records, Endian::Native)
    }
}

/// `()` takes the records as they are.
pub trait Drain {
    /// Returns whether records go through [`Self::preview`], which reads them in the ring.
    fn previews(&self) -> bool {
        false
    }

    /// Sees every ring's records before any is taken. One that is not `due` stays for the next time, when it
    /// is no longer `new`.
    fn preview(&mut self, _record: &Record, _due: bool, _new: bool) {}

    fn previewed(&mut self) {}

    /// Takes the records of each ring, on any threads, and stores what is to stand for them.
    fn take(&mut self, rings: Vec<(impl DueRecords, &mut RingRecords)>) {
        rings.into_iter().for_each(|(due, out)| due.take_all(&mut out.records));
    }

    /// These records are all that is left of a ring which has overwritten older ones.
    fn overwritten(&mut self, _records: &[u8]) {}

    /// Sees each ring's records once all have been taken.
    fn drained(&mut self, _cpu: u32, _records: &mut Vec<u8>) {}
}

impl Drain for () {}

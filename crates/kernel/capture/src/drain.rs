//! What the caller does with records on their way out of the rings.

use ferf_abi::Record;

/// `DueRecords` are those that are about to leave one ring.
pub trait DueRecords: Send {
    fn size(&self) -> u64;

    /// Shows them, oldest first. Each one's room is given back once it has been seen.
    fn take_each(self, visit: impl FnMut(&Record));
}

/// `()` takes the records as they are.
pub trait Drain {
    /// Returns whether records go through [`Self::preview`] and [`Self::rewrite_all`], which read them in the ring.
    fn rewrites(&self) -> bool {
        false
    }

    /// Sees every ring's records before any is rewritten. One that is not `due` stays for the next time, when it
    /// is no longer `new`.
    fn preview(&mut self, _record: &Record, _due: bool, _new: bool) {}

    fn previewed(&mut self) {}

    /// Takes the records of each of `rings`, on any threads, and returns what is to stand for them, ring by ring.
    fn rewrite_all(&mut self, _rings: Vec<impl DueRecords>) -> Vec<Vec<u8>> {
        Vec::new()
    }

    /// These records are all that is left of a ring which has overwritten older ones.
    fn overwritten(&mut self, _records: &[u8]) {}

    /// The records from `start` on are from one ring.
    fn drained(&mut self, _cpu: u32, _records: &mut Vec<u8>, _start: usize) {}
}

impl Drain for () {}

//! What the caller does with records on their way out of the rings.

use ferf_abi::Record;

/// `()` takes the records as they are.
pub trait Drain {
    /// Returns whether records go through [`Self::preview`] and [`Self::rewrite`], which read them in the ring.
    fn rewrites(&self) -> bool {
        false
    }

    /// Sees every ring's records before any is rewritten. One that is not `due` stays for the next time, when it
    /// is no longer `new`.
    fn preview(&mut self, _record: &Record, _due: bool, _new: bool) {}

    fn previewed(&mut self) {}

    fn rewrite(&mut self, _record: &Record, _out: &mut Vec<u8>) {}

    /// These records are all that is left of a ring which has overwritten older ones.
    fn overwritten(&mut self, _records: &[u8]) {}

    /// The records from `start` on are from one ring.
    fn drained(&mut self, _cpu: u32, _records: &mut Vec<u8>, _start: usize) {}
}

impl Drain for () {}

//! A worker's memory of the threads that it has met.

use ferf_abi::SampleId;
use ferf_process::{Moment, Processes, Thread};

/// A `ThreadCache` remembers the thread of each recent sample, for as long as nothing about it changes.
pub(crate) struct ThreadCache {
    slots: Box<[Option<(i32, i32, Thread)>]>,
}

impl ThreadCache {
    const SLOTS: usize = 256;

    pub fn new() -> ThreadCache {
        ThreadCache { slots: vec![None; Self::SLOTS].into() }
    }

    #[inline]
    pub fn get(&mut self, processes: &Processes, who: &SampleId, moment: Moment) -> &Thread {
        let slot = &mut self.slots[who.tid as usize % Self::SLOTS];
        slot.take_if(|(pid, tid, thread)| {
            (*pid, *tid) != (who.pid, who.tid) || !thread.valid.contains(&moment)
        });
        &slot.get_or_insert_with(|| (who.pid, who.tid, processes.thread(who.pid, who.tid, moment))).2
    }
}

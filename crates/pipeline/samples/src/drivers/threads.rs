//! A worker's memory of the threads and the addresses that it has met.

use ferf_abi::SampleId;
use ferf_process::{Moment, PlaceCache, Processes, Thread};

/// Returns a cache for one worker. With more workers, each meets fewer addresses and gets a smaller one.
pub fn place_cache<T: Copy + Default>() -> PlaceCache<T> {
    let share = (1 << 17) / rayon::current_num_threads().next_power_of_two();
    PlaceCache::with_slots(share.clamp(1 << 13, 1 << 16))
}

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

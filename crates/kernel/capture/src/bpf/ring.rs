//! A ring that BPF programs on all CPUs write to.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};

use super::MapKind;

pub(crate) struct BpfRing {
    pub map: OwnedFd,
    /// This page starts with the reader's position.
    consumer: MmapRaw,
    /// This is a page that starts with the writers' position, and then the data twice, so that no record wraps.
    producer: MmapRaw,
    size: usize,
}

fn position(page: &MmapRaw) -> &AtomicU64 {
    // SAFETY: a mapping's start is aligned and lives as long as the mapping, and the kernel accesses the word atomically.
    unsafe { AtomicU64::from_ptr(page.as_mut_ptr().cast()) }
}

impl BpfRing {
    /// `size` is a power of two, and at least a page.
    pub fn new(size: usize) -> io::Result<BpfRing> {
        let (map, page) = (super::create(MapKind::Ring, 0, size as u32)?, rustix::param::page_size());
        let consumer = MmapOptions::new().len(page).map_raw(map.as_raw_fd())?;
        let producer =
            MmapOptions::new().offset(page as u64).len(page + 2 * size).map_raw_read_only(map.as_raw_fd())?;
        Ok(BpfRing { map, consumer, producer, size })
    }

    /// Shows the records that have been written, oldest first, and gives their room back.
    pub fn take_each(&mut self, mut visit: impl FnMut(&[u8])) {
        const BEING_WRITTEN: u32 = 1 << 31;
        const DISCARDED: u32 = 1 << 30;
        const HEADER: usize = 8;
        let (mut tail, head) = (
            position(&self.consumer).load(Ordering::Relaxed),
            position(&self.producer).load(Ordering::Acquire),
        );
        while tail < head {
            let record = self
                .producer
                .as_mut_ptr()
                .wrapping_add(self.producer.len() - 2 * self.size + tail as usize % self.size);
            // SAFETY: a record starts at an aligned place in the mapping, with a word that the kernel sets atomically.
            let header = unsafe { AtomicU32::from_ptr(record.cast()) }.load(Ordering::Acquire);
            if header & BEING_WRITTEN != 0 {
                break;
            }
            let len = ((header & !DISCARDED) as usize).min(self.size - HEADER);
            if header & DISCARDED == 0 {
                // SAFETY: the bytes are within the second copy's end, and the kernel leaves them alone until the tail has passed.
                visit(unsafe { std::slice::from_raw_parts(record.add(HEADER), len) });
            }
            tail += (HEADER + len).next_multiple_of(8) as u64;
        }
        position(&self.consumer).store(tail, Ordering::Release);
    }
}

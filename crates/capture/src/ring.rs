//! The buffer that the kernel writes one CPU's records to.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use ferf_abi::{Endian, Record};
use memmap2::{MmapOptions, MmapRaw};

use crate::syscall::EventFd;

/// Offsets in `struct perf_event_mmap_page`.
const DATA_HEAD: usize = 1024;
const DATA_TAIL: usize = 1032;

pub struct Ring {
    /// The control page, then the data.
    map: MmapRaw,
    size: usize,
    /// The kernel overwrites old records, and writes each one below the last.
    backward: bool,
    /// The head when the ring was last emptied.
    taken: u64,
}

impl Ring {
    pub(crate) fn map(event: &EventFd, size: usize, backward: bool) -> io::Result<Ring> {
        let mut options = MmapOptions::new();
        options.len(rustix::param::page_size() + size);
        // The kernel overwrites exactly when the reader has no way to store a tail.
        let fd = event.as_fd().as_raw_fd();
        let map = if backward { options.map_raw_read_only(fd) } else { options.map_raw(fd) }?;
        Ok(Ring { map, size, backward, taken: 0 })
    }

    pub fn is_backward(&self) -> bool {
        self.backward
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both offsets are aligned and inside the control page, which lives as long as `self`, and
        // the kernel accesses these words atomically.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }

    /// Appends `len` bytes from `position` on, going round the end.
    fn copy(&self, position: u64, len: u64, out: &mut Vec<u8>) {
        let (start, len) = ((position % self.size as u64) as usize, len.min(self.size as u64) as usize);
        let first = len.min(self.size - start);
        for (offset, len) in [(start, first), (0, len - first)] {
            // SAFETY: the range is inside the data pages. The kernel leaves it alone: a forward ring until the
            // tail moves, and a backward one while it is paused.
            out.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.map.as_ptr().add(self.map.len() - self.size + offset), len)
            });
        }
    }

    /// Appends the new records, oldest first. A backward ring must be paused.
    pub(crate) fn drain(&mut self, out: &mut Vec<u8>) {
        // A read-only mapping allows only a relaxed load, hence the fence.
        let head = self.word(DATA_HEAD).load(Ordering::Relaxed);
        std::sync::atomic::fence(Ordering::Acquire);
        if self.backward {
            let mut newest_first = Vec::new();
            self.copy(head, self.taken.wrapping_sub(head), &mut newest_first);
            // Once the ring has wrapped, the oldest record has lost its end, and is left out.
            let records: Vec<Record> = Record::all(&newest_first, Endian::Native).collect();
            records.iter().rev().for_each(|record| out.extend_from_slice(record.bytes()));
        } else {
            self.copy(self.taken, head.wrapping_sub(self.taken), out);
            self.word(DATA_TAIL).store(head, Ordering::Release);
        }
        self.taken = head;
    }
}

//! The buffer that the kernel writes one CPU's records to.

use std::borrow::Cow;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use ferf_abi::record::Header;
use ferf_abi::{Endian, Record};
use memmap2::{MmapOptions, MmapRaw};

use crate::syscall::EventFd;

/// These are offsets in `struct perf_event_mmap_page`.
const DATA_HEAD: usize = 1024;
const DATA_TAIL: usize = 1032;

/// Returns `len` bytes from `position` on of the ring in the last `size` bytes of `map`, in two parts where they go
/// round.
///
/// # Safety
///
/// Nothing may write to them while they are borrowed.
pub(crate) unsafe fn window(map: &MmapRaw, size: usize, position: u64, len: u64) -> [&[u8]; 2] {
    let (start, len) = ((position % size as u64) as usize, len.min(size as u64) as usize);
    let first = len.min(size - start);
    // SAFETY: both ranges are inside the ring.
    [(start, first), (0, len - first)].map(|(offset, len)| unsafe {
        std::slice::from_raw_parts(map.as_ptr().add(map.len() - size + offset), len)
    })
}

pub struct Ring {
    /// It holds the control page, then the data.
    map: MmapRaw,
    size: usize,
    /// The kernel overwrites old records, and writes each one below the last.
    backward: bool,
    /// It is the head when the ring was last emptied.
    taken: u64,
    /// It says how far [`Self::preview`] has looked.
    previewed: u64,
}

impl Ring {
    pub(crate) fn map(event: &EventFd, size: usize, backward: bool) -> io::Result<Ring> {
        let mut options = MmapOptions::new();
        options.len(rustix::param::page_size() + size);
        // The kernel overwrites exactly when the reader has no way to store a tail.
        let fd = event.as_fd().as_raw_fd();
        let map = if backward { options.map_raw_read_only(fd) } else { options.map_raw(fd) }?;
        Ok(Ring { map, size, backward, taken: 0, previewed: 0 })
    }

    pub fn is_backward(&self) -> bool {
        self.backward
    }

    pub(crate) fn mapped_len(&self) -> usize {
        self.map.len()
    }

    pub(crate) fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: all offsets are aligned and inside the control page, which lives as long as `self`, and
        // the kernel accesses these words atomically.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }

    fn parts(&self, position: u64, len: u64) -> [&[u8]; 2] {
        // SAFETY: the kernel leaves the range alone: a forward ring until the tail moves, which takes `&mut self`,
        // and a backward one while it is paused.
        unsafe { window(&self.map, self.size, position, len) }
    }

    /// Returns where the kernel has written up to.
    pub(crate) fn head(&self) -> u64 {
        // A read-only mapping allows only a relaxed load, hence the fence.
        let head = self.word(DATA_HEAD).load(Ordering::Relaxed);
        std::sync::atomic::fence(Ordering::Acquire);
        head
    }

    pub(crate) fn tail(&self) -> u64 {
        self.taken
    }

    pub(crate) fn holds(&self, bytes: u64) -> bool {
        !self.backward && self.head() - self.taken >= bytes.min(self.size as u64 / 4)
    }

    /// Returns whether a record may have found no room while the tail was at `tail`. None has more than 64 KiB.
    pub(crate) fn was_crowded(&self, tail: u64) -> bool {
        !self.backward && self.head() - tail + (1 << 16) > self.size as u64
    }

    /// Returns whether a backward ring has written more than it holds while its head went from `tail` to `head`.
    pub(crate) fn has_wrapped(&self, tail: u64, head: u64) -> bool {
        self.backward && tail.wrapping_sub(head) > self.size as u64
    }

    /// Shows the record at `position` of a forward ring, in place unless it wraps. Returns the next position.
    fn visit(&self, position: u64, head: u64, visit: impl FnOnce(&Record)) -> u64 {
        // Records are aligned, so a header never wraps.
        let [header, _] = self.parts(position, Header::SIZE as u64);
        let size = header.last_chunk().map_or(0, |&size| u16::from_ne_bytes(size));
        // Copied stacks lie pages apart, and are mostly of one size. So the next record's two ends can be fetched early.
        if size >= 4096 && position + 2 * u64::from(size) <= head {
            let [next, _] = self.parts(position + u64::from(size), size.into());
            ferf_abi::prefetch(next);
        }
        let bytes = match self.parts(position, u64::from(size).min(head - position)) {
            [whole, []] => Cow::Borrowed(whole),
            parts => Cow::Owned(parts.concat()),
        };
        Record::first(&bytes, Endian::Native)
            .inspect(visit)
            .map_or(head, |record| position + record.size() as u64)
    }

    /// Shows the records up to `head` and leaves them there. Each comes with its position, and whether it is new.
    pub(crate) fn preview(&mut self, head: u64, mut visit: impl FnMut(&Record, u64, bool)) {
        let mut position = self.taken;
        while position < head {
            position =
                self.visit(position, head, |record| visit(record, position, position >= self.previewed));
        }
        self.previewed = head;
    }

    /// Shows the records up to `head`, oldest first, and gives their room back. A backward ring must be paused.
    pub(crate) fn take_each(&mut self, head: u64, mut visit: impl FnMut(&Record)) {
        if self.backward {
            let newest_first = self.parts(head, self.taken.wrapping_sub(head)).concat();
            // Once the ring has wrapped, the oldest record has lost its end, and is left out.
            let records: Vec<Record> = Record::all(&newest_first, Endian::Native).collect();
            records.iter().rev().for_each(visit);
            self.taken = head;
            return;
        }
        while self.taken < head {
            self.taken = self.visit(self.taken, head, &mut visit);
            self.word(DATA_TAIL).store(self.taken, Ordering::Release);
        }
    }

    /// Works like [`Self::take_each`], but appends the records as they are.
    pub(crate) fn take_all(&mut self, head: u64, out: &mut Vec<u8>) {
        if self.backward {
            return self.take_each(head, |record| out.extend_from_slice(record.bytes()));
        }
        self.parts(self.taken, head.wrapping_sub(self.taken))
            .iter()
            .for_each(|part| out.extend_from_slice(part));
        self.word(DATA_TAIL).store(head, Ordering::Release);
        self.taken = head;
    }
}

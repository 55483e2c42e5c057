//! The second ring of an event that traces, which the processor fills.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering;

use ferf_abi::auxtrace::{BTS_RECORD, Chunk, TimeConversion};
use ferf_machine::Tracer;
use memmap2::{MmapOptions, MmapRaw};

use crate::Ring;
use crate::ring::window;
use crate::syscall::EventFd;

/// These are offsets in `struct perf_event_mmap_page`.
const CAPABILITIES: usize = 40;
const TIME_SCALE: usize = 48;
const TIME_ZERO: usize = 64;
const TIME_CYCLES: usize = 80;
const TIME_MASK: usize = 88;
const AUX_HEAD: usize = 1056;
const AUX_TAIL: usize = 1064;
const AUX_OFFSET: usize = 1072;
const AUX_SIZE: usize = 1080;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AuxPlan {
    /// It is in bytes: a power of two, and at least a page. It is 0 if no event traces.
    pub size: usize,
    /// The processor overwrites the ring, and a snapshot takes at most this many of the newest bytes.
    pub snapshot: Option<usize>,
}

pub(crate) struct AuxRing {
    map: MmapRaw,
    snapshot: Option<usize>,
    /// It is the size of a record. None goes round the ring's end.
    unit: usize,
    /// It is true if the head goes on counting while the ring is overwritten. Otherwise it is only a place in the ring.
    head_counts_on: bool,
    /// It is the head when the ring was last read.
    taken: u64,
    /// It says whose it is, and where in its trace the next piece starts.
    next: Chunk,
}

impl AuxRing {
    /// `ring` is the event's first.
    pub fn map(
        event: &EventFd,
        ring: &Ring,
        tracer: Tracer,
        plan: AuxPlan,
        owner: Chunk,
    ) -> io::Result<AuxRing> {
        ring.word(AUX_OFFSET).store(ring.mapped_len() as u64, Ordering::Relaxed);
        ring.word(AUX_SIZE).store(plan.size as u64, Ordering::Relaxed);
        let (mut options, fd) = (MmapOptions::new(), event.as_fd().as_raw_fd());
        options.offset(ring.mapped_len() as u64).len(plan.size);
        let map = if plan.snapshot.is_some() { options.map_raw_read_only(fd) } else { options.map_raw(fd) }?;
        let unit = if tracer == Tracer::BranchTraceStore { BTS_RECORD } else { 1 };
        Ok(AuxRing {
            map,
            snapshot: plan.snapshot,
            unit,
            head_counts_on: tracer == Tracer::CoreSight,
            taken: 0,
            next: owner,
        })
    }

    pub fn is_overwritten(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Returns what has come since the last time, or a snapshot, for which the event must be off. Returns `None` if
    /// nothing is new.
    pub fn take(&mut self, ring: &Ring) -> Option<(Chunk, Vec<u8>)> {
        let head = ring.word(AUX_HEAD).load(Ordering::Acquire);
        let (tail, size) = (std::mem::replace(&mut self.taken, head), self.map.len());
        if head == tail {
            return None;
        }
        let (start, len) = match self.snapshot {
            None => (tail, head.wrapping_sub(tail)),
            Some(_) if self.head_counts_on => {
                let len = head.wrapping_sub(tail).min(size as u64);
                (head.wrapping_sub(len), len)
            }
            Some(_) => (head, size as u64),
        };
        // SAFETY: the processor leaves the range alone until the tail moves, or while its event is off.
        let [older, newer] = unsafe { window(&self.map, size, start, len) };
        let mut older = &older[..older.len() - older.len() % self.unit];
        // The head says nothing of whether an overwritten ring has gone round, but a new one holds zeros.
        if self.is_overwritten() && !self.head_counts_on && older.iter().all(|&byte| byte == 0) {
            older = &[];
        }
        let mut trace = [older, newer].concat();
        let offset = match self.snapshot {
            Some(max) => {
                trace.drain(..trace.len().saturating_sub(max).next_multiple_of(self.unit).min(trace.len()));
                // CoreSight's decoder finds a piece by the offset that the kernel's own record has.
                if self.head_counts_on { head.wrapping_sub(trace.len() as u64) } else { self.next.offset }
            }
            None => {
                ring.word(AUX_TAIL).store(head, Ordering::Release);
                tail
            }
        };
        self.next.offset = offset + trace.len() as u64;
        Some((Chunk { size: trace.len() as u64, offset, reference: time_stamp(), ..self.next }, trace))
    }
}

fn time_stamp() -> u64 {
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    #[cfg(target_arch = "x86_64")]
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

/// Returns `None` unless the kernel's clock follows the counter that stamps the trace.
pub(crate) fn time_conversion(ring: &Ring) -> Option<TimeConversion> {
    const HAS_TIME_ZERO: u64 = 1 << 4;
    const IS_SHORT: u64 = 1 << 5;
    let read = || {
        [CAPABILITIES, TIME_SCALE, TIME_ZERO, TIME_CYCLES, TIME_MASK]
            .map(|offset| ring.word(offset).load(Ordering::Acquire))
    };
    // The kernel rewrites these one by one, so they count once two readings agree.
    let mut last = read();
    for _ in 0..100 {
        if std::mem::replace(&mut last, read()) == last {
            break;
        }
    }
    let [capabilities, scale, zero, base, mask] = last;
    let (base, absent_bits) = if capabilities & IS_SHORT != 0 { (base, !mask) } else { (0, 0) };
    (capabilities & HAS_TIME_ZERO != 0).then_some(TimeConversion {
        shift: scale >> 16 & 0xffff,
        factor: scale >> 32,
        zero,
        base,
        absent_bits,
    })
}

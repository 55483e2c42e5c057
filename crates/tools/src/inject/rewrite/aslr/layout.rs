//! Where each mapping of a recording is in its copy.
//!
//! Mappings of one piece of memory, such as a heap that grows, form an *island*, which moves as a whole. Islands follow
//! each other in the order in which they were first mapped, so their new addresses say nothing of the old ones. No two
//! overlap, even in different processes, so a child can share its parent's.

use std::ops::Range;

use ferf_abi::sideband::{Mmap, Sideband};
use ferf_abi::{CpuMode, Record};
use ferf_process::{Change, Mapping, Moment, PendingChanges, Processes, Thread};
use ferf_symbols::{KERNEL_NAME, VDSO_NAME};
use foldhash::HashMap;

/// An address keeps its offset in a page, which the choice of a mapping's place has no part in.
const PAGE: u64 = 4 << 10;
/// The kernel's code, start-up code and variables lie within these distances of its anchor.
const BEFORE_ANCHOR: u64 = 1 << 20;
const AFTER_ANCHOR: u64 = 256 << 20;

/// Linux, V8 and the JVM put no code here, so a JIT's map cannot give a new address a wrong name.
const USER_SPACE: Range<u64> = 0x4000_0000_0000..1 << 63;
/// Readers know a 32-bit program's vDSO by its low address.
const LOW_VDSO: u64 = 0x1000_0000;
const KERNEL_SPACE: Range<u64> = 0xffff_4000_0000_0000..0xffff_8000_0000_0000;

/// A `Memory` says what a mapping shows. Those of the same memory are one island where they touch.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Memory {
    /// The number is the address at which the file's first byte would be.
    File(Box<[u8]>, u64),
    /// The number is the process that has mapped it.
    Anonymous(i32),
    LowVdso(u64),
    /// The number is its anchor.
    Kernel(u64),
    /// It is a module, or code that the kernel has generated, by its start.
    KernelPart(u64),
}

struct Island {
    old: Range<u64>,
    /// It is the earliest moment at which any of it was mapped.
    since: Moment,
    /// It is `None` if the address space has no room left.
    new_start: Option<u64>,
}

impl Island {
    fn relocate(&self, address: u64) -> Option<u64> {
        self.old.contains(&address).then(|| Some(self.new_start? + (address - self.old.start)))?
    }
}

/// Returns whether a mapping's offset is, or can be, its address.
pub(super) fn is_anonymous(map: &Mmap) -> bool {
    let is_device = map.path.starts_with(b"/dev/") && !map.path.starts_with(b"/dev/shm/");
    map.is_fileless() || is_device || (!map.path.starts_with(b"/") && map.path != VDSO_NAME)
}

/// Returns what a mapping shows, and the part of it that gets a new place.
fn classify(map: &Mmap) -> Option<(Memory, Range<u64>)> {
    let range = map.start..map.start.saturating_add(map.len);
    let memory = match map.mode {
        CpuMode::GuestKernel | CpuMode::GuestUser => return None,
        CpuMode::Kernel if map.path.starts_with(KERNEL_NAME) => {
            // An old perf maps the kernel from 0 or to the end of memory, and a distance from there is an address.
            let anchor = [map.pgoff, map.start].into_iter().find(|&address| address != 0)?;
            let (start, end) = (anchor.saturating_sub(BEFORE_ANCHOR), anchor.saturating_add(AFTER_ANCHOR));
            let part = range.start.max(start)..if range.end == 0 { end } else { range.end.min(end) };
            return (!part.is_empty()).then_some((Memory::Kernel(anchor), part));
        }
        CpuMode::Kernel => Memory::KernelPart(map.start),
        _ if map.path == VDSO_NAME && range.end <= 1 << 32 => Memory::LowVdso(map.start),
        // A JIT that maps its code twice does so through such a file.
        _ if is_anonymous(map) || map.path.starts_with(b"/memfd:") => Memory::Anonymous(map.pid),
        _ => Memory::File(map.path.into(), map.start.wrapping_sub(map.pgoff)),
    };
    (!range.is_empty()).then_some((memory, range))
}

/// A `Survey` takes a recording's side-band records in any order.
#[derive(Default)]
pub(super) struct Survey {
    changes: PendingChanges,
    numbers: HashMap<Memory, u32>,
    /// It holds the mappings of each memory, by its number.
    mappings: Vec<Vec<Island>>,
}

impl Survey {
    pub fn note(&mut self, record: &Record, moment: Moment) {
        let change = match Sideband::parse(record) {
            Ok(Sideband::Mmap(map)) => classify(&map).map(|(memory, range)| {
                let (pid, tid, mapping) = (map.pid, map.tid, self.add(memory, range, moment));
                match map.mode {
                    CpuMode::Kernel => Change::MapKernel(mapping),
                    _ => Change::Map { pid, tid, mapping, executable: map.is_executable() },
                }
            }),
            // The lowest flag marks the removal of the code.
            Ok(Sideband::Ksymbol { start, len: len @ 1.., flags, .. }) if flags & 1 == 0 => {
                let range = start..start.saturating_add(len.into());
                Some(Change::MapKernel(self.add(Memory::KernelPart(start), range, moment)))
            }
            Ok(other) => Change::of_task(&other),
            Err(_) => None,
        };
        if let Some(change) = change {
            self.changes.push(moment, change);
        }
    }

    fn add(&mut self, memory: Memory, range: Range<u64>, since: Moment) -> Mapping {
        let old = match memory {
            Memory::Kernel(anchor) => {
                anchor.saturating_sub(BEFORE_ANCHOR)..anchor.saturating_add(AFTER_ANCHOR)
            }
            _ => range.clone(),
        };
        let object = *self.numbers.entry(memory).or_insert_with(|| {
            self.mappings.push(Vec::new());
            self.mappings.len() as u32 - 1
        });
        self.mappings[object as usize].push(Island { old, since, new_start: None });
        Mapping { start: range.start, end: range.end, offset: 0, object, shared: 0 }
    }

    pub fn lay_out(mut self) -> Layout {
        let mut processes = Processes::default();
        self.changes.release_until(u64::MAX, |moment, change| processes.apply(moment, change));
        let mut islands: Vec<Vec<Island>> = self.mappings.into_iter().map(join).collect();
        let mut order = Vec::new();
        for (memory, &number) in &self.numbers {
            let each = islands[number as usize].iter().enumerate();
            order.extend(each.map(|(index, island)| (island.since, number as usize, index, memory)));
        }
        // perf expects modules to follow the kernel.
        order.sort_unstable_by_key(|&(since, .., memory)| (!matches!(memory, Memory::Kernel(_)), since));
        let (mut user_space, mut kernel_space, mut kernel) = (USER_SPACE, KERNEL_SPACE, None);
        for (_, number, index, memory) in order {
            let island = &mut islands[number][index];
            kernel = kernel.or(matches!(memory, Memory::Kernel(_)).then_some(number));
            island.new_start = match memory {
                Memory::LowVdso(_) => Some(LOW_VDSO),
                Memory::Kernel(_) | Memory::KernelPart(_) => allocate(&mut kernel_space, &island.old),
                Memory::File(..) | Memory::Anonymous(_) => allocate(&mut user_space, &island.old),
            };
        }
        Layout { processes, numbers: self.numbers, islands, kernel }
    }
}

/// Joins the mappings that overlap or touch, and returns the islands by address.
fn join(mut mappings: Vec<Island>) -> Vec<Island> {
    mappings.sort_unstable_by_key(|mapping| mapping.old.start);
    mappings.dedup_by(|next, island| {
        let touches = next.old.start <= island.old.end;
        if touches {
            (island.old.end, island.since) = (island.old.end.max(next.old.end), island.since.min(next.since));
        }
        touches
    });
    mappings
}

/// Takes room for `old` from the start of `free`, with an empty page after it.
fn allocate(free: &mut Range<u64>, old: &Range<u64>) -> Option<u64> {
    let start = free.start + old.start % PAGE;
    let end = start.checked_add(old.end - old.start).filter(|&end| end < free.end - 2 * PAGE)?;
    free.start = end.next_multiple_of(PAGE) + PAGE;
    Some(start)
}

pub(super) struct Layout {
    /// A mapping's object is the number of its memory.
    pub processes: Processes,
    numbers: HashMap<Memory, u32>,
    islands: Vec<Vec<Island>>,
    kernel: Option<usize>,
}

impl Layout {
    fn in_memory(&self, number: usize, address: u64) -> Option<u64> {
        let islands = &self.islands[number];
        islands.get(islands.partition_point(|island| island.old.end <= address))?.relocate(address)
    }

    fn of(&self, memory: &Memory, address: u64) -> Option<u64> {
        self.in_memory(*self.numbers.get(memory)? as usize, address)
    }

    /// Returns the new place of what `thread` had mapped at an address.
    pub fn of_mapped(&self, thread: &Thread, address: u64) -> Option<u64> {
        let find = |maps| self.processes.find(maps, address);
        self.in_memory(find(thread.maps).or_else(|| find(thread.kernel))?.object as usize, address)
    }

    /// Returns the new place of an address that is known to be in the kernel's image.
    pub fn in_kernel(&self, address: u64) -> Option<u64> {
        self.in_memory(self.kernel?, address)
    }

    pub fn in_anonymous(&self, pid: i32, address: u64) -> Option<u64> {
        self.of(&Memory::Anonymous(pid), address)
    }

    pub fn of_kernel_part(&self, start: u64) -> Option<u64> {
        self.of(&Memory::KernelPart(start), start)
    }

    pub fn of_record<'a>(&self, map: &Mmap<'a>) -> Option<Mmap<'a>> {
        let (memory, range) = classify(map)?;
        let start = self.of(&memory, range.start)?;
        let pgoff = match memory {
            Memory::Kernel(_) => self.of(&memory, map.pgoff).unwrap_or(0),
            Memory::KernelPart(_) => 0,
            _ if is_anonymous(map) => start,
            _ => map.pgoff,
        };
        Some(Mmap { start, len: range.end - range.start, pgoff, ..*map })
    }
}

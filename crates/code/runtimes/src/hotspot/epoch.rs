//! Telling whether the JVM can have freed a class or compiled code since a sample.
//!
//! Nothing in a copied stack tells a method from another that later has its address. But the JVM counts each time that it is
//! about to free either, and what a thread is running is freed only after a later count. So what is read at an address is what a
//! sample had there if the counters have stood still from before the sample until after the reading.

use std::time::Instant;

use ferf_elf::Elf;

use super::bytes::field;
use super::layout::Layout;
use crate::memory::Pages;
use crate::{Memory, Sample};

/// `CounterSymbols` are the addresses of variables that the JVM's tables lack, and that a stripped file does not tell.
#[derive(Clone, Copy, Default)]
pub(super) struct CounterSymbols {
    unloaded_classes: Option<u64>,
    /// It counts the passes that free compiled code, and comes with its first value.
    code_passes: Option<(u64, u32)>,
}

impl CounterSymbols {
    pub fn of(elf: &Elf) -> CounterSymbols {
        let of_17 = elf.address_of(b"_ZN14NMethodSweeper11_traversalsE").map(|address| (address, 0));
        let of_21 = || elf.address_of(b"_ZN9CodeCache9_gc_epochE").map(|address| (address, 2));
        CounterSymbols {
            unloaded_classes: elf.address_of(b"_ZN19ClassLoadingService23_classes_unloaded_countE"),
            code_passes: of_17.or_else(of_21),
        }
    }

    pub fn moved_by(self, bias: u64) -> CounterSymbols {
        CounterSymbols {
            unloaded_classes: self.unloaded_classes.map(|address| address.wrapping_add(bias)),
            code_passes: self.code_passes.map(|(address, first)| (address.wrapping_add(bias), first)),
        }
    }
}

/// An `Epoch` is the latest stretch of time in which the counters have stood still.
pub(super) struct Epoch {
    /// These are the addresses of the counters for classes and for code.
    counters: [u64; 2],
    values: [u32; 2],
    /// It says when these values were first seen. It is `None` while they are those that a JVM starts with.
    pub since: Option<Instant>,
    /// It says when they were last seen.
    until: Option<Instant>,
}

impl Epoch {
    /// Returns `None` until the JVM has its heap.
    pub fn new(layout: &Layout, symbols: CounterSymbols, memory: &dyn Memory) -> Option<Epoch> {
        // The count of all collections stands in for one that is missing, though most collections free neither.
        let heap = memory.u64(layout.java_heap).filter(|&heap| heap != 0)?;
        let collections = field(heap, layout.java_heap_collections);
        let classes = unloaded_classes(layout, symbols, memory).unwrap_or(collections);
        let (code, first) = symbols.code_passes.unwrap_or((collections, 0));
        Some(Epoch { counters: [classes, code], values: [0, first], since: None, until: None })
    }

    /// Reads the counters. Returns `None` once the process has exited.
    pub fn observe(&mut self, memory: &dyn Memory) -> Option<()> {
        let now = Instant::now();
        let values = [memory.u32(self.counters[0])?, memory.u32(self.counters[1])?];
        if std::mem::replace(&mut self.values, values) != values {
            self.since = Some(Instant::now());
        }
        self.until = Some(now);
        Some(())
    }

    pub fn covers(&mut self, sample: &Sample) -> bool {
        let taken = Some(sample.taken);
        (taken <= self.until || self.observe(sample.memory).is_some()) && self.since <= taken
    }
}

/// Returns the address of the count that `jstat` shows, which is among the entries in the format of `hsperfdata`. With
/// `-XX:-UsePerfData` its entry stands alone, and only a symbol leads there.
fn unloaded_classes(layout: &Layout, symbols: CounterSymbols, memory: &dyn Memory) -> Option<u64> {
    /// These are offsets in the list's header, in an entry, and in the `PerfData` that owns an entry.
    const FIRST_ENTRY: u64 = 24;
    const NAME: u64 = 4;
    const VALUE: u64 = 16;
    const OWN_ENTRY: u64 = 32;
    const MAX_ENTRIES: usize = 1024;
    let follow = |start: u64, offset: u64| {
        let distance = memory.u32(start.checked_add(offset)?).filter(|&distance| distance > 0)?;
        start.checked_add(distance.into())
    };
    let first = memory.u64(layout.perf_data).and_then(|start| follow(start, FIRST_ENTRY));
    // An entry starts with its length.
    let listed = std::iter::successors(first, |&entry| follow(entry, 0)).take(MAX_ENTRIES);
    let alone =
        symbols.unloaded_classes.and_then(|symbol| memory.u64(memory.u64(symbol)?.checked_add(OWN_ENTRY)?));
    let mut pages = Pages::new(memory);
    let mut name = |entry| pages.string(follow(entry, NAME)?);
    let is_wanted = |&entry: &u64| name(entry).is_some_and(|name| name == "java.cls.unloadedClasses");
    follow(alone.into_iter().chain(listed).find(is_wanted)?, VALUE)
}

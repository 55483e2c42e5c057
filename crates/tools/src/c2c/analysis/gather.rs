//! One worker's share of the accesses.

use ferf_abi::CpuMode;
use ferf_abi::source::DataSource;
use ferf_process::{PlaceCache, Thread};
use ferf_profile::Collector;
use ferf_profile::interner::Interner;
use ferf_samples::{Backing, Consumer, ObjectId, Resolver, ThreadSample};
use foldhash::HashMap;

use super::Settings;
use super::counts::{Counts, Fact, Facts};

/// An `Owner` says whose memory an address is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Owner {
    Kernel,
    Process(i32),
    File(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Instruction {
    pub address: u64,
    pub mode: CpuMode,
    pub object: Option<ObjectId>,
    /// It is the offset in the object.
    pub offset: u64,
}

/// A `Site` holds all about an access but its data's address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub instruction: u32,
    pub pid: i32,
    pub tid: i32,
    pub cpu: i32,
    pub stack: Option<u32>,
    pub facts: Facts,
    pub owner: Owner,
    /// It leads from an address in the process to one in `owner`.
    pub shift: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub address: u64,
    /// It is 0 if it is not known.
    pub physical: u64,
    pub site: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub samples: u64,
    pub cycles: u64,
    pub period: u64,
}

/// A `Gatherer` counts equal accesses. Which lines are contended is known only at the end, so nothing else is worked
/// out here.
pub struct Gatherer<'q> {
    pub(super) instructions: Interner<Instruction>,
    pub(super) sites: Interner<Site>,
    pub(super) accesses: HashMap<Access, Sums>,
    pub(super) totals: Counts,
    pub(super) stacks: Option<Collector<'q>>,
    code: PlaceCache<u32>,
    pages: PlaceCache<Backing>,
}

impl<'q> Gatherer<'q> {
    pub fn new(settings: &Settings<'q>) -> Gatherer<'q> {
        Gatherer {
            instructions: Interner::default(),
            sites: Interner::default(),
            accesses: HashMap::default(),
            totals: Counts::default(),
            stacks: settings.call_graphs.map(Collector::new),
            code: PlaceCache::default(),
            pages: PlaceCache::default(),
        }
    }

    /// The address tells, and not the mode: the kernel also touches the memory of the process that it serves.
    #[inline]
    fn backing(&mut self, resolver: &Resolver, thread: &Thread, address: u64) -> (bool, Backing) {
        const SMALLEST_PAGE: u64 = 4096;
        if address >> 63 != 0 {
            return (resolver.processes.find(thread.kernel, address).is_some(), Backing::Unmapped);
        }
        let page = (CpuMode::User, address & !(SMALLEST_PAGE - 1), 0);
        let backing = self.pages.get(thread, page, || resolver.backing(thread, address));
        (backing != Backing::Unmapped, backing)
    }
}

impl Consumer for Gatherer<'_> {
    const PREFETCHES: bool = true;

    fn needs_history(&self) -> bool {
        self.stacks.needs_history()
    }

    #[inline]
    fn prefetch(&self, thread: &Thread, mode: CpuMode, address: u64) {
        self.code.prefetch(thread, (mode, address, 0));
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let (fields, who, mode) =
            (&sample.fields, &sample.fields.who, CpuMode::from_misc(sample.fields.misc));
        let Ok(details) = resolver.metadata.events[sample.event].layout.details(fields) else { return };
        let facts = Facts::of(DataSource(details.data_src.unwrap_or(0)), fields.addr != 0);
        if facts.has(Fact::Unparsed) || fields.addr == 0 {
            return self.totals.add(facts, 1);
        }
        let instruction = self.code.get(sample.thread, (mode, fields.ip, 0), || {
            let place = resolver.place(sample.thread, mode, fields.ip);
            let (object, offset) = (place.object, place.offset.0);
            self.instructions.intern(Instruction { address: fields.ip, mode, object, offset })
        });
        let (mapped, backing) = self.backing(resolver, sample.thread, fields.addr);
        // As in perf, and as `mem report` has it, the kernel's accesses count as mapped only in its own memory.
        let own = (mode == CpuMode::Kernel) == (fields.addr >> 63 != 0);
        let known = mapped && own && self.instructions.values[instruction as usize].object.is_some();
        let facts = facts.with(Fact::Unmapped, !known);
        self.totals.add(facts, 1);
        let (owner, shift) = match backing {
            Backing::Shared { file, shift } => (Owner::File(file), shift),
            _ if fields.addr >> 63 != 0 => (Owner::Kernel, 0),
            _ => (Owner::Process(who.pid), 0),
        };
        let stack = self.stacks.as_mut().and_then(|collector| collector.stack_of(resolver, sample));
        let (pid, tid, cpu) = (who.pid, who.tid, who.cpu);
        let site = self.sites.intern(Site { instruction, pid, tid, cpu, stack, facts, owner, shift });
        let access = Access { address: fields.addr, physical: details.phys_addr.unwrap_or(0), site };
        let sums = self.accesses.entry(access).or_default();
        sums.samples += 1;
        sums.cycles = sums.cycles.saturating_add(details.weight);
        sums.period = sums.period.saturating_add(fields.period);
    }
}

//! The events that SPE's records are decoded to. One record gives a sample to each event that it fits.

use ferf_abi::attr::{branch, field, flag, pmu};
use ferf_abi::auxtrace::{BranchPayload, taken};
use ferf_abi::source::DataSource;
use ferf_abi::{Attr, CpuMode, Encoder, Kind, SampleId};

use super::record::{Operation, Record, event};
use crate::{Counts, Options, Period, is_kernel};

/// A `Selector` says which records an event has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Selector {
    /// It selects the records with this bit of the events packet.
    With(u64),
    Branches,
    Memory,
    All,
}

pub(crate) struct Samples {
    options: Options,
    /// They are in the order of perf's tables.
    events: Vec<(&'static str, Selector, Attr)>,
    first_id: u64,
    /// Every so many records of a ring are kept.
    pub period: u64,
    pub counts: Counts,
}

/// Returns an entry's flags in a branch stack.
fn stack_flags(record: &Record) -> u64 {
    let (flags, Operation::Branch(subclass)) = (record.branch_flags(), record.operation) else { return 0 };
    let has = |bit| u64::from(flags & bit != 0);
    // The kinds are those of `PERF_BR_*`.
    let kind = match (subclass >> 3 & 3, flags & taken::CONDITIONAL != 0) {
        (1, false) => 4,
        (1, true) => 9,
        (2, false) => 6,
        (2, true) => 10,
        (_, true) => 1,
        (3, false) if subclass & 2 != 0 => 3,
        (3, false) => 2,
        _ => 0,
    };
    let prediction = 2 - has(taken::MISPREDICTED);
    prediction
        | has(taken::IN_TRANSACTION) << 2
        | u64::from(record.latency) << 4
        | kind << 20
        | has(taken::NOT_TAKEN) << 33
}

impl Samples {
    /// `fields` has whichever of the time and the CPU are known.
    pub fn new(mut options: Options, traced: &Attr, fields: u64, first_id: u64) -> Samples {
        const HW_INSTRUCTIONS: u64 = 1;
        let unfit_letters = options.letters_for_intel();
        let all = options.is_unasked && options != Options::accesses();
        options.branches = if all { u16::MAX } else { options.branches };
        let period = if let Some(Period::Instructions(count)) = options.instructions { count } else { 1 };
        let choices = [
            (options.first_level, "l1d-miss", Selector::With(event::L1_MISS)),
            (options.first_level, "l1d-access", Selector::With(event::L1_ACCESS)),
            (options.last_level, "llc-miss", Selector::With(event::LAST_LEVEL_MISS)),
            (options.last_level, "llc-access", Selector::With(event::LAST_LEVEL_ACCESS)),
            (options.tlb, "tlb-miss", Selector::With(event::TLB_WALK)),
            (options.tlb, "tlb-access", Selector::With(event::TLB_ACCESS)),
            (options.branches != 0, "branch", Selector::Branches),
            (options.remote, "remote-access", Selector::With(event::REMOTE)),
            (options.memory, "memory", Selector::Memory),
            (options.instructions.is_some(), "instructions", Selector::All),
        ];
        let levels = flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_HOST;
        let flags = traced.flags & (levels | flag::EXCLUDE_GUEST | flag::SAMPLE_ID_ALL);
        let usual = field::IDENTIFIER
            | field::IP
            | field::TID
            | field::ADDR
            | field::PERIOD
            | field::WEIGHT
            | field::DATA_SRC;
        let sample_type = usual | fields | traced.sample_type & field::PHYS_ADDR;
        let event = |(_, name, selector)| {
            let config = if selector == Selector::All { HW_INSTRUCTIONS } else { 0 };
            let mut attr =
                Attr { flags, sample_period: period, sample_type, ..Attr::new(pmu::HARDWARE, config) };
            if matches!(selector, Selector::Branches | Selector::All) {
                attr.sample_type |= if options.stored { 0 } else { field::RAW };
                if options.last_branches > 0 {
                    attr.sample_type |= field::BRANCH_STACK;
                    attr.branch_sample_type = branch::HW_INDEX;
                }
            }
            (name, selector, attr)
        };
        let events: Vec<_> = choices.into_iter().filter(|(wanted, ..)| all || *wanted).map(event).collect();
        let counts = Counts { samples: vec![0; events.len()], unfit_letters, ..Counts::default() };
        Samples { options, events, first_id, period, counts }
    }

    pub fn events(&self) -> impl Iterator<Item = (&'static str, &Attr)> {
        self.events.iter().map(|(name, _, attr)| (*name, attr))
    }

    /// Appends a record's samples. `who` needs no id.
    pub(super) fn write(&mut self, record: &Record, source: DataSource, who: &SampleId, e: &mut Encoder) {
        let (flags, wanted) = (record.branch_flags(), self.options.branches);
        let mode = if is_kernel(record.ip) { CpuMode::Kernel } else { CpuMode::User };
        for (index, (_, selector, attr)) in self.events.iter().enumerate() {
            let (fits, address) = match *selector {
                Selector::With(bit) => (record.has(bit), record.address),
                Selector::Memory => (record.touches_data(), record.address),
                Selector::Branches => (flags & wanted != 0, record.target),
                Selector::All => (true, record.target),
            };
            if !fits {
                continue;
            }
            if self.options.skip > 0 {
                self.options.skip -= 1;
                continue;
            }
            self.counts.samples[index] += 1;
            e.record(Kind::SAMPLE, mode as u16, |e| {
                e.u64(self.first_id + index as u64).u64(record.ip).i32(who.pid).i32(who.tid);
                e.words(attr.samples(field::TIME).then_some(who.time)).u64(address);
                if attr.samples(field::CPU) {
                    e.i32(who.cpu).u32(0);
                }
                e.u64(self.period);
                if attr.samples(field::RAW) {
                    e.u32(4).u32(BranchPayload { flags, depth: 0 }.into());
                }
                if attr.samples(field::BRANCH_STACK) {
                    // Of the branch before this one, only the target is known.
                    let own = (flags != 0).then(|| [record.ip, record.target, stack_flags(record)]);
                    let previous = (record.previous_target != 0).then_some([0, record.previous_target, 0]);
                    let entries = own.into_iter().chain(previous).take(self.options.last_branches);
                    e.u64(entries.clone().count() as u64).u64(u64::MAX).words(entries.flatten());
                }
                e.u64(record.latency.into()).u64(source.0);
                e.words(attr.samples(field::PHYS_ADDR).then_some(record.physical_address));
            });
        }
    }
}

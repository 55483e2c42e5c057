//! What is summed in a row.

use ferf_abi::source::{number, operation, snoop, tlb};
use ferf_abi::{CpuMode, DataSource};

use super::{Column, FIELD_NAMES, Key, NAMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// It is the row's own share of the period.
    Overhead,
    /// It is the share of the samples that have the row anywhere in their stack.
    Children,
    Samples,
    Period,
    /// These two are shares of wall-clock time: each period is divided by the number of threads that were running.
    Latency,
    LatencyChildren,
    /// It is the part of the row's own share that fell in this mode.
    InMode(CpuMode),
    /// It is the mean of the first, second or third part of the samples' weights.
    MeanWeight(u8),
    /// It is the row's own share, split into the classes of that aspect.
    Accesses(Aspect),
}

impl Measure {
    pub fn name(self) -> &'static str {
        let of_key =
            NAMES.iter().find(|(_, column)| *column == Some(Column::Measure(self))).map(|(name, _)| *name);
        of_key
            .or_else(|| FIELD_NAMES.iter().find(|(_, sum)| *sum == self).map(|(name, _)| *name))
            .unwrap_or_default()
    }

    /// Returns whether each row has it without a second look at the stacks.
    pub(crate) fn is_basic(self) -> bool {
        matches!(self, Measure::Overhead | Measure::Children | Measure::Samples | Measure::Period)
    }

    pub fn is_latency(self) -> bool {
        matches!(self, Measure::Latency | Measure::LatencyChildren)
    }

    pub fn is_share(self) -> bool {
        self.is_latency() || matches!(self, Measure::Overhead | Measure::Children | Measure::InMode(_))
    }

    /// Returns the key whose number must be kept of each sample for it.
    pub fn key(self) -> Option<Key> {
        match self {
            Measure::Latency | Measure::LatencyChildren => Some(Key::Parallelism),
            Measure::MeanWeight(1) => Some(Key::LocalWeight),
            Measure::MeanWeight(2) => Some(Key::LocalLatency),
            Measure::MeanWeight(_) => Some(Key::LocalStageCycles),
            Measure::Accesses(_) => Some(Key::Level),
            _ => None,
        }
    }

    /// Returns how many sums it has in each row.
    pub(crate) fn parts(self) -> usize {
        if let Measure::Accesses(aspect) = self { aspect.classes().len() } else { 1 }
    }
}

/// Returns what a period adds to a latency. The factor keeps short periods from being rounded away.
pub(crate) fn latency(period: u64, parallelism: u64) -> u64 {
    period.saturating_mul(1000) / parallelism.max(1)
}

/// An `Aspect` is a way to classify memory accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aspect {
    Operation,
    Cache,
    Memory,
    Snoop,
    Tlb,
}

impl Aspect {
    pub fn title(self) -> &'static str {
        ["Mem Op", "Cache", "Memory", "Snoop", "D-TLB"][self as usize]
    }

    /// Returns each class's name, and the value of the aspect's field that it stands for. The last is for all others.
    pub fn classes(self) -> &'static [(&'static str, u64)] {
        use operation::{EXECUTE, LOAD, PREFETCH, STORE};
        const OTHER: (&str, u64) = ("Other", 0);
        match self {
            Aspect::Operation => &[
                ("Load", LOAD),
                ("Store", STORE),
                ("Ld+St", LOAD | STORE),
                ("Pfetch", PREFETCH),
                ("Exec", EXECUTE),
                OTHER,
            ],
            Aspect::Cache => &[
                ("L1", number::L1),
                ("L2", number::L2),
                ("L3", number::L3),
                ("L4", number::L4),
                ("L1-buf", number::FILL_BUFFER),
                ("L2-buf", number::L2_MISS_BUFFER),
                OTHER,
            ],
            Aspect::Memory => &[
                ("RAM", number::RAM),
                ("MSC", number::MEMORY_SIDE),
                ("Uncach", number::UNCACHED),
                ("CXL", number::CXL),
                ("IO", number::IO),
                ("PMEM", number::PERSISTENT),
                OTHER,
            ],
            Aspect::Snoop => &[("Hit", snoop::HIT), ("HitM", snoop::MODIFIED), ("Miss", snoop::MISS), OTHER],
            Aspect::Tlb => &[
                ("L1-Hit", tlb::L1 | tlb::HIT),
                ("L2-Hit", tlb::L2 | tlb::HIT),
                ("L?-Hit", tlb::L1 | tlb::L2 | tlb::HIT),
                ("Miss", tlb::MISS),
                OTHER,
            ],
        }
    }

    /// Returns an index into [`Self::classes`].
    pub(crate) fn class_of(self, source: DataSource) -> usize {
        let flagged =
            |value: u64, flags: &[u64]| flags.iter().copied().find(|flag| value & flag != 0).unwrap_or(value);
        let value = match self {
            Aspect::Operation => flagged(source.operation(), &[operation::PREFETCH, operation::EXECUTE]),
            Aspect::Cache | Aspect::Memory => source.number(),
            Aspect::Snoop => source.snoop(),
            Aspect::Tlb => flagged(source.tlb(), &[tlb::MISS]),
        };
        let classes = self.classes();
        classes.iter().position(|&(_, known)| known == value).unwrap_or(classes.len() - 1)
    }
}

//! How much a sample counts.

use std::ops::{AddAssign, SubAssign};

use ferf_abi::sample::Details;

/// A `Weight` holds what some samples amount to by each measure. [`crate::ThreadSample::weight`] gives that of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    /// It is how many of the event they stand for, or else their latency or their number of branches.
    pub period: u64,
    pub samples: u64,
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Weight) {
        self.period = self.period.saturating_add(other.period);
        self.samples += other.samples;
    }
}

impl SubAssign for Weight {
    fn sub_assign(&mut self, other: Weight) {
        self.period = self.period.saturating_sub(other.period);
        self.samples = self.samples.saturating_sub(other.samples);
    }
}

impl Weight {
    /// Each of a sample's last branches counts as this.
    pub const OF_BRANCH: Weight = Weight { period: 1, samples: 1 };

    /// Returns what a memory access counts as, which is its latency. A store has none, and counts as one.
    #[inline]
    pub fn of_access(details: &Details) -> Weight {
        Weight { period: details.weight.max(1), samples: 1 }
    }

    /// Returns seven eighths of it, unless that is less than a sixteenth of a mean sample of `total`.
    pub fn decayed(self, total: Weight) -> Option<Weight> {
        let less = |amount: u64| amount - amount.div_ceil(8);
        let left = Weight { period: less(self.period), samples: less(self.samples).max(1) };
        (left.period > total.period / total.samples.max(1) / 16).then_some(left)
    }
}

impl std::iter::Sum for Weight {
    fn sum<I: Iterator<Item = Weight>>(weights: I) -> Weight {
        weights.fold(Weight::default(), |mut sum, weight| {
            sum += weight;
            sum
        })
    }
}

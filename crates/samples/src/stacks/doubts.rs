//! What is wrong with the stacks that have been walked.

use std::sync::atomic::{AtomicU64, Ordering};

use ferf_abi::Cut;

use super::Step;

/// A number that all workers add to.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(super) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Debug, Default)]
pub struct Doubts {
    /// Chains that were left out, because they hold what is no address.
    pub corrupt: Counter,
    /// The user stacks that come from unwinding, and how many of those each of [`Cut::ALL`] ends.
    pub unwound: Counter,
    pub cut: [Counter; Cut::ALL.len()],
    /// The user stacks that come from frame pointers. This and the next three are estimated from a few thousand.
    pub audited: Counter,
    /// Those that end before their thread's first function.
    pub short: Counter,
    /// Those that have as many frames as the kernel walks.
    pub capped: Counter,
    /// Those whose innermost function has no frame, which hides its caller.
    pub frameless: Counter,
    /// The user stacks that come from the CPU's record of calls.
    pub recorded_calls: Counter,
    /// Those that fill it, so that their outermost calls may be gone.
    pub overwritten: Counter,
    /// Those whose outermost calls are a guess from an earlier sample.
    pub stitched: Counter,
}

impl Doubts {
    #[inline]
    pub(super) fn note_unwound(&self, user: &[Step]) {
        let Some(last) = user.last() else { return };
        self.unwound.add(1);
        Cut::at(last.address).inspect(|&cut| self.cut[cut as usize].add(1));
    }
}

//! What is wrong with the stacks that have been walked.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ferf_abi::Cut;

/// A `Counter` is a number that one worker adds to while another thread may read it.
#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// `ChainStats` holds what is known of one event's call chains.
#[derive(Debug, Default)]
pub struct ChainStats {
    /// It counts all chains that come from unwinding or from the CPU's record of calls, with or without frames in user
    /// space. The exact counts are shares of these, and the estimates are shares of `audited`.
    pub chains: Counter,
    /// These chains were left out, because they hold what is no address.
    pub corrupt: Counter,
    /// These count the chains that each of [`Cut::ALL`] ends.
    pub cut: [Counter; Cut::ALL.len()],
    /// These were picked to have their frame pointers checked. Each stands for many that were not.
    pub audited: Estimate,
    /// These end before their thread's first function.
    pub short: Estimate,
    /// These have as many frames as the kernel walks.
    pub capped: Estimate,
    /// The innermost function of these has no frame, which hides its caller.
    pub frameless: Estimate,
    /// These fill the CPU's record of calls, so that their outermost calls may be gone.
    pub overwritten: Counter,
    /// The outermost calls of these are a guess from an earlier sample.
    pub stitched: Counter,
}

impl ChainStats {
    fn counters(&self) -> impl Iterator<Item = &Counter> {
        let ChainStats { chains, corrupt, cut, audited, short, capped, frameless, overwritten, stitched } =
            self;
        let estimates =
            [audited, short, capped, frameless].into_iter().flat_map(|each| [&each.observed, &each.total]);
        [chains, corrupt, overwritten, stitched].into_iter().chain(cut).chain(estimates)
    }
}

/// An `Estimate` is a number of chains, going by a few of them.
#[derive(Debug, Default)]
pub struct Estimate {
    pub observed: Counter,
    pub total: Counter,
}

impl Estimate {
    pub(crate) fn add(&self, weight: u64) {
        self.observed.add(1);
        self.total.add(weight);
    }
}

/// `UnwindStats` holds the [`ChainStats`] of each event. A pipe can add events at any time. Each worker adds to a share of
/// its own, so that no cache line goes back and forth between CPUs.
#[derive(Debug, Default)]
pub struct UnwindStats(Mutex<Vec<Vec<Arc<ChainStats>>>>);

impl UnwindStats {
    /// Returns a share that no other worker has.
    pub(crate) fn of_event(&self, event: usize) -> Arc<ChainStats> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let len = all.len().max(event + 1);
        all.resize_with(len, Vec::new);
        let free = all[event].iter().find(|share| Arc::strong_count(share) == 1).cloned();
        free.unwrap_or_else(|| {
            let share = Arc::<ChainStats>::default();
            all[event].push(share.clone());
            share
        })
    }

    /// Returns the statistics by event, as far as any has been walked.
    pub fn by_event(&self) -> Vec<ChainStats> {
        let sum = |shares: &Vec<Arc<ChainStats>>| {
            let sum = ChainStats::default();
            for share in shares {
                sum.counters().zip(share.counters()).for_each(|(sum, counter)| sum.add(counter.get()));
            }
            sum
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(sum).collect()
    }
}

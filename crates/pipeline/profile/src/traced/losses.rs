//! Which pairs of events can be trusted.
//!
//! If an exit and the next entry are both lost, the events on either side look like a pair. So nothing is measured
//! across a gap. A task or an object can move, which makes a gap on any CPU count.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ferf_samples::Gap;

#[derive(Default)]
pub struct Losses {
    /// It says how many measurements were given up.
    pub unpaired: u64,
    /// It holds the gaps that have not begun, by their starts and their places in the resolver's list.
    coming: BinaryHeap<Reverse<(u64, usize)>>,
    known: usize,
    /// It holds the latest end of the gaps that have begun: of all, of those of no known CPU, and of each CPU's.
    anywhere: u64,
    everywhere: u64,
    by_cpu: Vec<u64>,
}

impl Losses {
    #[inline]
    pub(super) fn advance(&mut self, now: u64, gaps: &[Gap]) {
        if self.known < gaps.len() || self.coming.peek().is_some_and(|next| next.0.0 < now) {
            self.catch_up(now, gaps);
        }
    }

    #[cold]
    fn catch_up(&mut self, now: u64, gaps: &[Gap]) {
        self.coming.extend((self.known..gaps.len()).map(|index| Reverse((gaps[index].from, index))));
        self.known = gaps.len();
        while let Some(&Reverse((_, index))) = self.coming.peek().filter(|next| next.0.0 < now) {
            self.coming.pop();
            let Gap { cpu, to, .. } = gaps[index];
            self.anywhere = self.anywhere.max(to);
            let end = cpu.map_or(&mut self.everywhere, |cpu| crate::grown(&mut self.by_cpu, cpu));
            *end = to.max(*end);
        }
    }

    /// Returns whether every event since `time` was recorded.
    #[inline]
    pub fn none_since(&self, time: u64) -> bool {
        time >= self.anywhere
    }

    /// Returns whether every event of one CPU since `time` was recorded.
    #[inline]
    pub fn none_on_cpu_since(&self, cpu: usize, time: u64) -> bool {
        time >= self.everywhere && self.by_cpu.get(cpu).is_none_or(|&end| time >= end)
    }

    /// Returns whether an entry at `time` may be paired with the present event. Counts those that may not.
    #[inline]
    pub fn pairs(&mut self, time: u64) -> bool {
        self.unpaired += u64::from(!self.none_since(time));
        self.none_since(time)
    }
}

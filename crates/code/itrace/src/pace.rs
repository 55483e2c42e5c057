//! Which instructions become samples.

use ferf_abi::auxtrace::TimeConversion;

use crate::Period;

#[derive(Clone, Copy)]
enum Rule {
    Count(u64),
    /// One sample is taken whenever the counter passes a multiple of this, guessing one tick for each instruction.
    Ticks(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    rule: Rule,
    /// It counts the instructions since the last sample.
    count: u64,
    /// It says when the next is due.
    next: u64,
    /// Time has passed untraced, which earns no sample.
    resumed: bool,
}

impl Pace {
    pub fn new(period: Period, clock: TimeConversion) -> Pace {
        // As in perf, so that both take the same samples.
        let power_of_two = |ticks: u64| Rule::Ticks(1 << ticks.max(1).ilog2());
        let rule = match period {
            Period::Instructions(count) => Rule::Count(count.max(1)),
            Period::Ticks(ticks) => power_of_two(ticks),
            Period::Nanoseconds(ns) => power_of_two(clock.ticks(ns)),
        };
        Pace { rule, count: 0, next: 0, resumed: true }
    }

    pub fn interrupt(&mut self) {
        self.resumed = true;
    }

    /// Passes up to `left` instructions that start at `ticks`. If one is due, stops after it, and returns how many
    /// were passed with its period.
    #[inline]
    pub fn pass(&mut self, ticks: u64, left: u8) -> Option<(u8, u64)> {
        let due = match self.rule {
            Rule::Count(period) => period - self.count,
            Rule::Ticks(period) => {
                if std::mem::take(&mut self.resumed) {
                    self.next = self.next.max((ticks & !(period - 1)).saturating_add(period));
                }
                self.next.saturating_sub(ticks).max(1)
            }
        };
        self.count += due.min(left.into());
        if due > left.into() {
            return None;
        }
        if let Rule::Ticks(period) = self.rule {
            self.next = (ticks.saturating_add(due) & !(period - 1)).saturating_add(period);
        }
        Some((due as u8, std::mem::take(&mut self.count)))
    }
}

//! When to take the stacks of only some waits.
//!
//! A stack costs a thread a few microseconds each time that it leaves its CPU, and a fast clock costs as much again,
//! because its timer is set anew at each switch. That is too much for a server that switches 30,000 times a second.

/// Rates are measured over so many nanoseconds.
const WINDOW: u64 = 50_000_000;
/// Sampling is thinned once a CPU has had so many switches in a window, which is 4,000 a second.
const BUSY: u64 = 200;
/// It goes back once no CPU has had over half as many in any window for so long.
const CALM: u64 = 500_000_000;

#[derive(Default)]
pub(super) struct Thinning {
    pub is_thinned: bool,
    /// For each ring, this has the start of its window and the switches since.
    windows: Vec<(u64, u64)>,
    last_busy: u64,
}

impl Thinning {
    pub fn count_switch(&mut self, ring: usize, time: u64) {
        self.windows.resize(self.windows.len().max(ring + 1), (0, 0));
        let (start, count) = &mut self.windows[ring];
        if time.saturating_sub(*start) > WINDOW {
            (*start, *count) = (time, 0);
        }
        *count += 1;
        if *count >= if self.is_thinned { BUSY / 2 } else { BUSY } {
            self.last_busy = self.last_busy.max(time);
        }
    }

    /// Returns whether [`Self::is_thinned`] has changed.
    pub fn decide(&mut self, now: u64) -> bool {
        let is_busy = self.last_busy > 0 && now.saturating_sub(self.last_busy) < CALM;
        std::mem::replace(&mut self.is_thinned, is_busy) != is_busy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_busy_cpu_thins_the_sampling_until_it_has_been_calm_for_a_while() {
        const SECOND: u64 = 1_000_000_000;
        let mut thinning = Thinning::default();
        let mut after_a_second_at = |second: u64, rate: u64| {
            (0..rate).for_each(|switch| thinning.count_switch(3, second * SECOND + switch * SECOND / rate));
            thinning.decide((second + 1) * SECOND);
            thinning.is_thinned
        };
        let thinned = [(1, 3000), (2, 5000), (3, 3000), (4, 1000)]
            .map(|(second, rate)| after_a_second_at(second, rate));
        assert_eq!(thinned, [false, true, true, false]);
    }
}

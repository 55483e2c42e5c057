//! What counters reported, and how far to trust it.

use ferf_abi::stat::Counts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exact(u64),
    /// The counter shared its PMU or missed a program, so `raw` covers only part of the run.
    Estimated {
        value: u64,
        raw: u64,
    },
    /// It was on, and never had a counter.
    NeverScheduled,
    /// What it watches never ran while it was on.
    Idle,
    Unsupported,
}

impl Count {
    pub fn value(self) -> Option<u64> {
        if let Count::Exact(value) | Count::Estimated { value, .. } = self { Some(value) } else { None }
    }
}

/// A `Tally` is the sum of some readings, each scaled by its own times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub raw: u64,
    pub scaled: u64,
    pub enabled: u64,
    /// It is at most `enabled`.
    pub running: u64,
}

/// Returns a reading whose two times differ only by the turns that its counter missed.
///
/// The kernel takes the two at different instants. For an event that needs no counter, and so misses nothing, any
/// gap is that skew or time on another CPU.
pub(crate) fn without_skew(counts: Counts, shares_counters: bool) -> Counts {
    let running = counts.running.min(counts.enabled).max(u64::from(counts.value > 0));
    Counts { running, enabled: if shares_counters { counts.enabled.max(running) } else { running }, ..counts }
}

impl Tally {
    pub(crate) fn of(counts: Counts, shares_counters: bool) -> Tally {
        let Counts { value: raw, enabled, running } = without_skew(counts, shares_counters);
        let scaled = (u128::from(raw) * u128::from(enabled)).checked_div(running.into()).unwrap_or(0);
        Tally { raw, scaled: scaled.try_into().unwrap_or(u64::MAX), enabled, running }
    }

    fn parts(self) -> [u64; 4] {
        [self.raw, self.scaled, self.enabled, self.running]
    }

    pub(crate) fn add(&mut self, other: Tally) {
        let [raw, scaled, enabled, running] =
            std::array::from_fn(|part| self.parts()[part].saturating_add(other.parts()[part]));
        *self = Tally { raw, scaled, enabled, running };
    }

    /// Rounds the mean, but never so that an estimate would pass for exact, or a count for none.
    pub(crate) fn mean(all: &[Tally]) -> Tally {
        let runs = all.len().max(1) as u128;
        let sum = |part: usize| all.iter().map(|tally| u128::from(tally.parts()[part])).sum::<u128>();
        let [raw, scaled] = [0, 1].map(|part| ((sum(part) + runs / 2) / runs) as u64);
        let [running, missed] = [sum(3), sum(2) - sum(3)].map(|time| time.div_ceil(runs) as u64);
        Tally { raw, scaled, enabled: running.saturating_add(missed), running }
    }

    pub fn count(self, scale: bool) -> Count {
        match (self.enabled, self.running) {
            (0, _) => Count::Idle,
            (_, 0) => Count::NeverScheduled,
            (enabled, running) if enabled == running => Count::Exact(self.raw),
            _ => Count::Estimated { value: if scale { self.scaled } else { self.raw }, raw: self.raw },
        }
    }

    /// Returns the percentage of its time for which it counted. With two decimals, only an exact count's reads 100.
    pub fn percent_running(self) -> f64 {
        if self.running == self.enabled {
            100.0
        } else {
            (100.0 * self.running as f64 / self.enabled as f64).min(99.99)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(value: u64, enabled: u64, running: u64, shares_counters: bool) -> Tally {
        Tally::of(Counts { value, enabled, running }, shares_counters)
    }

    #[test]
    fn a_counter_that_never_left_the_pmu_is_not_scaled() {
        let (probe, hardware) =
            (tally(65535, 216_933_386, 216_738_260, false), tally(65535, 216_933_386, 216_738_260, true));
        assert_eq!((probe.count(true), probe.percent_running()), (Count::Exact(65535), 100.0));
        assert_eq!(hardware.count(true), Count::Estimated { value: 65594, raw: 65535 });
    }

    #[test]
    fn running_time_is_clipped_to_enabled_time() {
        assert_eq!(tally(1000, 50, 51, true).count(true), Count::Exact(1000));
    }

    #[test]
    fn each_cpu_is_scaled_by_itself_and_in_integers() {
        let mut sum = tally((1 << 60) + 1, 3000, 1000, true);
        sum.add(tally(10, 3000, 3000, true));
        assert_eq!(sum.count(true).value(), Some(3 * ((1 << 60) + 1) + 10));
        assert_eq!(sum.count(false).value(), Some((1 << 60) + 11));
    }

    #[test]
    fn one_missed_nanosecond_in_any_run_marks_an_estimate() {
        let mean = Tally::mean(&[
            tally(7, 1 << 40, (1 << 40) - 1, true),
            tally(7, 9, 9, true),
            tally(7, 9, 9, true),
        ]);
        assert_eq!(
            (mean.count(true), mean.percent_running()),
            (Count::Estimated { value: 7, raw: 7 }, 99.99)
        );
    }
}

//! How many delays there were of each length.

/// A `Scale` says how wide the buckets are. The last bucket of either has no upper end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The first ends at 1 µs, and each of the others at twice its start.
    Log,
    /// Each is 100 µs wide.
    Linear,
}

pub const BUCKETS: usize = 22;

#[derive(Clone, Default)]
pub struct Histogram(pub [u64; BUCKETS]);

impl Histogram {
    /// `delays` are in nanoseconds.
    pub fn of(delays: &[u64], scale: Scale) -> Histogram {
        let mut counts = [0; BUCKETS];
        for micros in delays.iter().map(|delay| delay / 1000) {
            let bucket = match scale {
                Scale::Log => micros.checked_ilog2().map_or(0, |power| u64::from(power) + 1),
                Scale::Linear => micros / 100,
            };
            counts[bucket.min(BUCKETS as u64 - 1) as usize] += 1;
        }
        Histogram(counts)
    }

    pub fn add(&mut self, other: &Histogram) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

//! Sharing each round's rings among as many shards as the load needs.

use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use ferf_capture::DueRecords;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::shard::{ChainCounts, Shard};

/// The load is judged over at least so long. A short burst, such as that of reading a program's tables, then fades.
const PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Shards {
    /// The recorder's own thread works with the first.
    pub all: Vec<Shard>,
    /// It has a thread for each of the others.
    helpers: Option<ThreadPool>,
    max: usize,
    /// Rounds have taken so long in the period that began at `since`.
    busy: Duration,
    since: Instant,
}

/// Returns how many shards there are to be, if `now` of them were `busy` for that part of `period`. The rest of the
/// time is kept for bursts.
fn needed(now: usize, busy: Duration, period: Duration) -> usize {
    const SHARE: f64 = 0.25;
    ((now as f64 * busy.div_duration_f64(period) / SHARE).ceil() as usize).max(now)
}

impl Shards {
    pub fn new() -> Shards {
        let max = std::thread::available_parallelism().map_or(1, usize::from);
        Shards {
            all: vec![Shard::default()],
            helpers: None,
            max,
            busy: Duration::ZERO,
            since: Instant::now(),
        }
    }

    pub fn counts(&self) -> ChainCounts {
        self.all.iter().fold(ChainCounts::default(), |sum, Shard { counts, .. }| ChainCounts {
            stacks: sum.stacks + counts.stacks,
            cuts: std::array::from_fn(|cut| sum.cuts[cut] + counts.cuts[cut]),
        })
    }

    /// Stays as it is if the threads cannot start. The samples that are then lost are counted as usual.
    pub fn grow_to(&mut self, count: usize) {
        if count <= self.all.len() {
            return;
        }
        match ThreadPoolBuilder::new().num_threads(count - 1).build() {
            Ok(helpers) => {
                self.all.resize_with(count, Shard::default);
                self.helpers = Some(helpers);
            }
            Err(_) => self.max = self.all.len(),
        }
    }

    /// Gives each ring to one shard, and returns the results in the rings' order.
    pub fn share<R: DueRecords>(
        &mut self,
        rings: Vec<R>,
        work: impl Fn(&mut Shard, R) -> Vec<u8> + Sync,
    ) -> Vec<Vec<u8>> {
        let (start, mut results) = (Instant::now(), vec![Vec::new(); rings.len()]);
        let mut jobs =
            Vec::from_iter(rings.into_iter().zip(&mut results).filter(|(ring, _)| ring.size() > 0));
        // The fullest ring is the first to lose samples.
        jobs.sort_by_key(|(ring, _)| Reverse(ring.size()));
        let (count, jobs) = (jobs.len(), Mutex::new(jobs.into_iter()));
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let run = |shard: &mut Shard| {
            std::iter::from_fn(next).for_each(|(ring, result)| *result = work(shard, ring))
        };
        let (own, others) = self.all.split_at_mut(1);
        match &self.helpers {
            Some(helpers) => helpers.in_place_scope(|scope| {
                others.iter_mut().take(count.saturating_sub(1)).for_each(|shard| scope.spawn(|_| run(shard)));
                run(&mut own[0]);
            }),
            None => run(&mut own[0]),
        }
        drop(jobs);
        self.busy += start.elapsed();
        let period = self.since.elapsed();
        if period >= PERIOD {
            self.grow_to(needed(self.all.len(), self.busy, period).min(self.max).min(count));
            (self.busy, self.since) = (Duration::ZERO, Instant::now());
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_are_added_until_rounds_take_a_quarter_of_the_time() {
        let needed = |now, busy| needed(now, Duration::from_millis(busy), Duration::from_millis(100));
        assert_eq!(
            [needed(1, 25), needed(1, 26), needed(1, 100), needed(4, 50), needed(4, 1)],
            [1, 2, 4, 8, 4]
        );
    }
}

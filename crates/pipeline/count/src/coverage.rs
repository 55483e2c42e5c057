//! How much of a command was counted, if the kernel has removed the counters from some of its programs.

use std::time::Duration;

use ferf_capture::{CpuTimes, Unwatched};

use crate::Tally;

#[derive(Clone, Debug)]
pub struct Coverage {
    pub unwatched: Unwatched,
    /// It is the share of the command's CPU time that was counted, if that is known.
    pub share: Option<f64>,
}

impl Coverage {
    /// `times` are the command's user and system time, if the counters were meant to be on for all of that.
    /// `misses_children` says that `unwatched` is only about the command's own process.
    pub(crate) fn new(
        unwatched: Option<Unwatched>,
        misses_children: bool,
        counted: Duration,
        times: Option<CpuTimes>,
    ) -> Option<Coverage> {
        // Counters also miss the end of each process, which takes system time, but less than its memory took to fill.
        // The kernel tells user from system time only by its ticks.
        const MARGIN: Duration = Duration::from_millis(30);
        let times = times.filter(|_| !counted.is_zero());
        let is_short = |CpuTimes { user, system }| {
            user > counted + counted / 2 + MARGIN || user + system > 4 * counted + MARGIN
        };
        let unwatched =
            unwatched.or((misses_children && times.is_some_and(is_short)).then(Unwatched::default))?;
        Some(Coverage {
            unwatched,
            share: times.map(|CpuTimes { user, system }| counted.div_duration_f64(user + system)),
        })
    }

    /// Makes the time that was missed a part of the enabled time, which marks the count. It is not scaled by that,
    /// because other programs do other things.
    pub(crate) fn mark(&self, tally: Tally) -> Tally {
        let whole = self.share.map_or(0, |share| (tally.enabled as f64 / share) as u64);
        let enabled =
            if tally.running == 0 { tally.enabled } else { whole.max(tally.enabled.saturating_add(1)) };
        Tally { enabled, ..tally }
    }
}

//! How many of the watched threads are on a CPU, by their records of context switches.

use ferf_abi::sideband::Sideband;
use ferf_abi::{Kind, SampleId};
use foldhash::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Born,
    SwitchedIn,
    /// It has done something that only a running thread can.
    Acted,
    Left,
}

#[derive(Default)]
pub(super) struct Running {
    pending: Vec<(u64, i32, Change)>,
    is_on_cpu: HashMap<i32, bool>,
    /// So many threads have turned out to have been running when the recording started.
    from_start: i64,
    /// From each time on, so many more than those are running.
    steps: Vec<(u64, i64)>,
    /// Records of whole CPUs say nothing of one program's parallelism.
    is_cpu_wide: bool,
}

impl Running {
    pub fn note(&mut self, kind: Kind, record: &Sideband, time: u64, who: impl FnOnce() -> SampleId) {
        self.is_cpu_wide |= kind == Kind::SWITCH_CPU_WIDE;
        let mut add = |tid, change| self.pending.push((time, tid, change));
        match *record {
            _ if self.is_cpu_wide => {}
            Sideband::Switch { out, .. } => {
                add(who().tid, if out { Change::Left } else { Change::SwitchedIn })
            }
            Sideband::Exit(task) => add(task.tid, Change::Left),
            Sideband::Comm { tid, exec: true, .. } if time > 0 => add(tid, Change::Acted),
            Sideband::Fork { task, synthesized: false } => add(task.tid, Change::Born),
            _ => {}
        }
    }

    pub fn settle(&mut self, until: u64) {
        self.pending.sort_by_key(|&(time, ..)| time);
        let due = self.pending.partition_point(|&(time, ..)| time <= until);
        for (time, tid, change) in self.pending.drain(..due) {
            let is_on = matches!(change, Change::SwitchedIn | Change::Acted);
            let was_on = self.is_on_cpu.insert(tid, is_on).unwrap_or_else(|| {
                let was_on = matches!(change, Change::Acted | Change::Left);
                self.from_start += i64::from(was_on);
                was_on
            });
            if was_on != is_on {
                let before = self.steps.last().map_or(0, |&(_, more)| more);
                self.steps.push((time, before + if is_on { 1 } else { -1 }));
            }
        }
    }

    /// A sample proves that one thread was running, whatever the records say.
    pub fn at(&self, time: u64) -> u32 {
        let step = self.steps[..self.steps.partition_point(|&(since, _)| since <= time)].last();
        if self.is_cpu_wide { 1 } else { (self.from_start + step.map_or(0, |&(_, more)| more)).max(1) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_ran_before_their_first_record_count_from_the_start() {
        let changes = [
            (30, 2, Change::Left),
            (10, 3, Change::Born),
            (20, 3, Change::SwitchedIn),
            (40, 1, Change::Left),
        ];
        let mut running = Running { pending: changes.to_vec(), ..Running::default() };
        running.settle(u64::MAX);
        assert_eq!([5, 15, 25, 35, 45].map(|time| running.at(time)), [2, 2, 3, 2, 1]);
    }
}

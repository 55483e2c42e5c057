//! Noticing that the work was done by children which `-p` left out, as under a server's parent process.

use ferf_capture::Tasks;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_machine::{Machine, ProcessTable};

use super::processes::described;

/// A process can be charged one tick for next to no work.
const IDLE_TICKS: u64 = 1;
/// The targets count as idle beside children that used this many times their CPU time.
const IDLE_RATIO: u64 = 4;

/// `UnwatchedChildren` holds the descendants that the targets had before they were watched. Later ones inherit the
/// events.
pub struct UnwatchedChildren {
    before: ProcessTable,
    targets: Vec<i32>,
    children: Vec<i32>,
}

impl UnwatchedChildren {
    /// Returns `None` if no child is left out.
    pub fn of(tasks: Option<&Tasks>) -> Option<UnwatchedChildren> {
        let tasks = tasks.filter(|tasks| match tasks {
            Tasks::Set(set) => !set.descendants,
            _ => matches!(tasks, Tasks::Processes(_)),
        })?;
        let machine = Machine::this();
        let (targets, before) = (tasks.processes(&machine), machine.process_table());
        let children = before.descendants(&targets, |_, _| true);
        (!children.is_empty()).then_some(UnwatchedChildren { before, targets, children })
    }

    /// Returns a warning if the children have been busy since, and the targets hardly so.
    pub fn warning(self) -> Option<Diagnostic> {
        let machine = Machine::this();
        let used = |pid: &i32| {
            let Some(before) = self.before.0.get(pid) else { return 0 };
            match machine.process(*pid) {
                // What an unwatched child starts is not watched either, as under a build's driver.
                Some(now) if self.children.binary_search(pid).is_ok() => {
                    (now.ticks + now.reaped_ticks).saturating_sub(before.ticks + before.reaped_ticks)
                }
                Some(now) => now.ticks.saturating_sub(before.ticks),
                // The time of one that has exited is gone, and its state at the start is all that is known.
                None if before.is_runnable => IDLE_TICKS + 1,
                None => 0,
            }
        };
        let mut busy: Vec<(u64, i32)> = self.children.iter().map(|pid| (used(pid), *pid)).collect();
        busy.retain(|&(ticks, _)| ticks > IDLE_TICKS);
        busy.sort_unstable_by(|a, b| b.cmp(a));
        let (own, theirs): (u64, u64) =
            (self.targets.iter().map(used).sum(), busy.iter().map(|(ticks, _)| ticks).sum());
        let pids: Vec<i32> = busy.into_iter().map(|(_, pid)| pid).collect();
        (!pids.is_empty() && own <= IDLE_TICKS.max(theirs / IDLE_RATIO)).then(|| {
            diagnostic!(
                "the target has busy child processes that were not watched, because they started before ferf: {}",
                described(&self.before, &pids)
            )
            .fix("add --descendants")
        })
    }
}

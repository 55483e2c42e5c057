//! Switches from the records of `--switch-events`, which need no tracepoint and so no privileges.

use ferf_abi::sideband::Sideband;
use ferf_profile::traced::{ByTask, Traced};

use super::{Scheduler, State, Switch, Turn, Watch};

/// A record says whether a task was preempted, but not what kind of sleep it goes to.
const ASLEEP: State = State(b'?');
const EXITED: State = State(b'X');

#[derive(Default)]
pub(super) struct SwitchRecords {
    /// Where only some tasks were recorded, a switch has a record for each side, and neither names the other.
    running: ByTask<Option<Turn>>,
    is_by_task: bool,
}

impl<W: Watch> Scheduler<W> {
    /// Returns whether the switches came from records that do not say which task ran next.
    pub fn lacks_next_tasks(&self) -> bool {
        self.records.as_ref().is_some_and(|records| records.is_by_task)
    }

    /// Returns the switch, if the record ends a turn.
    pub(super) fn switch_of_record(&mut self, record: &Sideband, sample: &mut Traced) -> Option<Switch> {
        let state_of = |preempted| if preempted { State::RUNNABLE } else { ASLEEP };
        let (previous, state) = match *record {
            Sideband::Switch { out: true, preempted, other: Some((pid, tid)) } => {
                let (named, next) = (sample.current(), sample.task_with(pid, tid));
                // A thread that is past its exit has no id any more.
                let last = self.turns.get(sample.cpu).copied().flatten().filter(|turn| {
                    sample.tasks[named].tid == -1 && sample.losses.none_on_cpu_since(sample.cpu, turn.start)
                });
                let previous = last.map_or(named, |turn| turn.task);
                return Some(self.switch_cpu(previous, state_of(preempted), next, sample));
            }
            Sideband::Switch { out: false, other: None, .. } => {
                let task = sample.current();
                let turn = self.start_turn(task, sample);
                *self.records.as_mut()?.running.at(turn.task) = Some(turn);
                return None;
            }
            Sideband::Switch { out: true, preempted, other: None } => (sample.current(), state_of(preempted)),
            // A task's own events end with it, so its last switch is not recorded.
            Sideband::Exit(task) => (sample.task_with(task.pid, task.tid), EXITED),
            _ => return None,
        };
        let records = self.records.as_mut()?;
        let turn = records.running.at(previous).take();
        if state == EXITED && turn.is_none() {
            return None;
        }
        records.is_by_task = true;
        self.leave(previous, state, sample.time);
        let (task, start) = (sample.task_with(-1, -1), sample.time);
        let next = Turn { task, start, away: None, runnable: None, before_migration: 0 };
        Some(Switch { previous, state, ended: turn.filter(|turn| sample.losses.pairs(turn.start)), next })
    }
}

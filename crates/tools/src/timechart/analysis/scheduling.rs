//! When each task ran, waited for a CPU or was blocked, and who woke it.

use ferf_profile::grown;
use ferf_profile::traced::{Losses, TaskId, Tasks, Traced};
use ferf_tracepoints::context::ANY_INTERRUPT;

use super::{StackId, Timeline};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// The task could run, and has no CPU.
    Waiting,
    /// The task is in uninterruptible sleep, which is mostly for I/O.
    Blocked,
}

/// An `Interval` is a bar in a task's row. Between them, the task sleeps.
pub struct Interval {
    pub start: u64,
    pub end: u64,
    pub activity: Activity,
    /// It is the CPU that the task got after a wait, and otherwise the one that it last ran on.
    pub cpu: u32,
    /// It says where the task left its CPU: after a turn, or before a wait.
    pub stack: Option<StackId>,
}

/// A `Turn` is a bar in a CPU's row.
pub struct Turn {
    pub start: u64,
    pub end: u64,
    pub row: u32,
    pub stack: Option<StackId>,
}

pub struct Wakeup {
    pub time: u64,
    /// It is `None` for an interrupt, in which the task that was running had no part.
    pub waker: Option<u32>,
    pub woken: u32,
    pub stack: Option<StackId>,
}

#[derive(Clone, Copy, Default)]
pub struct State {
    /// It is `None` while the task sleeps, and before its first event.
    activity: Option<Activity>,
    /// It is `None` before the task's first event.
    since: Option<u64>,
    cpu: u32,
    stack: Option<StackId>,
    /// A wakeup has come while the task was still on its CPU, so no other may come before its next turn.
    woken_early: bool,
}

impl State {
    pub fn running_since(&self) -> Option<u64> {
        self.since.filter(|_| self.activity == Some(Activity::Running))
    }
}

#[derive(Clone, Copy, Default)]
pub struct Occupant {
    /// It is the task that has the CPU, and since when. It is `None` before the CPU's first event.
    turn: Option<(TaskId, u64)>,
    /// A task has left the CPU without having come, as when only some tasks were recorded.
    lacks_switches: bool,
}

impl Timeline {
    /// Returns the letter of the state that a task leaves in. The kernel's numbers for those have changed several times.
    #[inline]
    fn letter(&mut self, sample: &Traced) -> u8 {
        let value = sample.number(2);
        if let Some(&(_, letter)) = self.letters.iter().find(|(known, _)| *known == value) {
            return letter;
        }
        let letter = sample.spelled(2).first().copied().filter(u8::is_ascii_alphabetic);
        let letter = letter.or_else(|| b"RSD".get(value as usize).copied()).unwrap_or(b'?');
        // Only a damaged recording has more.
        self.letters.truncate(63);
        self.letters.push((value, letter));
        letter
    }

    /// A task that is on a CPU at that CPU's first event has been there since the start, unless it was seen elsewhere.
    #[inline]
    fn notice(&mut self, task: TaskId, sample: &Traced) {
        let occupant = grown(&mut self.occupants, sample.cpu);
        if occupant.turn.is_none() {
            let state = &mut self.threads.at(task).state;
            let is_new = state.since.is_none() && sample.losses.none_since(self.chart.start);
            let since = if is_new { self.chart.start } else { sample.time };
            occupant.turn = Some((task, since));
            *state = State { activity: Some(Activity::Running), since: Some(since), ..State::default() };
        }
    }

    fn add_turn(&mut self, row: usize, cpu: usize, start: u64, stack: Option<StackId>) {
        let (end, bars) = (self.chart.end, &mut self.chart.rows[row]);
        bars.run_time = bars.run_time.saturating_add(end - start);
        bars.intervals.push(Interval { start, end, activity: Activity::Running, cpu: cpu as u32, stack });
        grown(&mut self.chart.cpus, cpu).turns.push(Turn { start, end, row: row as u32, stack });
    }

    /// Adds the bar of a task that has waited or been blocked until now.
    #[inline]
    pub(super) fn finish_wait(&mut self, row: usize, state: State, losses: &mut Losses) {
        if let State { activity: Some(activity), since: Some(start), cpu, stack, .. } = state
            && activity != Activity::Running
            && losses.pairs(start)
        {
            self.chart.rows[row].intervals.push(Interval {
                start,
                end: self.chart.end,
                activity,
                cpu,
                stack,
            });
        }
    }

    #[inline]
    fn leave(&mut self, task: TaskId, start: Option<u64>, sample: &mut Traced) {
        let (row, stack, letter) = (self.row(task, sample.tasks), self.stack(sample), self.letter(sample));
        match start {
            Some(start) => self.add_turn(row, sample.cpu, start, stack),
            None => sample.losses.unpaired += 1,
        }
        let activity = match letter {
            b'R' => Some(Activity::Waiting),
            b'D' => Some(Activity::Blocked),
            _ => None,
        };
        // A task goes on running for a moment after the record of its exit.
        if matches!(letter, b'X' | b'Z' | b'x') || self.chart.rows[row].end.is_some() {
            self.chart.rows[row].end = Some(sample.time);
        }
        let state = &mut self.threads.at(task).state;
        *state = State { activity, since: Some(sample.time), cpu: sample.cpu as u32, stack, ..*state };
    }

    #[inline]
    fn arrive(&mut self, task: TaskId, sample: &mut Traced) {
        let (row, cpu) = (self.row(task, sample.tasks), sample.cpu as u32);
        let running =
            State { activity: Some(Activity::Running), since: Some(sample.time), cpu, ..State::default() };
        let mut state = std::mem::replace(&mut self.threads.at(task).state, running);
        if state.activity == Some(Activity::Waiting) || state.woken_early && state.running_since().is_none() {
            state = State { activity: Some(Activity::Waiting), cpu, ..state };
        }
        self.finish_wait(row, state, sample.losses);
    }

    #[inline]
    pub(super) fn switch(&mut self, sample: &mut Traced) {
        let (previous, next) = (sample.task(0, 1), sample.task(3, 4));
        self.notice(previous, sample);
        let occupant = &mut self.occupants[sample.cpu];
        let turn = occupant.turn.replace((next, sample.time));
        let turn = turn.filter(|&(_, start)| sample.losses.none_on_cpu_since(sample.cpu, start));
        occupant.lacks_switches |= turn.is_some_and(|(task, _)| task != previous);
        if !sample.tasks[previous].is_idle() {
            self.leave(previous, turn.filter(|&(task, _)| task == previous).map(|(_, start)| start), sample);
        }
        if !sample.tasks[next].is_idle() {
            self.arrive(next, sample);
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, sample: &mut Traced) {
        let (current, task) = (sample.current(), sample.task(0, 1));
        self.notice(current, sample);
        // Before Linux 4.3, trying to wake a task that was awake made an event too.
        if sample.optional(3) == Some(0) || sample.tasks[task].is_idle() {
            return;
        }
        let by_task = sample.number(2) & ANY_INTERRUPT == 0 && !sample.tasks[current].is_idle();
        let waker = by_task.then(|| self.row(current, sample.tasks) as u32);
        let (row, stack) = (self.row(task, sample.tasks), self.stack(sample));
        self.chart.wakeups.push(Wakeup { time: sample.time, waker, woken: row as u32, stack });
        let state = &mut self.threads.at(task).state;
        let is_up_to_date = state.since.is_some_and(|since| sample.losses.none_since(since));
        match state.activity {
            Some(Activity::Running) if is_up_to_date => state.woken_early = true,
            Some(Activity::Waiting) if is_up_to_date => {}
            _ => {
                let cpu = if state.since.is_some() { state.cpu } else { sample.cpu as u32 };
                let waiting =
                    State { activity: Some(Activity::Waiting), since: Some(sample.time), cpu, ..*state };
                let before = std::mem::replace(state, waiting);
                self.finish_wait(row, before, sample.losses);
            }
        }
    }

    pub(super) fn finish_turns(&mut self, tasks: &Tasks, losses: &Losses) {
        for (cpu, occupant) in std::mem::take(&mut self.occupants).into_iter().enumerate() {
            if let Occupant { turn: Some((task, start)), lacks_switches: false } = occupant
                && !tasks[task].is_idle()
                && self.threads.at(task).state.running_since() == Some(start)
                && losses.none_on_cpu_since(cpu, start)
            {
                let row = self.row(task, tasks);
                self.add_turn(row, cpu, start, None);
            }
        }
    }
}

//! Each turn on a CPU as it ends, and their sums.

use std::ops::RangeInclusive;

use ferf_profile::grown;
use ferf_profile::traced::{ByTask, CallerId, Callers, Task, TaskId, Traced};
use foldhash::HashMap;

use super::{Event, State, Switch, Turn, Watch};

/// An empty list lets everything through.
pub struct Options {
    pub cpus: Vec<u32>,
    pub pids: Vec<i32>,
    pub tids: Vec<i32>,
    pub priorities: Vec<RangeInclusive<i32>>,
    /// It is true if lines have a priority.
    pub shows_priorities: bool,
    pub window: RangeInclusive<u64>,
    /// It looks only at idle time, and charges it to the task that left the CPU idle.
    pub idle: bool,
    /// It is the depth of call chains, if they are wanted.
    pub stack: Option<usize>,
}

impl Options {
    pub fn picks_tasks(&self) -> bool {
        !self.pids.is_empty() || !self.tids.is_empty() || !self.priorities.is_empty()
    }

    /// A priority is unknown, and passes, until the task's first switch.
    #[inline]
    fn allows(&self, task: &Task, priority: Option<i32>) -> bool {
        (self.pids.is_empty() || self.pids.contains(&task.pid))
            && (self.tids.is_empty() || self.tids.contains(&task.tid))
            && (self.priorities.is_empty()
                || priority
                    .is_none_or(|priority| self.priorities.iter().any(|range| range.contains(&priority))))
    }
}

/// A `Line` is a turn that has ended. Times are in nanoseconds, and 0 where they are unknown.
pub struct Line<'a> {
    pub time: u64,
    pub switch: &'a Switch,
    pub wait: u64,
    pub delay: u64,
    pub run: u64,
    pub before_migration: u64,
    /// It is the task's priority at the start of the turn, if priorities are wanted.
    pub priority: Option<i32>,
    /// It is where the task left the CPU, if call chains are wanted.
    pub stack: Option<&'a [CallerId]>,
    pub callers: &'a Callers,
}

/// A `Show` gets what passes the filters.
pub trait Show: Send {
    fn turn(&mut self, line: &Line, sample: &Traced, out: &mut Vec<u8>);
    /// Shows a wakeup or a migration.
    fn other(&mut self, event: &Event, sample: &mut Traced, out: &mut Vec<u8>);
}

/// `Sums` adds up a task's turns, in nanoseconds.
#[derive(Clone, Default)]
pub struct Sums {
    pub turns: u64,
    /// It counts the turns whose length is known.
    measured: u64,
    pub run: u64,
    pub shortest: u64,
    pub longest: u64,
    squares: f64,
    pub sleep: u64,
    pub iowait: u64,
    pub preempted: u64,
    pub delay: u64,
    pub migrations: u64,
}

impl Sums {
    #[inline]
    fn add(&mut self, run: Option<u64>) {
        self.turns += 1;
        let Some(run) = run else { return };
        self.measured += 1;
        self.run = self.run.saturating_add(run);
        self.shortest = if self.measured == 1 { run } else { self.shortest.min(run) };
        self.longest = self.longest.max(run);
        self.squares += run as f64 * run as f64;
    }

    #[inline]
    fn add_wait(&mut self, turn: &Turn) {
        self.delay = self.delay.saturating_add(turn.runnable.unwrap_or(0));
        let Some((away, state)) = turn.away else { return };
        let sum = match state {
            State::RUNNABLE => &mut self.preempted,
            State::UNINTERRUPTIBLE => &mut self.iowait,
            _ => &mut self.sleep,
        };
        *sum = sum.saturating_add(away);
    }

    pub fn mean(&self) -> u64 {
        self.run / self.measured.max(1)
    }

    /// Returns the standard error of the mean, in percent of it.
    pub fn relative_error(&self) -> f64 {
        let (count, mean) = (self.measured as f64, self.run as f64 / self.measured as f64);
        let variance = (self.squares - count * mean * mean).max(0.0) / (count - 1.0);
        if self.measured < 2 || self.run == 0 { 0.0 } else { 100.0 * (variance / count).sqrt() / mean }
    }
}

#[derive(Default)]
pub struct Cpu {
    pub idle: Sums,
    /// With [`Options::idle`], it sums idle time by the stack that left the CPU idle.
    pub idle_by_stack: HashMap<Vec<CallerId>, Sums>,
    last_task: Option<TaskId>,
    last_stack: Vec<CallerId>,
}

pub struct History<S> {
    pub options: Options,
    pub tasks: ByTask<Sums>,
    pub cpus: Vec<Cpu>,
    pub callers: Callers,
    /// It runs from the first switch to the last.
    pub span: Option<RangeInclusive<u64>>,
    pub show: S,
    /// It holds the priority that each task last got a CPU with, if priorities are wanted.
    priorities: HashMap<TaskId, i32>,
}

/// Every stack at a switch starts with some of these. As in perf, two frames are allowed for them.
const SCHEDULER: [&[u8]; 3] = [b"__schedule", b"schedule", b"preempt_schedule"];

impl<S: Show> History<S> {
    pub fn new(options: Options, show: S) -> History<S> {
        let callers = Callers::new(options.stack.unwrap_or(0).saturating_add(2), false);
        History {
            options,
            tasks: ByTask::default(),
            cpus: Vec::new(),
            callers,
            span: None,
            show,
            priorities: HashMap::default(),
        }
    }

    fn note_priorities(&mut self, switch: &Switch, sample: &Traced) {
        if let (None, Some(priority)) = (switch.ended, Switch::previous_priority(sample)) {
            self.priorities.insert(switch.previous, priority);
        }
        self.priorities.extend(Switch::next_priority(sample).map(|priority| (switch.next.task, priority)));
    }

    #[inline]
    fn switch(&mut self, switch: &Switch, sample: &Traced, out: &mut Vec<u8>) {
        let (options, cpu) = (&self.options, grown(&mut self.cpus, sample.cpu));
        let (task, to_idle) = (&sample.tasks[switch.previous], sample.tasks[switch.next.task].is_idle());
        let (idle, priority) = (task.is_idle(), self.priorities.get(&switch.previous).copied());
        let allowed = options.allows(task, priority);
        // A turn counts with the part of it that is in the window.
        let (first, last) = (*options.window.start(), *options.window.end());
        let (start, time) = (switch.ended.map(|turn| turn.start.max(first)), sample.time.min(last));
        let in_window = sample.time >= first && start.unwrap_or(sample.time) <= last;
        if in_window {
            self.span = Some(self.span.as_ref().map_or(time, |span| *span.start())..=time);
        }
        if options.idle && !idle && !to_idle {
            return;
        }
        let wants_stack = options.stack.is_some() && !idle;
        if wants_stack && (options.idle || allowed) {
            self.callers.walk(sample, &mut cpu.last_stack);
            cpu.last_stack.retain(|&frame| !SCHEDULER.contains(&self.callers[frame].name()));
        }
        let before = cpu.last_task.replace(switch.previous);

        if !in_window {
            return;
        }
        let turn = switch.ended.filter(|_| idle || !options.idle);
        let run = start.filter(|_| turn.is_some()).map(|start| time.saturating_sub(start));
        if idle {
            cpu.idle.add(run);
        }
        if !options.idle && !idle && allowed {
            let sums = self.tasks.at(switch.previous);
            sums.add(run);
            if let Some(turn) = &turn {
                sums.add_wait(turn);
            }
        } else if let Some(before) = before.filter(|_| options.idle && run.is_some())
            && options.allows(&sample.tasks[before], self.priorities.get(&before).copied())
        {
            self.tasks.at(before).add(run);
            if options.stack.is_some() {
                cpu.idle_by_stack.entry(cpu.last_stack.clone()).or_default().add(run);
            }
        }
        // As in perf, `idle` has lines only for idle time, and none for a CPU that no task was seen to leave.
        if allowed && (!options.idle || idle && before.is_some()) {
            // An idle task is always ready to run.
            let delay =
                turn.and_then(|turn| if idle { turn.away.map(|(away, _)| away) } else { turn.runnable });
            let line = Line {
                time,
                switch,
                wait: turn.and_then(|turn| turn.away).map_or(0, |(away, _)| away),
                delay: delay.unwrap_or(0),
                run: run.unwrap_or(0),
                before_migration: turn.map_or(0, |turn| turn.before_migration),
                priority,
                stack: wants_stack.then_some(&cpu.last_stack),
                callers: &self.callers,
            };
            self.show.turn(&line, sample, out);
        }
    }
}

impl<S: Show> Watch for History<S> {
    #[inline]
    fn event(&mut self, event: &Event, _: &[Option<Turn>], sample: &mut Traced, out: &mut Vec<u8>) {
        if let Event::Switch(switch) = event
            && (self.options.shows_priorities || !self.options.priorities.is_empty())
        {
            self.note_priorities(switch, sample);
        }
        let options = &self.options;
        if !options.cpus.is_empty() && !options.cpus.contains(&(sample.cpu as u32)) {
            return;
        }
        match *event {
            Event::Switch(ref switch) => self.switch(switch, sample, out),
            Event::Wakeup { task, .. } | Event::Migration { task, .. }
                if options.window.contains(&sample.time) =>
            {
                self.tasks.at(task).migrations += u64::from(matches!(event, Event::Migration { .. }));
                let current = options.picks_tasks().then(|| sample.current());
                let allows = |id| options.allows(&sample.tasks[id], self.priorities.get(&id).copied());
                if current.is_none_or(|current| allows(current) || allows(task)) {
                    self.show.other(event, sample, out);
                }
            }
            _ => {}
        }
    }
}

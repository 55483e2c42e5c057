//! What the scheduler did.
//!
//! A [`Scheduler`] turns tracepoints into [`Event`]s, in which each switch is already paired with the wakeup and
//! the switches before it. What it cannot know, at the start of a recording or after a loss, is `None`.

pub mod histogram;
pub mod history;
pub mod latency;
pub mod plan;
pub mod player;
mod switch_records;

use ferf_abi::sideband::Sideband;
use ferf_profile::grown;
use ferf_profile::traced::{self, Analysis, ByTask, TaskId, Traced, Tracepoint};
use ferf_recording::Metadata;
use ferf_tracepoints::context::ANY_INTERRUPT;
use switch_records::SwitchRecords;

/// A `State` is the letter that `ps` has for a task's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State(pub u8);

impl State {
    pub const RUNNABLE: State = State(b'R');
    pub const UNINTERRUPTIBLE: State = State(b'D');
}

/// A `Turn` is a task's turn on a CPU, and the wait before it. Times are in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub task: TaskId,
    pub start: u64,
    /// It is the time since its last turn ended, and in which state that left it.
    pub away: Option<(u64, State)>,
    /// It is the time since it was woken or preempted.
    pub runnable: Option<u64>,
    /// It is the part of that time before the task was last moved to another CPU.
    pub before_migration: u64,
}

pub struct Switch {
    pub previous: TaskId,
    pub state: State,
    /// It is the turn of `previous`, if its start is known.
    pub ended: Option<Turn>,
    pub next: Turn,
}

impl Switch {
    /// Returns the kernel's name, which for an idle task has the CPU's number.
    pub fn next_name<'a>(&self, sample: &'a Traced) -> &'a [u8] {
        Some(sample.text(4)).filter(|name| !name.is_empty()).unwrap_or(&sample.tasks[self.next.task].name)
    }

    /// Returns the priority of the task that leaves.
    pub fn previous_priority(sample: &Traced) -> Option<i32> {
        sample.optional(5).map(|priority| priority as i32)
    }

    pub fn next_priority(sample: &Traced) -> Option<i32> {
        sample.optional(6).map(|priority| priority as i32)
    }
}

pub enum Event {
    Switch(Switch),
    /// With `by_interrupt`, the task that was running had no part in it.
    Wakeup {
        task: TaskId,
        by_interrupt: bool,
    },
    Migration {
        task: TaskId,
        from: i32,
        to: i32,
    },
    /// The kernel charged a task with CPU time.
    Runtime {
        task: TaskId,
        ns: u64,
    },
}

pub trait Watch: Send {
    const WANTS_RUNTIME: bool = false;

    /// `turns` has each CPU's latest.
    fn event(&mut self, event: &Event, turns: &[Option<Turn>], sample: &mut Traced, out: &mut Vec<u8>);
}

#[derive(Default)]
struct Waiting {
    left: Option<(u64, State)>,
    woken: Option<u64>,
    /// The wakeup came before the switch that it undoes.
    woken_early: bool,
    /// It is the time of the last migration, or 0.
    migrated: u64,
}

pub struct Scheduler<W> {
    pub watcher: W,
    turns: Vec<Option<Turn>>,
    waiting: ByTask<Waiting>,
    /// It holds the values of `prev_state` so far. Their meaning has changed several times.
    states: Vec<(u64, State)>,
    ignored: Option<Kind>,
    /// It is there if the recording has no `sched_switch`.
    records: Option<SwitchRecords>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Waking,
    Wakeup,
    FirstWakeup,
    Migration,
    Runtime,
}

const WAKEUP: &[&str] = &["pid", "comm", "common_flags?", "success?"];

impl<W: Watch> Analysis for Scheduler<W> {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &[
        Tracepoint {
            name: "sched_switch",
            kind: Kind::Switch,
            fields: &[
                "prev_pid",
                "prev_comm",
                "prev_state",
                "next_pid",
                "next_comm",
                "prev_prio?",
                "next_prio?",
            ],
        },
        Tracepoint { name: "sched_waking", kind: Kind::Waking, fields: WAKEUP },
        Tracepoint { name: "sched_wakeup", kind: Kind::Wakeup, fields: WAKEUP },
        Tracepoint { name: "sched_wakeup_new", kind: Kind::FirstWakeup, fields: WAKEUP },
        Tracepoint {
            name: "sched_migrate_task",
            kind: Kind::Migration,
            fields: &["pid", "comm", "orig_cpu", "dest_cpu"],
        },
        Tracepoint { name: "sched_stat_runtime", kind: Kind::Runtime, fields: &["pid", "comm", "runtime"] },
    ];

    fn wants(&self, kind: Kind) -> bool {
        self.ignored != Some(kind) && (W::WANTS_RUNTIME || kind != Kind::Runtime)
    }

    #[inline]
    fn sample(&mut self, kind: Kind, sample: &mut Traced, out: &mut Vec<u8>) {
        let event = match kind {
            Kind::Switch => Event::Switch(self.switch(sample)),

            Kind::Runtime => Event::Runtime { task: sample.task(0, 1), ns: sample.number(2) },
            Kind::Migration => {
                let (from, to) = (sample.number(2) as i32, sample.number(3) as i32);
                let task = sample.task(0, 1);
                self.waiting.at(task).migrated = sample.time;
                Event::Migration { task, from, to }
            }
            // Before Linux 4.3, trying to wake a task that was awake made an event too.
            _ if sample.optional(3) == Some(0) => return,
            Kind::Waking | Kind::Wakeup | Kind::FirstWakeup => {
                let task = sample.task(0, 1);
                self.waiting.at(task).woken = Some(sample.time);
                Event::Wakeup { task, by_interrupt: sample.number(2) & ANY_INTERRUPT != 0 }
            }
        };
        self.watcher.event(&event, &self.turns, sample, out);
    }

    fn wants_switch_records(&self) -> bool {
        self.records.is_some()
    }

    fn switch_record(&mut self, record: &Sideband, sample: &mut Traced, out: &mut Vec<u8>) {
        if let Some(switch) = self.switch_of_record(record, sample) {
            self.watcher.event(&Event::Switch(switch), &self.turns, sample, out);
        }
    }
}

impl<W: Watch> Scheduler<W> {
    pub fn new(watcher: W, metadata: &Metadata) -> Scheduler<W> {
        let both = ["sched_waking", "sched_wakeup"].iter().all(|name| traced::find(metadata, name).is_some());
        // A delay starts with the waker's `sched_waking`. `sched_wakeup` comes only once the task is in a queue.
        let ignored = both.then_some(Kind::Wakeup);
        let records = traced::find(metadata, "sched_switch").is_none().then(SwitchRecords::default);
        Scheduler {
            watcher,
            turns: Vec::new(),
            waiting: ByTask::default(),
            states: Vec::new(),
            ignored,
            records,
        }
    }

    #[inline]
    fn state(&mut self, sample: &Traced) -> State {
        let value = sample.number(2);
        match self.states.iter().find(|(known, _)| *known == value) {
            Some(&(_, state)) => state,
            None => self.learn_state(value, sample),
        }
    }

    #[cold]
    fn learn_state(&mut self, value: u64, sample: &Traced) -> State {
        let letter = sample.spelled(2).first().copied().filter(u8::is_ascii_alphabetic);
        let state = State(letter.or_else(|| b"RSD".get(value as usize).copied()).unwrap_or(b'?'));
        // Only a damaged recording has more.
        self.states.truncate(63);
        self.states.push((value, state));
        state
    }

    #[inline(always)]
    fn switch(&mut self, sample: &mut Traced) -> Switch {
        let (previous, task, state) = (sample.task(0, 1), sample.task(3, 4), self.state(sample));
        self.switch_cpu(previous, state, task, sample)
    }

    #[inline(always)]
    fn leave(&mut self, task: TaskId, state: State, now: u64) {
        let leaving = self.waiting.at(task);
        let woken_early = leaving.woken.is_some();
        *leaving = Waiting { left: Some((now, state)), woken: None, woken_early, migrated: 0 };
    }

    #[inline(always)]
    fn start_turn(&mut self, task: TaskId, sample: &mut Traced) -> Turn {
        let Waiting { left, woken, woken_early, migrated } = std::mem::take(self.waiting.at(task));
        let runnable_since = match left {
            Some((left, State::RUNNABLE)) => Some(left),
            _ => woken.or(left.filter(|_| woken_early).map(|(left, _)| left)),
        };
        let (losses, idle, now) = (&mut *sample.losses, sample.tasks[task].is_idle(), sample.time);
        let runnable = runnable_since.filter(|&since| !idle && losses.pairs(since));
        // An idle task stays on its CPU.
        let whole =
            |since| if idle { losses.none_on_cpu_since(sample.cpu, since) } else { losses.none_since(since) };
        Turn {
            task,
            start: now,
            away: left
                .filter(|&(left, _)| whole(left))
                .map(|(left, state)| (now.saturating_sub(left), state)),
            runnable: runnable.map(|since| now.saturating_sub(since)),
            before_migration: runnable.map_or(0, |since| migrated.saturating_sub(since)),
        }
    }

    /// Gives the sample's CPU from `previous` to `task`.
    #[inline(always)]
    fn switch_cpu(&mut self, previous: TaskId, state: State, task: TaskId, sample: &mut Traced) -> Switch {
        self.leave(previous, state, sample.time);
        let next = self.start_turn(task, sample);
        let (losses, last) = (&mut *sample.losses, grown(&mut self.turns, sample.cpu).replace(next));
        let recorded = last.filter(|turn| losses.none_on_cpu_since(sample.cpu, turn.start));
        losses.unpaired += u64::from(last.is_some() && recorded.is_none());
        // Another task's turn means that switches are missing, as when only some tasks were recorded.
        let ended = recorded.filter(|turn| turn.task == previous);
        Switch { previous, state, ended, next }
    }
}

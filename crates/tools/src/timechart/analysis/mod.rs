//! From tracepoints to the bars of a chart. Times are in nanoseconds, and every list is in time order.
//!
//! A bar is made when its end is seen, and only if no events were lost since its start.

pub mod io;
mod power;
mod scheduling;
mod stacks;

use std::ops::Range;

use ferf_abi::sideband::Sideband;
use ferf_profile::traced::{Analysis, ByTask, Losses, Task, TaskId, Tasks, Traced, Tracepoint};
use foldhash::HashMap;
use io::{Call, Syscall};
pub use power::Level;
pub use scheduling::{Activity, Interval, Turn, Wakeup};
pub use stacks::{StackId, Stacks};

#[derive(Default)]
pub struct Chart {
    /// These are the times of the first and the last sample.
    pub start: u64,
    pub end: u64,
    pub rows: Vec<Row>,
    pub cpus: Vec<Cpu>,
    pub wakeups: Vec<Wakeup>,
    /// It is there if the recording has call chains.
    pub stacks: Option<Stacks>,
}

/// A `Row` is a thread under one name, so one that calls `exec` has two.
#[derive(Default)]
pub struct Row {
    pub tid: i32,
    /// It is -1 if it is unknown.
    pub pid: i32,
    pub name: Box<[u8]>,
    pub start: u64,
    /// It is `None` if the thread outlives the recording under this name.
    pub end: Option<u64>,
    /// A thread can go back to a name. These are the times before `start` in which it had this one.
    pub earlier: Vec<Range<u64>>,
    pub intervals: Vec<Interval>,
    pub run_time: u64,
    pub calls: Vec<Call>,
    pub bytes: u64,
}

impl Row {
    /// The kernel keeps only the first 15 bytes of a name.
    pub fn is_called(&self, name: &str) -> bool {
        *self.name == *name.as_bytes() || self.name.len() == 15 && name.as_bytes().starts_with(&self.name)
    }
}

#[derive(Default)]
pub struct Cpu {
    pub turns: Vec<Turn>,
    /// Their values are the numbers of the idle states.
    pub idle: Vec<Level>,
    /// Their values are in kHz.
    pub frequencies: Vec<Level>,
}

impl Cpu {
    pub fn bars(&self) -> usize {
        self.turns.len() + self.idle.len() + self.frequencies.len()
    }
}

/// A `Thread` holds what a task is in the middle of.
#[derive(Default)]
struct Thread {
    /// It holds the task's present row, and the version of the task that this was checked for.
    row: Option<(usize, u32)>,
    state: scheduling::State,
    call: Option<io::Entry>,
}

pub struct Timeline {
    chart: Chart,
    has_samples: bool,
    has_waking: bool,
    io: io::Options,
    threads: ByTask<Thread>,
    /// It holds the rows that threads have left, because some go back to an earlier name.
    earlier_rows: HashMap<(TaskId, Box<[u8]>), usize>,
    occupants: Vec<scheduling::Occupant>,
    /// It holds the values of `prev_state` so far, with their letters.
    letters: Vec<(u64, u8)>,
    power: Vec<power::State>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Switch,
    Waking,
    Wakeup,
    FirstWakeup,
    Idle,
    Frequency,
    Enter(Syscall),
    Exit(Syscall),
}

const WAKEUP: &[&str] = &["pid", "comm", "common_flags?", "success?"];
const POWER: &[&str] = &["state", "cpu_id"];
const CPU_TRACEPOINTS: [Tracepoint<Kind>; 6] = [
    Tracepoint {
        name: "sched_switch",
        kind: Kind::Switch,
        fields: &["prev_pid", "prev_comm", "prev_state", "next_pid", "next_comm"],
    },
    Tracepoint { name: "sched_waking", kind: Kind::Waking, fields: WAKEUP },
    Tracepoint { name: "sched_wakeup", kind: Kind::Wakeup, fields: WAKEUP },
    Tracepoint { name: "sched_wakeup_new", kind: Kind::FirstWakeup, fields: WAKEUP },
    Tracepoint { name: "cpu_idle", kind: Kind::Idle, fields: POWER },
    Tracepoint { name: "cpu_frequency", kind: Kind::Frequency, fields: POWER },
];

impl Analysis for Timeline {
    type Kind = Kind;

    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &{
        let mut all = [const { Tracepoint { name: "", kind: Kind::Switch, fields: &[] } };
            CPU_TRACEPOINTS.len() + io::TRACEPOINTS.len()];
        let mut index = 0;
        while index < all.len() {
            all[index] = match index.checked_sub(CPU_TRACEPOINTS.len()) {
                Some(index) => Tracepoint { ..io::TRACEPOINTS[index] },
                None => Tracepoint { ..CPU_TRACEPOINTS[index] },
            };
            index += 1;
        }
        all
    };

    fn wants(&self, kind: Kind) -> bool {
        !(self.has_waking && kind == Kind::Wakeup)
    }

    #[inline]
    fn sample(&mut self, kind: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        if !std::mem::replace(&mut self.has_samples, true) {
            self.chart.start = sample.time;
        }
        // A sample that is out of order must not make a bar of negative length.
        sample.time = sample.time.max(self.chart.end);
        self.chart.end = sample.time;
        match kind {
            Kind::Switch => self.switch(sample),
            Kind::Waking | Kind::Wakeup | Kind::FirstWakeup => self.wake(sample),
            Kind::Idle => self.change_idle_state(sample),
            Kind::Frequency => self.change_frequency(sample),
            Kind::Enter(syscall) => self.enter(syscall, sample),
            Kind::Exit(syscall) => self.exit(syscall, sample),
        }
    }

    fn wants_switch_records(&self) -> bool {
        true
    }

    fn switch_record(&mut self, record: &Sideband, sample: &mut Traced, _: &mut Vec<u8>) {
        if let Sideband::Exit(task) = record {
            let thread = self.threads.at(sample.task_with(task.pid, task.tid));
            thread.call = None;
            if let Some((row, _)) = thread.row {
                self.chart.rows[row].end = Some(sample.time.max(self.chart.end));
            }
        }
    }
}

impl Timeline {
    pub fn new(has_waking: bool, has_stacks: bool, io: io::Options) -> Timeline {
        Timeline {
            chart: Chart { stacks: has_stacks.then(Stacks::new), ..Chart::default() },
            has_samples: false,
            has_waking,
            io,
            threads: ByTask::default(),
            earlier_rows: HashMap::default(),
            occupants: Vec::new(),
            letters: Vec::new(),
            power: Vec::new(),
        }
    }

    /// Returns the row for the name that the task has now.
    #[inline]
    fn row(&mut self, id: TaskId, tasks: &Tasks) -> usize {
        match self.threads.at(id).row {
            Some((row, version)) if version == tasks[id].version => row,
            _ => self.change_row(id, &tasks[id]),
        }
    }

    #[cold]
    fn change_row(&mut self, id: TaskId, task: &Task) -> usize {
        let (thread, rows) = (self.threads.at(id), &mut self.chart.rows);
        // A turn in which the name changes goes to the new name as a whole.
        let since = thread.state.running_since().unwrap_or(self.chart.end);
        let present = thread.row.map(|(row, _)| row);
        let kept = present.filter(|&row| rows[row].name == task.name || rows[row].name.is_empty());
        let row = kept.unwrap_or_else(|| {
            if let Some(left) = present {
                rows[left].end = Some(since.max(rows[left].start));
                self.earlier_rows.insert((id, rows[left].name.clone()), left);
            }
            let row = self.earlier_rows.remove(&(id, task.name.clone())).unwrap_or_else(|| {
                rows.push(Row { tid: task.tid, start: since, ..Row::default() });
                rows.len() - 1
            });
            let Row { start, end, earlier, .. } = &mut rows[row];
            earlier.extend(end.take().map(|end| std::mem::replace(start, since)..end));
            row
        });
        (rows[row].pid, rows[row].name) = (task.pid, task.name.clone());
        thread.row = Some((row, task.version));
        row
    }

    #[inline]
    fn stack(&mut self, sample: &Traced) -> Option<StackId> {
        self.chart.stacks.as_mut()?.add(sample)
    }

    /// Ends what is still going on at the last sample. Returns `None` if there was none.
    pub fn finish(&mut self, tasks: &Tasks, losses: &mut Losses) -> Option<Chart> {
        self.finish_turns(tasks, losses);
        self.finish_power(losses);
        for (_, thread) in std::mem::take(&mut self.threads).drain() {
            let Some((row, _)) = thread.row else { continue };
            self.finish_wait(row, thread.state, losses);
            if let Some(entry) = thread.call.filter(|entry| losses.none_since(entry.time)) {
                self.add_call(row, entry, 0);
            }
        }
        self.has_samples.then(|| std::mem::take(&mut self.chart))
    }
}

//! How each CPU's time was divided among tasks, interrupts and softirqs.
//!
//! A turn runs from one switch to the next. A CPU's first turn reaches back to the recording's first event, and its last
//! turn to the last event, because a task that is never switched out has used the CPU all the same.

use std::cmp::Ordering;

use ferf_profile::grown;
use ferf_profile::traced::{Analysis, ByTask, Losses, TaskId, Tasks, Traced, Tracepoint};
use foldhash::HashMap;

use super::{Filter, Kind, MAX_NESTING, Stage, TRACEPOINTS};
use crate::kwork::classes::Class;

#[derive(Clone, Copy, Debug)]
pub enum Key {
    Rate,
    Runtime,
    Tid,
}

/// `Times` holds the length of a stretch of time, and how much of it interrupts and softirqs took.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub total: u64,
    pub irq: u64,
    pub softirq: u64,
}

impl Times {
    fn add(&mut self, other: Times) {
        self.total = self.total.saturating_add(other.total);
        self.irq = self.irq.saturating_add(other.irq);
        self.softirq = self.softirq.saturating_add(other.softirq);
    }

    fn of_task(&self) -> u64 {
        self.total.saturating_sub(self.irq).saturating_sub(self.softirq)
    }
}

#[derive(Clone, Copy)]
struct Turn {
    task: TaskId,
    start: u64,
    times: Times,
    /// It is true if no switch was seen to begin the turn.
    is_first: bool,
}

/// A `Handler` is an interrupt or a softirq that has entered and not yet exited.
struct Handler {
    class: Class,
    number: u64,
    start: u64,
    /// It is the time of the interrupts inside it, which is not its own.
    nested: u64,
}

#[derive(Default)]
struct Cpu {
    turn: Option<Turn>,
    /// The first turn is counted only at the end, when it is known whether every switch was recorded.
    first_turn: Option<Turn>,
    handlers: Vec<Handler>,
    times: Times,
}

pub struct Usage {
    /// It counts the switches away from another task than the one that last got the CPU, with no loss to explain that.
    pub unexplained: u64,
    filter: Filter,
    cpus: Vec<Cpu>,
    /// The key is a task and a CPU.
    runtimes: HashMap<(TaskId, u32), u64>,
    /// It holds the name that each task last left a CPU with, and the task's version then. `/proc` has longer names for
    /// kernel threads.
    names: ByTask<(u32, Vec<u8>)>,
    /// It holds the times of the first and the last event.
    span: Option<(u64, u64)>,
}

impl Analysis for Usage {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = TRACEPOINTS;

    fn wants(&self, Kind { class, stage }: Kind) -> bool {
        stage != Stage::Raise && self.filter.classes.contains(&class)
    }

    #[inline]
    fn sample(&mut self, Kind { class, stage }: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        let span = self.span.get_or_insert((sample.time, sample.time));
        span.1 = sample.time;
        let first = span.0;
        if !self.filter.has_cpu(sample.cpu) {
            return;
        }
        let (now, cpu) = (self.clip(sample.time), grown(&mut self.cpus, sample.cpu));
        let turn = cpu.turn.get_or_insert_with(|| Turn {
            task: sample.current(),
            start: first,
            times: Times::default(),
            is_first: true,
        });
        let (number, handlers) = (sample.number(0), &mut cpu.handlers);
        if class == Class::Sched {
            self.switch(sample);
        } else if stage == Stage::Entry {
            // A softirq starts only when no other handler is running.
            if class == Class::Softirq || handlers.len() == MAX_NESTING {
                handlers.clear();
            }
            handlers.push(Handler { class, number, start: now, nested: 0 });
        } else if let Some(depth) =
            handlers.iter().rposition(|open| (open.class, open.number) == (class, number))
        {
            let length = now.saturating_sub(handlers[depth].start);
            let sum = if class == Class::Irq { &mut turn.times.irq } else { &mut turn.times.softirq };
            *sum = sum.saturating_add(length.saturating_sub(handlers[depth].nested));
            handlers.truncate(depth);
            if let Some(outer) = handlers.last_mut() {
                outer.nested = outer.nested.saturating_add(length);
            }
        }
    }
}

pub struct CpuRow {
    pub cpu: usize,
    /// It is the share that the listed tasks had, other than the idle one, in hundredths of a percent.
    pub load: u64,
}

pub struct TaskRow {
    pub tid: i32,
    pub name: Vec<u8>,
    pub runtime: u64,
    /// It is the sum of the task's shares of each CPU, in hundredths of a percent.
    pub rate: u64,
}

#[derive(Default)]
pub struct Top {
    pub times: Times,
    pub idle: u64,
    pub cpus: Vec<CpuRow>,
    pub tasks: Vec<TaskRow>,
}

/// Shares are summed in these units, so that rounding each CPU's down takes nothing from a task that ran on many.
const PARTS: u128 = 1 << 32;

/// Returns a share in hundredths of a percent, times [`PARTS`].
fn share(part: u64, whole: u64) -> u128 {
    (u128::from(part) * 10_000 * PARTS).div_ceil(whole.max(1).into())
}

impl Usage {
    pub fn new(filter: Filter) -> Usage {
        let (runtimes, names) = Default::default();
        Usage { unexplained: 0, filter, cpus: Vec::new(), runtimes, names, span: None }
    }

    /// Moves a time outside `--time` to its edge, so that only the inner part of a turn or a handler has a length.
    #[inline]
    fn clip(&self, time: u64) -> u64 {
        time.max(*self.filter.window.start()).min(*self.filter.window.end())
    }

    /// Gives a turn its length, unless events were lost during it.
    #[inline]
    fn end(&self, mut turn: Turn, cpu: usize, end: u64, losses: &mut Losses) -> Option<Turn> {
        turn.times.total = self.clip(end).saturating_sub(self.clip(turn.start));
        let is_whole = losses.none_on_cpu_since(cpu, turn.start);
        losses.unpaired += u64::from(!is_whole && turn.times.total > 0);
        (is_whole && turn.times.total > 0).then_some(turn)
    }

    #[inline]
    fn count(&mut self, turn: Turn, cpu: usize) {
        self.cpus[cpu].times.add(turn.times);
        let runtime = self.runtimes.entry((turn.task, cpu as u32)).or_default();
        *runtime = runtime.saturating_add(turn.times.of_task());
    }

    #[inline]
    fn switch(&mut self, sample: &mut Traced) {
        let (previous, task, cpu) = (sample.task(0, 1), sample.task(2, 3), &mut self.cpus[sample.cpu]);
        cpu.handlers.clear();
        let ended =
            cpu.turn.replace(Turn { task, start: sample.time, times: Times::default(), is_first: false });
        let Some(turn) = ended.and_then(|turn| self.end(turn, sample.cpu, sample.time, sample.losses)) else {
            return;
        };
        let (version, name) = (sample.tasks[previous].version, self.names.at(previous));
        if name.0 != version {
            *name = (version, sample.text(1).into());
        }
        if turn.is_first {
            self.cpus[sample.cpu].first_turn = Some(Turn { task: previous, ..turn });
        } else if turn.task == previous {
            self.count(turn, sample.cpu);
        } else {
            self.unexplained += 1;
        }
    }

    /// Counts each CPU's first and last turn. Where switches are missing, other tasks may have run during those.
    pub fn finish(&mut self, losses: &mut Losses) {
        let Some((_, end)) = self.span.filter(|_| self.unexplained == 0) else { return };
        for cpu in 0..self.cpus.len() {
            let last = self.cpus[cpu].turn.and_then(|turn| self.end(turn, cpu, end, losses));
            for turn in [self.cpus[cpu].first_turn, last].into_iter().flatten() {
                self.count(turn, cpu);
            }
        }
    }

    pub fn top(&mut self, tasks: &Tasks, keys: &[Key]) -> Top {
        let mut runtimes: Vec<_> = self.runtimes.drain().collect();
        runtimes.sort_unstable();
        let (mut top, mut loads) = (Top::default(), vec![0u64; self.cpus.len()]);
        for of_task in runtimes.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (id, cpu) = of_task[0].0;
            let (task, last_name) = (&tasks[id], std::mem::take(&mut self.names.at(id).1));
            let runtime = of_task.iter().fold(0u64, |sum, &(_, runtime)| sum.saturating_add(runtime));
            let name = if task.is_idle() {
                top.idle = top.idle.saturating_add(runtime);
                format!("swapper/{cpu}").into()
            } else if last_name.is_empty() {
                task.name.to_vec()
            } else {
                last_name
            };
            if runtime == 0 || !self.filter.has_name(&[&name]) {
                continue;
            }
            let mut rate = 0;
            for &((_, cpu), runtime) in of_task {
                rate += share(runtime, self.cpus[cpu as usize].times.total);
                let load = &mut loads[cpu as usize];
                *load = load.saturating_add(if task.is_idle() { 0 } else { runtime });
            }
            top.tasks.push(TaskRow { tid: task.tid, name, runtime, rate: (rate / PARTS) as u64 });
        }
        for (cpu, Cpu { times, .. }) in self.cpus.iter().enumerate().filter(|(_, cpu)| cpu.times.total > 0) {
            top.times.add(*times);
            top.cpus.push(CpuRow { cpu, load: (share(loads[cpu], times.total) / PARTS) as u64 });
        }
        top.tasks.sort_by(|a, b| {
            keys.iter()
                .chain(&[Key::Tid])
                .fold(Ordering::Equal, |order, &key| order.then(compare(a, b, key)))
                .then_with(|| {
                    // Only the idle tasks share an id, and their names end in their CPUs.
                    (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name))
                })
        });
        top
    }
}

fn compare(a: &TaskRow, b: &TaskRow, key: Key) -> Ordering {
    match key {
        Key::Rate => b.rate.cmp(&a.rate),
        Key::Runtime => b.runtime.cmp(&a.runtime),
        Key::Tid => a.tid.cmp(&b.tid),
    }
}

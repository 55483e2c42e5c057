//! `sched map`: a column for each CPU, and a line for each switch.

use ferf_profile::traced::{ByTask, TaskId, Traced};

use crate::sched::analysis::{Event, Turn, Watch};
use crate::shared::text::{Text, contains, put};

#[derive(Default)]
pub struct Options {
    /// A CPU gets its column only when it first switches.
    pub compact: bool,
    /// An empty list means all CPUs.
    pub cpus: Vec<u32>,
    pub colored_cpus: Vec<u32>,
    pub colored_tids: Vec<i32>,
    /// If there are any, only tasks of these names have letters and lines.
    pub names: Vec<String>,
    /// Those can be any part of a name.
    pub fuzzy: bool,
    /// The letters are explained on every line.
    pub verbose: bool,
}

#[derive(Default)]
struct Known {
    /// It is the task's number among the short names.
    number: Option<usize>,
    /// It is the name that the last legend gave it.
    explained: Option<Box<[u8]>>,
}

pub struct Map {
    options: Options,
    columns: Vec<usize>,
    tasks: ByTask<Known>,
    named: usize,
    /// It says whom each short name last stood for. They are used again when they run out.
    bearers: Vec<Option<TaskId>>,
    idle_explained: bool,
}

/// The names run from `A0` to `Z9`, as in perf, and then `Aa` to `Zz`.
const SHORT_NAMES: usize = 26 * 36;

fn short_name(number: usize) -> [u8; 2] {
    [b'A' + (number % 26) as u8, b"0123456789abcdefghijklmnopqrstuvwxyz"[number / 26]]
}

impl Map {
    /// `cpus` is how many the recorded machine had.
    pub fn new(options: Options, cpus: usize) -> Map {
        let (tasks, bearers) = (ByTask::default(), vec![None; SHORT_NAMES]);
        let mut map = Map { options, columns: Vec::new(), tasks, named: 0, bearers, idle_explained: false };
        map.columns = (0..cpus).filter(|&cpu| !map.options.compact && map.shows(cpu)).collect();
        map
    }

    fn shows(&self, cpu: usize) -> bool {
        self.options.cpus.is_empty() || self.options.cpus.contains(&(cpu as u32))
    }

    /// Returns whether no task has been shown.
    pub fn is_empty(&self) -> bool {
        self.named == 0 && !self.idle_explained
    }

    #[inline]
    fn picks(&self, task: TaskId, sample: &Traced) -> bool {
        let (Options { names, fuzzy, .. }, name) = (&self.options, &*sample.tasks[task].name);
        names.is_empty()
            || names
                .iter()
                .any(|wanted| if *fuzzy { contains(name, wanted) } else { wanted.as_bytes() == name })
    }

    /// Returns `None` for an idle task, and for one that is not picked.
    fn number(&mut self, task: TaskId, sample: &Traced) -> Option<usize> {
        (!sample.tasks[task].is_idle() && self.picks(task, sample)).then(|| {
            *self.tasks.at(task).number.get_or_insert_with(|| {
                self.named += 1;
                (self.named - 1) % SHORT_NAMES
            })
        })
    }

    fn letters(&mut self, task: TaskId, sample: &Traced) -> [u8; 2] {
        let plain = if sample.tasks[task].is_idle() { *b". " } else { *b"- " };
        self.number(task, sample).map_or(plain, short_name)
    }

    fn needs_legend(&mut self, id: TaskId, sample: &Traced) -> bool {
        let Some(number) = self.number(id, sample) else {
            return !std::mem::replace(&mut self.idle_explained, true);
        };
        let (name, explained) = (&sample.tasks[id].name, &mut self.tasks.at(id).explained);
        let stale = self.bearers[number].replace(id) != Some(id) || explained.as_ref() != Some(name);
        if stale {
            *explained = Some(name.clone());
        }
        stale
    }

    /// With `leaves`, the line is about the task that left the CPU.
    fn cell(&mut self, out: &mut Vec<u8>, cpu: usize, turn: Option<Turn>, leaves: bool, sample: &Traced) {
        // After a loss, nothing says what runs there.
        let task = turn.filter(|turn| cpu == sample.cpu || sample.losses.none_on_cpu_since(cpu, turn.start));
        let task = task.map(|turn| turn.task);
        let red = self.options.colored_cpus.contains(&(cpu as u32));
        let blue = task.is_some_and(|task| self.options.colored_tids.contains(&sample.tasks[task].tid));
        out.text(if red { "\x1b[41m" } else { "" }).text(if blue { "\x1b[34m" } else { "" });
        let letters = task.map_or(*b"  ", |task| self.letters(task, sample));
        let [first, second] = if leaves && cpu == sample.cpu { *b"- " } else { letters };
        out.text([if cpu == sample.cpu { b'*' } else { b' ' }, first, second, b' ']);
        out.text(if red || blue { "\x1b[m" } else { "" });
    }

    /// Writes a line up to its legend.
    fn start(&mut self, out: &mut Vec<u8>, turns: &[Option<Turn>], leaves: bool, sample: &Traced) {
        out.spaces(2);
        for column in 0..self.columns.len() {
            let cpu = self.columns[column];
            self.cell(out, cpu, turns.get(cpu).copied().flatten(), leaves, sample);
        }
        out.spaces(2).seconds(sample.time, 5, false).text(" secs ");
    }
}

impl Watch for Map {
    fn event(&mut self, event: &Event, turns: &[Option<Turn>], sample: &mut Traced, out: &mut Vec<u8>) {
        let Event::Switch(switch) = event else { return };
        // Even on a hidden CPU, so that a task has the same letters whichever are shown.
        let letters = self.letters(switch.next.task, sample);
        let arrives = self.picks(switch.next.task, sample);
        // Nothing would say who leaves, if the task has had no letters.
        let leaves = !self.options.names.is_empty()
            && self.picks(switch.previous, sample)
            && (self.tasks.at(switch.previous).number.is_some() || sample.tasks[switch.previous].is_idle());
        if !self.shows(sample.cpu) || !(arrives || leaves) {
            return;
        }
        let new_column = !self.columns.contains(&sample.cpu);
        if new_column {
            self.columns.push(sample.cpu);
            if !self.options.compact {
                self.columns.sort_unstable();
            }
        }
        self.start(out, turns, !arrives, sample);
        let task = &sample.tasks[switch.next.task];
        if arrives && (self.needs_legend(switch.next.task, sample) || self.options.verbose && !task.is_idle())
        {
            out.text(letters).text(" => ").name(&task.name).text(":").decimal(task.tid, 0);
        }
        if new_column && self.options.compact {
            put!(out, " (CPU {})", sample.cpu);
        }
        if arrives && leaves {
            self.start(out.text("\n"), turns, true, sample);
        }
        out.text("\n");
    }
}

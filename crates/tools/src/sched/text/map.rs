//! `sched map`: a column for each CPU, and a line for each switch.

use ferf_profile::traced::{ByTask, TaskId, Traced};

use crate::sched::analysis::{Event, Turn, Watch};
use crate::shared::text::{Text, put};

#[derive(Default)]
pub struct Options {
    /// A CPU gets its column only when it first switches.
    pub compact: bool,
    /// An empty list means all CPUs.
    pub cpus: Vec<u32>,
    pub colored_cpus: Vec<u32>,
    pub colored_tids: Vec<i32>,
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

    /// Returns `None` for an idle task.
    fn number(&mut self, task: TaskId, sample: &Traced) -> Option<usize> {
        (!sample.tasks[task].is_idle()).then(|| {
            *self.tasks.at(task).number.get_or_insert_with(|| {
                self.named += 1;
                (self.named - 1) % SHORT_NAMES
            })
        })
    }

    fn letters(&mut self, task: TaskId, sample: &Traced) -> [u8; 2] {
        self.number(task, sample).map_or(*b". ", short_name)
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

    fn cell(&mut self, out: &mut Vec<u8>, cpu: usize, turn: Option<Turn>, sample: &Traced) {
        // After a loss, nothing says what runs there.
        let task = turn.filter(|turn| cpu == sample.cpu || sample.losses.none_on_cpu_since(cpu, turn.start));
        let task = task.map(|turn| turn.task);
        let red = self.options.colored_cpus.contains(&(cpu as u32));
        let blue = task.is_some_and(|task| self.options.colored_tids.contains(&sample.tasks[task].tid));
        out.text(if red { "\x1b[41m" } else { "" }).text(if blue { "\x1b[34m" } else { "" });
        let [first, second] = task.map_or(*b"  ", |task| self.letters(task, sample));
        out.text([if cpu == sample.cpu { b'*' } else { b' ' }, first, second, b' ']);
        out.text(if red || blue { "\x1b[m" } else { "" });
    }
}

impl Watch for Map {
    fn event(&mut self, event: &Event, turns: &[Option<Turn>], sample: &mut Traced, out: &mut Vec<u8>) {
        let Event::Switch(switch) = event else { return };
        // Even on a hidden CPU, so that a task has the same letters whichever are shown.
        let letters = self.letters(switch.next.task, sample);
        if !self.shows(sample.cpu) {
            return;
        }
        let new_column = !self.columns.contains(&sample.cpu);
        if new_column {
            self.columns.push(sample.cpu);
            if !self.options.compact {
                self.columns.sort_unstable();
            }
        }
        out.spaces(2);
        for column in 0..self.columns.len() {
            let cpu = self.columns[column];
            self.cell(out, cpu, turns.get(cpu).copied().flatten(), sample);
        }
        out.spaces(2).seconds(sample.time, 5, false).text(" secs ");
        let task = &sample.tasks[switch.next.task];
        if self.needs_legend(switch.next.task, sample) || self.options.verbose && !task.is_idle() {
            out.text(letters).text(" => ").name(&task.name).text(":").decimal(task.tid, 0);
        }
        if new_column && self.options.compact {
            put!(out, " (CPU {})", sample.cpu);
        }
        out.text("\n");
    }
}

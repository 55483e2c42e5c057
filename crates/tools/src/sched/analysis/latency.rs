//! How long tasks waited for a CPU.

use std::cmp::Ordering;

use ferf_profile::traced::{ByTask, Tasks, Traced};
use ferf_samples::TimeRanges;
use foldhash::HashMap;
use rayon::prelude::*;

use super::histogram::{Histogram, Scale};
use super::{Event, Turn, Watch};

pub const PERCENTILES: [usize; 3] = [50, 95, 99];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Runtime,
    Switches,
    Mean,
    Longest,
    Tid,
}

/// A `Row` stands for one task, or all of one name. Times are in nanoseconds.
#[derive(Default)]
pub struct Row {
    pub name: Box<[u8]>,
    /// It is the lowest id, if there are several tasks.
    pub tid: i32,
    pub tasks: u32,
    pub runtime: u64,
    /// It counts how often the task got a CPU, whether or not the delay before is known.
    pub switches: u64,
    pub mean: u64,
    pub longest: u64,
    pub longest_end: u64,
    /// For each of [`PERCENTILES`], it holds the shortest delay that so many in a hundred do not exceed.
    pub percentiles: [u64; PERCENTILES.len()],
    /// It is empty unless one was asked for.
    pub histogram: Option<Box<Histogram>>,
    delays: Vec<u64>,
}

impl Row {
    fn absorb(&mut self, mut other: Row) {
        self.tid = self.tid.min(other.tid);
        self.tasks += other.tasks;
        self.runtime = self.runtime.saturating_add(other.runtime);
        self.switches += other.switches;
        if other.longest > self.longest {
            (self.longest, self.longest_end) = (other.longest, other.longest_end);
        }
        self.delays.append(&mut other.delays);
    }

    fn summarize(&mut self, scale: Option<Scale>) {
        let mut delays = std::mem::take(&mut self.delays);
        self.histogram = scale.map(|scale| Histogram::of(&delays, scale).into());
        let count = delays.len();
        if count > 0 {
            self.mean = (delays.iter().map(|&delay| u128::from(delay)).sum::<u128>() / count as u128) as u64;
            self.percentiles =
                PERCENTILES.map(|percent| *delays.select_nth_unstable((count * percent).div_ceil(100) - 1).1);
        }
    }

    fn compare(&self, other: &Row, key: Key) -> Ordering {
        match key {
            Key::Runtime => self.runtime.cmp(&other.runtime),
            Key::Switches => self.switches.cmp(&other.switches),
            Key::Mean => self.mean.cmp(&other.mean),
            Key::Longest => self.longest.cmp(&other.longest),
            Key::Tid => self.tid.cmp(&other.tid),
        }
    }
}

pub struct Latency {
    /// An empty list means all CPUs.
    cpus: Vec<u32>,
    /// An empty list means all of the recording. A delay counts whole if it ends in one of these.
    times: TimeRanges,
    rows: ByTask<Row>,
}

impl Watch for Latency {
    const WANTS_RUNTIME: bool = true;

    #[inline(always)]
    fn event(&mut self, event: &Event, _: &[Option<Turn>], sample: &mut Traced, _: &mut Vec<u8>) {
        if !self.cpus.is_empty() && !self.cpus.contains(&(sample.cpu as u32)) {
            return;
        }
        if !self.times.is_empty() && !self.times.iter().any(|range| range.contains(&sample.time)) {
            return;
        }
        match *event {
            Event::Switch(ref switch) => {
                self.rows.at(switch.previous).tasks = 1;
                let row = self.rows.at(switch.next.task);
                (row.tasks, row.switches) = (1, row.switches + 1);
                if let Some(delay) = switch.next.runnable {
                    row.delays.push(delay);
                    if delay > row.longest {
                        (row.longest, row.longest_end) = (delay, sample.time);
                    }
                }
            }
            Event::Runtime { task, ns } => {
                let row = self.rows.at(task);
                (row.tasks, row.runtime) = (1, row.runtime.saturating_add(ns));
            }
            Event::Wakeup { task, .. } => self.rows.at(task).tasks = 1,
            Event::Migration { .. } => {}
        }
    }
}

impl Latency {
    pub fn new(cpus: Vec<u32>, times: TimeRanges) -> Latency {
        Latency { cpus, times, rows: ByTask::default() }
    }

    /// Returns the tasks that got a CPU, each under its last name, with the largest of `keys` first.
    pub fn rows(&mut self, tasks: &Tasks, merged: bool, keys: &[Key], scale: Option<Scale>) -> Vec<Row> {
        let (mut rows, mut by_name) = (Vec::<Row>::new(), HashMap::default());
        for (id, row) in self.rows.drain().filter(|(id, row)| row.tasks > 0 && !tasks[*id].is_idle()) {
            let task = &tasks[id];
            let row = Row { name: task.name.clone(), tid: task.tid, ..row };
            let place = if merged { *by_name.entry(&task.name).or_insert(rows.len()) } else { rows.len() };
            match rows.get_mut(place) {
                Some(first) => first.absorb(row),
                None => rows.push(row),
            }
        }
        rows.retain(|row| row.switches > 0);
        rows.par_iter_mut().for_each(|row| row.summarize(scale));
        rows.sort_by(|a, b| {
            keys.iter().map(|&key| b.compare(a, key)).find(|order| order.is_ne()).unwrap_or(a.tid.cmp(&b.tid))
        });
        rows
    }
}

//! The run times or the delays of each work, summed up.

use std::cmp::Reverse;

use ferf_profile::grown;
use ferf_profile::traced::Traced;

use super::Stage;
use super::pairing::{Run, Watch};
use super::works::{Work, WorkId, Works};
use crate::kwork::classes::Class;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Runtime,
    Delay,
}

#[derive(Clone, Copy, Debug)]
pub enum Key {
    Total,
    Mean,
    Longest,
    Count,
}

#[derive(Default)]
pub struct Sum {
    pub count: u64,
    pub total: u64,
    pub longest: u64,
    pub longest_start: u64,
}

impl Sum {
    fn by(&self, key: Key) -> u64 {
        match key {
            Key::Total => self.total,
            Key::Mean => self.total / self.count,
            Key::Longest => self.longest,
            Key::Count => self.count,
        }
    }
}

/// A row's count is never 0.
pub struct Row<'a> {
    pub work: &'a Work,
    pub sum: &'a Sum,
}

pub struct Totals {
    measure: Measure,
    /// The index is a work.
    sums: Vec<Sum>,
}

impl Watch for Totals {
    #[inline]
    fn wants(&self, stage: Stage) -> bool {
        stage != if self.measure == Measure::Runtime { Stage::Raise } else { Stage::Exit }
    }

    #[inline]
    fn run(&mut self, run: &Run, _: &Work, sample: &Traced, _: &mut Vec<u8>) {
        let start = if self.measure == Measure::Runtime { Some(run.start) } else { run.raised };
        let Some(start) = start else { return };
        let (sum, length) = (grown(&mut self.sums, run.work.0), sample.time.saturating_sub(start));
        if length > sum.longest || sum.count == 0 {
            (sum.longest, sum.longest_start) = (length, start);
        }
        sum.count += 1;
        sum.total = sum.total.saturating_add(length);
    }
}

impl Totals {
    pub fn new(measure: Measure) -> Totals {
        Totals { measure, sums: Vec::new() }
    }

    /// Returns the rows with the largest first. Equal ones have perf's order: by class, and from the highest CPU and number.
    pub fn rows<'a>(&'a self, works: &'a Works, classes: &[Class], keys: &[Key]) -> Vec<Row<'a>> {
        let sums = self.sums.iter().enumerate().filter(|(_, sum)| sum.count > 0);
        let mut rows: Vec<_> = sums.map(|(id, sum)| Row { work: &works[WorkId(id)], sum }).collect();
        let place = |work: &Work| {
            (classes.iter().position(|&class| class == work.class), Reverse((work.cpu, work.number)))
        };
        rows.sort_by(|a, b| {
            let [of_a, of_b] = [a.sum, b.sum].map(|sum| keys.iter().map(move |&key| sum.by(key)));
            of_b.cmp(of_a).then_with(|| place(a.work).cmp(&place(b.work)))
        });
        rows
    }
}

//! The measures that few queries have, which are summed in a second walk over the stacks.

use ferf_abi::DataSource;

use super::visit::Visit;
use super::{Histogram, NONE, Row};
use crate::columns::{Aspect, Cell, latency};
use crate::profile::Stack;
use crate::{Measure, Weight};

pub(super) struct Derived {
    measure: Measure,
    /// It is the place of the measure's key among a sample's cells.
    cell: Option<usize>,
    /// There is a sum for each row, event and part of the measure.
    sums: Vec<u64>,
}

impl Histogram<'_> {
    pub(super) fn derive(&self) -> Vec<Derived> {
        let (profile, rows, width) = (self.labels.profile, self.keys.len(), self.events.len());
        let mut measures = Vec::from_iter(self.query.measures().filter(|measure| !measure.is_basic()));
        // Relative shares of either latency are of the rows' own.
        if measures.contains(&Measure::LatencyChildren) && !measures.contains(&Measure::Latency) {
            measures.push(Measure::Latency);
        }
        let mut all = Vec::from_iter(measures.into_iter().map(|measure| Derived {
            measure,
            cell: self.query.collected_keys().position(|key| Some(key) == measure.key()),
            sums: vec![0; rows * width * measure.parts()],
        }));
        if all.is_empty() {
            return all;
        }
        let mut last_stacks = vec![NONE; rows];
        self.visit_rows((0..rows as u32).map(Row), |Visit { row, event, member, is_own }| {
            // A recursive function counts once.
            if std::mem::replace(&mut last_stacks[row as usize], member.stack) == member.stack {
                return;
            }
            let stack = Stack::of(profile.stacks.get(member.stack as usize));
            let Weight { period, samples } = profile.weights[member.stack as usize];
            let cells =
                || Cell::all(profile.details.get(profile.contexts[stack.context as usize].details as usize));
            for Derived { measure, cell, sums } in &mut all {
                let number = cell.and_then(|place| cells().nth(place)).map_or(0, |cell| cell.number);
                let (part, amount) = match *measure {
                    Measure::LatencyChildren => (0, latency(period, number)),
                    _ if !is_own => continue,
                    Measure::Latency => (0, latency(period, number)),
                    Measure::InMode(mode) if profile.frame(stack.leaf).mode == mode => (0, period),
                    Measure::MeanWeight(_) => (0, number.saturating_mul(samples)),
                    Measure::Accesses(aspect) => (aspect.class_of(DataSource(number)), period),
                    _ => continue,
                };
                let sum = &mut sums[(row as usize * width + event) * measure.parts() + part];
                *sum = sum.saturating_add(amount);
            }
        });
        all
    }

    /// It is 0 for a measure that the query lacks.
    pub(super) fn derived_amount(&self, row: Row, event: usize, measure: Measure, part: usize) -> u64 {
        let index = (row.0 as usize * self.events.len() + event) * measure.parts() + part;
        self.derived
            .iter()
            .find(|derived| derived.measure == measure)
            .map_or(0, |derived| derived.sums[index])
    }

    /// Returns the mean, over the samples of `rows`, of a measure of weight.
    pub fn mean(&self, rows: &[Row], event: usize, measure: Measure) -> f64 {
        self.sum(rows, event, measure) as f64 / self.sum(rows, event, Measure::Samples).max(1) as f64
    }

    /// Returns the period of the accesses of `rows` that are in one of [`Aspect::classes`].
    pub fn accesses(&self, rows: &[Row], event: usize, aspect: Aspect, class: usize) -> u64 {
        let amounts =
            rows.iter().map(|&row| self.derived_amount(row, event, Measure::Accesses(aspect), class));
        amounts.fold(0, u64::saturating_add)
    }
}

//! Rows in groups that share their first sort keys, for `--hierarchy`.

use super::visit::Visit;
use super::{Histogram, NONE, Row};
use crate::interner::Interner;
use crate::{Column, Key, Measure};

/// A `Level` holds the groups of rows that agree in the sort keys up to one of them.
pub(super) struct Level {
    /// It holds each row's group.
    groups: Vec<u32>,
    /// For each group and event, it holds the period of the samples that have any of the group's rows in their stack.
    /// That is less than the sum of the rows' own, because one stack can pass through several of them.
    children: Vec<u64>,
}

impl Histogram<'_> {
    /// Numbers the different values that `rows` have for `key`, as they come.
    fn number_values(&self, rows: impl Iterator<Item = Row>, key: Key) -> impl Iterator<Item = u32> {
        let mut values = Interner::default();
        rows.map(move |row| {
            values.intern((self.value(row, key), (key == Key::Symbol).then_some(self.key(row).frame)))
        })
    }

    /// Returns `rows` in groups with one value of `key` each, the heaviest group first.
    pub fn group_by(&self, rows: &[Row], key: Key) -> Vec<Vec<Row>> {
        let mut groups = Vec::<Vec<Row>>::new();
        for (&row, number) in rows.iter().zip(self.number_values(rows.iter().copied(), key)) {
            groups.resize_with(groups.len().max(number as usize + 1), Vec::new);
            groups[number as usize].push(row);
        }
        groups.sort_by_cached_key(|group| {
            let periods = |measure| (0..self.events.len()).map(move |event| self.sum(group, event, measure));
            let periods: Vec<u64> = periods(Measure::Children).chain(periods(Measure::Overhead)).collect();
            (std::cmp::Reverse(periods), self.value(group[0], key))
        });
        groups
    }

    /// Returns a level for each sort key, from the outermost.
    pub(super) fn count_levels(&self) -> Vec<Level> {
        let (rows, width) = (self.keys.len(), self.events.len());
        let mut levels = Vec::<Level>::new();
        for &column in &self.query.sort {
            let Column::Key(key) = column else { continue };
            let (mut pairs, outer) = (Interner::default(), levels.last());
            let values = self.number_values((0..rows as u32).map(Row), key).enumerate();
            let groups = values
                .map(|(row, value)| pairs.intern((outer.map(|level| level.groups[row]), value)))
                .collect();
            levels.push(Level { groups, children: vec![0; pairs.values.len() * width] });
        }
        let (weights, mut counted) = (&self.labels.profile.weights, vec![vec![NONE; rows]; levels.len()]);
        self.visit_rows((0..rows as u32).map(Row), |Visit { row, event, member, .. }| {
            for (level, last_stacks) in levels.iter_mut().zip(&mut counted) {
                let group = level.groups[row as usize] as usize;
                if std::mem::replace(&mut last_stacks[group], member.stack) != member.stack {
                    let period = &mut level.children[group * width + event];
                    *period = period.saturating_add(weights[member.stack as usize].period);
                }
            }
        });
        levels
    }

    /// Returns the period with children of a group that [`Self::group_by`] has made, if there are levels.
    pub(super) fn children_of_group(&self, rows: &[Row], event: usize) -> Option<u64> {
        self.levels.iter().rev().find_map(|level| {
            let mut groups = rows.iter().map(|row| level.groups[row.0 as usize] as usize);
            let first = groups.next()?;
            groups.all(|group| group == first).then(|| level.children[first * self.events.len() + event])
        })
    }
}

//! Putting a histogram's rows in order.

use rayon::prelude::*;

use super::{Histogram, Row};
use crate::interner::Interner;
use crate::{Column, FrameId, Key, Measure};

impl Histogram<'_> {
    /// One stable sort on a plain number for each column, from the last to the first. Comparing names row by
    /// row would cost more than all the counting.
    pub(super) fn sorted_rows(&self) -> Vec<Row> {
        let mut rows: Vec<(u64, Row)> = (0..self.keys.values.len() as u32).map(|row| (0, Row(row))).collect();
        let mut sort = |rank: &(dyn Fn(Row) -> u64 + Sync)| {
            rows.par_iter_mut().for_each(|(number, row)| *number = rank(*row));
            rows.par_sort_by_key(|&(number, _)| number);
        };
        let of_frame = |frame: FrameId| {
            self.labels.frames.get(frame as usize).map_or(u64::MAX, |label| label.rank.into())
        };
        for &column in self.query.sort.iter().rev() {
            match column {
                Column::Measure(measure) => {
                    (0..self.events.len())
                        .rev()
                        .for_each(|event| sort(&|row| !self.amount(row, event, measure)));
                }
                Column::Key(key) if !self.query.applies(key, self.events.clone()) => {}
                Column::Key(Key::Symbol) => sort(&|row| of_frame(self.key(row).frame)),
                Column::Key(Key::Parent) => sort(&|row| of_frame(self.key(row).parent)),
                Column::Key(Key::Line) => sort(&|row| self.key(row).line.into()),
                Column::Key(Key::File) => sort(&|row| self.key(row).file.into()),
                Column::Key(Key::Object) => {
                    let ranks = ranks(self.labels.objects.clone());
                    sort(&|row| ranks[self.key(row).object as usize]);
                }
                Column::Key(Key::Detail(detail)) => {
                    let ranks = ranks(self.details.all().iter().collect());
                    let list = |row| self.contexts[self.key(row).context as usize].details;
                    sort(&|row| ranks[self.details.index(list(row), detail)]);
                }
                Column::Key(key) => {
                    let ranks =
                        ranks(self.contexts.iter().map(|context| self.context_value(context, key)).collect());
                    sort(&|row| ranks[self.key(row).context as usize]);
                }
            }
        }
        rows.into_iter().map(|(_, row)| row).collect()
    }

    /// `rows` in groups with one value of `key` each, the heaviest group first.
    pub fn group_by(&self, rows: &[Row], key: Key) -> Vec<Vec<Row>> {
        let (mut values, mut groups) = (Interner::default(), Vec::<Vec<Row>>::new());
        for &row in rows {
            let number = values
                .intern((self.value(row, key), (key == Key::Symbol).then_some(self.key(row).frame)))
                as usize;
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(row);
        }
        groups.sort_by_cached_key(|group| {
            let periods: Vec<u64> =
                (0..self.events.len()).map(|event| self.sum(group, event, Measure::Overhead)).collect();
            (std::cmp::Reverse(periods), self.value(group[0], key))
        });
        groups
    }
}

/// For each value, how many are less.
fn ranks<T: Ord + Sync>(values: Vec<T>) -> Vec<u64> {
    let mut sorted: Vec<(&T, usize)> = values.iter().zip(0..).collect();
    sorted.par_sort_unstable_by_key(|&(value, _)| value);
    let (mut ranks, mut less) = (vec![0; values.len()], 0);
    for equal in sorted.chunk_by(|a, b| a.0 == b.0) {
        equal.iter().for_each(|&(_, index)| ranks[index] = less);
        less += equal.len() as u64;
    }
    ranks
}

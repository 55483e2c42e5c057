//! Putting a histogram's rows in order.

use rayon::prelude::*;

use super::{Histogram, Row};
use crate::columns::Source;
use crate::dense::PART;
use crate::{Column, FrameId, Key, Measure};

impl Histogram<'_> {
    /// Each column becomes a plain number. Comparing names row by row would cost more than all the counting.
    pub(super) fn sorted_rows(&self) -> Vec<Row> {
        let mut sorter = Sorter::new(self.keys.len());
        for &column in self.query.sort.iter().rev() {
            match column {
                Column::Measure(Measure::Accesses(_)) => {}
                Column::Measure(measure) => {
                    let leading =
                        Some(self.query.leading_event).filter(|event| (1..self.events.len()).contains(event));
                    for event in (0..self.events.len()).rev().chain(leading) {
                        sorter.put_first(&|row| !self.amount(row, event, measure));
                    }
                }
                Column::Key(key) if !self.query.applies(key, self.events.clone()) => {}
                Column::Key(key) => self.put_key_first(&mut sorter, key),
            }
        }
        sorter.sorted()
    }

    fn put_key_first(&self, sorter: &mut Sorter, key: Key) {
        let mut sort = |rank: &(dyn Fn(Row) -> u64 + Sync)| sorter.put_first(rank);
        let of_frame = |frame: FrameId| {
            self.labels.frames.get(frame as usize).map_or(u32::MAX, |label| label.rank).into()
        };
        match key.descriptor().source {
            Source::Function => sort(&|row| of_frame(self.key(row).frame)),
            Source::Parent => sort(&|row| of_frame(self.key(row).parent)),
            Source::Frame(_) => {
                let ranks = &self.ranked(key).ranks;
                sort(&|row| ranks[self.key(row).alike as usize].into());
            }
            Source::Object => {
                let ranks = ranks(self.labels.objects.clone());
                sort(&|row| ranks[self.key(row).object as usize]);
            }
            Source::Sample(..) => {
                let ranks = ranks(self.details.all().iter().collect());
                let list = |row| self.contexts[self.key(row).context as usize].details;
                sort(&|row| ranks[self.details.index(list(row), key)]);
            }
            Source::Context(_, value) => {
                let ranks = ranks(
                    self.contexts.iter().map(|context| value(&self.labels.resolver, context)).collect(),
                );
                sort(&|row| ranks[self.key(row).context as usize]);
            }
            Source::Payload => {
                let ranks =
                    ranks(self.contexts.iter().map(|context| self.payload_value(context, key)).collect());
                sort(&|row| ranks[self.key(row).context as usize]);
            }
        }
    }
}

/// A `Sorter` packs the numbers of several columns into one, so that most tables are sorted once.
struct Sorter {
    /// For each row, it holds the columns so far, above its own number.
    packed: Vec<u128>,
    bits: u32,
    row_bits: u32,
}

impl Sorter {
    fn new(rows: usize) -> Sorter {
        let row_bits = width(rows as u64);
        Sorter {
            packed: (0..rows).into_par_iter().with_min_len(PART).map(|row| row as u128).collect(),
            bits: row_bits,
            row_bits,
        }
    }

    /// Adds a column that counts for more than those before it.
    fn put_first(&mut self, rank: &(dyn Fn(Row) -> u64 + Sync)) {
        let ranks: Vec<u64> = (0..self.packed.len() as u32)
            .into_par_iter()
            .with_min_len(PART)
            .map(|row| rank(Row(row)))
            .collect();
        let (least, max) = ranks
            .par_iter()
            .with_min_len(PART)
            .map(|&rank| (rank, rank))
            .reduce(|| (u64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let bits = width(max.saturating_sub(least));
        if self.bits + bits >= u128::BITS {
            for (place, row) in (0u128..).zip(self.sorted()) {
                self.packed[row.0 as usize] = place << self.row_bits | u128::from(row.0);
            }
            self.bits = 2 * self.row_bits;
        }
        self.packed
            .par_iter_mut()
            .zip(ranks)
            .with_min_len(PART)
            .for_each(|(packed, rank)| *packed |= u128::from(rank - least) << self.bits);
        self.bits += bits;
    }

    /// Leaves `packed` out of order.
    fn sorted(&mut self) -> Vec<Row> {
        self.packed.par_sort_unstable();
        self.packed
            .par_iter()
            .with_min_len(PART)
            .map(|packed| Row((packed & ((1 << self.row_bits) - 1)) as u32))
            .collect()
    }
}

fn width(number: u64) -> u32 {
    u64::BITS - number.leading_zeros()
}

/// Returns, for each value, how many are less.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_that_do_not_fit_one_number_sort_as_a_tuple_does() {
        let column =
            |number: u64, Row(row): Row| u64::from(row) / (number + 1) % 3 * (u64::MAX >> (1 + 9 * number));
        let mut sorter = Sorter::new(500);
        (0..6).rev().for_each(|number| sorter.put_first(&|row| column(number, row)));
        let mut expected: Vec<Row> = (0..500).map(Row).collect();
        expected.sort_by_key(|&row| [0, 1, 2, 3, 4, 5].map(|number| column(number, row)));
        assert_eq!(sorter.sorted(), expected);
    }
}

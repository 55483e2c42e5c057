//! Ranges of addresses that do not overlap, each with a value.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Ranges<T> {
    /// It maps each start to its end and value.
    parts: BTreeMap<u64, (u64, T)>,
}

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Ranges { parts: BTreeMap::new() }
    }
}

impl<T: Copy> Ranges<T> {
    pub fn get(&self, address: u64) -> Option<T> {
        let (_, &(end, value)) = self.parts.range(..=address).next_back()?;
        (address < end).then_some(value)
    }

    /// Returns what lies in `range`, cut to it, in order.
    pub fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, T)> {
        let first = self.parts.range(..range.start).next_back().map_or(range.start, |(&start, _)| start);
        (self.parts.range(first..range.end.max(first)))
            .map(move |(&start, &(end, value))| (start.max(range.start)..end.min(range.end), value))
            .filter(|(part, _)| !part.is_empty())
    }

    /// Returns the parts of `range` that have no value.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut gaps, mut start) = (Vec::new(), range.start);
        for part in self.within(range.clone()).map(|(part, _)| part).chain(std::iter::once(range.end..0)) {
            gaps.extend((start < part.start).then_some(start..part.start));
            start = part.end;
        }
        gaps
    }

    pub fn remove(&mut self, range: Range<u64>) {
        while !range.is_empty()
            && let Some((&start, &(end, value))) = self.parts.range(..range.end).next_back()
            && end > range.start
        {
            if start < range.start {
                self.parts.insert(start, (range.start, value));
            } else {
                self.parts.remove(&start);
            }
            if end > range.end {
                self.parts.insert(range.end, (end, value));
            }
        }
    }

    /// Gives all of `range` the value.
    pub fn insert(&mut self, range: Range<u64>, value: T) {
        if !range.is_empty() {
            self.remove(range.clone());
            self.parts.insert(range.start, (range.end, value));
        }
    }

    /// Gives the value to the parts of `range` that have none, and returns those.
    pub fn fill(&mut self, range: Range<u64>, value: T) -> Vec<Range<u64>> {
        let gaps = self.gaps(range);
        self.parts.extend(gaps.iter().map(|gap| (gap.start, (gap.end, value))));
        gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_three_changes_leave_what_they_would_in_an_array() {
        let changes: Vec<(Range<u64>, u8)> = (0..125)
            .map(|number| (number % 5..number / 5 % 5, number as u8 / 25))
            .filter(|(_, how)| *how < 3)
            .collect();
        for number in 0..changes.len().pow(3) {
            let (mut ranges, mut array) = (Ranges::default(), [None; 5]);
            for value in 0..3 {
                let (range, how) = changes[number / changes.len().pow(value) % changes.len()].clone();
                for cell in range.clone().map(|address| address as usize) {
                    array[cell] = [Some(value), array[cell].or(Some(value)), None][usize::from(how)];
                }
                match how {
                    0 => ranges.insert(range, value),
                    1 => _ = ranges.fill(range, value),
                    _ => ranges.remove(range),
                }
            }
            assert_eq!([0, 1, 2, 3, 4].map(|address| ranges.get(address)), array);
        }
    }
}

//! `PERF_SAMPLE_READ`, which is also what reading an event's descriptor gives.

use crate::attr::read;
use crate::{Cursor, Short, Words};

/// This is `struct read_format`: the counters of one event or of its whole group.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    format: u64,
    /// It holds all of its words: a lone event's value or a group's size, the times, and then the rest.
    words: Words<'a>,
}

/// A `Counter` is one counter of a [`Reading`]. The id and the lost samples are 0 where the format leaves them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub value: u64,
    pub id: u64,
    pub lost: u64,
}

impl<'a> Reading<'a> {
    fn extra_words(format: u64) -> usize {
        (format & (read::ID | read::LOST)).count_ones() as usize
    }

    fn times(format: u64) -> usize {
        (format & (read::TOTAL_TIME_ENABLED | read::TOTAL_TIME_RUNNING)).count_ones() as usize
    }

    pub fn parse(c: &mut Cursor<'a>, format: u64) -> Result<Reading<'a>, Short> {
        let (first, extra) = ({ *c }.u64()?, Self::extra_words(format) as u64);
        let rest = if format & read::GROUP == 0 { Some(extra) } else { first.checked_mul(1 + extra) };
        let count = rest.and_then(|rest| rest.checked_add(1 + Self::times(format) as u64));
        Ok(Reading { format, words: c.words(count.ok_or(Short)?)? })
    }

    pub fn time_enabled(&self) -> Option<u64> {
        self.words.get(1).filter(|_| self.format & read::TOTAL_TIME_ENABLED != 0)
    }

    pub fn time_running(&self) -> Option<u64> {
        self.words.get(Self::times(self.format)).filter(|_| self.format & read::TOTAL_TIME_RUNNING != 0)
    }

    pub fn counters(&self) -> impl Iterator<Item = Counter> + use<'a> {
        let (format, lone) = (self.format, self.words.get(0).filter(|_| self.format & read::GROUP == 0));
        let mut words = lone.into_iter().chain(self.words.iter().skip(1 + Self::times(format)));
        std::iter::from_fn(move || {
            let value = words.next()?;
            let mut optional = |bit| if format & bit == 0 { Some(0) } else { words.next() };
            Some(Counter { value, id: optional(read::ID)?, lost: optional(read::LOST)? })
        })
    }
}

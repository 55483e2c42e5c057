//! Reading many samples of one thread, for a table without call chains.

use std::ops::Range;

use super::{SampleLayout, word_at};
use crate::attr::field;
use crate::{CpuMode, Endian, Kind, Record};

/// A `Hit` is all that a sample adds to a table without call chains, once its event and its thread are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub address: u64,
    pub period: u64,
    pub in_kernel: bool,
}

impl SampleLayout {
    /// Goes on from the sample `first` through those in `following` that are of the same event and thread, in user space
    /// or in the kernel, and within `times`. Appends each to `hits`, and returns their size.
    ///
    /// This reads only what a table without call chains needs. It takes nothing that [`Self::parse`] would refuse.
    #[inline]
    pub fn read_hits(
        &self,
        first: &Record,
        following: &[u8],
        times: Range<u64>,
        hits: &mut Vec<Hit>,
    ) -> usize {
        let is_plain = first.endian == Endian::Native && !self.has_details && !self.has(field::READ);
        let (true, Some(ip), Some(task), Some(time)) =
            (is_plain, self.ip_offset, self.task_offset, self.time_offset)
        else {
            return 0;
        };
        // Without an id there is only one event, and comparing the thread twice does no harm.
        let (id, has_chain) = (self.id_offset.unwrap_or(task), self.has(field::CALLCHAIN));
        let (owner, mut rest) = ((word_at(first, task), word_at(first, id)), following);
        while let Some(record) = Record::first(rest, Endian::Native)
            && record.kind == Kind::SAMPLE
            && let Some(room) = record.size().checked_sub(self.head_size)
            && (word_at(&record, task), word_at(&record, id)) == owner
            && word_at(&record, time).is_some_and(|time| times.contains(&time))
            && (!has_chain || word_at(&record, self.head_size).is_some_and(|frames| frames < room as u64 / 8))
            && let mode @ (CpuMode::User | CpuMode::Kernel) = record.mode()
            && let Some(address) = word_at(&record, ip)
        {
            let period =
                self.period_offset.and_then(|period| word_at(&record, period)).unwrap_or(self.period);
            hits.push(Hit { address, period, in_kernel: mode == CpuMode::Kernel });
            crate::prefetch_beyond(&record.bytes()[..1]);
            rest = &rest[record.size()..];
        }
        following.len() - rest.len()
    }
}

//! Writing a sample anew, with other addresses.

use super::{DeferredChain, HEAD, Reading, Registers, SampleLayout};
use crate::attr::{branch, field};
use crate::{CpuMode, Cursor, Cut, Encoder, Kind, Record, Short, Words};

impl SampleLayout {
    /// Nothing says which words of these fields are addresses, or what other ones would stand for the same.
    pub const UNRELOCATABLE: u64 = field::RAW | field::STACK_USER | field::PHYS_ADDR | field::AUX;

    /// Writes a sample with what `relocate` makes of each address, and without its registers. Its event must sample
    /// none of [`Self::UNRELOCATABLE`]. Nothing is written if the sample is cut short.
    pub fn write_relocated(
        &self,
        record: &Record,
        mut relocate: impl FnMut(u64) -> u64,
        out: &mut Encoder,
    ) -> Result<(), Short> {
        let (start, mut written) = (out.out.len(), Ok(()));
        out.record(Kind::SAMPLE, record.misc, |e| written = self.relocate(record.body(), &mut relocate, e));
        written.inspect_err(|_| out.out.truncate(start))
    }

    fn relocate(
        &self,
        mut c: Cursor,
        relocate: &mut impl FnMut(u64) -> u64,
        e: &mut Encoder,
    ) -> Result<(), Short> {
        let count = |fields: u64| u64::from((self.sample_type & fields).count_ones());
        for head in HEAD.into_iter().filter(|&head| self.has(head)) {
            let word = c.u64()?;
            e.u64(if matches!(head, field::IP | field::ADDR) { relocate(word) } else { word });
        }
        if self.has(field::READ) {
            let before = c.rest();
            Reading::parse(&mut c, self.read_format)?;
            e.bytes(&before[..before.len() - c.rest().len()]);
        }
        if let Some(frames) = c.u64_if(self.has(field::CALLCHAIN))? {
            write_chain(c.words(frames)?, relocate, e);
        }
        if let Some(branches) = c.u64_if(self.has(field::BRANCH_STACK))? {
            e.u64(branches).words(c.u64_if(self.branch_sample_type & branch::HW_INDEX != 0)?);
            for _ in 0..branches {
                e.words([relocate(c.u64()?), relocate(c.u64()?), c.u64()?]);
            }
            if self.branch_sample_type & branch::COUNTERS != 0 {
                e.words(c.words(branches)?.iter());
            }
        }
        Registers::parse(&mut c, self.has(field::REGS_USER), self.user_regs)?;
        e.words(c.u64_if(self.has(field::WEIGHT | field::WEIGHT_STRUCT))?);
        e.words(c.words(count(field::DATA_SRC | field::TRANSACTION))?.iter());
        Registers::parse(&mut c, self.has(field::REGS_INTR), self.intr_regs)?;
        e.words(c.words(count(field::CGROUP | field::DATA_PAGE_SIZE | field::CODE_PAGE_SIZE))?.iter());
        Ok(())
    }
}

impl DeferredChain<'_> {
    /// Appends the fields that its record has before the sample id, with what `relocate` makes of each frame.
    pub fn write_relocated(&self, mut relocate: impl FnMut(u64) -> u64, e: &mut Encoder) {
        write_chain(self.frames, &mut relocate, e.u64(self.cookie));
    }
}

fn write_chain(chain: Words, relocate: &mut impl FnMut(u64) -> u64, e: &mut Encoder) {
    let mut is_cookie = false;
    e.u64(chain.len() as u64);
    for (index, entry) in chain.iter().enumerate() {
        let is_mark = is_cookie || entry >= CpuMode::FIRST_MARKER || Cut::at(entry).is_some();
        e.u64(if is_mark { entry } else { relocate(entry) });
        is_cookie = entry == CpuMode::DEFERRED_MARKER && index + 2 == chain.len();
    }
}

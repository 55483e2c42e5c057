//! One of V8's frames in the copy of the stack, and the step to its caller.

use ferf_abi::Cut;
use ferf_unwind::{Registers, Snapshot};

pub(super) use crate::x86::{RBP, RIP, RSP};

use super::layout::Layout;

/// These are DWARF's numbers.
pub(super) const RDI: u8 = 5;

/// An entry frame saves these for its native caller, from this distance below its frame pointer downwards.
const SAVED_BY_ENTRY: ([u8; 5], i64) = ([12, 13, 14, 15, 3], 24);

pub(super) struct Frame<'a> {
    snapshot: &'a Snapshot<'a>,
    pub registers: Registers,
    pub sp: u64,
    pub fp: u64,
}

impl<'a> Frame<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>, registers: Registers) -> Option<Frame<'a>> {
        Some(Frame { snapshot, registers, sp: registers.get(RSP)?, fp: registers.get(RBP)? })
    }

    /// What is below the stack pointer has not been pushed yet, or is a callee's.
    pub fn word_at(&self, address: u64) -> Option<u64> {
        self.snapshot.read(address).ok().filter(|_| address >= self.sp)
    }

    pub fn slot(&self, distance: i64) -> Option<u64> {
        self.word_at(self.fp.checked_add_signed(distance)?)
    }

    /// Returns the frame's type, unless it is a function's.
    pub fn marker(&self, layout: &Layout) -> Option<u64> {
        self.slot(layout.frame_marker)
            .filter(|word| word & 1 == 0 && (2..128).contains(word))
            .map(|word| word >> 1)
    }

    /// Returns the registers of a caller that has the same frame pointer. V8's code saves no others.
    pub fn caller(&self, pc: u64, sp: u64) -> Registers {
        let mut registers = self.registers;
        (0..RIP).filter(|&number| number != RBP).for_each(|number| registers.set(number, None));
        registers.set(RIP, Some(pc));
        registers.set(RSP, Some(sp));
        registers
    }

    pub fn caller_by_frame_pointer(&self, layout: &Layout) -> Result<Registers, Cut> {
        if self.fp < self.sp || self.fp & 7 != 0 {
            return Err(Cut::NoTable);
        }
        let (fp, pc) = (self.snapshot.read(self.fp)?, self.snapshot.read(self.fp.wrapping_add(8))?);
        // No thread starts in V8's code.
        if pc == 0 {
            return Err(Cut::NoTable);
        }
        let mut registers = self.caller(pc, self.fp.wrapping_add(16));
        registers.set(RBP, Some(fp));
        if self.marker(layout).is_some_and(|marker| layout.markers.entries.contains(&marker)) {
            let (saved, first) = SAVED_BY_ENTRY;
            for (number, distance) in saved.into_iter().zip((first..).step_by(8)) {
                registers.set(number, self.slot(-distance));
            }
        }
        Ok(registers)
    }
}

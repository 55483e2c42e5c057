//! What the copied stack says of one call of `_PyEval_EvalFrameDefault`.

use std::ops::Range;
use std::sync::Arc;

use ferf_abi::frame_list::ListedFrame;
use ferf_unwind::Registers;

use super::code::{Code, Codes};
use super::list::Segment;
use crate::Sample;

pub(super) struct Activation<'a> {
    /// It is its place among the native frames.
    pub host: usize,
    pub registers: &'a Registers,
    pub callers_registers: &'a Registers,
    /// It is the part of the stack that holds its variables.
    pub stack: Range<u64>,
}

/// `Running` is the function that an activation was in.
pub(super) struct Running {
    pub code: Arc<Code>,
    pub offset: i64,
    /// It is false if only a slot says so, which can be left from an earlier function.
    pub is_in_register: bool,
}

/// Returns the values of the registers that calls preserve, which hold a function's most used variables.
fn preserved<'a>(sample: &Sample, registers: &'a Registers) -> impl Iterator<Item = u64> + use<'a> {
    const X86_64: &[u8] = &[3, 6, 12, 13, 14, 15];
    const AARCH64: &[u8] = &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
    let arch = sample.snapshot.arch();
    // Only arm64 has a link register.
    (if arch.link == arch.pc { X86_64 } else { AARCH64 }).iter().filter_map(|&number| registers.get(number))
}

impl Activation<'_> {
    /// Returns its variables on the stack. The registers that it has saved there may be an outer activation's, and are left out.
    fn slots(&self, sample: &Sample) -> Vec<u64> {
        let words = self.stack.clone().step_by(8).map_while(|address| sample.snapshot.read(address).ok());
        let mut slots = Vec::from_iter(words);
        for saved in preserved(sample, self.callers_registers) {
            if let Some(place) = slots.iter().position(|&word| word == saved) {
                slots.swap_remove(place);
            }
        }
        slots
    }

    pub fn holds(&self, sample: &Sample, value: u64) -> bool {
        preserved(sample, self.registers).any(|word| word == value) || self.slots(sample).contains(&value)
    }

    pub fn runs(&self, sample: &Sample, segment: &Segment, frames: &[ListedFrame]) -> bool {
        match segment.anchor {
            Some(anchor) => self.stack.contains(&anchor),
            None => self.holds(sample, frames[segment.frames.start].address),
        }
    }

    /// The evaluator keeps a pointer to its next instruction, so this looks for one among its variables.
    pub fn running(&self, sample: &Sample, codes: &mut Codes) -> Option<Running> {
        let mut pointers = |words: &mut dyn Iterator<Item = u64>| {
            Vec::from_iter(words.filter_map(|word| Some((codes.around(sample, word)?, word))))
        };
        let mut found = pointers(&mut preserved(sample, self.registers));
        let is_in_register = !found.is_empty();
        if !is_in_register {
            found = pointers(&mut self.slots(sample).into_iter());
        }
        let (code, pointer) = found.first()?;
        let offset = (pointer - code.instructions.start) as i64 - 2;
        found.iter().all(|(other, _)| other.address == code.address).then(|| Running {
            code: code.clone(),
            offset,
            is_in_register,
        })
    }
}

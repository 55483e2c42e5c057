//! Finishing a stack in a C library's entry code that has neither a table nor a frame pointer, as musl's.
//!
//! The size of such a frame is not known. But every call leaves its return address on the stack, so if the next one
//! leads to where the thread started, or none is left, then no caller is missing.

use ferf_abi::Cut;

use crate::rule::Rule;
use crate::{Landing, Lookup, RuleId, Snapshot, Unwinder, Unwound};

/// Entry code has small frames.
const MAX_WORDS: u64 = 32;

impl Unwinder {
    /// Unwinding has stopped for the reason `why`, in a frame without a table whose stack pointer is `sp`. Returns
    /// that reason unless the stack is shown to be whole.
    #[cold]
    pub(crate) fn finish_in_entry_code(
        &mut self,
        snapshot: &Snapshot,
        sp: Option<u64>,
        why: Cut,
        mut rule_at: impl FnMut(&mut Unwinder, u64, Lookup) -> RuleId,
        visitor: &mut impl crate::Visitor,
    ) -> Result<(), Cut> {
        let sp = sp.ok_or(why)?;
        for slot in (0..MAX_WORDS).map(|index| sp.wrapping_add(snapshot.word_size() * index)) {
            if holds_arguments(snapshot, slot) {
                return Ok(());
            }
            let address = snapshot.read(slot).map_err(|_| why)? & snapshot.arch.address_mask;
            let id = rule_at(self, address.saturating_sub(1), Lookup::Candidate);
            let kind = match self.rules[id.0 as usize] {
                Rule::NotCode => continue,
                Rule::Outermost => Landing::Return,
                Rule::FiberStart => Landing::Trampoline,
                _ => break,
            };
            visitor.visit(Unwound { address, kind });
            return Ok(());
        }
        Err(why)
    }
}

/// Returns whether the word below `sp`, which was taken for a return address, is the program's `argc`. A `_start` that
/// is written in C has a table that gives it a caller.
#[cold]
pub(crate) fn has_returned_to_arguments(snapshot: &Snapshot, sp: Option<u64>) -> bool {
    sp.is_some_and(|sp| holds_arguments(snapshot, sp.wrapping_sub(snapshot.word_size())))
}

/// Returns whether a new program's stack starts at `slot`: `argc`, the arguments, the environment and the auxiliary
/// vector. Entry code that only jumps, as on arm64, leaves no return address below that.
fn holds_arguments(snapshot: &Snapshot, slot: u64) -> bool {
    const AT_PAGESZ: u64 = 6;
    let mut words =
        (0..).map_while(|index| snapshot.read(slot.wrapping_add(snapshot.word_size() * index)).ok());
    let Some(count @ 1..0x10_0000) = words.next() else { return false };
    // The strings lie above the pointers to them.
    let mut list_length = || {
        let (length, end) = words.by_ref().enumerate().find(|&(_, word)| word <= slot)?;
        (end == 0).then_some(length as u64)
    };
    list_length() == Some(count)
        && list_length().is_some()
        && words.step_by(2).take_while(|key| (1..64).contains(key)).any(|key| key == AT_PAGESZ)
}

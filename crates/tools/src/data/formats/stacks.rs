//! Numbers for stacks and frames, for formats that write each once and then refer to it.

use ferf_profile::interner::ListInterner;
use ferf_profile::{FrameId, grown};

/// `Written` remembers only so many stacks. One that comes again after it was forgotten is new, and gets another
/// number.
#[derive(Default)]
pub(crate) struct Written {
    stacks: ListInterner,
    /// It counts the frames in `stacks`.
    held: usize,
    forgotten: u64,
    frames: Vec<bool>,
}

impl Written {
    const MAX_FRAMES: usize = 2 << 20;

    /// Returns a stack's number, and whether that is new.
    pub fn stack(&mut self, stack: &[FrameId]) -> (u64, bool) {
        if self.held >= Self::MAX_FRAMES {
            self.forgotten += self.stacks.lists.len() as u64;
            (self.stacks, self.held) = Default::default();
        }
        let next = self.stacks.lists.len();
        let number = self.stacks.intern(stack);
        self.held += if number == next { stack.len() } else { 0 };
        (self.forgotten + number as u64, number == next)
    }

    pub fn is_new_frame(&mut self, frame: FrameId) -> bool {
        !std::mem::replace(grown(&mut self.frames, frame as usize), true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_never_given_to_two_stacks() {
        let (mut written, large) = (Written::default(), vec![7; Written::MAX_FRAMES]);
        let numbers = [&[1, 2][..], &[1, 2], &large, &[3], &[1, 2], &[3]].map(|stack| written.stack(stack));
        assert_eq!(numbers, [(0, true), (0, false), (1, true), (2, true), (3, true), (2, false)]);
    }
}

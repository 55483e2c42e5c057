//! Printing a call chain that mostly ends like the one before it in the same process.

use ferf_process::{Maps, Thread};
use ferf_samples::{Frame, LastStack};

use super::Fields;

/// A `Tail` is the last chain of some process.
#[derive(Default)]
pub(super) struct Tail {
    owner: (i32, Maps, Maps, Fields),
    pub stack: LastStack,
    /// For each frame from the outermost inwards, this has the length of its text and that of all its callers.
    lengths: Vec<usize>,
    /// It ends with the text of those frames.
    text: Vec<u8>,
}

/// This is enough for the processes that run at one time on a large machine.
const SLOTS: usize = 256;

pub(super) struct Tails(Box<[Tail]>);

impl Default for Tails {
    fn default() -> Tails {
        Tails((0..SLOTS).map(|_| Tail::default()).collect())
    }
}

impl Tails {
    #[inline]
    pub fn of(&mut self, thread: &Thread, tid: i32, fields: Fields) -> &mut Tail {
        let (tail, owner) =
            (&mut self.0[tid as usize % SLOTS], (thread.pid, thread.maps, thread.kernel, fields));
        if std::mem::replace(&mut tail.owner, owner) != owner {
            tail.stack.clear();
        }
        tail
    }
}

impl Tail {
    /// Prints the stack's new frames with `print`, and then the rest from memory.
    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, mut print: impl FnMut(&mut Vec<u8>, Frame)) {
        let (start, kept) = (out.len(), self.stack.kept());
        self.lengths.truncate(kept);
        let shared = self.lengths.last().copied().unwrap_or(0);
        for &frame in self.stack.new_frames().iter().rev() {
            self.lengths.push(out.len());
            print(out, frame);
        }
        let (end, fresh) = (self.text.len() - shared, out.len() - start);
        out.extend_from_slice(&self.text[end..]);
        self.lengths[kept..].reverse();
        self.lengths[kept..].iter_mut().for_each(|at| *at = out.len() - *at);
        match end.checked_sub(fresh) {
            Some(from) => self.text[from..end].copy_from_slice(&out[start..][..fresh]),
            None => out[start..].clone_into(&mut self.text),
        }
    }
}

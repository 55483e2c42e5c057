//! Printing a call chain that mostly ends like the one before it in the same process.

use ferf_process::{Maps, Thread};
use ferf_samples::Frame;

use super::Fields;

/// A `Tail` is the last chain of some process.
#[derive(Default)]
pub(super) struct Tail {
    owner: (Maps, Maps, Fields),
    /// The frames run from the outermost frame inwards, each with the length of its text and that of all its callers.
    frames: Vec<(Frame, usize)>,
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
        let (tail, owner) = (&mut self.0[tid as usize % SLOTS], (thread.maps, thread.kernel, fields));
        if std::mem::replace(&mut tail.owner, owner) != owner {
            tail.frames.clear();
        }
        tail
    }
}

impl Tail {
    /// Forgets the frames that `steps` do not end with, and returns the steps that have to be printed anew.
    #[inline]
    pub fn keep<'a>(&mut self, steps: &'a [Frame]) -> &'a [Frame] {
        let same = self.frames.iter().zip(steps.iter().rev()).take_while(|((known, _), step)| known == *step);
        self.frames.truncate(same.count());
        &steps[..steps.len() - self.frames.len()]
    }

    /// Prints the steps that [`Self::keep`] returned with `print`, and then the rest from memory.
    #[inline]
    pub fn print(&mut self, out: &mut Vec<u8>, new: &[Frame], mut print: impl FnMut(&mut Vec<u8>, Frame)) {
        let (start, kept) = (out.len(), self.frames.len());
        let shared = self.frames.last().map_or(0, |&(_, len)| len);
        for &step in new {
            self.frames.push((step, out.len()));
            print(out, step);
        }
        let (end, fresh) = (self.text.len() - shared, out.len() - start);
        out.extend_from_slice(&self.text[end..]);
        self.frames[kept..].reverse();
        self.frames[kept..].iter_mut().for_each(|(_, at)| *at = out.len() - *at);
        match end.checked_sub(fresh) {
            Some(from) => self.text[from..end].copy_from_slice(&out[start..][..fresh]),
            None => out[start..].clone_into(&mut self.text),
        }
    }
}

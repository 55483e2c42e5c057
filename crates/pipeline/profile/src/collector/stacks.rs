//! One worker's distinct stacks, with their weights.

use ferf_samples::Weight;

use crate::FrameId;
use crate::dense::{add_at, grown};
use crate::interner::{ListInterner, Queue};
use crate::squares::Squares;

/// A stack is a list of a context, the sampled function and its chain.
#[derive(Default)]
pub(super) struct Stacks {
    pub all: ListInterner,
    pub weights: Vec<Weight>,
    pub squares: Option<Squares>,
    /// For each frame, this has the samples without a chain that are not in `all`, and their context. A function is
    /// mostly met in one context, so this saves hashing for nearly every sample.
    lone: Vec<(u32, Weight)>,
    /// These samples are not in `all` yet.
    queue: Queue<Weight>,
    /// It is the number of the stack that was last added to.
    latest: Option<u32>,
}

impl Stacks {
    /// Counts one sample, and returns its stack's number.
    #[inline]
    pub fn add(&mut self, stack: &[u32], weight: Weight) -> usize {
        let number = self.all.intern(stack);
        add_at(&mut self.weights, number, weight);
        if let Some(squares) = &mut self.squares {
            add_at(&mut squares.stacks, number, Squares::of(weight.period));
        }
        self.latest = Some(number as u32);
        number
    }

    /// Does the same for a caller that needs no number. Without `squares`, the weight can be that of many samples.
    #[inline]
    pub fn add_later(&mut self, stack: &[u32], weight: Weight) {
        if self.squares.is_some() {
            self.add(stack, weight);
            return;
        }
        self.all.enqueue(&mut self.queue, stack, weight);
        if self.queue.is_full() {
            self.add_queued();
        }
    }

    fn add_queued(&mut self) {
        self.all.drain(&mut self.queue, |number, weight| {
            add_at(&mut self.weights, number, weight);
            self.latest = Some(number as u32);
        });
    }

    /// Returns the number of the stack that was last added to, unless that has been returned already.
    #[inline]
    pub fn take_latest(&mut self) -> Option<u32> {
        self.add_queued();
        self.latest.take()
    }

    #[inline]
    pub fn prefetch_lone(&self, leaf: FrameId) {
        self.lone.get(leaf as usize).into_iter().for_each(ferf_abi::prefetch);
    }

    /// Counts samples without a chain.
    #[inline]
    pub fn add_lone(&mut self, context: u32, leaf: FrameId, weight: Weight) {
        let (known, sum) = grown(&mut self.lone, leaf as usize);
        let displaced = (*known != context && sum.samples > 0).then(|| (*known, std::mem::take(sum)));
        *known = context;
        *sum += weight;
        if let Some((context, weight)) = displaced {
            self.add_later(&[context, leaf], weight);
        }
    }

    /// Counts what is still held back. The stacks without a chain go last, and can repeat earlier ones.
    pub fn close(&mut self) {
        self.add_queued();
        for (leaf, (context, weight)) in
            (0..).zip(std::mem::take(&mut self.lone)).filter(|(_, (_, sum))| sum.samples > 0)
        {
            self.all.lists.push([context, leaf].into_iter());
            self.weights.push(weight);
        }
    }
}

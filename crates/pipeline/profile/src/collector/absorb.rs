//! Adding a finished profile to a collector, on one thread.

use super::{Collector, add_branch_stats};
use crate::dense::add_at;
use crate::interner::{Interner, Queue};
use crate::profile::{Context, Stack};
use crate::{FrameId, Profile, ResolvedFrame, Weight};

impl Collector<'_> {
    /// Returns the number here of one of `other`'s contexts. `moved` gives that of one of its frames.
    pub(super) fn adopt(
        &mut self,
        other: &Profile,
        context: Context,
        mut moved: impl FnMut(&mut Interner<ResolvedFrame>, FrameId) -> FrameId,
    ) -> u32 {
        let cells = other.payloads.get(context.payload as usize);
        let payload = cells.map_or(0, |cells| self.payloads.cells.intern_bytes(cells));
        let list = (!other.details.is_empty()).then(|| other.details.get(context.details as usize));
        let details =
            list.map_or(0, |list| self.details.adopt(list, |frame| moved(&mut self.frames.all, frame)));
        self.contexts.intern(Context { payload, details, ..context })
    }

    /// Starts from an earlier profile of the same query.
    pub fn resume(&mut self, earlier: &Profile) {
        self.absorb(earlier, |_, weight| Some(weight), drop);
    }

    /// Resumes from `earlier`, with each weight cut to seven eighths. A stack is dropped when it is down to a sixteenth
    /// of a sample, which takes one that was met once 21 steps.
    pub fn resume_decayed(&mut self, earlier: &Profile) {
        self.absorb(earlier, |event, weight| weight.decayed(earlier.totals[event]), drop);
    }

    /// `weigh` is given each stack's event and weight, and `placed` the new number of each that it keeps. Only what
    /// those refer to is copied.
    pub(crate) fn absorb(
        &mut self,
        other: &Profile,
        weigh: impl Fn(usize, Weight) -> Option<Weight>,
        mut placed: impl FnMut(u32),
    ) {
        let (mut frames, mut contexts) = (vec![None; other.frames.len()], vec![None; other.contexts.len()]);
        let (mut filtered, mut queue) = (other.totals.clone(), Queue::default());
        let mut place = |own: &mut Collector, queue: &mut Queue<(usize, Weight)>| {
            own.stacks.all.drain(queue, |stack, (number, weight)| {
                add_at(&mut own.stacks.weights, stack, weight);
                placed(stack as u32);
                for (depth, &branch_stats) in other.branch_stats.get(number).into_iter().flatten().enumerate()
                {
                    add_branch_stats(&mut own.branch_stats, stack, depth, branch_stats);
                }
                if let (Some(own), Some(other)) = (&mut own.stacks.squares, &other.squares) {
                    add_at(&mut own.stacks, stack, other.stacks[number]);
                }
            });
        };
        for (number, &before) in other.weights.iter().enumerate() {
            let stack = Stack::of(other.stacks.get(number));
            let context = other.contexts[stack.context as usize];
            let event = context.event as usize;
            filtered[event] -= before;
            let Some(weight) = weigh(event, before) else { continue };
            self.scratch.clear();
            let mut moved = |all: &mut Interner<ResolvedFrame>, frame: FrameId| {
                *frames[frame as usize].get_or_insert_with(|| {
                    // Frames are numbered as they are first met.
                    all.prefetch(&other.frames[frame as usize..]);
                    all.intern(other.frames[frame as usize])
                })
            };
            let adopted = *contexts[stack.context as usize]
                .get_or_insert_with(|| self.adopt(other, context, &mut moved));
            self.scratch.push(adopted);
            self.scratch.extend(
                [&stack.leaf].into_iter().chain(stack.chain).map(|&frame| moved(&mut self.frames.all, frame)),
            );
            add_at(&mut self.totals, event, weight);
            self.stacks.all.enqueue(&mut queue, &self.scratch, (number, weight));
            if queue.is_full() {
                place(self, &mut queue);
            }
        }
        place(self, &mut queue);
        if let (Some(own), Some(other)) = (&mut self.stacks.squares, &other.squares) {
            other.events.iter().enumerate().for_each(|(event, &sum)| add_at(&mut own.events, event, sum));
        }
        other
            .latency_totals
            .iter()
            .enumerate()
            .for_each(|(event, &total)| add_at(&mut self.latency_totals, event, total));
        for (event, &weight) in filtered.iter().enumerate() {
            add_at(&mut self.totals, event, weigh(event, weight).unwrap_or_default());
        }
    }
}

//! Going through a histogram's stacks, and finding the rows that each counts for.

use std::ops::Range;

use foldhash::HashMap;

use super::keys::RowKey;
use super::{Histogram, NONE, Row};
use crate::call_tree::Member;
use crate::profile::Stack;
use crate::{FrameId, Key};

/// A `Visit` is one frame of one stack. A recursive function has several for its row.
pub(super) struct Visit {
    /// This is the number that the caller has given the frame's row.
    pub row: u32,
    /// It counts from the histogram's first event.
    pub event: usize,
    pub member: Member,
    /// It is true for the sampled instruction, which is each stack's first visit.
    pub is_own: bool,
}

/// Most frames are met in the same context each time, so remembering their rows saves looking for them.
#[derive(Clone, Copy)]
struct Recent {
    frame: FrameId,
    context: u32,
    parent: FrameId,
    row: u32,
}

impl Histogram<'_> {
    /// Splits the positions of the stacks into a part for each thread that is worth its start.
    pub(super) fn parts(&self) -> Vec<Range<usize>> {
        const FRAMES_FOR_A_TASK: usize = 1 << 14;
        let stacks = self.stacks.len();
        let tasks = (self.frames_met / FRAMES_FOR_A_TASK).clamp(1, rayon::current_num_threads());
        (0..tasks).map(|task| stacks * task / tasks..stacks * (task + 1) / tasks).collect()
    }

    pub(super) fn rows_by_key(&self, rows: impl Iterator<Item = Row>) -> HashMap<RowKey, u32> {
        rows.map(|row| (*self.key(row), row.0)).collect()
    }

    /// Visits all stacks on this thread, for the frames of `rows`.
    pub(super) fn visit_rows(&self, rows: impl Iterator<Item = Row>, mut visit: impl FnMut(Visit)) {
        let rows = self.rows_by_key(rows);
        self.visit(0..self.stacks.len(), &mut (), |(), key| rows.get(&key).copied(), |(), each| visit(each));
    }

    /// Calls `visit` for each frame that counts in the stacks of `part`, unless `number` has none for its row.
    #[inline]
    pub(super) fn visit<S>(
        &self,
        part: Range<usize>,
        state: &mut S,
        mut number: impl FnMut(&mut S, RowKey) -> Option<u32>,
        mut visit: impl FnMut(&mut S, Visit),
    ) {
        let (labels, query) = (self.labels, self.query);
        let (by_object, by_parent) = (query.has(Key::Object), query.has(Key::Parent));
        let slots = self.frames_met.min(1 << 14).next_power_of_two();
        let mut recent = vec![Recent { frame: NONE, context: NONE, parent: NONE, row: NONE }; slots];
        for stack_number in part.map(|position| self.stacks.number(position)) {
            let stack = Stack::of(labels.profile.stacks.get(stack_number as usize));
            let event = labels.profile.contexts[stack.context as usize].event as usize;
            let mut chain = (0..stack.chain.len()).map(|depth| query.order.frame(stack.chain, depth));
            let parent = by_parent
                .then(|| chain.find(|&frame| labels.frames[frame as usize].is_parent))
                .flatten()
                .map(|frame| labels.frames[frame as usize].function);
            if !self.events.contains(&event) || (query.only_with_parent && parent.is_none()) {
                continue;
            }
            let (context, parent) =
                (self.context_numbers[self.profile_contexts.position(stack.context)], parent.unwrap_or(NONE));
            for step in 0..=if query.children { stack.chain.len() } else { 0 } {
                let depth = step.saturating_sub(1);
                let frame = if step == 0 { stack.leaf } else { query.order.frame(stack.chain, depth) };
                let known = &mut recent[frame as usize & (slots - 1)];
                if (known.frame, known.context, known.parent) != (frame, context, parent) {
                    let label = labels.frames[frame as usize];
                    let key = RowKey {
                        context,
                        object: if by_object { label.object } else { NONE },
                        frame: self.row_frames.get(frame, label.function),
                        parent,
                        alike: labels.frame_values.first_alike.get(frame as usize).copied().unwrap_or(NONE),
                    };
                    let row = label.shown.then(|| number(state, key)).flatten().unwrap_or(NONE);
                    *known = Recent { frame, context, parent, row };
                }
                if known.row != NONE {
                    let member = Member { stack: stack_number, depth: depth as u32 };
                    visit(
                        state,
                        Visit { row: known.row, event: event - self.events.start, member, is_own: step == 0 },
                    );
                }
            }
        }
    }
}

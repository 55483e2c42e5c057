//! Counting what the CPU adds to a sample. It is kept out of line, for the sake of the recordings that have none.

use ferf_samples::{Scene, ThreadSample};

use super::Collector;
use super::details::Taken;
use crate::dense::add_at;
use crate::{Mode, Weight};

impl Collector<'_> {
    /// What the sample counts as, and the number of its details.
    #[inline(never)]
    pub(super) fn weigh(&mut self, scene: &Scene, hit: &ThreadSample) -> (Weight, u32) {
        let late = scene.details(hit);
        let weight = if self.query.mode == Mode::Memory { Weight::of_access(&late) } else { hit.weight() };
        (weight, self.details.intern(&mut self.frames, scene, hit, &late, &Taken::default()))
    }

    #[inline(never)]
    pub(super) fn add_branches(&mut self, scene: &Scene, hit: &ThreadSample) {
        let late = scene.details(hit);
        let allowed = self.query.filter.allows_thread(scene, hit);
        for branch in late.branches.iter() {
            let ends = [branch.from, branch.to]
                .map(|end| self.details.end(&mut self.frames, scene, hit.thread, end));
            if self.query.only_resolved && !ends.iter().all(|end| self.frames.is_resolved(end.frame)) {
                continue;
            }
            add_at(&mut self.totals, hit.event, Weight::OF_BRANCH);
            if allowed {
                let details =
                    self.details.intern(&mut self.frames, scene, hit, &late, &Taken { branch, ends });
                let context = self.context(scene, hit, details);
                add_at(&mut self.weights, self.stacks.intern(&[context, ends[1].frame]), Weight::OF_BRANCH);
            }
        }
    }

    /// Ends the stack in `scratch` with a chain that starts with the sample's branches.
    #[inline(never)]
    pub(super) fn add_history(&mut self, scene: &Scene, hit: &ThreadSample, weight: Weight) {
        let steps = self.walker.walk(scene, hit).to_vec();
        let mut passed = Vec::new();
        for (index, step) in steps.into_iter().enumerate() {
            let before = self.scratch.len();
            self.frames.push(scene, hit.thread, step, &mut self.scratch);
            if self.query.only_resolved && !self.frames.is_resolved(self.scratch[self.scratch.len() - 1]) {
                self.scratch.truncate(before);
            } else if let Some(&passages) = self.walker.passages().get(index) {
                // Of the functions that were inlined at an address, the innermost has the branch.
                passed.push((before - 2, passages));
            }
        }
        let stack = self.add_stack(weight);
        passed
            .into_iter()
            .for_each(|(depth, passages)| super::add_passages(&mut self.passages, stack, depth, passages));
    }
}

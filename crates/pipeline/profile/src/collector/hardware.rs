//! Counting what the CPU adds to a sample. It is kept out of line, for the sake of the recordings that have none.

use ferf_samples::{Resolver, ThreadSample};

use super::Collector;
use super::details::Taken;
use crate::dense::add_at;
use crate::{Mode, Weight};

impl Collector<'_> {
    /// Returns what the sample counts as, and the number of its details.
    #[inline(never)]
    pub(super) fn weigh(&mut self, resolver: &Resolver, sample: &ThreadSample) -> (Weight, u32) {
        let late = resolver.details(sample);
        let weight = if self.query.mode == Mode::Memory { Weight::of_access(&late) } else { sample.weight() };
        (weight, self.details.intern(&mut self.frames, resolver, sample, &late, &Taken::default()))
    }

    #[inline(never)]
    pub(super) fn add_branches(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let late = resolver.details(sample);
        let allowed = self.query.filter.allows_thread(resolver, sample);
        for branch in late.branches.iter() {
            let ends = [branch.from, branch.to]
                .map(|end| self.details.end(&mut self.frames, resolver, sample.thread, end));
            if self.query.only_resolved && !ends.iter().all(|end| self.frames.is_resolved(end.frame)) {
                continue;
            }
            add_at(&mut self.totals, sample.event, Weight::OF_BRANCH);
            if allowed {
                let details =
                    self.details.intern(&mut self.frames, resolver, sample, &late, &Taken { branch, ends });
                let context = self.context(resolver, sample, details);
                self.stacks.add(&[context, ends[1].frame], Weight::OF_BRANCH);
            }
        }
    }

    /// Counts a sample with a chain that starts with its branches.
    #[inline(never)]
    pub(super) fn add_history(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        context: u32,
        weight: Weight,
    ) {
        let leaf = self.frames.sampled(resolver, sample.thread, sample.step());
        self.scratch.clear();
        self.scratch.extend([context, leaf]);
        let steps = self.walker.walk(resolver, sample).to_vec();
        let mut passed = Vec::new();
        for (index, step) in steps.into_iter().enumerate() {
            let before = self.scratch.len();
            self.frames.push(resolver, sample.thread, step, &mut self.scratch);
            if self.query.only_resolved && !self.frames.is_resolved(self.scratch[self.scratch.len() - 1]) {
                self.scratch.truncate(before);
            } else if let Some(&branch_stats) = self.walker.branch_stats().get(index) {
                // Of the functions that were inlined at an address, the innermost has the branch.
                passed.push((before - 2, branch_stats));
            }
        }
        let stack = self.stacks.add(&self.scratch, weight);
        passed.into_iter().for_each(|(depth, branch_stats)| {
            super::add_branch_stats(&mut self.branch_stats, stack, depth, branch_stats)
        });
    }
}

//! One row's stacks as a tree.

use std::cmp::Reverse;

use ferf_samples::BranchStats;

use crate::profile::Stack;
use crate::{FrameId, Labels, Order, Query, Weight};

/// A `Member` is a stack of a row, from the frame where the row's tree starts.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub stack: u32,
    pub depth: u32,
}

/// A `Threshold` is the percentage below which a branch is left out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    OfTotal(f64),
    /// The percentage is of all that its parent calls.
    OfParent(f64),
}

impl Threshold {
    pub fn least(self, total: u64, parent: u64) -> u64 {
        match self {
            Threshold::OfTotal(percent) => (total as f64 * (percent / 100.0)) as u64,
            Threshold::OfParent(percent) => (parent as f64 * (percent / 100.0)).ceil() as u64,
        }
    }
}

/// A `Branch` is frames that always occur together, up to where a stack ends or stacks part.
#[derive(Debug, Default)]
pub struct Branch {
    pub frames: Vec<FrameId>,
    /// With a branch history, it has one entry for each frame.
    pub branch_stats: Vec<BranchStats>,
    /// It is the weight of the stacks that end here.
    pub own: Weight,
    /// It is the weight of the stacks that go on, with those under the threshold.
    pub below: Weight,
    /// The heaviest comes first.
    pub branches: Vec<Branch>,
}

impl Branch {
    pub fn total(&self) -> Weight {
        [self.own, self.below].into_iter().sum()
    }
}

/// The root of a `CallTree` has no frames.
pub struct CallTree {
    pub root: Branch,
}

/// A `Rest` is the part of a stack that is still to be placed.
#[derive(Clone, Copy)]
struct Rest<'a> {
    /// Its next frame is kept here so that sorting need not look it up.
    next: Option<FrameId>,
    stack: u32,
    frames: &'a [FrameId],
}

struct Builder<'a> {
    labels: &'a Labels<'a>,
    order: Order,
    /// It is true if stacks tell the lines of a function apart, and the tree is not to.
    merges_lines: bool,
    threshold: Threshold,
    total: u64,
}

impl CallTree {
    pub(crate) fn new(
        labels: &Labels,
        members: &[&[Member]],
        query: &Query,
        threshold: Threshold,
        total: u64,
    ) -> CallTree {
        let merges_lines = query.has_lines() && !query.tree_lines;
        let builder = Builder { labels, order: query.order, merges_lines, threshold, total };
        let rest = |member: &Member| {
            let frames = Stack::of(labels.profile.stacks.get(member.stack as usize)).chain;
            builder.skip(Rest { next: None, stack: member.stack, frames }, member.depth as usize)
        };
        let mut rests = Vec::with_capacity(members.iter().map(|part| part.len()).sum());
        members.iter().for_each(|part| rests.extend(part.iter().map(rest)));
        CallTree { root: builder.fork(Vec::new(), &mut rests) }
    }

    /// Returns each stack that ends in the tree with a period of at least `least`, heaviest first.
    pub fn stacks(&self, least: u64) -> Vec<(Vec<FrameId>, Weight)> {
        let mut stacks = Vec::new();
        let mut pending: Vec<_> = self.root.branches.iter().rev().map(|branch| (0, branch)).collect();
        let mut path = Vec::new();
        while let Some((depth, branch)) = pending.pop() {
            path.truncate(depth);
            path.extend_from_slice(&branch.frames);
            if branch.own.samples > 0 && branch.own.period >= least {
                stacks.push((path.clone(), branch.own));
            }
            pending.extend(branch.branches.iter().rev().map(|branch| (path.len(), branch)));
        }
        stacks.sort_by_key(|(_, weight)| Reverse(weight.period));
        stacks
    }
}

impl<'a> Builder<'a> {
    #[inline]
    fn frame(&self, frames: &[FrameId], depth: usize) -> FrameId {
        let frame = self.order.frame(frames, depth);
        if self.merges_lines { self.labels.frames[frame as usize].function } else { frame }
    }

    /// Fetches the frames of a stack that a loop which is at `index` will soon come to.
    #[inline]
    fn prefetch(&self, rests: &[Rest], index: usize) {
        let coming = rests.get(index + 16).map_or(&[][..], |rest| rest.frames);
        let next = if self.order == Order::Callee { coming.first() } else { coming.last() };
        next.into_iter().for_each(ferf_abi::prefetch);
    }

    #[inline]
    fn skip(&self, rest: Rest<'a>, count: usize) -> Rest<'a> {
        let frames = match self.order {
            Order::Callee => &rest.frames[count..],
            Order::Caller => &rest.frames[..rest.frames.len() - count],
        };
        Rest { next: (!frames.is_empty()).then(|| self.frame(frames, 0)), frames, ..rest }
    }

    fn weigh(&self, rests: &[Rest]) -> Weight {
        rests.iter().map(|rest| self.labels.profile.weights[rest.stack as usize]).sum()
    }

    /// Returns the branch of `frames`, after which `rests` end or part.
    fn fork(&self, frames: Vec<FrameId>, rests: &mut [Rest<'a>]) -> Branch {
        rests.sort_unstable_by_key(|rest| rest.next);
        let (ended, going) = rests.split_at_mut(rests.partition_point(|rest| rest.next.is_none()));
        let groups = Vec::from_iter(
            going.chunk_by_mut(|a, b| a.next == b.next).map(|group| (self.weigh(group), group)),
        );
        let (own, below) = (self.weigh(ended), groups.iter().map(|&(weight, _)| weight).sum::<Weight>());
        let least = self.threshold.least(self.total, below.period);
        let kept = groups.into_iter().filter(|(weight, _)| weight.period >= least);
        let mut branches: Vec<Branch> = kept.map(|(_, group)| self.branch(group)).collect();
        branches.sort_by_key(|branch| {
            (Reverse(branch.total().period), self.labels.frames[branch.frames[0] as usize].rank)
        });
        Branch { frames, branch_stats: Vec::new(), own, below, branches }
    }

    /// `rests` all start with the same frame.
    fn branch(&self, rests: &mut [Rest<'a>]) -> Branch {
        let (lead, frame) = (rests[0].frames, |frames, depth| self.frame(frames, depth));
        let mut shared = lead.len();
        for index in 1..rests.len() {
            if shared == 1 {
                break;
            }
            self.prefetch(rests, index);
            let other = rests[index].frames;
            shared = (0..shared.min(other.len()))
                .take_while(|&depth| frame(lead, depth) == frame(other, depth))
                .count();
        }
        let branch_stats = if self.labels.profile.branch_stats.is_empty() {
            Vec::new()
        } else {
            self.branch_stats(rests, shared)
        };
        for index in 0..rests.len() {
            self.prefetch(rests, index);
            rests[index] = self.skip(rests[index], shared);
        }
        Branch { branch_stats, ..self.fork((0..shared).map(|depth| frame(lead, depth)).collect(), rests) }
    }

    /// Returns the sums for the next `count` frames of `rests`.
    fn branch_stats(&self, rests: &[Rest], count: usize) -> Vec<BranchStats> {
        let (profile, mut sums) = (self.labels.profile, vec![BranchStats::default(); count]);
        for rest in rests {
            let whole = Stack::of(profile.stacks.get(rest.stack as usize)).chain.len();
            let known = profile.branch_stats.get(rest.stack as usize).map_or(&[][..], Vec::as_slice);
            for (depth, sum) in sums.iter_mut().enumerate() {
                let place = match self.order {
                    Order::Callee => whole - rest.frames.len() + depth,
                    Order::Caller => rest.frames.len() - 1 - depth,
                };
                *sum += known.get(place).copied().unwrap_or_default();
            }
        }
        sums
    }
}

//! A sample's last branches as the innermost frames of its stack.

use ferf_abi::branch::Branch;

use super::{Frame, Walker};
use crate::{Resolver, ThreadSample};

/// `BranchStats` holds sums over the times that one end of a branch was passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchStats {
    pub count: u64,
    /// These four are of a branch's target.
    pub mispredicted: u64,
    pub aborted: u64,
    /// Each of [`Branch::KINDS`] that was met has a bit here.
    pub kinds: u32,
    /// It holds bits such as [`BranchStats::FORWARD`].
    pub reach: u8,
    /// The rest are of its source.
    pub cycles: u64,
    /// It says how often it ended a loop's rounds, their number, and their cycles.
    pub loops: u64,
    pub rounds: u64,
    pub round_cycles: u64,
}

impl BranchStats {
    /// This bit gives a conditional branch's direction.
    pub const FORWARD: u8 = 1;
    pub const BACKWARD: u8 = 2;
    /// These bits give the largest page that a branch left.
    pub const LEAVES_4K: u8 = 4;
    pub const LEAVES_2M: u8 = 8;

    fn of_target(branch: &Branch) -> BranchStats {
        let direction = if branch.to > branch.from { Self::FORWARD } else { Self::BACKWARD };
        let page = match branch.from ^ branch.to {
            0x20_0000.. => Self::LEAVES_2M,
            0x1000.. => Self::LEAVES_4K,
            _ => 0,
        };
        BranchStats {
            count: 1,
            mispredicted: branch.mispredicted.into(),
            aborted: branch.aborted.into(),
            kinds: 1 << branch.kind,
            reach: match branch.kind {
                0 => 0,
                Branch::CONDITIONAL => page | direction,
                _ => page,
            },
            ..BranchStats::default()
        }
    }
}

impl std::ops::AddAssign for BranchStats {
    fn add_assign(&mut self, other: BranchStats) {
        *self = BranchStats {
            count: self.count + other.count,
            mispredicted: self.mispredicted + other.mispredicted,
            aborted: self.aborted + other.aborted,
            kinds: self.kinds | other.kinds,
            reach: self.reach | other.reach,
            cycles: self.cycles + other.cycles,
            loops: self.loops + other.loops,
            rounds: self.rounds + other.rounds,
            round_cycles: self.round_cycles + other.round_cycles,
        }
    }
}

/// Returns the length of the shortest run of branches that `branches` starts with twice or more, and how far that goes
/// on. A last round that the record cuts short belongs to it.
fn repetition(branches: &[Branch]) -> Option<(usize, usize)> {
    const LONGEST: usize = 64;
    (1..=(branches.len() / 2).min(LONGEST)).find_map(|length| {
        let same = |(a, b): &(&Branch, &Branch)| (a.from, a.to) == (b.from, b.to);
        let end = length + branches.iter().zip(&branches[length..]).take_while(same).count();
        (end >= 2 * length).then(|| (length, if end == branches.len() { end } else { end - end % length }))
    })
}

impl Walker {
    /// Returns what the CPU said of the branch of each of the last walk's first frames.
    pub fn branch_stats(&self) -> &[BranchStats] {
        &self.branch_stats
    }

    /// Puts each branch's target and source before the callers, and a loop's rounds only once.
    pub(super) fn add_history(&mut self, resolver: &Resolver, sample: &ThreadSample) {
        let details = resolver.details(sample);
        let branches: Vec<Branch> =
            details.branches.iter().filter(|branch| branch.from | branch.to != 0).collect();
        self.branch_stats.clear();
        if branches.is_empty() {
            return;
        }
        // The sampled instruction is the row's own.
        let callers: Vec<Frame> = self.frames.drain(..).skip(1).collect();
        let (mut callers, mut rest) = (callers.into_iter().peekable(), &branches[..]);
        while !rest.is_empty() {
            let (length, end) = repetition(rest).unwrap_or((1, 1));
            for (place, branch) in rest[..length].iter().enumerate() {
                let mut source =
                    BranchStats { count: 1, cycles: branch.cycles.into(), ..BranchStats::default() };
                if place == 0 && end > length {
                    let whole = &rest[..end - end % length];
                    (source.loops, source.rounds) = (1, (end / length) as u64);
                    source.round_cycles = whole.iter().map(|branch| u64::from(branch.cycles)).sum();
                }
                self.branch_stats.extend([BranchStats::of_target(branch), source]);
                self.frames.extend([branch.to, branch.from].map(|address| Frame {
                    inlines: self.walk.inlines,
                    ..Frame::at(resolver.mode_of(sample.thread, address), address)
                }));
                // A call among the branches is also in the chain, as the address after it.
                callers.next_if(|caller| (1..=8).contains(&caller.address.wrapping_sub(branch.from)));
            }
            rest = &rest[end..];
        }
        self.frames.extend(callers);
    }
}

//! User frames from the CPU's record of the calls that have not returned.

use ferf_abi::CpuMode;
use ferf_recording::Feature;
use foldhash::HashMap;

use super::{Frame, Walker};
use crate::{Resolver, ThreadSample};

/// A stitched stack that grows past this is a wrong guess, or a recursion that nobody reads to its end.
const DEEPEST: usize = 4096;
/// There is a limit so that `top` does not keep every thread that there ever was.
const MAX_THREADS: usize = 1 << 16;

/// `Last` is a thread's stack at its last sample.
#[derive(Default)]
struct Last {
    /// It holds each call and its target, newest first.
    calls: Vec<(u64, u64)>,
    /// It says how many of those the CPU had.
    recorded: usize,
    /// It is the register of the newest.
    index: u64,
}

#[derive(Default)]
pub(super) struct CallStacks {
    /// It says how many calls the CPU keeps, if the recording says.
    pub depth: Option<u64>,
    calls: Vec<(u64, u64)>,
    threads: HashMap<i32, Last>,
}

impl Resolver<'_> {
    /// Returns the number of the CPU's registers for branches, if all its cores have the same.
    pub fn branch_depth(&self) -> Option<u64> {
        let tables = self.metadata.features.values().flat_map(|feature| match feature {
            Feature::CpuCapabilities(pairs) => vec![pairs],
            Feature::PmuCapabilities(pmus) => pmus.iter().map(|(_, pairs)| pairs).collect(),
            _ => Vec::new(),
        });
        let mut depths = tables.flatten().filter(|(name, _)| name == "branches").map(|(_, depth)| depth);
        let first = depths.next()?;
        first.trim().parse().ok().filter(|&depth| depth > 0 && depths.all(|other| other == first))
    }
}

impl CallStacks {
    /// The registers are a ring, so a deep stack overwrites its outermost calls. If the oldest call that is left sits
    /// in the same register as at the thread's last sample, its callers are taken to be the same as then.
    fn stitch(&mut self, tid: i32, index: u64, depth: u64) -> bool {
        if self.threads.len() >= MAX_THREADS {
            self.threads.clear();
        }
        let (last, recorded) = (self.threads.entry(tid).or_default(), self.calls.len());
        if let Some(oldest) = self.calls.last() {
            let register = (index + depth - (recorded as u64 - 1) % depth) % depth;
            let place = ((last.index + depth - register) % depth) as usize;
            if place < last.recorded && last.calls[place] == *oldest {
                self.calls.extend(last.calls[place + 1..].iter().take(DEEPEST));
            }
        }
        last.calls.clone_from(&self.calls);
        (last.recorded, last.index) = (recorded, index);
        self.calls.len() > recorded
    }
}

impl Walker {
    /// Replaces the frames from `user` on, but for the first: the CPU knows of calls only, and not where the
    /// innermost function was.
    pub(super) fn add_calls(&mut self, resolver: &Resolver, sample: &ThreadSample, user: usize) {
        let branches = resolver.details(sample).branches;
        let stacks = &mut self.call_stacks;
        stacks.calls.clear();
        stacks.calls.extend(branches.iter().map(|call| (call.from, call.to)));
        let full = stacks.depth.is_some_and(|depth| stacks.calls.len() as u64 >= depth);
        let ring =
            branches.hw_index.zip(stacks.depth).filter(|&(index, depth)| index < depth && depth <= 1 << 16);
        let stitched = self.walk.stitch
            && ring.is_some_and(|(index, depth)| stacks.stitch(sample.fields.who.tid, index, depth));
        let stats = &self.stats[sample.event];
        stats.chains.add(1);
        if stitched {
            stats.stitched.add(1);
        } else if full {
            stats.overwritten.add(1);
        }
        let frame = |address| Frame { inlines: self.walk.inlines, ..Frame::at(CpuMode::User, address) };
        self.frames.truncate(user + 1);
        if self.frames.len() == user {
            let sampled =
                (CpuMode::from_misc(sample.fields.misc) == CpuMode::User).then_some(sample.fields.ip);
            self.frames.extend(sampled.or(stacks.calls.first().map(|&(_, target)| target)).map(frame));
        }
        self.frames.extend(stacks.calls.iter().map(|&(call, _)| frame(call)));
    }
}

//! Walking only the frames by which a stack differs from the one before it.

use ferf_abi::CpuMode;

use super::{Method, Walker};
use crate::{Frame, Resolver, ThreadSample};

/// A `LastStack` holds the frames of an earlier sample, from the outermost inwards.
#[derive(Default)]
pub struct LastStack {
    frames: Vec<Frame>,
    kept: usize,
}

impl LastStack {
    /// Forgets the frames, for a sample in whose address space they may mean other code.
    pub fn clear(&mut self) {
        self.frames.clear();
        self.kept = 0;
    }

    /// Returns how many of the outermost frames the stack before had too.
    #[inline]
    pub fn kept(&self) -> usize {
        self.kept
    }

    /// Returns the other frames, from the outermost inwards.
    #[inline]
    pub fn new_frames(&self) -> &[Frame] {
        &self.frames[self.kept..]
    }

    /// Moves on to a stack whose `frames` go from the innermost outwards.
    #[inline]
    pub fn change_to(&mut self, frames: &[Frame]) {
        self.change_after(0, frames);
    }

    /// Does the same for the frames inside the outermost `kept` ones.
    #[inline]
    fn change_after(&mut self, kept: usize, frames: &[Frame]) {
        let same = self.frames[kept..]
            .iter()
            .zip(frames.iter().rev())
            .take_while(|(known, frame)| known == frame)
            .count();
        self.kept = kept + same;
        self.frames.truncate(self.kept);
        self.frames.extend(frames[..frames.len() - same].iter().rev());
    }
}

impl Walker {
    /// Changes `last` to what [`Self::walk`] would give. The user's callers that `last` has too are only compared with the
    /// recorded addresses, and most frames are such.
    #[inline]
    pub fn walk_changes(&mut self, resolver: &Resolver, sample: &ThreadSample, last: &mut LastStack) {
        match self.walk_inner_frames(resolver, sample, last) {
            Some(kept) => last.change_after(kept, &self.frames),
            None => last.change_to(self.walk(resolver, sample)),
        }
    }

    /// Returns how many outer frames it has left out, or `None` if the whole stack has to be walked.
    #[inline]
    fn walk_inner_frames(
        &mut self,
        resolver: &Resolver,
        sample: &ThreadSample,
        last: &LastStack,
    ) -> Option<usize> {
        let method = *self.methods.get(sample.event)?;
        let is_as_recorded = match method {
            Method::FramePointers => !self.is_audited(resolver, sample),
            _ => method == Method::Unwound,
        };
        let chain = sample.fields.callchain;
        if !is_as_recorded
            || self.walk.history
            || self.walk.max < chain.len()
            || !resolver.runtime_frames.is_empty()
        {
            return None;
        }
        let caller = self.caller(method, CpuMode::User);
        let is_same = |(known, address): &(&Frame, u64)| **known == Frame { address: *address, ..caller };
        // One of those is read again, to show that the rest follow a frame of user space.
        let kept = last.frames.iter().zip(chain.iter().rev()).take_while(is_same).count().checked_sub(1)?;
        self.read_chain(chain.first(chain.len() - kept), method).filter(|read| read.is_whole)?;
        if self.frames.last()?.mode != CpuMode::User {
            return None;
        }
        if method == Method::Unwound {
            self.count_chain(sample, chain.iter().next_back());
        }
        Some(kept)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, session};
    use crate::{Consumer, Walk};

    struct Comparer {
        whole: Walker,
        changes: Walker,
        last: LastStack,
        compared: usize,
    }

    impl Consumer for Comparer {
        fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample) {
            let before = self.last.frames.clone();
            self.changes.walk_changes(resolver, sample, &mut self.last);
            let expected = Vec::from_iter(self.whole.walk(resolver, sample).iter().rev().copied());
            assert_eq!([&before[..self.last.kept()], self.last.new_frames()].concat(), expected);
            self.compared += 1;
        }
    }

    proptest! {
        #![proptest_config(seeded(16))]

        #[test]
        fn changes_add_up_to_the_whole_stack(
            chains in prop::collection::vec(prop::collection::vec(0..24usize, 1..7), 300),
            max in prop::sample::select(vec![3, usize::MAX]),
        ) {
            let markers = [CpuMode::USER_MARKER, -128i64 as u64, -77i64 as u64, CpuMode::DEFERRED_MARKER];
            let entry = |&choice: &usize| markers.get(choice).copied().unwrap_or(0x1000 + u64::from(choice < 7));
            let mut session = session(false, |recording| {
                for (chain, time) in chains.iter().zip(1..) {
                    recording.sample(time, 7, 0, 1, &Vec::from_iter(chain.iter().map(entry)));
                }
            });
            let walker = || Walker::new(Walk { max, ..Walk::default() });
            let comparer = || Comparer { whole: walker(), changes: walker(), last: LastStack::default(), compared: 0 };
            prop_assert_eq!(session.fold(comparer).unwrap()[0].compared, chains.len());
        }
    }
}

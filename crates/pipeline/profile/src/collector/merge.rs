//! One profile from the shares of all workers.

use rayon::prelude::*;

use super::{Collector, add_branch_stats};
use crate::Profile;
use crate::dense::add_at;
use crate::interner::Lists;
use crate::squares::Squares;
use crate::union::{Renumbering, distinct, summed, unite};

impl Collector<'_> {
    /// Merges the workers' shares.
    pub fn finish(collectors: Vec<Collector>) -> Option<Profile> {
        Collector::merge(collectors).map(|(profile, _)| profile)
    }

    /// Merges them too, and returns, for each worker, the new numbers of the stacks that [`Self::stack_of`] has numbered.
    pub fn merge(collectors: Vec<Collector>) -> Option<(Profile, Vec<Vec<u32>>)> {
        let query = collectors.first()?.query;
        let mut shares: Vec<Profile> =
            collectors.into_par_iter().with_max_len(1).map(Collector::into_profile).collect();
        let frames = taken(&mut shares, |share| &mut share.frames);
        let frame_numbers =
            unite(&Vec::from_iter(frames.iter().map(Vec::len)), |share, index| &frames[share][index]);
        let frames = distinct(frames, &frame_numbers);

        // A collector without samples numbers the contexts, and what those refer to.
        let mut common = Collector::new(query);
        let context_numbers = shares.iter().zip(&frame_numbers).map(|(share, frames)| {
            let moved = |frame| frames.numbers[frame as usize];
            Vec::from_iter(
                share.contexts.iter().map(|&context| common.adopt(share, context, |_, frame| moved(frame))),
            )
        });
        let context_numbers = Vec::from_iter(context_numbers);

        let mut stacks = taken(&mut shares, |share| &mut share.stacks);
        stacks.par_iter_mut().zip(frame_numbers).zip(context_numbers).for_each(
            |((stacks, frames), contexts)| {
                stacks.change_each(|stack| {
                    stack[0] = contexts[stack[0] as usize];
                    stack[1..].iter_mut().for_each(|frame| *frame = frames.numbers[*frame as usize]);
                });
            },
        );
        let numbers =
            unite(&Vec::from_iter(stacks.iter().map(Lists::len)), |share, index| stacks[share].get(index));
        stacks.par_iter_mut().zip(&numbers).for_each(|(stacks, numbers)| stacks.retain(numbers.firsts()));
        let mut profile = Profile {
            frames,
            stacks: stacks.into_iter().reduce(Lists::joined)?,
            weights: summed(taken(&mut shares, |share| &mut share.weights), &numbers),
            ..common.into_profile()
        };
        shares.iter().zip(&numbers).for_each(|(share, numbers)| add_rest(&mut profile, share, numbers));
        Some((profile, numbers.into_iter().map(|renumbering| renumbering.numbers).collect()))
    }
}

fn taken<T: Default>(shares: &mut [Profile], part: impl Fn(&mut Profile) -> &mut T) -> Vec<T> {
    shares.iter_mut().map(|share| std::mem::take(part(share))).collect()
}

/// Adds a share's totals, and the sums that few queries have.
fn add_rest(profile: &mut Profile, share: &Profile, Renumbering { numbers, .. }: &Renumbering) {
    share.totals.iter().enumerate().for_each(|(event, &total)| add_at(&mut profile.totals, event, total));
    share
        .latency_totals
        .iter()
        .enumerate()
        .for_each(|(event, &total)| add_at(&mut profile.latency_totals, event, total));
    for (by_depth, &stack) in share.branch_stats.iter().zip(numbers) {
        for (depth, &branch_stats) in by_depth.iter().enumerate() {
            add_branch_stats(&mut profile.branch_stats, stack as usize, depth, branch_stats);
        }
    }
    if let Some(Squares { stacks, events }) = &share.squares {
        let all = profile.squares.get_or_insert_default();
        stacks.iter().zip(numbers).for_each(|(&sum, &stack)| add_at(&mut all.stacks, stack as usize, sum));
        events.iter().enumerate().for_each(|(event, &sum)| add_at(&mut all.events, event, sum));
    }
}

//! Samples that wait for their frames to be resolved.
//!
//! Resolving one address waits for memory several times in a row. Doing each step for many addresses before the next
//! lets those waits overlap. A sample's outer frames are mostly those of the sample before, and are not resolved again.

use ferf_process::Thread;
use ferf_samples::{Frame, Resolver, Weight};

use crate::FrameId;
use crate::frames::{Frames, Request};

/// So many requests keep the memory busy, and what they fetch still fits the CPU's second cache.
const REQUESTS: usize = 256;

struct Waiting {
    context: u32,
    weight: Weight,
    /// So many requests follow that for its sampled instruction. They are for the innermost frames of its chain.
    new_frames: usize,
    /// The rest of its chain is so many of the outermost frames of the chain before.
    kept_frames: usize,
}

#[derive(Default)]
pub(super) struct Backlog {
    samples: Vec<Waiting>,
    requests: Vec<Request>,
    /// Requests index these. The last is that of the latest sample, and stays when the backlog is emptied.
    threads: Vec<Thread>,
    /// This is the chain of the latest sample that was added, from the outermost frame inwards.
    added_chain: Vec<Frame>,
    /// This is the same for the latest that was resolved. Each frame can stand for several functions, and `ends` says
    /// where those of each end.
    resolved_chain: Vec<FrameId>,
    ends: Vec<usize>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.requests.len() >= REQUESTS
    }

    /// `chain` goes from the innermost frame outwards.
    #[inline(always)]
    pub fn add(&mut self, frames: &Frames, thread: &Thread, (context, weight): (u32, Weight), leaf: Frame, chain: &[Frame]) {
        if self.threads.last().is_none_or(|last| (last.maps, last.kernel) != (thread.maps, thread.kernel)) {
            self.threads.push(thread.clone());
            self.added_chain.clear();
        }
        let number = self.threads.len() as u32 - 1;
        self.requests.push(frames.request((thread, number), leaf, true));
        let kept_frames = self.added_chain.iter().zip(chain.iter().rev()).take_while(|(known, frame)| known == frame).count();
        let new = &chain[..chain.len() - kept_frames];
        self.added_chain.truncate(kept_frames);
        for &frame in new.iter().rev() {
            self.added_chain.push(frame);
            self.requests.push(frames.request((thread, number), frame, false));
        }
        self.samples.push(Waiting { context, weight, new_frames: new.len(), kept_frames });
    }

    #[inline]
    pub fn resolve(&mut self, frames: &mut Frames, resolver: &Resolver) {
        frames.answer(resolver, &self.threads, &mut self.requests);
        self.threads.drain(..self.threads.len().saturating_sub(1));
    }

    /// Returns the own frames of the samples, once they are resolved.
    #[inline]
    pub fn leaves(&self) -> impl Iterator<Item = FrameId> {
        self.requests.iter().filter_map(Request::sampled_frame)
    }

    /// Empties a backlog that has been resolved. `count` gets each sample's context, weight, own frame and chain, which
    /// goes from the outermost function inwards.
    #[inline]
    pub fn drain(&mut self, frames: &Frames, mut count: impl FnMut(u32, Weight, FrameId, &[FrameId])) {
        let Backlog { samples, requests, resolved_chain: chain, ends, .. } = self;
        let mut rest = &requests[..];
        for Waiting { context, weight, new_frames, kept_frames } in samples.drain(..) {
            let own = rest.split_off(..=new_frames).expect("each sample has made its requests");
            ends.truncate(kept_frames);
            chain.truncate(ends.last().copied().unwrap_or(0));
            for request in &own[1..] {
                frames.push_outermost_first(request, chain);
                ends.push(chain.len());
            }
            count(context, weight, own[0].sampled_frame().expect("its first request is for its own frame"), chain);
        }
        requests.clear();
    }
}

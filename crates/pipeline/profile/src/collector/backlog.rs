//! Samples that wait for their frames to be resolved.
//!
//! Resolving one address waits for memory several times in a row. Doing each step for many addresses before the next
//! lets those waits overlap. A sample's outer frames are mostly those of the sample before, and are not resolved again.

use ferf_process::Thread;
use ferf_samples::{LastStack, Resolver, ThreadSample, Walker, Weight};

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
    /// This is the chain of the latest sample that was added.
    added_chain: LastStack,
    /// This is that of the latest that was resolved, from the outermost function inwards. Each frame can stand for
    /// several functions, and `ends` says where those of each end.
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

    /// Without a `walker`, the sample gets no chain.
    #[inline(always)]
    pub fn add(
        &mut self,
        frames: &Frames,
        (resolver, sample): (&Resolver, &ThreadSample),
        walker: Option<&mut Walker>,
        context: u32,
        weight: Weight,
    ) {
        let (thread, chain) = (sample.thread, &mut self.added_chain);
        // The pid says which guest a sample can be in.
        let spaces = |thread: &Thread| (thread.maps, thread.kernel, thread.pid);
        if self.threads.last().is_none_or(|last| spaces(last) != spaces(thread)) {
            self.threads.push(thread.clone());
            chain.clear();
        }
        let thread = (thread, self.threads.len() as u32 - 1);
        self.requests.push(frames.request(thread, sample.step(), true));
        if let Some(walker) = walker {
            walker.walk_changes(resolver, sample, chain);
        }
        self.requests.extend(chain.new_frames().iter().map(|&frame| frames.request(thread, frame, false)));
        self.samples.push(Waiting {
            context,
            weight,
            new_frames: chain.new_frames().len(),
            kept_frames: chain.kept(),
        });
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
            count(
                context,
                weight,
                own[0].sampled_frame().expect("its first request is for its own frame"),
                chain,
            );
        }
        requests.clear();
    }
}

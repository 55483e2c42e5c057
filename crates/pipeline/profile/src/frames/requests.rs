//! Resolving many frames at once.

use ferf_process::Thread;
use ferf_samples::{Frame, Resolver, place_cache};

use super::{ByRole, Frames, SEVERAL};
use crate::FrameId;

/// A `Request` asks [`Frames::answer`] what a frame resolves to.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    frame: Frame,
    /// It indexes the threads that are given with the requests.
    thread: u32,
    is_sampled: bool,
    answer: ByRole<u32>,
}

impl Request {
    /// Returns the answer, if this asks for a sampled instruction.
    #[inline]
    pub fn sampled_frame(&self) -> Option<FrameId> {
        self.is_sampled.then_some(self.answer.sampled)
    }
}

/// Stands in the cache for an answer that is being worked out, beside the index of the request that will get it.
const AWAITED: u32 = u32::MAX;

impl Frames {
    /// Makes a request, and starts to fetch its place in the cache. `thread` comes with its index for [`Self::answer`].
    #[inline(always)]
    pub fn request(&self, (thread, number): (&Thread, u32), frame: Frame, is_sampled: bool) -> Request {
        self.places.prefetch(thread, self.key(frame, is_sampled));
        Request { frame, thread: number, is_sampled, answer: ByRole::default() }
    }

    /// Appends the answer to a request for a frame of a call chain.
    #[inline(always)]
    pub fn push_outermost_first(&self, request: &Request, chain: &mut Vec<FrameId>) {
        match request.answer.in_chain {
            lone @ ..SEVERAL => chain.push(lone),
            list => chain.extend(self.lists.lists.get((list - SEVERAL) as usize).iter().rev()),
        }
    }

    /// Answers many requests at once, so that their waits for memory overlap.
    pub fn answer(&mut self, resolver: &Resolver, threads: &[Thread], requests: &mut [Request]) {
        let (mut missed, mut located) = (std::mem::take(&mut self.missed), std::mem::take(&mut self.located));
        let thread = |request: &Request| &threads[request.thread as usize];
        missed.clear();
        if let Some(left) = self.until_larger_cache {
            self.until_larger_cache = left.checked_sub(requests.len());
            if self.until_larger_cache.is_none() {
                self.places = place_cache();
            }
        }
        for (index, request) in requests.iter_mut().enumerate() {
            request.answer =
                self.places.get(thread(request), self.key(request.frame, request.is_sampled), || {
                    missed.push(index);
                    ByRole { sampled: AWAITED, in_chain: index as u32 }
                });
        }
        let unknown = missed.iter().map(|&index| (thread(&requests[index]), requests[index].frame));
        resolver.locate_all(unknown, self.wants_symbols, &mut located);
        let likely = || {
            missed.iter().zip(&located).map(|(&index, located)| {
                let Request { frame, is_sampled, .. } = requests[index];
                self.functions(frame, located).get(is_sampled)
            })
        };
        if self.wants_symbols {
            likely().for_each(|frame| self.all.prefetch_slot(&frame));
            likely().for_each(|frame| self.all.prefetch_value(&frame));
        }
        for (&index, located) in missed.iter().zip(&located) {
            let request = &mut requests[index];
            request.answer = self.resolve(resolver, request.frame, request.is_sampled, located);
            self.places.set(thread(request), self.key(request.frame, request.is_sampled), request.answer);
        }
        for index in 0..requests.len() {
            if let ByRole { sampled: AWAITED, in_chain: first } = requests[index].answer {
                requests[index].answer = requests[first as usize].answer;
            }
        }
        (self.missed, self.located) = (missed, located);
    }
}

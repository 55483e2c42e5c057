//! The driver for several recordings in one time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ferf_recording::Error;

use crate::merge::{Batch, Merger};
use crate::print::format;
use crate::run::Sweeper;
use crate::threads::ThreadCache;
use crate::{Print, Session, Stopped};

struct Stream<'a, P> {
    session: &'a mut Session,
    worker: &'a mut P,
    merger: Merger,
    batch: Batch,
    /// Into the batch's picks.
    next: usize,
    threads: ThreadCache,
    sweeper: Sweeper,
}

impl<P: Print> Stream<'_, P> {
    /// The time of the next record, if there is one.
    fn peek(&mut self) -> Result<Option<u64>, Error> {
        while self.next == self.batch.picks.len() {
            let session = &mut *self.session;
            self.batch.retire(&mut self.sweeper, session.counted_progress());
            self.merger.add(session.due_runs());
            self.next = 0;
            if self.merger.fill(&mut self.batch, session.horizon(), &session.recording.metadata) {
                continue;
            } else if session.ended {
                return Ok(None);
            }
            session.advance()?;
            self.threads = ThreadCache::new();
        }
        Ok(Some(self.session.scene().shifted(self.batch.picks[self.next].time)))
    }
}

/// Gives each session's records to its worker, all in one time order and on this thread. The sessions must have
/// been started with [`crate::Options::ordered`].
pub fn interleave<P: Print, E>(
    sessions: &mut [Session],
    workers: &mut [P],
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), Stopped<E>> {
    const BLOCK: usize = 256 << 10;
    let (mut streams, mut heap, mut text) = (Vec::new(), BinaryHeap::new(), Vec::new());
    for (session, worker) in sessions.iter_mut().zip(workers) {
        let (merger, threads) = (Merger::new(worker.wants_stored_order()), ThreadCache::new());
        let (batch, sweeper) = Default::default();
        let mut stream = Stream { session, worker, merger, batch, next: 0, threads, sweeper };
        heap.extend(stream.peek().map_err(Stopped::Input)?.map(|time| Reverse((time, streams.len()))));
        streams.push(stream);
    }
    while let Some(Reverse((_, number))) = heap.pop() {
        let stream = &mut streams[number];
        let Stream { session, worker, batch, next, threads, .. } = stream;
        let picks = &batch.picks[*next..=*next];
        let formatted = format(&batch.runs, picks, &session.scene(), threads, *worker, &mut text);
        *next += 1;
        let following = formatted.and_then(|()| stream.peek());
        if text.len() >= BLOCK || !matches!(following, Ok(Some(_))) {
            write(&text).map_err(Stopped::Output)?;
            text.clear();
        }
        heap.extend(following.map_err(Stopped::Input)?.map(|time| Reverse((time, number))));
    }
    Ok(())
}

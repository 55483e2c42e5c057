//! The driver for several recordings in one time order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ferf_recording::Error;

use crate::merge::{Batch, Merger};
use crate::print::format;
use crate::run::Sweeper;
use crate::threads::ThreadCache;
use crate::{Print, Session, Stopped};

/// A session's records in time order, one at a time.
pub struct Stream {
    merger: Merger,
    batch: Batch,
    /// Into the batch's picks.
    next: usize,
    threads: ThreadCache,
    sweeper: Sweeper,
}

impl Stream {
    pub fn new(worker: &impl Print) -> Stream {
        let (merger, (batch, sweeper)) = (Merger::new(worker.wants_stored_order()), Default::default());
        Stream { merger, batch, next: 0, threads: ThreadCache::new(), sweeper }
    }

    /// The time of the next record, if there is one.
    pub fn peek(&mut self, session: &mut Session) -> Result<Option<u64>, Error> {
        while self.next == self.batch.picks.len() {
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
        Ok(Some(session.scene().shifted(self.batch.picks[self.next].time)))
    }

    /// Hands over the record that [`Self::peek`] has found.
    pub fn give(
        &mut self,
        session: &Session,
        worker: &mut impl Print,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        self.next += 1;
        let picks = &self.batch.picks[self.next - 1..self.next];
        format(&self.batch.runs, picks, &session.scene(), &mut self.threads, worker, out)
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
    let mut streams: Vec<Stream> = workers.iter().map(Stream::new).collect();
    let (mut heap, mut text) = (BinaryHeap::new(), Vec::new());
    for (number, (stream, session)) in streams.iter_mut().zip(&mut *sessions).enumerate() {
        heap.extend(stream.peek(session).map_err(Stopped::Input)?.map(|time| Reverse((time, number))));
    }
    while let Some(Reverse((_, number))) = heap.pop() {
        let (stream, session) = (&mut streams[number], &mut sessions[number]);
        let following =
            stream.give(session, &mut workers[number], &mut text).and_then(|()| stream.peek(session));
        if text.len() >= BLOCK || !matches!(following, Ok(Some(_))) {
            write(&text).map_err(Stopped::Output)?;
            text.clear();
        }
        heap.extend(following.map_err(Stopped::Input)?.map(|time| Reverse((time, number))));
    }
    Ok(())
}

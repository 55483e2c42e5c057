//! The driver in time order, for a caller that asks for one record at a time.

use ferf_recording::Error;

use super::batch::{Batch, Batcher};
use super::consumer::Consumer;
use super::threads::ThreadCache;
use crate::Session;
use crate::run::Sweeper;

/// A `Stream` is a place in a session's records. The session must have been started with [`crate::Options::ordered`].
pub struct Stream {
    batcher: Batcher,
    batch: Batch,
    /// It indexes the batch's picks.
    next: usize,
    threads: ThreadCache,
    sweeper: Sweeper,
}

impl Stream {
    pub fn new(consumer: &impl Consumer) -> Stream {
        let (batch, sweeper) = Default::default();
        Stream { batcher: Batcher::new(consumer), batch, next: 0, threads: ThreadCache::new(), sweeper }
    }

    /// Returns the time of the next record, if there is one.
    pub fn peek(&mut self, session: &mut Session) -> Result<Option<u64>, Error> {
        while self.next == self.batch.picks.len() {
            self.batch.take_finished().for_each(|run| self.sweeper.passed(&run, session.counted_progress()));
            self.batcher.add(session.due_runs());
            self.next = 0;
            if self.batcher.fill(&mut self.batch, session.horizon(), &session.recording.metadata) {
                continue;
            } else if session.ended {
                return Ok(None);
            }
            session.advance()?;
            self.threads = ThreadCache::new();
        }
        Ok(Some(session.resolver().shifted(self.batch.picks[self.next].time)))
    }

    /// Hands over the record that [`Self::peek`] has found.
    pub fn give(&mut self, session: &Session, consumer: &mut impl Consumer) -> Result<(), Error> {
        self.next += 1;
        let picks = &self.batch.picks[self.next - 1..self.next];
        self.batch.deliver(picks, &session.resolver(), &mut self.threads, consumer)
    }
}

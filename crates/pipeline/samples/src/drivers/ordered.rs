//! The driver in time order.
//!
//! Each consumer takes the next batch from the merger, works through it, and hands in the result. Whichever thread hands
//! in the result whose turn it is commits it, and those that have waited for it. So merging, resolving and writing all
//! overlap, and a slow batch holds up no other consumer.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use ferf_recording::Error;

use super::batch::{Batch, Batcher};
use super::consumer::{Consumer, Stopped};
use super::threads::ThreadCache;
use crate::run::{Progress, Run, Sweeper};
use crate::{Resolver, Session};

/// `Done` is what a consumer has made of one batch.
struct Done<T> {
    result: T,
    delivered: Result<(), Error>,
    finished_runs: Vec<Arc<Run>>,
}

struct Committer<F> {
    commit: F,
    sweeper: Sweeper,
}

struct Queue<T, F, E> {
    /// The key is a batch's number.
    waiting: BTreeMap<u64, Done<T>>,
    /// It is the number of the batch to commit next.
    turn: u64,
    /// It is `None` while a thread is committing.
    committer: Option<Committer<F>>,
    stopped: Option<Stopped<E>>,
}

struct Shared<'a, T, F, E> {
    resolver: Resolver<'a>,
    horizon: u64,
    progress: Option<&'a Progress>,
    batcher: &'a Mutex<Batcher>,
    queue: &'a Mutex<Queue<T, F, E>>,
    /// Consumers pause while so many results wait, which bounds the memory that those take.
    max_waiting: usize,
    has_room: Condvar,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    /// Gives every record to one of `consumers`, in batches that follow each other in time. A lone consumer sees them
    /// all. The session must have been started with [`crate::Options::ordered`].
    ///
    /// After each batch, `take` gets the result out of its consumer. `commit` gets those one at a time and in the batches'
    /// order. A commit that fails is the last, and a lone consumer then gets no further record.
    pub fn in_order<C: Consumer, T: Send, E: Send>(
        &mut self,
        consumers: &mut [C],
        take: impl Fn(&mut C) -> T + Sync,
        commit: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), Stopped<E>> {
        let batcher = Mutex::new(Batcher::new(&consumers[0]));
        let committer = Some(Committer { commit, sweeper: Sweeper::default() });
        let queue = Mutex::new(Queue { waiting: BTreeMap::new(), turn: 0, committer, stopped: None });
        loop {
            lock(&batcher).add(self.due_runs());
            let shared = &Shared {
                resolver: self.resolver(),
                horizon: self.horizon(),
                progress: self.counted_progress(),
                batcher: &batcher,
                queue: &queue,
                max_waiting: consumers.len(),
                has_room: Condvar::new(),
            };
            shared.work(&mut consumers[0], &take, C::needs_history);
            if let Some(stopped) = lock(&queue).stopped.take() {
                return Err(stopped);
            }
            // Consumers can wait for each other, so each needs a thread of its own rather than a pool's.
            std::thread::scope(|scope| {
                let (own, others) = consumers.split_at_mut(1);
                for consumer in others {
                    scope.spawn(|| shared.work(consumer, &take, |consumer| !consumer.needs_history()));
                }
                shared.work(&mut own[0], &take, |_| true);
            });
            if let Some(stopped) = lock(&queue).stopped.take() {
                return Err(stopped);
            }
            if self.ended {
                return Ok(());
            }
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

impl<T, F: FnMut(T) -> Result<(), E>, E> Shared<'_, T, F, E> {
    fn work<C: Consumer>(&self, consumer: &mut C, take: impl Fn(&mut C) -> T, goes_on: impl Fn(&C) -> bool) {
        let (mut batch, mut threads) = (Batch::default(), ThreadCache::new());
        while goes_on(consumer) && lock(self.batcher).fill(&mut batch, self.horizon, self.resolver.metadata) {
            let delivered = batch.deliver(&batch.picks, &self.resolver, &mut threads, consumer);
            let done =
                Done { result: take(consumer), delivered, finished_runs: batch.take_finished().collect() };
            if !self.hand_in(batch.number, done) {
                return;
            }
        }
    }

    /// Commits what is due, and waits until there is room for another result. Returns whether the work goes on.
    fn hand_in(&self, batch: u64, done: Done<T>) -> bool {
        let mut queue = lock(self.queue);
        queue.waiting.insert(batch, done);
        while queue.stopped.is_none()
            && let Queue { waiting, turn, committer: idle @ Some(_), .. } = &mut *queue
            && let Some(done) = waiting.remove(turn)
            && let Some(mut committer) = idle.take()
        {
            drop(queue);
            self.has_room.notify_one();
            let committed = (committer.commit)(done.result).map_err(Stopped::Output);
            done.finished_runs.iter().for_each(|run| committer.sweeper.passed(run, self.progress));
            queue = lock(self.queue);
            queue.stopped = committed.and(done.delivered.map_err(Stopped::Input)).err();
            (queue.turn, queue.committer) = (queue.turn + 1, Some(committer));
        }
        let is_full =
            |queue: &mut Queue<T, F, E>| queue.waiting.len() >= self.max_waiting && queue.stopped.is_none();
        let goes_on = self
            .has_room
            .wait_while(queue, is_full)
            .unwrap_or_else(PoisonError::into_inner)
            .stopped
            .is_none();
        // Room, or the end, is news for the next thread that waits too.
        self.has_room.notify_one();
        goes_on
    }
}

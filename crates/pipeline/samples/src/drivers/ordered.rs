//! The driver in time order.
//!
//! Each consumer takes the next batch from the merger, works through it, and commits the result when its turn comes.
//! So merging, resolving and writing all overlap, with no thread that only waits.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::batch::{Batch, Batcher};
use super::consumer::{Consumer, Stopped};
use super::threads::ThreadCache;
use crate::run::{Progress, Sweeper};
use crate::{Resolver, Session};

struct Commits<F, E> {
    commit: F,
    /// It is the number of the batch to commit next.
    turn: u64,
    sweeper: Sweeper,
    stopped: Option<Stopped<E>>,
}

struct Shared<'a, F, E> {
    resolver: Resolver<'a>,
    horizon: u64,
    progress: Option<&'a Progress>,
    batcher: &'a Mutex<Batcher>,
    commits: &'a Mutex<Commits<F, E>>,
    /// No more batches are under way than there are consumers, so each waits on its own of these.
    turns: &'a [Condvar],
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Session {
    /// Gives every record to one of `consumers`, in batches that follow each other in time. A lone consumer sees them
    /// all. The session must have been started with [`crate::Options::ordered`].
    ///
    /// After each batch, `commit` is called with the consumer that took it. Those calls come one at a time and in the
    /// batches' order, and one that fails ends the work. Its consumer then gets no further record.
    pub fn in_order<C: Consumer, E: Send>(
        &mut self,
        consumers: &mut [C],
        commit: impl FnMut(&mut C) -> Result<(), E> + Send,
    ) -> Result<(), Stopped<E>> {
        let batcher = Mutex::new(Batcher::new(&consumers[0]));
        let commits = Mutex::new(Commits { commit, turn: 0, sweeper: Sweeper::default(), stopped: None });
        let turns = Vec::from_iter(consumers.iter().map(|_| Condvar::new()));
        loop {
            lock(&batcher).add(self.due_runs());
            let shared = &Shared {
                resolver: self.resolver(),
                horizon: self.horizon(),
                progress: self.counted_progress(),
                batcher: &batcher,
                commits: &commits,
                turns: &turns,
            };
            shared.work(&mut consumers[0], C::needs_history);
            if let Some(stopped) = lock(&commits).stopped.take() {
                return Err(stopped);
            }
            // Consumers wait for each other's turns, so each needs a thread of its own rather than a pool's.
            std::thread::scope(|scope| {
                let (own, others) = consumers.split_at_mut(1);
                for consumer in others {
                    scope.spawn(|| shared.work(consumer, |consumer| !consumer.needs_history()));
                }
                shared.work(&mut own[0], |_| true);
            });
            if let Some(stopped) = lock(&commits).stopped.take() {
                return Err(stopped);
            }
            if self.ended {
                return Ok(());
            }
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

impl<F, E> Shared<'_, F, E> {
    fn turn_of(&self, batch: u64) -> &Condvar {
        &self.turns[(batch % self.turns.len() as u64) as usize]
    }

    fn work<C: Consumer>(&self, consumer: &mut C, goes_on: impl Fn(&C) -> bool)
    where
        F: FnMut(&mut C) -> Result<(), E>,
    {
        let (mut batch, mut threads) = (Batch::default(), ThreadCache::new());
        while goes_on(consumer) && lock(self.batcher).fill(&mut batch, self.horizon, self.resolver.metadata) {
            let delivered = batch.deliver(&batch.picks, &self.resolver, &mut threads, consumer);
            let waiting =
                |commits: &mut Commits<F, E>| commits.turn != batch.number && commits.stopped.is_none();
            let mut commits = self
                .turn_of(batch.number)
                .wait_while(lock(self.commits), waiting)
                .unwrap_or_else(PoisonError::into_inner);
            if commits.stopped.is_some() {
                return;
            }
            commits.stopped = (commits.commit)(consumer)
                .map_err(Stopped::Output)
                .and(delivered.map_err(Stopped::Input))
                .err();
            commits.turn += 1;
            batch.retire(&mut commits.sweeper, self.progress);
            let has_failed = commits.stopped.is_some();
            drop(commits);
            if has_failed {
                return self.turns.iter().for_each(Condvar::notify_all);
            }
            self.turn_of(batch.number + 1).notify_all();
        }
    }
}

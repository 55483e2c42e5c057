//! The driver for work in which each record depends on those before it.
//!
//! One worker sees everything. Merging the runs, which also brings their pages in, goes on beside it.

use std::sync::atomic::Ordering;
use std::sync::mpsc;

use crate::merge::{Batch, Merger};
use crate::print::format;
use crate::run::Sweeper;
use crate::threads::ThreadCache;
use crate::{Print, Session, Stopped};

/// The threads pass this many batches at a time, because waking each other costs as much as a batch.
const BUNDLE: usize = 8;

impl Session {
    /// Gives every record to `worker` in time order, and its text to `write`. The session must have been started
    /// with [`crate::Options::ordered`].
    pub fn follow<E>(
        &mut self,
        worker: &mut impl Print,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), Stopped<E>> {
        let (mut merger, mut sweeper) = (Merger::new(false), Sweeper::default());
        loop {
            if self.ended || self.recording.is_sequential() {
                merger.add(&mut self.index.runs);
            }
            let (scene, horizon) = (self.scene(), self.horizon());
            let progress = (!self.copied).then_some(&*self.progress);
            std::thread::scope(|scope| {
                let ((fill, filled), (hand_back, used)) =
                    (mpsc::sync_channel(2), mpsc::channel::<Vec<Batch>>());
                let (merger, sweeper) = (&mut merger, &mut sweeper);
                scope.spawn(move || {
                    loop {
                        let mut bundle = used.try_recv().unwrap_or_default();
                        for run in
                            bundle.iter().flat_map(|batch| batch.finished.iter().map(|&run| &batch.runs[run]))
                        {
                            sweeper.passed(run);
                            progress.inspect(|progress| {
                                _ = progress.done.fetch_add(run.range.len() as u64, Ordering::Relaxed)
                            });
                        }
                        bundle.resize_with(BUNDLE, Batch::default);
                        bundle.retain_mut(|batch| merger.fill(batch, horizon, scene.metadata));
                        if bundle.is_empty() || fill.send(bundle).is_err() {
                            break;
                        }
                    }
                });
                let (mut threads, mut text) = (ThreadCache::new(), Vec::new());
                for bundle in filled {
                    text.clear();
                    let formatted = bundle
                        .iter()
                        .try_for_each(|batch| format(batch, &scene, &mut threads, worker, &mut text));
                    write(&text).map_err(Stopped::Output).and(formatted.map_err(Stopped::Input))?;
                    // The merger may have finished.
                    let _ = hand_back.send(bundle);
                }
                Ok(())
            })?;
            if self.ended {
                return Ok(());
            }
            self.advance().map_err(Stopped::Input)?;
        }
    }
}

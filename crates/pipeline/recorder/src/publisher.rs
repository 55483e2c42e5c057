//! Giving each file of `--switch-output` its names and then its dated name, while the recorder goes on with the next.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use ferf_output::{Finished, Retention};

use crate::names::{self, Sources};
use crate::waker::Waker;

/// With more files than this waiting, the recorder waits too.
const MAX_WAITING: usize = 8;

pub(crate) struct Published {
    pub name: io::Result<PathBuf>,
    /// It says why the file has no names of its own, if it was to have them.
    pub naming: io::Result<()>,
}

pub(crate) struct Publisher {
    /// It is `None` once the last file has been given.
    waiting: Option<SyncSender<(Finished, Option<Sources>)>>,
    published: Receiver<Published>,
    /// It is readable when `published` has news.
    waker: Arc<Waker>,
}

impl Publisher {
    /// `keep` is how many of the newest files to keep.
    pub fn start(keep: Option<usize>) -> io::Result<Publisher> {
        let (waiting, files) = mpsc::sync_channel::<(Finished, Option<Sources>)>(MAX_WAITING);
        let waker = Arc::new(Waker::new()?);
        let ((results, published), button) = (mpsc::channel(), waker.clone());
        std::thread::Builder::new().spawn(move || {
            let mut retention = Retention::default();
            for (file, sources) in files {
                let naming =
                    sources.map_or(Ok(()), |sources| names::store(file.file(), file.path(), sources).1);
                let name = file.publish().inspect(|name| retention.add(name, keep));
                let _ = results.send(Published { name, naming });
                button.ring();
            }
        })?;
        Ok(Publisher { waiting: Some(waiting), published, waker })
    }

    pub fn add(&self, file: Finished, sources: Option<Sources>) {
        if let Some(waiting) = &self.waiting {
            // The thread ends only once this has been closed.
            let _ = waiting.send((file, sources));
        }
    }

    /// Says that no file will follow.
    pub fn close(&mut self) {
        self.waiting = None;
    }

    /// Returns the files that have been published since the last call. After [`Self::close`], it waits for all of them.
    pub fn take(&self) -> Vec<Published> {
        self.waker.clear();
        if self.waiting.is_some() {
            self.published.try_iter().collect()
        } else {
            self.published.iter().collect()
        }
    }
}

impl AsFd for Publisher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.waker.as_fd()
    }
}

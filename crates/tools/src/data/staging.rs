//! A hidden directory for results until they are whole, which goes away however ferf ends, short of `kill -9`.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ferf_capture::{Signals, die_by};
use rustix::event::{PollFd, PollFlags, poll};
use tempfile::TempDir;

pub struct Staging {
    pub path: PathBuf,
    /// Whoever has the lock can count on the directory.
    directory: Arc<Mutex<Option<TempDir>>>,
}

impl Staging {
    /// With `piped`, the first Ctrl-C is left to the recorder that feeds the pipe, so that what it has recorded
    /// gets through.
    pub fn within(parent: &Path, mut piped: bool) -> io::Result<Staging> {
        let signals = Signals::hold()?;
        let mut builder = tempfile::Builder::new();
        // What is in it gets its mode only when it leaves.
        builder.prefix(".ferf").permissions(Permissions::from_mode(0o700));
        // The error would otherwise name the temporary directory.
        let made = builder.tempdir_in(parent).map_err(|error| error.kind())?;
        let staging = Staging { path: made.path().into(), directory: Arc::new(Mutex::new(Some(made))) };
        let directory = staging.directory.clone();
        std::thread::spawn(move || {
            loop {
                _ = poll(&mut [PollFd::new(&signals, PollFlags::IN)], None);
                match signals.take_with_origin() {
                    Some((libc::SIGINT, true)) if std::mem::take(&mut piped) => {}
                    Some((signal, _)) if Signals::asks_to_end(signal) => {
                        let mut kept = directory.lock().unwrap_or_else(PoisonError::into_inner);
                        // A writer can add a file while the others are being removed.
                        if let Some(path) = kept.take().map(TempDir::keep) {
                            _ = (0..10).find(|_| std::fs::remove_dir_all(&path).is_ok());
                        }
                        die_by(signal);
                    }
                    _ => {}
                }
            }
        });
        Ok(staging)
    }

    /// Puts off the end that a signal asks for.
    pub fn undisturbed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _kept = self.directory.lock();
        work()
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.directory.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

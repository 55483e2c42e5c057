//! Ending a recording from another thread.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use crate::waker::Waker;

/// Put a clone into [`crate::Options::stop`], and keep one for the thread that is to end the recording.
#[derive(Clone)]
pub struct StopHandle(Arc<Waker>);

impl StopHandle {
    pub fn new() -> io::Result<StopHandle> {
        Ok(StopHandle(Arc::new(Waker::new()?)))
    }

    /// Does what Ctrl-C does: the recorder finishes its file and asks the workload to end, or else stops waiting for
    /// a workload that it has asked already. The recording ends as [`crate::End::Stopped`].
    pub fn stop(&self) {
        self.0.ring();
    }

    /// Returns whether a stop was asked for since the last call.
    pub(crate) fn take(&self) -> bool {
        self.0.clear()
    }

    pub(crate) fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_from_another_thread_is_kept_until_it_is_taken_once() {
        let handle = StopHandle::new().unwrap();
        assert!(!handle.take());
        let clone = handle.clone();
        std::thread::spawn(move || clone.stop()).join().unwrap();
        assert_eq!([handle.take(), handle.take()], [true, false]);
    }
}

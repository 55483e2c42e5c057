//! A thread that waits for the events at which a new file is to start.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use ferf_abi::Kind;
use ferf_abi::attr::flag;
use ferf_capture::{Capture, Request, RingRecords, Target, Tasks};
use ferf_events::EventSet;
use ferf_machine::Machine;

use crate::waker::Waker;
use crate::{Error, refused};

pub(crate) struct Trigger {
    fired: Arc<Waker>,
    stop: Arc<Waker>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Trigger {
    pub fn start(mut set: EventSet, target: &Target, machine: &Machine) -> Result<Trigger, Error> {
        let awaits_exec = matches!(target.tasks, Tasks::Workload(_));
        for attr in set.events.iter_mut().map(|event| &mut event.attr) {
            (attr.sample_period, attr.wakeup) = (1, 1);
            attr.set(flag::INHERIT, target.tasks != Tasks::All);
            attr.set(flag::DISABLED | flag::ENABLE_ON_EXEC, awaits_exec);
        }
        let ring_size = 2 * rustix::param::page_size();
        let request =
            Request { set, target: target.clone(), ring_size, per_thread: false, aux: Default::default() };
        let mut capture = Capture::open(request, machine)?;
        let (fired, stop) =
            (Arc::new(Waker::new().map_err(failed)?), Arc::new(Waker::new().map_err(failed)?));
        let (own_fired, own_stop) = (fired.clone(), stop.clone());
        let watch = move || {
            let mut rings = Vec::new();
            while !own_stop.clear() {
                capture.wait(&[own_stop.as_fd()], Duration::from_secs(3600))?;
                capture.drain(true, &mut rings, &mut ())?;
                if rings.iter().flat_map(RingRecords::iter).any(|record| record.kind == Kind::SAMPLE) {
                    own_fired.ring();
                }
            }
            Ok(())
        };
        Ok(Trigger { fired, stop, thread: Some(std::thread::Builder::new().spawn(watch).map_err(failed)?) })
    }

    /// Returns whether an event has happened since the last call, or why the events can no longer be watched.
    pub fn take(&mut self) -> Result<bool, Error> {
        if let Some(Ok(Err(cause))) = self.thread.take_if(|thread| thread.is_finished()).map(JoinHandle::join)
        {
            return Err(failed(cause));
        }
        Ok(self.fired.clear())
    }
}

fn failed(cause: io::Error) -> Error {
    refused(format!("cannot wait for --switch-output-event: {cause}"), "raise `ulimit -n` and `ulimit -u`")
}

impl AsFd for Trigger {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fired.as_fd()
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        self.stop.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

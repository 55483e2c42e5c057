//! Instances that live only as long as the command that made them.
//!
//! One is named `ferf_PID_N`, and its owner holds a lock on its directory. The kernel drops the lock however the owner
//! ends, so an instance of such a name without one is a leftover. Making one and locking it are two steps, which the
//! lock on `instances` turns into one.

use std::fs::TryLockError;
use std::time::{Duration, SystemTime};

use ferf_diagnostic::{Sink, diagnostic};
use rustix::fs::{AtFlags, Mode};
use rustix::io::Errno;

use crate::directory::Directory;
use crate::{Result, journal};

const PAUSE: Duration = Duration::from_millis(10);

/// The name of an instance that holds a journal ends so.
pub(crate) const JOURNAL: &str = "_settings";

pub(crate) fn is_temporary(name: &str) -> bool {
    let numbers = name.strip_suffix(JOURNAL).unwrap_or(name).strip_prefix("ferf_");
    let numbers = numbers.and_then(|numbers| numbers.split_once('_'));
    numbers.is_some_and(|(pid, number)| pid.parse::<u32>().is_ok() && number.parse::<u64>().is_ok())
}

/// A `TracefsLock` is the right to make instances and to change shared settings, which one command has at a time.
pub(crate) struct TracefsLock<'a> {
    top: &'a Directory,
    _lock: Directory,
}

impl<'a> TracefsLock<'a> {
    /// Waits for the lock, and then undoes what killed commands have left.
    pub fn take(top: &'a Directory, sink: &dyn Sink) -> Result<TracefsLock<'a>> {
        let (lock, mut pauses) = (top.child("instances")?, 0..3000);
        while let Err(error) = lock.file.try_lock() {
            if !matches!(error, TryLockError::WouldBlock) || pauses.next().is_none() {
                return Err(diagnostic!("cannot lock `instances` in tracefs: {error}")
                    .fix("wait for the program that `lslocks` shows to hold it"));
            }
            std::thread::sleep(PAUSE);
        }
        let mut names = top.names("instances");
        names.retain(|name| is_temporary(name));
        // Without its filters a tracer would follow every call, so it must stop before they are put back.
        names.sort_by_key(|name| name.ends_with(JOURNAL));
        for name in names {
            let Ok(leftover) = Instance::locked(top, &name) else { continue };
            let restored = match name.ends_with(JOURNAL) {
                true => {
                    journal::read(&leftover.directory).and_then(|saved| journal::restore(top, &saved, sink))
                }
                false => Ok(()),
            };
            match restored.and_then(|()| leftover.remove(top)) {
                Ok(()) => sink.note(format!("cleaned up after an `ftrace` that was killed: {name}")),
                Err(problem) => sink.warn(problem),
            }
        }
        Ok(TracefsLock { top, _lock: lock })
    }

    pub fn make(&self, suffix: &str) -> Result<Instance> {
        // A process id alone can be in use in another namespace.
        let number = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let name = format!("ferf_{}_{number}{suffix}", std::process::id());
        let path = format!("instances/{name}");
        rustix::fs::mkdirat(&self.top.file, &path, Mode::RWXU)
            .map_err(|error| self.top.failure("make", &path, error))?;
        Instance::locked(self.top, &name)
    }
}

pub(crate) struct Instance {
    pub directory: Directory,
}

impl Instance {
    fn locked(top: &Directory, name: &str) -> Result<Instance> {
        let directory = top.child(&format!("instances/{name}"))?;
        directory.file.try_lock().map_err(|error| directory.failure("lock", "", error))?;
        Ok(Instance { directory })
    }

    /// The kernel stops its tracer too. If that fails, the instance is a leftover for the next run.
    pub fn remove(self, top: &Directory) -> Result<()> {
        let (path, mut pauses) = (self.directory.path.trim_end_matches('/'), 0..100);
        loop {
            match rustix::fs::unlinkat(&top.file, path, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT | Errno::NODEV) => return Ok(()),
                // Another command may be looking at one of its files.
                Err(Errno::BUSY) if pauses.next().is_some() => std::thread::sleep(PAUSE),
                Err(error) => {
                    let _ = self.directory.set("tracing_on", &["0"]);
                    let _ = self.directory.set("current_tracer", &["nop"]);
                    return Err(top.failure("remove", path, error));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_ferfs_own_form_can_be_leftovers() {
        assert!(["ferf_1_2", "ferf_1_2_settings"].into_iter().all(is_temporary));
        assert!(!["ferf", "ferf_1", "ferf_my_test", "ferf_1_2_x", "rasdaemon"].into_iter().any(is_temporary));
    }
}

//! Monitoring groups that live only as long as the command that made them.
//!
//! One is named `ferf_PID_N`, and its owner holds a lock on its directory. The kernel drops the lock however the
//! owner ends, so a group of such a name without one is a leftover. Making one and locking it are two steps, which
//! the lock on the root, that all users of resctrl are asked to take, turns into one.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ferf_diagnostic::{Diagnostic, diagnostic};
use rustix::io::Errno;

pub(super) fn directories(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut all: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    all.sort();
    all
}

/// Every task is in exactly one of these, of which the root is the first.
pub(super) fn control_groups(root: &Path) -> Vec<PathBuf> {
    let others = directories(root).into_iter().filter(|path| path.join("mon_data").is_dir());
    [root.to_owned()].into_iter().chain(others).collect()
}

pub(super) fn monitoring_groups(control: &Path) -> Vec<PathBuf> {
    directories(&control.join("mon_groups"))
}

pub(super) fn tasks(group: &Path) -> BTreeSet<i32> {
    fs::read_to_string(group.join("tasks"))
        .unwrap_or_default()
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect()
}

fn locked(directory: &Path) -> Result<File, TryLockError> {
    let file = File::open(directory).map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

fn is_temporary(group: &Path) -> bool {
    let parts = group.file_name().and_then(|name| name.to_str()?.strip_prefix("ferf_")?.split_once('_'));
    parts.is_some_and(|(pid, number)| pid.parse::<u32>().is_ok() && number.parse::<u64>().is_ok())
}

/// A `Turn` is the lock on the whole file system.
pub(super) struct Turn<'a> {
    root: &'a Path,
    _lock: File,
}

impl<'a> Turn<'a> {
    /// Waits for up to `patience`, and then removes the groups of commands that were killed.
    pub fn take(root: &'a Path, patience: Duration) -> Result<Turn<'a>, Diagnostic> {
        const PAUSE: Duration = Duration::from_millis(10);
        let mut pauses = 0..patience.as_millis() / PAUSE.as_millis();
        let lock = loop {
            match locked(root) {
                Ok(lock) => break lock,
                Err(TryLockError::WouldBlock) if pauses.next().is_some() => std::thread::sleep(PAUSE),
                Err(error) => {
                    return Err(Diagnostic::new(
                        format!("cannot lock {}: {error}", root.display()),
                        "wait for the program that `lslocks` shows to hold it",
                    ));
                }
            }
        };
        for group in control_groups(root).iter().flat_map(|control| monitoring_groups(control)) {
            if is_temporary(&group) && locked(&group).is_ok() {
                let _ = fs::remove_dir(group);
            }
        }
        Ok(Turn { root, _lock: lock })
    }

    /// The kernel keeps the reason for its last refusal.
    pub fn failure(&self, what: &str, error: &io::Error) -> Diagnostic {
        let fix = match Errno::from_io_error(error) {
            Some(Errno::NOSPC) => {
                "remove a group that is no longer used: the CPU has only `info/L3_MON/num_rmids` of them"
            }
            Some(Errno::BUSY) => {
                "try again in some seconds, when the cache has dropped the lines of removed groups"
            }
            Some(Errno::PERM | Errno::ACCESS | Errno::ROFS) => {
                "run as root, with resctrl mounted for writing"
            }
            _ => "try again, once nothing else changes the groups",
        };
        let status = fs::read_to_string(self.root.join("info/last_cmd_status")).unwrap_or_default();
        let status = Some(status.trim()).filter(|status| !["", "ok"].contains(status));
        Diagnostic {
            seen: status.map_or(String::new(), |status| format!("info/last_cmd_status says `{status}`")),
            ..diagnostic!("cannot {what}").because(error).fix(fix)
        }
    }

    pub fn make(&self, control: &Path) -> Result<Group, Diagnostic> {
        // A process id alone can be in use in another namespace.
        let number = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        let path = control.join(format!("mon_groups/ferf_{}_{number}", std::process::id()));
        let failed =
            |error| self.failure(&format!("make a monitoring group in {}", control.display()), &error);
        fs::create_dir(&path).map_err(failed)?;
        let mut group = Group { path, lock: None };
        group.lock = Some(locked(&group.path).map_err(|error| failed(error.into()))?);
        Ok(group)
    }
}

pub(super) struct Group {
    pub path: PathBuf,
    lock: Option<File>,
}

impl Group {
    /// Returns whether the thread was still there. What it starts from now on is in the group too.
    pub fn add(&self, tid: i32) -> io::Result<bool> {
        let mut file = File::options().append(true).open(self.path.join("tasks"))?;
        match file.write_all(format!("{tid}\n").as_bytes()) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => Ok(false),
            written => written.map(|()| true),
        }
    }
}

impl Drop for Group {
    /// Its tasks go back to their control group.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.path);
    }
}

//! The daemon's directory: its lock, its socket and its sessions' directories.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FlockOperation, Mode};
use rustix::process::{Flock, FlockType, getegid, geteuid, umask};

use super::session::{PATIENCE, open_control};
use crate::shared::failure::{Describe, Result, failure};

const SESSION: &str = "session-";

/// Whoever can write the config file or the directory can make the daemon run and overwrite what they like.
pub fn check_private(path: &Path, status: &Metadata) -> Result<()> {
    let path = path.display();
    if ![0, geteuid().as_raw()].contains(&status.uid()) {
        Err(failure!("{path} belongs to user {}, who could command the daemon through it", status.uid())
            .fix("change its owner, or run the daemon as that user"))
    } else if status.mode() & 0o002 != 0 || status.mode() & 0o020 != 0 && status.gid() != getegid().as_raw() {
        Err(failure!("other users can write to {path}, and could command the daemon through it")
            .fix(format!("use one that is yours alone, or run `chmod go-w {path}`")))
    } else {
        Ok(())
    }
}

/// Opens a log, which keeps what earlier runs said.
pub fn open_output(directory: &Path) -> Result<File> {
    let path = directory.join("output");
    let opened =
        File::options().append(true).create(true).mode(0o644).custom_flags(libc::O_NOFOLLOW).open(&path);
    opened.describe(format!("cannot write {}", path.display()))
}

pub struct Base {
    pub path: PathBuf,
    directory: File,
}

/// `Absence` says why no daemon can be asked.
pub enum Absence {
    NotRunning,
    /// This process holds the lock as perf does, and speaks another protocol.
    Foreign(i32),
    Unreachable(io::Error),
}

fn holder(lock: &File) -> Option<i32> {
    let held = rustix::process::fcntl_getlk(lock, &Flock::from(FlockType::WriteLock)).ok()??;
    Some(held.pid.map_or(0, |pid| pid.as_raw_nonzero().get()))
}

impl Base {
    pub fn open(path: PathBuf) -> Result<Base> {
        match File::options().read(true).custom_flags(libc::O_DIRECTORY).open(&path) {
            Ok(directory) => Ok(Base { path, directory }),
            Err(cause) => Err(failure!("cannot open the daemon's base {}", path.display())
                .because(cause)
                .fix("make that directory, or name another with daemon.base or --base")),
        }
    }

    /// A socket's path can have only 107 bytes, and this one is short whatever the base is.
    fn socket(&self) -> String {
        format!("/proc/self/fd/{}/control", self.directory.as_raw_fd())
    }

    pub fn session(&self, name: &str) -> PathBuf {
        self.path.join(format!("{SESSION}{name}"))
    }

    /// Makes this process the only daemon here, until the file is closed or the process ends in any way.
    pub fn lock(&self) -> Result<File> {
        let path = self.path.join("lock");
        let cannot = format!("cannot lock {}", path.display());
        check_private(&self.path, &self.directory.metadata().describe(&cannot)?)?;
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let mut lock = options.open(&path).map_err(|cause| {
            failure!("{cannot}")
                .because(cause)
                .fix("run as the owner of the base, or name another with --base")
        })?;
        // perf's daemon takes only the second kind of lock, so the first shows clients that this one is ferf's.
        lock.lock_shared().describe(&cannot)?;
        if let Err(cause) = rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive) {
            let pid = holder(&lock).ok_or(cause).describe(&cannot)?;
            // Scripts read this as one line that starts so.
            let base = self.path.display();
            return Err(failure!(
                "failed: another perf daemon (pid {pid}) owns {base}; end it with `daemon stop`"
            )
            .verbatim());
        }
        lock.set_len(0).and_then(|()| write!(lock, "{}", std::process::id())).describe(&cannot)?;
        Ok(lock)
    }

    /// Only who may write to a socket can connect, and this one is its owner's alone from the start.
    pub fn listen(&self) -> Result<UnixListener> {
        self.remove_socket();
        let usual = umask(Mode::from_raw_mode(0o177));
        let bound = UnixListener::bind(self.socket());
        umask(usual);
        let listener = bound.and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
        listener.describe(format!("cannot make the socket {}/control", self.path.display()))
    }

    pub fn remove_socket(&self) {
        let _ = fs::remove_file(self.socket());
    }

    pub fn connect(&self) -> Result<UnixStream, Absence> {
        let absence = |cause: io::Error| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => Absence::NotRunning,
            _ => Absence::Unreachable(cause),
        };
        let lock = File::open(self.path.join("lock")).map_err(absence)?;
        match holder(&lock) {
            None => Err(Absence::NotRunning),
            Some(pid) if lock.try_lock().is_ok() => Err(Absence::Foreign(pid)),
            Some(_) => UnixStream::connect(self.socket()).map_err(absence),
        }
    }

    /// Returns the sessions whose recorders are alive, which shows in that they read their FIFOs.
    pub fn recording_sessions(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let names =
            entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_prefix(SESSION)?.to_owned()));
        let mut names: Vec<String> = names.filter(|name| open_control(&self.session(name)).is_ok()).collect();
        names.sort();
        names
    }

    /// Stops the recorders that have outlived a daemon, and returns their names. The caller holds the lock.
    pub fn stop_orphans(&self) -> Result<Vec<String>> {
        let (orphans, start) = (self.recording_sessions(), Instant::now());
        for name in &orphans {
            let _ = open_control(&self.session(name)).and_then(|mut control| control.write_all(b"stop\n"));
        }
        while let Some(name) = self.recording_sessions().first() {
            if start.elapsed() > PATIENCE {
                return Err(failure!("session '{name}' of an earlier daemon does not stop").fix(format!(
                    "end the process that `fuser {}/control` shows",
                    self.session(name).display()
                )));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(orphans)
    }
}

//! One session: a `record` process in a directory of its own.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};

use super::base::{check_private, open_output};
use super::config::Wanted;
use super::launch::Program;
use super::protocol::SessionState;
use crate::shared::failure::{Describe, Result, failure};

/// A recorder has this long to finish its file before it is killed.
pub const PATIENCE: Duration = Duration::from_secs(60);

const PING_TIME: Duration = Duration::from_secs(5);
const PING_PAUSE: Duration = Duration::from_millis(2);

fn open_fifo(path: PathBuf, write: bool) -> io::Result<File> {
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW;
    let file = File::options().read(!write).write(write).custom_flags(flags).open(path)?;
    if file.metadata()?.file_type().is_fifo() { Ok(file) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

/// It fails unless a recorder has the other end.
pub fn open_control(directory: &Path) -> io::Result<File> {
    open_fifo(directory.join("control"), true)
}

/// It leaves a child that has ended to be waited for.
fn is_alive(child: Pid) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    matches!(waitid(WaitId::Pid(child), options), Ok(None))
}

fn prepare(directory: &Path) -> Result<File> {
    let cannot = format!("cannot make the directory {}", directory.display());
    fs::DirBuilder::new().recursive(true).mode(0o755).create(directory).describe(&cannot)?;
    check_private(directory, &directory.metadata().describe(&cannot)?)?;
    for fifo in ["control", "ack"].map(|name| directory.join(name)) {
        let _ = fs::remove_file(&fifo);
        rustix::fs::mkfifoat(CWD, &fifo, Mode::RUSR | Mode::WUSR)
            .describe(format!("cannot make {}", fifo.display()))?;
    }
    open_output(directory)
}

pub struct Session {
    pub wanted: Wanted,
    directory: PathBuf,
    /// It holds the recorder until that has ended, and then says how.
    recorder: Result<Child, String>,
    started: Instant,
    /// It is the time to kill the recorder, once that has been asked to stop.
    deadline: Option<Instant>,
    has_answered: bool,
}

impl Session {
    pub fn start(program: &Program, wanted: Wanted, directory: PathBuf) -> Session {
        let recorder = prepare(&directory).and_then(|output| {
            let started = program.start_recorder(&wanted.run, &directory, output);
            started.map_err(|cause| failure!("cannot start its recorder").because(cause))
        });
        let recorder = recorder.map_err(|failure| failure.diagnostic.what);
        Session { wanted, directory, recorder, started: Instant::now(), deadline: None, has_answered: false }
    }

    pub fn is_running(&self) -> bool {
        self.recorder.is_ok()
    }

    pub fn is_stopping(&self) -> bool {
        self.deadline.is_some()
    }

    /// The id is this child's until it has been waited for, so no signal can reach another process.
    fn pid(&self) -> Option<Pid> {
        self.recorder.as_ref().ok().map(Pid::from_child)
    }

    pub fn stop(&mut self) {
        if self.deadline.is_none() {
            self.deadline = Some(Instant::now() + PATIENCE);
            if let Some(pid) = self.pid() {
                // One that has been suspended would not see the request.
                let _ = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
            }
        }
    }

    /// Returns how the recorder has ended, the first time that it is found so.
    pub fn check(&mut self) -> Option<String> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            let _ = kill_process_group(self.pid()?, Signal::KILL);
        }
        let status = self.recorder.as_mut().ok()?.try_wait().ok()??;
        let end = match status.signal() {
            Some(signal) => format!("killed (signal {signal})"),
            None => format!("exited, status={}", status.code().unwrap_or(0)),
        };
        self.recorder = Err(end.clone());
        Some(end)
    }

    /// Waits for `condition` while the recorder lives.
    fn wait_for(&self, deadline: Instant, mut condition: impl FnMut() -> bool) -> bool {
        while !condition() {
            if !self.pid().is_some_and(is_alive) || Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(PING_PAUSE);
        }
        true
    }

    pub fn ping(&mut self) -> bool {
        let (deadline, directory) = (Instant::now() + PING_TIME, self.directory.clone());
        let Ok(mut answers) = open_fifo(directory.join("ack"), false) else { return false };
        let mut has_answer = || answers.read(&mut [0; 64]).is_ok_and(|len| len > 0);
        // An answer that came too late for an earlier ping says nothing about now.
        while has_answer() {}
        let send = || open_control(&directory).and_then(|mut control| control.write_all(b"ping\n")).is_ok();
        let answered =
            !self.is_stopping() && self.wait_for(deadline, send) && self.wait_for(deadline, has_answer);
        self.has_answered |= answered;
        answered
    }

    /// The signal would end a recorder that has not got as far as catching it, which an answer rules out.
    pub fn signal(&mut self) -> bool {
        let is_ready = !self.is_stopping() && (self.has_answered || self.ping());
        is_ready && self.pid().is_some_and(|pid| kill_process(pid, Signal::USR2).is_ok())
    }

    pub fn state(&self, reached: bool) -> SessionState {
        SessionState {
            name: self.wanted.name.clone(),
            run: self.wanted.run.clone(),
            pid: self.recorder.as_ref().map_or(0, Child::id),
            minutes: self.started.elapsed().as_secs() / 60,
            end: self.recorder.as_ref().err().cloned(),
            reached,
        }
    }
}

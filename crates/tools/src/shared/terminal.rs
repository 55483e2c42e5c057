//! Standard output and standard error.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ferf_diagnostic::{Level, Message, Sink};
use rustix::fs::FileType;

use crate::shared::failure::{Describe, Result};
use crate::shared::pager::Pager;
use crate::shared::text::shown;

pub const CANNOT_WRITE: &str = "cannot write to standard output";

/// A `Terminal` writes results to standard output or a pager, and messages to standard error. Dropping it waits for the
/// pager.
#[derive(Default)]
pub struct Terminal(Arc<Streams>);

/// This is the part that other threads can keep as their sink.
#[derive(Default)]
struct Streams(Mutex<State>);

#[derive(Default)]
struct State {
    wants_pager: bool,
    pager: Option<Pager>,
    /// Messages would be drawn over by the pager, so they wait here until it has ended.
    withheld: String,
    /// It takes the messages with `--debug-file`.
    log: Option<File>,
}

impl Streams {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is `urgent` goes to standard error even if there is a log, so that no failure is silent.
    fn say_laid_out(&self, text: &str, urgent: bool) {
        let mut state = self.state();
        if state.log.as_mut().is_some_and(|log| log.write_all(text.as_bytes()).is_ok()) && !urgent {
            return;
        }
        if state.pager.is_some() && io::stderr().is_terminal() {
            state.withheld += text;
        } else {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }
}

impl Terminal {
    /// Returns a sink for work that owns what it uses.
    pub fn sink(&self) -> Arc<dyn Sink + Send> {
        self.0.clone()
    }

    /// The pager starts with the first result, if that goes to a terminal.
    pub fn use_pager(&self, wanted: bool) {
        self.0.state().wants_pager = wanted;
    }

    /// Sends the messages to a file from now on.
    pub fn log_to(&self, file: File) {
        self.0.state().log = Some(file);
    }

    pub fn stdout(&self) -> Result<File> {
        let mut state = self.0.state();
        if state.pager.is_none() && state.wants_pager && io::stdout().is_terminal() {
            state.pager = Pager::start();
        }
        let copy = match &state.pager {
            Some(pager) => pager.input().try_clone_to_owned(),
            None => io::stdout().as_fd().try_clone_to_owned(),
        };
        let file = File::from(copy.describe(CANNOT_WRITE)?);
        // The default of 64 KiB would wake the reader for every few hundred samples. It fails unless this is a pipe.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        Ok(file)
    }

    pub fn say_laid_out(&self, text: &str) {
        self.0.say_laid_out(text, false);
    }
}

impl Sink for Terminal {
    fn emit(&self, message: Message) {
        self.0.emit(message);
    }
}

impl Sink for Streams {
    /// A message may quote a recording, so it cannot steer the terminal.
    fn emit(&self, message: Message) {
        let text: String = message.to_string().lines().map(|line| shown(line) + "\n").collect();
        self.say_laid_out(&text, matches!(message.level, Level::Error | Level::Warning));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let State { pager, withheld, .. } = std::mem::take(&mut *self.0.state());
        pager.into_iter().for_each(Pager::wait);
        self.say_laid_out(&withheld);
    }
}

pub fn is_pipe(stream: impl AsFd) -> bool {
    rustix::fs::fstat(stream).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Fifo)
}

//! Why a subcommand has ended early, and the exit status that goes with that.

use std::borrow::Borrow;
use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use ferf_diagnostic::{Diagnostic, Level, Message, Sink, diagnostic};

/// This is perf's status for a mistake on the command line.
pub const USAGE: u8 = 129;
/// This is perf's status for most other failures.
pub const FAILED: u8 = 255;

#[derive(Debug)]
pub struct Failure {
    pub diagnostic: Diagnostic,
    status: u8,
    level: Level,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Makes a [`Failure`] from a format.
macro_rules! failure {
    ($($format:tt)*) => { $crate::shared::failure::Failure::from(format!($($format)*)) };
}
pub(crate) use failure;

/// Makes a [`Failure`] for a mistake on the command line from a format.
macro_rules! usage {
    ($($format:tt)*) => { $crate::shared::failure::Failure::usage(format!($($format)*)) };
}
pub(crate) use usage;

impl<E: Into<Diagnostic>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure { diagnostic: error.into(), status: FAILED, level: Level::Error }
    }
}

impl Failure {
    pub fn usage(error: impl Into<Diagnostic>) -> Failure {
        Failure::from(error).with_status(USAGE)
    }

    pub fn with_status(self, status: u8) -> Failure {
        Failure { status, ..self }
    }

    /// Marks a line of perf's that programs match, so that nothing is printed before it.
    pub fn verbatim(self) -> Failure {
        Failure { level: Level::Plain, ..self }
    }

    pub fn seen(self, seen: impl Into<String>) -> Failure {
        Failure { diagnostic: self.diagnostic.seen(seen), ..self }
    }

    pub fn fix(self, fix: impl Into<String>) -> Failure {
        Failure { diagnostic: self.diagnostic.fix(fix), ..self }
    }

    /// Adds the system's error after what could not be done.
    pub fn because(self, cause: impl Borrow<io::Error>) -> Failure {
        Failure { diagnostic: self.diagnostic.because(cause), ..self }
    }

    /// Says first what this is the cause of, or where it was found.
    pub fn context(self, effect: impl Display) -> Failure {
        Failure { diagnostic: self.diagnostic.context(effect), ..self }
    }

    /// Tells the user, and returns the status to end with.
    pub fn report(self, sink: &dyn Sink) -> ExitCode {
        let mut diagnostic = self.diagnostic;
        // Whatever ferf was opening, this has one fix.
        if diagnostic.errno == Some(libc::EMFILE) {
            diagnostic = Diagnostic::new(diagnostic.what, "raise `ulimit -n`");
        }
        sink.emit(Message { level: self.level, diagnostic });
        self.status.into()
    }
}

/// This trait turns an error of the system into a failure, by saying what could not be done.
pub trait Describe<T> {
    fn describe(self, what: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Describe<T> for Result<T, E> {
    fn describe(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| failure!("{what}").because(cause.into()))
    }
}

/// Names the files that changed under ferf, and gives the status to end with.
pub fn after_changes(sink: &dyn Sink, mut status: ExitCode) -> ExitCode {
    for (path, content) in ferf_mapping::changed() {
        let (path, fix) = (path.display(), "run this again once nothing writes to that file");
        if content == ferf_mapping::Content::Recording {
            status = failure!("{path} was cut while it was read, so the result is incomplete")
                .fix(fix)
                .report(sink);
        } else {
            let changed = diagnostic!(
                "{path} was cut or rewritten while it was read, so its names and stacks may be wrong"
            );
            sink.warn(changed.fix(fix));
        }
    }
    status
}

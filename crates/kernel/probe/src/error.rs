//! Why a probe cannot be made.

use std::io;

use ferf_diagnostic::Diagnostic;
use rustix::io::Errno;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// perf's exit status is its negative.
    pub errno: Errno,
    pub cause: Diagnostic,
}

ferf_diagnostic::error_type!(Error);

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        error.cause.clone()
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(errno: Errno, what: impl Into<String>, fix: impl Into<String>) -> Error {
        Error { errno, cause: Diagnostic::new(what, fix) }
    }

    pub fn absent(what: impl Into<String>, fix: impl Into<String>) -> Error {
        Error::new(Errno::NOENT, what, fix)
    }

    pub(crate) fn invalid(what: impl Into<String>, fix: impl Into<String>) -> Error {
        Error::new(Errno::INVAL, what, fix)
    }

    /// Adds the system's error after what could not be done.
    pub(crate) fn because(self, cause: io::Error) -> Error {
        Error { cause: self.cause.because(cause), ..self }
    }

    pub(crate) fn errno_of(error: &io::Error) -> Errno {
        Errno::from_io_error(error).unwrap_or(Errno::IO)
    }
}

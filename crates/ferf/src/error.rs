//! The library's one error.

use ferf_diagnostic::Diagnostic;

/// An `Error` describes a failure. Its text names the cause, and the fix if there is one.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Diagnostic>);

impl Error {
    pub(crate) fn of(cause: impl Into<Diagnostic>) -> Error {
        Error(Box::new(cause.into()))
    }
}

/// A `main` that returns this error prints it this way, so it shows the text and not the fields.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Error").field(&self.0.to_string()).finish()
    }
}

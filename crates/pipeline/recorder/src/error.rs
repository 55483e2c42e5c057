//! Why a recording could not be made or finished.

use std::path::PathBuf;

use ferf_diagnostic::{Diagnostic, diagnostic};

#[derive(Debug)]
pub enum Error {
    Capture(ferf_capture::Error),
    Refused(Diagnostic),
    Create { path: PathBuf, cause: std::io::Error },
    Write { path: PathBuf, cause: std::io::Error },
    Wait(std::io::Error),
}

ferf_diagnostic::error_type!(Error);

impl From<ferf_capture::Error> for Error {
    fn from(cause: ferf_capture::Error) -> Error {
        Error::Capture(cause)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Error {
        Error::Wait(cause)
    }
}

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Capture(cause) => cause.into(),
            Error::Refused(cause) => cause.clone(),
            Error::Create { path, cause } => diagnostic!("cannot create {}", path.display())
                .because(cause)
                .fix("name another file with -o"),
            Error::Write { path, cause } => diagnostic!(
                "cannot write to {}: {cause}; what was written before can be read",
                path.display()
            )
            .fix(write_fix(cause)),
            Error::Wait(cause) => diagnostic!("cannot wait for events").because(cause),
        }
    }
}

fn write_fix(cause: &std::io::Error) -> &'static str {
    match cause.kind() {
        std::io::ErrorKind::FileTooLarge => "raise `ulimit -f`, or record less with -z, -F or --max-size",
        std::io::ErrorKind::BrokenPipe => "keep the reader running, or write to a file",
        _ => "make room, write elsewhere with -o, or record less with -z or -F",
    }
}

pub(crate) fn refused(what: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Refused(Diagnostic::new(what, fix))
}

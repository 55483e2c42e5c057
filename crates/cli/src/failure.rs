//! How failures are worded, and the exit status that goes with each kind.

use std::process::ExitCode;

use crate::terminal;

/// perf's status for a mistake on the command line.
pub const USAGE: u8 = 129;
/// perf's status for most other failures.
pub const FAILED: u8 = 255;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),
    /// A line of perf's that programs match, so nothing goes before it.
    #[error("{0}")]
    Verbatim(String),
}

/// Makes a [`Failure::Usage`] from a format.
macro_rules! usage {
    ($($format:tt)*) => { anyhow::Error::from($crate::failure::Failure::Usage(format!($($format)*))) };
}
pub(crate) use usage;

pub fn report(error: &anyhow::Error) -> ExitCode {
    let (prefix, status) = match error.downcast_ref() {
        Some(Failure::Usage(_)) => ("error: ", USAGE),
        Some(Failure::Verbatim(_)) => ("", FAILED),
        None => ("error: ", FAILED),
    };
    terminal::say(format!("{prefix}{error:#}"));
    ExitCode::from(status)
}

//! How failures are worded, and the exit status that goes with each kind.

use std::process::ExitCode;

use crate::shared::terminal;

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
    ($($format:tt)*) => { anyhow::Error::from($crate::shared::failure::Failure::Usage(format!($($format)*))) };
}
pub(crate) use usage;

/// The error and its causes, each once.
fn worded(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    // Whatever ferf was opening, this has one fix.
    if text.contains(&std::io::Error::from_raw_os_error(libc::EMFILE).to_string()) {
        text = format!("{}\n   fix: raise `ulimit -n`", text.lines().next().unwrap_or_default());
    }
    text
}

pub fn report(error: &anyhow::Error) -> ExitCode {
    let (prefix, status) = match error.downcast_ref() {
        Some(Failure::Usage(_)) => ("error: ", USAGE),
        Some(Failure::Verbatim(_)) => ("", FAILED),
        None => ("error: ", FAILED),
    };
    terminal::say(format!("{prefix}{}", worded(error)));
    ExitCode::from(status)
}

/// Names the files that changed under ferf, and gives the status to end with.
pub fn after_changes(mut status: ExitCode) -> ExitCode {
    for (path, content) in ferf_mapping::changed() {
        let (path, fix) = (path.display(), "fix: run this again once nothing writes to that file");
        if content == ferf_mapping::Content::Recording {
            status = report(&anyhow::anyhow!(
                "{path} was cut while it was read, so the result is incomplete\n   {fix}"
            ));
        } else {
            terminal::warn(format!(
                "{path} was cut or rewritten while it was read, so its names and stacks may be wrong\n   {fix}"
            ));
        }
    }
    status
}

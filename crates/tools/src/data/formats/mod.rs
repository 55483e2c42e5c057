//! Recordings in the formats of other tools.
//!
//! The caller starts sessions in time order, and gives each format's `write` somewhere to write. It also decides
//! when that gets its final name. Samples are written as they come, so memory follows the number of distinct
//! functions and stacks, and not that of samples.

pub mod ctf;
mod driver;
pub mod firefox;
pub mod json;
pub mod parquet;
pub mod perfetto;
pub mod pprof;
mod stacks;
#[cfg(test)]
mod tests;
mod timeline;

use ferf_diagnostic::Diagnostic;
use ferf_samples::{Filter, Stopped, Unresolved, Walk};

use crate::shared::command::Command;
use crate::shared::recorded_command;

pub struct Options {
    pub filter: Filter,
    pub walk: Walk,
    /// It is true if frames have their source files and lines.
    pub lines: bool,
    pub disclosure: Disclosure,
}

/// A `Disclosure` says what pprof, Firefox, Perfetto and Parquet files tell of the programs that ran. They are made for
/// sharing, so they never have the kernel's addresses. JSON and CTF follow perf, and have everything.
#[derive(Clone, Copy)]
pub struct Disclosure {
    /// These tell where the program starts in a recording's command line.
    pub commands: &'static [&'static Command],
    /// It is true if an `execve` is shown with more than the program's name.
    pub arguments: bool,
}

impl Disclosure {
    fn command_of(self, metadata: &ferf_recording::Metadata) -> String {
        let line = match self.arguments {
            true => metadata.command_line().join(" "),
            false => recorded_command::shared(&recorded_command::command(self.commands, metadata), false),
        };
        crate::shared::sharing::without_kernel_addresses(&line).into()
    }
}

/// `Converted` says what became of one recording.
#[derive(Default)]
pub struct Converted {
    pub samples: u64,
    /// It counts the records other than samples that were written.
    pub others: u64,
    pub unresolved: Unresolved,
    /// These say what the result lacks.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(ferf_recording::Error),
    #[error(transparent)]
    Output(#[from] std::io::Error),
}

impl From<Stopped<std::io::Error>> for Error {
    fn from(stopped: Stopped<std::io::Error>) -> Error {
        match stopped {
            Stopped::Input(error) => Error::Input(error),
            Stopped::Output(error) => Error::Output(error),
        }
    }
}

//! The `ferf` command, which finds a subcommand and starts it.
//!
//! This is a library only so that the fuzz targets can call it. The caller sets up the process.

use std::ffi::OsString;
use std::process::ExitCode;

pub use ferf_tools::shared::terminal::end_quietly_on_closed_pipe;
use ferf_tools::shared::{failure, pager, terminal, watching};

/// `arguments` are those after the program's name.
pub fn run(arguments: &[OsString]) -> ExitCode {
    let status = ferf_tools::run(arguments).unwrap_or_else(|error| failure::report(&error));
    let status = failure::after_changes(status);
    watching::probes::remove();
    terminal::say_laid_out(&pager::finish());
    status
}

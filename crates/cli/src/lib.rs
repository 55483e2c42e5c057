//! The `ferf` command. `commands` has each subcommand's flags and wiring, and the other modules what they share.
//!
//! This is a library only so that the fuzz targets can call it. The caller sets up the process.

mod caching;
mod commands;
mod config;
mod failure;
mod flags;
mod live;
mod outputs;
mod pager;
mod progress;
mod reading;
mod terminal;
mod values;
mod watching;

use std::ffi::OsString;
use std::process::ExitCode;

pub use terminal::end_quietly_on_closed_pipe;

/// `arguments` are those after the program's name.
pub fn run(arguments: &[OsString]) -> ExitCode {
    let status = commands::run(arguments).unwrap_or_else(|error| failure::report(&error));
    let status = failure::after_changes(status);
    watching::probes::remove();
    terminal::say_laid_out(&pager::finish());
    status
}

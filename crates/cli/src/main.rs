//! The `ferf` binary. `commands` has each subcommand's flags and wiring, and the other modules what they share.

mod c_library;
mod caching;
mod commands;
mod config;
mod failure;
mod flags;
mod live;
mod pager;
mod progress;
mod reading;
mod terminal;
mod values;
mod watching;

use std::ffi::OsString;
use std::process::ExitCode;

fn main() -> ExitCode {
    c_library::keep_to_itself();
    terminal::end_quietly_on_closed_pipe();
    ferf_mapping::survive_cuts();
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let status = commands::run(&arguments).unwrap_or_else(|error| failure::report(&error));
    let status = failure::after_changes(status);
    watching::probes::remove();
    terminal::say_laid_out(&pager::finish());
    status
}

//! The `ferf` binary. Each file under `commands` holds one subcommand's flags and wiring.

mod caching;
mod commands;
mod config;
mod failure;
mod flags;
mod live;
mod pager;
mod reading;
mod terminal;
mod values;
mod watching;

use std::ffi::OsString;
use std::process::ExitCode;

/// The progress bar's crate is the last to want this from the C maths library, which would cost every run 0.3 MiB.
// SAFETY: it has the signature and the meaning of the function that it stands in for.
#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}

fn main() -> ExitCode {
    terminal::end_quietly_on_closed_pipe();
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let status = commands::run(&arguments).unwrap_or_else(|error| failure::report(&error));
    watching::probes::remove();
    terminal::say_laid_out(&pager::finish());
    status
}

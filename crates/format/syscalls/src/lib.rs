//! The names, arguments and constants of system calls, on each architecture. No I/O.
//!
//! The caller names an architecture as `uname -m` does, and gets a [`Table`]. The facts are kept as text, and
//! parsed only then, so other subcommands pay nothing for them.

#![forbid(unsafe_code)]

mod constants;
mod signature;
mod table;

pub use constants::Constants;
pub use signature::{Argument, DataLimits, Kind, Returns, Syscall};
pub use table::{Table, error_name};

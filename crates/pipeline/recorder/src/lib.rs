//! From rings to a recording.
//!
//! The caller fills in [`Options`] and calls [`record`], which returns when the last file is whole. The rings
//! are emptied at least four times a second and written at once, so a recorder that is killed loses less than
//! a second. A finished file is read once more, and gets the names that its samples need.
//! Nothing is printed here: what the user should hear is passed to a callback as a [`Notice`].

#![forbid(unsafe_code)]

mod attrs;
mod build_ids;
mod clock;
mod copied_text;
mod counts;
mod describe;
mod doorbell;
mod files;
mod formats;
mod inspect;
mod jit_maps;
mod mapped;
mod names;
mod off_cpu;
mod opening;
mod options;
mod preloader;
mod publisher;
mod run;
mod snapshot;
mod stop;
mod strays;
mod stream;
mod totals;
mod tracing;
mod unwinding;
mod watcher;

use std::path::PathBuf;

pub use counts::CountFile;
use ferf_abi::Attr;
use ferf_capture::Concession;
use ferf_diagnostic::{Diagnostic, diagnostic};
pub use ferf_output::Destination;
pub use names::Objects;
pub use options::{Options, Sampling, Snapshots, Switching, Tracing};
pub use run::{End, Outcome, record};
pub use stop::StopHandle;
pub use totals::Totals;

/// Something to tell the user while recording.
pub enum Notice<'a> {
    /// An event as it was opened.
    Opened(&'a Attr),
    /// The events are open, and the workload with this id has yet to start. Threads can be started from here on.
    Ready {
        capture: &'a ferf_capture::Capture,
        workload: Option<i32>,
    },
    /// Whatever happens from now on is recorded.
    Started,
    Concession(&'a Concession),
    RateCapped {
        asked: u64,
        most: u64,
    },
    /// The kernel's addresses are hidden from this user.
    KernelHidden,
    /// A hardware trace by CPU has no times, so a decoder cannot tell its threads apart.
    TraceWithoutTimes,
    Enabled(bool),
    /// A file is finished and has its final name.
    Dumped(&'a std::path::Path),
    /// Why a finished file could not be given its names.
    Unnamed(&'a std::io::Error),
    SizeReached(u64),
    /// Why a part of what was asked for has not been watched.
    Missed(&'a Diagnostic),
    /// The answer to a control command.
    Reply(String),
    /// Writing has failed, and the recorder waits only for the workload.
    Abandoned(&'a Error),
}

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
            Error::Create { path, cause } => {
                diagnostic!("cannot create {}: {cause}", path.display()).fix("name another file with -o")
            }
            Error::Write { path, cause } => diagnostic!(
                "cannot write to {}: {cause}; what was written before can be read",
                path.display()
            )
            .fix(write_fix(cause)),
            Error::Wait(cause) => diagnostic!("cannot wait for events: {cause}"),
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

fn refused(what: impl Into<String>, fix: impl Into<String>) -> Error {
    Error::Refused(Diagnostic::new(what, fix))
}

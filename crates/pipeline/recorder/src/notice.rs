//! What the recorder has to say while it runs.

use ferf_abi::Attr;
use ferf_capture::Fallback;
use ferf_diagnostic::Diagnostic;

use crate::Error;

/// A `Notice` is something to tell the user while recording.
pub enum Notice<'a> {
    /// It carries an event as it was opened.
    Opened(&'a Attr),
    /// The events are open, and the workload with this id has yet to start. Threads can be started from here on.
    Ready {
        capture: &'a ferf_capture::Capture,
        workload: Option<i32>,
    },
    /// Whatever happens from now on is recorded.
    Started,
    Fallback(&'a Fallback),
    RateCapped {
        asked: u64,
        max: u64,
    },
    /// The kernel's addresses are hidden from this user.
    KernelHidden,
    /// A hardware trace by CPU has no times, so a decoder cannot tell its threads apart.
    TraceWithoutTimes,
    Enabled(bool),
    /// A file is finished and has its final name.
    Dumped(&'a std::path::Path),
    /// It says why a finished file could not be given its names.
    Unnamed(&'a std::io::Error),
    SizeReached(u64),
    /// It says why a part of what was asked for has not been watched.
    Missed(&'a Diagnostic),
    /// It carries the answer to a control command.
    Reply(String),
    /// Writing has failed, and the recorder waits only for the workload.
    Abandoned(&'a Error),
}

//! Reading counters: scaling, derived values and comparison.
//!
//! A [`Runner`] measures a command or a target, and [`replay`] reads the same from a recording. Either gives a
//! [`Setup`], which says what was counted where, and [`Round`]s of readings. [`Sums`] scales each reading by itself
//! and then adds them up by place. A [`Table`] is the mean of the sums of one or more runs, with derived values.
//! Nothing is printed here.

#![forbid(unsafe_code)]

mod compare;
mod count;
mod coverage;
mod defaults;
mod derived;
mod formulas;
mod location;
mod notes;
mod rates;
mod replay;
mod row;
mod run;
mod setup;
mod statistics;
mod stored;
mod sums;
mod table;

use ferf_diagnostic::{Diagnostic, diagnostic};

pub use compare::{Difference, Verdict, compare};
pub use count::{Count, Tally};
pub use coverage::Coverage;
pub use derived::Derived;
pub use ferf_capture::CpuTimes;
pub use location::Location;
pub use notes::{Note, notes};
pub use replay::{Replayed, replay};
pub use row::Row;
pub use run::{Delay, End, Notice, Options, Run, Runner};
pub use setup::{Round, Setup};
pub use statistics::Spread;
pub use stored::Stored;
pub use sums::{Aggregation, Place, Shape, Sums};
pub use table::Table;

#[derive(Debug)]
pub enum Error {
    Capture(ferf_capture::Error),
    Recording(ferf_recording::Error),
    Counters(std::io::Error),
}

ferf_diagnostic::error_type!(Error);

impl From<ferf_capture::Error> for Error {
    fn from(cause: ferf_capture::Error) -> Error {
        Error::Capture(cause)
    }
}

impl From<ferf_recording::Error> for Error {
    fn from(cause: ferf_recording::Error) -> Error {
        Error::Recording(cause)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Error {
        Error::Counters(cause)
    }
}

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Capture(cause) => cause.into(),
            Error::Recording(cause) => cause.into(),
            Error::Counters(cause) => diagnostic!("cannot read or control the counters").because(cause),
        }
    }
}

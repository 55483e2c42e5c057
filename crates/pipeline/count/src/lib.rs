//! Reading counters: scaling, derived values and comparison.
//!
//! A [`Runner`] measures a command or a target, and [`replay`] reads the same from a recording. Either gives a
//! [`Setup`], which says what was counted where, and [`Round`]s of readings. [`Sums`] scales each reading by itself
//! and then adds them up by place. A [`Table`] is the mean of the sums of one or more runs, with derived values.
//! Nothing is printed here.

mod compare;
mod count;
mod coverage;
mod defaults;
mod derived;
mod formulas;
mod notes;
mod replay;
mod run;
mod setup;
mod statistics;
mod stored;
mod sums;
mod table;

pub use compare::{Difference, Verdict, compare};
pub use count::{Count, Tally};
pub use coverage::Coverage;
pub use derived::Derived;
pub use notes::{Note, notes};
pub use replay::{Replayed, replay};
pub use run::{Delay, End, Notice, Options, Run, Runner};
pub use setup::{Location, Round, Setup};
pub use statistics::Spread;
pub use stored::Stored;
pub use sums::{Aggregation, Place, Shape, Sums};
pub use table::{Row, Table};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ferf_capture::Error),
    #[error(transparent)]
    Recording(#[from] ferf_recording::Error),
    #[error("cannot read or control the counters: {0}")]
    Counters(#[from] std::io::Error),
}

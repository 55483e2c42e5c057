//! Threads and their maps over time.
//!
//! The caller applies side-band records in time order. [`Processes`] keeps every state that it passes
//! through, so it can answer "what was at this address in this thread at this moment" for any moment, from
//! any number of threads at once. That is what lets samples be resolved unsorted and in parallel.

mod places;
mod ranges;
mod space;
mod threads;

pub use places::PlaceCache;
pub use space::Mapping;
pub use threads::{Maps, NameId, Processes, Thread};

/// A place in a recording's order: by time, and by stored position where times are equal or absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub time: u64,
    pub position: u64,
}

impl Moment {
    pub const FIRST: Moment = Moment { time: 0, position: 0 };
    pub const LAST: Moment = Moment { time: u64::MAX, position: u64::MAX };
}

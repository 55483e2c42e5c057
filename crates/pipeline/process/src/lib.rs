//! Threads and their maps over time.
//!
//! The caller turns side-band records into [`Change`]s, and [`PendingChanges`] puts those in time order.
//! [`Processes`] keeps every state that it passes through, so it can answer "what was at this address in this
//! thread at this moment" for any moment, from any number of threads at once. That is what lets samples be
//! resolved unsorted and in parallel.

#![forbid(unsafe_code)]

mod changes;
mod moment;
mod places;
mod ranges;
mod space;
mod threads;

pub use changes::{Change, PendingChanges};
pub use moment::Moment;
pub use places::PlaceCache;
pub use space::Mapping;
pub use threads::{Maps, NameId, Processes, Thread};

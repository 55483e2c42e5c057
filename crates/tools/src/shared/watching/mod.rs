//! The flags of every subcommand that opens events: which events, on what, and when.

mod address_filter;
pub mod control;
pub mod events;
mod flags;
mod processes;
pub mod target;
mod unwatched;

pub use flags::{EventFlag, Flags, ids};
pub use unwatched::UnwatchedChildren;

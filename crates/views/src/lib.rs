//! Text and JSON in perf's layouts. No analysis happens here.
//!
//! Views append bytes to a buffer that the caller writes, so that parts can be formatted in parallel. Every
//! name that came from a recording goes through [`text::printable`].

pub mod accesses;
pub mod annotate;
mod auxtrace;
pub mod builds;
pub mod c2c;
mod clock;
pub mod diff;
pub mod doctor;
pub mod dump;
pub mod events;
pub mod flame;
pub mod header;
pub mod kmem;
pub mod list;
pub mod lock;
pub mod probes;
mod records;
pub mod report;
mod sample_fields;
pub mod sched;
pub mod script;
pub mod sharing;
pub mod stat;
pub mod stats;
pub mod text;
pub mod top;
pub mod trace;

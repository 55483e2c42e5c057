//! Records to resolved samples, by two drivers: a parallel fold, and time order.
//!
//! A [`Session`] reads a recording twice. The first pass hops over the records, builds the process model from
//! the side-band ones and cuts the rest into runs. The second gives each [`ThreadSample`] to one of the
//! caller's consumers, which implement [`Fold`]: [`Session::fold`] in any order, and [`Session::in_order`] merged
//! by time. A pipe or compressed data goes through the same two passes a few megabytes at a time. Consumers see a
//! [`Scene`], which no one changes while they run, so they need no locks.

#![forbid(unsafe_code)]

mod builds;
mod catalog;
mod deferred;
mod drivers;
mod filter;
mod fleet;
mod gaps;
mod hits;
mod index;
mod jit;
mod live;
mod naming;
mod payload;
mod programs;
mod run;
mod scene;
mod session;
mod shared;
mod stacks;
mod streaks;
mod tally;
mod traces;
mod unresolved;
mod wall_clock;

pub use builds::Build;
pub use drivers::{Fold, Follow, Glance, Print, Stopped, Stream, interleave};
pub use filter::{Filter, TimeRanges};
pub use fleet::{Fleet, Renumbering};
pub use gaps::{Gap, Gaps, MOST_CPUS};
pub use jit::{JitMapping, JitProcess, JitRewrite};
pub use live::{Mentioned, Still};
pub use naming::{Findings, Naming};
pub use payload::KernelNames;
pub use run::Progress;
pub use scene::{Item, Located, ObjectId, Place, Scene, ThreadSample};
pub use session::{Options, Session};
pub use shared::Backing;
pub use stacks::{ChainStats, Counter, Doubts, Estimate, Frame, Passages, Walk, Walker};
pub use tally::{EventTally, Tally};
pub use unresolved::{Share, Unresolved};

//! Records to resolved samples, by two drivers: a parallel fold, and time order.
//!
//! A [`Session`] reads a recording twice. The first pass hops over the records, builds the process model from
//! the side-band ones and cuts the rest into runs. The second gives the runs to one worker for each CPU:
//! [`Session::fold`] in any order, [`Session::print`] merged by time. A pipe or compressed data goes through
//! the same two passes a few megabytes at a time. Workers see a [`Scene`], which no one changes while they run.

mod builds;
mod catalog;
mod deferred;
mod filter;
mod fleet;
mod fold;
mod follow;
mod gaps;
mod hits;
mod index;
mod interleave;
mod jit;
mod live;
mod merge;
mod naming;
mod payload;
mod print;
mod programs;
mod run;
mod scene;
mod session;
mod shared;
mod stacks;
mod streaks;
mod tally;
mod threads;
mod traces;
mod unresolved;
mod wall_clock;

pub use builds::Build;
pub use filter::{Filter, TimeRanges};
pub use fleet::{Fleet, Renumbering};
pub use fold::Fold;
pub use follow::{Follow, Glance};
pub use gaps::{Gap, Gaps, MOST_CPUS};
pub use interleave::{Stream, interleave};
pub use jit::{JitMapping, JitProcess, JitRewrite};
pub use live::{Mentioned, Still};
pub use naming::{Findings, Naming};
pub use payload::KernelNames;
pub use print::{Print, Stopped};
pub use scene::{Item, Located, ObjectId, Place, Scene, ThreadSample};
pub use session::{Options, Progress, Session};
pub use shared::Backing;
pub use stacks::{ChainStats, Counter, Doubts, Estimate, Frame, Passages, Walk, Walker};
pub use tally::{EventTally, Tally};
pub use unresolved::{Share, Unresolved};

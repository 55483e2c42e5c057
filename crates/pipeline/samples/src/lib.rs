//! Records to resolved samples, by two drivers: a parallel fold, and time order.
//!
//! A [`Session`] reads a recording twice. The first pass hops over the records, builds the process model from
//! the side-band ones and cuts the rest into runs. The second gives each [`ThreadSample`] to one of the
//! caller's consumers, which implement [`Consumer`]: [`Session::fold`] in any order, and [`Session::in_order`] merged
//! by time. A pipe or compressed data goes through the same two passes a few megabytes at a time. Consumers see a
//! [`Resolver`], which no one changes while they run, so they need no locks.

#![forbid(unsafe_code)]

mod builds;
mod catalog;
mod deferred;
mod drivers;
mod filter;
mod fleet;
mod frame;
mod gaps;
mod guests;
mod hits;
mod index;
mod jit;
mod live;
mod naming;
mod payload;
mod place;
mod programs;
mod resolver;
mod run;
mod runtime;
mod sample;
mod session;
mod shared;
mod spans;
mod stacks;
mod state;
mod streaks;
mod syscall;
mod tally;
#[cfg(test)]
mod testing;
mod traces;
mod unresolved;
mod unwind_stats;
mod variables;
mod wall_clock;
mod weight;

pub use builds::Build;
pub use drivers::{Consumer, Follow, Print, SampleHeader, Stopped, Stream, interleave, place_cache};
pub use filter::{Filter, TimeRanges};
pub use fleet::{Fleet, Renumbering};
pub use frame::{Frame, FrameKind};
pub use gaps::{Gap, Gaps, MAX_CPUS};
pub use guests::Sides;
pub use jit::{JitMapping, JitProcess, JitRewrite};
pub use live::{Mentioned, NameTable};
pub use naming::Naming;
pub use payload::KernelNames;
pub use place::{Located, ObjectId, Place};
pub use resolver::Resolver;
pub use run::Progress;
pub use sample::{Item, ThreadSample};
pub use session::{Findings, Options, Session};
pub use shared::Backing;
pub use stacks::{BranchStats, LastStack, Walk, Walker};
pub use state::Switching;
pub use tally::{EventTally, Tally, ThreadCount};
pub use unresolved::{Share, Unresolved};
pub use unwind_stats::{ChainStats, Counter, Estimate, UnwindStats};
pub use variables::Global;
pub use weight::Weight;

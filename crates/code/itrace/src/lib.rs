//! From hardware traces to samples: Intel's Processor Trace and Branch Trace Store, and Arm's SPE. No I/O.
//!
//! The caller brings the traces, and a [`World`] that knows who ran when and what code they had. A [`Decoder`] cuts
//! each trace of branches where the processor starts afresh, and follows the pieces through the code in parallel, a cached block
//! at a time. One thread then merges their steps by time, keeps each thread's calls, and writes ordinary records.
//! SPE's records are samples already, so they are only read and merged.

#![forbid(unsafe_code)]

mod blocks;
mod branches;
mod bts;
mod calls;
mod decoder;
mod events;
mod options;
mod pace;
mod pieces;
mod pt;
pub mod spe;
mod step;
mod synthesis;
#[cfg(test)]
mod tests;

pub use decoder::Decoder;
pub use options::{Options, Period};
pub use pieces::{Bytes, Queue};
pub use pt::packet::{Ip, Packet};
pub use step::Fault;
pub use synthesis::Counts;

/// A `Span` holds the times of the first and the last of some records.
pub type Span = std::ops::RangeInclusive<u64>;

/// This is the time of all samples of a trace that has none: after everything else.
pub const TIMELESS: u64 = u64::MAX - 1;

/// An `Origin` says where a trace was made: on a CPU, or else on whichever a thread ran on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub cpu: i32,
    pub tid: i32,
}

/// A `Context` is a thread, for as long as its code stays the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    pub pid: i32,
    pub tid: i32,
    /// It says when it was forked or last ran a new program.
    pub born: u64,
    /// It holds numbers that no other state of user space, and of the kernel, has.
    pub spaces: [u64; 2],
    pub times: std::ops::Range<u64>,
}

/// A `World` provides what the rest of a recording knows.
pub trait World: Sync {
    fn context(&self, origin: Origin, time: u64) -> Context;

    /// Returns the process of a thread that the recording has told of.
    fn process_of(&self, tid: i32) -> Option<i32>;

    /// Copies the code at `address`, and returns how much there was. The error has a number for the object that is
    /// mapped there, if all of its code is missing.
    fn read(&self, context: &Context, address: u64, code: &mut [u8]) -> Result<usize, Option<u32>>;
}

#[inline]
fn is_kernel(address: u64) -> bool {
    address >> 63 != 0
}

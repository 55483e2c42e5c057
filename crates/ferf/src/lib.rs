//! Count events around a closure, and read the samples of a `perf.data` file.
//!
//! This is ferf's only public API, and what is here keeps working in later releases.
//!
//! [`count`] takes events as `ferf stat -e` does, and says of each count how far to trust it:
//!
//! ```no_run
//! let (sum, counts) = ferf::count("instructions,page-faults", || (0..1_000_000u64).sum::<u64>())?;
//! for counted in &counts {
//!     println!("{}: {:?}", counted.event, counted.count);
//! }
//! # Ok::<(), ferf::Error>(())
//! ```
//!
//! A [`Recording`] from ferf or from perf gives its samples in time order, with their functions' names:
//!
//! ```no_run
//! for sample in ferf::Recording::open("perf.data")? {
//!     let sample = sample?;
//!     println!("{} in {:?}", sample.command, sample.frames[0].function);
//! }
//! # Ok::<(), ferf::Error>(())
//! ```
//!
//! `cargo run --example count` and `cargo run --example hottest perf.data` run whole programs.
#![deny(missing_docs)]
#![forbid(unsafe_code)]

mod counting;
mod error;
mod reading;

pub use counting::{Count, Counted, count};
pub use error::Error;
pub use reading::{Frame, Recording, Sample};

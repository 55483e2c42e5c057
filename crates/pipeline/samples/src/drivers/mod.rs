//! The second pass, which gives the samples of a session to consumers.
//!
//! [`unordered`] shares runs of records among consumers as they are stored. [`ordered`] goes by time, and
//! [`mod@print`], [`stream`] and [`mod@interleave`] are ways to use that order. [`follow`] has the same order with less
//! work for each sample. All that goes by time does so through [`merge`].

mod batch;
mod consumer;
mod follow;
mod interleave;
mod merge;
mod ordered;
mod print;
mod stream;
#[cfg(test)]
mod tests;
mod threads;
mod unordered;

pub use consumer::{Consumer, Stopped};
pub use follow::{Follow, SampleHeader};
pub use interleave::interleave;
pub use print::Print;
pub use stream::Stream;
pub use threads::place_cache;

//! What the tests and the benchmark share: a scratch directory to run programs in, guests, recordings made
//! to order, and readers for the output that ferf and perf have in common.

pub mod accesses;
pub mod annotation;
mod board;
pub mod branches;
pub mod converted;
mod description;
mod fabricate;
mod guest;
mod installed;
mod layouts;
mod named;
pub mod needs;
pub mod output;
pub mod parallel;
mod scratch;
pub mod spans;
pub mod spe;
pub mod spread;
pub mod stacks;
pub mod stepped;
pub mod syscalls;
mod sysfs;
mod terminal;
pub mod traced;

pub use board::Board;
pub use description::description_of;
pub use fabricate::Fabricator;
pub use guest::WITH_KVM;
pub use layouts::OneEvent;
pub use named::Named;
pub use scratch::{Ran, Scratch, until};
pub use terminal::Terminal;

/// This command makes the files that follow it like those of a recorder that stores no names, by breaking the mark at
/// their end.
pub const DROP_NAMES: &str = "truncate -s -1";

//! What works on a machine, and checks that run something.
//!
//! [`Chart::take`] gathers the facts and asks the kernel for some events, which it never starts. [`findings`] is a
//! pure function of a chart, so one that was saved gives the same diagnosis anywhere. Only [`verify`] counts.

mod chart;
mod findings;
mod trials;
mod verify;

pub use chart::Chart;
pub use findings::{Finding, Status, findings};
pub use verify::{Check, Outcome, verify};

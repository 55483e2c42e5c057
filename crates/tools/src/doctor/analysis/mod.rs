//! What works on a machine, and checks that run something.
//!
//! [`DoctorReport::take`] gathers the facts and asks the kernel for some events, which it never starts. [`findings`] is a
//! pure function of a report, so one that was saved gives the same diagnosis anywhere. Only [`verify`] counts.

mod findings;
mod report;
mod trials;
mod verify;

pub use findings::{Finding, Status, findings};
pub use report::DoctorReport;
pub use verify::{Check, Outcome, check_names, verify, verify_one};

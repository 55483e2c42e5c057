//! From a copy of a thread's registers and stack to its callers.
//!
//! Reading an unwind table is slow and applying what it says is fast, so each address is turned into a [`Rule`]
//! once. A rule restores every register that the table names, because any of them can hold a caller's frame.
//!
//! The caller makes a [`Snapshot`] of a sample and gives it to an [`Unwinder`], with a way to find the object at an
//! address. Its [`RuleSource`] answers from each file's [`Tables`], or from the [`StoredRules`] of a recording.

#![forbid(unsafe_code)]

mod aarch64;
mod arch;
mod entry_code;
mod go;
mod i386;
mod known;
mod rule;
pub mod schema;
mod sframe;
mod snapshot;
mod stored;
mod tables;
mod trail;
mod unwinder;
mod x86_64;

pub use arch::Arch;
pub use rule::{Framing, Lookup, Rule};
pub use sframe::SFrame;
pub use snapshot::{Registers, Snapshot};
pub use stored::{StoredRules, UsedRules};
pub use tables::{Context, GeneratedCode, Program, Tables};
pub use trail::{Trail, Trails};
pub use unwinder::{Landing, RuleId, RuleSource, Unwinder, Unwound, Visitor};

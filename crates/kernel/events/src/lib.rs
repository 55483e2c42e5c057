//! Event text to attrs.
//!
//! [`Parser::add`] reads what follows `-e`, in two steps: `syntax` finds the parts, and `resolve` looks their names
//! up on a machine. It sets only what the text says: what to count, and at which privilege levels. How often to
//! sample and what to keep of each sample is the caller's business. sysfs, tracefs and the vendors' tables are read only
//! for the names that need them. A probe or a BPF object is only recognized here, and left to the caller's [`Maker`].

#![forbid(unsafe_code)]

pub mod accesses;
mod arm_tracers;
mod breakpoint;
mod catalog;
mod descriptions;
mod error;
mod event;
mod event_cache;
mod instances;
mod made;
mod modifiers;
mod names;
mod overrides;
mod pmu;
mod pmu_filter;
mod pt;
mod quantity;
mod resctrl;
mod resolve;
mod sample_filter;
mod set;
mod slots;
mod syntax;
pub mod tables;
mod term_format;
mod terms;
mod tracepoint;

pub use catalog::{Entry, Kind, catalog, listed_pmus};
pub use error::{SyntaxError, nearest};
pub use event::{Event, Purpose, Tool, Unit, WallRole};
pub use event_cache::EventCache;
pub use made::{Made, Maker, Recipe};
pub use overrides::{CallGraph, Overrides, Rate};
pub use pmu::shares_counters;
pub use pmu_filter::PmuFilter;
pub use quantity::Quantity;
pub use resolve::Parser;
pub use sample_filter::{Needs, SampleFilter};
pub use set::{EventSet, Group};
pub use syntax::made_length;
pub use term_format::config_bits;
pub use tracepoint::matches;

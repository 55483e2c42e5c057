//! From a place in source code to a probe in the kernel.
//!
//! The caller parses a [`Request`], opens a [`Target`] and asks that for the request's [`Probe`], which changes
//! nothing. [`name_probes`] and [`Table::add`] then make its events, or a [`Temporary`] does for one command.
//! Places come from DWARF, or else from symbols; variables from DWARF, or else from BTF. Only the units that
//! have a name's bytes are decoded, on all CPUs. What is read stays for as long as the program runs.

mod argument;
mod bpf;
mod btf;
mod definition;
mod describe;
mod dwarf;
mod error;
mod fetch;
mod fields;
mod inline;
mod kallsyms;
mod kernel;
mod kernel_types;
mod markers;
mod name;
mod naming;
mod pattern;
mod places;
mod probe;
mod registers;
mod source;
mod survey;
mod syntax;
mod table;
mod target;
mod temporary;
mod words;

pub use definition::{Definition, Location};
pub use describe::Describer;
pub use error::{Error, Result};
pub use inline::Inline;
pub use kernel_types::{KernelMember, KernelTypes};
pub use markers::{Marker, cached_markers};
pub use naming::name_probes;
pub use pattern::Filter;
pub use probe::Probe;
pub use source::Listing;
pub use survey::{Availability, View, Visible};
pub use syntax::{LineRange, Request};
pub use table::{Features, Installed, Table};
pub use target::{Choice, Options, Target};
pub use temporary::{Temporary, clear_leftovers};

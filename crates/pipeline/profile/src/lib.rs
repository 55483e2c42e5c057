//! Histograms and call trees.
//!
//! The caller says what it wants in a [`Query`], folds a session with [`Collector`]s, and gets a [`Profile`]:
//! each distinct stack once, with its weight. Memory follows the number of those stacks, not of samples.
//! A [`Histogram`] groups the stacks into rows. A call tree is built only for a row that is shown, and only
//! down to the threshold. The keys that rows can be sorted by are listed in [`columns`]. Nothing here prints.

#![forbid(unsafe_code)]

pub mod application;
pub mod blocks;
mod by_event;
mod call_tree;
mod collector;
pub mod columns;
mod dense;
pub mod examples;
mod folding;
mod frame_values;
mod frames;
mod histogram;
pub mod instructions;
pub mod interner;
mod joiner;
mod labelling;
mod labels;
mod payloads;
mod profile;
mod query;
pub mod spans;
mod squares;
mod stack_resolver;
pub mod traced;
mod union;
mod value;
mod watch;

pub use call_tree::{Branch, CallTree, Threshold};
pub use collector::Collector;
pub use columns::{Column, Key, Measure};
pub use dense::grown;
pub use ferf_samples::Weight;
pub use folding::Folding;
pub use frames::Unnamed;
pub use histogram::{Histogram, Row};
pub use joiner::Joiner;
pub use labels::Labels;
pub use profile::{Code, FrameId, Profile, ResolvedFrame, SourceLine, WeightedStack};
pub use query::{FieldKey, Mode, Order, Query};
pub use stack_resolver::{Function, Naming, StackResolver};
pub use value::Value;
pub use watch::{Pace, TopControls, TopSnapshot, watch};

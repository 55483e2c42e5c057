//! Histograms and call trees.
//!
//! The caller says what it wants in a [`Query`], folds a session with [`Collector`]s, and gets a [`Profile`]:
//! each distinct stack once, with its weight. Memory follows the number of those stacks, not of samples.
//! A [`Histogram`] groups the stacks into rows. A call tree is built only for a row that is shown, and only
//! down to the threshold. Nothing here prints.

mod call_tree;
mod collector;
mod details;
mod frames;
mod histogram;
pub mod instructions;
pub mod interner;
mod joiner;
mod labels;
mod payloads;
mod profile;
mod query;
mod resolver;
mod squares;
pub mod traced;
mod watch;

pub use call_tree::{Branch, CallTree, Threshold};
pub use collector::Collector;
pub use details::{Detail, End, Span};
pub use frames::Unnamed;
pub use histogram::{Histogram, Row};
pub use joiner::Joiner;
pub use labels::{Label, Labels, Value};
pub use profile::{Code, Command, Context, FrameId, Profile, ResolvedFrame, Spot, Stack, Weight};
pub use query::{Column, FieldKey, Key, Measure, Mode, Order, Query};
pub use resolver::{Function, Naming, Resolver};
pub use watch::{Glimpse, Pace, Steering, watch};

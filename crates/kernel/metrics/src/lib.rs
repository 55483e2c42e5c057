//! Metrics: their expressions, and the groups of events that they need.
//!
//! A [`Planner`] takes the names of metrics. It binds each one's expression to a machine, which resolves its
//! constants, its conditions and the metrics that it refers to, and leaves a formula over events. Then it packs
//! the events into groups that fit the PMUs' counters, and adds those to a parser's set. The caller counts them, and
//! gives the counts to each [`Formula`] of the [`Plan`].

#![forbid(unsafe_code)]

mod bind;
mod common;
mod constants;
mod counters;
mod expression;
mod formula;
mod groups;
mod planner;
mod smi;
mod topdown;
mod transactions;

pub use common::{DEFAULT_GROUPS, common_metrics};
pub use constants::Scope;
pub use ferf_events::tables::Definition;
pub use formula::{Display, Formula, Outcome, Plan, Value};
pub use groups::Sharing;
pub use planner::{ENERGY, Error, Planner, energy_domains};
pub use topdown::topdown_is_per_core;

//! The columns that a table can have: the keys that tell rows apart, and the measures that rows sum.
//!
//! A key is one entry in `table.rs`. Its [`Descriptor`] says what it is called, what it needs of a recording and
//! where a row's [`Value`](crate::Value) comes from. The value's kind decides how it is compared and shown.

mod descriptor;
mod measure;
mod sampled;
mod table;
mod values;

pub use descriptor::{Descriptor, Needs, Topic};
pub(crate) use descriptor::{Part, Resolution, Source};
pub(crate) use measure::latency;
pub use measure::{Aspect, Measure};
pub(crate) use sampled::{Cell, End, Extracted, NO_FRAME, Sampled};
pub use table::{Column, FIELD_NAMES, Key, NAMES};

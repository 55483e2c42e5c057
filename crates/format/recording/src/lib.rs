//! `perf.data`: the file and pipe forms, compression, header features and recovery.
//!
//! [`Recording::scan`] hands out records in stored order, borrowed from a mapped file where it can and from
//! small buffers where it cannot (pipes, compressed records). The caller keeps the [`Buffer`]s that it wants
//! to come back to. [`Writer`] keeps its output readable at every moment: see `docs/reference/format.md`.

#![forbid(unsafe_code)]

mod appender;
mod arguments;
mod buffer;
mod build_id;
mod compression;
mod end;
mod error;
pub mod feature;
mod header;
mod metadata;
mod names;
mod open;
mod part;
mod peek;
mod prologue;
mod runtime_function;
mod scan;
mod sniff;
mod stored;
mod unpacking;
mod unrecorded;
mod walker;
mod writer;

pub use appender::{Appender, Packing, Sink};
pub use buffer::Buffer;
pub use build_id::BuildIdEntry;
pub use end::RecordingEnd;
pub use error::{Error, Flaw};
pub use feature::Feature;
pub use header::Layout;
pub use metadata::{Event, Metadata};
pub use names::append_names;
pub use open::{Input, Recording};
pub use runtime_function::RuntimeFunction;
pub use scan::Scanned;
pub use sniff::{is_recording, is_unfinished};
pub use stored::stored_features;
pub use unrecorded::Unrecorded;
pub use walker::{Entry, Visit};
pub use writer::{Description, Writer};

/// The directory form keeps a copy of the kernel's code under this name.
pub const KCORE_DIRECTORY: &str = "kcore_dir";

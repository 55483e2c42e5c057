//! From rings to a recording.
//!
//! The caller fills in [`Options`] and calls [`record`], which returns when the last file is whole. The rings
//! are emptied at least four times a second and written at once, so a recorder that is killed loses less than
//! a second. A finished file is read once more, and gets the names that its samples need.
//! Nothing is printed here: what the user should hear is passed to a callback as a [`Notice`].

#![forbid(unsafe_code)]

mod attrs;
mod blocked;
mod build_ids;
mod clock;
mod copied_text;
mod counts;
mod describe;
mod error;
mod files;
mod formats;
mod inspect;
mod jit_maps;
mod mapped;
mod names;
mod notice;
mod off_cpu;
mod ongoing;
mod opening;
mod options;
mod preloader;
mod publisher;
mod round;
mod run;
mod schedstat;
mod shards;
pub mod simulation;
mod snapshot;
mod stop;
mod stream;
mod tail;
mod threads;
mod totals;
mod tracing;
mod trigger;
mod unmapped;
mod unwinding;
mod waker;
mod wall;
mod watcher;

pub use counts::CountFile;
pub use error::Error;
use error::refused;
pub use ferf_output::Destination;
pub use names::Objects;
pub use notice::Notice;
pub use options::{Draining, Options, Sampling, Snapshots, Switching, Synthesis, Tracing};
pub use run::{End, Outcome, record};
pub use schedstat::SchedstatFile;
pub use stop::StopHandle;
pub use threads::{Affinity, CpuGroup, Threads};
pub use totals::Totals;

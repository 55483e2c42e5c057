//! Talking to the kernel: opening events, reading their rings, and running a workload.
//!
//! The caller brings finished attrs and a [`Target`]. [`Capture::open`] opens each event on every CPU and
//! thread, settles for less where the kernel or the machine demands it, and says what it gave up. All events
//! of a CPU share one [`Ring`].

mod capture;
mod fallback;
mod ring;
mod signals;
mod syscall;
mod target;
mod workload;

pub use capture::{Capture, Request};
pub use fallback::Concession;
use ferf_machine::Cause;
pub use ring::Ring;
pub use signals::{Signals, die_by};
pub use target::{Target, Tasks};
pub use workload::Workload;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open `{event}`: {cause}")]
    Refused { event: String, cause: Cause },
    #[error(
        "cannot map a ring of {kb} KiB for each CPU: {cause}\n   fix: use a smaller -m, or raise kernel.perf_event_mlock_kb or `ulimit -l`"
    )]
    Ring { kb: usize, cause: std::io::Error },
    #[error("{0}")]
    Target(Cause),
    #[error("cannot run `{program}`: {cause}")]
    Workload { program: String, cause: std::io::Error },
    #[error("cannot control the events: {0}")]
    Control(#[from] std::io::Error),
}

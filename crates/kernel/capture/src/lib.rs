//! Talking to the kernel: opening events, reading their rings, and running a workload.
//!
//! The caller brings finished attrs and a [`Target`]. [`Capture::open`] opens each event on every CPU and
//! thread, settles for less where the kernel or the machine demands it, and says what it gave up. The events
//! of a CPU share a [`Ring`], and those that overwrite share a second. [`Counters::open`] opens events that only count,
//! and goes on without those that the machine lacks.

mod aux_ring;
mod capture;
mod control;
mod counters;
mod drain;
mod execs;
mod fallback;
mod faults;
mod open_files;
pub mod peek;
mod placement;
mod resctrl;
mod ring;
mod signals;
mod syscall;
mod target;
mod trial;
mod workload;

pub use aux_ring::AuxPlan;
pub use capture::{Capture, Request};
pub use control::{Control, Controlled};
pub use counters::{Cell, Counters, ExecWatch};
pub use drain::Drain;
pub use execs::Unwatched;
pub use fallback::Concession;
pub use faults::{Caution, avoid_faults};
use ferf_diagnostic::Diagnostic;
pub use open_files::raise as raise_file_limit;
pub use resctrl::Monitor;
pub use ring::Ring;
pub use signals::{Signals, die_by};
pub use target::{Target, Tasks, is_running};
pub use trial::{attach_program, opens, try_open};
pub use workload::Workload;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open `{event}`: {cause}")]
    Refused { index: usize, event: String, errno: rustix::io::Errno, cause: Box<Diagnostic> },
    #[error(
        "failed to set filter \"{filter}\" on event {event}: {cause}\n   fix: compare the event's fields as in `pid > 1 && comm ~ \"ba*\"`; its `format` file in tracefs lists them"
    )]
    Filter { filter: String, event: String, cause: std::io::Error },
    #[error("`{event}` can bring this machine down, and is refused without --force: {cause}")]
    Dangerous { event: String, cause: Box<Diagnostic> },
    #[error("cannot map a ring of {kb} KiB for each CPU: {cause}")]
    Ring { kb: usize, cause: Diagnostic },
    #[error("{0}")]
    Target(Diagnostic),
    #[error("cannot run `{program}`: {cause}")]
    Workload { program: String, cause: std::io::Error },
    #[error("cannot control the events: {0}")]
    Control(#[from] std::io::Error),
}

fn set_filter(fd: &syscall::EventFd, event: &ferf_events::Event) -> Result<(), Error> {
    let Some(filter) = &event.filter else { return Ok(()) };
    fd.set_filter(filter).map_err(|cause| match event.tracer {
        None => Error::Filter { filter: filter.clone(), event: event.name.clone(), cause },
        Some(_) => Error::Target(Diagnostic::new(
            format!("the kernel refuses the address filter `{filter}`: {cause}"),
            "give no more ranges than the PMU's `nr_addr_filters` in sysfs, and none in a file with -a or -C",
        )),
    })
}

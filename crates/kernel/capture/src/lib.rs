//! Talking to the kernel: opening events, reading their rings, and running a workload.
//!
//! The caller brings finished attrs and a [`Target`]. [`Capture::open`] opens each event on every CPU and
//! thread, falls back where the kernel or the machine demands it, and says what it gave up. The events
//! of a CPU share a [`Ring`], and those that overwrite share a second. [`Counters::open`] opens events that only count,
//! and goes on without those that the machine lacks.

mod aux_ring;
mod bpf;
mod capture;
mod control;
mod counters;
mod drain;
mod execs;
mod fallback;
mod faults;
mod frame_copier;
mod open_files;
mod placement;
mod priority;
mod process_set;
mod resctrl;
mod ring;
mod signals;
mod syscall;
pub mod syscall_strings;
mod target;
mod trial;
mod workload;

pub use aux_ring::AuxPlan;
pub use capture::{Capture, Request};
pub use control::{Control, Controlled};
pub use counters::{Cell, Counters, ExecWatch};
pub use drain::{Drain, DueRecords, RingRecords};
pub use execs::Unwatched;
pub use fallback::Fallback;
pub use faults::{FaultPolicy, avoid_faults};
use ferf_diagnostic::{Diagnostic, diagnostic};
pub use frame_copier::{FrameCopier, FramesAtSample};
pub use open_files::raise as raise_file_limit;
pub use priority::set_realtime_priority;
pub use process_set::{ProcessSet, is_forbidden};
pub use resctrl::Monitor;
pub use ring::Ring;
pub use signals::{Signals, die_by};
pub use target::{Target, Tasks, is_running};
pub use trial::{attach_program, opens, try_open};
pub use workload::{CpuTimes, Workload};

#[derive(Debug)]
pub enum Error {
    Refused { index: usize, event: String, errno: rustix::io::Errno, cause: Box<Diagnostic> },
    Filter { filter: String, event: String, cause: std::io::Error },
    Dangerous { event: String, cause: Box<Diagnostic> },
    Ring { kb: usize, cause: Diagnostic },
    Target(Diagnostic),
    Workload { program: String, cause: std::io::Error },
    Control(std::io::Error),
}

ferf_diagnostic::error_type!(Error);

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Error {
        Error::Control(cause)
    }
}

impl From<&Error> for Diagnostic {
    fn from(error: &Error) -> Diagnostic {
        match error {
            Error::Refused { event, cause, .. } => {
                cause.clone().context(format_args!("cannot open `{event}`"))
            }
            Error::Filter { filter, event, cause } => Diagnostic::new(
                format!("failed to set filter \"{filter}\" on event {event}: {cause}"),
                "compare the event's fields as in `pid > 1 && comm ~ \"ba*\"`; its `format` file in tracefs lists them",
            ),
            Error::Dangerous { event, cause } => cause.clone().context(format_args!(
                "`{event}` can bring this machine down, and is refused without --force"
            )),
            Error::Ring { kb, cause } => {
                cause.clone().context(format_args!("cannot map a ring of {kb} KiB for each CPU"))
            }
            Error::Target(cause) => cause.clone(),
            Error::Workload { program, cause } => diagnostic!("cannot run `{program}`").because(cause),
            Error::Control(cause) => diagnostic!("cannot control the events").because(cause),
        }
    }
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

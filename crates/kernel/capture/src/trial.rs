//! Asking the kernel for an event without ever starting it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use ferf_abi::Attr;
use ferf_abi::attr::{flag, pmu};
use ferf_events::Event;
use rustix::io::Errno;

use crate::fallback::Fallbacks;
use crate::syscall::{EventFd, Subject};

/// Returns whether a task can count an event, or `None` if this user may not try.
pub fn opens(event: &Event) -> Option<bool> {
    match Fallbacks::counting().open(&mut event.clone(), |attr| try_open(attr, None)) {
        Err(Errno::ACCESS | Errno::PERM) => None,
        outcome => Some(outcome.is_ok()),
    }
}

/// Opens an event on this thread or on a whole CPU, and closes it.
pub fn try_open(attr: &Attr, cpu: Option<u32>) -> Result<(), Errno> {
    let attr = Attr { flags: attr.flags | flag::DISABLED, ..attr.clone() };
    EventFd::open(&attr, if cpu.is_some() { Subject::Everything } else { Subject::Thread(0) }, cpu, None)
        .map(drop)
}

/// Lets a BPF program filter a tracepoint for as long as the result is open.
///
/// The kernel keeps programs with the tracepoint, and runs each once for every event that it was attached to. So it
/// gets an event of its own, and not each CPU's.
pub fn attach_program(tracepoint: u64, program: &OwnedFd) -> io::Result<OwnedFd> {
    let attr = Attr { flags: flag::DISABLED, ..Attr::new(pmu::TRACEPOINT, tracepoint) };
    let event = EventFd::open(&attr, Subject::Thread(0), None, None)?;
    // The copy is one that a workload does not inherit.
    event.set_program(program).and_then(|()| event.as_fd().try_clone_to_owned())
}

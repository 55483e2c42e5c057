//! Side-band records beside counters, which by themselves do not show that the kernel has removed them.

use ferf_abi::Attr;
use ferf_abi::attr::{field, flag, pmu, read, software};
use ferf_events::{Event, EventSet};
use ferf_machine::Machine;

use crate::{AuxPlan, Capture, Counters, Request, Target, Tasks, Unwatched};

/// An inherited event needs a ring for each CPU, and each copy of it adds some 3 µs to every fork. More than this
/// many would change what is being measured.
const MAX_EVENTS: usize = 16;
/// This is room for the records of about a hundred execs.
const RING_SIZE: usize = 64 << 10;

pub struct ExecWatch {
    capture: Capture,
    /// It is true if it misses the children that the counters follow.
    pub misses_children: bool,
}

impl ExecWatch {
    /// Returns `None` if the counters need none, or it would cost too much or cannot be had.
    pub fn open(counters: &Counters, tasks: &Tasks, inherit: bool, machine: &Machine) -> Option<ExecWatch> {
        let threads = counters.threads.len();
        if threads > MAX_EVENTS || counters.cells.iter().all(|cell| cell.thread.is_none()) {
            return None;
        }
        let follows = inherit && threads * machine.online_cpus()?.len() <= MAX_EVENTS;
        let mut attr = Attr {
            flags: flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::SAMPLE_ID_ALL | flag::USE_CLOCKID,
            sample_period: 1,
            sample_type: field::TID | field::TIME,
            read_format: read::ID | read::LOST,
            clockid: libc::CLOCK_MONOTONIC,
            ..Attr::new(pmu::SOFTWARE, software::DUMMY)
        };
        attr.set(flag::COMM | flag::COMM_EXEC | flag::MMAP | flag::TASK, true);
        attr.set(flag::DISABLED | flag::ENABLE_ON_EXEC, !tasks.is_attached());
        attr.set(flag::INHERIT, follows);
        let request = Request {
            set: EventSet { events: vec![Event { attr, ..Event::default() }], groups: Vec::new() },
            target: Target { tasks: tasks.clone(), cpus: None },
            ring_size: RING_SIZE.max(rustix::param::page_size()),
            per_thread: !follows,
            aux: AuxPlan::default(),
        };
        Some(ExecWatch {
            capture: Capture::open(request, machine).ok()?,
            misses_children: inherit && !follows,
        })
    }

    /// Call it some twenty times a second. To poll the rings would be to wake up at every thread's exit.
    pub fn empty_rings(&mut self) {
        // Only a ring that overwrites can fail to be emptied.
        let _ = self.capture.drain(false, &mut Vec::new(), &mut ());
    }

    pub fn unwatched(&mut self) -> Option<Unwatched> {
        self.empty_rings();
        self.empty_rings();
        self.capture.unwatched()
    }
}

//! A set of events that count, open on every CPU or thread of a target.

mod affinity;
mod exec_watch;
mod first_open;
mod hotplug;
mod open;

use std::io;

pub use exec_watch::ExecWatch;
use ferf_abi::attr::{flag, read};
use ferf_abi::sample::Reading;
use ferf_abi::stat::Counts;
use ferf_abi::{Cursor, Endian};
use ferf_diagnostic::Diagnostic;
use ferf_events::EventSet;
use ferf_machine::Hotplug;
use rustix::io::Errno;

use crate::Fallback;
use crate::syscall::EventFd;

/// A `Cell` is one event on one CPU, one thread, or a thread while it is on a CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub event: usize,
    pub cpu: Option<u32>,
    pub thread: Option<i32>,
}

/// A `Batch` is a group in one place. Its cells follow those of the batch before it.
#[derive(Default)]
struct Batch {
    fds: Vec<EventFd>,
    members: Vec<usize>,
    cpu: Option<u32>,
    /// The format is the leader's.
    read_format: u64,
    flags: u64,
    /// These index `Counters::witnesses`, for the CPUs that the group is confined to if its thread is not.
    witnesses: Vec<usize>,
    enabled: std::cell::Cell<bool>,
    /// It holds what its cells had counted when their CPU last went offline, if it has.
    carried: Vec<Counts>,
}

pub struct Counters {
    /// They are as they were opened, after any fallback.
    pub set: EventSet,
    /// For each event, this says why the machine cannot count it.
    pub refusals: Vec<Option<Diagnostic>>,
    pub cells: Vec<Cell>,
    /// These are the threads that were there to be watched.
    pub threads: Vec<i32>,
    pub fallbacks: Vec<Fallback>,
    /// It is true if threads kept appearing while events were being opened, so that some may have none.
    pub raced: bool,
    /// If it is set, the calling thread moves to a CPU before it starts, stops or reads the counters there.
    pub visits_cpus: bool,
    batches: Vec<Batch>,
    /// The kernel's enabled time is all that a thread ran, anywhere. A witness is a software event on one CPU,
    /// whose running time is the thread's time there.
    witnesses: Vec<Batch>,
    attached: bool,
    hotplug: Option<Hotplug>,
}

impl Batch {
    fn read(&self, out: &mut Vec<Counts>) -> io::Result<()> {
        let (together, start) = (self.read_format & read::GROUP != 0, out.len());
        let each = if together { self.fds.len() } else { 1 };
        let words = 2 + usize::from(together) + each * (1 + usize::from(self.read_format & read::ID != 0));
        let mut bytes = vec![0; 8 * words];
        // A leader gives its whole group, until its CPU goes offline: the kernel then makes each a group of its own.
        while let Some(fd) = self.fds.get(out.len() - start) {
            let (len, before) = (read_retrying(fd, &mut bytes)?, out.len());
            if let Ok(reading) =
                Reading::parse(&mut Cursor::new(&bytes[..len], Endian::Native), self.read_format)
            {
                let (enabled, running) =
                    (reading.time_enabled().unwrap_or(0), reading.time_running().unwrap_or(0));
                out.extend(reading.counters().map(|counter| Counts {
                    value: counter.value,
                    enabled,
                    running,
                }));
            }
            // A pinned event that lost its counter reads as the end of a file.
            if out.len() == before {
                out.extend(std::iter::repeat_n(Counts { value: 0, enabled: 1, running: 0 }, each));
            }
        }
        out.truncate(start + self.fds.len());
        for (counts, carried) in out[start..].iter_mut().zip(&self.carried) {
            counts.value = counts.value.saturating_add(carried.value);
            counts.enabled = counts.enabled.saturating_add(carried.enabled);
            counts.running = counts.running.saturating_add(carried.running);
        }
        Ok(())
    }
}

/// The kernel refuses to read a group while a child's copy of it is half made or half gone.
fn read_retrying(fd: &EventFd, bytes: &mut [u8]) -> io::Result<usize> {
    for _ in 0..1000 {
        match rustix::io::read(fd, &mut *bytes) {
            Err(Errno::CHILD) => std::thread::sleep(std::time::Duration::from_micros(100)),
            outcome => return Ok(outcome?),
        }
    }
    Err(Errno::CHILD.into())
}

impl Counters {
    /// Witnesses run inside their events' time, so that the gap between two calls never looks like a turn missed.
    fn switch(&self, enabled: bool, chosen: impl Fn(&Batch) -> bool) -> io::Result<()> {
        let order = if enabled { [&self.batches, &self.witnesses] } else { [&self.witnesses, &self.batches] };
        // A thread that starts during the first pass can inherit the old state.
        for _ in 0..=usize::from(self.attached) {
            for batches in order {
                self.visit(batches.iter().filter(|batch| chosen(batch)), |_, batch| {
                    batch.enabled.set(enabled);
                    batch.fds[0].set_enabled(enabled)
                })?;
            }
        }
        Ok(())
    }

    /// Calls `work` with each batch and its position, in any order.
    fn visit<'a>(
        &self,
        batches: impl Iterator<Item = &'a Batch>,
        mut work: impl FnMut(usize, &Batch) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.visits_cpus {
            return affinity::on_their_cpus(batches, work);
        }
        batches.enumerate().try_for_each(|(position, batch)| work(position, batch))
    }

    /// Starts the events that do not wait for an exec.
    pub fn start(&self) -> io::Result<()> {
        self.switch(true, |batch| batch.flags & flag::ENABLE_ON_EXEC == 0)
    }

    pub fn set_enabled(&self, enabled: bool) -> io::Result<()> {
        self.switch(enabled, |_| true)
    }

    /// Starts or stops the groups that have a chosen event.
    pub fn set_groups_enabled(&self, enabled: bool, chosen: impl Fn(usize) -> bool) -> io::Result<()> {
        // The others may need the witnesses, so those only ever go on.
        self.switch(enabled, |batch| {
            batch.members.iter().any(|&event| chosen(event)) || (enabled && batch.members.is_empty())
        })
    }

    /// Returns what each cell has counted since it was opened. Its enabled time leaves out what its thread spent on
    /// CPUs where it could not count. An event of the kernel that had to be limited to user space was never enabled.
    pub fn read(&self) -> io::Result<Vec<Counts>> {
        let (mut seen, mut counts) = (Vec::new(), Vec::with_capacity(self.cells.len()));
        self.witnesses.iter().try_for_each(|witness| witness.read(&mut seen))?;
        let mut readings = vec![Vec::new(); self.batches.len()];
        self.visit(self.batches.iter(), |position, batch| batch.read(&mut readings[position]))?;
        for (batch, reading) in self.batches.iter().zip(readings) {
            let start = counts.len();
            counts.extend(reading);
            if !batch.witnesses.is_empty() {
                let present: u64 = batch.witnesses.iter().map(|&witness| seen[witness].running).sum();
                counts[start..]
                    .iter_mut()
                    .for_each(|counts| counts.enabled = present.min(counts.enabled).max(counts.running));
            }
        }
        if self.fallbacks.contains(&Fallback::UserSpace) {
            for (cell, counts) in self.cells.iter().zip(&mut counts) {
                // The user has asked for all of these, so a zero would be wrong.
                let event = &self.set.events[cell.event];
                if counts.value == 0 && event.attr.has(flag::EXCLUDE_KERNEL) && event.happens_in_the_kernel()
                {
                    *counts = Counts::default();
                }
            }
        }
        Ok(counts)
    }
}

//! A set of events, open on every CPU and thread of a target.

mod drain;
mod hotplug;
mod open;
mod wait;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use ferf_abi::attr::{flag, read};
use ferf_abi::auxtrace::{Chunk, TimeConversion};
use ferf_abi::sample::Reading;
use ferf_abi::{Cursor, Endian};
use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet};
use ferf_machine::Hotplug;
use hotplug::Aliases;
use open::Plan;
pub use open::Request;

use crate::aux_ring::{self, AuxRing};
use crate::execs::Execs;
use crate::fallback::Fallbacks;
use crate::syscall::EventFd;
use crate::{Error, Fallback, Ring, Unwatched};

struct Opened {
    fd: EventFd,
    event: usize,
    cpu: u32,
    tid: Option<i32>,
    id: u64,
    /// It is true if it is pinned and has lost its counter. Polling it then returns at once.
    has_failed: bool,
}

struct CpuRing {
    cpu: u32,
    /// This is set for a ring that follows a thread to any CPU.
    tid: Option<i32>,
    aux: Option<AuxRing>,
    ring: Ring,
    /// It is the one of `Capture::opened` that the ring was mapped from.
    owner: usize,
    /// These are the events that write to the ring and whose tasks may still run. Polling one that has not failed is
    /// enough.
    live: Vec<usize>,
    crowded: bool,
    is_side_ring: bool,
}

impl CpuRing {
    /// Returns whether it is of the kind that an event writes to.
    fn suits(&self, event: &Event) -> bool {
        (self.ring.is_backward(), self.is_side_ring)
            == (event.attr.has(flag::WRITE_BACKWARD), event.has_side_ring)
    }
}

pub struct Capture {
    /// They are as they were opened, after any fallback.
    pub set: EventSet,
    /// It is true if threads appeared while events were being opened. Such a thread may have inherited them and been
    /// given its own too, and is then sampled twice.
    pub raced: bool,
    fallbacks: Fallbacks,
    /// It says whether each event has been opened once, which fixes its attr.
    has_opened: Vec<bool>,
    /// It says why the last thread that was passed over could not be watched.
    denial: Option<Error>,
    opened: Vec<Opened>,
    rings: Vec<CpuRing>,
    /// It says whether each event is meant to be on.
    enabled: Vec<Cell<bool>>,
    /// This is set for events on tasks, which the kernel can remove.
    execs: Option<Execs>,
    /// It comes with what it takes to open the events on another CPU.
    hotplug: Option<(Hotplug, Plan)>,
    aliases: Aliases,
    failures: wait::Failures,
    /// For each event, this counts the records that were lost by copies of it that ended with their CPU.
    lost_by_ended: Vec<u64>,
}

impl Capture {
    pub fn fallbacks(&self) -> &[Fallback] {
        &self.fallbacks.fallbacks
    }

    pub fn ids(&self, event: usize) -> Vec<u64> {
        self.opened.iter().filter(|opened| opened.event == event).map(|opened| opened.id).collect()
    }

    /// Returns the threads that events were opened on, without those that have inherited them.
    pub fn threads(&self) -> BTreeSet<i32> {
        self.opened.iter().filter_map(|opened| opened.tid).collect()
    }

    /// Returns the descriptors of the chosen events, each with its CPU.
    pub(crate) fn descriptors(
        &self,
        chosen: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (u32, BorrowedFd<'_>)> {
        self.opened
            .iter()
            .filter(move |opened| chosen(opened.event))
            .map(|opened| (opened.cpu, opened.fd.as_fd()))
    }

    /// Has a BPF program run at each sample of the chosen events. It is enough if some take it.
    pub(crate) fn set_program(
        &self,
        program: &std::os::fd::OwnedFd,
        chosen: impl Fn(usize) -> bool,
    ) -> io::Result<()> {
        let outcomes = self
            .opened
            .iter()
            .filter(|opened| chosen(opened.event))
            .map(|opened| opened.fd.set_program(program));
        outcomes.fold(Err(io::ErrorKind::Unsupported.into()), Result::or)
    }

    /// Returns the CPUs that have a ring, in their order.
    pub fn cpus(&self) -> Vec<u32> {
        BTreeSet::from_iter(self.rings.iter().map(|cpu_ring| cpu_ring.cpu)).into_iter().collect()
    }

    /// Returns the CPUs whose rings came close to being full before the last [`Self::drain`].
    pub fn crowded(&self) -> Vec<u32> {
        self.rings.iter().filter(|cpu_ring| cpu_ring.crowded).map(|cpu_ring| cpu_ring.cpu).collect()
    }

    /// Starts or stops the chosen events, with all that has inherited them.
    pub fn set_enabled(&self, enabled: bool, chosen: impl Fn(usize) -> bool) -> io::Result<()> {
        (0..self.enabled.len())
            .filter(|&event| chosen(event))
            .for_each(|event| self.enabled[event].set(enabled));
        self.opened
            .iter()
            .filter(|opened| chosen(opened.event))
            .try_for_each(|opened| opened.fd.set_enabled(enabled))
    }

    /// Returns the programs that the kernel has stopped watching, as far as the drain before the last has shown.
    pub(crate) fn unwatched(&self) -> Option<Unwatched> {
        // Asking every event for its losses is slow.
        let execs = self.execs.as_ref().filter(|execs| execs.unwatched(false).is_some())?;
        execs.unwatched(self.lost().iter().any(|&lost| lost > 0))
    }

    /// Returns why a part of the target has not been watched. Call it after the last [`Self::drain`].
    pub fn gaps(&mut self) -> Vec<Diagnostic> {
        if let Some(execs) = &mut self.execs {
            execs.add_round(&[]);
        }
        let cpus = self.hotplug.as_ref().and_then(|(hotplug, plan)| hotplug.missed(&plan.machine));
        let unwatched = self.unwatched().map(|unwatched| unwatched.cause());
        unwatched.into_iter().chain(cpus).chain(self.failures.causes(&self.set)).collect()
    }

    pub fn time_conversion(&self) -> Option<TimeConversion> {
        aux_ring::time_conversion(&self.rings.first()?.ring)
    }

    /// Returns what is new in the AUX rings. Those that are overwritten give theirs only for a `snapshot`.
    pub fn take_traces(&mut self, snapshot: bool) -> io::Result<Vec<(Chunk, Vec<u8>)>> {
        let mut traces = Vec::new();
        let writers = || self.opened.iter().filter(|opened| self.set.events[opened.event].tracer.is_some());
        if snapshot {
            writers().try_for_each(|opened| opened.fd.set_enabled(false))?;
        }
        for CpuRing { cpu, tid, aux, ring, .. } in &mut self.rings {
            let Some(aux) = aux.as_mut().filter(|aux| aux.is_overwritten() == snapshot) else { continue };
            let trace = aux.take(ring);
            // The kernel turns an event off when its ring is full, and leaves it so.
            if snapshot || trace.is_some() {
                let own =
                    writers().filter(|opened| opened.cpu == *cpu && (tid.is_none() || opened.tid == *tid));
                own.filter(|opened| self.enabled[opened.event].get())
                    .try_for_each(|opened| opened.fd.set_enabled(true))?;
            }
            traces.extend(trace.filter(|(_, bytes)| !bytes.is_empty()));
        }
        Ok(traces)
    }

    /// Returns how many records of each event have found their ring full, on a kernel that counts them.
    pub fn lost(&self) -> Vec<u64> {
        let mut lost = self.lost_by_ended.clone();
        self.opened.iter().for_each(|opened| lost[opened.event] += self.lost_by(opened));
        lost
    }

    /// Returns what an event has counted so far, whether or not that led to samples.
    pub fn count(&self, event: usize) -> u64 {
        let copies = self.opened.iter().filter(|opened| opened.event == event);
        copies.filter_map(|opened| self.counter_of(opened)).map(|counter| counter.value).sum()
    }

    fn lost_by(&self, opened: &Opened) -> u64 {
        let is_counted = self.set.events[opened.event].attr.read_format & read::LOST != 0;
        is_counted.then(|| self.counter_of(opened)).flatten().map_or(0, |counter| counter.lost)
    }

    fn counter_of(&self, opened: &Opened) -> Option<ferf_abi::sample::Counter> {
        let format = self.set.events[opened.event].attr.read_format;
        let values = if format & read::GROUP == 0 { 1 } else { self.set.events.len() };
        let mut bytes = vec![0; 24 * (1 + values)];
        let len = rustix::io::read(&opened.fd, &mut bytes[..]).unwrap_or(0);
        let reading = Reading::parse(&mut Cursor::new(&bytes[..len], Endian::Native), format);
        reading.ok()?.counters().find(|counter| counter.id == opened.id)
    }
}

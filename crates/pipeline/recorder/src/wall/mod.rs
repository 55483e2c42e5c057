//! `--wall`: one event whose samples account for all of each thread's time.
//!
//! The records of switches say exactly when a thread ran and when it waited, and those of wakeups when a blocked thread
//! became runnable. Stacks come from samples of a clock, from samples at switches, and from reading a thread that stays
//! blocked. A thread can go on on another CPU, so all these are put in time order, up to a moment from before the rings
//! were read.

mod changes;
mod sums;
mod thinning;
mod thread;
mod threads;
mod writer;

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use changes::{Change, Decoder, TimedChange, WakeupFields};
use ferf_abi::attr::{field, flag};
use ferf_abi::record::Header;
use ferf_abi::{Endian, Record, SampleId, SampleLayout};
use ferf_capture::{Capture, RingRecords, Tasks};
use ferf_diagnostic::Diagnostic;
use ferf_events::WallRole;
use ferf_machine::Machine;
use ferf_recording::Description;
use ferf_recording::feature::id;
use thinning::Thinning;
use threads::Threads;
use writer::Writer;

use crate::Options;
use crate::blocked::{BlockedReader, Found};
use crate::unwinding::Unwinding;

pub(crate) struct Wall {
    /// It has the role of each event of the capture.
    roles: Vec<Option<WallRole>>,
    clock_id: i32,
    machine: Machine,
    decoder: Decoder,
    /// It holds what is too recent to be applied.
    recent: Vec<TimedChange>,
    /// It is the time up to which changes have been applied.
    horizon: u64,
    threads: Threads,
    writer: Writer,
    blocked: BlockedReader,
    thinning: Thinning,
    /// It is true while the events are meant to be on.
    is_on: bool,
}

fn wakeup_fields(machine: &Machine) -> Result<WakeupFields, Diagnostic> {
    let format = crate::formats::parse(machine, "sched", "sched_waking");
    format.as_ref().and_then(WakeupFields::of).ok_or_else(|| {
        let what =
            "cannot record wakers: the format of sched:sched_waking is unreadable, or lacks the woken thread";
        Diagnostic::new(what, "add --no-wakers")
    })
}

impl Wall {
    /// Returns `None` unless the capture has the events for it. `description` has the attrs of unwound samples.
    pub fn new(
        options: &Options,
        capture: &Capture,
        description: &Description,
        machine: &Machine,
    ) -> Result<Option<Wall>, Diagnostic> {
        let roles: Vec<_> = capture.set.events.iter().map(|event| event.wall_role).collect();
        let has_wakeups = roles.iter().any(|role| matches!(role, Some(WallRole::Wakeups { .. })));
        let wakeups = has_wakeups.then(|| wakeup_fields(machine)).transpose()?;
        Ok(Wall::with_roles(roles, wakeups, options, description, machine))
    }

    fn with_roles(
        roles: Vec<Option<WallRole>>,
        wakeups: Option<WakeupFields>,
        options: &Options,
        description: &Description,
        machine: &Machine,
    ) -> Option<Wall> {
        let clock = &description.events[roles.iter().position(|&role| role == Some(WallRole::Clock))?];
        let with_roles =
            description.events.iter().zip(&roles).filter_map(|(event, role)| Some((event, (*role)?)));
        let before_period = field::IDENTIFIER
            | field::IP
            | field::TID
            | field::TIME
            | field::ADDR
            | field::ID
            | field::STREAM_ID
            | field::CPU;
        let decoder = Decoder {
            period_offset: Header::SIZE + 8 * (clock.attr.sample_type & before_period).count_ones() as usize,
            tracker: description.events.iter().find(|event| event.attr.has(flag::COMM))?.attr.clone(),
            events: with_roles
                .flat_map(|(event, role)| {
                    event.ids.iter().map(move |&id| (id, (role, SampleLayout::new(&event.attr))))
                })
                .collect(),
            any_layout: SampleLayout::new(&clock.attr),
            wakeups,
            keeps_switches: options.sampling.sideband_flags & flag::CONTEXT_SWITCH != 0,
            taken: 0,
        };
        let mut threads = Threads::default();
        threads.follows_births = clock.attr.has(flag::INHERIT) || options.tasks == Some(Tasks::All);
        threads.is_clock_partial = clock.attr.has(flag::EXCLUDE_KERNEL | flag::EXCLUDE_USER);
        let is_on = options.schedule.is_none();
        Some(Wall {
            clock_id: clock.attr.clockid,
            writer: Writer::new(
                &clock.attr,
                *clock.ids.first()?,
                machine.clone(),
                is_on && options.tasks.is_none(),
            ),
            blocked: BlockedReader::new(machine.clone(), &clock.attr),
            machine: machine.clone(),
            recent: Vec::new(),
            horizon: 0,
            thinning: Thinning::default(),
            roles,
            decoder,
            threads,
            is_on,
        })
    }

    /// Returns the description with one event in place of those that have roles. Records of losses can have the ids of
    /// any of them.
    pub fn describe(&self, mut description: Description) -> Description {
        let mut roles = self.roles.iter();
        let is_helper =
            |_: &mut _| roles.next().is_some_and(|role| role.is_some_and(|role| role != WallRole::Clock));
        let ids: Vec<u64> =
            description.events.extract_if(.., is_helper).flat_map(|event| event.ids).collect();
        for (event, role) in description.events.iter_mut().zip(&self.roles) {
            if *role == Some(WallRole::Clock) {
                event.attr.sample_type |= field::RAW;
                event.ids.extend(&ids);
            }
        }
        if !self.decoder.keeps_switches {
            description.events.iter_mut().for_each(|event| event.attr.set(flag::CONTEXT_SWITCH, false));
        }
        if !description.events.iter().any(|event| event.attr.pmu == ferf_abi::attr::pmu::TRACEPOINT) {
            description.features.retain(|feature| feature.id() != id::TRACING_DATA);
        }
        description
    }

    /// Returns the time on the events' clock.
    pub fn now(&self) -> u64 {
        crate::describe::now(self.clock_id).unwrap_or(0)
    }

    /// Returns whether an event is to be on when the others are. One that has no stand-in always is.
    pub fn wants(&self, event: usize) -> bool {
        let has = |role| self.roles.contains(&Some(role));
        match self.roles[event] {
            Some(WallRole::Clock) if !has(WallRole::SlowClock) => true,
            Some(WallRole::EverySwitch) if !has(WallRole::SomeSwitches) => true,
            role => role.is_none_or(|role| role.is_on(self.thinning.is_thinned)),
        }
    }

    /// Notes that the `chosen` events are turned on or off now.
    pub fn set_enabled(&mut self, enabled: bool, chosen: impl Fn(usize) -> bool) {
        let is_chosen = self.roles.iter().position(|&role| role == Some(WallRole::Clock)).is_some_and(chosen);
        if is_chosen && std::mem::replace(&mut self.is_on, enabled) != enabled {
            self.recent.push(TimedChange::of_all(self.now(), Change::Recording(enabled)));
        }
    }

    /// Starts to count the time of running tasks, for all of them at once. The events must be open.
    pub fn start(&mut self, threads: Vec<(i32, i32)>) {
        let now = self.now();
        self.recent.push(TimedChange::of_all(now, Change::Recording(self.is_on)));
        self.add_threads(threads, now);
    }

    /// Takes in threads whose states the records do not tell, by their processes and their own ids.
    fn add_threads(&mut self, threads: Vec<(i32, i32)>, time: u64) {
        for (pid, tid) in threads {
            let change = Change::Found(self.machine.activity(tid));
            self.recent.push(TimedChange { time, pid, tid, cpu: 0, change });
        }
    }

    /// Takes its records out of the rings'. `lossy` has the CPUs that have lost records since the last call, or is empty
    /// if it is not known which have.
    pub fn take_from(&mut self, rings: &mut [RingRecords], lossy: Option<&[u32]>) {
        let mut last_switches = Vec::new();
        for (number, RingRecords { cpu, records }) in rings.iter_mut().enumerate() {
            let (first, mut read, mut kept) = (self.recent.len(), 0, 0);
            while let Some(record) = Record::first(&records[read..], Endian::Native) {
                let size = record.size();
                if self.decoder.decode(&record, *cpu, &mut self.recent) {
                    records.copy_within(read..read + size, kept);
                    kept += size;
                }
                read += size;
            }
            records.truncate(kept);
            let changes = &self.recent[first..];
            for switch in changes.iter().filter(|each| matches!(each.change, Change::SwitchedOut { .. })) {
                self.thinning.count_switch(number, switch.time);
            }
            if let Some(last) = changes
                .iter()
                .rfind(|each| matches!(each.change, Change::SwitchedIn | Change::SwitchedOut { .. }))
            {
                last_switches.push((*cpu, last.time));
            }
        }
        if let Some(lossy) = lossy {
            // A ring loses records from when it is full until it has been read.
            let last_on =
                |cpu: &u32| last_switches.iter().find(|(own, _)| own == cpu).map_or(0, |&(_, time)| time);
            let trusted = lossy.iter().map(last_on).min().unwrap_or(0);
            let now = self.now();
            self.recent
                .push(TimedChange::of_all(trusted.clamp(self.horizon, now.max(self.horizon)), Change::Loss));
            self.recent.push(TimedChange::of_all(now, Change::LossOver));
            self.add_threads(self.threads.ids(), now);
        }
    }

    /// Appends the spans that are complete before `horizon` to `records`.
    pub fn advance(&mut self, horizon: u64, records: &mut Vec<u8>) {
        self.recent.sort_by_key(|change| change.time);
        for change in self.recent.drain(..self.recent.partition_point(|change| change.time < horizon)) {
            let is_recording =
                if let Change::Recording(is_on) = change.change { is_on } else { self.writer.is_recording };
            self.threads.apply(change, &mut self.writer);
            self.writer.is_recording = is_recording;
        }
        self.horizon = horizon;
        records.append(&mut self.writer.out.out);
    }

    /// Appends the time of all threads so far, for the end of a file.
    pub fn cut(&mut self, records: &mut Vec<u8>) {
        self.threads.cut(self.horizon, &mut self.writer);
        records.append(&mut self.writer.out.out);
    }

    /// Returns whether a thread may be blocked whose stack has yet to be read.
    pub fn has_unread_waits(&self) -> bool {
        self.is_on && (self.threads.has_unread_waits() || !self.recent.is_empty())
    }

    /// Reads the stacks of the threads that stay blocked without one: `all`, or as many as a round has time for.
    pub fn read_blocked(&mut self, unwinding: &mut Unwinding, all: bool) {
        /// Times are in nanoseconds.
        const BUDGET: u64 = 2_000_000;
        // A younger wait is likely to end while it is read, and a busy program has many.
        let youngest = if self.thinning.is_thinned { 8_000_000 } else { 1_000_000 };
        let (started, clock_id) = (self.now(), self.clock_id);
        let now = || crate::describe::now(clock_id).unwrap_or(0);
        self.threads.offer_unread_waits(|wait| {
            let is_due = started.saturating_sub(wait.since) >= youngest
                && (all || now().saturating_sub(started) < BUDGET);
            if !(is_due && self.is_on) {
                return false;
            }
            let who = SampleId { pid: wait.pid, tid: wait.tid, time: started, ..SampleId::ZERO };
            let stack = match self.blocked.read(wait.pid, wait.tid) {
                Found::Blocked(call) => {
                    let frames = self.blocked.unwind(who, &call, unwinding);
                    Some(Arc::new(self.writer.stack(who, &frames, call.syscall)))
                }
                Found::Exited => None,
                Found::Nothing => return true,
            };
            let change = Change::Read(wait.since, stack);
            self.recent.push(TimedChange { time: now(), pid: wait.pid, tid: wait.tid, cpu: 0, change });
            true
        });
    }

    /// Changes to the events that suit how often threads switch.
    pub fn adapt(&mut self, capture: &Capture) -> io::Result<()> {
        if self.thinning.decide(self.horizon) && self.is_on {
            let has_stand_in =
                |event: usize| self.roles[event].is_some_and(|role| role.is_on(true) != role.is_on(false));
            capture.set_enabled(false, |event| has_stand_in(event) && !self.wants(event))?;
            capture.set_enabled(true, |event| has_stand_in(event) && self.wants(event))?;
        }
        Ok(())
    }

    pub fn forget_names(&mut self) {
        self.writer.forget_names();
    }

    /// Returns how many samples it has taken out of the rings' records, and how many it has written.
    pub fn counts(&self) -> [u64; 2] {
        [self.decoder.taken, self.writer.written]
    }

    /// Returns when the spans that were written since the last call began and ended.
    pub fn take_times(&mut self) -> Option<RangeInclusive<u64>> {
        self.writer.times.take()
    }

    /// Returns why blocked threads could not be read, if that is so.
    pub fn refusal(&self) -> Option<Diagnostic> {
        self.blocked.refusal("have no stack")
    }
}

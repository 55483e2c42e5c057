//! What is done with each record.

use ferf_diagnostic::Diagnostic;
use std::sync::atomic::{AtomicBool, Ordering};

use ferf_abi::sideband::Sideband;
use ferf_abi::{CpuMode, Endian, SampleId};
use ferf_recording::Metadata;
use ferf_samples::{Filter, Item, Print, Resolver, ThreadSample};
use ferf_syscalls::Table;
use foldhash::{HashMap, HashSet};

use super::coverage::Coverage;
use super::descriptors::Descriptors;
use super::file_tables::Thread;
use super::roles::Role;
use super::task::Task;
use super::{Call, Known, Line, OpenFile, Selection, Show, Subject, Summary, SummaryMode, ThreadSummary};

#[derive(Default)]
pub struct Options {
    /// It is `None` for no syscalls. The others that come only serve to follow descriptors.
    pub syscalls: Option<Selection>,
    /// For each event that is not about syscalls, it says whether the samples are shown.
    pub shown: Vec<bool>,
    pub filter: Filter,
    /// These processes and threads are left out.
    pub ignored: Vec<i32>,
    pub lines: bool,
    /// A call that has not returned is shown when another line comes, and not only when its thread ends.
    pub interleave: bool,
    pub summary: Option<SummaryMode>,
    /// It is true if every call that changes a watched process's descriptors is seen.
    pub descriptors: bool,
    /// It is true if the kernel chose the calls by their numbers, which mean other calls to a 32-bit program.
    pub chosen_by_number: bool,
    /// These show only the calls that took longer than this many nanoseconds, and only those that failed.
    pub longer_than: Option<u64>,
    pub only_failures: bool,
    pub max_lines: Option<u64>,
    /// These are the events that start and stop the trace, and whether they are shown themselves.
    pub switch_on: Option<usize>,
    pub switch_off: Option<usize>,
    pub show_switches: bool,
}

/// These tables give calls their meaning.
pub(super) struct Tables {
    /// It holds the machine's own table and that of its 32-bit programs, each with whether each number is selected.
    tables: Vec<(Table, Vec<bool>)>,
    unnamed_selected: bool,
    endian: Endian,
    copied: bool,
}

impl Tables {
    fn of(&self, narrow: bool) -> &(Table, Vec<bool>) {
        self.tables.get(usize::from(narrow)).unwrap_or(&self.tables[0])
    }

    pub fn selects(&self, narrow: bool, number: i64) -> bool {
        self.of(narrow).1.get(number as usize).copied().unwrap_or(self.unnamed_selected)
    }

    pub fn know<'a>(&'a self, call: &'a Call) -> Known<'a> {
        let table = &self.of(call.narrow).0;
        let copied = self.copied && !call.narrow;
        Known { call, syscall: table.get(call.number), table, endian: self.endian, copied }
    }
}

/// Lines go here.
pub(super) struct LineOutput<'a, S> {
    pub show: S,
    origin: Option<u64>,
    lines_left: u64,
    done: &'a AtomicBool,
}

impl<S: Show> LineOutput<'_, S> {
    pub fn put(&mut self, resolver: &Resolver, line: Line, out: &mut Vec<u8>) {
        if self.lines_left > 0
            && self.show.show(resolver, &Line { origin: self.origin.unwrap_or(0), ..line }, out)
        {
            self.lines_left -= u64::from(!matches!(line.subject, Subject::Lost(_)));
            self.done.store(self.lines_left == 0, Ordering::Relaxed);
        }
    }
}

pub struct Tracer<'a, S> {
    pub(super) options: Options,
    pub(super) tables: Tables,
    pub(super) outlet: LineOutput<'a, S>,
    pub(super) tasks: HashMap<i32, Task>,
    /// It is the thread that entered a syscall last.
    pub(super) current: Option<i32>,
    pub(super) descriptors: Descriptors,
    /// It holds the 32-bit processes of a 64-bit kernel.
    pub(super) narrow: HashSet<i32>,
    /// It is true once one of those has been seen.
    has_seen_narrow: bool,
    pub(super) coverage: Coverage,
    /// It holds the CPUs that syscalls have come from, if only some were recorded.
    pub(super) recorded_cpus: HashSet<i32>,
    /// It counts the exits that may not belong to their thread's last entry, for lack of coverage.
    pub(super) unjoined: u64,
    roles: Vec<Role>,
    switched_on: bool,
    pub summary: Summary,
}

impl Line<'_> {
    pub(super) fn at<'a>(sample: &'a ThreadSample<'a>, subject: Subject<'a>) -> Line<'a> {
        let SampleId { pid, tid, time, cpu, .. } = sample.fields.who;
        Line { time, origin: 0, pid, tid, cpu, name: sample.thread.name, subject, sample: Some(sample) }
    }
}

impl<'a, S: Show> Tracer<'a, S> {
    /// `done` is set once [`Options::max_lines`] have been shown.
    pub fn new(
        mut options: Options,
        table: Table,
        metadata: &Metadata,
        show: S,
        done: &'a AtomicBool,
    ) -> Self {
        let roles: Vec<Role> = metadata.events.iter().map(Role::of).collect();
        let coverage = Coverage::of(metadata);
        options.descriptors &= coverage == Coverage::Whole;
        let selects =
            |name: Option<&str>| options.syscalls.as_ref().is_some_and(|syscalls| syscalls.has(name));
        let with_choices = |table: Table| {
            let numbers = 0..=table.all().last().map_or(0, |(number, _)| number.into());
            let selected = numbers.map(|number| selects(table.get(number).map(|call| call.name))).collect();
            (table, selected)
        };
        let narrow = table.narrow();
        let copied = metadata.arguments.is_some();
        let tables = [table].into_iter().chain(narrow).map(with_choices).collect();
        Tracer {
            tables: Tables { tables, unnamed_selected: selects(None), endian: metadata.endian, copied },
            outlet: LineOutput {
                show,
                origin: None,
                lines_left: options.max_lines.unwrap_or(u64::MAX),
                done,
            },
            tasks: HashMap::default(),
            current: None,
            descriptors: Descriptors::default(),
            narrow: HashSet::default(),
            has_seen_narrow: false,
            switched_on: options.switch_on.is_none(),
            summary: Summary::default(),
            coverage,
            recorded_cpus: HashSet::default(),
            unjoined: 0,
            roles,
            options,
        }
    }

    /// Tells of a descriptor that was open before the trace began.
    pub fn was_open(&mut self, pid: i32, fd: i32, file: OpenFile) {
        self.descriptors.tables.of(Thread { pid, tid: pid }).insert(fd, file);
    }

    /// Tells of a process whose descriptors can change unseen. They have no paths until its next exec.
    pub fn cannot_follow(&mut self, pid: i32) {
        self.descriptors.tables.of(Thread { pid, tid: pid }).make_opaque();
    }

    /// Returns a warning about the calls that could not be joined, other than for lost events.
    pub fn unjoined_warning(&self) -> Option<Diagnostic> {
        self.coverage.warning(self.unjoined)
    }

    /// Returns a warning if a 32-bit program ran while the kernel left calls out by their 64-bit numbers.
    pub fn narrow_warning(&self) -> Option<Diagnostic> {
        (self.has_seen_narrow && self.options.chosen_by_number).then(|| {
            Diagnostic::new(
                "a 32-bit program's calls are missing if they have the 64-bit number of one that `!` leaves out",
                "name the syscalls that you want with -e, or trace all",
            )
        })
    }

    /// Returns how many descriptors got their path from the call that opened them.
    pub fn named_descriptors(&self) -> u64 {
        self.descriptors.named
    }

    /// Shows the calls that never returned and have not been shown.
    pub fn finish(&mut self, resolver: &Resolver, out: &mut Vec<u8>) -> &mut S {
        let mut tids: Vec<i32> = self.tasks.keys().copied().collect();
        tids.sort_by_key(|tid| (self.tasks[tid].entered(), *tid));
        tids.into_iter().for_each(|tid| self.announce(resolver, tid, out));
        &mut self.outlet.show
    }

    pub fn show(&mut self) -> &mut S {
        &mut self.outlet.show
    }

    /// Returns whether the samples of this event become parts of syscalls.
    pub fn is_of_syscalls(&self, event: usize) -> bool {
        matches!(self.roles.get(event), Some(Role::Entry { .. } | Role::Exit { .. }))
    }

    /// Counts a sample that is part of the trace.
    pub(super) fn count(&mut self, resolver: &Resolver, sample: &ThreadSample) -> Option<&mut ThreadSummary> {
        let SampleId { tid, time, .. } = sample.fields.who;
        self.outlet.origin.get_or_insert(time);
        self.summary.events += 1;
        let key = match self.options.summary? {
            SummaryMode::Thread => u64::from(tid as u32),
            SummaryMode::Total => 0,
            SummaryMode::Cgroup => resolver.details(sample).cgroup.unwrap_or(0),
        };
        let thread =
            self.summary.threads.entry(key).or_insert_with(|| ThreadSummary { key, ..Default::default() });
        (thread.tid, thread.name, thread.events) = (tid, sample.thread.name, thread.events + 1);
        Some(thread)
    }

    /// Returns whether the sample is between `--switch-on` and `--switch-off`.
    fn switch(&mut self, event: usize) -> bool {
        let flips =
            Some(event) == if self.switched_on { self.options.switch_off } else { self.options.switch_on };
        self.switched_on ^= flips;
        if flips { self.options.show_switches } else { self.switched_on }
    }

    fn other(&mut self, resolver: &Resolver, sample: &ThreadSample, major: Option<bool>, out: &mut Vec<u8>) {
        if let (Some(thread), Some(major)) = (self.count(resolver, sample), major) {
            *if major { &mut thread.major_faults } else { &mut thread.minor_faults } += 1;
        }
        if !self.options.lines {
            return;
        }
        self.interrupt(resolver, out);
        let call = self.call_in(resolver, sample);
        let known = call.as_ref().map(|call| Known { copied: false, ..self.tables.know(call) });
        let subject = major.map_or(Subject::Event(known), |major| Subject::Fault { major });
        self.outlet.put(resolver, Line::at(sample, subject), out);
    }

    /// Returns the call that a sample of `syscalls:sys_enter_NAME` is about.
    fn call_in(&self, resolver: &Resolver, sample: &ThreadSample) -> Option<Call> {
        let (format, bytes) =
            resolver.payload(sample).filter(|(format, _)| format.name.starts_with("sys_enter_"))?;
        let mut fields =
            format.own_fields().map(|(_, field)| format.integers(field, bytes).map(|[value]| value));
        let mut call = Call { number: fields.next()?? as i64, ..Call::default() };
        call.arguments.iter_mut().zip(fields).for_each(|(argument, value)| *argument = value.unwrap_or(0));
        self.tables.know(&call).syscall?.arguments.is_some().then_some(call)
    }
}

impl<S: Show> Print for Tracer<'_, S> {
    fn sample(&mut self, resolver: &Resolver, sample: &ThreadSample, out: &mut Vec<u8>) {
        let (who, Options { filter, ignored, .. }) = (&sample.fields.who, &self.options);
        let ignored = ignored.iter().any(|&id| id == who.pid || id == who.tid);
        // A thread that is not shown can change the descriptors of one that is.
        let wanted = !ignored && filter.allows_thread(resolver, sample);
        if self.outlet.lines_left == 0 || !(wanted || self.options.descriptors) {
            return;
        }
        if !filter.allows_cpu(who) {
            return self.forget(resolver, who.tid, out);
        }
        if self.coverage != Coverage::Whole && self.is_of_syscalls(sample.event) {
            self.recorded_cpus.insert(who.cpu);
        }
        let (on, shown) =
            (wanted && self.switch(sample.event), self.options.shown.get(sample.event) == Some(&true));
        let event = &resolver.metadata.events[sample.event];
        let bytes = event.layout.raw(&sample.fields);
        let number = |field| Some(event.format.as_ref()?.integers::<1>(field, bytes)?[0] as i64);
        match self.roles.get(sample.event) {
            // All the threads outside a container have the id 0 in it, so their calls cannot be told apart.
            Some(Role::Entry { .. } | Role::Exit { .. }) if who.tid <= 0 => {}
            Some(Role::Entry { id, args }) if self.options.syscalls.is_some() => {
                let arguments = event.format.as_ref().and_then(|format| format.integers(args, bytes));
                self.enter(resolver, sample, number(id).zip(arguments), on, out);
            }
            Some(Role::Exit { id, ret }) if self.options.syscalls.is_some() => {
                self.exit(resolver, sample, number(id).zip(number(ret)), on, out);
            }
            _ if !on => {}
            Some(Role::Runtime(runtime)) if !shown => {
                let ran = number(runtime).unwrap_or(0) as u64;
                self.count(resolver, sample)
                    .into_iter()
                    .for_each(|thread| thread.runtime = thread.runtime.saturating_add(ran));
            }
            _ if !shown => {}
            Some(&Role::Fault { major }) => self.other(resolver, sample, Some(major), out),
            _ => self.other(resolver, sample, None, out),
        }
    }

    fn record(&mut self, resolver: &Resolver, item: &Item, out: &mut Vec<u8>) {
        if let Some((who, piece)) = resolver.metadata.piece(&item.record).filter(|(who, _)| who.tid > 0) {
            return self.keep(resolver, &who, &piece);
        }
        match Sideband::parse(&item.record) {
            // Only a 32-bit program has the vDSO this low.
            Ok(Sideband::Mmap(map))
                if map.mode == CpuMode::User
                    && matches!(map.path, b"[vdso]" | b"[sigpage]")
                    && map.start < 1 << 32 =>
            {
                self.narrow.insert(map.pid);
                self.has_seen_narrow = true;
                if self.options.chosen_by_number {
                    self.cannot_follow(map.pid);
                }
            }
            Ok(Sideband::Comm { pid, exec: true, .. }) => {
                self.narrow.remove(&pid);
                self.descriptors.tables.exec(pid);
            }
            // This thread of the kernel's takes a ring's requests, which then need no syscall.
            Ok(Sideband::Comm { pid, tid, name, .. }) if name.starts_with(b"iou-sqp") => {
                self.descriptors.tables.of(Thread { pid, tid }).make_opaque();
            }
            Ok(Sideband::Fork { task, synthesized: false }) => {
                self.forget(resolver, task.tid, out);
                if self.options.descriptors {
                    let (parent, child) =
                        (Thread { pid: task.ppid, tid: task.ptid }, Thread { pid: task.pid, tid: task.tid });
                    let inheritance = self.inheritance_from(resolver, task.ptid, task.time);
                    self.descriptors.tables.fork(parent, child, inheritance);
                    if self.options.chosen_by_number && self.narrow.contains(&task.ppid) {
                        self.cannot_follow(task.pid);
                    }
                }
                if task.pid != task.ppid {
                    _ = if self.narrow.contains(&task.ppid) {
                        self.narrow.insert(task.pid)
                    } else {
                        self.narrow.remove(&task.pid)
                    };
                }
            }
            Ok(Sideband::Exit(task)) => {
                self.forget(resolver, task.tid, out);
                self.descriptors.tables.exit(Thread { pid: task.pid, tid: task.tid });
            }
            // On a CPU that is not traced, it can leave its syscall and enter another.
            Ok(Sideband::Switch { .. }) if !self.options.filter.allows_cpu(&item.who) => {
                self.forget(resolver, item.who.tid, out);
            }
            Ok(Sideband::Switch { .. }) => {
                self.tasks
                    .get_mut(&item.who.tid)
                    .into_iter()
                    .for_each(|task| task.cpu_history.switch(item.who.cpu));
            }
            Ok(Sideband::Lost { count: count @ 1.., .. }) if self.options.lines => {
                self.interrupt(resolver, out);
                let (SampleId { pid, tid, time, cpu, .. }, subject) = (item.who, Subject::Lost(count));
                self.outlet.put(
                    resolver,
                    Line { time, origin: 0, pid, tid, cpu, name: None, subject, sample: None },
                    out,
                );
            }
            _ => {}
        }
    }

    fn needs_history(&self) -> bool {
        true
    }
}

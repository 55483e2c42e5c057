//! Reading named fields of tracepoints in time order, for `sched` and the other analyses.
//!
//! An analysis lists its [`Tracepoint`]s, and a [`Follower`] gives it each of their samples. Fields are found by
//! name in the recording's own formats, so their layout is free to differ between kernels.

mod callers;
mod losses;
mod tasks;

use std::sync::Arc;

pub use callers::{Caller, CallerId, Callers};
use ferf_abi::Record;
use ferf_abi::attr::field;
use ferf_abi::record::misc;
use ferf_abi::sideband::Sideband;
use ferf_recording::{Event, Metadata};
use ferf_samples::{Follow, KernelNames, MAX_CPUS, Resolver, SampleHeader, ThreadSample};
use ferf_tracepoints::{FieldReader, Format};
pub use losses::Losses;
pub use tasks::{ByTask, Task, TaskId, Tasks};

pub struct Tracepoint<K> {
    /// The name is given without its system.
    pub name: &'static str,
    pub kind: K,
    /// `a|b` is whichever the kernel has, and `a?` may be missing.
    pub fields: &'static [&'static str],
}

pub trait Analysis: Send {
    type Kind: Copy + Send + 'static;
    const TRACEPOINTS: &'static [Tracepoint<Self::Kind>];

    /// Returns whether the analysis wants this kind at all.
    fn wants(&self, _kind: Self::Kind) -> bool {
        true
    }

    /// An analysis that shows events as they come appends its text to `out`.
    fn sample(&mut self, kind: Self::Kind, sample: &mut Traced, out: &mut Vec<u8>);

    /// Returns whether the analysis wants the records of `--switch-events`, and those of exits.
    fn wants_switch_records(&self) -> bool {
        false
    }

    /// Takes one of those. `sample` has no fields, and its CPU is 0 if none was recorded.
    fn switch_record(&mut self, _record: &Sideband, _sample: &mut Traced, _out: &mut Vec<u8>) {}
}

/// A `Traced` is one sample. A field goes by its place in [`Tracepoint::fields`].
pub struct Traced<'a> {
    pub time: u64,
    pub cpu: usize,
    resolver: &'a Resolver<'a>,
    header: &'a SampleHeader<'a>,
    pub tasks: &'a mut Tasks,
    pub losses: &'a mut Losses,
    payload: &'a [u8],
    fields: &'a [Option<FieldReader>],
    running: Option<&'a FieldReader>,
}

impl<'a> Traced<'a> {
    /// Returns `None` for an optional field that this kernel lacks.
    #[inline(always)]
    pub fn optional(&self, field: usize) -> Option<u64> {
        self.fields.get(field)?.as_ref()?.number(self.payload)
    }

    #[inline(always)]
    pub fn number(&self, field: usize) -> u64 {
        self.optional(field).unwrap_or(0)
    }

    #[inline]
    pub fn text(&self, field: usize) -> &'a [u8] {
        self.fields.get(field).and_then(|field| field.as_ref()?.text(self.payload)).unwrap_or_default()
    }

    /// Returns the field as its print format shows it, which is how a kernel says what its flags and states mean.
    pub fn spelled(&self, field: usize) -> Vec<u8> {
        let mut text = Vec::new();
        self.resolver.with_sample(self.header, |sample| {
            if let (Some((format, payload)), Some(field)) =
                (self.resolver.payload(sample), self.fields[field])
            {
                let mut names = KernelNames::default();
                format.print_field(
                    &mut text,
                    payload,
                    field.index,
                    false,
                    &mut names.at(self.resolver, sample),
                );
            }
        });
        text
    }

    /// Gives `look` the whole sample, which takes longer to read than its fields. Returns `None` if it is damaged.
    pub fn with_sample<T>(&self, look: impl FnOnce(&Resolver, &ThreadSample) -> T) -> Option<T> {
        self.resolver.with_sample(self.header, |sample| look(self.resolver, sample))
    }

    /// Returns whether the recorder made this entry up, for a thread that it found blocked in the syscall.
    pub fn was_found_blocked(&self) -> bool {
        self.resolver.misc(self.header) & misc::FOUND_BLOCKED != 0
    }

    /// Returns the id of the running task's cgroup, if that was sampled.
    pub fn cgroup(&self) -> Option<u64> {
        self.resolver.with_sample(self.header, |sample| self.resolver.details(sample).cgroup)?
    }

    /// Returns the path that the recording has for a cgroup.
    pub fn cgroup_path(&self, id: u64) -> Option<Arc<[u8]>> {
        Some(self.resolver.text(self.resolver.cgroup_path(id)?))
    }

    /// Returns the task with these ids, which are -1 if they are unknown.
    pub fn task_with(&mut self, pid: i32, tid: i32) -> TaskId {
        let id = self.tasks.find(tid, self.cpu);
        self.tasks.learn_process(id, pid);
        id
    }

    /// Returns the task that was running.
    #[inline]
    pub fn current(&mut self) -> TaskId {
        let who = self.header;
        // A sample has no id for a thread that is past its exit, but the payload does.
        let in_payload = || self.running?.number(self.payload).map(|tid| tid as i32);
        let tid = if who.tid == -1 { in_payload().unwrap_or(-1) } else { who.tid };
        let id = self.tasks.find(tid, self.cpu);
        self.tasks.learn_process(id, who.pid);
        id
    }

    /// Returns the task that two fields give the id and the name of.
    #[inline(always)]
    pub fn task(&mut self, tid: usize, name: usize) -> TaskId {
        let (who, tid) = (self.header, self.number(tid) as i32);
        let id = self.tasks.find(tid, self.cpu);
        if who.tid == tid {
            self.tasks.learn_process(id, who.pid);
        }
        if self.tasks[id].name.is_empty() {
            let name = self.text(name);
            self.tasks.rename(id, name);
        }
        id
    }
}

/// Returns the event that has this tracepoint's payloads, with its number. A second one would count everything double.
pub fn find<'a>(metadata: &'a Metadata, name: &str) -> Option<(usize, &'a Event, &'a Format)> {
    metadata.events.iter().enumerate().find_map(|(index, event)| {
        let format = event.format.as_deref().filter(|format| format.name == name)?;
        event.has_payloads().then_some((index, event, format))
    })
}

/// `Unfit` says why an event cannot be analysed.
#[derive(Debug)]
pub enum Unfit {
    NoField { event: String, field: &'static str },
    NoTimeOrCpu { event: String },
}

struct Binding<K> {
    kind: K,
    fields: Vec<Option<FieldReader>>,
    /// It reads `common_pid`.
    running: Option<FieldReader>,
    min_size: usize,
}

/// A `Follower` is the worker for [`ferf_samples::Session::follow`].
pub struct Follower<A: Analysis> {
    pub analysis: A,
    pub tasks: Tasks,
    pub losses: Losses,
    /// It counts samples whose payload is cut short, or whose CPU cannot exist.
    pub damaged: u64,
    /// The index is an event.
    bindings: Vec<Option<Binding<A::Kind>>>,
}

impl<A: Analysis> Follower<A> {
    pub fn new(analysis: A, metadata: &Metadata) -> Result<Follower<A>, Unfit> {
        let mut bindings: Vec<_> = metadata.events.iter().map(|_| None).collect();
        for tracepoint in A::TRACEPOINTS.iter().filter(|tracepoint| analysis.wants(tracepoint.kind)) {
            let Some((index, event, format)) = find(metadata, tracepoint.name) else { continue };
            if !event.attr.samples(field::TIME) || !event.attr.samples(field::CPU) {
                return Err(Unfit::NoTimeOrCpu { event: event.name.clone() });
            }
            let reader = |&field: &&'static str| match field
                .trim_end_matches('?')
                .split('|')
                .find_map(|name| format.reader(name))
            {
                None if !field.ends_with('?') => Err(Unfit::NoField { event: event.name.clone(), field }),
                reader => Ok(reader),
            };
            let fields: Vec<_> = tracepoint.fields.iter().map(reader).collect::<Result<_, _>>()?;
            let min_size = fields.iter().flatten().map(FieldReader::end).max().unwrap_or(0);
            bindings[index] = Some(Binding {
                kind: tracepoint.kind,
                fields,
                running: format.reader("common_pid"),
                min_size,
            });
        }
        Ok(Follower { analysis, tasks: Tasks::default(), losses: Losses::default(), damaged: 0, bindings })
    }

    /// Returns when the recording ended, if it says so. Call it after the last sample: the losses until then count from now on.
    pub fn advance_to_end(&mut self, resolver: &Resolver) -> Option<u64> {
        let end = resolver.gaps.end?;
        self.losses.advance(end, &resolver.gaps.found);
        Some(end)
    }
}

impl<A: Analysis> Follow for Follower<A> {
    #[inline]
    fn wants(&self, event: usize) -> bool {
        matches!(self.bindings.get(event), Some(Some(_)))
    }

    #[inline]
    fn sample(&mut self, resolver: &Resolver, header: &SampleHeader, out: &mut Vec<u8>) {
        let Some(binding) = &self.bindings[header.event] else { return };
        let (time, cpu, payload) = (header.time, header.cpu as usize, header.payload);
        if payload.len() < binding.min_size || cpu >= MAX_CPUS {
            self.damaged += 1;
            return;
        }
        self.losses.advance(time, &resolver.gaps.found);
        let (tasks, losses, fields) = (&mut self.tasks, &mut self.losses, &binding.fields[..]);
        let sample = &mut Traced {
            time,
            cpu,
            resolver,
            header,
            tasks,
            losses,
            payload,
            fields,
            running: binding.running.as_ref(),
        };
        self.analysis.sample(binding.kind, sample, out);
    }

    fn switch_or_exit(&mut self, resolver: &Resolver, record: &Record, out: &mut Vec<u8>) {
        if !self.analysis.wants_switch_records() {
            return;
        }
        let (Some(header), Ok(record)) =
            (&SampleHeader::of_sideband(resolver, record), Sideband::parse(record))
        else {
            self.damaged += 1;
            return;
        };
        let (time, cpu) = (header.time, if header.cpu == u32::MAX { 0 } else { header.cpu as usize });
        if cpu >= MAX_CPUS {
            self.damaged += 1;
            return;
        }
        self.losses.advance(time, &resolver.gaps.found);
        let (tasks, losses) = (&mut self.tasks, &mut self.losses);
        let sample = &mut Traced {
            time,
            cpu,
            resolver,
            header,
            tasks,
            losses,
            payload: &[],
            fields: &[],
            running: None,
        };
        self.analysis.switch_record(&record, sample, out);
    }

    fn record(&mut self, record: &Record) {
        if let Ok(record) = Sideband::parse(record) {
            self.tasks.apply(&record);
        }
    }
}

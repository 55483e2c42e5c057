//! The first pass: counts, runs, and the changes to the process model.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ferf_abi::sample::{MADE_UP_TIMES, Reading};
use ferf_abi::sideband::Sideband;
use ferf_abi::{CpuMode, Kind, Record, SampleLayout, Short};
use ferf_process::{Change, Mapping, Moment, PendingChanges, Processes};
use ferf_recording::{Buffer, Entry, Error, Metadata, RecordingEnd, RuntimeFunction, Unrecorded, Visit};
use ferf_symbols::{FileOffset, Source, Symbolizer};

use crate::catalog::Catalog;
use crate::deferred::{Deferred, Joined};
use crate::programs::Programs;
use crate::run::{Run, event_and_id, event_and_time, ordering_time};
use crate::streaks::{Streak, Streaks};
use crate::{Tally, ThreadCount};

#[derive(Default)]
pub(crate) struct Index {
    pub tally: Tally,
    pub catalog: Catalog,
    pub processes: Processes,
    pub programs: Programs,
    pub runtime_frames: Arc<crate::runtime::RuntimeFrames>,
    pub jits: crate::jit::Jits,
    /// It is a time of day that the samples' clock did not start before.
    pub clock_origin: Option<SystemTime>,
    /// No driver has taken these yet.
    pub runs: Vec<Run>,
    /// If it is set, a new run starts wherever time goes back.
    pub ordered: bool,
    /// No record that is still to come is older than this: the latest time of the round before the last.
    pub released: u64,
    /// It holds objects that samples seem to hit, for their symbols to be loaded while this pass goes on.
    pub hot: Vec<u32>,
    /// It is true if anything is to be added to `hot`.
    pub guesses: bool,
    /// They are looked for only if `ordered`.
    pub gaps: crate::Gaps,
    pub state: crate::state::MachineState,
    /// It is `None` unless a hardware trace is to be decoded.
    pub traces: Option<Box<crate::traces::Traces>>,
    /// It is `None` if records are to be left as they are stored.
    pub deferred: Option<Deferred>,
    changes: PendingChanges,
    pub latest: u64,
    latest_at_last_round: u64,
    latest_of_step: u64,
    /// Each file of a directory spans the whole recording, so no round in one says anything of the others.
    pub ignores_rounds: bool,
    position: u64,
    /// Unpacked records lie between stored ones, so each kind has a search of its own.
    stored_streaks: Streaks,
    unpacked_streaks: Streaks,
}

pub(crate) struct Indexer<'a> {
    pub index: &'a mut Index,
    pub symbolizer: &'a Symbolizer,
}

impl Visit for Indexer<'_> {
    #[inline]
    fn record(&mut self, metadata: &Metadata, entry: Entry) -> Result<(), Error> {
        self.index.add(metadata, &entry, self.symbolizer)
    }

    fn samples(&mut self, metadata: &Metadata, buffer: &Arc<Buffer>, range: Range<usize>) -> usize {
        let index = &mut *self.index;
        let are_plain = metadata.is_timed() && !metadata.defers_call_chains && index.state.switches.is_none();
        let streaks =
            if buffer.is_unpacked() { &mut index.unpacked_streaks } else { &mut index.stored_streaks };
        let streak = are_plain.then(|| streaks.take(metadata, buffer, range, index.ordered));
        streak.flatten().map_or(0, |streak| index.add_streak(metadata, buffer, streak))
    }

    fn take_latest_time(&mut self) -> u64 {
        std::mem::take(&mut self.index.latest_of_step)
    }
}

/// The first sample of each streak is looked at for an object that is hot, and one in so many of the others.
const GUESS_EVERY: u64 = 512;

impl Index {
    #[inline]
    pub fn add(&mut self, metadata: &Metadata, entry: &Entry, symbolizer: &Symbolizer) -> Result<(), Error> {
        let record = &entry.record;
        let (event, stated) = event_and_time(record, metadata);
        let (range, time) =
            (entry.index..entry.index + record.size(), ordering_time(stated, self.released, metadata));
        let is_held = match (&mut self.deferred, record.kind, event) {
            (Some(deferred), Kind::SAMPLE, Some(event)) => {
                metadata.defers_call_chains && deferred.hold(metadata, event, entry)
            }
            (Some(_), Kind::CALLCHAIN_DEFERRED, _) => true,
            _ => false,
        };
        let moment = match is_held {
            true => self.pass_over(range, time, time),
            false => self.extend_runs(entry.buffer, range, time, time),
        };
        match (record.kind, event) {
            (Kind::SAMPLE, Some(event)) => {
                let samples = &mut self.tally.event_mut(event).samples;
                *samples += 1;
                if samples.is_multiple_of(GUESS_EVERY) && self.guesses {
                    self.guess_object(&metadata.events[event].layout, record);
                }
                if self.ordered {
                    self.gaps.note_sample(metadata.events[event].layout.cpu(record), stated);
                }
                if let Some(switches) = &mut self.state.switches {
                    switches.note_sample(&metadata.events, event, stated);
                }
                let time =
                    if metadata.events[event].is_early_sum(record.misc) { MADE_UP_TIMES } else { stated };
                self.tally.widen_span(time, time);
            }
            (Kind::SAMPLE, None) if metadata.arguments_in(record).is_some() => {}
            (Kind::SAMPLE, None) => self.tally.orphans += 1,
            _ => self
                .add_other(metadata, entry, event, moment, symbolizer)
                .map_err(|short| entry.buffer.short(entry.index, record.kind, short))?,
        }
        Ok(())
    }

    /// Does what [`Self::add`] would do for each of its samples. Returns their size.
    fn add_streak(&mut self, metadata: &Metadata, buffer: &Arc<Buffer>, streak: Streak) -> usize {
        let Streak { range, samples, cpu, first, earliest, latest } = streak;
        for (event, count) in samples.into_iter().map(u64::from).enumerate().filter(|&(_, count)| count > 0) {
            self.tally.event_mut(event).samples += count;
        }
        if let Some(record) = Record::first(&buffer[range.clone()], metadata.endian).filter(|_| self.guesses)
            && let Some(event) = metadata.event_of(&record)
        {
            self.guess_object(&metadata.events[event].layout, &record);
        }
        if self.ordered {
            self.gaps.note_sample(cpu, latest);
        }
        self.tally.widen_span(earliest, latest);
        self.extend_runs(buffer, range.clone(), first, latest);
        range.len()
    }

    /// Adds the samples whose deferred call chains have come by `until`, as [`Deferred::join`] takes it.
    pub fn join_deferred(&mut self, metadata: &Metadata, until: u64) {
        let joined = self.deferred.as_mut().and_then(|deferred| deferred.join(metadata, until));
        let Some(Joined { buffer, incomplete }) = joined else { return };
        self.tally.without_user_frames += incomplete;
        let mut index = 0;
        for record in Record::all(&buffer, metadata.endian) {
            let time = ordering_time(event_and_time(&record, metadata).1, self.released, metadata);
            self.extend_runs(&buffer, index..index + record.size(), time, time);
            index += record.size();
        }
        // These are of no file's step.
        self.latest_of_step = 0;
    }

    /// Moves past the records of `range`, the first of which has `time`, and returns that one's moment.
    #[inline]
    fn pass_over(&mut self, range: Range<usize>, time: u64, latest: u64) -> Moment {
        // Position 0 is before everything.
        let first = Moment { time, position: self.position + 1 };
        self.position += range.len() as u64;
        (self.latest, self.latest_of_step) = (self.latest.max(latest), self.latest_of_step.max(latest));
        first
    }

    /// Does the same for records that the second pass is to get.
    #[inline]
    fn extend_runs(&mut self, buffer: &Arc<Buffer>, range: Range<usize>, time: u64, latest: u64) -> Moment {
        let first = self.pass_over(range.clone(), time, latest);
        if let Some(run) = self.runs.last_mut()
            && Arc::ptr_eq(&run.buffer, buffer)
            && (run.range.end, run.floor) == (range.start, self.released)
            && run.first.position + run.range.len() as u64 == first.position
            && run.range.len() + range.len() <= Run::LARGEST
            && (run.latest <= time || !self.ordered)
        {
            (run.range.end, run.latest) = (range.end, run.latest.max(latest));
        } else {
            self.runs.push(Run { buffer: buffer.clone(), range, first, latest, floor: self.released });
        }
        first
    }

    /// The process model is not built yet, but a sample's mapping is mostly among the last that were stored.
    #[cold]
    fn guess_object(&mut self, layout: &SampleLayout, record: &Record) {
        let Ok(sample) = layout.parse(record) else { return };
        self.hot.extend(self.changes.iter().rev().take(256).find_map(|change| match change {
            Change::Map { pid, mapping, .. }
                if *pid == sample.who.pid && (mapping.start..mapping.end).contains(&sample.ip) =>
            {
                Some(mapping.object)
            }
            _ => None,
        }));
    }

    #[cold]
    fn add_other(
        &mut self,
        metadata: &Metadata,
        entry: &Entry,
        event: Option<usize>,
        moment: Moment,
        symbolizer: &Symbolizer,
    ) -> Result<(), Short> {
        let record = &entry.record;
        *self.tally.others.entry(record.kind).or_default() += 1;
        if record.kind == Kind::FINISHED_ROUND {
            if !self.ignores_rounds {
                self.released = std::mem::replace(&mut self.latest_at_last_round, self.latest);
            }
            self.gaps.note_round(self.latest);
        } else if !record.kind.is_kernel() {
            self.stored_streaks.forget();
            self.unpacked_streaks.forget();
        }
        self.catalog.learn_build_ids(metadata);
        self.jits.note_other(record);
        if let Some(function) = RuntimeFunction::parse(record) {
            Arc::make_mut(&mut self.runtime_frames).define(function, &mut self.catalog);
        }
        if let Some(stretch) = Unrecorded::parse(record).filter(|_| self.ordered) {
            self.gaps.note_unrecorded(stretch);
        }
        if let Some(end) = RecordingEnd::parse(record) {
            self.gaps.end = Some(end.time);
        }
        if let (Some(traces), Some(_)) = (&mut self.traces, &metadata.trace) {
            traces.note(entry, &event_and_id(record, metadata).1)?;
        }
        let sideband = Sideband::parse(record)?;
        self.state.note(record.kind, &sideband, || event_and_id(record, metadata).1, moment.time, symbolizer);
        if let Some(deferred) = self.deferred.as_mut().filter(|_| metadata.defers_call_chains) {
            match record.kind {
                Kind::CALLCHAIN_DEFERRED => deferred.add_chain(record, &event_and_id(record, metadata).1)?,
                _ => deferred.note(&sideband, moment.time),
            }
        }
        let change = match sideband {
            Sideband::Mmap(map) => match map.mode {
                CpuMode::Kernel => {
                    self.catalog.kernel_mapping(&map, metadata, symbolizer).map(Change::MapKernel)
                }
                CpuMode::GuestKernel => {
                    self.catalog.map_in_guest(&map);
                    None
                }
                CpuMode::GuestUser => None,
                _ => {
                    let shared = self.catalog.shared.note(&map, metadata);
                    let mapping = Mapping { shared, ..self.catalog.user_mapping(&map, metadata) };
                    let object = &self.catalog.objects[mapping.object as usize];
                    if let Some(dump) = object.held.clone().filter(|_| ferf_jit::is_dump(map.path)) {
                        symbolizer.jit.hold(map.pid, map.path, dump);
                    }
                    self.jits.note_mapping(
                        &map,
                        object,
                        moment,
                        || event_and_time(record, metadata).1,
                        symbolizer,
                    );
                    Some(Change::Map { pid: map.pid, tid: map.tid, mapping, executable: map.is_executable() })
                }
            },
            // The lowest flag marks the removal of the code.
            Sideband::Ksymbol { start, len, flags, name, .. } if flags & 1 == 0 => {
                let object = self.catalog.intern(Source::Generated, name, None);
                Some(Change::MapKernel(Mapping {
                    start,
                    end: start.saturating_add(len.into()),
                    offset: 0,
                    object,
                    shared: 0,
                }))
            }
            Sideband::Lost { count, .. } => {
                if self.ordered {
                    self.gaps.note_loss(&event_and_id(record, metadata).1, count, self.latest);
                }
                self.tally.lost_records = self.tally.lost_records.saturating_add(count);
                None
            }
            Sideband::LostSamples { count } => {
                self.gaps.note_total(count);
                let lost = &mut self.tally.event_mut(event.unwrap_or(0)).lost_samples;
                *lost = lost.saturating_add(count);
                None
            }
            Sideband::FilteredSamples { count } => {
                let filtered = &mut self.tally.event_mut(event.unwrap_or(0)).filtered_samples;
                *filtered = filtered.saturating_add(count);
                None
            }
            Sideband::Read { pid, tid, mut values } => {
                if let Some(own) = event {
                    for counter in
                        Reading::parse(&mut values, metadata.events[own].attr.read_format)?.counters()
                    {
                        let event = metadata.event_with_id(counter.id).unwrap_or(own);
                        self.tally.thread_counts.push(ThreadCount { pid, tid, event, value: counter.value });
                    }
                }
                None
            }
            other => Change::of_task(&other),
        };
        if let Some(change) = change {
            self.changes.push(moment, change);
        }
        Ok(())
    }

    /// Returns the objects of the mappings that are not applied yet.
    pub fn awaited_objects(&self) -> impl Iterator<Item = u32> {
        self.changes.iter().filter_map(|change| match change {
            Change::Map { mapping, .. } | Change::MapKernel(mapping) => Some(mapping.object),
            _ => None,
        })
    }

    /// Applies the changes up to and including `time`, with the loads of generated code between them.
    pub fn apply_changes(&mut self, time: u64, symbolizer: &Symbolizer) {
        self.state.settle(time);
        let Index { changes, processes, programs, jits, catalog, clock_origin, .. } = self;
        changes.release_until(time, |moment, change| {
            jits.catch_up(processes, moment);
            let &Change::Map { pid, tid, mapping, executable } = change else {
                processes.apply(moment, change);
                match *change {
                    Change::Rename { pid, exec: true, .. } => {
                        programs.exec(pid, moment.time);
                        jits.exec(pid);
                    }
                    Change::Fork { task, inherit_maps } => {
                        programs.fork(task, inherit_maps);
                        jits.fork(processes, moment, task, inherit_maps);
                    }
                    _ => {}
                }
                return;
            };
            // Generated code can take the place of parts of a mapping, so `jits` applies it.
            processes.advance(moment);
            jits.map(processes, moment, pid, tid, mapping);
            match catalog.objects[mapping.object as usize].source {
                Source::File if executable => programs.map(pid, mapping),
                Source::Jit(_) => {
                    let began = Duration::from_nanos(programs.began(pid));
                    if let Some(time) = clock_origin.and_then(|origin| origin.checked_add(began)) {
                        symbolizer.jit.started_after(pid, time);
                    }
                    // The kernel's first mapping of a program can reach over its variables too.
                    let is_code = |text: &Mapping| {
                        let program = &catalog.objects[text.object as usize];
                        symbolizer.is_code(program, FileOffset(text.offset)) != Some(false)
                    };
                    for text in programs.text_under(pid, mapping).filter(is_code) {
                        jits.map(processes, moment, pid, tid, text);
                    }
                }
                _ => {}
            }
        });
        jits.catch_up(processes, Moment { time, ..Moment::LAST });
    }
}

//! The flow of records from the open events into files.

mod synthesis;
mod waits;

use std::sync::Arc;
use std::time::Duration;

use ferf_abi::Kind;
use ferf_abi::attr::{field, flag, pmu, read};
use ferf_abi::sideband::Sideband;
use ferf_capture::{Capture, Drain, RingRecords, Target, Tasks};
use ferf_diagnostic::Diagnostic;
use ferf_events::WallRole;
use ferf_machine::Machine;
use ferf_recording::{Description, Feature, RecordingEnd, Unrecorded};
use ferf_symbols::LiveKallsyms;
use ferf_unwind::Arch;

use crate::build_ids::BuildIds;
use crate::files::Files;
use crate::inspect::{Inspector, is_switch};
use crate::mapped::MappedFiles;
use crate::names::Sources;
use crate::off_cpu::OffCpu;
use crate::ongoing::OngoingCalls;
use crate::preloader::Preloader;
use crate::round::Round;
use crate::shards::Shards;
use crate::tail::Tail;
use crate::unwinding::{self, ChainCounts, Unwinding};
use crate::wall::Wall;
use crate::watcher::Watcher;
use crate::{Error, Options, Synthesis, Totals, clock, describe, refused, snapshot, threads, tracing};

pub(crate) struct Stream {
    pub capture: Capture,
    pub files: Files,
    machine: Machine,
    description: Description,
    inspector: Inspector,
    round: Round,
    synthesis: Synthesis,
    guests: std::sync::Arc<[ferf_symbols::Guest]>,
    /// It holds what each file says of a hardware trace.
    trace_preface: Vec<u8>,
    off_cpu: Option<OffCpu>,
    wall: Option<Wall>,
    ongoing_calls: Option<OngoingCalls>,
    /// It says how many records had been lost when one of those two last looked.
    lost_before_pairing: u64,
    build_ids: bool,
    /// It is true if finished files are to get their names, and the thread that watches processes for that.
    stores_names: bool,
    watcher: Option<Watcher>,
    kallsyms: Arc<LiveKallsyms>,
    cache: Option<ferf_symbols::Cache>,
    debuginfod_urls: Option<String>,
    /// If there is a live reader, this is how many records had been lost when a ring was last found crowded.
    live: Option<u64>,
    /// For each event, these are the losses that finished files have stated.
    lost: Vec<u64>,
    /// It says how many processes the inspector may know of before those that have exited are forgotten.
    max_known: usize,
}

fn samples_kernel(description: &Description) -> bool {
    description.events.iter().any(|event| !event.attr.has(flag::EXCLUDE_KERNEL))
}

impl Stream {
    /// `unwound` says for each event whether its stacks are to be.
    pub fn new(
        options: &Options,
        capture: Capture,
        target: &Target,
        unwound: &[bool],
        machine: Machine,
    ) -> Result<Stream, Error> {
        let mut description = describe::describe(options, &capture, &machine).map_err(Error::Refused)?;
        for (event, _) in description.events.iter_mut().zip(unwound).filter(|(_, unwound)| **unwound) {
            event.attr = unwinding::stored_attr(&event.attr);
        }
        let system_wide = target.tasks == Tasks::All;
        let mut inspector = Inspector::new(
            MappedFiles::new(machine.clone(), system_wide),
            &description.events,
            capture.raced,
        );
        if capture.set.events.iter().any(|event| !event.sample_filter.is_empty()) {
            inspector.filters =
                capture.set.events.iter().map(|event| (event.sample_filter.clone(), 0)).collect();
        }
        inspector.shards = Shards::start(&options.draining, &threads::groups(options, &capture, &machine))?;
        let wall = Wall::new(options, &capture, &description, &machine).map_err(Error::Refused)?;
        let is_wakeups =
            |event: &ferf_events::Event| matches!(event.wall_role, Some(WallRole::Wakeups { .. }));
        inspector.wakeups = capture.set.events.iter().position(is_wakeups);
        // A call that began on a CPU that is not watched, or while the events are off, is not to be recorded.
        let sees_all = options.tasks.is_some() && options.cpus.is_none() && options.schedule.is_none();
        let ongoing_calls = (options.sampling.ongoing_calls)
            .filter(|_| sees_all && Arch::named(std::env::consts::ARCH).is_some())
            .and_then(|event| {
                OngoingCalls::new(&capture.set.events[event], &description.events[event], &machine)
            });
        if unwound.contains(&true) || wall.is_some() || ongoing_calls.is_some() {
            let arch = Arch::named(std::env::consts::ARCH).ok_or_else(|| {
                refused("ferf unwinds only x86-64 and arm64".to_owned(), "use --call-graph fp")
            })?;
            let attrs = capture.set.events.iter().map(|event| event.attr.clone());
            let unwinding = inspector.unwinding.insert(Box::new(Unwinding::new(arch, attrs, unwound)));
            unwinding.copy_frames(&capture, &machine, unwinding::names_python(&options.command));
        }
        let off_cpu = capture.set.events.iter().position(|event| event.off_cpu).map(|index| {
            OffCpu::new(&description.events, index, options.sampling.shortest_wait).ok_or_else(|| {
                let what = "--off-cpu needs events in the kernel, where threads are switched".to_owned();
                refused(what, "run as root or with kernel.perf_event_paranoid=1, and without --all-user")
            })
        });
        inspector.totals.traced = tracing::event(&capture.set).map(|_| 0);
        let (stores_names, kallsyms) =
            (options.build_ids && options.destination.is_file(), Arc::<LiveKallsyms>::default());
        // The recorder is sampled too, so it must not read kallsyms once the events are on.
        if system_wide && samples_kernel(&description) && clock::samples_code(options) {
            let passing = LiveKallsyms::default();
            inspector.unmapped.learn(if stores_names { &kallsyms } else { &passing });
        }
        // The files of `--switch-output` get their names beside the recorder anyway.
        let has_stacks = capture.set.events.iter().any(|event| event.attr.samples(field::CALLCHAIN));
        if stores_names
            && has_stacks
            && !system_wide
            && options.switching.is_none()
            && options.debuginfod_urls.is_none()
        {
            inspector.preloader = Some(Preloader::new(options.cache.clone()));
        }
        let (files, copies) = (inspector.files.clone(), inspector.copies.clone());
        let watch = || Watcher::start(&capture, target, options.per_thread, &machine, files, copies);
        Ok(Stream {
            watcher: stores_names.then(watch).flatten(),
            stores_names,
            kallsyms,
            cache: options.cache.clone(),
            debuginfod_urls: options.debuginfod_urls.clone(),
            trace_preface: tracing::preface(options, &capture, &machine),
            off_cpu: off_cpu.transpose()?,
            wall,
            ongoing_calls,
            lost_before_pairing: 0,
            inspector,
            files: Files::for_options(options, capture.cpus()),
            lost: vec![0; description.events.len()],
            round: Round::default(),
            synthesis: options.synthesis,
            guests: options.guests.clone(),
            build_ids: options.build_ids,
            live: options.live.then_some(0),
            max_known: 1 << 14,
            capture,
            machine,
            description,
        })
    }

    /// Starts a file with the kernel, and a workload that has yet to exec. Returns
    /// whether samples in the kernel can be given names.
    pub fn start_file(&mut self, workload: Option<i32>) -> Result<bool, Error> {
        self.files.start(self.wall.iter().fold(self.description.clone(), |all, wall| wall.describe(all)))?;
        self.inspector.preface.bytes(&self.trace_preface);
        self.inspector.build_ids = self.build_ids.then(BuildIds::default);
        if let Some(ids) = &mut self.inspector.build_ids {
            ids.add_kernel(&mut self.inspector.preface);
        }
        self.inspector.unmapped.start_file();
        self.inspector.unwinding.iter_mut().for_each(|unwinding| unwinding.start_file());
        let samples_kernel = samples_kernel(&self.description);
        let named = !samples_kernel || self.synthesize(None, snapshot::kernel);
        for map in self.guests.clone().iter().flat_map(|guest| guest.mappings()) {
            self.synthesize(None, |out| out.mmap(&map));
        }
        let (machine, has_namespaces) = (self.machine.clone(), self.tracks(flag::NAMESPACES));
        if self.synthesis.cgroups && self.tracks(flag::CGROUP) {
            self.synthesize(None, |out| snapshot::cgroups(out, &machine));
        }
        if let Some(pid) = workload {
            // Sampling starts during the exec, just before the kernel renames the task.
            self.synthesize(None, |out| out.comm(pid, pid, b"perf-exec", false));
            if has_namespaces {
                self.synthesize(None, |out| out.namespaces(pid, pid, &machine.namespaces(pid)));
            }
            self.inspector.known.insert(pid);
        }
        self.inspector.tail = (self.synthesis.tasks && self.synthesis.at_end).then(Tail::default);
        self.write_round().map(|()| named)
    }

    /// Returns the processes that the finished file knew of, for the next one to start with.
    pub fn take_processes(&mut self) -> Vec<i32> {
        let mut pids: Vec<i32> = self.inspector.known.drain().collect();
        pids.sort_unstable();
        pids
    }

    /// Drops what came while events were open on only some CPUs: a thread's fork without its renaming would
    /// override the snapshot that follows. Returns the processes that forked or were forked meanwhile.
    pub fn discard(&mut self) -> Result<Vec<i32>, Error> {
        let mut rings = Vec::new();
        self.capture.drain(true, &mut rings, &mut ())?;
        let forked = |record| match Sideband::parse(&record) {
            Ok(Sideband::Fork { task, .. }) => Some(task.pid),
            _ => None,
        };
        Ok(rings.iter().flat_map(RingRecords::iter).filter_map(forked).collect())
    }

    /// Empties the rings of all but their side-band records.
    pub fn drop_samples(&mut self) -> Result<(), Error> {
        let (mut rings, mut kept) = (Vec::new(), Vec::new());
        self.capture.drain(false, &mut rings, &mut ())?;
        let records = rings.iter().flat_map(RingRecords::iter);
        // `--wall` starts from what `/proc` says after this.
        let is_dropped = |record: &ferf_abi::Record| {
            record.kind == Kind::SAMPLE || (self.wall.is_some() && is_switch(record))
        };
        for record in records.filter(|record| !is_dropped(record)) {
            self.inspector.preview(&record, true, true);
            kept.extend_from_slice(record.bytes());
        }
        self.add_to_round(kept);
        self.write_round()
    }

    /// Empties the rings into the file. Rings that overwrite are emptied only with `all`, or for a live reader.
    pub fn flush(&mut self, all: bool) -> Result<(), Error> {
        let horizon = self.horizon();
        self.capture.drain(all || self.live.is_some(), &mut self.round.rings, &mut self.inspector)?;
        self.take_traces(false)?;
        self.inspector
            .unwinding
            .iter_mut()
            .for_each(|unwinding| unwinding.copy_frames(&self.capture, &self.machine, false));
        self.pair_waits(horizon)?;
        self.foretell_losses();
        if let Some(name) = self.inspector.unmapped.take_turn(&self.kallsyms) {
            // Before the samples, for a reader that takes records without a time as they come.
            let trailing = std::mem::take(&mut self.round.trailing);
            self.synthesize(None, name);
            self.round.leading = std::mem::replace(&mut self.round.trailing, trailing);
        }
        if self.inspector.unwinding.as_mut().is_some_and(|unwinding| unwinding.forget_if_large()) {
            self.describe_processes(&Vec::from_iter(self.inspector.known.iter().copied()), |_| false);
        }
        // A process whose fork was lost, or came while the events were still off, would stay nameless.
        let (sampled, known) = (&mut self.inspector.sampled, &mut self.inspector.known);
        let strangers: Vec<i32> = sampled.drain().filter(|&pid| pid > 0 && known.insert(pid)).collect();
        if known.len() > self.max_known {
            let running = self.machine.processes();
            known.retain(|pid| running.binary_search(pid).is_ok());
            self.max_known = self.max_known.max(2 * known.len());
        }
        self.add_processes(strangers)
    }

    /// Returns how long a sample may stay in its ring, if it has to be compared with its running process.
    pub fn patience(&self) -> Option<Duration> {
        self.inspector.unwinding.as_ref().map(|unwinding| unwinding.patience())
    }

    /// Does what is needed only now and then. The rings must just have been emptied.
    pub fn tidy(&mut self) {
        self.inspector.unwinding.iter_mut().for_each(|unwinding| unwinding.forget_exited_runtimes());
        self.wall.iter_mut().for_each(Wall::forget_names);
    }

    /// Returns why a part of what was asked for has not been recorded. Call it after the last flush.
    pub fn gaps(&mut self) -> Vec<Diagnostic> {
        let warnings =
            self.inspector.unwinding.as_mut().map(|unwinding| unwinding.take_warnings(&self.capture));
        self.capture
            .gaps()
            .into_iter()
            .chain(warnings.unwrap_or_default())
            .chain(self.wall.as_ref().and_then(Wall::refusal))
            .chain(self.ongoing_calls.as_ref().and_then(OngoingCalls::refusal))
            .collect()
    }

    /// Adds the AUX rings' new trace to the round. Rings that overwrite give theirs only for a `snapshot`.
    pub fn take_traces(&mut self, snapshot: bool) -> Result<(), Error> {
        let Some(traced) = &mut self.inspector.totals.traced else { return Ok(()) };
        let traces = self.capture.take_traces(snapshot)?;
        *traced += traces.iter().map(|(chunk, _)| chunk.size).sum::<u64>();
        self.round.traces.extend(traces);
        Ok(())
    }

    /// The kernel reports a loss only with the ring's next record, and a live reader cannot wait for that. It gets
    /// a report of no records at once.
    fn foretell_losses(&mut self) {
        let Some(before) = self.live else { return };
        let crowded = self.capture.crowded();
        if crowded.is_empty() {
            return;
        }
        let lost = *self.live.insert(self.capture.lost().iter().sum());
        if lost > before || self.capture.set.events[0].attr.read_format & read::LOST == 0 {
            for cpu in crowded {
                self.synthesize(None, |out| {
                    out.who.cpu = cpu as i32;
                    out.lost(0);
                });
            }
        }
    }

    fn write_round(&mut self) -> Result<(), Error> {
        let overwrites = self.tracks(flag::WRITE_BACKWARD) && self.live.is_none();
        self.round.incomplete = overwrites || self.synthesis.at_end;
        let any_id = self.description.events.iter().find_map(|event| event.ids.first());
        if let (Some(unwinding), Some(&id)) = (&mut self.inspector.unwinding, any_id) {
            unwinding.define_functions(id, &mut self.inspector.preface);
        }
        self.round.preface = std::mem::take(&mut self.inspector.preface.out);
        // Only further rounds tell a live reader that nothing older than the last records will come.
        if self.round.is_empty() && self.live.is_none() {
            return Ok(());
        }
        self.files.write(&mut self.round, &mut self.inspector.shards)
    }

    /// Notes that some events have just been turned off, so that no reader pairs a sample so far with a later one.
    pub fn note_pause(&mut self) -> Result<(), Error> {
        self.flush(false)?;
        if let Some(last) = self.inspector.span.as_ref().map(|span| *span.end()) {
            self.inspector.note_unrecorded(Unrecorded { from: last, to: last.saturating_add(1) });
        }
        self.write_round()
    }

    /// Notes that the file ends now, so that a reader can tell how long a call that never returned has lasted.
    pub fn note_end(&mut self) {
        let events = self.description.events.iter();
        let traced =
            events.filter(|event| event.attr.pmu == pmu::TRACEPOINT && event.attr.has(flag::USE_CLOCKID));
        let mut ends =
            traced.filter_map(|event| Some((describe::now(event.attr.clockid)?, *event.ids.first()?)));
        if let Some((time, id)) = ends.next() {
            RecordingEnd { time }.encode(id, &mut self.inspector.preface);
        }
    }

    pub fn finish_file(&mut self) -> Result<(), Error> {
        self.flush(true)?;
        self.cut_waits(true)?;
        self.off_cpu.iter_mut().for_each(|off_cpu| off_cpu.write_sums(&mut self.round.trailing));
        self.wall.iter_mut().for_each(|wall| wall.cut(&mut self.round.trailing));
        self.add_tail();
        // The kernel reports a loss only with the next record that fits, so the last one needs asking for.
        for (event, lost) in self.capture.lost().into_iter().enumerate() {
            if let new @ 1.. = lost.saturating_sub(std::mem::replace(&mut self.lost[event], lost)) {
                self.synthesize(Some(event), |out| out.lost_samples(new));
            }
        }
        for event in 0..self.inspector.filters.len() {
            if let dropped @ 1.. = std::mem::take(&mut self.inspector.filters[event].1) {
                self.synthesize(Some(event), |out| out.filtered_samples(dropped));
            }
        }
        self.write_round()?;
        let times =
            self.inspector.span.take().into_iter().chain(self.wall.as_mut().and_then(Wall::take_times));
        let times = times.map(|times| times.into_inner()).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (first, last) = times.unwrap_or_default();
        let build_ids = self.inspector.build_ids.take().map(|ids| Feature::BuildIds(ids.into_entries()));
        let late = describe::newest_features(&self.machine).chain(build_ids);
        self.files.finish(late.chain([Feature::SampleTime { first, last }]).collect())
    }

    pub fn totals(&self) -> Totals {
        let totals = &self.inspector.totals;
        let ChainCounts { stacks, cuts } =
            self.inspector.unwinding.as_ref().map_or_else(Default::default, |done| done.counts());
        let copied =
            self.description.events.iter().map(|event| event.attr.sample_stack_user).max().unwrap_or(0);
        let [taken, written, dropped] =
            self.off_cpu.as_ref().map_or([0; 3], |waits| [waits.taken, waits.written, waits.dropped]);
        let [taken, written] = self.wall.as_ref().map_or([taken, written], Wall::counts);
        Totals {
            samples: (totals.samples + written).saturating_sub(taken),
            lost: totals.lost.max(self.lost.iter().sum()) + dropped,
            bytes: self.files.finished_size,
            unpacked_bytes: self.files.finished_unpacked_size,
            stacks,
            cuts,
            copied,
            ..*totals
        }
    }

    /// Returns what the finished file's names come from, if it is to have any. `is_last` ends the watching of
    /// processes.
    pub fn take_sources(&mut self, is_last: bool) -> Option<Sources> {
        if let Some(watcher) = self.watcher.as_mut().filter(|_| is_last) {
            watcher.stop();
        }
        let maps = self.watcher.as_ref().map_or_else(Vec::new, |watcher| watcher.maps().hand_over());
        let preloaded = self.inspector.preloader.take().and_then(Preloader::finish);
        let sources = Sources {
            files: self.inspector.files.hand_over(),
            parts: std::mem::take(&mut self.files.parts),
            maps,
            preloaded,
            cache: self.cache.clone(),
            debuginfod_urls: self.debuginfod_urls.clone(),
            kallsyms: self.kallsyms.clone(),
        };
        self.stores_names.then_some(sources)
    }
}

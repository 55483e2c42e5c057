//! A recording that is being read, and the pace of its first pass.

mod decoding;
mod jit;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use decoding::Decoding;
use ferf_abi::Kind;
use ferf_abi::attr::{field, flag};
use ferf_abi::sample::MADE_UP_TIMES;
use ferf_recording::feature::id;
use ferf_recording::{Error, Event, Feature, Flaw, Recording, Scanned};
use ferf_symbols::{CodeLog, HeldFiles, Object, Search, Source, StoredNames, Symbolizer};
use foldhash::HashSet;

use crate::deferred::Deferred;
use crate::index::{Index, Indexer};
use crate::run::{Progress, Run};
use crate::state::{MachineState, Switching};
use crate::{Resolver, Tally, UnwindStats, streaks, wall_clock};

/// No record is so much older than one before it in its ring. It is older at all only if an interrupt wrote a record while
/// the kernel was making this one.
const RING_DISORDER_NS: u64 = 100_000_000;

#[derive(Default)]
pub struct Options {
    pub search: Search,
    /// It is true if the driver will go by time, as [`Session::in_order`] does.
    pub ordered: bool,
    /// It is true if symbols will be asked for, so that some can load during the first pass.
    pub symbols: bool,
    /// It is true if inlined functions will be too, should the samples have call chains.
    pub inlines: bool,
    /// It is true if the recorder is running, here. The session then starts after the first round, even if that has no
    /// sample, and follows JIT maps as they grow.
    pub live: bool,
    /// It says what to make of a hardware trace. `None` passes over it.
    pub itrace: Option<ferf_itrace::Options>,
    /// Only the recorder's own session has these. It gives the recording its names.
    pub findings: Option<Findings>,
    /// It leaves JIT maps without times, so that [`Session::jit_rewrite`] is only of dumps.
    pub only_dumps: bool,
    /// It leaves samples apart from their deferred call chains, for a dump of the records.
    pub as_stored: bool,
    /// It is true if [`Resolver::parallelism`] will be asked.
    pub parallelism: bool,
    pub switching: Option<Switching>,
    pub progress: Arc<Progress>,
}

/// `Findings` holds what a recorder has found out beside the recording that it has just finished.
#[derive(Default)]
pub struct Findings {
    pub files: HeldFiles,
    /// It holds the logs of the JIT maps that it has watched.
    pub map_logs: Vec<CodeLog>,
}

pub struct Session {
    /// It is added to the times that workers get, to put several recordings on one timeline.
    pub shift: i64,
    /// They are as in [`Resolver`].
    pub(crate) windows: Vec<(u64, u64)>,
    pub(crate) recording: Recording,
    pub(crate) index: Index,
    pub(crate) progress: Arc<Progress>,
    pub(crate) symbolizer: Arc<Symbolizer>,
    /// It is `None` if no symbols will be asked for.
    preloaded: Option<HashSet<u32>>,
    preloads_inlines: bool,
    unwind_stats: UnwindStats,
    /// It is true if the runs are decompressed copies, whose bytes `progress` has counted already.
    pub(crate) copied: bool,
    decoding: Option<Box<Decoding>>,
    /// It is true if there will be no more runs.
    pub(crate) ended: bool,
}

impl Session {
    /// Reads far enough to know the events: all of a plain file, or the first rounds of a stream.
    pub fn start(mut recording: Recording, options: Options) -> Result<Session, Error> {
        let Options {
            mut search,
            ordered,
            symbols,
            inlines,
            live,
            itrace,
            findings,
            only_dumps,
            as_stored,
            parallelism,
            switching,
            progress,
        } = options;
        progress.total.fetch_add(2 * recording.size.unwrap_or(0), Ordering::Relaxed);
        recording.step = recording.step.max(streaks::bytes_for_all_workers());
        recording.may_interleave = !as_stored;
        search.recording_ended = recording.modified.filter(|_| recording.size.is_some());
        // In the directory form, the path is that of the main file.
        let copy = recording
            .path
            .ends_with("data")
            .then(|| recording.path.with_file_name(ferf_recording::KCORE_DIRECTORY));
        search.kcore_copy = copy.filter(|directory| directory.is_dir());
        if search.vmlinux.is_none() && search.kallsyms.is_none() && recording.names.is_none() {
            search.kallsyms = search.kcore_copy.as_ref().map(|directory| directory.join("kallsyms"));
        }
        let mut stored = recording
            .names
            .as_deref()
            .map_or(Some(StoredNames::default()), StoredNames::decode)
            .unwrap_or_else(|| {
                recording.flaws.push(Flaw::NamesDamaged);
                StoredNames::default()
            });
        stored.code_logs.retain(|log| !(only_dumps && log.dump_path.is_empty()));
        // A guess is no reason to download anything.
        let preloads_inlines = inlines && search.debuginfod.is_none();
        let symbolizer = Arc::new(Symbolizer::new(search));
        let mut session = Session {
            shift: 0,
            windows: Vec::new(),
            recording,
            index: Index::default(),
            progress,
            symbolizer,
            preloaded: symbols.then(HashSet::default),
            preloads_inlines,
            unwind_stats: UnwindStats::default(),
            copied: false,
            decoding: None,
            ended: false,
        };
        session.adopt_names(stored, findings);
        session.index.jits.live = live;
        session.index.ordered = ordered;
        let has_switches = || session.recording.metadata.has_context_switches();
        let counts_running = parallelism && (session.recording.layout.is_none() || has_switches());
        session.index.state = MachineState::new(counts_running, switching);
        session.index.ignores_rounds = !session.recording.is_sequential();
        session.index.guesses = symbols;
        session.index.deferred = (!as_stored).then(Deferred::default);
        session.index.traces = itrace.as_ref().map(|_| Box::default());
        session.advance()?;
        let begun = |tally: &Tally| tally.samples() > 0 || (live && tally.count(Kind::FINISHED_ROUND) > 0);
        while !session.ended && !begun(session.tally()) {
            session.advance()?;
        }
        if let Some(itrace) = itrace.filter(|_| session.recording.metadata.trace.is_some()) {
            session.start_decoding(itrace)?;
        }
        Ok(session)
    }

    /// Tells the first pass what is known of objects and generated code besides the records.
    fn adopt_names(&mut self, mut stored: StoredNames, findings: Option<Findings>) {
        let (Index { catalog, jits, .. }, search) = (&mut self.index, self.symbolizer.search());
        catalog.common = search.common.clone();
        catalog.modules_are_given = search.kallsyms.is_some();
        catalog.kernel_is_given = search.kallsyms.is_some() || search.vmlinux.is_some();
        search.guests.iter().for_each(|guest| catalog.add_guest(guest));
        if let Some(common) = &search.common {
            common.pool(&mut stored);
        }
        jits.add_logs(std::mem::take(&mut stored.code_logs));
        catalog.stored = stored;
        let Some(Findings { files, map_logs }) = findings else { return };
        for (&pid, file) in files.maps.iter().filter_map(|(pid, map)| Some((pid, map.file.clone()?))) {
            self.symbolizer.jit.hold(pid, ferf_jit::map_path(pid).as_bytes(), file);
        }
        jits.add_logs(map_logs);
        (jits.keeps_placements, catalog.held) = (true, files);
    }

    /// Returns whether the object is a runtime's own code, and the recording has functions that it has run.
    pub fn has_functions_of(&self, object: &Object) -> bool {
        self.index.runtime_frames.is_interpreter(object)
    }

    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// It is complete once [`Self::has_ended`].
    pub fn tally(&self) -> &Tally {
        &self.index.tally
    }

    /// Returns whether the first pass has seen the last record.
    pub fn has_ended(&self) -> bool {
        self.ended || self.decoding.is_some()
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver {
            metadata: &self.recording.metadata,
            processes: &self.index.processes,
            objects: &self.index.catalog.objects,
            kernel: self.index.catalog.kernel,
            guests: &self.index.catalog.guests,
            shared: &self.index.catalog.shared.views,
            symbolizer: &self.symbolizer,
            runtime_frames: &self.index.runtime_frames,
            unwind_stats: &self.unwind_stats,
            gaps: &self.index.gaps,
            state: &self.index.state,
            samples: self.index.tally.samples(),
            shift: self.shift,
            windows: &self.windows,
            fleet_names: None,
        }
    }

    /// Returns the times of the first and the last sample, as workers get them, if there are any and they are known
    /// yet.
    pub fn span(&self) -> Option<(u64, u64)> {
        let metadata = &self.recording.metadata;
        let stored = match metadata.features.get(&id::SAMPLE_TIME) {
            // A span starts before its sample's time, and the recorder has noted when the first did.
            Some(&Feature::SampleTime { first, last })
                if first < last && metadata.events.iter().any(|event| event.has_spans()) =>
            {
                Some((first, last))
            }
            _ if self.has_ended() => self.tally().span.clone().map(|span| span.into_inner()),
            Some(&Feature::SampleTime { first, last }) => Some((first, last)).filter(|_| first < last),
            _ => None,
        };
        stored.map(|(first, last)| (self.resolver().shifted(first), self.resolver().shifted(last)))
    }

    /// Each worker has megabytes of caches, so a small recording gets few.
    pub fn useful_workers(&self) -> usize {
        let useful = if self.ended { self.tally().samples() / 4096 + 1 } else { u64::MAX };
        useful.min(rayon::current_num_threads() as u64) as usize
    }

    pub(crate) fn workers<W>(&self, new_worker: impl Fn() -> W) -> Vec<W> {
        (0..self.useful_workers()).map(|_| new_worker()).collect()
    }

    /// Returns whether the first pass goes forward in time. It does not if it reads a directory's files one by one.
    fn goes_by_time(&self) -> bool {
        self.recording.is_sequential() || self.recording.reached().is_some()
    }

    /// Returns the runs that can be merged.
    pub(crate) fn due_runs(&mut self) -> Vec<Run> {
        let due = self.has_ended() || self.goes_by_time();
        if due { std::mem::take(&mut self.index.runs) } else { Vec::new() }
    }

    /// It is `None` if the second pass's bytes have been counted already.
    pub(crate) fn counted_progress(&self) -> Option<&Progress> {
        (!self.copied).then_some(&*self.progress)
    }

    /// Finishes the first pass with no second one.
    pub fn skim(&mut self) -> Result<(), Error> {
        while !self.ended {
            self.index.runs.clear();
            self.advance()?;
        }
        Ok(())
    }

    /// Returns whether samples hold counter values, whose periods are the differences from one to the next.
    pub fn reads_counters(&self) -> bool {
        self.recording.metadata.events.iter().any(|event| event.attr.samples(field::READ))
    }

    /// Returns the latest time up to which the process model and the runs are complete.
    pub(crate) fn horizon(&self) -> u64 {
        match self.ended {
            true => u64::MAX,
            false if self.decoding.is_some() => self.decoding.as_ref().map_or(0, |decoding| decoding.horizon),
            false if self.goes_by_time() => {
                let held = self.index.deferred.as_ref().and_then(Deferred::earliest);
                held.map_or(u64::MAX, |time| time.saturating_sub(1)).min(self.index.released)
            }
            false => 0,
        }
    }

    /// Scans until the end, or until the buffers in hand take memory and should be used up.
    pub(crate) fn advance(&mut self) -> Result<(), Error> {
        if self.decoding.is_some() {
            self.decode_more();
            return Ok(());
        }
        for step in 1.. {
            self.index.ordered |= self.reads_counters();
            let (index, symbolizer) = (&mut self.index, &*self.symbolizer);
            let scanned = self.recording.scan_with(&mut Indexer { index, symbolizer })?;
            self.preload();
            let (reached, files) = self.recording.reached().unwrap_or_default();
            self.index.released = self.index.released.max(reached.saturating_sub(RING_DISORDER_NS));
            match scanned {
                Scanned::Mapped(len) => {
                    self.progress.done.fetch_add(len, Ordering::Relaxed);
                    if self.recording.is_sequential()
                        && self.index.deferred.as_ref().is_some_and(Deferred::is_full)
                    {
                        break;
                    }
                }
                Scanned::Copied(len) => {
                    self.progress.done.fetch_add(2 * len, Ordering::Relaxed);
                    self.copied = true;
                    if step >= files {
                        break;
                    }
                }
                Scanned::End => {
                    self.ended = true;
                    break;
                }
            }
        }
        self.index.catalog.learn_build_ids(&self.recording.metadata);
        if self.ended || self.goes_by_time() {
            let seen_until = if self.ended { u64::MAX } else { self.index.released };
            self.index.join_deferred(&self.recording.metadata, seen_until);
            let Index { jits, catalog, runs, processes, .. } = &mut self.index;
            jits.read_dumps(catalog, processes, runs, &self.recording, &self.symbolizer);
            let latest = match self.index.latest {
                MADE_UP_TIMES.. => self.tally().span.as_ref().map_or(0, |span| *span.end()),
                latest => latest,
            };
            self.index.clock_origin = wall_clock::earliest_origin(&self.recording, latest);
            self.index.apply_changes(self.horizon(), &self.symbolizer);
        }
        if self.index.tally.samples() > 0 {
            // For a recording without the kernel's mapping, which may still need the vDSO.
            self.symbolizer.set_kernel(None, self.recording.metadata.text(id::OSRELEASE), None);
        }
        Ok(())
    }

    /// Starts to load what the second pass will need first, while the first pass goes on.
    fn preload(&mut self) {
        let Some(preloaded) = &mut self.preloaded else { return };
        let (index, events) = (&mut self.index, &self.recording.metadata.events);
        let kernel =
            index.catalog.kernel.filter(|_| events.iter().any(|event| !event.attr.has(flag::EXCLUDE_KERNEL)));
        let new = kernel.into_iter().chain(index.hot.drain(..)).filter(|&number| preloaded.insert(number));
        // A JIT may still be writing its map, and the vDSO needs to know of the kernel first.
        let objects = new.map(|number| &index.catalog.objects[number as usize]);
        let objects = Vec::from_iter(
            objects.filter(|object| matches!(object.source, Source::File | Source::Kernel(_))),
        );
        objects.iter().for_each(|object| object.note_loading_ahead());
        let start = |object: &Arc<Object>, prepare: fn(&Symbolizer, &Object)| {
            let (symbolizer, object) = (self.symbolizer.clone(), object.clone());
            rayon::spawn_fifo(move || prepare(&symbolizer, &object));
        };
        // Debug information takes longest, so it starts first.
        if self.preloads_inlines && events.iter().any(Event::has_call_chains) {
            let files =
                objects.iter().filter(|object| object.source == Source::File && !object.has_stored_names());
            files.for_each(|object| start(object, Symbolizer::prepare_inlined));
        }
        objects.into_iter().for_each(|object| start(object, Symbolizer::prepare));
    }
}

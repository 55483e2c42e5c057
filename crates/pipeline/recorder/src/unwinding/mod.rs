//! `--call-graph unwind`: samples with a copy of the stack go in, and samples with a call chain come out.
//!
//! The recorder's own thread follows the side-band records, and so owns the model of the processes. While that stands still,
//! shards unwind the rings side by side.

mod blocked;
mod copied_frames;
mod mixed;
mod runtimes;
mod shard;

use std::time::{Duration, Instant};

pub(crate) use blocked::BlockedThread;
pub(crate) use copied_frames::names_python;
use copied_frames::{CopiedFrames, Sampled};
use ferf_abi::attr::{field, flag};
use ferf_abi::sideband::{Mmap, Sideband};
use ferf_abi::{Attr, CpuMode, Encoder, Kind, Record, SampleId, SampleLayout};
use ferf_capture::{Capture, DueRecords};
use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;
use ferf_process::{Change, Mapping, Moment, PendingChanges, Processes};
use ferf_runtimes::UNCONFIRMED;
use ferf_symbols::{Object, Search, Source, Symbolizer, VDSO_NAME};
use ferf_unwind::Arch;
use foldhash::HashMap;
use runtimes::{Runtimes, USUAL_PATIENCE};
pub(crate) use shard::ChainCounts;
use shard::{GENERATED, Known, OpenedEvent, Shard};

use crate::mapped::{MappedFiles, is_code_file};
use crate::shards::{Job, Shards};

/// Returns the attr that describes an event's samples once they are unwound. The size of the copy stays, as the sign of
/// that.
pub(crate) fn stored_attr(opened: &Attr) -> Attr {
    let mut attr = Attr { sample_regs_user: 0, ..opened.clone() };
    attr.sample_type &= !(field::REGS_USER | field::STACK_USER);
    attr.set(flag::EXCLUDE_CALLCHAIN_USER, false);
    attr
}

/// Like [`GENERATED`], these are the numbers of objects that every process has.
const VDSO: u32 = 1;
const MISSING: u32 = 2;
const VDSO_32: u32 = 3;

pub(crate) struct Unwinding {
    arch: &'static Arch,
    events: Vec<OpenedEvent>,
    symbolizer: Symbolizer,
    model: Model,
    runtimes: Runtimes,
    copied: CopiedFrames,
    /// It is the patience of the runtimes that were sampled last, and when that was.
    patience: Option<(Duration, Instant)>,
    /// It says when the readers last looked at their processes between samples.
    watched: Option<Instant>,
    /// There is one for each of the recorder's [`Shards`].
    states: Vec<Shard>,
}

/// A `FileKey` is a path, with the build id or else the stamp of the file there.
type FileKey = (Box<[u8]>, Option<ferf_abi::BuildId>, Option<ferf_symbols::Stamp>);

/// A `Model` holds the processes, and what has been learnt of their code.
struct Model {
    processes: Processes,
    objects: Vec<Object>,
    numbers: HashMap<FileKey, u32>,
    changes: PendingChanges,
    /// It is the latest time of a record that is about to leave its ring. Changes are needed up to here.
    due: u64,
    /// It is the time up to which changes have been applied. No sample that is still to be unwound is much older.
    applied: u64,
    /// It says how many changes there have been.
    seen: u64,
    /// It says how many there had been when exited processes were last dropped.
    swept: u64,
}

impl Model {
    fn new() -> Model {
        let vdso = Object::new(Source::Vdso, VDSO_NAME, ferf_elf::running_vdso_build_id());
        Model {
            processes: Processes::default(),
            objects: vec![
                Object::new(Source::Nameless, b"", None),
                vdso,
                Object::new(Source::File, b"", None),
                Object::new(Source::Vdso32, VDSO_NAME, None),
            ],
            numbers: HashMap::default(),
            changes: PendingChanges::default(),
            due: 0,
            applied: 0,
            seen: 0,
            swept: 0,
        }
    }

    fn object(&mut self, map: &Mmap, files: &mut MappedFiles, runtimes: &mut Runtimes) -> u32 {
        if map.path == VDSO_NAME {
            return if map.start.saturating_add(map.len) <= 1 << 32 { VDSO_32 } else { VDSO };
        }
        if !is_code_file(map) {
            return GENERATED;
        }
        let Some(found) = files.find(map) else { return MISSING };
        // A JIT that maps its code twice does so through a file.
        if found.build_id.is_none() && map.path.starts_with(b"/memfd:") {
            return GENERATED;
        }
        let stamp = found.build_id.is_none().then_some(found.stamp);
        *self.numbers.entry((map.path.into(), found.build_id, stamp)).or_insert_with(|| {
            let mut object = Object::new(Source::File, map.path, found.build_id);
            (object.identity.stamp, object.held) = (stamp, found.file);
            object.mapped_by(map);
            runtimes.add_object(self.objects.len() as u32, map, files);
            self.objects.push(object);
            self.objects.len() as u32 - 1
        })
    }
}

impl Unwinding {
    /// `unwound` says for each event whether it is to be.
    pub fn new(arch: &'static Arch, attrs: impl Iterator<Item = Attr>, unwound: &[bool]) -> Unwinding {
        let symbolizer = Symbolizer::new(Search::default());
        symbolizer.set_running_kernel();
        Unwinding {
            arch,
            events: attrs
                .zip(unwound)
                .map(|(attr, &is_unwound)| OpenedEvent { layout: SampleLayout::new(&attr), attr, is_unwound })
                .collect(),
            symbolizer,
            model: Model::new(),
            runtimes: Runtimes::default(),
            copied: CopiedFrames::default(),
            patience: None,
            watched: None,
            states: Vec::new(),
        }
    }

    /// The model keeps every object that there has been. Returns whether it had grown so large that it was
    /// emptied, and needs to hear of the running ones again.
    pub fn forget_if_large(&mut self) -> bool {
        const MAX_CHANGES: u64 = 1 << 20;
        let large = self.model.seen > MAX_CHANGES;
        if large {
            self.model = Model::new();
            self.runtimes.forget_objects();
            self.states.iter_mut().for_each(Shard::forget_objects);
        }
        large
    }

    /// Takes in a record of `event` before any sample near it is unwound. `due` says whether it is about to leave
    /// its ring, and `new` whether this is the first look at it.
    pub fn preview(&mut self, record: &Record, event: usize, due: bool, new: bool, files: &mut MappedFiles) {
        let (OpenedEvent { attr, layout, .. }, model) = (&self.events[event], &mut self.model);
        let time = match record.kind {
            Kind::SAMPLE => layout.time(record).unwrap_or(0),
            _ => SampleId::parse(record, attr).map_or(0, |who| who.time),
        };
        model.due = model.due.max(if due { time } else { 0 });
        let Some(Ok(sideband)) = new.then(|| Sideband::parse(record)) else { return };
        let change = match sideband {
            Sideband::Mmap(map) if map.mode == CpuMode::User && map.is_executable() => {
                let (object, end) =
                    (model.object(&map, files, &mut self.runtimes), map.start.saturating_add(map.len));
                let offset = if matches!(object, VDSO | VDSO_32) { 0 } else { map.pgoff };
                let mapping = Mapping { start: map.start, end, offset, object, shared: 0 };
                Some(Change::Map { pid: map.pid, tid: map.tid, mapping, executable: true })
            }
            // Unwinding has no use for names.
            Sideband::Comm { exec: false, .. } => None,
            other => Change::of_task(&other),
        };
        if let Some(change) = change {
            model.seen += 1;
            model.changes.push(Moment { time, position: model.seen }, change);
        }
    }

    /// Applies the changes that the records which are due can depend on. A later one may lack one from another
    /// ring that it follows, as a child's mapping follows its fork.
    pub fn apply_changes(&mut self) {
        const SWEEP_CHANGES: u64 = 1 << 14;
        let Model { processes, changes, due, applied, seen, swept, .. } = &mut self.model;
        // The records that are due can be much older than the newest, but not than those before them.
        if *seen > *swept + SWEEP_CHANGES {
            processes.forget(*applied, ferf_capture::is_running, &Default::default(), &[]);
            *swept = *seen;
            self.states.iter_mut().for_each(Shard::forget_addresses);
        }
        changes.release_until(*due, |moment, change| {
            processes.apply(moment, change);
            self.runtimes.apply(moment, change);
        });
        self.copied.refresh(*applied);
        *applied = *due;
        self.watch_runtimes();
    }

    /// The first shard watches every process, because it gets a process's samples as long as those are rare.
    fn watch_runtimes(&mut self) {
        const INTERVAL: Duration = Duration::from_millis(10);
        if self.runtimes.is_empty() {
            return;
        }
        let now = Instant::now();
        let is_due = self.watched.is_none_or(|watched| now - watched >= INTERVAL);
        self.states.resize_with(self.states.len().max(1), Shard::default);
        for (number, shard) in self.states.iter_mut().enumerate() {
            shard.mixed.start_round(now);
            if is_due {
                shard.mixed.watch(&self.runtimes, number == 0);
                self.watched = Some(now);
            }
        }
    }

    /// Returns what all shards read, and their own states.
    fn known_and_shards(&mut self) -> (Known<'_>, &mut Vec<Shard>) {
        let Unwinding { arch, events, symbolizer, model, runtimes, copied, states, .. } = self;
        let Model { processes, objects, .. } = model;
        (Known { arch, events, symbolizer, processes, objects, runtimes, copied }, states)
    }

    /// Unwinds the samples of each ring, and appends its records to what comes with it. `event_of` gives a record's event.
    pub fn rewrite_all(
        &mut self,
        shards: &mut Shards,
        rings: Vec<Job<(impl DueRecords, &mut Vec<u8>)>>,
        event_of: impl Fn(&Record) -> usize + Sync,
    ) {
        let (known, states) = self.known_and_shards();
        shards.share(states, rings, |shard, (ring, out)| {
            ring.take_each(|record| shard.rewrite(&known, record, event_of(record), out));
        });
        if let Some(least) = states.iter_mut().filter_map(|shard| shard.mixed.patience.take()).min() {
            self.patience = Some((least, Instant::now()));
        }
    }

    /// Returns the call chain of a thread that stands still, for an event with this attr.
    pub fn unwind_blocked(&mut self, blocked: &BlockedThread, attr: &Attr) -> &[u64] {
        let (known, states) = self.known_and_shards();
        states.resize_with(states.len().max(1), Shard::default);
        states[0].unwind_blocked(&known, blocked, attr);
        &states[0].frames
    }

    /// Has the kernel copy interpreters' frames with their samples, once there have been such samples or if they are `expected`.
    /// Copies are matched by time, so an event with another clock gets none.
    pub fn copy_frames(&mut self, capture: &Capture, machine: &Machine, expected: bool) {
        if expected || self.states.iter().any(|shard| shard.mixed.counts.samples > 0) {
            let can_have_copies = |event: usize| {
                let OpenedEvent { attr, is_unwound, .. } = &self.events[event];
                let is_monotonic = attr.has(flag::USE_CLOCKID) && attr.clockid == libc::CLOCK_MONOTONIC;
                *is_unwound && is_monotonic
            };
            self.copied.start(capture, can_have_copies, machine);
        }
        self.copied.follow(&self.runtimes);
    }

    /// Returns how long samples may wait in their rings.
    pub fn patience(&self) -> Duration {
        /// A runtime that has not been sampled for so long is idle.
        const IDLE: Duration = Duration::from_secs(1);
        self.patience
            .filter(|(_, sampled)| sampled.elapsed() < IDLE)
            .map_or(USUAL_PATIENCE, |(least, _)| least)
    }

    /// Closes the memory of the runtimes' processes that have exited, and drops what was known of them.
    pub fn forget_exited_runtimes(&mut self) {
        self.runtimes.forget_exited();
        self.states.iter_mut().for_each(|shard| shard.mixed.forget_exited(&self.runtimes));
    }

    pub fn start_file(&mut self) {
        self.runtimes.start_file();
    }

    /// Writes the records that say what the runtimes' frames so far are. `id` is that of any event.
    pub fn define_functions(&mut self, id: u64, out: &mut Encoder) {
        self.runtimes.define_functions(id, out);
    }

    /// Returns why runtimes that were sampled lack some of their frames, and how many samples copying those has cost.
    pub fn take_warnings(&mut self, capture: &Capture) -> Vec<Diagnostic> {
        let sampled = |event: usize| {
            let of_shards = self.states.iter().filter_map(|shard| shard.sampled.get(event));
            of_shards.fold(Sampled::default(), |sum, &more| sum + more)
        };
        let dropped = self.copied.dropped(capture, sampled);
        self.runtimes.take_warnings().into_iter().chain(self.unconfirmed()).chain(dropped).collect()
    }

    fn unconfirmed(&self) -> Option<Diagnostic> {
        /// Even with copies, the first few samples are read afterwards.
        const FEWEST: u64 = 20;
        let counts = || self.states.iter().map(|shard| shard.mixed.counts);
        let (samples, unconfirmed): (u64, u64) =
            (counts().map(|counts| counts.samples).sum(), counts().map(|counts| counts.unconfirmed).sum());
        let fix = match self.copied.refusal().map(std::io::Error::kind) {
            Some(std::io::ErrorKind::PermissionDenied) => {
                "run as root, so that the kernel copies them with each sample"
            }
            Some(std::io::ErrorKind::Unsupported) => "sample an event that is no probe, with `-k monotonic`",
            Some(_) => {
                "run as root on Linux 5.15 or later with BTF, where the kernel copies them with each sample"
            }
            None => {
                "record for longer, because the kernel copies frames only after the first samples; \
                     if a script starts Python, have it use `exec`"
            }
        };
        (unconfirmed >= FEWEST && 100 * unconfirmed >= samples).then(|| {
            let share = 100.0 * unconfirmed as f64 / samples as f64;
            let what = format!(
                "{share:.1}% of Python's stacks have {UNCONFIRMED} in place of frames that had changed when they were read"
            );
            Diagnostic::new(what, fix)
        })
    }

    pub fn counts(&self) -> ChainCounts {
        self.states.iter().fold(ChainCounts::default(), |sum, Shard { counts, .. }| ChainCounts {
            stacks: sum.stacks + counts.stacks,
            cuts: std::array::from_fn(|cut| sum.cuts[cut] + counts.cuts[cut]),
        })
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::record::misc;
    use ferf_abi::sideband::{FileIdentity, SidebandWriter, Task, protection};
    use ferf_abi::{Cut, Encoder, Endian};

    use super::*;
    use crate::simulation::SimulatedRing;

    fn rewrite(unwinding: &mut Unwinding, count: usize, rings: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let (mut shards, mut written) = (Shards::default(), vec![Vec::new(); rings.len()]);
        shards.grow_to(count);
        assert_eq!(shards.count(), count);
        let jobs = rings.iter().zip(&mut written).map(|(ring, out)| (SimulatedRing::new(ring), out));
        unwinding.rewrite_all(
            &mut shards,
            jobs.map(|input| Job { cpu: None, size: 1, input }).collect(),
            |_| 0,
        );
        written
    }

    #[test]
    fn any_number_of_shards_gives_each_ring_its_own_samples_in_their_order() {
        let sample_type = field::IP | field::CALLCHAIN | field::REGS_USER | field::STACK_USER;
        let attr = Attr {
            sample_type,
            sample_regs_user: 0x180,
            flags: flag::EXCLUDE_CALLCHAIN_USER,
            ..Attr::default()
        };
        let addresses = |ring: u64| (0..ring % 7 * 20).map(move |sample| 0x1000 * (ring + 1) + sample);
        let rings = Vec::from_iter((0..256).map(|ring| {
            let mut taken = Encoder::default();
            for address in addresses(ring) {
                taken.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
                    _ = e.words([address, 0, 2, 0x7000, address, 8, 0, 8])
                });
            }
            taken.out
        }));
        let (layout, all) =
            (SampleLayout::new(&stored_attr(&attr)), (0..256).flat_map(addresses).count() as u64);
        for shards in [1, 5] {
            let mut unwinding =
                Unwinding::new(Arch::named("x86_64").unwrap(), [attr.clone()].into_iter(), &[true]);
            let written = rewrite(&mut unwinding, shards, &rings);
            for (records, ring) in written.iter().zip(0..) {
                let first_frames = Record::all(records, Endian::Native)
                    .map(|record| layout.parse(&record).unwrap().callchain.get(1));
                assert!(first_frames.eq(addresses(ring).map(Some)), "ring {ring}");
            }
            let counts = unwinding.counts();
            assert_eq!((counts.stacks, counts.cuts.iter().sum()), (all, all));
        }
    }

    #[test]
    fn a_sample_of_ibs_is_unwound_from_where_its_interrupt_came() {
        let (sampled, interrupted) = (0x1000, 0x2000);
        let attr = Attr {
            sample_type: field::IP | field::CALLCHAIN | field::REGS_USER | field::STACK_USER,
            // These are x86's stack pointer and program counter.
            sample_regs_user: 0x180,
            ..Attr::default()
        };
        let mut taken = Encoder::default();
        taken.record(Kind::SAMPLE, CpuMode::User as u16 | misc::EXACT_IP, |e| {
            e.u64(sampled).words([3, CpuMode::USER_MARKER, interrupted, 0xbad]);
            e.words([2, 0x7000, sampled]).words([8, 0, 8]);
        });
        let mut unwinding =
            Unwinding::new(Arch::named("x86_64").unwrap(), [attr.clone()].into_iter(), &[true]);
        let written = rewrite(&mut unwinding, 1, &[taken.out]).concat();
        let record = Record::first(&written, Endian::Native).unwrap();
        let sample = SampleLayout::new(&stored_attr(&attr)).parse(&record).unwrap();
        let chain: Vec<u64> = sample.callchain.iter().collect();
        assert_eq!(
            (sample.ip, chain),
            (sampled, vec![CpuMode::USER_MARKER, interrupted, Cut::NoTable.address()])
        );
    }

    #[test]
    fn a_mapping_that_is_seen_before_its_fork_waits_until_that_has_come() {
        let attr =
            Attr { sample_type: field::TID | field::TIME, flags: flag::SAMPLE_ID_ALL, ..Attr::default() };
        let mut unwinding =
            Unwinding::new(Arch::named("x86_64").unwrap(), [attr.clone()].into_iter(), &[true]);
        let mut files = MappedFiles::new(ferf_machine::Machine::this(), false);
        let mut show = |time, due, write: &dyn Fn(&mut SidebandWriter)| {
            let mut encoder = Encoder::default();
            write(&mut SidebandWriter {
                encoder: &mut encoder,
                attr: &attr,
                who: SampleId { time, ..SampleId::ZERO },
            });
            unwinding.preview(
                &Record::first(&encoder.out, Endian::Native).unwrap(),
                0,
                due,
                true,
                &mut files,
            );
            unwinding.apply_changes();
        };
        let anonymous = |pid, start| Mmap {
            mode: CpuMode::User,
            pid,
            tid: pid,
            start,
            len: 0x1000,
            pgoff: 0,
            identity: FileIdentity::PathOnly,
            prot: protection::EXEC,
            flags: 0,
            path: b"//anon",
        };
        show(1, true, &|out| out.mmap(&anonymous(7, 0x1000)));
        show(3, false, &|out| out.mmap(&anonymous(8, 0x2000)));
        show(2, true, &|out| out.fork(Task { pid: 8, tid: 8, ppid: 7, ptid: 7, time: 2 }, false));
        show(4, true, &|out| out.comm(7, 7, b"renamed", false));
        let processes = &unwinding.model.processes;
        let mapped = |pid| {
            let maps = processes.thread(pid, pid, Moment::LAST).maps;
            [0x1000, 0x2000].map(|address| processes.find(maps, address).is_some())
        };
        assert_eq!([mapped(7), mapped(8)], [[true, false], [true, true]]);
    }
}

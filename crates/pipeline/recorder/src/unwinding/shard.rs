//! What one thread needs to unwind samples.

use std::fs::File;
use std::os::unix::fs::FileExt;

use ferf_abi::attr::flag;
use ferf_abi::{Attr, CpuMode, Cut, Encoder, Kind, Record, SampleId, SampleLayout};
use ferf_process::{Mapping, Moment, PlaceCache, Processes, Thread};
use ferf_symbols::{FileOffset, Object, Symbolizer};
use ferf_unwind::{Arch, Landing, Lookup, RuleId, Snapshot, Trails, Unwinder, Unwound};

use super::copied_frames::{CopiedFrames, Sampled};
use super::mixed::MixedStacks;
use super::runtimes::{Runtimes, ThreadMappings};

/// This is the number of the object that stands for all generated code.
pub(super) const GENERATED: u32 = 0;

pub(super) struct OpenedEvent {
    /// It describes the samples in the ring, which still have their copy of the stack.
    pub attr: Attr,
    pub layout: SampleLayout,
    pub is_unwound: bool,
}

/// All shards read this. It changes only between rounds.
pub(super) struct Known<'a> {
    pub arch: &'static Arch,
    pub events: &'a [OpenedEvent],
    pub symbolizer: &'a Symbolizer,
    pub processes: &'a Processes,
    pub objects: &'a [Object],
    pub runtimes: &'a Runtimes,
    pub copied: &'a CopiedFrames,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ChainCounts {
    /// It counts the call chains that were made, with or without frames in user space.
    pub stacks: u64,
    pub cuts: [u64; Cut::ALL.len()],
}

/// Threads change neighbours of this type at once, so each has its own cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Shard {
    pub unwinder: Unwinder,
    pub rules: PlaceCache<RuleId>,
    trails: Trails,
    pub frames: Vec<u64>,
    pub mixed: MixedStacks,
    pub counts: ChainCounts,
    /// It has an entry for each event, up to the last that it has unwound a sample of.
    pub sampled: Vec<Sampled>,
}

impl Shard {
    /// Call it when address spaces have got other numbers.
    pub fn forget_addresses(&mut self) {
        (self.rules, self.trails) = Default::default();
    }

    /// Call it when objects have too.
    pub fn forget_objects(&mut self) {
        let Shard { counts, mixed, sampled, .. } = std::mem::take(self);
        *self = Shard { counts, mixed, sampled, ..Shard::default() };
    }

    /// Appends the record to `out`, unwound if it is a sample that is to be.
    pub fn rewrite(&mut self, known: &Known, record: &Record, event: usize, out: &mut Vec<u8>) {
        let OpenedEvent { attr, layout, is_unwound } = &known.events[event];
        let sample =
            (record.kind == Kind::SAMPLE && *is_unwound).then(|| layout.parse(record).ok()).flatten();
        let Some((sample, Ok(details))) = sample.map(|sample| (sample, layout.details(&sample))) else {
            return out.extend_from_slice(record.bytes());
        };
        self.sampled.resize(self.sampled.len().max(event + 1), Sampled::default());
        self.sampled[event] = self.sampled[event] + Sampled { samples: 1, periods: sample.period };
        self.frames.clear();
        let outcome =
            Snapshot::new(known.arch, attr.sample_regs_user, &details).map_or(Ok(()), |mut snapshot| {
                // Only an event of AMD's IBS has the kernel's chain for user space too.
                if attr.has(flag::EXCLUDE_CALLCHAIN_USER) || snapshot.move_to_interrupt(&sample) {
                    self.unwind(known, &snapshot, &sample.who, attr)
                } else {
                    self.frames.push(sample.ip);
                    Err(Cut::LaterStack)
                }
            });
        self.count(outcome);
        let mut encoder = Encoder { out: std::mem::take(out), ..Encoder::default() };
        layout.write_unwound(record, &sample, &details, &self.frames, &mut encoder);
        *out = encoder.out;
    }

    /// Counts the chain in `frames`, and marks it if it is cut.
    pub fn count(&mut self, outcome: Result<(), Cut>) {
        self.counts.stacks += 1;
        if let Err(cut) = outcome {
            self.counts.cuts[cut as usize] += 1;
            self.frames.push(cut.address());
        }
    }

    pub fn unwind(
        &mut self,
        known: &Known,
        snapshot: &Snapshot,
        who: &SampleId,
        attr: &Attr,
    ) -> Result<(), Cut> {
        /// A record has room for 8,191 words, and the kernel's frames and other fields take some.
        const MAX_FRAMES: usize = 6000;
        let max = if attr.sample_max_stack > 0 { attr.sample_max_stack.into() } else { usize::MAX };
        let &Known { processes, runtimes, .. } = known;
        let Shard { unwinder, rules, trails, frames, mixed, .. } = self;
        let moment = if who.time == 0 { Moment::LAST } else { Moment { time: who.time, position: u64::MAX } };
        let thread: Thread = processes.thread(who.pid, who.tid, moment);
        let rule_at = |unwinder: &mut Unwinder, address, lookup| {
            rule_at((unwinder, rules), (known, snapshot.arch()), (who, &thread), address, lookup)
        };
        let trail = trails.of(who.tid, thread.maps.key());
        let mappings = ThreadMappings { runtimes, processes, thread: &thread };
        // What a ring has kept until the end is too old to be compared with its process.
        if !runtimes.is_empty()
            && !attr.has(flag::WRITE_BACKWARD)
            && let Some(mut walk) = mixed.walk(known, (snapshot, who, attr), &mappings, frames, max)
        {
            let outcome = unwinder.unwind_with(snapshot, trail, rule_at, &mut walk);
            walk.finish();
            let is_too_deep = frames.len() > MAX_FRAMES;
            frames.truncate(MAX_FRAMES);
            return if is_too_deep { Err(Cut::TooDeep) } else { outcome };
        }
        unwinder.unwind(snapshot, trail, rule_at, |frame| {
            frames.push(stored_address(frame, frames.is_empty()));
            frames.len() < max
        })
    }
}

/// Returns the rule for an address of a thread, as [`Unwinder::unwind`] asks for it.
#[inline]
pub(super) fn rule_at(
    (unwinder, recent): (&mut Unwinder, &mut PlaceCache<RuleId>),
    (known, arch): (&Known, &Arch),
    (who, thread): (&SampleId, &Thread),
    address: u64,
    lookup: Lookup,
) -> RuleId {
    let exact = lookup == Lookup::Exact;
    recent.get(thread, (CpuMode::User, address, lookup as u8), || {
        match known.processes.find(thread.maps, address) {
            None => Unwinder::UNMAPPED,
            Some(Mapping { object: GENERATED, .. }) => {
                unwinder.rule_by_code(arch, &instructions(who.pid, address + u64::from(!exact)), exact)
            }
            Some(&Mapping { object, start, offset, .. }) => {
                let offset = FileOffset((address - start).wrapping_add(offset));
                unwinder.rule(known.symbolizer, object, &known.objects[object as usize], offset, lookup)
            }
        }
    })
}

/// Readers take every frame but the first for a return address, and look at the byte before it.
#[inline]
pub(super) fn stored_address(frame: Unwound, is_first: bool) -> u64 {
    frame.address + u64::from(frame.kind != Landing::Return && !is_first)
}

/// Returns a few bytes of a running process's code, or zeros.
fn instructions(pid: i32, address: u64) -> [u8; 16] {
    let mut code = [0; 16];
    let _ = File::open(format!("/proc/{pid}/mem")).and_then(|memory| memory.read_at(&mut code, address));
    code
}

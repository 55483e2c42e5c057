//! Stacks that have a runtime's frames among the native ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ferf_abi::attr::flag;
use ferf_abi::{Attr, Cut, RuntimeFrame, SampleId};
use ferf_runtimes::{Mappings, NativeFrame, Reader, Runtime, Sample};
use ferf_unwind::{Registers, Snapshot, Unwound, Visitor};
use foldhash::HashMap;

use super::runtimes::{Instance, Runtimes};
use super::shard::{Known, stored_address};

/// A process may open its map of generated code at any time, so this is looked for again after so many nanoseconds.
const MAP_CHECK_NS: u64 = 100_000_000;

/// A sample whose frames were copied with it still needs their names, which last longer than the frames.
const PATIENCE_FOR_NAMES: Duration = Duration::from_millis(5);

/// `ListCounts` are of the samples of interpreters that keep their frames in lists.
#[derive(Clone, Copy, Default)]
pub(super) struct ListCounts {
    pub samples: u64,
    pub unconfirmed: u64,
}

struct Attached {
    pid: i32,
    reader: Box<dyn Reader>,
    /// A process that names its code in a map or a dump has asked for those names, and keeps them.
    names_own_code: bool,
    /// It is the time of the sample at which that was looked for.
    checked: Option<u64>,
}

impl Attached {
    fn new(instance: &Instance, runtime: &Arc<dyn Runtime>) -> Attached {
        let reader = runtime.clone().reader(instance.bias);
        Attached { pid: instance.pid, reader, names_own_code: false, checked: None }
    }
}

/// `MixedStacks` is one thread's means to make such stacks.
#[derive(Default)]
pub(super) struct MixedStacks {
    /// The key is an instance's id.
    attached: HashMap<u64, Attached>,
    native: Vec<NativeFrame>,
    /// For each of `native`, this has where its words start in the chain.
    starts: Vec<usize>,
    replacing: Vec<RuntimeFrame>,
    interleaved: Vec<(usize, RuntimeFrame)>,
    /// It is the least patience of the runtimes that were sampled since this was last taken.
    pub patience: Option<Duration>,
    pub counts: ListCounts,
    /// These say when the last rounds started, from the earliest on. No sample stays in its ring for so many.
    rounds: Option<[Instant; 4]>,
}

/// A `MixedWalk` makes one chain.
pub(super) struct MixedWalk<'a> {
    readers: Vec<(Attached, &'a Instance, Sample<'a>)>,
    stacks: &'a mut MixedStacks,
    runtimes: &'a Runtimes,
    chain: &'a mut Vec<u64>,
    max: usize,
}

impl MixedStacks {
    pub fn forget_exited(&mut self, runtimes: &Runtimes) {
        self.attached.retain(|&id, known| runtimes.of(known.pid).iter().any(|instance| instance.id == id));
    }

    pub fn start_round(&mut self, now: Instant) {
        let [_, second, third, fourth] = self.rounds.unwrap_or([now; 4]);
        self.rounds = Some([second, third, fourth, now]);
    }

    /// Lets its readers look at their processes. With `unsampled`, it also makes readers for those that it has no sample of.
    pub fn watch(&mut self, runtimes: &Runtimes, unsampled: bool) {
        for instance in runtimes.all() {
            if let Ok(runtime) = &instance.file.runtime
                && runtime.needs_watching()
                && (unsampled || self.attached.contains_key(&instance.id))
                && let Some(memory) = runtimes.memory(instance, instance.pid)
            {
                let attached =
                    self.attached.entry(instance.id).or_insert_with(|| Attached::new(instance, runtime));
                attached.reader.watch(memory);
            }
        }
    }

    /// Returns `None` if the sample's process has no runtime that can be read.
    pub fn walk<'a>(
        &'a mut self,
        &Known { runtimes, copied, .. }: &Known<'a>,
        (snapshot, who, attr): (&'a Snapshot<'a>, &SampleId, &Attr),
        mappings: &'a dyn Mappings,
        chain: &'a mut Vec<u64>,
        max: usize,
    ) -> Option<MixedWalk<'a>> {
        let mut readers = Vec::new();
        for instance in runtimes.of(who.pid).iter().filter(|instance| instance.since <= who.time) {
            let runtime = match &instance.file.runtime {
                Ok(runtime) => runtime,
                Err(cause) => {
                    runtimes.warn(instance, || cause.clone());
                    continue;
                }
            };
            let Some(memory) = runtimes.memory(instance, who.tid) else { continue };
            let mut attached =
                self.attached.remove(&instance.id).unwrap_or_else(|| Attached::new(instance, runtime));
            if !attached.names_own_code
                && attached.checked.is_none_or(|time| time.abs_diff(who.time) > MAP_CHECK_NS)
            {
                (attached.names_own_code, attached.checked) = (has_open_names(who.pid), Some(who.time));
            }
            if attached.names_own_code {
                self.attached.insert(instance.id, attached);
                continue;
            }
            let (functions, origin) = (&runtimes.functions, &instance.file.origin);
            if snapshot.is_blocked() {
                attached.reader.watch(memory);
            }
            let mut sample = Sample::new(snapshot, (who.time, who.tid), memory, functions, origin);
            if !snapshot.is_blocked() {
                let earliest = self.rounds.map(|rounds| rounds[0]);
                sample.taken = instant_of(who.time, attr).or(earliest).unwrap_or(sample.taken);
            }
            sample.listed =
                runtime.frame_list(instance.bias).and_then(|_| copied.of(who.tid, who.time, snapshot));
            let patience = sample.listed.map_or(runtime.patience(), |_| PATIENCE_FOR_NAMES);
            self.patience = Some(self.patience.map_or(patience, |least| least.min(patience)));
            readers.push((attached, instance, sample.with_mappings(mappings)));
        }
        self.native.clear();
        self.starts.clear();
        (!readers.is_empty()).then_some(MixedWalk { readers, stacks: self, runtimes, chain, max })
    }
}

/// Returns a sample's time on the recorder's clock, if its event has a clock that the recorder can read.
fn instant_of(time: u64, attr: &Attr) -> Option<Instant> {
    let now = (time != 0 && attr.has(flag::USE_CLOCKID)).then(Instant::now)?;
    now.checked_sub(Duration::from_nanos(crate::describe::now(attr.clockid)?.saturating_sub(time)))
}

/// Returns whether a process has a map or a dump of its generated code open. Runtimes open those as they start, so only the
/// first descriptors are looked at.
fn has_open_names(pid: i32) -> bool {
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.take(32).filter_map(|entry| entry.path().read_link().ok()).any(|path| {
        let path = path.as_os_str().as_encoded_bytes();
        ferf_jit::is_dump(path) || ferf_jit::is_map(path)
    })
}

impl Visitor for MixedWalk<'_> {
    const SEES_REGISTERS: bool = true;

    fn take_over(&mut self, registers: &mut Registers, exact: bool) -> Option<Result<(), Cut>> {
        let (stacks, frame) = (&mut *self.stacks, NativeFrame { registers: *registers, exact });
        stacks.native.push(frame);
        stacks.starts.push(self.chain.len());
        self.readers.iter_mut().find_map(|(Attached { reader, .. }, _, sample)| {
            let mut caller = frame;
            let stepped = reader.unwind(sample, &mut caller, &mut stacks.replacing)?;
            *registers = caller.registers;
            Some(stepped)
        })
    }

    fn visit(&mut self, frame: Unwound) -> bool {
        if self.stacks.replacing.is_empty() {
            self.chain.push(stored_address(frame, self.chain.is_empty()));
        }
        self.chain.extend(self.stacks.replacing.drain(..).map(RuntimeFrame::address));
        self.chain.len() < self.max
    }
}

impl MixedWalk<'_> {
    /// Adds the frames that runtimes keep in lists of their own.
    pub fn finish(self) {
        let MixedStacks { attached, native, starts, interleaved, counts, .. } = self.stacks;
        let mut is_confirmed = true;
        for (mut known, instance, sample) in self.readers {
            is_confirmed &= known.reader.interleave(&sample, native, interleaved);
            if let Some(cause) = known.reader.failure() {
                self.runtimes.warn(instance, || cause);
            }
            attached.insert(instance.id, known);
        }
        if !interleaved.is_empty() {
            counts.samples += 1;
            counts.unconfirmed += u64::from(!is_confirmed);
            interleaved.sort_by_key(|&(host, _)| host);
            let (mut words, mut copied) = (std::mem::take(self.chain), 0);
            let is_leaf_hosting = interleaved[0].0 == 0 && !words.is_empty();
            // The sampled instruction is no longer the first frame, and so has to read like a return address.
            if is_leaf_hosting && RuntimeFrame::at(words[0]).is_none() {
                words[0] += 1;
            }
            for (host, frame) in interleaved.drain(..) {
                let start = starts.get(host).map_or(words.len(), |&start| start);
                self.chain.extend(&words[copied..start]);
                self.chain.push(frame.address());
                copied = start;
            }
            self.chain.extend(&words[copied..]);
        }
        self.chain.truncate(self.max);
    }
}

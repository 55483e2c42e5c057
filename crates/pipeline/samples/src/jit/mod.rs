//! Generated code in the process model.
//!
//! Each load and move in a process's dump becomes a mapping, so that the second pass finds the code of a sample's
//! time as it finds any other, at no extra cost.

mod clock;
mod forget;
mod history;
mod memory;
mod summary;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use clock::Conversion;
use ferf_abi::sideband::{Mmap, Task};
use ferf_abi::{CpuMode, Kind, Record};
use ferf_jit::{Code, Runtime};
use ferf_process::{Mapping, Moment, Processes};
use ferf_recording::{Metadata, Recording};
use ferf_symbols::{CodeLog, Object, Source, Symbolizer};
use foldhash::{HashMap, HashSet};
use history::History;
use memory::Memory;
pub use summary::{JitMapping, JitProcess, JitRewrite};

use crate::catalog::Catalog;
use crate::run::{Run, event_and_time};

/// A `Role` says what an object says about a process that maps it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It is memory for generated code: anonymous, or shared with a writable view of itself.
    Arena,
    Dump,
    Runtime,
    /// It is a file from `inject --jit`.
    Injected,
    Other,
}

impl Role {
    fn of(object: &Object) -> Role {
        match object.source {
            Source::Jit(_) => Role::Arena,
            Source::File if object.path.starts_with(b"/memfd:") => Role::Arena,
            Source::File if ferf_jit::is_dump(&object.path) => Role::Dump,
            Source::File if ferf_jit::is_injected(&object.path) => Role::Injected,
            Source::File if Runtime::of([&*object.path]).is_some() => Role::Runtime,
            _ => Role::Other,
        }
    }
}

/// A `Process` is a process that has to do with generated code, from its fork or exec to the next.
#[derive(Default)]
struct Process {
    pid: i32,
    memory: Memory,
    /// It holds the objects that it has mapped in these roles.
    runtimes: Vec<u32>,
    arenas: Vec<u32>,
    injected: bool,
    histories: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Jits {
    /// There is one for each object of the catalog.
    roles: Vec<Role>,
    processes: Vec<Process>,
    /// The key is a pid, and the value indexes `processes`.
    current: HashMap<i32, usize>,
    histories: Vec<History>,
    /// It says how many of those have been read.
    read: usize,
    /// The mmap records of these histories are not applied yet. The key is a record's position.
    announced: HashMap<u64, usize>,
    /// It holds the moment of each history's next step.
    due: BinaryHeap<Reverse<(Moment, usize)>>,
    conversion: Option<Conversion>,
    pub rewrite: JitRewrite,
    /// It holds what the recording holds of dumps, by pid and by the time of the mmap record.
    dump_logs: HashMap<(i32, u64), Vec<CodeLog>>,
    /// No process has taken the histories of these maps yet. The key is a pid.
    unclaimed_maps: HashMap<i32, Vec<usize>>,
    /// It is true if maps are to be read as they grow.
    pub live: bool,
    /// It is true if [`Self::logs`] will be called.
    pub keeps_placements: bool,
}

impl Jits {
    /// Takes in logs before the first record.
    pub fn add_logs(&mut self, logs: Vec<CodeLog>) {
        for log in logs {
            if log.dump_path.is_empty() {
                self.unclaimed_maps.entry(log.pid).or_default().push(self.histories.len());
                self.histories.push(History::of_log(log));
            } else {
                self.dump_logs.entry((log.pid, log.since)).or_default().push(log);
            }
        }
    }

    /// Returns the logs that give the `wanted` code its places and times. `unwindable` keeps its instructions too.
    pub fn logs(&self, wanted: &HashSet<*const Code>, unwindable: bool) -> impl Iterator<Item = CodeLog> {
        self.histories.iter().filter_map(move |history| history.log_of(wanted, unwindable))
    }

    /// Hears of each user mapping in stored order.
    pub fn note_mapping(
        &mut self,
        map: &Mmap,
        object: &Object,
        moment: Moment,
        stated_time: impl FnOnce() -> u64,
        symbolizer: &Symbolizer,
    ) {
        let is_dump = map.is_executable() && ferf_jit::is_dump(map.path);
        if is_dump || matches!(object.source, Source::Jit(_)) {
            symbolizer.jit.saw(map.pid, map.start);
        }
        if is_dump {
            self.announced.insert(moment.position, self.histories.len());
            let time = stated_time();
            let mut history = History::new(map.pid, map.path, moment, time);
            let mut logs = self.dump_logs.get(&(map.pid, time)).into_iter().flatten();
            history.log = logs.find(|log| log.dump_path == map.path).cloned();
            self.histories.push(history);
        }
    }

    pub fn note_other(&mut self, record: &Record) {
        if record.kind == Kind::TIME_CONV {
            self.conversion = Conversion::parse(record).ok();
        }
    }

    /// Shows each dump whose clock is in doubt the samples of its process.
    fn observe(&mut self, runs: &[Run], metadata: &Metadata) {
        let mut wanting = HashMap::<i32, Vec<usize>>::default();
        for (number, history) in
            self.histories.iter().enumerate().filter(|(_, history)| history.wants_samples())
        {
            wanting.entry(history.pid).or_default().push(number);
        }
        // The clocks drift apart by more than further samples could tell.
        let mut budget = 200_000 * wanting.len();
        for run in runs {
            if budget == 0 {
                return;
            }
            for record in Record::all(&run.buffer[run.range.clone()], metadata.endian) {
                if (record.kind, record.mode()) == (Kind::SAMPLE, CpuMode::User)
                    && let (Some(event), time) = event_and_time(&record, metadata)
                    && let Ok(sample) = metadata.events[event].layout.parse(&record)
                    && let Some(numbers) = wanting.get(&sample.who.pid)
                {
                    numbers.iter().for_each(|&number| self.histories[number].observe(time, sample.ip));
                    budget = budget.saturating_sub(1);
                }
            }
            run.buffer.release(run.range.clone());
        }
    }

    fn process_of(&mut self, pid: i32) -> usize {
        *self.current.entry(pid).or_insert_with(|| {
            self.processes.push(Process { pid, ..Process::default() });
            self.processes.len() - 1
        })
    }

    /// Applies a user mapping.
    pub fn map(&mut self, model: &mut Processes, moment: Moment, pid: i32, tid: i32, mapping: Mapping) {
        let role = self.roles[mapping.object as usize];
        if role == Role::Other && !self.current.contains_key(&pid) {
            return model.map(pid, tid, mapping);
        }
        let number = self.process_of(pid);
        if role == Role::Arena && self.processes[number].arenas.is_empty() {
            self.claim_map(model, moment, number, false);
        }
        let process = &mut self.processes[number];
        let add = |objects: &mut Vec<u32>| {
            objects.extend((!objects.contains(&mapping.object)).then_some(mapping.object))
        };
        if role == Role::Arena {
            add(&mut process.arenas);
            let mappings = process.memory.add_arena(&mapping);
            if process.memory.has_code() {
                self.rewrite.replaced.push(moment.position);
                return self.rewrite.apply(model, moment, pid, mappings);
            }
        } else {
            process.memory.cover(&mapping);
        }
        model.map(pid, tid, mapping);
        match role {
            Role::Runtime => add(&mut process.runtimes),
            Role::Injected => process.injected = true,
            Role::Dump => self.adopt(model, moment, number),
            Role::Arena | Role::Other => {}
        }
    }

    /// Gives a process the history of its map, at its first generated code or at the fork that has given it its parent's.
    fn claim_map(&mut self, model: &mut Processes, moment: Moment, process: usize, forked: bool) {
        let Process { pid, ref histories, .. } = self.processes[process];
        if !histories.is_empty() {
            return;
        }
        let number = if self.live && !forked {
            self.histories.push(History::of_growing_map(pid, moment.time == 0));
            self.histories.len() - 1
        } else {
            let Some(unclaimed) = self.unclaimed_maps.get_mut(&pid) else { return };
            let fits = |log: &CodeLog| log.forked == forked && log.since <= moment.time;
            let place =
                unclaimed.iter().rposition(|&number| self.histories[number].log.as_ref().is_some_and(fits));
            let Some(place) = place else { return };
            unclaimed.remove(place)
        };
        self.processes[process].histories.push(number);
        self.histories[number].process = Some(process);
        self.histories[number].start_at(moment);
        self.schedule(model, moment, number);
    }

    /// Gives a process the dump whose mmap record is at `moment`.
    fn adopt(&mut self, model: &mut Processes, moment: Moment, process: usize) {
        let Some(number) = self.announced.remove(&moment.position) else { return };
        let (dump, known) = (&self.histories[number].dump, &mut self.processes[process].histories);
        self.rewrite.replaced.extend(dump.header.is_ok().then_some(moment.position));
        if known.iter().any(|&other| self.histories[other].dump.path == dump.path) {
            return self.histories[number].steps.clear();
        }
        known.push(number);
        self.histories[number].process = Some(process);
        self.schedule(model, moment, number);
    }

    /// Returns whether a history's process has neither made an exec nor passed its pid on.
    fn is_live(&self, history: &History) -> bool {
        history.process.is_some() && self.current.get(&history.pid) == history.process.as_ref()
    }

    /// Shows what a history has gained that need not wait, and queues the rest.
    fn schedule(&mut self, model: &mut Processes, moment: Moment, number: usize) {
        let live = self.is_live(&self.histories[number]);
        let history = &mut self.histories[number];
        let Some(process) = history.process.filter(|_| live) else { return };
        let mut mappings = Vec::new();
        for step in history.steps.range(history.steps.len() - std::mem::take(&mut history.fresh)..) {
            self.processes[process].memory.foresee(step, &mut mappings);
        }
        self.rewrite.apply(model, moment, history.pid, mappings);
        self.due.extend(history.next_moment().map(|moment| Reverse((moment, number))));
    }

    /// Applies the loads and moves that come before `limit`.
    #[inline]
    pub fn catch_up(&mut self, model: &mut Processes, limit: Moment) {
        while let Some(&Reverse((moment, number))) =
            self.due.peek().filter(|Reverse((moment, _))| *moment < limit)
        {
            self.due.pop();
            let live = self.is_live(&self.histories[number]);
            let history = &mut self.histories[number];
            let Some((process, step)) = history.process.filter(|_| live).zip(history.steps.pop_front())
            else {
                history.steps.clear();
                continue;
            };
            if let Some(mapping) = self.processes[process].memory.apply(step) {
                model.advance(moment);
                self.rewrite.apply(model, moment, history.pid, [mapping]);
            }
            self.due.extend(history.next_moment().map(|moment| Reverse((moment, number))));
        }
    }

    pub fn exec(&mut self, pid: i32) {
        self.current.remove(&pid);
    }

    pub fn fork(&mut self, model: &mut Processes, moment: Moment, task: Task, inherit_maps: bool) {
        if self.current.is_empty() || task.pid != task.tid || task.pid == task.ppid {
            return;
        }
        self.current.remove(&task.pid);
        if let Some(&parent) = self.current.get(&task.ppid).filter(|_| inherit_maps) {
            let Process { memory, runtimes, injected, .. } = &self.processes[parent];
            let (memory, runtimes, injected) = (memory.fork(), runtimes.clone(), *injected);
            self.current.insert(task.pid, self.processes.len());
            self.processes.push(Process { pid: task.pid, memory, runtimes, injected, ..Process::default() });
            self.claim_map(model, moment, self.processes.len() - 1, true);
        }
    }

    /// Reads the dumps that have been mapped, which must be done before their mappings are applied.
    pub fn read_dumps(
        &mut self,
        catalog: &mut Catalog,
        model: &mut Processes,
        runs: &[Run],
        recording: &Recording,
        symbolizer: &Symbolizer,
    ) {
        let objects = &mut catalog.objects;
        // Only beside a pipe can a dump gain code that is still to be sampled.
        let growing = recording.size.is_none();
        for number in 0..self.histories.len() {
            // A dump that no process has yet is one whose mmap record is still to be applied.
            let may_grow = |history: &History| history.process.is_none() || self.is_live(history);
            if number >= self.read || (growing && may_grow(&self.histories[number])) {
                if self.keeps_placements {
                    self.histories[number].placements.get_or_insert_default();
                }
                self.histories[number].read(objects, symbolizer, self.conversion, &recording.metadata);
            }
        }
        self.read = self.histories.len();
        self.roles.truncate(catalog.reused.take().map_or(usize::MAX, |lowest| lowest as usize));
        self.roles.extend(objects[self.roles.len()..].iter().map(Arc::as_ref).map(Role::of));
        self.observe(runs, &recording.metadata);
        self.due.clear();
        (0..self.histories.len()).for_each(|number| self.schedule(model, Moment::FIRST, number));
    }
}

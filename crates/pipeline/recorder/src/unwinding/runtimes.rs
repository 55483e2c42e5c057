//! Which processes hold a language's runtime, and the functions that have been found in them.

use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError};
use std::time::Duration;

use ferf_abi::Encoder;
use ferf_abi::sideband::Mmap;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_elf::{Elf, FileOffset, Segment};
use ferf_process::{Change, Mapping, Moment, Processes, Thread};
use ferf_recording::RuntimeFunction;
use ferf_runtimes::{Functions, Mappings, Origin, Place, ProcessMemory};
use foldhash::HashMap;

use super::shard::GENERATED;
use crate::mapped::{MappedFiles, path_of};

/// A `RuntimeFile` is a program or a library that [`ferf_runtimes::recognize`] knows.
pub(super) struct RuntimeFile {
    pub runtime: ferf_runtimes::Recognized,
    pub origin: Arc<Origin>,
    segments: Vec<Segment>,
}

/// An `Instance` is a runtime in one process.
pub(super) struct Instance {
    /// No other instance has it, whatever becomes of the process's id.
    pub id: u64,
    pub pid: i32,
    pub file: Arc<RuntimeFile>,
    pub bias: u64,
    /// Samples from before this time are of another program.
    pub since: u64,
    memory: OnceLock<Option<ProcessMemory>>,
    warned: Once,
}

#[derive(Default)]
pub(super) struct Runtimes {
    /// The key is an object's number.
    files: HashMap<u32, Arc<RuntimeFile>>,
    /// The key is a pid.
    instances: HashMap<i32, Vec<Instance>>,
    next_id: u64,
    pub functions: Functions,
    /// It says how many of them the current file has defined.
    defined: u32,
    /// It says why sampled processes have only their native frames.
    warnings: Mutex<Vec<Diagnostic>>,
}

impl Runtimes {
    /// Looks at the file of a new object.
    pub fn add_object(&mut self, number: u32, map: &Mmap, files: &MappedFiles) {
        let elf = files.open(map).and_then(|file| Elf::of_file(&file, path_of(map)).ok());
        if let Some(elf) = elf
            && let Some(runtime) = ferf_runtimes::recognize(&elf)
        {
            let name = runtime.as_ref().map_or("", |runtime| runtime.object_name());
            let origin = Arc::new(Origin { runtime: name, path: map.path.into() });
            self.files.insert(number, Arc::new(RuntimeFile { runtime, origin, segments: elf.segments() }));
        }
    }

    /// Call it when objects have got other numbers.
    pub fn forget_objects(&mut self) {
        self.files.clear();
        self.instances.clear();
    }

    pub fn forget_exited(&mut self) {
        self.instances.retain(|&pid, _| ferf_capture::is_running(pid));
    }

    pub fn apply(&mut self, Moment { time, .. }: Moment, change: &Change) {
        match *change {
            Change::Map { pid, mapping, .. } => {
                let Some(file) = self.files.get(&mapping.object).cloned() else { return };
                // A mapping is of whole pages, and so can reach into the segments beside its own.
                let end = mapping.offset.saturating_add(mapping.end - mapping.start);
                let overlap = |segment: &&Segment| {
                    end.min(segment.offset.saturating_add(segment.len))
                        .saturating_sub(mapping.offset.max(segment.offset))
                };
                if let Some(segment) = file.segments.iter().max_by_key(overlap) {
                    let linked = segment.address.wrapping_add(mapping.offset).wrapping_sub(segment.offset);
                    self.add_instance(pid, file.clone(), mapping.start.wrapping_sub(linked), time);
                }
            }
            Change::Rename { pid, exec: true, .. } => _ = self.instances.remove(&pid),
            Change::Fork { task, inherit_maps: true } if task.pid != task.ppid => {
                self.instances.remove(&task.pid);
                let inherited = self.of(task.ppid).iter().map(|parent| (parent.file.clone(), parent.bias));
                for (file, bias) in Vec::from_iter(inherited) {
                    self.add_instance(task.pid, file, bias, time);
                }
            }
            _ => {}
        }
    }

    /// A file's code can be mapped in several parts, or a second time as a copy. The first mapping counts.
    fn add_instance(&mut self, pid: i32, file: Arc<RuntimeFile>, bias: u64, since: u64) {
        let known = self.instances.entry(pid).or_default();
        if !known.iter().any(|instance| Arc::ptr_eq(&instance.file, &file)) {
            self.next_id += 1;
            known.push(Instance {
                id: self.next_id,
                pid,
                file,
                bias,
                since,
                memory: OnceLock::new(),
                warned: Once::new(),
            });
        }
    }

    #[inline]
    pub fn of(&self, pid: i32) -> &[Instance] {
        self.instances.get(&pid).map_or(&[], Vec::as_slice)
    }

    /// Returns the instances that have come since the one with the id `last`, and moves that on.
    pub fn newer_than(&self, last: &mut u64) -> impl Iterator<Item = &Instance> {
        let last = std::mem::replace(last, self.next_id);
        (last < self.next_id)
            .then(|| self.instances.values())
            .into_iter()
            .flatten()
            .flatten()
            .filter(move |instance| instance.id > last)
    }

    pub fn all(&self) -> impl Iterator<Item = &Instance> {
        self.instances.values().flatten()
    }

    pub fn is_empty(&self) -> bool {
        self.instances.is_empty()
    }

    /// Returns the memory of an instance's process, of which `tid` is a thread.
    pub fn memory<'a>(&self, instance: &'a Instance, tid: i32) -> Option<&'a ProcessMemory> {
        let open = || match ProcessMemory::open(instance.pid).or_else(|_| ProcessMemory::open(tid)) {
            Ok(memory) => Some(memory),
            // Once a process has exited, its file there is root's.
            Err(_) if std::fs::read(format!("/proc/{tid}/cmdline")).unwrap_or_default().is_empty() => None,
            Err(cause) => {
                let fix = match cause.kind() {
                    std::io::ErrorKind::PermissionDenied => {
                        "run as root, let ferf start the program, or set kernel.yama.ptrace_scope=0"
                    }
                    _ => "raise `ulimit -n`",
                };
                self.warn(instance, || diagnostic!("its memory cannot be read: {cause}").fix(fix));
                None
            }
        };
        instance.memory.get_or_init(open).as_ref()
    }

    /// Notes why an instance has only native frames. Each of its samples may say so, and only the first costs anything.
    pub fn warn(&self, instance: &Instance, cause: impl FnOnce() -> Diagnostic) {
        instance.warned.call_once(|| {
            let path = String::from_utf8_lossy(&instance.file.origin.path);
            let cause = cause().context(format_args!("{path} has only native frames"));
            let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
            if !warnings.iter().any(|known| known.what == cause.what) {
                warnings.push(cause);
            }
        });
    }

    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        std::mem::take(self.warnings.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// Makes [`Self::define_functions`] start again from the first.
    pub fn start_file(&mut self) {
        self.defined = 0;
    }

    /// Writes a record for each function that the current file lacks. `id` is that of any event.
    pub fn define_functions(&mut self, id: u64, out: &mut Encoder) {
        for function in self.functions.since(self.defined) {
            let record = RuntimeFunction {
                number: self.defined,
                runtime: function.origin.runtime.as_bytes(),
                interpreter: &function.origin.path,
                name: function.name.as_bytes(),
                file: function.file.as_bytes(),
            };
            record.encode(id, out);
            self.defined += 1;
        }
    }
}

/// `ThreadMappings` are those that a thread had at a sample.
pub(super) struct ThreadMappings<'a> {
    pub runtimes: &'a Runtimes,
    pub processes: &'a Processes,
    pub thread: &'a Thread,
}

impl Mappings for ThreadMappings<'_> {
    fn place(&self, runtime: &Arc<Origin>, address: u64) -> Place {
        match self.processes.find(self.thread.maps, address) {
            None => Place::Elsewhere,
            Some(Mapping { object: GENERATED, .. }) => Place::Generated,
            Some(&Mapping { object, start, offset, .. }) => {
                let file = self.runtimes.files.get(&object).filter(|file| Arc::ptr_eq(&file.origin, runtime));
                let offset = FileOffset((address - start).wrapping_add(offset));
                let linked = file.and_then(|file| Segment::link(&file.segments, offset));
                linked.map_or(Place::Elsewhere, |linked| Place::Runtime(linked.0))
            }
        }
    }
}

/// A sample waits no longer than this, because its process may turn out to hold a runtime.
pub(super) const USUAL_PATIENCE: Duration = Duration::from_millis(10);

//! Watching each JIT's `/tmp/perf-PID.map` grow, which gives its lines the times that they lack.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferf_abi::sideband::Sideband;
use ferf_jit::Growth;
use ferf_machine::Machine;
use ferf_symbols::{CodeLog, FoundMap, Stamp};
use foldhash::HashMap;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};

use crate::copied_text::is_anonymous_code;
use crate::describe;
use crate::mapped::room_for_files;

/// A map is looked at this often just after it has grown, and less often the longer that it has not.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// Many processes generate code and never write a map.
const LONGEST_PAUSE_WITHOUT_MAP: Duration = Duration::from_millis(250);

/// A `WatchedMap` holds what has been seen of one process's map.
#[derive(Clone)]
pub(crate) struct WatchedMap {
    pub pid: i32,
    pub found: FoundMap,
    growths: Vec<Growth>,
    /// These two are as in [`CodeLog`].
    since: u64,
    forked: bool,
    /// A jitdump has times of its own, and says more.
    has_dump: bool,
    /// It is the file's state when the process ended. A later change is another process's.
    last_stamp: Option<Stamp>,
}

impl WatchedMap {
    /// Gives up a file that is another process's: one from before this one started, or one written to since it ended.
    pub fn verified(mut self) -> WatchedMap {
        let (last_stamp, started) = (self.last_stamp, self.found.process_started);
        let is_its_own = |status: fs::Metadata| {
            last_stamp.is_none_or(|last| Stamp::of(&status) == last)
                && !status.modified().is_ok_and(|written| ferf_jit::predates(written, started))
        };
        self.found.file.take_if(|file| !file.metadata().is_ok_and(is_its_own));
        self
    }

    /// Returns the lines whose names depend on the time. A forked process runs in its parent's memory, so all of its
    /// lines do.
    pub fn log(&self) -> Option<CodeLog> {
        let file = self.found.file.as_ref().filter(|_| !self.has_dump)?;
        let mut text = vec![0; self.growths.last()?.size as usize];
        file.read_exact_at(&mut text, 0).ok()?;
        let records = ferf_jit::log_of_map(&text, &self.growths, self.forked)?;
        Some(CodeLog { pid: self.pid, since: self.since, forked: self.forked, records, ..CodeLog::default() })
    }
}

/// A `Running` is a process whose map may still grow.
struct Running {
    map: WatchedMap,
    /// It holds its `/tmp`, which stays readable through this after its container has gone, and the map's name there.
    directory: Option<Arc<File>>,
    name: String,
    user: u32,
    /// It is the time of the last look on the samples' clock. It is `None` before the first look at a process that was
    /// running before the recording, whose lines until then are all in the past.
    last_look: Option<u64>,
    last_change: Instant,
    next_look: Instant,
}

impl Running {
    /// Anyone can write to `/tmp`, but the process could put any name into a map of its own.
    fn open(&self) -> Option<File> {
        let directory = self.directory.as_ref()?;
        let status = rustix::fs::statat(directory, &self.name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let is_its_own = ferf_jit::is_trusted(status.st_uid) || status.st_uid == self.user;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let open = || rustix::fs::openat(directory, &self.name, flags, Mode::empty()).ok().map(File::from);
        let file =
            (is_its_own && FileType::from_raw_mode(status.st_mode) == FileType::RegularFile).then(open)??;
        file.metadata().is_ok_and(|opened| opened.ino() == status.st_ino).then_some(file)
    }

    fn look(&mut self, clock: Option<i32>) {
        let started = Instant::now();
        let status = |map: &WatchedMap| map.found.file.as_ref()?.metadata().ok();
        // Some agents write a new map and rename it over the old one.
        if status(&self.map).is_none_or(|status| status.nlink() == 0)
            && let Some(file) = self.open()
        {
            (self.map.found.file, self.map.growths) = (Some(Arc::new(file)), Vec::new());
        }
        let seen = |growths: &[Growth]| growths.last().map_or(0, |last| last.size);
        let (size, time) = ferf_jit::look(
            seen(&self.map.growths),
            || status(&self.map).map_or(0, |status| status.len()),
            || clock.and_then(describe::now).unwrap_or(0),
        );
        let growths = &mut self.map.growths;
        if size < seen(growths) {
            growths.clear();
        }
        if size > seen(growths) {
            let by = if clock.is_some() { time } else { u64::MAX };
            let (after, by) = self.last_look.map_or((0, 0), |after| (after, by));
            growths.push(Growth { size, after, by });
            self.last_change = started;
        }
        self.last_look = Some(time);
        let longest = if self.map.found.file.is_some() { LONGEST_PAUSE } else { LONGEST_PAUSE_WITHOUT_MAP };
        self.next_look = started + ((started - self.last_change) / 16).clamp(SHORTEST_PAUSE, longest);
    }
}

pub(crate) struct JitMaps {
    machine: Machine,
    /// It is the samples' clock, unless that is the kernel's own, which cannot be read.
    clock: Option<i32>,
    /// The key is a pid.
    running: HashMap<i32, Running>,
    ended: Vec<WatchedMap>,
    /// For each pid, this has the time of the exec that has ended a watched process.
    execs: HashMap<i32, u64>,
    /// This process's own `/tmp`, which most others share.
    own_directory: Option<Arc<File>>,
    last_sweep: Instant,
}

impl JitMaps {
    pub fn new(machine: Machine, clock: Option<i32>) -> JitMaps {
        let (running, ended, execs, own_directory) = Default::default();
        JitMaps { machine, clock, running, ended, execs, own_directory, last_sweep: Instant::now() }
    }

    /// Takes in side-band records in time order. One that was made from `/proc` has the time 0.
    pub fn note(&mut self, record: &Sideband, time: u64) {
        match *record {
            Sideband::Mmap(map) if is_anonymous_code(&map) => _ = self.watch(map.pid, time == 0, false),
            Sideband::Mmap(map) if map.is_executable() && ferf_jit::is_dump(map.path) => {
                self.watch(map.pid, time == 0, false).map.has_dump = true;
            }
            Sideband::Fork { task, synthesized: false } if task.pid == task.tid => {
                self.end(task.pid);
                if self.running.get(&task.ppid).is_some_and(|parent| parent.map.found.file.is_some()) {
                    self.watch(task.pid, false, true);
                }
            }
            Sideband::Comm { pid, exec: true, .. } if self.running.contains_key(&pid) => {
                // A look now could find the new program's map.
                self.running.remove(&pid);
                self.execs.insert(pid, time);
            }
            _ => {}
        }
    }

    fn watch(&mut self, pid: i32, is_old: bool, forked: bool) -> &mut Running {
        let has_room = self.running.len() + self.ended.len() < room_for_files() / 2;
        let JitMaps { machine, running, execs, own_directory, clock, .. } = self;
        running.entry(pid).or_insert_with(|| {
            let root = machine.root_of(pid);
            let text = |name| {
                String::from_utf8_lossy(&fs::read(root.with_file_name(name)).unwrap_or_default()).into_owned()
            };
            // A link there would be followed from this process's root, and not from the container's.
            let directory = rustix::fs::open(
                root.join("tmp"),
                OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            );
            let directory = directory.ok().filter(|_| has_room).map(|directory| {
                let (directory, identity) =
                    (File::from(directory), |status: fs::Metadata| (status.dev(), status.ino()));
                let is_own =
                    directory.metadata().map(identity).ok() == fs::metadata("/tmp").map(identity).ok();
                if is_own {
                    own_directory.get_or_insert_with(|| Arc::new(directory)).clone()
                } else {
                    Arc::new(directory)
                }
            });
            let found = FoundMap { process_started: ferf_jit::process_start(&text("stat")), file: None };
            let since = execs.remove(&pid).unwrap_or(0);
            let mut process = Running {
                map: WatchedMap {
                    pid,
                    found,
                    growths: Vec::new(),
                    since,
                    forked,
                    has_dump: false,
                    last_stamp: None,
                },
                directory,
                name: format!("perf-{}.map", ferf_jit::own_pid(&text("status")).unwrap_or(pid)),
                user: machine.status(pid).map_or(0, |status| status.uid),
                last_look: (!is_old).then_some(0),
                last_change: Instant::now(),
                next_look: Instant::now(),
            };
            process.look(*clock);
            process
        })
    }

    fn end(&mut self, pid: i32) {
        let Some(mut process) = self.running.remove(&pid) else { return };
        process.look(self.clock);
        if let Some(status) = process.map.found.file.as_ref().and_then(|file| file.metadata().ok()) {
            self.ended.push(WatchedMap { last_stamp: Some(Stamp::of(&status)), ..process.map });
        }
    }

    /// Looks at the maps that are due, and returns how long it is until the next is.
    pub fn look(&mut self) -> Option<Duration> {
        let now = Instant::now();
        if now - self.last_sweep > LONGEST_PAUSE_WITHOUT_MAP {
            let gone: Vec<i32> =
                self.running.keys().copied().filter(|&pid| !ferf_capture::is_running(pid)).collect();
            gone.into_iter().for_each(|pid| self.end(pid));
            self.execs.retain(|&pid, _| ferf_capture::is_running(pid));
            self.last_sweep = now;
        }
        self.running
            .values_mut()
            .filter(|process| process.next_look <= now)
            .for_each(|process| process.look(self.clock));
        self.running.values().map(|process| process.next_look.saturating_duration_since(now)).min()
    }

    /// Returns the maps of the recording file that is being finished. To the next one, the running processes are old
    /// ones.
    pub fn hand_over(&mut self) -> Vec<WatchedMap> {
        let mut maps = std::mem::take(&mut self.ended);
        for process in self.running.values_mut() {
            process.look(self.clock);
            maps.push(process.map.clone());
            (process.map.since, process.map.forked) = (0, false);
        }
        self.execs.clear();
        maps
    }
}

//! The loads and moves of a dump, or of a map whose lines have times, on their way into the process model.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ferf_jit::{Code, Dump, GrowingMap, Layer, LogWriter, Placement, Ranges, map_path};
use ferf_process::Moment;
use ferf_recording::Metadata;
use ferf_symbols::{CodeLog, Object, Source, Symbolizer};
use foldhash::{HashMap, HashSet};

use super::clock::{Clock, Conversion, MONOTONIC, clockid};

/// From `time` on the dump's clock, some code is at `range`.
#[derive(Clone)]
pub(super) struct Step {
    time: u64,
    pub range: Range<u64>,
    pub shown: Shown,
}

/// `Shown` holds an object, and what to add to an address for the offset in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shown {
    pub object: u32,
    pub shift: u64,
}

pub(super) struct History {
    pub pid: i32,
    /// For a map, it has an empty path.
    pub dump: Dump,
    /// It is what the recording holds of it. Its records are taken when they are first needed.
    pub log: Option<CodeLog>,
    growing: Option<GrowingMap>,
    /// It holds all that have been read, if the recording is to hold those that were sampled.
    pub placements: Option<Vec<Placement>>,
    /// It holds its layers, among the catalog's objects.
    pub objects: Vec<u32>,
    /// It is the process, once the dump's mmap record has been applied.
    pub process: Option<usize>,
    /// These are not applied yet. The process has not seen the last `fresh` of them.
    pub steps: VecDeque<Step>,
    pub fresh: usize,
    /// It is the moment of the mmap record, and the time that it states.
    mapped: (Moment, u64),
    clock: Option<Clock>,
    /// It holds the object of each piece of code, by the address of its description.
    homes: HashMap<usize, u32>,
    /// It says when each address first had code. Kept only while the clock is an estimate.
    first_loads: Ranges<u64>,
    /// It is true if any address is used twice. Otherwise no name depends on the clock.
    reuses: bool,
}

impl History {
    pub fn new(pid: i32, path: &[u8], moment: Moment, time: u64) -> History {
        History {
            pid,
            dump: Dump::new(pid, path),
            log: None,
            growing: None,
            placements: None,
            objects: Vec::new(),
            process: None,
            steps: VecDeque::new(),
            fresh: 0,
            mapped: (moment, time),
            clock: None,
            homes: HashMap::default(),
            first_loads: Ranges::default(),
            reuses: false,
        }
    }

    /// Makes the history of a map that a recorder has watched.
    pub fn of_log(log: CodeLog) -> History {
        let pid = log.pid;
        History { log: Some(log), ..History::new(pid, b"", Moment::FIRST, 0) }
    }

    /// `is_old` says whether the process was running before the recording.
    pub fn of_growing_map(pid: i32, is_old: bool) -> History {
        History { growing: Some(GrowingMap::new(pid, is_old)), ..History::new(pid, b"", Moment::FIRST, 0) }
    }

    pub fn is_map(&self) -> bool {
        self.dump.path.is_empty()
    }

    /// Makes the steps take effect no earlier than `moment`.
    pub fn start_at(&mut self, moment: Moment) {
        self.mapped.0 = moment;
    }

    /// The dump itself has lines and code too. The recording's log stands in for one that is gone, cut or another's.
    fn fetch(&mut self, symbolizer: &Symbolizer, metadata: &Metadata) -> Vec<Placement> {
        if let Some(map) = &mut self.growing {
            self.clock = Some(Clock::SAME);
            return if clockid(metadata) == Some(MONOTONIC) { map.read(&symbolizer.jit) } else { Vec::new() };
        }
        let own = if self.is_map() { Vec::new() } else { self.dump.read(&symbolizer.jit) };
        let Some(log) = self.log.as_mut().filter(|log| !log.records.is_empty()) else { return own };
        let (dump, stored) = Dump::stored(self.pid, &self.dump.path, std::mem::take(&mut log.records));
        let mark = |dump: &Dump| dump.header.as_ref().ok().map(|header| (header.pid, header.time));
        if mark(&self.dump) == mark(&dump) && own.len() as u64 >= log.placements {
            return own;
        }
        (self.dump, self.clock) = (dump, Some(Clock::SAME));
        stored
    }

    /// Returns the log that has only the code which is `wanted`.
    pub fn log_of(&self, wanted: &HashSet<*const Code>, unwindable: bool) -> Option<CodeLog> {
        let (clock, placements) = (self.clock.as_ref()?, self.placements.as_ref()?);
        let mut writer = LogWriter::new(self.dump.header.as_ref().ok());
        for placement in placements.iter().filter(|placement| wanted.contains(&Arc::as_ptr(&placement.code)))
        {
            writer.copy(clock.sample_time(placement.time), placement, unwindable);
        }
        let of_dump = || CodeLog {
            pid: self.pid,
            dump_path: self.dump.path.to_vec(),
            since: self.mapped.1,
            placements: placements.len() as u64,
            ..CodeLog::default()
        };
        Some(CodeLog { records: writer.finish()?, ..self.log.clone().unwrap_or_else(of_dump) })
    }

    /// Reads what the dump has gained, and adds it to `objects`.
    pub fn read(
        &mut self,
        objects: &mut Vec<Arc<Object>>,
        symbolizer: &Symbolizer,
        conversion: Option<Conversion>,
        metadata: &Metadata,
    ) {
        metadata.arch().clone_into(&mut self.dump.arch);
        let placements = self.fetch(symbolizer, metadata);
        if let (None, Ok(header), Some(first)) = (&self.clock, &self.dump.header, self.dump.first_time) {
            self.clock = Some(Clock::new(header, first, self.mapped.1, conversion, metadata));
        }
        let Some(clock) = &self.clock else { return };
        let key = |code: &Arc<Code>| Arc::as_ptr(code).addr();
        let codes = placements.iter().map(|placement| &placement.code);
        let mut listed = HashSet::default();
        let unseen = codes.filter(|code| !self.homes.contains_key(&key(code)) && listed.insert(key(code)));
        for layer in Layer::split(self.pid, unseen) {
            self.objects.push(objects.len() as u32);
            self.homes.extend(layer.codes().iter().map(|code| (key(code), objects.len() as u32)));
            objects.push(Arc::new(Object::new(Source::JitDump(layer), map_path(self.pid).as_bytes(), None)));
        }
        for &Placement { time, start, ref code } in &placements {
            let range = code.range_at(start);
            if clock.is_estimated() {
                self.reuses |= self.first_loads.fill(range.clone(), time).first() != Some(&range);
            }
            let shown = Shown { object: self.homes[&key(code)], shift: code.loaded_at.wrapping_sub(start) };
            self.steps.push_back(Step { time, range, shown });
        }
        self.fresh += placements.len();
        if let Some(kept) = &mut self.placements {
            kept.extend(placements);
        }
    }

    /// Returns whether samples would help to place the steps in time.
    pub fn wants_samples(&self) -> bool {
        self.reuses && !self.steps.is_empty()
    }

    pub fn observe(&mut self, time: u64, address: u64) {
        if let Some(clock) = self.clock.as_mut().filter(|_| time > self.mapped.1) {
            clock.observe(time, self.first_loads.get(address));
        }
    }

    /// Returns when the next step takes effect: before any record of its time, but not before the dump was mapped.
    pub fn next_moment(&self) -> Option<Moment> {
        let time = self.clock.as_ref()?.sample_time(self.steps.front()?.time);
        Some(Moment { time, position: 0 }.max(self.mapped.0))
    }
}

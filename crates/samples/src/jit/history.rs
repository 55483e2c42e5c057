//! A dump's loads and moves, on their way into the process model.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ferf_process::Moment;
use ferf_recording::Metadata;
use ferf_symbols::jit::{Code, Dump, Layer, Placement, Ranges, map_path};
use ferf_symbols::{Object, Source, Symbolizer};
use foldhash::{HashMap, HashSet};

use super::clock::{Clock, Conversion};

/// From `time` on the dump's clock, some code is at `range`.
#[derive(Clone)]
pub(super) struct Step {
    time: u64,
    pub range: Range<u64>,
    pub shown: Shown,
}

/// An object, and what to add to an address for the offset in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shown {
    pub object: u32,
    pub shift: u64,
}

pub(super) struct History {
    pub pid: i32,
    pub dump: Dump,
    /// Its layers, among the catalog's objects.
    pub objects: Vec<u32>,
    /// The process, once the dump's mmap record has been applied.
    pub process: Option<usize>,
    /// Those that are not applied yet. The process has not seen the last `fresh` of them.
    pub steps: VecDeque<Step>,
    pub fresh: usize,
    /// The moment of the mmap record, and the time that it states.
    mapped: (Moment, u64),
    clock: Option<Clock>,
    /// The object of each piece of code, by the address of its description.
    homes: HashMap<usize, u32>,
    /// When each address first had code. Kept only while the clock is an estimate.
    first_loads: Ranges<u64>,
    /// Whether any address is used twice. Otherwise no name depends on the clock.
    reuses: bool,
}

impl History {
    pub fn new(pid: i32, path: &[u8], moment: Moment, time: u64) -> History {
        History {
            pid,
            dump: Dump::new(pid, path),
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

    /// Reads what the dump has gained, and adds it to `objects`.
    pub fn read(
        &mut self,
        objects: &mut Vec<Arc<Object>>,
        symbolizer: &Symbolizer,
        conversion: Option<Conversion>,
        metadata: &Metadata,
    ) {
        metadata.arch().clone_into(&mut self.dump.arch);
        let placements = self.dump.read(symbolizer);
        let (Ok(header), Some(first)) = (&self.dump.header, self.dump.first_time) else { return };
        let clock =
            self.clock.get_or_insert_with(|| Clock::new(header, first, self.mapped.1, conversion, metadata));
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
    }

    /// Whether samples would help to place the steps in time.
    pub fn wants_samples(&self) -> bool {
        self.reuses && !self.steps.is_empty()
    }

    pub fn observe(&mut self, time: u64, address: u64) {
        if let Some(clock) = self.clock.as_mut().filter(|_| time > self.mapped.1) {
            clock.observe(time, self.first_loads.get(address));
        }
    }

    /// When the next step takes effect: before any record of its time, but not before the dump was mapped.
    pub fn next_moment(&self) -> Option<Moment> {
        let time = self.clock.as_ref()?.sample_time(self.steps.front()?.time);
        Some(Moment { time, position: 0 }.max(self.mapped.0))
    }
}

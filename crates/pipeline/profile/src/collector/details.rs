//! Collecting the keys whose source is the sample, such as those of its branches, its data and its latencies.

use ferf_abi::CpuMode;
use ferf_abi::branch::Branch;
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, Resolver, ThreadSample};

use crate::columns::{Cell, End, Extracted, NO_FRAME, Resolution, Sampled};
use crate::frames::Frames;
use crate::interner::ListInterner;
use crate::{Code, FrameId, Key, Query, ResolvedFrame, SourceLine};

/// A `Point` is a frame, and the distance from its symbol's start if it has one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Point {
    pub frame: FrameId,
    distance: Option<u32>,
}

impl Point {
    fn cell(self, address: u64) -> Cell {
        Cell { frame: self.frame, number: self.distance.map_or(address, u64::from) }
    }
}

/// A `Taken` is a branch, with its source and its target in the order of [`End`].
#[derive(Default)]
pub(crate) struct Taken {
    pub branch: Branch,
    pub ends: [Point; 2],
}

impl Taken {
    fn end(&self, end: End) -> Point {
        self.ends[end as usize]
    }
}

/// `Details` holds one worker's distinct lists of cells, each with one for every such key of the query.
pub(crate) struct Details {
    keys: Vec<Key>,
    pub lists: ListInterner,
    points: Option<PlaceCache<Point>>,
    symbols: bool,
    branch_offsets: bool,
    scratch: Vec<u32>,
}

impl Details {
    pub fn new(query: &Query) -> Details {
        Details {
            keys: query.collected_keys().collect(),
            lists: ListInterner::default(),
            points: None,
            symbols: query.needs_symbols(),
            branch_offsets: query.resolves(Resolution::BranchOffsets),
            scratch: Vec::new(),
        }
    }

    /// Returns an end of a branch, which can be in the kernel or in user space whatever the sample is in.
    #[inline]
    pub fn end(&mut self, frames: &mut Frames, resolver: &Resolver, thread: &Thread, address: u64) -> Point {
        let likely = CpuMode::of_address(address);
        self.points.get_or_insert_default().get(thread, (likely, address, 0), || {
            let step = Frame::at(resolver.mode_of(thread, address), address);
            let symbol = resolver.locate_if(thread, step, self.branch_offsets).symbol;
            Point { frame: frames.sampled(resolver, thread, step), distance: symbol.map(|(_, by)| by as u32) }
        })
    }

    /// Addresses without a symbol share a frame: there are as many as there are samples.
    fn place(
        &mut self,
        frames: &mut Frames,
        resolver: &Resolver,
        sample: &ThreadSample,
        address: u64,
    ) -> Point {
        let mode = CpuMode::from_misc(sample.fields.misc);
        self.points.get_or_insert_default().get(sample.thread, (mode, address, 1), || {
            let located = resolver.locate_if(sample.thread, Frame::at(mode, address), self.symbols);
            let code = located.symbol.map_or(Code::Address(0), |(symbol, _)| Code::Symbol(symbol));
            let frame = ResolvedFrame {
                code,
                object: located.place.object,
                mode,
                source_line: SourceLine::Anywhere,
                distance: 0,
            };
            Point { frame: frames.all.intern(frame), distance: located.symbol.map(|(_, by)| by as u32) }
        })
    }

    pub fn intern(
        &mut self,
        frames: &mut Frames,
        resolver: &Resolver,
        sample: &ThreadSample,
        details: &ferf_abi::sample::Details,
        taken: &Taken,
    ) -> u32 {
        let sampled = Sampled {
            resolver,
            event: sample.event,
            thread: sample.thread,
            sample: &sample.fields,
            details,
            branch: &taken.branch,
        };
        self.scratch.clear();
        for index in 0..self.keys.len() {
            let extracted = self.keys[index].extract(&sampled);
            let mut place = |address| self.place(frames, resolver, sample, address);
            let cell = match extracted {
                Extracted::Number(number) => Cell { frame: NO_FRAME, number },
                Extracted::BranchFrame(end) => Cell { frame: taken.end(end).frame, number: 0 },
                Extracted::BranchPlace(end) => taken.end(end).cell(0),
                Extracted::Frame(address) => Cell { frame: place(address).frame, number: 0 },
                Extracted::Place(address) => place(address).cell(address),
                Extracted::PlaceInObject(address) => {
                    let mode = CpuMode::from_misc(sample.fields.misc);
                    place(address).cell(resolver.place(sample.thread, mode, address).offset.0)
                }
                Extracted::Physical(number) => Cell { frame: place(0).frame, number },
            };
            self.scratch.extend(cell.words());
        }
        self.lists.intern(&self.scratch) as u32
    }

    /// Takes over another worker's list. `moved` gives a frame's number here.
    pub fn adopt(&mut self, list: &[u32], mut moved: impl FnMut(FrameId) -> FrameId) -> u32 {
        self.scratch.clear();
        for cell in Cell::all(list) {
            let frame = if cell.frame == NO_FRAME { NO_FRAME } else { moved(cell.frame) };
            self.scratch.extend(Cell { frame, ..cell }.words());
        }
        self.lists.intern(&self.scratch) as u32
    }
}

//! The keys that come from what the CPU adds to a sample: its branches, its data and its latencies.

use ferf_abi::attr::field;
use ferf_abi::branch::Branch;
use ferf_abi::record::misc;
use ferf_abi::{CpuMode, DataSource};
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, Scene, ThreadSample};

use crate::frames::Frames;
use crate::interner::ListInterner;
use crate::{Code, FrameId, Key, Query, ResolvedFrame, Spot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Source,
    Target,
}

/// Whether a row shows one sample's latency, or the sum over its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    Local,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    BranchObject(End),
    BranchSymbol(End),
    BranchLine(End),
    BranchAddress(End),
    Mispredicted,
    Aborted,
    InTransaction,
    Cycles,
    DataSymbol,
    DataObject,
    CacheLine,
    PhysicalAddress,
    DataPageSize,
    Level,
    Snoop,
    Tlb,
    Locked,
    Blocked,
    Weight(Span),
    InstructionLatency(Span),
    StageCycles(Span),
    Transaction,
    CodeSymbol,
    CodePageSize,
    Address,
    /// Whether the CPU says that the address is of the very instruction.
    Exact,
}

use Detail::*;

impl Detail {
    /// The field of a sample without which it says nothing, and the flag of `record` for that.
    pub fn needs(self) -> Option<(u64, &'static str)> {
        match self {
            BranchObject(_) | BranchSymbol(_) | BranchLine(_) | BranchAddress(_) | Mispredicted | Aborted
            | InTransaction | Cycles => Some((field::BRANCH_STACK, "-b")),
            DataSymbol | DataObject | CacheLine => Some((field::ADDR, "-d")),
            Level | Snoop | Tlb | Locked | Blocked => Some((field::DATA_SRC, "-d")),
            _ => None,
        }
    }

    pub fn is_of_branch(self) -> bool {
        self.needs().is_some_and(|(field, _)| field == field::BRANCH_STACK)
    }

    pub(crate) fn needs_symbols(self) -> bool {
        matches!(
            self,
            BranchSymbol(_) | BranchLine(_) | BranchAddress(_) | DataSymbol | CacheLine | CodeSymbol
        )
    }

    pub(crate) fn is_summed(self) -> bool {
        matches!(self, Weight(Span::Global) | InstructionLatency(Span::Global) | StageCycles(Span::Global))
    }
}

pub(crate) const NO_FRAME: FrameId = u32::MAX;

/// What a sample has for one detail. With a frame that has a symbol, the number is from the symbol's start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cell {
    pub frame: FrameId,
    pub number: u64,
}

impl Cell {
    fn words(self) -> [u32; 3] {
        [self.frame, self.number as u32, (self.number >> 32) as u32]
    }

    pub fn all(list: &[u32]) -> impl Iterator<Item = Cell> {
        list.chunks_exact(3)
            .map(|words| Cell { frame: words[0], number: u64::from(words[1]) | u64::from(words[2]) << 32 })
    }
}

/// A frame, and the distance from its symbol's start if it has one.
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

/// A branch, with its source and its target.
pub(crate) type Taken = (Branch, [Point; 2]);

pub(crate) fn keys(query: &Query) -> Vec<Detail> {
    query.keys().filter_map(|key| if let Key::Detail(detail) = key { Some(detail) } else { None }).collect()
}

/// One worker's distinct lists of cells, each with one for every detail that the query sorts by.
pub(crate) struct Details {
    pub keys: Vec<Detail>,
    pub lists: ListInterner,
    points: Option<PlaceCache<Point>>,
    symbols: bool,
    scratch: Vec<u32>,
}

impl Details {
    pub fn new(query: &Query) -> Details {
        let (keys, symbols) = (keys(query), query.needs_symbols());
        Details { keys, lists: ListInterner::default(), points: None, symbols, scratch: Vec::new() }
    }

    /// An end of a branch, which can be in the kernel or in user space whatever the sample is in.
    #[inline]
    pub fn end(&mut self, frames: &mut Frames, scene: &Scene, thread: &Thread, address: u64) -> Point {
        let likely = CpuMode::of_address(address);
        self.points.get_or_insert_default().get(thread, (likely, address, 0), || {
            let step = Frame::at(scene.mode_of(thread, address), address);
            let wanted = self.keys.iter().any(|key| matches!(key, BranchAddress(_)));
            let symbol = scene.locate_if(thread, step, wanted).symbol;
            Point { frame: frames.sampled(scene, thread, step), distance: symbol.map(|(_, by)| by as u32) }
        })
    }

    /// Addresses without a symbol share a frame: there are as many as there are samples.
    fn place(&mut self, frames: &mut Frames, scene: &Scene, hit: &ThreadSample, address: u64) -> Point {
        let mode = CpuMode::from_misc(hit.sample.misc);
        self.points.get_or_insert_default().get(hit.thread, (mode, address, 1), || {
            let located = scene.locate_if(hit.thread, Frame::at(mode, address), self.symbols);
            let code = located.symbol.map_or(Code::Address(0), |(symbol, _)| Code::Symbol(symbol));
            let frame =
                ResolvedFrame { code, object: located.place.object, mode, spot: Spot::Anywhere, distance: 0 };
            Point { frame: frames.all.intern(frame), distance: located.symbol.map(|(_, by)| by as u32) }
        })
    }

    pub fn intern(
        &mut self,
        frames: &mut Frames,
        (scene, hit): (&Scene, &ThreadSample),
        late: &ferf_abi::sample::Details,
        (branch, ends): &Taken,
    ) -> u32 {
        const CACHE_LINE: u64 = 64;
        let (sample, source) = (&hit.sample, DataSource(late.data_src.unwrap_or(0)));
        let number = |number| Cell { frame: NO_FRAME, number };
        self.scratch.clear();
        for index in 0..self.keys.len() {
            let mut place =
                |address, details: &mut Details| details.place(frames, scene, hit, address).cell(address);
            let cell = match self.keys[index] {
                BranchObject(end) | BranchSymbol(end) | BranchLine(end) => {
                    Cell { frame: ends[end as usize].frame, number: 0 }
                }
                BranchAddress(end) => ends[end as usize].cell(0),
                Mispredicted => number(if branch.mispredicted { 2 } else { branch.predicted.into() }),
                Aborted => number(branch.aborted.into()),
                InTransaction => number(branch.in_transaction.into()),
                Cycles => number(branch.cycles.into()),
                DataSymbol => place(sample.addr, self),
                DataObject => Cell { number: 0, ..place(sample.addr, self) },
                CacheLine => {
                    let (mode, line) =
                        (CpuMode::from_misc(sample.misc), sample.addr - sample.addr % CACHE_LINE);
                    // A line of a file goes by its offset, which is the same in every process.
                    self.place(frames, scene, hit, line).cell(scene.place(hit.thread, mode, line).offset.0)
                }
                CodeSymbol => place(sample.ip, self),
                PhysicalAddress => Cell { number: late.phys_addr.unwrap_or(0), ..place(0, self) },
                DataPageSize => number(late.data_page_size.unwrap_or(0)),
                CodePageSize => number(late.code_page_size.unwrap_or(0)),
                Level | Snoop | Tlb | Locked | Blocked => number(source.0),
                Weight(_) if branch.cycles > 0 => number(branch.cycles.into()),
                Weight(_) => number(late.weight),
                InstructionLatency(_) => number(late.latencies[0].into()),
                StageCycles(_) => number(late.latencies[1].into()),
                Transaction => number(late.transaction.unwrap_or(0)),
                Address => number(sample.ip),
                Exact => number((sample.misc & misc::EXACT_IP != 0).into()),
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

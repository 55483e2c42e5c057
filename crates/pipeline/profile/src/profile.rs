//! Every distinct stack of a recording, with its weight.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use ferf_abi::CpuMode;
use ferf_process::NameId;
use ferf_samples::{BranchStats, Mentioned, ObjectId, Unresolved, Weight};
use ferf_symbols::{SymbolId, TextId};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::dense::PART;
use crate::interner::Lists;
use crate::squares::Squares;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Code {
    Symbol(SymbolId),
    /// The code is a function that was inlined into that symbol.
    Inlined(Option<SymbolId>, TextId),
    /// It stands for what unwinding could not reach.
    Cut,
    /// It stands for the whole stack of a span that none was taken for.
    NoStack,
    /// The code has no symbol. As in perf, a sampled instruction goes by its offset in the object, and a frame of a
    /// call chain by its address in the process.
    Address(u64),
    /// The code has no symbol, and is in the function that starts at this offset in the object.
    Unnamed(u64),
}

/// A `SourceLine` is a place within a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SourceLine {
    /// None was asked for, or the frame's address is all there is.
    Anywhere,
    Line(TextId),
    /// The object has source lines, but none for this.
    NoLine,
    /// In an object without source lines, this is the offset from the symbol's start, or else the object's.
    Offset(u32),
}

/// A `ResolvedFrame` is a function, as far as it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResolvedFrame {
    pub code: Code,
    pub object: Option<ObjectId>,
    pub mode: CpuMode,
    pub source_line: SourceLine,
    /// It is the distance from the symbol's start, where instructions are told apart.
    pub distance: u32,
}

/// It makes one write to the hasher, where the derived form has one for each field and variant.
impl Hash for ResolvedFrame {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let code = match self.code {
            Code::Symbol(symbol) => symbol.0.into(),
            Code::Inlined(symbol, name) => {
                u64::from(name.0) << 32 | symbol.map_or(0, |symbol| symbol.0.into())
            }
            Code::Cut | Code::NoStack => 0,
            Code::Address(address) | Code::Unnamed(address) => address,
        };
        let source_line = match self.source_line {
            SourceLine::Line(line) => line.0,
            SourceLine::Offset(offset) => offset,
            SourceLine::Anywhere | SourceLine::NoLine => 0,
        };
        let (object, source_line) =
            (self.object.map_or(0, ObjectId::index), source_line ^ self.distance.rotate_left(20));
        state.write_u128(u128::from(code) << 64 | u128::from(source_line) << 32 | object as u128);
    }
}

impl ResolvedFrame {
    /// Returns whether it is code without a symbol, which goes by its address.
    #[inline]
    pub fn is_address(&self) -> bool {
        matches!(self.code, Code::Address(_))
    }

    #[inline]
    pub fn lacks_symbol(&self) -> bool {
        matches!(self.code, Code::Address(_) | Code::Unnamed(_))
    }

    pub fn is_of_kernel(&self) -> bool {
        self.mode == CpuMode::Kernel
    }

    /// Returns the function in a symbol table that holds its code.
    pub fn symbol(&self) -> Option<(ObjectId, SymbolId)> {
        match self.code {
            Code::Symbol(symbol) | Code::Inlined(Some(symbol), _) => Some((self.object?, symbol)),
            _ => None,
        }
    }
}

/// A `FrameId` is the number that [`Profile::frame`] knows a frame by.
pub type FrameId = u32;

/// A `Context` holds what samples share besides their stack. Whatever the query does not sort by is left at its
/// default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Context {
    pub event: u32,
    pub command: Command,
    pub tid: i32,
    pub pid: i32,
    pub cpu: i32,
    /// It is the host's number among a fleet's.
    pub host: u32,
    pub time: u64,
    /// It is an index into [`Profile::payloads`].
    pub payload: u32,
    /// It is an index into [`Profile::details`].
    pub details: u32,
}

/// A `Command` is a name, or else the id of the thread that has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Command {
    pub name: Option<NameId>,
    pub tid: i32,
}

/// A `Stack` holds the parts of one of a profile's lists.
pub(crate) struct Stack<'a> {
    pub context: u32,
    /// It is the sampled instruction.
    pub leaf: FrameId,
    /// The frames go from the innermost frame outwards.
    pub chain: &'a [FrameId],
}

impl<'a> Stack<'a> {
    #[inline]
    pub fn of(list: &'a [u32]) -> Stack<'a> {
        Stack { context: list[0], leaf: list[1], chain: &list[2..] }
    }
}

/// A `WeightedStack` is one distinct stack, with all the samples that had it in one context.
pub struct WeightedStack<'a> {
    pub event: usize,
    /// Stacks with one number here agree in all that the query sorts by, but for their code.
    pub context: usize,
    /// This is the sampled instruction.
    pub leaf: FrameId,
    /// This goes from the innermost frame outwards.
    pub chain: &'a [FrameId],
    pub weight: Weight,
}

#[derive(Clone, Default)]
pub struct Profile {
    pub(crate) frames: Vec<ResolvedFrame>,
    pub(crate) contexts: Vec<Context>,
    /// It holds the cells of each distinct payload.
    pub(crate) payloads: Vec<Box<[u8]>>,
    /// Each is a list of cells, for the query's details.
    pub(crate) details: Lists,
    /// Each is a [`Stack`].
    pub(crate) stacks: Lists,
    pub(crate) weights: Vec<Weight>,
    /// Each event's total includes the samples that filters keep out of the rows.
    pub(crate) totals: Vec<Weight>,
    /// If the query has a latency, each event has its total here, and the number of its samples beside which another thread ran.
    pub(crate) latency_totals: Vec<Weight>,
    pub(crate) squares: Option<Squares>,
    /// With a branch history, each stack has an entry for each of the first frames of its chain.
    pub(crate) branch_stats: Vec<Vec<BranchStats>>,
}

impl Profile {
    #[inline]
    pub fn frame(&self, frame: FrameId) -> &ResolvedFrame {
        &self.frames[frame as usize]
    }

    pub fn frame_ids(&self) -> Range<FrameId> {
        0..self.frames.len() as FrameId
    }

    /// Returns the stacks in the order of their numbers.
    pub fn stacks(&self) -> impl ExactSizeIterator<Item = WeightedStack<'_>> {
        (0..self.weights.len()).map(|number| self.stack(number))
    }

    #[inline]
    fn stack(&self, number: usize) -> WeightedStack<'_> {
        let Stack { context, leaf, chain } = Stack::of(self.stacks.get(number));
        let event = self.contexts[context as usize].event as usize;
        WeightedStack { event, context: context as usize, leaf, chain, weight: self.weights[number] }
    }

    /// Returns the sum of the squared periods of all of an event's samples, if it was collected for a comparison.
    pub fn squares_of(&self, event: usize) -> Option<f64> {
        self.squares.as_ref().map(|squares| squares.events.get(event).copied().unwrap_or(0.0))
    }

    /// Keeps only the stacks that the groups list by their numbers, with the weights given there. The result has
    /// one event, and each group's number stands in for its CPU, so that sorting by CPU gives each group a row.
    pub fn regrouped<'a>(self, groups: impl Iterator<Item = &'a [(u32, Weight)]>) -> Profile {
        let mut profile = Profile { frames: self.frames, ..Profile::default() };
        for (group, number) in groups.zip(0u32..) {
            profile.contexts.push(Context { cpu: number as i32, ..Context::default() });
            let mut weights = HashMap::<u32, Weight>::default();
            group.iter().for_each(|&(stack, weight)| *weights.entry(stack).or_default() += weight);
            for (stack, weight) in weights {
                let Stack { leaf, chain, .. } = Stack::of(self.stacks.get(stack as usize));
                profile.stacks.push([number, leaf].into_iter().chain(chain.iter().copied()));
                profile.weights.push(weight);
            }
        }
        profile.totals = vec![profile.weights.iter().copied().sum()];
        profile
    }

    /// Returns the functions in which samples of these events fell.
    pub fn sampled_symbols(&self, events: Range<usize>) -> HashSet<(ObjectId, SymbolId)> {
        let mut sampled = vec![false; self.frames.len()];
        for stack in self.stacks() {
            sampled[stack.leaf as usize] |= events.contains(&stack.event);
        }
        self.frames
            .iter()
            .zip(sampled)
            .filter_map(|(frame, sampled)| frame.symbol().filter(|_| sampled))
            .collect()
    }

    /// Returns whether more than one in a hundred samples were taken while several threads ran.
    pub fn is_parallel(&self) -> bool {
        let samples = |totals: &[Weight]| totals.iter().map(|total| total.samples).sum::<u64>();
        100 * samples(&self.latency_totals) > samples(&self.totals)
    }

    pub fn mentioned(&self) -> Mentioned {
        Mentioned {
            tasks: self
                .contexts
                .iter()
                .flat_map(|context| [context.pid, context.tid, context.command.tid])
                .collect(),
            names: self.contexts.iter().filter_map(|context| context.command.name).collect(),
            objects: self.frames.iter().filter_map(|frame| frame.object).collect(),
        }
    }

    pub fn unresolved(&self) -> Unresolved {
        let add = |mut unresolved: Unresolved, number| {
            let stack = self.stack(number);
            let frame = self.frame(stack.leaf);
            unresolved.add(stack.event, stack.weight.samples, frame.object.filter(|_| frame.lacks_symbol()));
            if frame.mode == CpuMode::GuestKernel && frame.object.is_none() {
                unresolved.in_unknown_guest_code += stack.weight.samples;
            }
            unresolved
        };
        let parts = (0..self.weights.len()).into_par_iter().with_min_len(PART).fold(Unresolved::default, add);
        parts.reduce(Unresolved::default, Unresolved::merge)
    }

    /// Returns whether no sample has passed the filters.
    pub fn is_empty(&self) -> bool {
        self.weights.is_empty()
    }
}

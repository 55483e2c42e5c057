//! One worker's frames, and which of them each address is.

mod requests;

use ferf_abi::{CpuMode, Cut};
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, Located, ObjectId, Resolver, place_cache};
use ferf_symbols::{FileOffset, NoLine, Scope};
use foldhash::HashMap;
pub(crate) use requests::Request;

use crate::columns::Resolution;
use crate::dense::grown;
use crate::interner::{Interner, ListInterner};
use crate::{Code, FrameId, Query, ResolvedFrame, SourceLine};

/// This bit marks the number of a list of frames, where there is mostly just one frame.
const SEVERAL: u32 = 1 << 31;

/// `SAMPLED` is the role in the cache of a sampled instruction whose frame is not also that of a call chain.
const SAMPLED: u8 = 8;

/// `Unnamed` says what tells frames without a symbol apart.
#[derive(Clone, Copy, Default)]
pub enum Unnamed {
    /// See [`Code::Address`].
    #[default]
    AsInPerf,
    /// Callers too are then the same in every process.
    ByOffset,
    ByObject,
}

/// A `ByRole` holds one value for an address as the sampled instruction, and one for it as a frame of a call chain.
#[derive(Clone, Copy, Default, PartialEq)]
struct ByRole<T> {
    sampled: T,
    in_chain: T,
}

impl<T: Copy> ByRole<T> {
    fn both(value: T) -> ByRole<T> {
        ByRole { sampled: value, in_chain: value }
    }

    fn get(self, sampled: bool) -> T {
        if sampled { self.sampled } else { self.in_chain }
    }

    fn map<U>(self, mut change: impl FnMut(T) -> U) -> ByRole<U> {
        ByRole { sampled: change(self.sampled), in_chain: change(self.in_chain) }
    }
}

#[derive(Default)]
pub(crate) struct Frames {
    pub all: Interner<ResolvedFrame>,
    /// In a call chain, an address can be a list of frames.
    places: PlaceCache<ByRole<u32>>,
    /// While `places` is small, this says after how many more requests it is worth having the usual size.
    until_larger_cache: Option<usize>,
    /// These took debug information to find. Each process has the same code at other addresses.
    detailed: HashMap<(ObjectId, FileOffset, u8), u32>,
    /// It tells for each object whether it has turned out to have no inlined functions.
    is_plain: Vec<bool>,
    lists: ListInterner,
    /// These hold the indexes of the requests that the cache could not answer, and where their frames lie.
    missed: Vec<usize>,
    located: Vec<Located>,
    pub wants_symbols: bool,
    wants_stacks: bool,
    wants_distances: ByRole<bool>,
    /// It is true if a sampled instruction can be another frame than the same address in a call chain.
    roles_differ: bool,
    wants_lines: ByRole<bool>,
    pub unnamed: Unnamed,
    /// It is true if `unnamed` is only for the code that no unwind table covers.
    pub groups_unnamed: bool,
}

impl Frames {
    pub fn new(query: &Query) -> Frames {
        // Hits do not go through the cache, so for such a query few samples may.
        let until_larger_cache = query.needs_only_hits().then_some(1 << 14);
        let instructions = query.resolves(Resolution::Instructions);
        // Lines and instructions are finer than a function, and a filter can name code by its address.
        let needs_addresses = instructions
            || query.has_lines()
            || query.tree_lines
            || query.tree_addresses
            || query.filter.restricts_symbols();
        Frames {
            places: until_larger_cache.map_or_else(place_cache, |_| PlaceCache::with_slots(1 << 12)),
            until_larger_cache,
            wants_symbols: query.needs_symbols(),
            wants_stacks: query.needs_stacks(),
            wants_distances: ByRole {
                sampled: instructions,
                in_chain: query.tree_addresses || (instructions && query.children),
            },
            roles_differ: instructions || query.has_lines() || query.tree_lines,
            wants_lines: ByRole {
                sampled: query.has_lines(),
                in_chain: query.tree_lines || (query.has_lines() && query.children),
            },
            all: Interner::default(),
            detailed: HashMap::default(),
            is_plain: Vec::new(),
            lists: ListInterner::default(),
            missed: Vec::new(),
            located: Vec::new(),
            unnamed: Unnamed::AsInPerf,
            groups_unnamed: query.groups_unnamed && !needs_addresses,
        }
    }

    /// Makes the frames for whole stacks, in which the code of an object that has no symbol is one frame.
    pub fn of_stacks(lines: bool) -> Frames {
        let (wants_lines, unnamed) = (ByRole::both(lines), Unnamed::ByObject);
        Frames {
            wants_symbols: true,
            wants_stacks: true,
            wants_lines,
            roles_differ: lines,
            unnamed,
            ..Frames::default()
        }
    }

    #[inline]
    pub fn prefetch(&self, thread: &Thread, frame: Frame) {
        self.places.prefetch(thread, frame.key());
    }

    pub fn is_resolved(&self, frame: FrameId) -> bool {
        !self.all.values[frame as usize].lacks_symbol()
    }

    #[inline(always)]
    pub fn sampled(&mut self, resolver: &Resolver, thread: &Thread, frame: Frame) -> FrameId {
        self.at(resolver, thread, frame, true).sampled
    }

    /// Appends what a frame resolves to, from the innermost outwards.
    #[inline(always)]
    pub fn push(&mut self, resolver: &Resolver, thread: &Thread, frame: Frame, chain: &mut Vec<FrameId>) {
        match self.at(resolver, thread, frame, false).in_chain {
            lone @ ..SEVERAL => chain.push(lone),
            list => chain.extend_from_slice(self.lists.lists.get((list - SEVERAL) as usize)),
        }
    }

    #[inline(always)]
    fn key(&self, frame: Frame, sampled: bool) -> (CpuMode, u64, u8) {
        let (mode, address, role) = frame.key();
        (mode, address, role | if sampled && self.roles_differ { SAMPLED } else { 0 })
    }

    #[inline(always)]
    fn at(&mut self, resolver: &Resolver, thread: &Thread, frame: Frame, sampled: bool) -> ByRole<u32> {
        let key = self.key(frame, sampled);
        self.places.find(thread, key).unwrap_or_else(|| {
            let answer = self.resolve(
                resolver,
                frame,
                sampled,
                &resolver.locate_if(thread, frame, self.wants_symbols),
            );
            self.places.set(thread, key, answer);
            answer
        })
    }

    /// Returns what a frame goes by, as far as that takes no debug information.
    #[inline(always)]
    fn functions(&self, frame: Frame, located: &Located) -> ByRole<ResolvedFrame> {
        codes(frame, located).map(|(code, mode)| {
            let code = match (code, self.unnamed) {
                (Code::Address(_), Unnamed::ByOffset) => Code::Address(located.place.offset.0),
                (Code::Address(_), Unnamed::ByObject) => Code::Address(0),
                _ => code,
            };
            ResolvedFrame {
                code,
                object: located.place.object,
                mode,
                source_line: SourceLine::Anywhere,
                distance: 0,
            }
        })
    }

    /// Works as [`Self::functions`] does, and asks the unwind table about code without a symbol if that is wanted.
    #[inline(always)]
    fn grouped_functions(
        &self,
        resolver: &Resolver,
        frame: Frame,
        located: &Located,
    ) -> ByRole<ResolvedFrame> {
        let functions = self.functions(frame, located);
        let is_asked = self.groups_unnamed && self.wants_symbols && located.symbol.is_none();
        match is_asked.then(|| resolver.function_start(located.instruction)).flatten() {
            Some(start) => ByRole::both(ResolvedFrame { code: Code::Unnamed(start.0), ..functions.sampled }),
            None => functions,
        }
    }

    /// Returns what a sampled instruction goes by, for a query without source lines.
    #[inline]
    pub fn sampled_function(&self, resolver: &Resolver, frame: Frame, located: &Located) -> ResolvedFrame {
        let function = self.grouped_functions(resolver, frame, located).sampled;
        if self.wants_symbols { function } else { ResolvedFrame { code: Code::Address(0), ..function } }
    }

    fn resolve(
        &mut self,
        resolver: &Resolver,
        frame: Frame,
        sampled: bool,
        located: &Located,
    ) -> ByRole<u32> {
        let (functions, role) =
            (self.grouped_functions(resolver, frame, located), self.key(frame, sampled).2);
        if !self.wants_symbols {
            return ByRole::both(self.all.intern(self.sampled_function(resolver, frame, located)));
        }
        let (lines, distances) = (self.wants_lines.get(sampled), self.wants_distances.get(sampled));
        let may_inline = |object: &ObjectId| self.is_plain.get(object.index()) != Some(&true);
        if let Some(object) =
            located.place.object.filter(|object| lines || distances || (frame.inlines && may_inline(object)))
        {
            let distance = located.symbol.filter(|_| distances).map_or(0, |(_, distance)| distance as u32);
            let outer = ResolvedFrame { distance, ..functions.get(sampled) };
            let mut expand = || {
                let (scopes, why) = resolver.scopes(located.instruction, frame.inlines, lines);
                if !lines && resolver.rules_out_inlines(object, why) {
                    *grown(&mut self.is_plain, object.index()) = true;
                }
                let frames: Vec<FrameId> = expand(outer, located, (scopes, why), lines)
                    .map(|frame| self.all.intern(frame))
                    .collect();
                if let [frame] = frames[..] { frame } else { SEVERAL + self.lists.intern(&frames) as u32 }
            };
            // Without a symbol, a caller goes by its address in the process.
            return ByRole::both(match located.symbol {
                Some(_) => *self.detailed.entry((object, located.place.offset, role)).or_insert_with(expand),
                None => expand(),
            });
        }
        // Only the first frame of a chain can share its slot with the sampled instruction.
        match role {
            0 if self.wants_stacks && functions.sampled != functions.in_chain => {
                functions.map(|function| self.all.intern(function))
            }
            _ => ByRole::both(self.all.intern(functions.get(sampled))),
        }
    }
}

/// Says what an address goes by.
fn codes(Frame { mode, address, .. }: Frame, located: &Located) -> ByRole<(Code, CpuMode)> {
    if let Some((symbol, _)) = located.symbol {
        return ByRole::both((Code::Symbol(symbol), mode));
    }
    if address == Cut::NoStack.address() {
        return ByRole::both((Code::NoStack, mode));
    }
    // A broken chain can hold what looks like a marker. The values after it get no rows of their own.
    // Nor does one in the kernel's part that no kernel of either width could have as an address.
    let foreign = address < 1 << 31 || (1 << 32..1 << 63).contains(&address);
    let stray = mode == CpuMode::Hypervisor || (located.place.object.is_none() && foreign);
    let caller = Cut::at(address).map_or(Code::Address(address), |_| Code::Cut);
    ByRole {
        sampled: (Code::Address(located.place.offset.0), mode),
        in_chain: (caller, if stray { CpuMode::User } else { mode }),
    }
}

/// Returns a frame for each of the scopes at an instruction of `outer`, with its line if `lines`.
fn expand(
    outer: ResolvedFrame,
    located: &Located,
    (scopes, why): (Vec<Scope>, Option<NoLine>),
    lines: bool,
) -> impl Iterator<Item = ResolvedFrame> {
    let offset = located.symbol.map_or(located.place.offset.0, |(_, distance)| distance);
    let symbol = located.symbol.map(|(symbol, _)| symbol);
    scopes.into_iter().map(move |Scope { inlined, line }| {
        let source_line = match line {
            Some(line) => SourceLine::Line(line),
            None if !lines => SourceLine::Anywhere,
            None if why == Some(NoLine::InObject) => {
                offset.try_into().map_or(SourceLine::Anywhere, SourceLine::Offset)
            }
            None => SourceLine::NoLine,
        };
        ResolvedFrame {
            code: inlined.map_or(outer.code, |name| Code::Inlined(symbol, name)),
            source_line,
            ..outer
        }
    })
}

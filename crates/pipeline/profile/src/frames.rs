//! One worker's frames, and which of them each address is.

use ferf_abi::{CpuMode, Cut};
use ferf_process::{PlaceCache, Thread};
use ferf_samples::{Frame, Located, ObjectId, Resolver};
use ferf_symbols::{FileOffset, NoLine, Scope, SymbolId};
use foldhash::HashMap;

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
    /// It is asked before `all`, which the far more numerous bare addresses make slow.
    symbols: HashMap<(Option<ObjectId>, SymbolId), FrameId>,
    /// These took debug information to find. Each process has the same code at other addresses.
    detailed: HashMap<(ObjectId, FileOffset, u8), u32>,
    lists: ListInterner,
    wants_symbols: bool,
    wants_stacks: bool,
    wants_addresses: bool,
    wants_lines: ByRole<bool>,
    pub unnamed: Unnamed,
}

impl Frames {
    pub fn new(query: &Query) -> Frames {
        Frames {
            all: Interner::default(),
            places: PlaceCache::default(),
            symbols: HashMap::default(),
            detailed: HashMap::default(),
            lists: ListInterner::default(),
            wants_symbols: query.needs_symbols(),
            wants_stacks: query.needs_stacks(),
            wants_addresses: query.tree_addresses,
            wants_lines: ByRole {
                sampled: query.has_lines(),
                in_chain: query.tree_lines || (query.has_lines() && query.children),
            },
            unnamed: Unnamed::AsInPerf,
        }
    }

    /// Makes the frames for whole stacks, in which the code of an object that has no symbol is one frame.
    pub fn of_stacks(lines: bool) -> Frames {
        let (wants_lines, unnamed) = (ByRole::both(lines), Unnamed::ByObject);
        Frames { wants_symbols: true, wants_stacks: true, wants_lines, unnamed, ..Frames::default() }
    }

    #[inline]
    pub fn prefetch(&self, thread: &Thread, frame: Frame) {
        self.places.prefetch(thread, frame.key());
    }

    pub fn is_resolved(&self, frame: FrameId) -> bool {
        !matches!(self.all.values[frame as usize].code, Code::Address(_))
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
    fn at(&mut self, resolver: &Resolver, thread: &Thread, frame: Frame, sampled: bool) -> ByRole<u32> {
        let Frames {
            all,
            places,
            symbols,
            detailed,
            lists,
            wants_symbols,
            wants_stacks,
            wants_addresses,
            wants_lines,
            unnamed,
        } = self;
        let (mode, address, mut role) = frame.key();
        role |= if sampled && *wants_lines != ByRole::both(false) { SAMPLED } else { 0 };
        places.get(thread, (mode, address, role), || {
            let located = resolver.locate_if(thread, frame, *wants_symbols);
            let object = located.place.object;
            let resolved = |(code, mode)| ResolvedFrame {
                code,
                object,
                mode,
                source_line: SourceLine::Anywhere,
                distance: 0,
            };
            if !*wants_symbols {
                return ByRole::both(all.intern(resolved((Code::Address(0), mode))));
            }
            let (codes, lines) = (codes(frame, &located), wants_lines.get(sampled));
            let codes = codes.map(|(code, mode)| match (code, *unnamed) {
                (Code::Address(_), Unnamed::ByOffset) => (Code::Address(located.place.offset.0), mode),
                (Code::Address(_), Unnamed::ByObject) => (Code::Address(0), mode),
                _ => (code, mode),
            });
            if let Some(object) = object.filter(|_| lines || frame.inlines) {
                let distance = located
                    .symbol
                    .filter(|_| *wants_addresses && !sampled)
                    .map_or(0, |(_, distance)| distance as u32);
                let outer = ResolvedFrame { distance, ..resolved(codes.get(sampled)) };
                let mut expand = || {
                    let frames: Vec<FrameId> = expand(resolver, outer, &located, frame.inlines, lines)
                        .map(|frame| all.intern(frame))
                        .collect();
                    if let [frame] = frames[..] { frame } else { SEVERAL + lists.intern(&frames) as u32 }
                };
                // Without a symbol, a caller goes by its address in the process.
                return match located.symbol {
                    Some(_) => ByRole::both(
                        *detailed.entry((object, located.place.offset, role)).or_insert_with(expand),
                    ),
                    None => ByRole::both(expand()),
                };
            }
            if let Some((symbol, _)) = located.symbol {
                return ByRole::both(
                    *symbols.entry((object, symbol)).or_insert_with(|| all.intern(resolved(codes.sampled))),
                );
            }
            // Only the first frame of a chain can share its slot with the sampled instruction.
            match role {
                0 if *wants_stacks && codes.sampled != codes.in_chain => {
                    codes.map(|code| all.intern(resolved(code)))
                }
                _ => ByRole::both(all.intern(resolved(codes.get(sampled)))),
            }
        })
    }
}

/// Says what an address goes by.
fn codes(Frame { mode, address, .. }: Frame, located: &Located) -> ByRole<(Code, CpuMode)> {
    if let Some((symbol, _)) = located.symbol {
        return ByRole::both((Code::Symbol(symbol), mode));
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

/// Returns the functions that were inlined into `outer` if `inlines`, and then itself, each with its line if `lines`.
fn expand(
    resolver: &Resolver,
    outer: ResolvedFrame,
    located: &Located,
    inlines: bool,
    lines: bool,
) -> impl Iterator<Item = ResolvedFrame> {
    let (scopes, why) = resolver.scopes(located.instruction, inlines, lines);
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

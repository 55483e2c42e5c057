//! The functions and lines of optimized code, which its deoptimization data names.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use ferf_abi::RuntimeFrame;
use foldhash::HashMap;

use super::code::Header;
use super::functions::{Function, FunctionCache, Shared};
use super::heap::{Heap, small_integer};
use super::maglev::{self, EXIT_SIZE, Exits, SAFEPOINTS_HEADER, Safepoints};
use super::positions::{Position, SourcePositions};
use crate::Sample;

/// Literals are held weakly, which sets this bit of a pointer.
const WEAK: u64 = 2;
/// V8 inlines far fewer calls into one function, and Maglev compiles none with more exits.
const MAX_INLININGS: usize = 1 << 12;
const MAX_EXITS: usize = 1 << 13;

/// `Data` is the deoptimization data of one piece of code.
struct Data {
    translations: u64,
    literals: Vec<u64>,
    shared: u64,
    inlinings: u64,
    /// It is the offset of the exits to the deoptimizer, which follow the function's own code.
    exits_start: u32,
    /// Each has an offset in the bytecode, one in the translations, and one in the code.
    exits: Vec<[u64; 3]>,
}

impl Data {
    fn read(heap: &mut Heap, header: &Header) -> Option<Data> {
        let (layout, words) = (heap.layout, heap.array(header.data)?);
        // The two words that are passed over count the exits of each kind.
        let [inlinings, exits_start, _, _, exits @ ..] = words.get(layout.inlining_index..)? else {
            return None;
        };
        Some(Data {
            translations: *words.first()?,
            literals: heap.array(*words.get(layout.literals_index)?)?,
            shared: *words.get(layout.shared_index)?,
            inlinings: *inlinings,
            exits_start: u32::try_from(small_integer(*exits_start)?).unwrap_or(u32::MAX),
            exits: exits.as_chunks().0.to_vec(),
        })
    }
}

/// An `Inlining` is a call that optimized code no longer makes.
struct Inlining {
    call: Position,
    callee: Arc<Function>,
}

enum Tables {
    TurboFan {
        positions: SourcePositions,
        inlinings: Vec<Inlining>,
        exits_start: u32,
        /// For each exit, this has the offset to which the call that it stands for returns, if it stands for one.
        returns: Vec<Option<i32>>,
    },
    Maglev(Exits),
}

pub(super) struct Optimized {
    pub function: Arc<Function>,
    tables: Tables,
}

fn function_at(
    heap: &mut Heap,
    sample: &Sample,
    functions: &mut FunctionCache,
    pointer: u64,
) -> Option<Arc<Function>> {
    let shared = Shared::at(heap, pointer & !WEAK)?;
    functions.function(heap, sample, &shared)
}

impl Optimized {
    pub fn read(
        heap: &mut Heap,
        sample: &Sample,
        functions: &mut FunctionCache,
        header: &Header,
    ) -> Option<Optimized> {
        let data = Data::read(heap, header)?;
        let function = function_at(heap, sample, functions, data.shared)?;
        let positions = SourcePositions::decode(&heap.byte_array(header.positions)?)?;
        if header.is_maglev
            && let Some(exits) = read_exits(heap, sample, functions, header, &data)
        {
            functions.size += exits.size();
            return Some(Optimized { function, tables: Tables::Maglev(exits) });
        }
        let mut inlinings = Vec::new();
        for entry in heap.byte_array(data.inlinings)?.as_chunks::<16>().0.iter().take(MAX_INLININGS) {
            // A function that is inlined into itself is not among the literals.
            let callee = match usize::try_from(i32::from_le_bytes(*entry[8..].first_chunk()?)) {
                Ok(index) => function_at(heap, sample, functions, *data.literals.get(index)?)?,
                Err(_) => function.clone(),
            };
            inlinings.push(Inlining { call: Position(u64::from_le_bytes(*entry.first_chunk()?)), callee });
        }
        let returns = Vec::from_iter(
            data.exits.iter().map(|&[_, _, offset]| small_integer(offset).filter(|&offset| offset > 0)),
        );
        functions.size += 16 * (positions.len() + inlinings.len()) + 8 * returns.len();
        Some(Optimized {
            function,
            tables: Tables::TurboFan { positions, inlinings, exits_start: data.exits_start, returns },
        })
    }

    /// Returns whether the code's data still names the function that it did.
    pub fn is_current(
        &self,
        heap: &mut Heap,
        sample: &Sample,
        functions: &mut FunctionCache,
        header: &Header,
    ) -> bool {
        let pointer = heap.element(header.data, heap.layout.shared_index);
        let named = pointer.and_then(|pointer| function_at(heap, sample, functions, pointer));
        named.is_some_and(|named| Arc::ptr_eq(&named, &self.function))
    }

    /// `offset` is in the instruction that runs, which is a call unless the frame is `exact`.
    pub fn frames(&self, offset: u32, exact: bool, out: &mut Vec<RuntimeFrame>) {
        let (positions, inlinings, exits_start, returns) = match &self.tables {
            Tables::TurboFan { positions, inlinings, exits_start, returns } => {
                (positions, inlinings, exits_start, returns)
            }
            Tables::Maglev(exits) => {
                return exits
                    .frames(offset, exact, out)
                    .unwrap_or_else(|| out.push(self.function.frame_at(None)));
            }
        };
        let offset = match (offset + u32::from(!exact)).checked_sub(*exits_start) {
            // When V8 gives up on code, it makes the frames that run it return to an exit.
            Some(distance) => {
                returns.get((distance / EXIT_SIZE) as usize).and_then(|&offset| Some(offset? - 1))
            }
            None => i32::try_from(offset).ok(),
        };
        let (mut position, mut limit) = (offset.and_then(|offset| positions.at(offset)), inlinings.len());
        // A call is always inlined before those in its callee are.
        while let Some(index) = position.and_then(Position::inlining) {
            let Some(Inlining { call, callee }) = inlinings[..limit].get(index) else {
                position = None;
                break;
            };
            out.push(callee.frame_at(position));
            (position, limit) = (Some(*call), index);
        }
        out.push(self.function.frame_at(position));
    }
}

fn read_exits(
    heap: &mut Heap,
    sample: &Sample,
    functions: &mut FunctionCache,
    header: &Header,
    data: &Data,
) -> Option<Exits> {
    const MAX_DEPTH: usize = 64;
    let translations = heap.byte_array(data.translations)?;
    let (mut by_literal, mut frames) = (HashMap::default(), Vec::new());
    for &[_, start, _] in data.exits.iter().take(MAX_EXITS) {
        let start = usize::try_from(small_integer(start)?).ok()?;
        let translation = maglev::translation(&translations, start, &heap.layout.translation_operands)?;
        let mut named = Vec::new();
        for frame in Some(translation).filter(|frames| frames.len() <= MAX_DEPTH)? {
            if let Entry::Vacant(entry) = by_literal.entry(frame.literal) {
                let shared = Shared::at(heap, data.literals.get(frame.literal)? & !WEAK)?;
                let bytecode = shared.bytecode(heap).map_or(0, |bytecode| bytecode.pointer);
                entry.insert((functions.function(heap, sample, &shared)?, bytecode));
            }
            let (function, bytecode): &(Arc<Function>, u64) = &by_literal[&frame.literal];
            named.push((frame, function.frame_in_bytecode(heap, *bytecode, Some(frame.bytecode_offset))));
        }
        frames.push(named);
    }
    let length = u64::from(data.exits_start).min(header.range.end - header.range.start);
    let code = heap.memory.bytes(header.range.start, length)?;
    let safepoints = Safepoints::new(heap.memory.array(header.range.end)?);
    let entries =
        heap.memory.bytes(header.range.end.checked_add(SAFEPOINTS_HEADER as u64)?, safepoints.size())?;
    Some(Exits::new(&code, &safepoints, &entries, frames))
}

//! The machine code that V8 has generated, found from any address in it.
//!
//! A function does not always point to the code that its frame runs: that may have been replaced since, or made for one loop. So
//! the search goes backwards from the address to the header of the `InstructionStream` that holds it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ferf_abi::RuntimeFrame;

use super::functions::{Function, FunctionCache, Shared};
use super::heap::{Heap, Object, is_pointer, small_integer};
use super::layout::{ARRAY_LENGTH, CODE_FLAGS, CODE_START, STREAM_CODE};
use super::positions::{BytecodeOffsets, Position, SourcePositions};
use crate::Sample;

pub(super) const PAGE: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// With `--interpreted-frames-native-stack`, each function has its own copy of the interpreter's entry.
    Interpreter,
    RegExp,
    /// It is a wrapper for calls to or from WebAssembly.
    Wrapper,
    Baseline,
    Optimized,
}

/// A `Header` is what a `Code` object says. Code is the same for as long as all of it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pointer: u64,
    pub kind: Kind,
    pub range: Range<u64>,
    data: u64,
    positions: u64,
}

impl Header {
    /// Reads the header of the code whose first instruction is at `start`.
    fn read(heap: &mut Heap, start: u64) -> Option<Header> {
        const BUILTIN: u32 = 2;
        const REGEXP: u32 = 3;
        let layout = heap.layout;
        let stream = start.checked_sub(layout.stream_header as u64)? | 1;
        let stream = heap.typed(stream, STREAM_CODE + 8, layout.types.instruction_stream)?;
        let code = heap.typed(stream.word(STREAM_CODE), 64, layout.types.code)?;
        let kind = match code.u32(CODE_FLAGS) & 15 {
            BUILTIN => Kind::Interpreter,
            REGEXP => Kind::RegExp,
            kind if kind < layout.baseline_kind => Kind::Wrapper,
            kind if kind == layout.baseline_kind => Kind::Baseline,
            _ => Kind::Optimized,
        };
        // Code that was moved is still the code that was sampled at its old place.
        (code.word(CODE_START) == stream.address_of(layout.stream_header)).then_some(Header {
            pointer: code.pointer,
            kind,
            range: start..start.checked_add(code.u32(layout.unpublished.code_size).into())?,
            data: code.word(layout.unpublished.code_data),
            positions: code.word(layout.unpublished.code_positions),
        })
    }

    fn search(heap: &mut Heap, address: u64) -> Option<Header> {
        const ALIGNMENT: u64 = 32;
        const MAX_PAGES: u64 = 256;
        let (header_size, wanted) = (heap.layout.stream_header as u64, heap.layout.types.instruction_stream);
        for page in (0..MAX_PAGES).map_while(|index| (address & !(PAGE - 1)).checked_sub(index * PAGE)) {
            let bytes: [u8; PAGE as usize] = heap.memory.array(page)?;
            let words = bytes.as_chunks().0;
            for index in (0..words.len()).rev() {
                let start = page.checked_add(8 * index as u64 + header_size)?;
                let map = u64::from_le_bytes(words[index]);
                if start % ALIGNMENT == 0
                    && start <= address
                    && is_pointer(map)
                    && heap.type_of_map(map) == Some(wanted)
                {
                    return Header::read(heap, start).filter(|header| header.range.contains(&address));
                }
            }
        }
        None
    }
}

/// An `Inlining` is a call that optimized code no longer makes.
struct Inlining {
    call: Position,
    callee: Arc<Function>,
}

struct Optimized {
    function: Arc<Function>,
    positions: SourcePositions,
    inlinings: Vec<Inlining>,
    /// It is the offset of the exits to the deoptimizer, which follow the function's own code.
    exits_start: u32,
    /// For each exit, this has the offset to which the call that it stands for returns, if it stands for one.
    exits: Vec<Option<i32>>,
}

impl Optimized {
    fn read(
        heap: &mut Heap,
        sample: &Sample,
        functions: &mut FunctionCache,
        header: &Header,
    ) -> Option<Optimized> {
        const WEAK: u64 = 2;
        const MAX_INLININGS: usize = 1 << 16;
        let layout = heap.layout;
        let data = heap.array(header.data)?;
        let positions = SourcePositions::decode(&heap.byte_array(header.positions)?)?;
        let literals = heap.array(*data.get(layout.literals_index)?)?;
        let calls = heap.byte_array(*data.get(layout.inlining_index)?)?;
        let mut function_at = |pointer| {
            let shared = Shared::at(heap, pointer)?;
            functions.function(heap, sample, &shared)
        };
        let function = function_at(*data.get(layout.shared_index)?)?;
        let mut inlinings = Vec::new();
        for entry in calls.as_chunks::<16>().0.iter().take(MAX_INLININGS) {
            let call = Position(u64::from_le_bytes(*entry.first_chunk()?));
            // A function that is inlined into itself is not among the literals.
            let callee = match usize::try_from(i32::from_le_bytes(*entry[8..].first_chunk()?)) {
                Ok(index) => function_at(literals.get(index)? & !WEAK)?,
                Err(_) => function.clone(),
            };
            inlinings.push(Inlining { call, callee });
        }
        // The offset of the exits and two counts follow, and then three words for each exit.
        let [start, _, _, exits @ ..] = data.get(layout.inlining_index + 1..)? else { return None };
        let exits_start = u32::try_from(small_integer(*start)?).unwrap_or(u32::MAX);
        let exits =
            exits.as_chunks().0.iter().map(|&[_, _, pc]| small_integer(pc).filter(|&pc| pc > 0)).collect();
        Some(Optimized { function, positions, inlinings, exits_start, exits })
    }

    fn position(&self, offset: u32, exact: bool) -> Option<Position> {
        const EXIT_SIZE: u32 = 4;
        let next = offset + u32::from(!exact);
        match next.checked_sub(self.exits_start) {
            // When V8 gives up on code, it makes the frames that run it return to an exit.
            Some(distance) => self.positions.at((*self.exits.get((distance / EXIT_SIZE) as usize)?)? - 1),
            None => self.positions.at(i32::try_from(offset).ok()?),
        }
    }

    fn frames(&self, offset: u32, exact: bool, out: &mut Vec<RuntimeFrame>) {
        let (mut position, mut limit) = (self.position(offset, exact), self.inlinings.len());
        // A call is always inlined before those in its callee are.
        while let Some(index) = position.and_then(Position::inlining) {
            let Some(Inlining { call, callee }) = self.inlinings[..limit].get(index) else {
                position = None;
                break;
            };
            out.push(callee.frame_at(position));
            (position, limit) = (Some(*call), index);
        }
        out.push(self.function.frame_at(position));
    }
}

struct Baseline {
    /// Baseline code does not point to its function, so this is learnt from a frame.
    shared: u64,
    offsets: BytecodeOffsets,
}

impl Baseline {
    fn read(heap: &mut Heap, header: &Header, shared: &Shared, bytecode: &Object) -> Option<Baseline> {
        let length = u64::try_from(small_integer(bytecode.word(ARRAY_LENGTH))?).ok()?;
        let bytes = heap.memory.bytes(bytecode.address_of(heap.layout.bytecode_header), length)?;
        let offsets =
            BytecodeOffsets::decode(&heap.byte_array(header.positions)?, &bytes, &heap.layout.bytecode_sizes);
        Some(Baseline { shared: shared.pointer(), offsets: offsets.unwrap_or_default() })
    }
}

pub(super) struct Code {
    pub header: Header,
    optimized: Option<Optimized>,
    baseline: Option<(Baseline, u64)>,
}

/// A `CodeFrame` is a frame of generated code.
pub(super) struct CodeFrame {
    /// It is in the instruction that runs, even if that is a call.
    pub address: u64,
    pub exact: bool,
    /// It is the frame's function, unless the frame has none yet or any more.
    pub closure: Option<u64>,
}

impl Code {
    /// Adds the functions of a frame in baseline or optimized code. Returns `None`, and adds nothing, if the heap no longer
    /// agrees with the frame.
    pub fn frames(
        &mut self,
        heap: &mut Heap,
        sample: &Sample,
        functions: &mut FunctionCache,
        frame: &CodeFrame,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<()> {
        let offset =
            u32::try_from(frame.address.checked_sub(self.header.range.start)?).ok()?.min(i32::MAX as u32);
        let shared = frame.closure.and_then(|closure| Shared::of_closure(heap, closure));
        if self.header.kind == Kind::Baseline {
            let learnt = self.baseline.as_ref().map(|(baseline, _)| baseline.shared);
            let owner = shared.filter(|shared| heap.is_same(shared.data(), self.header.pointer));
            let owner = owner.or_else(|| {
                Shared::at(heap, learnt?).filter(|shared| heap.is_same(shared.data(), self.header.pointer))
            })?;
            if shared.is_some_and(|shared| shared.pointer() != owner.pointer()) {
                return None;
            }
            if learnt != Some(owner.pointer()) {
                let bytecode = owner.bytecode(heap)?;
                let baseline = Baseline::read(heap, &self.header, &owner, &bytecode)?;
                functions.size += 8 * baseline.offsets.len();
                self.baseline = Some((baseline, bytecode.pointer));
            }
            let (baseline, bytecode) = self.baseline.as_ref()?;
            let function = functions.function(heap, sample, &owner)?;
            out.push(function.frame_in_bytecode(heap, *bytecode, baseline.offsets.at(offset)));
            return Some(());
        }
        let running = shared.and_then(|shared| functions.function(heap, sample, &shared));
        // Unless the frame confirms what was kept, the code may be another's with the same addresses throughout.
        let is_confirmed =
            |code: &Optimized| running.as_ref().is_some_and(|running| Arc::ptr_eq(running, &code.function));
        if !self.optimized.as_ref().is_some_and(|code| {
            is_confirmed(code)
                || running.is_none() && is_for(heap, sample, functions, &self.header, &code.function)
        }) {
            self.optimized = Optimized::read(heap, sample, functions, &self.header);
            functions.size +=
                self.optimized.as_ref().map_or(0, |code| 16 * code.positions.len() + 8 * code.exits.len());
        }
        let code = self.optimized.as_ref().filter(|code| running.is_none() || is_confirmed(code))?;
        code.frames(offset, frame.exact, out);
        Some(())
    }
}

/// Returns whether the deoptimization data of optimized code names this function.
fn is_for(
    heap: &mut Heap,
    sample: &Sample,
    functions: &mut FunctionCache,
    header: &Header,
    function: &Arc<Function>,
) -> bool {
    let field = header.data.wrapping_add(15 + 8 * heap.layout.shared_index as u64);
    let shared = heap.memory.u64(field).and_then(|pointer| Shared::at(heap, pointer));
    shared
        .and_then(|shared| functions.function(heap, sample, &shared))
        .is_some_and(|named| Arc::ptr_eq(&named, function))
}

/// `CodeCache` holds code by its first address.
#[derive(Default)]
pub(super) struct CodeCache(BTreeMap<u64, Code>);

impl CodeCache {
    /// Returns the code that is at an address now.
    pub fn find(&mut self, heap: &mut Heap, address: u64) -> Option<&mut Code> {
        let known = self.0.range(..=address).next_back().map(|(_, code)| code.header.clone());
        let known = known.filter(|known| known.range.contains(&address));
        let header = known.as_ref().and_then(|known| Header::read(heap, known.range.start));
        let header = header
            .filter(|header| header.range.contains(&address))
            .or_else(|| Header::search(heap, address))?;
        let start = header.range.start;
        if known.as_ref() != Some(&header) {
            while let Some((&stale, _)) = self.0.range(header.range.clone()).next() {
                self.0.remove(&stale);
            }
            self.0.insert(start, Code { header, optimized: None, baseline: None });
        }
        self.0.get_mut(&start)
    }

    /// Returns whether code has been found at an address before.
    pub fn has(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, code)| code.header.range.contains(&address))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

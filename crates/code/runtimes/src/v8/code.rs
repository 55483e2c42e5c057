//! The machine code that V8 has generated, found from any address in it.
//!
//! A function does not always point to the code that its frame runs: that may have been replaced since, or made for one loop. So
//! the search goes backwards from the address to the header of the `InstructionStream` that holds it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ferf_abi::RuntimeFrame;

use super::functions::{FunctionCache, Shared};
use super::heap::{Heap, Object, is_pointer, small_integer};
use super::layout::{ARRAY_LENGTH, CODE_FLAGS, CODE_START, STREAM_CODE};
use super::optimized::Optimized;
use super::positions::BytecodeOffsets;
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
    pub is_maglev: bool,
    pub data: u64,
    pub positions: u64,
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
            is_maglev: code.u32(CODE_FLAGS) & 15 == layout.baseline_kind + 1,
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

struct Baseline {
    /// Baseline code does not point to its function, so this is learnt from a frame.
    shared: u64,
    bytecode: u64,
    offsets: BytecodeOffsets,
}

impl Baseline {
    fn read(heap: &mut Heap, header: &Header, shared: &Shared, bytecode: &Object) -> Option<Baseline> {
        let length = u64::try_from(small_integer(bytecode.word(ARRAY_LENGTH))?).ok()?;
        let bytes = heap.memory.bytes(bytecode.address_of(heap.layout.bytecode_header), length)?;
        let offsets =
            BytecodeOffsets::decode(&heap.byte_array(header.positions)?, &bytes, &heap.layout.bytecode_sizes);
        Some(Baseline {
            shared: shared.pointer(),
            bytecode: bytecode.pointer,
            offsets: offsets.unwrap_or_default(),
        })
    }
}

pub(super) struct Code {
    pub header: Header,
    optimized: Option<Optimized>,
    baseline: Option<Baseline>,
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
            let learnt = self.baseline.as_ref().map(|baseline| baseline.shared);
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
                self.baseline = Some(baseline);
            }
            let baseline = self.baseline.as_ref()?;
            let function = functions.function(heap, sample, &owner)?;
            out.push(function.frame_in_bytecode(heap, baseline.bytecode, baseline.offsets.at(offset)));
            return Some(());
        }
        let running = shared.and_then(|shared| functions.function(heap, sample, &shared));
        let is_running =
            |code: &Optimized| running.as_ref().map(|running| Arc::ptr_eq(running, &code.function));
        // What was kept may be of other code, which had the same addresses throughout.
        let kept = self.optimized.take().filter(|code| {
            is_running(code).unwrap_or_else(|| code.is_current(heap, sample, functions, &self.header))
        });
        self.optimized = kept.or_else(|| Optimized::read(heap, sample, functions, &self.header));
        let code = self.optimized.as_ref().filter(|code| is_running(code) != Some(false))?;
        code.frames(offset, frame.exact, out);
        Some(())
    }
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

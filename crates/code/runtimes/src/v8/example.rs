//! A small process as V8 12.4 lays it out, with one frame of each kind, for tests and fuzzers.

use std::sync::Arc;

use ferf_unwind::{Arch, Snapshot};

use super::V8;
use super::builtins::Builtins;
use super::layout::Layout;
use super::stack::{RBP, RIP, RSP};
use crate::{Functions, Mappings, MemoryImage, NativeFrame, Origin, Place, Runtime, Sample};

const BUILTINS: u64 = 0x40_0000;
const HEAP: u64 = 0x100_0000;
const STACK: u64 = 0x7000_0000;

const SOURCE: &[u8] =
    b"function inner() {\n  loop\n}\nfunction outer() {\n  inner()\n}\n(() =>\n  outer())()\n";

/// These are Node.js 22's, by the ends of their names.
#[rustfmt::skip]
const PUBLISHED: &[(&str, i32)] = &[
    ("TaggedSize", 8), ("FirstNonstringType", 128), ("__MAP_TYPE", 264), ("__JS_FUNCTION_TYPE", 2066),
    ("__SHARED_FUNCTION_INFO_TYPE", 274), ("__SCOPE_INFO_TYPE", 272), ("__SCRIPT_TYPE", 167), ("__DEBUG_INFO_TYPE", 154),
    ("__BYTECODE_ARRAY_TYPE", 205), ("__INTERPRETER_DATA_TYPE", 207), ("__CODE_TYPE", 206), ("__INSTRUCTION_STREAM_TYPE", 210),
    ("__BYTE_ARRAY_TYPE", 186), ("__FIXED_ARRAY_TYPE", 174), ("__WEAK_FIXED_ARRAY_TYPE", 247), ("_EntryFrame", 1),
    ("_ConstructEntryFrame", 2), ("_IrregexpFrame", 29), ("__SharedFunctionInfo", 32), ("__name__Object", 16),
    ("__source__Object", 8), ("_ncontextlocals", 2), ("__data__uintptr_t", 64), ("__instruction_start__uintptr_t", 32),
    ("CodeKindBaseline", 10), ("LiteralArrayIndex", 2), ("SharedFunctionInfoIndex", 6), ("InliningPositionsIndex", 7),
    ("_or_frame_type", -8), ("fp_function", -16), ("_bytecode_array", -32), ("_bytecode_offset", -40),
];

fn small(value: i32) -> u64 {
    (value as u64) << 32
}

fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Returns a table of source positions. Each entry has an offset, a character and whether it is in the first inlined call.
fn position_table(entries: &[(i64, i64, bool)]) -> Vec<u8> {
    let (mut table, mut last) = (Vec::new(), [-1, 0]);
    for &(offset, character, is_inlined) in entries {
        let entry = [offset, (character + 1) << 1 | i64::from(is_inlined) << 31];
        for step in [entry[0] - last[0], entry[1] - last[1]] {
            let mut rest = (step << 1 ^ step >> 63) as u64;
            while rest >= 0x80 {
                table.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            table.push(rest as u8);
        }
        last = entry;
    }
    table
}

struct Example {
    heap: MemoryImage,
    stack: Vec<u8>,
    pc: u64,
}

impl Example {
    /// Adds an object with a map of its own, and returns the tagged pointer to it.
    fn object(&mut self, instance_type: u64, fields: &[u64], tail: &[u8]) -> u64 {
        let map = self.heap.push(&bytes_of(&[HEAP + 1, instance_type << 32])) + 1;
        self.heap.bytes.resize(self.heap.bytes.len().next_multiple_of(32), 0);
        self.heap.push(&[&bytes_of(&[map]), &bytes_of(fields), tail].concat()) + 1
    }

    fn string(&mut self, text: &[u8]) -> u64 {
        self.object(40, &[small(text.len() as i32)], text)
    }

    fn byte_array(&mut self, bytes: &[u8]) -> u64 {
        self.object(186, &[small(bytes.len() as i32)], bytes)
    }

    fn array(&mut self, words: &[u64]) -> u64 {
        self.object(174, &[small(words.len() as i32)], &bytes_of(words))
    }

    /// Adds a function whose second bytecode is at the character `call`. Returns its `SharedFunctionInfo` and its bytecode.
    fn function(&mut self, script: u64, name: u64, start: i32, call: i64) -> (u64, u64) {
        let table = self.byte_array(&position_table(&[(-1, start.into(), false), (2, call, false)]));
        let bytecode = self.object(205, &[small(4), 0, table, 0, 0, 0, 0], &[2, 0, 2, 0]);
        let scope = self.object(272, &[small(3 << 12), 0, 0, name, 0, small(start), 0], &[]);
        (self.object(274, &[bytecode, scope, 0, script, 0, small(start)], &[]), bytecode)
    }

    /// Returns the `Code` object, and the address of the first of its 32 bytes of instructions.
    fn code(&mut self, kind: u64, data: u64, table: u64) -> (u64, u64) {
        // The safepoint table has one call, which returns to the offset 16 and has the first exit.
        let safepoints = [&bytes_of(&[1 | 0x91 << 32, 0])[..], &[16, 1, 0, 0]].concat();
        let stream = self.object(210, &[0, 0, 0], &[&[0xcc; 32][..], &safepoints].concat());
        let code = self.object(206, &[data, table, 0, stream, stream + 31, kind | 32 << 32, 0], &[]);
        self.heap.write(stream + 7, &code.to_le_bytes());
        (code, stream + 31)
    }

    fn new() -> Example {
        let mut example =
            Example { heap: MemoryImage { start: HEAP, bytes: Vec::new() }, stack: Vec::new(), pc: 0 };
        let it = &mut example;
        it.heap.push(&bytes_of(&[HEAP + 1, 264 << 32]));
        let (source, directory, file) = (it.string(SOURCE), it.string(b"/srv/"), it.string(b"app.js"));
        let path = it.object(41, &[small(11), directory, file], &[]);
        let script = it.object(167, &[source, path, 0, 0, 0, 0, 0, small(7)], &[]);
        let (inner_name, outer_name) =
            (it.object(43, &[small(5), source, small(9)], &[]), it.string(b"outer"));
        let (inner, inner_bytecode) = it.function(script, inner_name, 14, 21);
        let (outer, _) = it.function(script, outer_name, 42, 49);
        let (arrow, arrow_bytecode) = it.function(script, 0, 60, 68);

        let offsets = it.byte_array(&[4, 4, 16]);
        let (code, baseline) = it.code(10, inner_bytecode, offsets);
        it.heap.write(inner + 7, &code.to_le_bytes());
        let translations = it.byte_array(&[12, 0, 4, 4, 1, 4, 2, 0, 1, 4, 0, 0]);
        let (literals, inlinings) =
            (it.array(&[inner | 2, outer | 2]), it.byte_array(&bytes_of(&[50 << 1, 0])));
        let data = it.array(&[
            translations,
            0,
            literals,
            0,
            0,
            0,
            outer,
            inlinings,
            small(28),
            0,
            0,
            0,
            0,
            small(16),
        ]);
        let (empty, table) =
            (it.byte_array(&[]), it.byte_array(&position_table(&[(0, 42, false), (8, 21, true)])));
        let (maglev, turbofan) = (it.code(11, data, empty).1, it.code(12, data, table).1);

        let [inner, outer, moved] =
            [inner, outer, arrow].map(|shared| it.object(2066, &[0, 0, 0, shared], &[]));
        let arrow = it.heap.push(&bytes_of(&[moved - 1, 0, 0, 0, 0])) + 1;
        // Each frame has its bytecode offset, bytecode, number of arguments, function, context, and its caller's two words.
        let frames = [
            [0, inner_bytecode, 1, inner, script, STACK + 96, maglev + 16],
            [0, 0, 1, outer, script, STACK + 152, turbofan + 28],
            [0, 0, 1, outer, script, STACK + 208, BUILTINS],
            [small(65), arrow_bytecode, 1, arrow, script, 0, 0x1234],
        ];
        (it.stack, it.pc) = (bytes_of(frames.as_flattened()), baseline + 12);
        it.heap.bytes.resize(it.heap.bytes.len().next_multiple_of(4096), 0);
        example
    }

    /// Returns the frames of two samples in turn, since the second meets what the first has left in the caches.
    fn read(&self) -> Option<Vec<String>> {
        let published =
            |name: &str| PUBLISHED.iter().find(|(end, _)| name.ends_with(end)).map(|&(_, value)| value);
        let mut layout = Layout::new((12, 4), published).ok()?;
        layout.bytecode_sizes = vec![1, 1, 2, 1, 1, 3, 1, 1, 5];
        layout.translation_operands = vec![3; 40];
        // The interpreter goes on after a handler, and then leaves its frame.
        let builtins =
            Builtins::new(BUILTINS, [0x4c, 0x8b, 0x65, 0xe0, 0x44, 0x8b, 0x4d, 0xdc, 0xc9, 0xc3].into());
        let mut reader = Arc::new(V8 { layout, builtins }).reader(0);
        let registers = [(RIP, self.pc), (RSP, STACK), (RBP, STACK + 40)];
        let snapshot = Snapshot::of_registers(Arch::named("x86_64")?, &registers, &self.stack);
        let (functions, origin, mut frames) = (Functions::default(), Arc::default(), Vec::new());
        for time in [1, 10_000_000] {
            let sample =
                Sample::new(&snapshot, (time, 1), &self.heap, &functions, &origin).with_mappings(self);
            let mut frame = NativeFrame { registers: *snapshot.sampled_registers(), exact: true };
            for _ in 0..self.stack.len() / 8 {
                let mut out = Vec::new();
                let stepped = reader.unwind(&sample, &mut frame, &mut out);
                frames.append(&mut out);
                frame.exact = false;
                if stepped != Some(Ok(())) {
                    break;
                }
            }
        }
        let functions = functions.since(0);
        let text = |frame: &ferf_abi::RuntimeFrame| {
            let function = &functions[frame.function as usize];
            format!("{} {}:{}", function.name, function.file, frame.line)
        };
        Some(frames.iter().map(text).collect())
    }
}

impl Mappings for Example {
    fn place(&self, _: &Arc<Origin>, address: u64) -> Place {
        match address {
            BUILTINS..HEAP => Place::Runtime(address),
            HEAP.. => Place::Generated,
            _ => Place::Elsewhere,
        }
    }
}

/// Reads the stack of a small Node.js process, after damaging its memory. Each five bytes of `damage` say where, and how.
#[doc(hidden)]
pub fn read_damaged_v8(damage: &[u8]) {
    let mut example = Example::new();
    for &[low, high, how, value, other] in damage.as_chunks().0 {
        let bytes = if how & 3 == 0 { &mut example.stack } else { &mut example.heap.bytes };
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0).max(8);
        let at = usize::from(u16::from_le_bytes([low, high])) % used;
        let word = match how >> 2 & 3 {
            0 => HEAP + (u64::from(value) << 5 | u64::from(other & 1)),
            1 => small(i32::from(value as i8) << (other % 32)),
            2 => !u64::from(value),
            _ => {
                bytes[at] = value;
                continue;
            }
        };
        bytes[at & !7..][..8].copy_from_slice(&word.to_le_bytes());
    }
    example.read();
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn frames_of_every_tier_have_their_functions_and_lines() {
        let (inner, outer) = ("inner /srv/app.js:2", "outer /srv/app.js:5");
        let stack = [inner, inner, outer, inner, outer, "(anonymous app.js:7) /srv/app.js:8"];
        assert_eq!(Example::new().read().unwrap(), [stack, stack].concat());
    }

    #[test]
    fn a_frame_whose_function_is_not_its_codes_is_unknown_and_the_walk_goes_on() {
        let mut example = Example::new();
        // Every frame gets the first frame's function, and that gets the second's.
        let closures = [24, 80].map(|offset| example.stack[offset..][..8].to_vec());
        for (offset, closure) in [(24, 1), (80, 0), (136, 0), (192, 0)] {
            example.stack[offset..][..8].copy_from_slice(&closures[closure]);
        }
        assert_eq!(example.read().unwrap(), ["[unknown] :0"; 8]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn damaged_memory_neither_panics_nor_hangs(damage in prop::collection::vec(any::<u8>(), 0..40)) {
            read_damaged_v8(&damage);
        }
    }
}

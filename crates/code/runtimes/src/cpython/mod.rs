//! CPython 3.9 to 3.14.
//!
//! Python's frames are a list on the heap, and each call of the C function `_PyEval_EvalFrameDefault`, an *activation*, runs
//! one *segment* of it. Up to 3.10 a segment is one frame. Since then, a call from Python to Python stays in its activation.

mod activation;
mod code;
mod history;
mod layout;
mod lines;
mod list;
mod pairing;
mod reader;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ferf_abi::frame_list::FrameList;
use ferf_elf::{Elf, LinkAddress};
use ferf_unwind::{Arch, Snapshot, Tables};
use layout::Layout;

use crate::{Functions, MemoryImage, NativeFrame, Reader, Recognized, Runtime, Sample};

/// Its addresses are those at link time.
struct Python {
    layout: Layout,
    runtime_state: u64,
    code_type: u64,
    /// These are the parts of `_PyEval_EvalFrameDefault`.
    evaluator: Vec<Range<u64>>,
}

pub(crate) fn recognize(elf: &Elf) -> Option<Recognized> {
    let evaluator = elf.export("_PyEval_EvalFrameDefault")?;
    let (runtime_state, code_type) = (elf.export("_PyRuntime")?.start, elf.export("PyCode_Type")?.start);
    Some(Layout::of(elf, runtime_state).map(|layout| {
        let evaluator = cold_part(elf, &evaluator).into_iter().chain([evaluator]).collect();
        Arc::new(Python { layout, runtime_state, code_type, evaluator }) as Arc<dyn Runtime>
    }))
}

/// Returns the part that GCC splits off a function on x86-64, which can be nearly all of it. A stripped file has no name for
/// that. But most of the jumps that leave the function lead there, and unlike a function it starts with a frame.
fn cold_part(elf: &Elf, function: &Range<u64>) -> Option<Range<u64>> {
    let (code, tables) = (elf.loaded_from(LinkAddress(function.start))?, Tables::new(elf)?);
    let code = code.get(..usize::try_from(function.end - function.start).ok()?)?;
    let target = |(bytes, address): (&[u8], u64)| match *bytes {
        [0x0f, 0x80..=0x8f, a, b, c, d] | [_, 0xe9, a, b, c, d] => {
            address.checked_add_signed(6 + i64::from(i32::from_le_bytes([a, b, c, d])))
        }
        _ => None,
    };
    let targets =
        code.windows(6).zip(function.clone()).filter_map(target).filter(|to| !function.contains(to));
    let mut parts = Vec::from_iter(targets.filter_map(|to| tables.function_at(LinkAddress(to))));
    parts.sort_unstable_by_key(|part| part.start);
    let commonest = parts.chunk_by(|first, second| first == second).max_by_key(|jumps| jumps.len())?;
    let frame_at = |address| tables.frame_address(address, elf, || None);
    // Any bytes can look like a jump, so the frame must be one that the function has.
    let has_frame = |part: &Range<u64>| {
        let frame = frame_at(part.start);
        frame != frame_at(function.start)
            && function.clone().step_by(16).any(|address| frame_at(address) == frame)
    };
    Some(commonest[0].clone()).filter(has_frame)
}

impl Runtime for Python {
    fn object_name(&self) -> &'static str {
        "[python]"
    }

    fn patience(&self) -> Duration {
        Duration::from_micros(200)
    }

    fn frame_list(&self, bias: u64) -> Option<FrameList> {
        Some(self.layout.list_at(self.runtime_state.wrapping_add(bias)))
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(reader::PythonReader::new(self, bias))
    }
}

/// These are the places in a process that [`exercise`] makes up.
const MODEL_START: u64 = 0x1_0000;
const MODEL_EVALUATOR: Range<u64> = 0x1000..0x2000;
const MODEL_CODE_TYPE: u64 = 0x3000;

/// Reads any bytes as the memory of a Python 3.`minor`, for tests and fuzzers. They start with `_PyRuntime`, and their last
/// 512 are the stack of two activations. Returns each frame's native host, function and line.
pub fn exercise(minor: u8, bytes: &[u8]) -> Vec<(usize, String, u32)> {
    exercise_in_turn(minor, &[bytes; 12])
}

/// Samples and reads one process in each of these states, and returns the frames of the last.
fn exercise_in_turn(minor: u8, states: &[&[u8]]) -> Vec<(usize, String, u32)> {
    let bytes = states[0];
    let (Some(layout), Some(stack)) = (Layout::built_in(minor), bytes.last_chunk::<512>()) else {
        return Vec::new();
    };
    let python = Python {
        layout,
        runtime_state: MODEL_START,
        code_type: MODEL_CODE_TYPE,
        evaluator: vec![MODEL_EVALUATOR],
    };
    let (Some(arch), sp) = (Arch::named("x86_64"), MODEL_START + (bytes.len() - stack.len()) as u64) else {
        return Vec::new();
    };
    let native = [(MODEL_EVALUATOR.start + 8, sp), (MODEL_EVALUATOR.start + 8, sp + 256), (8, sp + 512)].map(
        |(pc, sp)| {
            let registers =
                *Snapshot::of_registers(arch, &[(arch.pc, pc), (arch.sp, sp)], &[]).sampled_registers();
            NativeFrame { registers, exact: false }
        },
    );
    let (functions, origin, mut frames) = (Functions::default(), Arc::default(), Vec::new());
    let mut reader = Arc::new(python).reader(0);
    for &state in states {
        let snapshot = Snapshot::of_registers(arch, &[(arch.sp, sp)], &state[state.len() - stack.len()..]);
        let memory = MemoryImage { start: MODEL_START, bytes: state.into() };
        frames.clear();
        reader.interleave(
            &Sample::new(&snapshot, (1, 1), &memory, &functions, &origin),
            &native,
            &mut frames,
        );
    }
    let names = functions.since(0);
    frames
        .iter()
        .map(|&(host, frame)| (host, names[frame.function as usize].name.to_string(), frame.line))
        .collect()
}

//! Deciding what each frame of a stack is, and naming it.

use std::sync::Arc;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::Registers;
use foldhash::HashMap;

use super::V8;
use super::code::{CodeCache, CodeFrame, Kind, PAGE};
use super::frameless::{Route, Source, is_in_baseline_prologue};
use super::functions::{FunctionCache, Shared};
use super::heap::{Heap, MapTypes, is_pointer, small_integer};
use super::recent::{FrameKey, RecentFrames};
use super::stack::{Frame, RBP, RDI, RIP};
use crate::{NativeFrame, Place, Reader, Sample, UNKNOWN};

const REGEXP: &str = "[regexp]";
const WEBASSEMBLY: &str = "[wasm]";

/// Maps can be freed too, so they are forgotten after so many nanoseconds.
const MAPS_NS: u64 = 1_000_000_000;
/// All that is kept of the heap is dropped when it takes about so many bytes.
const MAX_SIZE: usize = 64 << 20;

#[derive(Default)]
struct Known {
    functions: FunctionCache,
    code: CodeCache,
    /// It gives the function that some bytecode was last seen to belong to, for when a frame's closure is gone.
    owners: HashMap<u64, u64>,
    recent: RecentFrames,
}

pub(super) struct V8Reader {
    v8: Arc<V8>,
    maps: MapTypes,
    maps_since: u64,
    known: Known,
    /// The key is an offset in the builtins.
    routes: HashMap<usize, Option<Route>>,
    /// It has where the copies of the builtins start. Each worker thread can have its own.
    copies: Vec<u64>,
}

impl Reader for V8Reader {
    fn unwind(
        &mut self,
        sample: &Sample,
        native: &mut NativeFrame,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<Result<(), Cut>> {
        if native.exact {
            self.start_sample(sample.time);
        }
        let (pc, exact) = (native.registers.get(RIP)?, native.exact);
        let frame = Frame::new(sample.snapshot, native.registers)?;
        let caller = match sample.place(pc) {
            Place::Elsewhere => return None,
            Place::Runtime(linked) => {
                self.builtin(sample, &frame, self.v8.builtins.offset_of(linked)?, exact, out)
            }
            Place::Generated => match self.offset_in_copy(pc) {
                Some(offset) => self.copied_builtin(sample, &frame, offset, exact, out),
                None => self.generated(sample, &frame, pc, exact, out)?,
            },
        };
        Some(caller.map(|caller| native.registers = caller))
    }
}

impl V8Reader {
    pub fn new(v8: Arc<V8>) -> V8Reader {
        let (maps, known, routes, copies) = Default::default();
        V8Reader { v8, maps, maps_since: 0, known, routes, copies }
    }

    fn start_sample(&mut self, time: u64) {
        let Known { functions, code, owners, recent } = &mut self.known;
        functions.start_sample();
        recent.forget_old(time);
        if functions.size + 256 * code.len() + 32 * owners.len() > MAX_SIZE {
            self.known = Known::default();
        }
        if time.abs_diff(self.maps_since) > MAPS_NS || self.maps.len() > 1 << 16 {
            self.maps.clear();
            // A worker's copy goes away with it.
            self.copies.clear();
            self.maps_since = time;
        }
    }

    fn offset_in_copy(&self, address: u64) -> Option<usize> {
        self.copies.iter().find_map(|&start| self.v8.builtins.offset_in_copy(start, address))
    }

    fn builtin_offset(&self, sample: &Sample, address: u64) -> Option<usize> {
        match sample.place(address) {
            Place::Runtime(linked) => self.v8.builtins.offset_of(linked),
            _ => self.offset_in_copy(address),
        }
    }

    /// Steps out of a builtin. It keeps its own address, unless its frame is a script's function's.
    fn builtin(
        &mut self,
        sample: &Sample,
        frame: &Frame,
        offset: usize,
        exact: bool,
        out: &mut Vec<RuntimeFrame>,
    ) -> Result<Registers, Cut> {
        let V8 { builtins, layout } = &*self.v8;
        let route =
            self.routes.entry(offset).or_insert_with(|| Route::find(&builtins.code, offset, Source::Builtin));
        if let Some(caller) = route.as_ref().and_then(|route| caller_by_route(sample, frame, route, exact)) {
            return Ok(caller);
        }
        let caller = frame.caller_by_frame_pointer(layout);
        if frame.marker(layout).is_none() {
            let is_interpreter = builtins.is_interpreter_return(offset);
            if self.interpreted(sample, frame, is_interpreter, out).is_none() && is_interpreter {
                out.push(sample.marker(UNKNOWN));
            }
        }
        caller
    }

    /// No file is mapped at a copy, so its frames get their names here.
    fn copied_builtin(
        &mut self,
        sample: &Sample,
        frame: &Frame,
        offset: usize,
        exact: bool,
        out: &mut Vec<RuntimeFrame>,
    ) -> Result<Registers, Cut> {
        let caller = self.builtin(sample, frame, offset, exact, out);
        if out.is_empty() {
            let name = self.v8.builtins.name_at(offset.saturating_sub(usize::from(!exact)));
            out.push(sample.marker(name.as_deref().unwrap_or("[builtin]")));
        }
        caller
    }

    /// Adds the function of a frame that has bytecode. Only while the interpreter runs it does the frame say where it is.
    fn interpreted(
        &mut self,
        sample: &Sample,
        frame: &Frame,
        is_running: bool,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<()> {
        let layout = &self.v8.layout;
        let (closure, bytecode) =
            (frame.slot(layout.frame_function)?, frame.slot(layout.frame_bytecode).unwrap_or(0));
        let saved = || small_integer(frame.slot(layout.frame_bytecode_offset)?);
        let offset =
            is_running.then(|| self.offset_in_register(sample, frame, bytecode).or_else(saved)).flatten();
        // The offset counts from the tagged pointer to the bytecode's object.
        let offset = offset.and_then(|offset| offset.checked_sub(layout.bytecode_header as i32 - 1));
        let key = FrameKey::Interpreted { closure, bytecode, offset };
        if self.known.recent.recall(key, sample.time, out) {
            return Some(());
        }
        let heap = &mut Heap { layout, memory: sample.memory, maps: &mut self.maps };
        let Known { functions, owners, .. } = &mut self.known;
        let shared = Shared::of_closure(heap, closure);
        if is_running {
            let owner = shared.filter(|shared| shared.has_bytecode(heap, bytecode)).or_else(|| {
                Shared::at(heap, *owners.get(&bytecode)?).filter(|shared| shared.has_bytecode(heap, bytecode))
            })?;
            owners.insert(bytecode, owner.pointer());
            out.push(functions.function(heap, sample, &owner)?.frame_in_bytecode(heap, bytecode, offset));
        } else {
            let shared = shared.filter(|shared| shared.has_bytecode(heap, bytecode))?;
            out.push(functions.function(heap, sample, &shared)?.frame_at(None));
        }
        self.known.recent.remember(key, sample.time, out);
        Some(())
    }

    /// A bytecode's handler saves the offset in the frame only before it makes a call. Until then, a register has it.
    fn offset_in_register(&self, sample: &Sample, frame: &Frame, bytecode: u64) -> Option<i32> {
        const OFFSET: u8 = 9;
        const BYTECODE: u8 = 12;
        const DISPATCH_TABLE: u8 = 15;
        let sampled = sample.snapshot.sampled_registers();
        (sampled.get(RBP)? == frame.fp && sampled.get(BYTECODE)? == bytecode && is_pointer(bytecode))
            .then_some(())?;
        // The handlers are the last of the builtins.
        let first_handler = self.builtin_offset(sample, sample.memory.u64(sampled.get(DISPATCH_TABLE)?)?)?;
        (self.builtin_offset(sample, sampled.get(RIP)?)? >= first_handler).then_some(())?;
        let length = i64::from(small_integer(sample.memory.u64(bytecode + 7)?)?);
        let (offset, first) =
            (i32::try_from(sampled.get(OFFSET)?).ok()?, self.v8.layout.bytecode_header as i64 - 1);
        (first..first + length).contains(&offset.into()).then_some(offset)
    }

    /// Returns `None` if nothing shows that the code is V8's.
    fn generated(
        &mut self,
        sample: &Sample,
        frame: &Frame,
        pc: u64,
        exact: bool,
        out: &mut Vec<RuntimeFrame>,
    ) -> Option<Result<Registers, Cut>> {
        let v8 = self.v8.clone();
        let layout = &v8.layout;
        let closure = frame.slot(layout.frame_function);
        let key =
            closure.filter(|_| !exact).map(|closure| FrameKey::Generated { closure, return_address: pc });
        if key.is_some_and(|key| self.known.recent.recall(key, sample.time, out)) {
            return Some(frame.caller_by_frame_pointer(layout));
        }
        let mut frameless = exact.then(|| caller_of_generated(sample, frame, pc)).flatten();
        let marker = frame.marker(layout);
        let is_webassembly = marker.is_some_and(|marker| layout.markers.webassembly.contains(&marker));
        let address = pc.checked_sub(u64::from(!exact))?;
        let heap = &mut Heap { layout, memory: sample.memory, maps: &mut self.maps };
        let Known { functions, code, .. } = &mut self.known;
        // WebAssembly's code is not in the heap, and neither is a copy of the builtins, so a search there would go far.
        let is_searched = marker.is_none() || exact && !is_webassembly;
        if !code.has(address)
            && let Some(page) = sample.memory.array(pc & !(PAGE - 1))
            && let Some(offset) = v8.builtins.offset_of_page(&page)
        {
            self.copies.push((pc & !(PAGE - 1)).checked_sub(offset as u64)?);
            return Some(self.copied_builtin(sample, frame, offset + (pc % PAGE) as usize, exact, out));
        }
        let found = is_searched.then(|| code.find(heap, address)).flatten();
        let name = match found.map(|code| (code.header.kind, code)) {
            Some((Kind::RegExp, _)) => Some(REGEXP),
            Some((Kind::Wrapper, _)) => Some(WEBASSEMBLY),
            Some((Kind::Interpreter, _)) if frameless.is_some() => Some("[builtin]"),
            Some((Kind::Interpreter, _)) => {
                self.interpreted(sample, frame, !exact, out).map_or(Some(UNKNOWN), |()| None)
            }
            Some((kind, code)) => {
                let mut closure = closure.filter(|_| frameless.is_none());
                let (start, offset) = (code.header.range.start, address - code.header.range.start);
                if exact
                    && kind == Kind::Baseline
                    && offset < 32
                    && sample
                        .memory
                        .array::<32>(start)
                        .is_some_and(|code| is_in_baseline_prologue(&code, offset))
                {
                    frameless = frame.word_at(frame.sp).map(|pc| frame.caller(pc, frame.sp.wrapping_add(8)));
                    closure = frame.registers.get(RDI);
                }
                let named = code.frames(heap, sample, functions, &CodeFrame { address, exact, closure }, out);
                if let Some(key) = named.and(key) {
                    self.known.recent.remember(key, sample.time, out);
                }
                named.map_or(Some(UNKNOWN), |()| None)
            }
            None if is_webassembly => Some(WEBASSEMBLY),
            None if marker == Some(layout.markers.regexp) => Some(REGEXP),
            None if marker.is_some() || closure.is_some_and(is_pointer) => Some(UNKNOWN),
            // Another compiler in the process may have made it, but V8's code calls only its own.
            None => {
                let caller = frameless.or_else(|| frame.caller_by_frame_pointer(layout).ok())?.get(RIP)?;
                (self.known.code.has(caller) || self.builtin_offset(sample, caller).is_some())
                    .then_some(())?;
                Some(UNKNOWN)
            }
        };
        out.extend(name.map(|name| sample.marker(name)));
        Some(frameless.map_or_else(|| frame.caller_by_frame_pointer(layout), Ok))
    }
}

fn caller_by_route(sample: &Sample, frame: &Frame, route: &Route, exact: bool) -> Option<Registers> {
    let (pc, sp) = route.follow(frame).filter(|&(pc, _)| sample.place(pc) != Place::Elsewhere)?;
    // Only the innermost frame can have its return address in a register, and so take no room.
    Some(frame.caller(pc, sp.or(exact.then_some(frame.sp))?))
}

/// Returns the caller of generated code that was sampled in its prologue or its epilogue.
fn caller_of_generated(sample: &Sample, frame: &Frame, pc: u64) -> Option<Registers> {
    const LOOKAHEAD: u64 = 96;
    let code = sample.memory.bytes(pc, LOOKAHEAD).or_else(|| sample.memory.bytes(pc, PAGE - pc % PAGE))?;
    caller_by_route(sample, frame, &Route::find(&code, 0, Source::Generated)?, true)
}

//! The names, scripts and lines of JavaScript functions.
//!
//! The collector gives an address to one object after another, so nothing here is known by its address alone. V8 numbers its
//! scripts, and the functions in each, and those numbers are read again for every use.

use std::sync::{Arc, OnceLock};

use ferf_abi::RuntimeFrame;
use foldhash::HashMap;

use super::heap::{Heap, Object, small_integer};
use super::layout::*;
use super::positions::{Lines, Position, SourcePositions};
use crate::Sample;

/// Each worker thread numbers its scripts from the start, so the pointers are part of a `ScriptKey` too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ScriptKey {
    id: i32,
    name: u64,
    source: u64,
}

struct Script {
    path: String,
    lines: Option<Lines>,
    line_offset: i32,
}

impl Script {
    fn read(heap: &mut Heap, object: &Object, key: ScriptKey) -> Option<Script> {
        const MAX_SOURCE: u32 = 64 << 20;
        // What `eval` runs has `undefined` for a name.
        let is_named = heap.object(key.name, 8)?.instance_type < heap.layout.types.first_nonstring;
        let name = if is_named { heap.string(key.name)? } else { String::new() };
        heap.object(key.source, 8)?;
        let mut lines = Lines::default();
        let counted = heap.characters(key.source, MAX_SOURCE, |part| lines.count(part));
        let line_offset = small_integer(object.word(SCRIPT_LINE_OFFSET))?;
        Some(Script { path: path_of(name), lines: counted.map(|()| lines), line_offset })
    }

    fn line_of(&self, character: u32) -> Option<u32> {
        self.lines.as_ref()?.line_of(character)?.checked_add_signed(self.line_offset)
    }
}

/// An ES module is named by its URL.
fn path_of(name: String) -> String {
    let Some(mut rest) = name.strip_prefix("file://").map(str::as_bytes) else { return name };
    let mut path = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        let digits = rest.get(..2).filter(|_| byte == b'%').and_then(|digits| str::from_utf8(digits).ok());
        match digits
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .filter(|byte| !byte.is_ascii_control())
        {
            Some(escaped) => {
                path.push(escaped);
                rest = &rest[2..];
            }
            None => path.push(byte),
        }
    }
    String::from_utf8_lossy(&path).into_owned()
}

pub(super) struct Function {
    pub number: u32,
    script: Arc<Script>,
    /// They are those of its bytecode, which is the same however often V8 drops it and compiles it again.
    positions: OnceLock<SourcePositions>,
}

impl Function {
    pub fn frame_at(&self, position: Option<Position>) -> RuntimeFrame {
        let line =
            position.and_then(Position::character).and_then(|character| self.script.line_of(character));
        RuntimeFrame { function: self.number, line: line.unwrap_or(0) }
    }

    /// `bytecode` must be this function's.
    pub fn frame_in_bytecode(&self, heap: &mut Heap, bytecode: u64, offset: Option<i32>) -> RuntimeFrame {
        if self.positions.get().is_none()
            && let Some(table) = position_table(heap, bytecode).and_then(|table| heap.byte_array(table))
            && let Some(positions) = SourcePositions::decode(&table).filter(|positions| positions.len() > 0)
        {
            _ = self.positions.set(positions);
        }
        self.frame_at(offset.and_then(|offset| self.positions.get()?.at(offset)))
    }
}

fn position_table(heap: &mut Heap, bytecode: u64) -> Option<u64> {
    let field = heap.layout.unpublished.bytecode_positions;
    Some(heap.typed(bytecode, field + 8, heap.layout.types.bytecode)?.word(field))
}

/// A `Shared` is a `SharedFunctionInfo`: what all closures of one function have in common.
#[derive(Clone, Copy)]
pub(super) struct Shared(Object);

impl Shared {
    pub fn at(heap: &mut Heap, pointer: u64) -> Option<Shared> {
        heap.typed(pointer, SHARED_LITERAL_ID + 4, heap.layout.types.shared).map(Shared)
    }

    pub fn of_closure(heap: &mut Heap, closure: u64) -> Option<Shared> {
        let Layout { function_shared, types, .. } = heap.layout;
        let closure = heap.object(closure, function_shared + 8)?;
        types.functions.contains(&closure.instance_type).then_some(())?;
        Shared::at(heap, closure.word(*function_shared))
    }

    pub fn pointer(&self) -> u64 {
        self.0.pointer
    }

    /// Returns its baseline code if it has some, and otherwise its bytecode.
    pub fn data(&self) -> u64 {
        self.0.word(SHARED_DATA)
    }

    pub fn bytecode(&self, heap: &mut Heap) -> Option<Object> {
        let Layout { types, unpublished, .. } = heap.layout;
        let mut data = heap.object(self.data(), 24)?;
        if data.instance_type == types.code {
            data = heap.object(data.word(unpublished.code_data), 16)?;
        }
        if data.instance_type == types.interpreter_data {
            data = heap.object(data.word(INTERPRETER_DATA_BYTECODE), 16)?;
        }
        (data.instance_type == types.bytecode).then_some(data)
    }

    /// Returns whether a frame with this bytecode is this function's.
    pub fn has_bytecode(&self, heap: &mut Heap, bytecode: u64) -> bool {
        if self.data() == bytecode {
            return true;
        }
        let Some(own) = self.bytecode(heap) else { return false };
        // For a breakpoint, the debugger runs a copy, which has the same table of positions.
        let mut table = |bytecode| {
            position_table(heap, bytecode)
                .filter(|&table| heap.byte_array(table).is_some_and(|table| !table.is_empty()))
        };
        own.pointer == bytecode
            || table(bytecode).is_some_and(|copy| Some(copy) == table(own.pointer))
            || heap.is_same(own.pointer, bytecode)
    }

    /// Returns its name, which is empty if V8 could not infer one either, and the character at which it starts.
    fn name_and_start(&self, heap: &mut Heap) -> Option<(String, Option<u32>)> {
        const HAS_SAVED_CLASS_VARIABLE: i32 = 1 << 10;
        const HAS_FUNCTION_VARIABLE: i32 = 3 << 12;
        const HAS_INFERRED_NAME: i32 = 1 << 14;
        /// The names of more variables than this are in a table of their own.
        const MAX_INLINE_NAMES: usize = 74;
        let count_field = 8 + 8 * heap.layout.scope_info_local_count;
        let scope =
            heap.typed(self.0.word(SHARED_SCOPE_INFO), count_field + 8, heap.layout.types.scope_info)?;
        let flags = small_integer(scope.word(8))?;
        let locals = usize::try_from(small_integer(scope.word(count_field))?).ok()?;
        let names = if locals <= MAX_INLINE_NAMES { locals } else { 1 };
        let skipped = names + locals + usize::from(flags & HAS_SAVED_CLASS_VARIABLE != 0);
        let (mut field, mut name) = (scope.address_of(count_field + 8) + 8 * skipped as u64, String::new());
        for (flag, size) in [(HAS_FUNCTION_VARIABLE, 16), (HAS_INFERRED_NAME, 8)] {
            if flags & flag != 0 {
                let word = heap.memory.u64(field)?;
                // A name that is absent is a number or `undefined`.
                if name.is_empty()
                    && small_integer(word).is_none()
                    && heap.object(word, 8)?.instance_type < heap.layout.types.first_nonstring
                {
                    name = heap.string(word)?;
                }
                field += size;
            }
        }
        let start = small_integer(heap.memory.u64(field)?);
        Some((name, start.map(|start| start.max(0).unsigned_abs())))
    }
}

#[derive(Default)]
pub(super) struct FunctionCache {
    scripts: HashMap<ScriptKey, Arc<Script>>,
    functions: HashMap<(ScriptKey, u32), Arc<Function>>,
    /// It is the script that was read last, and the pointer to it. Most of a stack's frames are of one script.
    last_script: Option<(u64, Object)>,
    /// It is roughly how many bytes this holds.
    pub size: usize,
}

impl FunctionCache {
    pub fn start_sample(&mut self) {
        self.last_script = None;
    }

    /// Returns `None` for a builtin too, since that has no script.
    pub fn function(&mut self, heap: &mut Heap, sample: &Sample, shared: &Shared) -> Option<Arc<Function>> {
        let object = self.script_object(heap, shared.0.word(SHARED_SCRIPT))?;
        let key = ScriptKey {
            id: small_integer(object.word(SCRIPT_ID))?,
            name: object.word(heap.layout.script_name),
            source: object.word(heap.layout.script_source),
        };
        let literal_id = shared.0.u32(SHARED_LITERAL_ID);
        if let Some(known) = self.functions.get(&(key, literal_id)) {
            return Some(known.clone());
        }
        let (mut name, start) = shared.name_and_start(heap)?;
        let script = match self.scripts.get(&key) {
            Some(known) => known.clone(),
            None => {
                let script = Arc::new(Script::read(heap, &object, key)?);
                self.size += 256 + 4 * script.lines.as_ref().map_or(0, Lines::len);
                self.scripts.entry(key).or_insert(script).clone()
            }
        };
        if name.is_empty() {
            let file = script.path.rsplit('/').next().unwrap_or_default();
            name = match start.and_then(|start| script.line_of(start)) {
                _ if file.is_empty() => "(anonymous)".into(),
                Some(line) => format!("(anonymous {file}:{line})"),
                None => format!("(anonymous {file})"),
            };
        }
        let number = sample.function(&name, &script.path);
        let function = Arc::new(Function { number, script, positions: OnceLock::new() });
        self.size += 1024;
        self.functions.insert((key, literal_id), function.clone());
        Some(function)
    }

    fn script_object(&mut self, heap: &mut Heap, pointer: u64) -> Option<Object> {
        if let Some((_, object)) = self.last_script.filter(|&(last, _)| last == pointer) {
            return Some(object);
        }
        let types = &heap.layout.types;
        let mut object = heap.object(pointer, SCRIPT_ID + 8)?;
        // In V8 11, the debugger and coverage put their own object in between.
        if object.instance_type == types.debug_info {
            object = heap.object(object.word(DEBUG_INFO_SCRIPT), SCRIPT_ID + 8)?;
        }
        (object.instance_type == types.script).then_some(())?;
        self.last_script = Some((pointer, object));
        Some(object)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_url_of_a_module_becomes_its_path() {
        assert_eq!(super::path_of("file:///a%20b/%C3%A9%.mjs".into()), "/a b/é%.mjs");
        assert_eq!(super::path_of("/a%20b.js".into()), "/a%20b.js");
    }
}

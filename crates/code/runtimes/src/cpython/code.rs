//! Code objects, which hold a function's name, file and lines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use ferf_abi::RuntimeFrame;
use foldhash::HashMap;

use super::layout::Layout;
use super::lines::Lines;
use crate::{Memory, Sample};

/// These are offsets that all versions share: in any object, in one of variable size, in a `bytes` and in a string.
const TYPE: u64 = 8;
const SIZE: u64 = 16;
const CONTENT: u64 = 32;
const STATE: u64 = 32;

/// A process that makes code without end gets a new cache after so many objects.
const MAX_CACHED: usize = 1 << 17;

pub(super) struct Code {
    pub address: u64,
    /// It is `None` for the frame that the interpreter puts around a call of `__init__`, which tracebacks lack too.
    function: Option<u32>,
    pub instructions: Range<u64>,
    first_line: u32,
    lines: Lines,
}

impl Code {
    /// `offset` is negative in a function that has yet to start.
    pub fn frame_at(&self, offset: i64) -> Option<RuntimeFrame> {
        let line = u32::try_from(offset).map_or(self.first_line, |offset| self.lines.at(offset));
        Some(RuntimeFrame { function: self.function?, line })
    }
}

/// A `Header` is all that a code object says without following a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Header {
    identity: [u64; 2],
    name: u64,
    line_table: u64,
    first_line: u32,
    /// It is a pointer to a `bytes` up to 3.10, and since then the number of instructions.
    bytecode: u64,
}

struct Cached {
    code: Arc<Code>,
    header: Header,
    name: String,
    /// These are the times of the samples at which it was first read, and last compared with the process.
    found: u64,
    checked: u64,
}

pub(super) struct Codes {
    layout: Layout,
    code_type: u64,
    by_address: HashMap<u64, Cached>,
    /// This leads from the start of a code object's instructions to their end and its address.
    by_instructions: BTreeMap<u64, (u64, u64)>,
}

fn word(bytes: &[u8], offset: u64) -> Option<u64> {
    bytes.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
}

/// An allocator overwrites the count of a freed object with a pointer, or with 0.
fn is_alive(object: &[u8]) -> bool {
    word(object, 0).is_some_and(|count| count != 0 && count >> 32 & 0xffff == 0)
}

impl Codes {
    pub fn new(layout: Layout, code_type: u64) -> Codes {
        Codes { layout, code_type, by_address: HashMap::default(), by_instructions: BTreeMap::new() }
    }

    /// Returns the code object at an address. `identity` is what that had at the sample's moment, if it was copied.
    pub fn at(&mut self, sample: &Sample, address: u64, identity: Option<[u64; 2]>) -> Option<Arc<Code>> {
        /// Code that has lived long is seldom replaced, so it is compared after an eighth of its age, and after this at most.
        const LONGEST_TRUST_NS: u64 = 200_000_000;
        let fits = |header: &Header| identity.is_none_or(|identity| identity == header.identity);
        if let Some(cached) = self.by_address.get(&address).filter(|cached| fits(&cached.header)) {
            let trust = (cached.checked.abs_diff(cached.found) / 8).min(LONGEST_TRUST_NS);
            let code = cached.code.clone();
            if sample.time.abs_diff(cached.checked) <= trust {
                return Some(code);
            }
            // A process that has exited has no memory.
            let Some(bytes) = self.read_object(sample.memory, address) else { return Some(code) };
            let is_same = self.header(&bytes).is_some_and(|header| {
                header == cached.header
                    && self.string(sample.memory, header.name).as_ref() == Some(&cached.name)
            });
            if is_same {
                self.by_address.get_mut(&address)?.checked = sample.time;
                return Some(code);
            }
        }
        if let Some(stale) = self.by_address.remove(&address) {
            self.by_instructions.remove(&stale.code.instructions.start);
        }
        let header = self.header(&self.read_object(sample.memory, address)?).filter(fits)?;
        let cached = self.read(sample, address, header)?;
        if self.by_address.len() >= MAX_CACHED {
            *self = Codes::new(self.layout, self.code_type);
        }
        let code = cached.code.clone();
        self.by_instructions.insert(code.instructions.start, (code.instructions.end, address));
        self.by_address.insert(address, cached);
        Some(code)
    }

    /// Returns the known code object into whose instructions a word points, past their first byte.
    pub fn around(&mut self, sample: &Sample, pointer: u64) -> Option<Arc<Code>> {
        let (_, &(end, address)) = self.by_instructions.range(..pointer).next_back()?;
        let known = self
            .by_address
            .get(&address)
            .filter(|_| pointer < end && pointer.is_multiple_of(2))?
            .code
            .clone();
        // If other code has taken its place since, nothing says which of the two was meant.
        self.at(sample, address, None).filter(|code| Arc::ptr_eq(code, &known))
    }

    /// A module's code is freed as soon as it has run, but the names that it had live on in the module.
    pub fn freed_module(&self, sample: &Sample, [file, name]: [u64; 2]) -> Option<RuntimeFrame> {
        let name = self.string(sample.memory, name).filter(|name| name == "<module>")?;
        Some(RuntimeFrame { function: sample.function(&name, &self.string(sample.memory, file)?), line: 0 })
    }

    fn read_object(&self, memory: &dyn Memory, address: u64) -> Option<Vec<u8>> {
        memory.bytes(address, self.layout.line_table + 8)
    }

    fn header(&self, bytes: &[u8]) -> Option<Header> {
        let layout = &self.layout;
        (is_alive(bytes) && word(bytes, TYPE)? == self.code_type).then_some(Header {
            identity: [word(bytes, layout.file())?, word(bytes, layout.file() + 8)?],
            name: word(bytes, layout.name)?,
            line_table: word(bytes, layout.line_table)?,
            first_line: word(bytes, layout.first_line)? as u32,
            bytecode: word(bytes, if layout.has_frame_objects() { layout.bytecode } else { SIZE })?,
        })
    }

    fn read(&self, sample: &Sample, address: u64, header: Header) -> Option<Cached> {
        let (memory, layout) = (sample.memory, &self.layout);
        let (name, file) = (self.string(memory, header.name)?, self.string(memory, header.identity[0])?);
        let size_of = |bytes: u64| memory.u64(bytes.checked_add(SIZE)?);
        let table = memory.bytes(header.line_table.checked_add(CONTENT)?, size_of(header.line_table)?)?;
        let (start, size) = match layout.has_frame_objects() {
            true => (header.bytecode.checked_add(CONTENT)?, size_of(header.bytecode)?),
            false => (address.checked_add(layout.bytecode)?, header.bytecode.checked_mul(2)?),
        };
        // What it points at was its own only if it is still there.
        self.header(&self.read_object(memory, address)?).filter(|later| *later == header)?;
        let code = Code {
            address,
            function: (name != "__init__" || file != "__init__").then(|| sample.function(&name, &file)),
            instructions: start..start.checked_add(size)?,
            first_line: header.first_line,
            lines: Lines::parse(layout.minor, &table, header.first_line),
        };
        Some(Cached { code: Arc::new(code), header, name, found: sample.time, checked: sample.time })
    }

    /// Reads a compact string, whose characters follow its header with one, two or four bytes each.
    fn string(&self, memory: &dyn Memory, address: u64) -> Option<String> {
        const MAX_CHARACTERS: u64 = 4096;
        let header = memory.array::<40>(address).filter(|header| is_alive(header))?;
        let (length, state) =
            (word(&header, SIZE).filter(|&length| length <= MAX_CHARACTERS)?, word(&header, STATE)?);
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 0x20 != 0, state & 0x40 != 0);
        // Other strings have fields for their UTF-8 form, and before 3.12 for their wide one.
        let more = if is_ascii {
            0
        } else if self.layout.minor < 12 {
            24
        } else {
            16
        };
        let start = address
            .checked_add(self.layout.ascii_header + more)
            .filter(|_| is_compact && width.is_power_of_two())?;
        let character = |bytes: &[u8]| {
            let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(memory.bytes(start, length * width)?.chunks(width as usize).map(character).collect())
    }
}

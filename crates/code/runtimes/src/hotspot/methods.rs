//! From a `Method` to its name, its file and its lines.

use std::ops::Range;

use ferf_abi::RuntimeFrame;

use super::bytes::{Fields, Stream, field};
use super::layout::Layout;
use crate::{Memory, Sample};

#[derive(PartialEq, Eq)]
pub(super) struct Method {
    function: u32,
    /// It is the address of its class's `ClassLoaderData`, unless the class has another pool of constants by now.
    pub loader: Option<u64>,
    /// It has the addresses of the bytecodes, and is empty for a native method.
    pub code: Range<u64>,
    /// It has the index of each bytecode that starts a line, with that line, in the order of the indices.
    lines: Vec<(u16, u16)>,
}

impl Method {
    /// Returns its frame at a bytecode's index, or without a line.
    pub fn frame(&self, index: Option<u64>) -> RuntimeFrame {
        let started = index.map_or(0, |index| self.lines.partition_point(|line| u64::from(line.0) <= index));
        RuntimeFrame {
            function: self.function,
            line: self.lines[..started].last().map_or(0, |line| line.1.into()),
        }
    }

    pub fn read(layout: &Layout, sample: &Sample, address: u64) -> Option<Method> {
        let memory = sample.memory;
        let body_address = memory.u64(field(address, layout.method_body))?;
        let body = memory.bytes(body_address, layout.body_bytes.into())?;
        let body = Fields(&body);
        let pool_address = body.u64(layout.body_pool)?;
        let pool = memory.bytes(pool_address, layout.pool_bytes.into())?;
        let pool = Fields(&pool);
        let constant = |index: u16| {
            pool.size(layout.pool_length).filter(|&length| (1..length).contains(&index.into()))?;
            let slot = field(pool_address, layout.pool_bytes).wrapping_add(8 * u64::from(index));
            symbol(layout, memory, memory.u64(slot)?)
        };
        let name = constant(body.u16(layout.body_name)?)?;
        let holder = pool.u64(layout.pool_class)?;
        let class = class_name(layout, memory, holder)?;
        let is_whole = memory.u64(field(holder, layout.class_pool)) == Some(pool_address);
        let loader = memory.u64(field(holder, layout.class_loader)).filter(|_| is_whole);
        // A generated class may name no file, and the JVM's own methods for method handles lack the constant.
        let package = &class[..class.rfind('/').map_or(0, |end| end + 1)];
        let file = constant(pool.u16(layout.pool_source_file)?).map(|file| format!("{package}{file}"));

        let start = field(body_address, layout.body_bytes);
        let code = start..start.checked_add(body.u16(layout.body_code_size)?.into())?;
        let mut lines = Vec::new();
        if i32::from(body.u16(layout.body_flags)?) & layout.has_lines != 0 {
            const MAX_TABLE: u64 = 256 << 10;
            let end = body_address.checked_add(8 * body.size(layout.body_words)?)?;
            let table = memory.bytes(code.end, end.checked_sub(code.end)?.min(MAX_TABLE))?;
            lines = read_lines(Stream { rest: &table, lowest_byte: layout.lowest_byte }).unwrap_or_default();
        }
        let name = format!("{}.{name}", lasting_name(&class).replace('/', "."));
        Some(Method { function: sample.function(&name, &file.unwrap_or_default()), loader, code, lines })
    }
}

pub(super) fn class_name(layout: &Layout, memory: &dyn Memory, class: u64) -> Option<String> {
    symbol(layout, memory, memory.u64(field(class, layout.class_name))?)
}

fn symbol(layout: &Layout, memory: &dyn Memory, address: u64) -> Option<String> {
    let length = u16::from_le_bytes(memory.array(field(address, layout.symbol_length))?);
    let text = memory.bytes(field(address, layout.symbol_text), length.into())?;
    let is_name = !text.is_empty() && !text.iter().any(u8::is_ascii_control);
    is_name.then(|| decode(&text)).flatten()
}

/// Class files have UTF-16's units, each in the form of UTF-8.
pub(super) fn decode(mut text: &[u8]) -> Option<String> {
    let mut units = Vec::new();
    while let Some(&first) = text.split_off_first() {
        let (bits, following) = match first {
            ..0x80 => (first, 0),
            0xc2..0xe0 => (first & 0x1f, 1),
            0xe0..0xf0 => (first & 0x0f, 2),
            _ => return None,
        };
        let add = |unit: u16, &byte: &u8| (byte >> 6 == 2).then_some(unit << 6 | u16::from(byte & 0x3f));
        units.push(text.split_off(..following)?.iter().try_fold(bits.into(), add)?);
    }
    String::from_utf16(&units).ok()
}

/// Leaves out the address in a hidden class's name and the serial number in a lambda's, which differ from run to run.
pub(super) fn lasting_name(class: &str) -> &str {
    let Some((name, address)) = class.rsplit_once("+0x") else { return class };
    if !address.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return class;
    }
    let unnumbered = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).strip_suffix('$');
    unnumbered.filter(|name| name.ends_with("$$Lambda")).unwrap_or(name)
}

/// Each entry has how far the index and the line have moved, in one byte where they fit.
fn read_lines(mut table: Stream) -> Option<Vec<(u16, u16)>> {
    let (mut lines, mut index, mut line) = (Vec::new(), 0u16, 0u16);
    loop {
        let (further, lower) = match table.byte()? {
            0 => break,
            0xff => (table.signed()?, table.signed()?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (index, line) = (index.wrapping_add(further as u16), line.wrapping_add(lower as u16));
        lines.push((index, line));
    }
    lines.sort_by_key(|line| line.0);
    Some(lines)
}

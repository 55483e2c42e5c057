//! One function's record, and the tables that it leads to.

use std::ops::Range;

use crate::values::Values;
use crate::{GoTable, u32_at};

/// These are the offsets of the fields that all known layouts share.
const NAME: usize = 4;
const FRAME_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const UNIT: usize = 32;

/// The record is followed by the offsets of more tables, and then by those of its data. These two are for inlined calls.
const CALL_NUMBERS_TABLE: usize = 2;
const CALLS_DATA: usize = 3;

#[derive(Clone, Copy)]
pub struct Function<'a> {
    table: &'a GoTable,
    /// It has at least the fixed part.
    record: &'a [u8],
    /// It is the link-time address of its first instruction.
    pub entry: u64,
    next_entry: u64,
}

/// A `Position` is a place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<'a> {
    pub file: &'a [u8],
    pub line: u32,
}

/// A `Scope` is one of the functions that an instruction belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope<'a> {
    /// It is `None` for the function that the others were inlined into.
    pub inlined: Option<&'a [u8]>,
    /// It is that of the instruction, or of the call that was inlined.
    pub position: Option<Position<'a>>,
}

struct InlinedCall<'a> {
    name: &'a [u8],
    /// It is the address of an instruction that has the position of the call, in the caller.
    site: u64,
}

impl<'a> Function<'a> {
    pub(crate) fn new(table: &'a GoTable, record: &'a [u8], room: Range<u64>) -> Option<Function<'a>> {
        let function = Function { table, record, entry: room.start, next_entry: room.end };
        (record.len() >= table.layout.function_size).then_some(function)
    }

    fn field(&self, offset: usize) -> u32 {
        u32_at(self.record, offset).unwrap_or(0)
    }

    fn values(&self, field: usize) -> Values<'a> {
        Values::new(self.table.values(self.field(field)), self.entry..self.next_entry, self.table.quantum)
    }

    pub(crate) fn name_offset(&self) -> u32 {
        self.field(NAME)
    }

    pub fn name(&self) -> &'a [u8] {
        self.table.name(self.name_offset()).unwrap_or_default()
    }

    /// Returns the address after its last instruction. A C function that Go's own linker has taken in has no tables, and
    /// reaches up to the next one.
    pub fn end(&self) -> u64 {
        self.values(FRAME_SIZES).last().map_or(self.next_entry, |(range, _)| range.end)
    }

    fn flags(&self) -> u8 {
        self.record[self.table.layout.function_size - 3]
    }

    /// Returns whether Go marks it as the first frame of a stack, with `TOPFRAME`.
    pub fn is_outermost(&self) -> bool {
        self.flags() & 1 != 0
    }

    /// Returns whether it sets the stack pointer in a way that [`Self::frame_size`] does not follow.
    pub fn writes_stack_pointer(&self) -> bool {
        self.flags() & 2 != 0
    }

    /// Returns how far the stack pointer at an instruction is below that at the entry.
    pub fn frame_size(&self, address: u64) -> Option<u32> {
        self.values(FRAME_SIZES).at(address)?.try_into().ok()
    }

    fn position_of(&self, file: i32, line: i32) -> Option<Position<'a>> {
        Some(Position { file: self.table.file(self.field(UNIT), file)?, line: line.try_into().ok()? })
    }

    /// Returns the position of the instruction itself.
    pub fn position(&self, address: u64) -> Option<Position<'a>> {
        self.position_of(self.values(FILES).at(address)?, self.values(LINES).at(address)?)
    }

    /// Returns the position of each run of instructions, in the order of their addresses.
    pub fn lines(self) -> impl Iterator<Item = (Range<u64>, Position<'a>)> {
        let (mut files, mut lines) = (self.values(FILES).peekable(), self.values(LINES).peekable());
        let runs = std::iter::from_fn(move || {
            let ((in_file, file), (in_line, line)) = (files.peek()?.clone(), lines.peek()?.clone());
            let both = in_file.start.max(in_line.start)..in_file.end.min(in_line.end);
            files.next_if(|_| in_file.end == both.end);
            lines.next_if(|_| in_line.end == both.end);
            Some((both, file, line))
        });
        runs.filter_map(move |(range, file, line)| Some((range, self.position_of(file, line)?)))
    }

    /// Returns the number of the innermost inlined call for each instruction. It is -1 for the function's own.
    fn call_numbers(&self) -> Option<Values<'a>> {
        let has_them = self.field(TABLE_COUNT) as usize > CALL_NUMBERS_TABLE;
        has_them.then(|| self.values(self.table.layout.function_size + 4 * CALL_NUMBERS_TABLE))
    }

    fn call_number(&self, address: u64) -> Option<u32> {
        self.call_numbers()?.at(address)?.try_into().ok()
    }

    /// `data` is that of all functions.
    fn call(&self, data: &[u8], number: u32) -> Option<InlinedCall<'a>> {
        let layout = self.table.layout;
        if usize::from(self.record[layout.function_size - 1]) <= CALLS_DATA {
            return None;
        }
        let offsets =
            self.record[layout.function_size..].get((self.field(TABLE_COUNT) as usize).checked_mul(4)?..)?;
        let calls = data.get(u32_at(offsets, 4 * CALLS_DATA)? as usize..)?;
        let call = calls.chunks_exact(layout.call_size).nth(number as usize)?;
        let site = self.entry.checked_add(u32_at(call, layout.call_site)?.into())?;
        // Callers are numbered before their callees, so following the sites comes to an end.
        let is_sound = site < self.next_entry && self.call_number(site) < Some(number);
        Some(InlinedCall { name: self.table.name(u32_at(call, layout.call_name)?)?, site })
            .filter(|_| is_sound)
    }

    /// Returns whether `data` has a sound record of the first inlined call, or `None` if there is no such call.
    pub(crate) fn has_sound_calls_in(&self, data: &[u8]) -> Option<bool> {
        let number = self.call_numbers()?.find_map(|(_, number)| u32::try_from(number).ok())?;
        // A record of zeros would pass for a call of the first name, at the entry.
        Some(
            self.call(data, number)
                .is_some_and(|call| call.site > self.entry || self.table.name(0) != Some(call.name)),
        )
    }

    /// Returns the functions at an instruction, from the innermost outwards. The last is this one.
    pub fn scopes(&self, mut address: u64) -> Vec<Scope<'a>> {
        const DEEPEST: usize = 256;
        let mut scopes = Vec::new();
        while let Some(number) = self.call_number(address) {
            let data = self.table.function_data.as_deref().filter(|_| scopes.len() < DEEPEST);
            let Some(call) = data.and_then(|data| self.call(data, number)) else {
                // The position here is in a function whose name is not known, so it is none of this one's.
                return vec![Scope { inlined: None, position: None }];
            };
            scopes.push(Scope { inlined: Some(call.name), position: self.position(address) });
            address = call.site;
        }
        scopes.push(Scope { inlined: None, position: self.position(address) });
        scopes
    }
}

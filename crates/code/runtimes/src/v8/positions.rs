//! V8's packed tables that lead from code to the source.

use super::heap::Characters;

/// A `Position` is a place in a script, and for optimized code also the inlined call that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position(pub u64);

impl Position {
    /// Returns the number of characters before it. The lowest bit marks a place in V8's own sources.
    pub fn character(self) -> Option<u32> {
        ((self.0 >> 1) as u32 & 0x3fff_ffff).checked_sub(1).filter(|_| self.0 & 1 == 0)
    }

    pub fn inlining(self) -> Option<usize> {
        usize::from((self.0 >> 31) as u16).checked_sub(1)
    }
}

/// Takes a number that has seven bits in each byte, the lowest first.
pub(super) fn unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn signed(bytes: &mut &[u8]) -> Option<i64> {
    unsigned(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// This offset stands for the entry to a function, before its first bytecode.
pub(super) const ENTRY: i32 = -1;

/// `SourcePositions` holds offsets in bytecode or in machine code, each with the position that holds from there on.
#[derive(Default)]
pub(super) struct SourcePositions(Vec<(i32, Position)>);

impl SourcePositions {
    pub fn decode(mut table: &[u8]) -> Option<SourcePositions> {
        let (mut entries, mut offset, mut position) = (Vec::new(), ENTRY, 0u64);
        while !table.is_empty() {
            // The sign only tells an expression from a statement.
            let step = i32::try_from(signed(&mut table)?).ok()?;
            offset = offset.checked_add(if step < 0 { !step } else { step })?;
            position = position.wrapping_add_signed(signed(&mut table)?);
            entries.push((offset, Position(position)));
        }
        Some(SourcePositions(entries))
    }

    pub fn at(&self, offset: i32) -> Option<Position> {
        Some(self.0[self.0.partition_point(|&(start, _)| start <= offset).checked_sub(1)?].1)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// `BytecodeOffsets` holds where the baseline code of each bytecode ends, with that bytecode's offset.
#[derive(Default)]
pub(super) struct BytecodeOffsets(Vec<(u32, i32)>);

impl BytecodeOffsets {
    /// The table has only the length of the prologue and of each bytecode's code, so the bytecode is walked beside it.
    pub fn decode(mut table: &[u8], bytecode: &[u8], sizes: &[u8]) -> Option<BytecodeOffsets> {
        let mut end = u32::try_from(unsigned(&mut table)?).ok()?;
        let (mut entries, mut offset) = (vec![(end, ENTRY)], 0);
        let size = |width: usize, code: u8| sizes.get(width * (sizes.len() / 3) + usize::from(code)).copied();
        while !table.is_empty() {
            end = end.checked_add(u32::try_from(unsigned(&mut table)?).ok()?)?;
            entries.push((end, i32::try_from(offset).ok()?));
            offset += match *bytecode.get(offset..)? {
                // The first two bytecodes are prefixes, which widen the operands of the next.
                [prefix @ 0..2, code, ..] => 1 + usize::from(size(usize::from(prefix) + 1, code)?),
                [code, ..] => usize::from(size(0, code)?),
                [] => return None,
            };
        }
        (offset == bytecode.len()).then_some(BytecodeOffsets(entries))
    }

    pub fn at(&self, code_offset: u32) -> Option<i32> {
        self.0.get(self.0.partition_point(|&(end, _)| end <= code_offset)).map(|&(_, offset)| offset)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// `Lines` holds where a script's lines start. V8 has such a table only once it has needed one.
#[derive(Default)]
pub(super) struct Lines {
    /// The first line is left out.
    starts: Vec<u32>,
    length: u32,
    /// It is the length at which the last carriage return ended.
    after_return: Option<u32>,
}

impl Lines {
    /// Goes on with the next part of the source.
    pub fn count(&mut self, part: Characters) {
        match part {
            Characters::Latin1(bytes) => {
                let start = self.length;
                for index in memchr::memchr2_iter(b'\n', b'\r', bytes) {
                    self.length = start.saturating_add(index as u32);
                    self.add(bytes[index].into());
                }
                self.length = start.saturating_add(bytes.len() as u32);
            }
            Characters::Utf16(pairs) => pairs.iter().for_each(|&pair| self.add(u16::from_le_bytes(pair))),
        }
    }

    fn add(&mut self, unit: u16) {
        if unit == 0x0a && self.after_return == Some(self.length) {
            self.starts.pop();
        }
        self.length = self.length.saturating_add(1);
        if matches!(unit, 0x0a | 0x0d | 0x2028 | 0x2029) {
            self.starts.push(self.length);
            self.after_return = (unit == 0x0d).then_some(self.length);
        }
    }

    /// Returns the line, from 1, that has a character.
    pub fn line_of(&self, character: u32) -> Option<u32> {
        (character <= self.length)
            .then(|| self.starts.partition_point(|&start| start <= character) as u32 + 1)
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `node --print-opt-code` shows this table as a function at character 150, and an inlined one at character 94.
    #[test]
    fn a_position_holds_until_the_next_and_knows_its_inlined_call() {
        let table = SourcePositions::decode(&[0x03, 0xdc, 0x04, 0x4f, 0xa0, 0xfe, 0xff, 0xff, 0x0f]).unwrap();
        let place = |offset| table.at(offset).map(|position| (position.character(), position.inlining()));
        assert_eq!([ENTRY, 38, 39].map(place), [None, Some((Some(150), None)), Some((Some(94), Some(0)))]);
    }

    #[test]
    fn a_prefix_belongs_to_the_bytecode_that_it_widens() {
        let sizes = [1, 1, 2, 1, 1, 3, 1, 1, 5];
        let table = BytecodeOffsets::decode(&[17, 4, 0x80, 1, 2], &[2, 9, 0, 2, 9, 9, 2, 9], &sizes).unwrap();
        assert_eq!(
            [16, 17, 21, 149, 151].map(|offset| table.at(offset)),
            [Some(ENTRY), Some(0), Some(2), Some(6), None]
        );
    }

    #[test]
    fn every_kind_of_line_end_counts_once_even_across_parts() {
        let mut lines = Lines::default();
        lines.count(Characters::Latin1(b"a\nb\r"));
        lines.count(Characters::Utf16(&[0x0a, 0x63, 0x2028, 0x64, 0x0d, 0x65].map(u16::to_le_bytes)));
        let expected = [Some(1), Some(2), Some(2), Some(3), Some(4), Some(5), None];
        assert_eq!([1, 2, 4, 5, 7, 9, 11].map(|character| lines.line_of(character)), expected);
    }
}

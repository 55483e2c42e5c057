//! The tables that give a value, such as a line or a frame's size, for each instruction of a function.

use std::ops::Range;

/// `Values` yields ranges of addresses in order, each with its value. The table has a pair of variable-length numbers for
/// each: the change of the value, and the range's length.
pub(crate) struct Values<'a> {
    bytes: &'a [u8],
    /// It holds the addresses that are still to come.
    rest: Range<u64>,
    /// Lengths count in this unit, which is the size of the smallest instruction.
    quantum: u8,
    value: i32,
    is_first: bool,
}

impl<'a> Values<'a> {
    pub fn new(bytes: &'a [u8], addresses: Range<u64>, quantum: u8) -> Values<'a> {
        Values { bytes, rest: addresses, quantum, value: -1, is_first: true }
    }

    pub fn at(mut self, address: u64) -> Option<i32> {
        self.find(|(range, _)| address < range.end)
            .filter(|(range, _)| range.start <= address)
            .map(|(_, value)| value)
    }

    fn number(&mut self) -> Option<u32> {
        let length = self.bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
        let digits;
        (digits, self.bytes) = self.bytes.split_at(length);
        Some(digits.iter().rev().fold(0, |number, digit| number << 7 | u32::from(digit & 0x7f)))
    }
}

impl Iterator for Values<'_> {
    type Item = (Range<u64>, i32);

    fn next(&mut self) -> Option<Self::Item> {
        // Only the first range can keep the value, so a later zero ends the table.
        let change = self.number().filter(|&change| change != 0 || self.is_first)?;
        let length = u64::from(self.number()?) * u64::from(self.quantum);
        // The lowest bit is the sign.
        self.value = self.value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
        let range = self.rest.start..self.rest.start.saturating_add(length).min(self.rest.end);
        (self.rest.start, self.is_first) = (range.end, false);
        (!range.is_empty()).then_some((range, self.value))
    }
}

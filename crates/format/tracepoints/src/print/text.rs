//! What `%s` is given: strings, and the results of the kernel's helpers.

use ferf_abi::{printable, until_nul};

use super::number::{Radix, digits, hex, list};
use super::pointer::Pointee;
use crate::Kernel;
use crate::c::{Number, Table, Text};
use crate::field::Payload;

impl Text {
    /// Writes at most `max` bytes of it, counted before control characters are spelled out.
    pub(super) fn write(
        &self,
        out: &mut Vec<u8>,
        payload: Payload,
        kernel: &dyn Kernel,
        max: usize,
    ) -> Option<()> {
        let start = out.len();
        let mut string = |bytes: &[u8]| out.extend_from_slice(&printable(&bytes[..max.min(bytes.len())]));
        // The kernel takes a negative count for none.
        let amount = |number: &Number| Some((number.get(payload)? as i32).max(0) as usize);
        match self {
            Text::Literal(text) => out.extend_from_slice(text),
            Text::String(memory) => return memory.get(payload).map(until_nul).map(string),
            Text::Address(address) => match address.get(payload)? {
                0 => out.extend_from_slice(b"(null)"),
                address => match kernel.string(address) {
                    known @ Some(_) => return known.map(string),
                    None => digits(out, address, Radix::Hex, 0),
                },
            },
            Text::Choice(condition, arms) => {
                return arms[usize::from(condition.get(payload)? == 0)].write(out, payload, kernel, max);
            }
            Text::Flags { value, separator, table } => flags(out, value.get(payload)?, separator, table),
            Text::Symbolic(value, table) => {
                let value = value.get(payload)?;
                match table.binary_search_by_key(&value, |&(known, _)| known) {
                    Ok(index) => out.extend_from_slice(&table[index].1),
                    Err(_) => hex(out, value),
                }
            }
            Text::Hex { bytes, len, spaced } => {
                list(
                    out,
                    bytes.get(payload)?.iter().copied().take(amount(len)?),
                    Radix::Hex,
                    2,
                    if *spaced { " " } else { "" },
                );
            }
            Text::Array { elements, count, int } => {
                let elements = elements.get(payload)?.chunks(int.bytes.into()).take(amount(count)?);
                list(out, elements.map_while(|bytes| payload.integer(bytes, *int)), Radix::Decimal, 0, " ");
            }
            Text::Bitmask(memory) => {
                let bytes = memory.get(payload)?;
                Pointee::Bitmap.write(out, bytes, 8 * bytes.len(), payload)?;
            }
            Text::Bytes { bytes, maybe_string } => {
                let bytes = bytes.get(payload)?;
                let is_text = |text: &str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
                if *maybe_string && str::from_utf8(until_nul(bytes)).is_ok_and(is_text) {
                    string(until_nul(bytes));
                    return Some(());
                }
                out.extend_from_slice(b"ARRAY[");
                list(out, bytes.iter().copied(), Radix::Hex, 2, ", ");
                out.push(b']');
            }
        }
        out.truncate(start.saturating_add(max));
        Some(())
    }
}

/// The first entries take their bits first, and bits without a name come last.
fn flags(out: &mut Vec<u8>, mut value: u64, separator: &[u8], table: &Table) {
    let mut gap: &[u8] = b"";
    for (mask, name) in table {
        if value == 0 {
            return;
        }
        if value & mask == *mask {
            value &= !mask;
            out.extend_from_slice(std::mem::replace(&mut gap, separator));
            out.extend_from_slice(name);
        }
    }
    if value != 0 {
        out.extend_from_slice(gap);
        hex(out, value);
    }
}

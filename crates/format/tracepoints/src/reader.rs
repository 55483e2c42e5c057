//! Reading one field of many payloads.

use ferf_abi::until_nul;

use crate::field::{Extent, Payload};
use crate::int::Int;
use crate::{Format, Machine};

/// A `FieldReader` is a field that was looked up once.
#[derive(Clone, Copy, Debug)]
pub struct FieldReader {
    /// This is its place among [`Format::fields`].
    pub index: usize,
    extent: Extent,
    offset: usize,
    int: Int,
    machine: Machine,
}

impl Format {
    pub fn reader(&self, name: &str) -> Option<FieldReader> {
        let (index, field) = self.fields.iter().enumerate().find(|(_, field)| field.name == name)?;
        Some(FieldReader {
            index,
            extent: field.extent,
            offset: field.extent.offset(),
            int: field.int,
            machine: self.machine,
        })
    }
}

impl FieldReader {
    /// Returns the least size of a payload that has the field.
    pub fn end(&self) -> usize {
        match self.extent {
            Extent::Fixed { offset, size } => offset + size,
            other => other.offset(),
        }
    }

    /// A signed field's sign is extended.
    #[inline(always)]
    pub fn number(&self, bytes: &[u8]) -> Option<u64> {
        let (bytes, endian) = (bytes.get(self.offset..)?, self.machine.endian);
        match (self.int.bytes, self.int.signed) {
            (8, _) => Some(endian.u64(*bytes.first_chunk()?)),
            (4, true) => Some(endian.i32(*bytes.first_chunk()?) as u64),
            _ => Payload { bytes, machine: self.machine }.integer(bytes, self.int),
        }
    }

    /// Returns the characters of a fixed or a dynamic array.
    #[inline]
    pub fn text<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        Payload { bytes, machine: self.machine }.at(self.extent).map(until_nul)
    }
}

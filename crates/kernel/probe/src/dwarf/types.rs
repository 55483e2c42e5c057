//! The types of variables.

use gimli::{AttributeValue, DwTag, Operation, Reader};

use super::Entry;
use crate::fetch::{DEEPEST, Member, Shape, Type};

#[derive(Clone, Copy)]
pub(crate) struct DwarfType {
    /// This still has its typedef, which gives it its name.
    written: Entry,
    entry: Entry,
    /// It says how many of an array's dimensions have been indexed.
    indexed: usize,
}

fn is_qualifier(tag: DwTag) -> bool {
    [
        gimli::DW_TAG_const_type,
        gimli::DW_TAG_volatile_type,
        gimli::DW_TAG_restrict_type,
        gimli::DW_TAG_atomic_type,
    ]
    .contains(&tag)
}

impl Entry {
    /// Returns `None` for `void`.
    pub fn of_type(self) -> Option<DwarfType> {
        let first = self.lineage().find_map(|entry| entry.link(gimli::DW_AT_type));
        let chain = std::iter::successors(first, |entry| entry.link(gimli::DW_AT_type)).take(DEEPEST);
        let mut chain = chain.filter(|entry| !entry.tag().is_some_and(is_qualifier)).peekable();
        let written = *chain.peek()?;
        let entry = chain.find(|entry| entry.tag() != Some(gimli::DW_TAG_typedef))?;
        Some(DwarfType { written, entry: entry.link(gimli::DW_AT_signature).unwrap_or(entry), indexed: 0 })
    }

    /// Returns a member's distance from its record's start, in bits.
    fn bit(self) -> Option<u64> {
        let byte = match self.own(gimli::DW_AT_data_member_location) {
            // Any other expression is that of a virtual base, which is found as the program runs.
            Some(AttributeValue::Exprloc(mut code)) => {
                match Operation::parse(&mut code.0, self.part.unit.encoding()).ok()? {
                    Operation::PlusConstant { value } if code.0.is_empty() => value,
                    _ => return None,
                }
            }
            Some(value) => value.udata_value()?,
            None => return Some(self.number(gimli::DW_AT_data_bit_offset).unwrap_or(0)),
        };
        // Before DWARF 5, it is counted from the high end of the unit that holds it.
        let from_top = self
            .own(gimli::DW_AT_bit_offset)
            .and_then(|value| value.udata_value().or(value.sdata_value().map(|bits| bits as u64)));
        let within = from_top.map_or(Some(0), |from_top| {
            let unit = self.number(gimli::DW_AT_byte_size).or_else(|| self.of_type()?.size())?;
            Some(
                unit.wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(self.number(gimli::DW_AT_bit_size)?),
            )
        });
        Some(byte.wrapping_mul(8).wrapping_add(within?))
    }
}

impl DwarfType {
    fn array(self) -> Option<Shape<DwarfType>> {
        let mut dimensions = self.entry.children();
        dimensions.retain(|&(_, tag)| tag == gimli::DW_TAG_subrange_type);
        let count = dimensions.get(self.indexed).and_then(|(range, _)| {
            range
                .number(gimli::DW_AT_count)
                .or_else(|| range.number(gimli::DW_AT_upper_bound)?.checked_add(1))
        });
        let inner = self.indexed + 1 < dimensions.len();
        Some(Shape::Array(
            if inner { DwarfType { indexed: self.indexed + 1, ..self } } else { self.entry.of_type()? },
            count,
        ))
    }

    fn spelled(self, depth: usize) -> String {
        let inner = || {
            self.written
                .of_type()
                .filter(|_| depth > 0)
                .map_or("void".to_owned(), |inner| inner.spelled(depth - 1))
        };
        let name = self.written.name().unwrap_or("");
        match self.written.tag() {
            Some(gimli::DW_TAG_pointer_type) => inner() + "*",
            Some(gimli::DW_TAG_array_type) => inner() + "[]",
            Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => inner() + "&",
            Some(gimli::DW_TAG_subroutine_type) => "(function_type)".to_owned(),
            Some(gimli::DW_TAG_structure_type) => format!("struct {name}"),
            Some(gimli::DW_TAG_union_type) => format!("union {name}"),
            Some(gimli::DW_TAG_enumeration_type) => format!("enum {name}"),
            _ => name.to_owned(),
        }
    }
}

impl Type for DwarfType {
    fn shape(self) -> Shape<DwarfType> {
        let encoding = match self.entry.own(gimli::DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => Some(encoding),
            _ => None,
        };
        let pointer = |implicit| Shape::Pointer { to: self.entry.of_type(), implicit };
        match self.entry.tag() {
            Some(gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type) => match encoding {
                Some(gimli::DW_ATE_float | gimli::DW_ATE_complex_float) => Shape::Other,
                _ => Shape::Number {
                    signed: matches!(encoding, Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)),
                },
            },
            // Only Rust's have names.
            Some(gimli::DW_TAG_pointer_type) => pointer(self.entry.name().is_some()),
            Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => pointer(true),
            Some(gimli::DW_TAG_array_type) => self.array().unwrap_or(Shape::Other),
            Some(gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type) => {
                Shape::Record
            }
            _ => Shape::Other,
        }
    }

    fn size(self) -> Option<u64> {
        self.entry.number(gimli::DW_AT_byte_size).filter(|_| self.indexed == 0)
    }

    fn own_members(self) -> Vec<(&'static str, Member<DwarfType>)> {
        let member = |(child, tag): (Entry, DwTag)| {
            let is_field = tag == gimli::DW_TAG_member && child.own(gimli::DW_AT_declaration).is_none();
            (is_field || tag == gimli::DW_TAG_inheritance).then_some(())?;
            let width = child.number(gimli::DW_AT_bit_size);
            Some((child.name().unwrap_or(""), Member { of: child.of_type()?, bit: child.bit()?, width }))
        };
        self.entry.children().into_iter().filter_map(member).collect()
    }

    fn name(self) -> String {
        self.spelled(DEEPEST)
    }
}

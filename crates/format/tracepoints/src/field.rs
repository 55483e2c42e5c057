//! One `field:` line, and where its bytes lie in a payload.

use crate::Machine;
use crate::int::Int;

/// A `Payload` is a sample's raw bytes.
#[derive(Clone, Copy)]
pub(crate) struct Payload<'a> {
    pub bytes: &'a [u8],
    pub machine: Machine,
}

/// An `Extent` says where some bytes lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Fixed {
        offset: usize,
        size: usize,
    },
    /// It is an array without a size, which takes the rest of the payload.
    Rest {
        offset: usize,
    },
    /// The word at `offset` holds a length, and a distance from `base`.
    Dynamic {
        offset: usize,
        base: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// It is the name after `enum`, if the field is declared as one.
    pub enumeration: Option<Box<str>>,
    pub(crate) is_cpu_mask: bool,
    /// It is in bytes. For a dynamic array, it is that of the word which says where it is.
    pub size: usize,
    pub(crate) extent: Extent,
    /// It is the field's type, or that of its elements.
    pub(crate) int: Int,
    pub(crate) shape: Shape,
    /// It is true if it is declared as plain `char`s, which bytes such as those of a network address are not.
    pub(crate) is_text: bool,
    /// It is true if it, or each of its elements, is as [`Shape::Address`] says.
    pub(crate) has_addresses: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Number,
    /// It is a pointer, or an `unsigned long`, which mostly holds an address or flags.
    Address,
    /// It is an array of characters or bytes.
    String,
    /// It is any other array, or a structure.
    Array,
}

impl Field {
    /// Parses `field:char comm[16]; offset:8; size:16; signed:1;`.
    pub(crate) fn parse(line: &str, machine: Machine) -> Option<Field> {
        let mut parts = line.trim().strip_prefix("field")?.split_once(':')?.1.split(';').map(str::trim);
        let declaration = parts.next()?;
        let number = |key| parts.clone().find_map(|part| part.strip_prefix(key)?.trim().parse::<u16>().ok());
        let (offset, size) = (usize::from(number("offset:")?), usize::from(number("size:")?));
        let (declarator, count) = match declaration.strip_suffix(']') {
            Some(open) => open.split_once('[').map(|(before, count)| (before.trim_end(), Some(count)))?,
            None => (declaration, None),
        };
        let of_type = declarator.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = Some(&declarator[of_type.len()..]).filter(|name| !name.is_empty())?;
        let words: Vec<&str> = of_type.split([' ', '[', ']', '*']).filter(|word| !word.is_empty()).collect();
        let (extent, words) = match words[..] {
            ["__data_loc", ..] => (Extent::Dynamic { offset, base: 0 }, &words[1..]),
            ["__rel_loc", ..] => (Extent::Dynamic { offset, base: offset + size }, &words[1..]),
            _ if size == 0 => (Extent::Rest { offset }, &words[..]),
            _ => (Extent::Fixed { offset, size }, &words[..]),
        };
        let pointer = of_type.contains('*');
        let declared = if pointer { Some(machine.address()) } else { Int::named(words, machine) };
        // Kernels before 2.6.33 do not say.
        let signed = number("signed:").map_or(declared.is_some_and(|int| int.signed), |signed| signed != 0);
        let lone = Int::sized(size).filter(|_| count.is_none() && matches!(extent, Extent::Fixed { .. }));
        let has_addresses = pointer || (words.contains(&"long") && !signed);
        let (int, shape) = match lone {
            Some(int) if has_addresses => (int, Shape::Address),
            Some(int) => (int, Shape::Number),
            None => {
                let counted = count.and_then(|count| Int::sized(size.checked_div(count.parse().ok()?)?));
                let shape =
                    if declared.is_some_and(|int| int.bytes == 1) { Shape::String } else { Shape::Array };
                (counted.or(declared).unwrap_or(Int::BYTE), shape)
            }
        };
        let is_text = shape == Shape::String && words.contains(&"char") && !words.contains(&"unsigned");
        Some(Field {
            name: name.to_owned(),
            enumeration: match words {
                [.., "enum", name] if shape == Shape::Number => Some((*name).into()),
                _ => None,
            },
            is_cpu_mask: words == ["cpumask_t"],
            size,
            extent,
            int: Int { signed, ..int },
            shape,
            is_text,
            has_addresses,
        })
    }

    /// Returns whether every tracepoint starts with it.
    pub fn is_common(&self) -> bool {
        self.name.starts_with("common_")
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self.extent, Extent::Dynamic { .. })
    }

    pub fn is_string(&self) -> bool {
        self.shape == Shape::String
    }
}

impl Extent {
    pub fn offset(self) -> usize {
        let (Extent::Fixed { offset, .. } | Extent::Rest { offset } | Extent::Dynamic { offset, .. }) = self;
        offset
    }
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn at(self, extent: Extent) -> Option<&'a [u8]> {
        match extent {
            Extent::Fixed { offset, size } => self.bytes.get(offset..offset + size),
            Extent::Rest { offset } => self.bytes.get(offset..),
            Extent::Dynamic { offset, base } => {
                let word = self.machine.endian.u32(*self.bytes.get(offset..)?.first_chunk()?) as usize;
                self.bytes.get(base + (word & 0xffff)..)?.get(..word >> 16)
            }
        }
    }

    /// Returns the integer that `bytes` start with.
    #[inline]
    pub fn integer(self, bytes: &[u8], int: Int) -> Option<u64> {
        let endian = self.machine.endian;
        Some(int.fit(match int.bytes {
            1 => (*bytes.first()?).into(),
            2 => endian.u16(*bytes.first_chunk()?).into(),
            4 => endian.u32(*bytes.first_chunk()?).into(),
            _ => endian.u64(*bytes.first_chunk()?),
        }))
    }
}

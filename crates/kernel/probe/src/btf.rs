//! The kernel's own description of its functions and types. The format is that of `include/uapi/linux/btf.h`.

use crate::fetch::{DEEPEST, Member, Shape, Type};

mod kind {
    pub const INT: u32 = 1;
    pub const POINTER: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const FORWARD: u32 = 7;
    pub const TYPEDEF: u32 = 8;
    /// These are `volatile`, `const`, `restrict` and a tag such as `__user`.
    pub const QUALIFIERS: [u32; 4] = [9, 10, 11, 18];
    pub const FUNCTION: u32 = 12;
    pub const PROTOTYPE: u32 = 13;
    pub const VARIABLE: u32 = 14;
    pub const SECTION: u32 = 15;
    pub const FLOAT: u32 = 16;
    pub const TAG: u32 = 17;
    pub const ENUM64: u32 = 19;
}

/// A module's continues the kernel's: its types and its strings are numbered on from there.
#[derive(Clone, Default)]
pub(crate) struct Btf {
    /// It holds each type's bytes, from type 1 on.
    types: Vec<&'static [u8]>,
    strings: Vec<&'static [u8]>,
}

#[derive(Clone, Copy)]
pub(crate) struct BtfType<'a> {
    btf: &'a Btf,
    /// This still has its typedef, which gives it its name.
    written: &'static [u8],
    record: &'static [u8],
}

pub(crate) struct Prototype<'a> {
    pub result: Option<BtfType<'a>>,
    pub parameters: Vec<(&'static str, BtfType<'a>)>,
}

fn word(bytes: &[u8], index: usize) -> u32 {
    bytes.as_chunks().0.get(index).map_or(0, |&bytes| u32::from_ne_bytes(bytes))
}

fn kind_of(record: &[u8]) -> u32 {
    word(record, 1) >> 24 & 0x1f
}

impl Btf {
    /// Adds a file's types. It stops at a kind that is too new for its length to be known.
    pub fn extended(mut self, bytes: &'static [u8]) -> Option<Btf> {
        bytes.starts_with(&0xeb9f_u16.to_ne_bytes()).then_some(())?;
        let section = |index| {
            bytes
                .get(word(bytes, 1) as usize..)?
                .get(word(bytes, index) as usize..)?
                .get(..word(bytes, index + 1) as usize)
        };
        let mut rest = section(2)?;
        self.strings.push(section(4)?);
        loop {
            let count = word(rest, 1) as usize & 0xffff;
            let more = match kind_of(rest) {
                kind::INT | kind::VARIABLE | kind::TAG => 4,
                kind::ARRAY => 12,
                kind::STRUCT | kind::UNION | kind::SECTION | kind::ENUM64 => 12 * count,
                kind::ENUM | kind::PROTOTYPE => 8 * count,
                1..=kind::ENUM64 => 0,
                _ => return Some(self),
            };
            let record;
            (record, rest) = rest.split_at_checked(12 + more)?;
            self.types.push(record);
        }
    }

    fn text(&self, offset: u32) -> &'static str {
        let mut offset = offset as usize;
        let find = |table: &&'static [u8]| {
            table.get(offset..).filter(|rest| !rest.is_empty()).or_else(|| {
                offset -= table.len();
                None
            })
        };
        self.strings
            .iter()
            .find_map(find)
            .and_then(|rest| str::from_utf8(ferf_abi::until_nul(rest)).ok())
            .unwrap_or("")
    }

    fn record(&self, id: u32) -> Option<&'static [u8]> {
        self.types.get((id as usize).checked_sub(1)?).copied()
    }

    /// Returns `None` for `void`.
    fn of(&self, id: u32) -> Option<BtfType<'_>> {
        let chain =
            std::iter::successors(self.record(id), |record| self.record(word(record, 2))).take(DEEPEST);
        let mut chain = chain.filter(|record| !kind::QUALIFIERS.contains(&kind_of(record))).peekable();
        let written = *chain.peek()?;
        Some(BtfType { btf: self, written, record: chain.find(|record| kind_of(record) != kind::TYPEDEF)? })
    }

    fn named(&self, name: &str, kinds: [u32; 2]) -> Option<BtfType<'_>> {
        let is_it = |record: &&&[u8]| kinds.contains(&kind_of(record)) && self.text(word(record, 0)) == name;
        self.types.iter().find(is_it).map(|&record| BtfType { btf: self, written: record, record })
    }

    pub fn record_named(&self, name: &str) -> Option<BtfType<'_>> {
        self.named(name, [kind::STRUCT, kind::UNION])
    }

    /// Returns the names of an enum's values. Those of 32 bits are not extended by their sign.
    pub fn enumerators(&self, name: &str) -> Option<Vec<(&'static str, u64)>> {
        let record = self.named(name, [kind::ENUM, kind::ENUM64])?.record;
        let size = if kind_of(record) == kind::ENUM { 8 } else { 12 };
        let value = |bytes: &[u8]| u64::from(word(bytes, 1)) | u64::from(word(bytes, 2)) << 32;
        Some(record[12..].chunks(size).map(|bytes| (self.text(word(bytes, 0)), value(bytes))).collect())
    }

    pub fn function(&self, name: &str) -> Option<Prototype<'_>> {
        let is_it = |record: &&&[u8]| kind_of(record) == kind::FUNCTION && self.text(word(record, 0)) == name;
        let prototype = self.record(word(self.types.iter().rfind(is_it)?, 2))?;
        let parameter = |bytes: &[u8]| Some((self.text(word(bytes, 0)), self.of(word(bytes, 1))?));
        Some(Prototype {
            result: self.of(word(prototype, 2)),
            parameters: prototype[12..].chunks(8).map_while(parameter).collect(),
        })
    }
}

impl BtfType<'_> {
    fn spelled(self, depth: usize) -> String {
        let inner = |index| {
            self.btf
                .of(word(self.written, index))
                .filter(|_| depth > 0)
                .map_or("void".to_owned(), |inner| inner.spelled(depth - 1))
        };
        let name = self.btf.text(word(self.written, 0));
        match kind_of(self.written) {
            kind::POINTER => inner(2) + "*",
            kind::ARRAY => inner(3) + "[]",
            kind::PROTOTYPE => "(function_type)".to_owned(),
            kind::STRUCT | kind::FORWARD => format!("struct {name}"),
            kind::UNION => format!("union {name}"),
            kind::ENUM | kind::ENUM64 => format!("enum {name}"),
            _ => name.to_owned(),
        }
    }
}

impl Type for BtfType<'_> {
    fn shape(self) -> Shape<Self> {
        let part = |index| word(self.record, index);
        match kind_of(self.record) {
            kind::INT => Shape::Number { signed: part(3) >> 24 & 1 == 1 },
            kind::ENUM | kind::ENUM64 => Shape::Number { signed: part(1) >> 31 == 1 },
            kind::POINTER => Shape::Pointer { to: self.btf.of(part(2)), implicit: false },
            kind::ARRAY => {
                self.btf.of(part(3)).map_or(Shape::Other, |of| Shape::Array(of, Some(part(5).into())))
            }
            kind::STRUCT | kind::UNION | kind::FORWARD => Shape::Record,
            _ => Shape::Other,
        }
    }

    fn size(self) -> Option<u64> {
        match kind_of(self.record) {
            kind::POINTER => Some(8),
            kind::INT | kind::ENUM | kind::ENUM64 | kind::STRUCT | kind::UNION | kind::FLOAT => {
                Some(word(self.record, 2).into())
            }
            _ => None,
        }
    }

    fn own_members(self) -> Vec<(&'static str, Member<Self>)> {
        // With this flag, the top byte of a member's offset is its width as a bitfield.
        let widths = word(self.record, 1) >> 31 == 1;
        let member = |member: &[u8]| {
            let place = u64::from(word(member, 2));
            let (bit, width) = if widths { (place & 0xff_ffff, place >> 24) } else { (place, 0) };
            let (of, width) = (self.btf.of(word(member, 1))?, (width > 0).then_some(width));
            Some((self.btf.text(word(member, 0)), Member { of, bit, width }))
        };
        self.record[12..].chunks(12).filter_map(member).collect()
    }

    fn name(self) -> String {
        self.spelled(DEEPEST)
    }
}

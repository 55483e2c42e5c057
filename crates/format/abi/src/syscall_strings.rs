//! Copies of what a syscall's arguments point at: what to copy, and the samples that bring it.

use crate::{Cursor, Endian};

/// This is the name of the `bpf-output` event whose samples are [`Piece`]s.
pub const EVENT: &str = "ferf-arguments";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Length {
    Max,
    /// The bytes come from the argument with this index.
    Argument(u8),
    /// The bytes come from the `int` that the argument with this index points at.
    Behind(u8),
    /// The value is what the call returned.
    Result,
    /// The argument points at a pointer to the bytes, which an `int` with their length follows.
    Beside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum What {
    /// It includes its NUL.
    String,
    /// There is a piece for each string of an array, and an empty one for the null pointer that ends it.
    Strings,
    Bytes {
        length: Length,
        max: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PointerCopy {
    pub argument: u8,
    pub what: What,
    /// The call fills it in, so it is copied once that has succeeded.
    pub filled: bool,
}

impl PointerCopy {
    /// This is the most bytes of one piece: more than any path that the kernel takes, with its NUL.
    pub const MAX: u32 = 4104;
    /// This is the most strings of an array.
    pub const ITEMS: u8 = 64;
}

/// A `Piece` is one copy. It comes just before the sample of its syscall's entry or exit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// It is the argument's value.
    pub address: u64,
    pub argument: u8,
    /// This is its place in an array.
    pub item: u8,
    pub at_exit: bool,
    /// It was copied for a 32-bit program on a 64-bit kernel, by that program's numbers.
    pub narrow: bool,
    pub bytes: &'a [u8],
}

impl Piece<'_> {
    /// These say where the fields lie in a payload. The address is first.
    pub const LENGTH: i16 = 8;
    pub const ARGUMENT: i16 = 12;
    pub const ITEM: i16 = 13;
    pub const AT_EXIT: i16 = 14;
    pub const NARROW: i16 = 15;
    pub const BYTES: i16 = 16;

    pub fn parse(payload: &[u8], endian: Endian) -> Option<Piece<'_>> {
        let mut c = Cursor::new(payload, endian);
        let (address, length) = (c.u64().ok()?, c.u32().ok()?);
        let &[argument, item, at_exit, narrow] = c.bytes(4).ok()? else { return None };
        Some(Piece {
            address,
            argument,
            item,
            at_exit: at_exit != 0,
            narrow: narrow != 0,
            bytes: c.bytes(length.into()).ok()?,
        })
    }
}

//! Fields, strings and compressed numbers in what has been read from the JVM.

/// An `Offset` is a field's place in a structure, or a structure's size.
pub(super) type Offset = u16;

/// Returns the address of a field.
pub(super) fn field(address: u64, offset: Offset) -> u64 {
    address.wrapping_add(offset.into())
}

/// `Fields` are the bytes of a structure.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    fn array<const N: usize>(self, offset: Offset) -> Option<[u8; N]> {
        self.0.get(offset.into()..)?.first_chunk().copied()
    }

    pub fn u8(self, offset: Offset) -> Option<u8> {
        self.array(offset).map(u8::from_le_bytes)
    }

    pub fn u16(self, offset: Offset) -> Option<u16> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub fn i32(self, offset: Offset) -> Option<i32> {
        self.array(offset).map(i32::from_le_bytes)
    }

    /// Reads an `int` that is not negative.
    pub fn size(self, offset: Offset) -> Option<u64> {
        self.i32(offset)?.try_into().ok()
    }

    pub fn u64(self, offset: Offset) -> Option<u64> {
        self.array(offset).map(u64::from_le_bytes)
    }
}

/// A `Stream` has numbers of one to five bytes. A high byte says that another follows, which counts 64 times as much.
pub(super) struct Stream<'a> {
    pub rest: &'a [u8],
    /// It is the lowest byte that numbers use. Java 21 has 1 here, so that a zero can end a stream.
    pub lowest_byte: u8,
}

impl Stream<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for position in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.lowest_byte)?) << (6 * position));
            if byte < 192 {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|number| (number >> 1) as i32 ^ -((number & 1) as i32))
    }
}

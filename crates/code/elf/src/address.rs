//! The two kinds of address in an object, and the segments that lead from one to the other.

/// A `FileOffset` is a place in an object, as perf shows it: the offset in a file, or the address itself in the kernel
/// and in memory that has no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// A `LinkAddress` is an address as the symbol table has it: where the linker put the code, before any relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkAddress(pub u64);

/// `len` bytes from `offset` in the object were linked at `address`.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub offset: u64,
    pub len: u64,
    pub address: u64,
}

impl Segment {
    /// Returns a segment that moves every address by the same amount.
    pub fn shifted(from: u64, to: u64) -> Segment {
        Segment { offset: 0, len: u64::MAX, address: to.wrapping_sub(from) }
    }

    #[inline]
    pub fn link(segments: &[Segment], offset: FileOffset) -> Option<LinkAddress> {
        let segment = segments.iter().find(|segment| offset.0.wrapping_sub(segment.offset) < segment.len)?;
        Some(LinkAddress(segment.address.wrapping_add(offset.0.wrapping_sub(segment.offset))))
    }

    pub fn unlink(segments: &[Segment], LinkAddress(address): LinkAddress) -> Option<FileOffset> {
        let segment = segments.iter().find(|segment| address.wrapping_sub(segment.address) < segment.len)?;
        Some(FileOffset(segment.offset.wrapping_add(address.wrapping_sub(segment.address))))
    }
}

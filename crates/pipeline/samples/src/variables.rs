//! The global variable that an address of user space is in.
//!
//! A file offset cannot say that. The end of `.bss` is anonymous memory, and a segment that is larger in memory than in
//! the file overlaps the offsets of the next. So the address goes to the symbol table by the object's load bias.

use std::borrow::Cow;

use ferf_process::Thread;
use ferf_symbols::{LinkAddress, Segment, Source};

use crate::{ObjectId, Resolver};

/// A `Global` is a place in the memory of a program or a library.
pub struct Global<'a> {
    pub object: ObjectId,
    pub address: LinkAddress,
    /// The name comes with the distance from the variable's start. A stripped file has none.
    pub variable: Option<(Cow<'a, [u8]>, u64)>,
}

impl<'a> Resolver<'a> {
    /// Returns `None` for the heap, a stack or a file of data. The recording must have the mappings of data.
    pub fn global(&self, thread: &Thread, address: u64) -> Option<Global<'a>> {
        /// Changes of protection can split `.bss` into several mappings.
        const MAX_MAPPINGS: usize = 8;
        let at = |address| self.processes.find(thread.maps, address);
        let mapping = std::iter::successors(at(address), |mapping| at(mapping.start.checked_sub(1)?))
            .take(MAX_MAPPINGS)
            .find(|mapping| self.object(ObjectId(mapping.object)).source == Source::File)
            .filter(|mapping| mapping.shared == 0)?;
        let (id, object) = (ObjectId(mapping.object), self.object(ObjectId(mapping.object)));
        let segments = self.symbolizer.segments(object);
        let first = segments.first()?;
        // Segments can share a page of the file, so the right bias is the one that also finds the first segment.
        let finds_first = |bias: &u64| {
            let start = bias.wrapping_add(first.address);
            at(start).is_some_and(|found| {
                self.object(ObjectId(found.object)).path == object.path
                    && (start - found.start).wrapping_add(found.offset) == first.offset
            })
        };
        let shift = mapping.start.wrapping_sub(mapping.offset);
        let bias_of = |segment: &Segment| shift.wrapping_add(segment.offset).wrapping_sub(segment.address);
        let address = LinkAddress(address.wrapping_sub(segments.iter().map(bias_of).find(finds_first)?));
        Segment::unlink(segments, address)?;
        let variable = (self.symbolizer.variable(object, address))
            .map(|(symbol, distance)| (self.symbol_name(id, symbol), distance));
        Some(Global { object: id, address, variable })
    }
}

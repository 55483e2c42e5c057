//! What the compilers note about a method's machine code: which methods and bytecodes each call and safepoint is in.

use std::sync::OnceLock;

use ferf_abi::RuntimeFrame;

use super::bytes::{Fields, Stream};
use super::layout::Layout;
use super::method_cache::Methods;
use crate::{Memory, Sample};

/// A `Descriptor` is a `PcDesc`.
pub(super) struct Descriptor {
    /// It is the distance from the code's start. For a call, it is that of the return address.
    offset: u32,
    /// It is the place of the innermost scope, which leads to those around it.
    scope: u32,
    frames: OnceLock<Box<[RuntimeFrame]>>,
}

pub(super) struct Scopes {
    /// It has the addresses of the methods that scopes refer to by number, and then the scopes.
    data: Vec<u8>,
    scopes_start: usize,
    descriptors: Vec<Descriptor>,
}

impl Scopes {
    /// `header` is the `nmethod` at `address`.
    pub fn read(layout: &Layout, memory: &dyn Memory, address: u64, header: Fields) -> Option<Scopes> {
        let start = header.size(layout.nmethod_metadata)?;
        let place = |offset: u64| usize::try_from(offset.checked_sub(start)?).ok();
        let scopes_start = place(header.u64(layout.nmethod_scopes)?.wrapping_sub(address))?;
        let scopes_end = place(header.size(layout.nmethod_descriptors)?)?;
        let length = place(header.size(layout.nmethod_dependencies)?)?;
        let mut data = memory.bytes(address.wrapping_add(start), length as u64)?;
        let descriptor = |bytes| {
            let number = |offset| u32::try_from(Fields(bytes).i32(offset)?).ok();
            let scope = number(layout.descriptor_scope).filter(|&scope| scope != 0)?;
            Some(Descriptor { offset: number(layout.descriptor_pc)?, scope, frames: OnceLock::new() })
        };
        let table = data.get(scopes_end..)?.chunks_exact(usize::from(layout.descriptor_bytes).max(8));
        let descriptors = table.filter_map(descriptor).collect();
        data.truncate(scopes_end);
        data.shrink_to_fit();
        Some(Scopes { data, scopes_start, descriptors })
    }

    pub fn bytes_held(&self) -> usize {
        self.data.len() + self.descriptors.len() * size_of::<Descriptor>()
    }

    /// Returns the first descriptor at an offset in the code or after it.
    pub fn next_from(&self, offset: u64) -> Option<&Descriptor> {
        self.descriptors.get(self.descriptors.partition_point(|known| u64::from(known.offset) < offset))
    }

    pub fn last_before(&self, offset: u64) -> Option<&Descriptor> {
        self.descriptors[..self.descriptors.partition_point(|known| u64::from(known.offset) < offset)].last()
    }

    pub fn describes(&self, offset: u64) -> bool {
        self.next_from(offset).is_some_and(|known| u64::from(known.offset) == offset)
    }

    /// Returns a descriptor's frames, from the innermost outwards.
    pub fn frames<'a>(
        &self,
        layout: &Layout,
        sample: &Sample,
        methods: &mut Methods,
        descriptor: &'a Descriptor,
    ) -> Option<&'a [RuntimeFrame]> {
        const MAX_INLINED: usize = 256;
        if let Some(frames) = descriptor.frames.get() {
            return Some(frames);
        }
        let (addresses, scopes) = self.data.split_at_checked(self.scopes_start)?;
        let (mut frames, mut scope) = (Vec::new(), descriptor.scope);
        while scope != 0 {
            let mut stream = Stream { rest: scopes.get(scope as usize..)?, lowest_byte: layout.lowest_byte };
            scope = stream.unsigned().filter(|_| frames.len() < MAX_INLINED)?;
            // Methods count from 1. So do bytecodes, where 0 is the entry to a method.
            let address = addresses.as_chunks().0.get((stream.unsigned()? as usize).checked_sub(1)?)?;
            let index = u64::from(stream.unsigned()?.saturating_sub(1));
            let method = methods.get(layout, sample, u64::from_le_bytes(*address))?;
            if index > method.code.end - method.code.start {
                return None;
            }
            frames.push(method.frame(Some(index)));
        }
        Some(descriptor.frames.get_or_init(|| frames.into()))
    }
}

//! From an address to its blob, which is a compiled method, a stub or the interpreter.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use ferf_abi::RuntimeFrame;

use super::bytes::{Fields, field};
use super::epoch::Epoch;
use super::layout::Layout;
use super::scopes::Scopes;
use crate::memory::Pages;
use crate::{Memory, Sample};

/// A `Header` has what tells a blob from any that later takes its place.
#[derive(PartialEq, Eq)]
pub(super) struct Header {
    name: u64,
    size: u64,
    /// It is the number of the compilation, if the blob is a method.
    id: Option<i32>,
    pub code: Range<u64>,
    /// It includes the return address, and is 0 where the frame has no fixed size.
    pub frame_bytes: u64,
    /// It is the address from which on the frame has that size.
    pub frame_complete: Option<u64>,
}

pub(super) struct Blob {
    pub header: Header,
    pub kind: Kind,
}

pub(super) enum Kind {
    Interpreter,
    Compiled(Compiled),
    Stub(String),
}

/// A `Compiled` is an `nmethod`: the code of a Java method, or that which calls a native one.
pub(super) struct Compiled {
    pub method: u64,
    /// It is the index of the bytecode that the code starts with, which is a loop's if it replaces a running frame.
    pub first_bytecode: u64,
    /// It is the method's frame there, once that has been read.
    pub entry_frame: OnceLock<RuntimeFrame>,
    /// A frame that has been deoptimized gets one of these as its return address.
    pub deopt_handlers: [u64; 2],
    /// It is the place in such a frame of the address that it had before.
    pub original_pc: u64,
    /// From this address on, its code only passes calls and exceptions on.
    pub stubs_start: u64,
    /// A native method has none.
    pub scopes: Option<Scopes>,
}

impl Compiled {
    /// Returns whether a call to Java or into the JVM returns to this offset in the code.
    pub fn describes(&self, offset: u64) -> bool {
        self.scopes.as_ref().is_some_and(|scopes| scopes.describes(offset))
    }
}

struct Heap {
    memory: Range<u64>,
    /// The map has a byte for each segment, which says how far to go back towards the start of its block.
    segment_map: u64,
    segment_shift: u32,
}

impl Heap {
    fn read(layout: &Layout, memory: &dyn Memory, address: u64) -> Option<Heap> {
        let word = |space, bound| memory.u64(field(field(address, space), bound));
        Some(Heap {
            memory: word(layout.heap_memory, layout.space_start)?
                ..word(layout.heap_memory, layout.space_end)?,
            segment_map: word(layout.heap_segment_map, layout.space_start)?,
            segment_shift: memory
                .u32(field(address, layout.heap_segment_shift))
                .filter(|&shift| shift < 32)?,
        })
    }

    fn block_of(&self, memory: &dyn Memory, address: u64) -> Option<u64> {
        const FREE: u8 = 0xff;
        const WINDOW: u64 = 1024;
        const MAX_WINDOWS: usize = 256;
        let mut segment = (address - self.memory.start) >> self.segment_shift;
        for _ in 0..MAX_WINDOWS {
            let first = segment.saturating_sub(WINDOW);
            let map = memory.bytes(self.segment_map.wrapping_add(first), segment - first + 1)?;
            while segment >= first {
                match map[(segment - first) as usize] {
                    0 => return Some(self.memory.start + (segment << self.segment_shift)),
                    FREE => return None,
                    back => segment = segment.checked_sub(back.into())?,
                }
            }
        }
        None
    }
}

struct Known {
    blob: Arc<Blob>,
    /// It is [`Epoch::since`] as of its first reading. An earlier sample may have been in other code at its address.
    since: Option<Instant>,
    /// It says when its header was last read.
    checked: Instant,
}

impl Known {
    fn blob_for(&self, sample: &Sample) -> Option<Arc<Blob>> {
        (self.since <= Some(sample.taken)).then(|| self.blob.clone())
    }
}

pub(super) struct CodeCache {
    heaps: Vec<Heap>,
    /// The key is the address of a blob's block.
    known: BTreeMap<u64, Known>,
    /// It counts what has been read since `known` was last emptied.
    bytes_held: usize,
}

impl CodeCache {
    const MAX_BYTES_HELD: usize = 64 << 20;

    pub fn new(layout: &Layout, memory: &dyn Memory) -> Option<CodeCache> {
        let array = memory.u64(layout.code_heaps)?;
        let length =
            memory.u32(field(array, layout.array_length)).filter(|length| (1..=8).contains(length))?;
        let data = memory.u64(field(array, layout.array_data))?;
        let heap = |index| Heap::read(layout, memory, memory.u64(data.wrapping_add(8 * u64::from(index)))?);
        Some(CodeCache {
            heaps: (0..length).map(heap).collect::<Option<_>>()?,
            known: BTreeMap::new(),
            bytes_held: 0,
        })
    }

    pub fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.memory.contains(&address))
    }

    /// Returns the blob that was at an address at the sample's moment, unless that is in doubt.
    pub fn find(
        &mut self,
        layout: &Layout,
        sample: &Sample,
        epoch: &mut Epoch,
        address: u64,
    ) -> Option<Arc<Blob>> {
        let memory = sample.memory;
        let heap = self.heaps.iter().find(|heap| heap.memory.contains(&address))?;
        if let Some((&block, known)) = self.known.range_mut(..=address).next_back()
            && known.blob.header.code.contains(&address)
        {
            if sample.taken < known.checked + super::TRUSTED {
                return known.blob_for(sample);
            }
            let now = Instant::now();
            // Once the process has exited, nothing says whether a method's code was replaced before the sample.
            let Some(bytes) = header_bytes(layout, memory, block) else {
                return known.blob_for(sample).filter(|blob| !matches!(blob.kind, Kind::Compiled(_)));
            };
            if parse_header(layout, &bytes).as_ref() == Some(&known.blob.header) {
                known.checked = now;
                return known.blob_for(sample);
            }
            self.known.remove(&block);
        }
        let (checked, block) = (Instant::now(), heap.block_of(memory, address)?);
        let blob = Arc::new(read_blob(layout, memory, block, address)?);
        epoch.observe(memory)?;
        let since = epoch.since.filter(|_| !matches!(blob.kind, Kind::Interpreter));
        let known = Known { blob, since, checked };
        let found = known.blob_for(sample);
        self.keep(block, known);
        found
    }

    fn keep(&mut self, block: u64, known: Known) {
        if self.bytes_held > Self::MAX_BYTES_HELD {
            (self.known, self.bytes_held) = Default::default();
        }
        while let Some((&freed, _)) = self.known.range(block..known.blob.header.code.end).next() {
            self.known.remove(&freed);
        }
        self.bytes_held += size_of::<Blob>();
        if let Kind::Compiled(Compiled { scopes: Some(scopes), .. }) = &known.blob.kind {
            self.bytes_held += scopes.bytes_held();
        }
        self.known.insert(block, known);
    }
}

/// Reads as much as the header of a method would take, after that of its block.
fn header_bytes(layout: &Layout, memory: &dyn Memory, block: u64) -> Option<Vec<u8>> {
    memory.bytes(block, u64::from(layout.block_bytes) + u64::from(layout.nmethod_bytes))
}

fn parse_header(layout: &Layout, bytes: &[u8]) -> Option<Header> {
    Fields(bytes).u8(layout.block_used).filter(|&used| used == 1)?;
    let blob = Fields(bytes.get(layout.block_bytes.into()..)?);
    let code = blob.u64(layout.blob_code_start)?..blob.u64(layout.blob_code_end)?;
    let is_method = blob.size(layout.blob_header_size)? == u64::from(layout.nmethod_bytes);
    Some(Header {
        name: blob.u64(layout.blob_name)?,
        size: blob.size(layout.blob_size)?,
        id: blob.i32(layout.nmethod_id).filter(|_| is_method),
        frame_bytes: 8 * blob.size(layout.blob_frame_words).unwrap_or(0),
        frame_complete: blob.size(layout.blob_frame_complete).map(|offset| code.start.wrapping_add(offset)),
        code,
    })
}

/// Returns the blob in a block, if its code has the address `wanted`.
fn read_blob(layout: &Layout, memory: &dyn Memory, block: u64, wanted: u64) -> Option<Blob> {
    let (bytes, address) = (header_bytes(layout, memory, block)?, field(block, layout.block_bytes));
    let header = parse_header(layout, &bytes)?;
    let is_inside = block < header.code.start && header.code.end <= address.checked_add(header.size)?;
    if !is_inside || !header.code.contains(&wanted) {
        return None;
    }
    let (name, fields) =
        (Pages::new(memory).string(header.name)?, Fields(bytes.get(layout.block_bytes.into()..)?));
    let kind = match name.as_str() {
        "" => return None,
        "Interpreter" => Kind::Interpreter,
        "nmethod" | "native nmethod" => Kind::Compiled(Compiled {
            method: fields.u64(layout.nmethod_method).filter(|_| header.id.is_some())?,
            first_bytecode: fields.size(layout.nmethod_entry_bci).unwrap_or(0),
            entry_frame: OnceLock::new(),
            deopt_handlers: [
                fields.u64(layout.nmethod_deopt_handler)?,
                fields.u64(layout.nmethod_handle_deopt_handler)?,
            ],
            original_pc: fields.size(layout.nmethod_original_pc).unwrap_or(0),
            stubs_start: address.wrapping_add(fields.size(layout.nmethod_stubs)?),
            scopes: if name == "nmethod" {
                Some(Scopes::read(layout, memory, address, fields)?)
            } else {
                None
            },
        }),
        _ => Kind::Stub(name),
    };
    Some(Blob { header, kind })
}

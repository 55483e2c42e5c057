//! Objects in V8's heap, which the collector may have moved or freed since a pointer to them was seen.

use foldhash::HashMap;

use super::layout::{ARRAY_DATA, ARRAY_LENGTH, Layout, MAP_INSTANCE_TYPE};
use crate::Memory;

/// No object has a field that is wanted beyond this many bytes.
const MAX_HEADER: usize = 80;

/// Returns whether a word can be a strong pointer to an object.
pub(super) fn is_pointer(word: u64) -> bool {
    word & 7 == 1 && (1 << 16..1 << 56).contains(&word)
}

/// Returns the small integer that a word is, if it is one.
pub(super) fn small_integer(word: u64) -> Option<i32> {
    (word as u32 == 0).then_some((word >> 32) as i32)
}

/// An `Object` is the first bytes of an object.
#[derive(Clone, Copy)]
pub(super) struct Object {
    /// It is the tagged pointer to where the object is now.
    pub pointer: u64,
    pub instance_type: u16,
    bytes: [u8; MAX_HEADER],
}

impl Object {
    pub fn word(&self, offset: usize) -> u64 {
        self.bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u64::from_le_bytes(word))
    }

    pub fn u32(&self, offset: usize) -> u32 {
        self.bytes.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u32::from_le_bytes(word))
    }

    pub fn address_of(&self, offset: usize) -> u64 {
        self.pointer - 1 + offset as u64
    }
}

/// `MapTypes` holds the instance types of the maps that were met, which saves two reads for each object.
pub(super) type MapTypes = HashMap<u64, u16>;

pub(super) struct Heap<'a> {
    pub layout: &'a Layout,
    pub memory: &'a dyn Memory,
    pub maps: &'a mut MapTypes,
}

impl Heap<'_> {
    /// Returns the type of the objects that have this map, if it is a map.
    pub fn type_of_map(&mut self, map: u64) -> Option<u16> {
        if let Some(&known) = self.maps.get(&map) {
            return Some(known);
        }
        let read = |map: u64| {
            let bytes: [u8; 16] = self.memory.array(Some(map).filter(|&map| is_pointer(map))? - 1)?;
            let instance_type = u16::from_le_bytes([bytes[MAP_INSTANCE_TYPE], bytes[MAP_INSTANCE_TYPE + 1]]);
            Some((u64::from_le_bytes(*bytes.first_chunk()?), instance_type))
        };
        let (meta_map, instance_type) = read(map)?;
        read(meta_map).filter(|&(_, meta_type)| meta_type == self.layout.types.map)?;
        self.maps.insert(map, instance_type);
        Some(instance_type)
    }

    /// Reads the first `size` bytes of an object.
    pub fn object(&mut self, mut pointer: u64, size: usize) -> Option<Object> {
        // A young object is moved twice before it is old.
        for _ in 0..3 {
            let mut object = Object { pointer, instance_type: 0, bytes: [0; MAX_HEADER] };
            is_pointer(pointer).then_some(())?;
            self.memory.read(pointer - 1, object.bytes.get_mut(..size)?)?;
            let map = object.word(0);
            if map & 7 != 0 {
                return Some(Object { instance_type: self.type_of_map(map)?, ..object });
            }
            // The collector has made a whole copy, and left its untagged address in place of the map.
            pointer = map + 1;
        }
        None
    }

    pub fn typed(&mut self, pointer: u64, size: usize, instance_type: u16) -> Option<Object> {
        self.object(pointer, size).filter(|object| object.instance_type == instance_type)
    }

    /// Returns whether two pointers lead to one object, though one may be from before it was moved.
    pub fn is_same(&mut self, one: u64, other: u64) -> bool {
        let mut now = |pointer| self.object(pointer, 8).map(|object| object.pointer);
        one == other || now(one).is_some_and(|one| Some(one) == now(other))
    }

    fn elements(&mut self, pointer: u64, types: &[u16], size: u64) -> Option<Vec<u8>> {
        let array = self.object(pointer, ARRAY_DATA).filter(|array| types.contains(&array.instance_type))?;
        let length = u64::try_from(small_integer(array.word(ARRAY_LENGTH))?).ok()?;
        self.memory.bytes(array.address_of(ARRAY_DATA), length * size)
    }

    pub fn byte_array(&mut self, pointer: u64) -> Option<Vec<u8>> {
        self.elements(pointer, &self.layout.types.byte_arrays, 1)
    }

    pub fn array(&mut self, pointer: u64) -> Option<Vec<u64>> {
        let bytes = self.elements(pointer, &self.layout.types.arrays, 8)?;
        Some(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    pub fn element(&mut self, array: u64, index: usize) -> Option<u64> {
        let offset = ARRAY_DATA + 8 * index;
        let array = self.object(array, offset + 8)?;
        self.layout.types.arrays.contains(&array.instance_type).then(|| array.word(offset))
    }

    /// Returns a name, or the start of one that is very long.
    pub fn string(&mut self, pointer: u64) -> Option<String> {
        const MAX_LENGTH: u32 = 1024;
        let mut units = Vec::new();
        self.characters(pointer, MAX_LENGTH, |part| match part {
            Characters::Latin1(bytes) => units.extend(bytes.iter().map(|&byte| u16::from(byte))),
            Characters::Utf16(pairs) => units.extend(pairs.iter().map(|&pair| u16::from_le_bytes(pair))),
        })?;
        // A control character would break the lines of any output.
        Some(String::from_utf16_lossy(&units).replace(char::is_control, " "))
    }

    /// Gives `take` the first `max` characters of a string, in parts.
    pub fn characters(&mut self, pointer: u64, max: u32, mut take: impl FnMut(Characters)) -> Option<()> {
        const SEQUENTIAL: u16 = 0;
        const CONS: u16 = 1;
        const EXTERNAL: u16 = 2;
        const SLICED: u16 = 3;
        const THIN: u16 = 5;
        const ONE_BYTE: u16 = 8;
        /// Only the embedder's code knows where the characters of such an external string are.
        const UNCACHED: u16 = 16;
        const MAX_PARTS: usize = 256;
        const CHUNK: u64 = 64 << 10;
        let mut pending = vec![(pointer, 0, u64::from(max))];
        for _ in 0..MAX_PARTS {
            let Some((pointer, start, end)) = pending.pop() else { return Some(()) };
            let string = self.string_header(pointer)?;
            let end = end.min(string.u32(12).into());
            if start >= end {
                continue;
            }
            let field = |offset| self.memory.u64(string.address_of(offset));
            let data = match string.instance_type & 7 {
                SEQUENTIAL => string.address_of(16),
                EXTERNAL if string.instance_type & UNCACHED == 0 => field(24)?,
                CONS => {
                    let (first, second) = (field(16)?, field(24)?);
                    let split = u64::from(self.string_header(first)?.u32(12));
                    pending.push((second, start.saturating_sub(split), end.saturating_sub(split)));
                    pending.push((first, start, end));
                    continue;
                }
                SLICED => {
                    let offset = u64::try_from(small_integer(field(24)?)?).ok()?;
                    pending.push((field(16)?, start + offset, end + offset));
                    continue;
                }
                THIN => {
                    pending.push((field(16)?, start, end));
                    continue;
                }
                _ => return None,
            };
            let width = if string.instance_type & ONE_BYTE == 0 { 2 } else { 1 };
            for at in (start..end).step_by(CHUNK as usize) {
                let bytes =
                    self.memory.bytes(data.checked_add(at * width)?, (end - at).min(CHUNK) * width)?;
                take(if width == 1 {
                    Characters::Latin1(&bytes)
                } else {
                    Characters::Utf16(bytes.as_chunks().0)
                });
            }
        }
        None
    }

    pub fn string_header(&mut self, pointer: u64) -> Option<Object> {
        self.object(pointer, 16).filter(|string| string.instance_type < self.layout.types.first_nonstring)
    }
}

pub(super) enum Characters<'a> {
    Latin1(&'a [u8]),
    Utf16(&'a [[u8; 2]]),
}

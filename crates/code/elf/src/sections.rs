//! The contents of sections, and the sections that name other files.

use std::io::Read;
use std::ops::{Deref, Range};
use std::path::PathBuf;

use ferf_abi::{BuildId, until_nul};
use object::read::elf::{CompressionHeader, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

use crate::files::{Bytes, path_of};
use crate::headers::{Headers, with_headers};
use crate::{Elf, LinkAddress};

pub struct Section {
    bytes: Bytes,
    range: Range<usize>,
    pub address: u64,
}

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[self.range.clone()]
    }
}

impl Section {
    fn within(file: &Bytes, offset: u64, len: u64, address: u64) -> Option<Section> {
        let range = usize::try_from(offset).ok()?..usize::try_from(offset.checked_add(len)?).ok()?;
        file.get(range.clone()).map(|_| Section { bytes: file.clone(), range, address })
    }

    fn owning(bytes: Vec<u8>, address: u64) -> Section {
        Section { range: 0..bytes.len(), bytes: bytes.into(), address }
    }

    /// Keeps the contents for as long as the program runs.
    pub fn leak(self) -> &'static [u8] {
        Box::leak(Box::new(self))
    }
}

fn inflate(decoder: impl Read, packed: usize, size: u64) -> Option<Vec<u8>> {
    // DWARF's offsets have 32 bits, and a small section can unpack to any size.
    let size = u64::from(u32::try_from(size).ok()?);
    // The stated size is believed only as far as it is likely.
    let mut bytes = Vec::with_capacity(usize::try_from(size).ok()?.min(packed.saturating_mul(32)) + 1);
    (decoder.take(size).read_to_end(&mut bytes).ok()? as u64 == size).then_some(bytes)
}

impl<E: FileHeader<Endian = Endianness>> Headers<'_, E> {
    /// GNU's first way to compress a section gives it a `z`.
    fn header_of(&self, name: &str) -> Option<(usize, &E::SectionHeader, bool)> {
        let named = |name: &str, old| {
            let (index, header) = self.sections.section_by_name(self.endian, name.as_bytes())?;
            header.file_range(self.endian).map(|_| (index.0, header, old))
        };
        named(name, false).or_else(|| named(&format!(".zdebug{}", name.strip_prefix(".debug")?), true))
    }

    fn section(&self, file: &Bytes, name: &str) -> Option<Section> {
        let (endian, (number, header, old)) = (self.endian, self.header_of(name)?);
        let address = header.sh_addr(endian).into();
        let zlib =
            |packed: &[u8], size| inflate(flate2::bufread::ZlibDecoder::new(packed), packed.len(), size);
        let (offset, len) = header.file_range(endian)?;
        let stored = Section::within(file, offset, len, address)?;
        let unpacked = match header.compression(endian, self.data).ok()? {
            Some((how, offset, len)) => {
                let (packed, size) = (Section::within(file, offset, len, 0)?, how.ch_size(endian).into());
                Some(match how.ch_type(endian) {
                    elf::ELFCOMPRESS_ZLIB => zlib(&packed, size)?,
                    elf::ELFCOMPRESS_ZSTD => {
                        inflate(zstd::Decoder::with_buffer(&*packed).ok()?, packed.len(), size)?
                    }
                    _ => return None,
                })
            }
            None if old => {
                let (size, packed) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                Some(zlib(packed, u64::from_be_bytes(*size))?)
            }
            None => None,
        };
        let Some(layout) = self.module_layout().filter(|_| name.starts_with(".debug")) else {
            return Some(unpacked.map_or(stored, |bytes| Section::owning(bytes, address)));
        };
        let mut bytes = unpacked.unwrap_or_else(|| stored.to_vec());
        self.relocate(number, &layout, &mut bytes)?;
        Some(Section::owning(bytes, address))
    }

    /// Returns the first segment of a type that holds the address, if one is given, from there on.
    fn segment(&self, file: &Bytes, kind: elf::ProgramType, from: Option<u64>) -> Option<Section> {
        self.program().iter().filter(|segment| segment.p_type(self.endian) == kind).find_map(|segment| {
            let (start, (offset, len)) =
                (segment.p_vaddr(self.endian).into(), segment.file_range(self.endian));
            let skipped = from.unwrap_or(start).checked_sub(start).filter(|&skipped| skipped < len)?;
            Section::within(file, offset.checked_add(skipped)?, len - skipped, start + skipped)
        })
    }
}

impl Elf {
    /// Returns a section uncompressed, and linked if this is a module.
    pub fn section(&self, name: &str) -> Option<Section> {
        with_headers!(&self.bytes, |headers| headers.section(&self.bytes, name))?
    }

    pub fn has_section(&self, name: &str) -> bool {
        with_headers!(&self.bytes, |headers| headers.header_of(name).is_some()) == Some(true)
    }

    /// Returns the section `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<Section> {
        with_headers!(&self.bytes, |headers| headers.segment(&self.bytes, elf::PT_GNU_EH_FRAME, None))?
    }

    /// Returns the section `.sframe`, also in a file without section headers.
    pub fn sframe(&self) -> Option<Section> {
        self.section(".sframe").or_else(|| {
            with_headers!(&self.bytes, |headers| headers.segment(&self.bytes, elf::PT_GNU_SFRAME, None))?
        })
    }

    /// Returns what is loaded from an address to the end of its segment.
    pub fn loaded_from(&self, LinkAddress(address): LinkAddress) -> Option<Section> {
        with_headers!(&self.bytes, |headers| headers.segment(&self.bytes, elf::PT_LOAD, Some(address)))?
    }

    /// Returns the name and the checksum of its debug file.
    pub fn debug_link(&self) -> Option<(PathBuf, u32)> {
        let link = self.section(".gnu_debuglink")?;
        let sum = *link.last_chunk()?;
        let sum = if self.is_big_endian() { u32::from_be_bytes(sum) } else { u32::from_le_bytes(sum) };
        Some((path_of(until_nul(&link)).into(), sum))
    }

    /// Returns the file that dwz has moved shared debug information to, and its build id if that is given.
    pub fn shared_link(&self) -> Option<(PathBuf, Option<BuildId>)> {
        if let Some(link) = self.section(".gnu_debugaltlink") {
            let name = until_nul(&link);
            return Some((path_of(name).into(), link.get(name.len() + 1..).and_then(BuildId::new)));
        }
        // DWARF 5's form: a version, whether this is itself the shared file, and the name.
        let link = self.section(".debug_sup").filter(|link| link.get(2) == Some(&0))?;
        Some((path_of(until_nul(&link[3..])).into(), None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_that_claims_4_gib_is_not_unpacked() {
        let mut endless = std::io::repeat(0).take(1 << 20);
        assert_eq!((inflate(&mut endless, 100, 1 << 32), endless.limit()), (None, 1 << 20));
        assert_eq!(inflate(endless, 100, 5), Some(vec![0; 5]));
    }
}

//! `struct perf_file_header` and `struct perf_pipe_file_header`.

use ferf_abi::{Cursor, Encoder, Endian, Short};

use crate::feature::id;

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
pub(crate) const PIPE_HEADER_SIZE: usize = 16;
pub(crate) const FILE_HEADER_SIZE: usize = 104;

/// This is the body of a padded `FINISHED_ROUND` that starts a file while ferf is still writing it.
pub(crate) const UNFINISHED_MARK: &[u8; 16] = b"still recording\0";

/// Returns the byte order of the recording that starts with `start`, if it is one.
pub(crate) fn byte_order(start: &[u8]) -> Option<Endian> {
    let magic = *start.first_chunk()?;
    [Endian::Native, Endian::Swapped].into_iter().find(|endian| endian.u64(magic) == MAGIC)
}

pub(crate) fn encode_pipe_header(e: &mut Encoder) {
    e.u64(MAGIC).u64(PIPE_HEADER_SIZE as u64);
}

/// This is `struct perf_file_section`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Section {
    pub offset: u64,
    pub size: u64,
}

impl Section {
    pub const SIZE: u64 = 16;

    pub fn parse(c: &mut Cursor) -> Result<Section, Short> {
        Ok(Section { offset: c.u64()?, size: c.u64()? })
    }

    pub fn encode(self, e: &mut Encoder) {
        e.u64(self.offset).u64(self.size);
    }

    pub fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }

    pub fn of(self, file: &[u8]) -> Option<&[u8]> {
        file.get(usize::try_from(self.offset).ok()?..usize::try_from(self.end()).ok()?)
    }
}

/// A `Layout` says where the file form keeps its records. Its features follow them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub data_offset: u64,
    pub data_size: u64,
}

pub(crate) struct FileHeader {
    /// It is the size of an attr and the section of its ids.
    pub attr_size: u64,
    pub attrs: Section,
    pub data: Section,
    /// They are in ascending order, which is the order of their sections.
    pub features: Vec<u32>,
}

impl FileHeader {
    pub fn parse(c: &mut Cursor) -> Result<FileHeader, Short> {
        let (_magic, size, attr_size) = (c.u64()?, c.u64()?, c.u64()?);
        let (attrs, data, _event_types) = (Section::parse(c)?, Section::parse(c)?, Section::parse(c)?);
        let bitmap = if size < FILE_HEADER_SIZE as u64 { Default::default() } else { c.words(4)? };
        let listed = |halves_swapped: bool| -> Vec<u32> {
            let word = |id: u32| {
                bitmap.get(id as usize / 64).unwrap_or(0).rotate_left(32 * u32::from(halves_swapped))
            };
            (0..256).filter(|&id| word(id) >> (id % 64) & 1 != 0).collect()
        };
        // The bitmap is made of the writer's `long`s, and only a big-endian 32-bit writer's differ from
        // ours. Every writer stores the host's name, which gives it away.
        let narrow = c.endian().is_big() && listed(true).contains(&id::HOSTNAME);
        Ok(FileHeader {
            attr_size,
            attrs,
            data,
            features: listed(narrow && !listed(false).contains(&id::HOSTNAME)),
        })
    }

    pub fn encode(&self, e: &mut Encoder) {
        e.words([MAGIC, FILE_HEADER_SIZE as u64, self.attr_size]);
        for section in [self.attrs, self.data, Section::default()] {
            section.encode(e);
        }
        let mut bitmap = [0; 4];
        for &id in &self.features {
            bitmap[id as usize / 64] |= 1 << (id % 64);
        }
        e.words(bitmap);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_big_endian_32_bit_writers_feature_bits_are_found() {
        let big = [Endian::Native, Endian::Swapped].into_iter().find(|endian| endian.is_big()).unwrap();
        let mut e = Encoder::new(big);
        e.words([MAGIC, 104, 0, 0, 0, 0, 0, 0, 0]).u32(1 << id::HOSTNAME | 1 << id::ARCH).bytes(&[0; 28]);
        let header = FileHeader::parse(&mut Cursor::new(&e.out, big)).unwrap();
        assert_eq!(header.features, [id::HOSTNAME, id::ARCH]);
    }
}

//! Finding the table in a file, and the runtime's `moduledata`, which has the addresses that the table counts from.

use ferf_elf::{Elf, Section};
use object::elf::{R_AARCH64_RELATIVE, R_X86_64_RELATIVE};

use crate::u64_at;

/// Returns the address of the table. `is_header` tells whether some bytes start with a header of a known layout.
pub(crate) fn table_address(elf: &Elf, is_header: impl Fn(&[u8]) -> bool) -> Option<u64> {
    let named = [".gopclntab", ".data.rel.ro.gopclntab"].into_iter().find_map(|name| elf.section(name));
    named.map(|section| section.address).or_else(|| {
        // In a position-independent file of Go 1.25 or earlier, the system's linker merges it into another section.
        let merged = elf.has_section(".go.buildinfo").then(|| elf.section(".data.rel.ro"))??;
        let offset = (0..merged.len()).step_by(8).find(|&offset| is_header(&merged[offset..]))?;
        merged.address.checked_add(offset as u64)
    })
}

/// A `Module` holds the first words of a `moduledata`, as they are at link time.
pub(crate) struct Module([u64; 48]);

impl Module {
    /// It starts with the addresses of the table's header and of its names, and is found by those.
    pub fn find(elf: &Elf, header: u64, names: u64) -> Option<Module> {
        let relocations = [".rela.dyn", ".rela"].into_iter().find_map(|name| elf.section(name));
        let relocated = || relative_relocations(relocations.as_deref().unwrap_or_default());
        let in_section = |section: Section| {
            let in_place = (0..section.len())
                .step_by(8)
                .find(|&at| u64_at(&section, at) == Some(header) && u64_at(&section, at + 8) == Some(names));
            // lld leaves zeros where the dynamic linker is to write addresses.
            let by_relocation = || {
                let places = relocated().filter(|&(_, value)| value == header);
                places
                    .map(|(place, _)| place.wrapping_sub(section.address) as usize)
                    .find(|&at| at < section.len())
            };
            let start = in_place.or_else(by_relocation)?;
            let mut words = std::array::from_fn(|index| u64_at(&section, start + 8 * index).unwrap_or(0));
            for (place, value) in relocated() {
                let index = place.wrapping_sub(section.address).wrapping_sub(start as u64) / 8;
                if let Some(word) = words.get_mut(index as usize) {
                    *word = value;
                }
            }
            (words[..2] == [header, names]).then_some(Module(words))
        };
        [".go.module", ".noptrdata"].into_iter().filter_map(|name| elf.section(name)).find_map(in_section)
    }

    /// Returns where the first function starts and where the last one ends.
    pub fn code(&self) -> [u64; 2] {
        [self.0[20], self.0[21]]
    }

    /// Returns the address that the functions' entries count from.
    pub fn text(&self) -> u64 {
        self.0[22]
    }

    /// Returns the words among which is `gofunc`, the address that the functions' data counts from. Releases add fields before
    /// it without changing the table's magic number.
    pub fn function_data_candidates(&self) -> &[u64] {
        &self.0[38..]
    }
}

/// Returns the place and the value of each relocation that only adds the load address.
fn relative_relocations(section: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    let is_relative =
        |info: u64| [R_X86_64_RELATIVE, R_AARCH64_RELATIVE].iter().any(|kind| u64::from(kind.0) == info);
    section.chunks_exact(24).filter_map(move |entry| {
        is_relative(u64_at(entry, 8)?).then_some((u64_at(entry, 0)?, u64_at(entry, 16)?))
    })
}

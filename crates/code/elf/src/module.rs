//! A kernel module, which is an object file that the kernel links as it loads it.

use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{Endianness, elf};

use crate::FileOffset;
use crate::headers::Headers;

/// A `Relocation` is an address that the kernel fills in as it loads a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// It counts from the function's start.
    pub at: u64,
    /// It is a place in the module's code, or else the name of a symbol or a section.
    pub base: Result<FileOffset, Box<[u8]>>,
    pub addend: i64,
    /// The processor counts from the next instruction, and the addend makes up for the bytes from `at` to there.
    pub from_next_instruction: bool,
}

/// An `Unlinked` is code as a module's file has it, with blanks for the addresses that the kernel fills in.
pub struct Unlinked<'a> {
    /// It counts from the start of its section.
    pub address: u64,
    pub bytes: &'a [u8],
    pub relocations: Vec<Relocation>,
}

impl<'a, E: FileHeader<Endian = Endianness>> Headers<'a, E> {
    /// Returns where each section of code is taken to be linked. The rest has no place. Returns `None` if this is not
    /// an object file.
    ///
    /// The kernel puts the code at the module's start, in the order of the sections. Code that is freed after
    /// loading, or whose distance from the start is unknown, is put far beyond any module's end.
    pub(crate) fn module_layout(&self) -> Option<Vec<Option<u64>>> {
        let endian = self.endian;
        if self.header.e_type(endian) != elf::ET_REL {
            return None;
        }
        let (mut ends, mut known) = ([MODULE_START, MODULE_START + MODULE_START / 2], true);
        let place = |section: &E::SectionHeader| {
            let name = self.sections.section_name(endian, section).unwrap_or_default();
            if !section.sh_flags(endian).contains(elf::SHF_ALLOC | elf::SHF_EXECINSTR) {
                return None;
            }
            // Only the kernel knows how large it makes arm64's table of stubs.
            known &= name != b".plt";
            let end = &mut ends[usize::from(!known || name.starts_with(b".init"))];
            let start = end.checked_next_multiple_of(section.sh_addralign(endian).into().max(1))?;
            *end = start.checked_add(section.sh_size(endian).into())?;
            Some(start)
        };
        Some(self.sections.iter().map(place).collect())
    }

    /// Links a section of debug information, which is section `number`.
    pub(crate) fn relocate(&self, number: usize, layout: &[Option<u64>], bytes: &mut [u8]) -> Option<()> {
        let endian = self.endian;
        let symbols = self.sections.symbols(endian, self.data, elf::SHT_SYMTAB).ok()?;
        let tables = self.sections.iter().filter(|section| section.sh_info(endian) as usize == number);
        for entry in
            tables.filter_map(|section| section.rela(endian, self.data).ok()?).flat_map(|(all, _)| all)
        {
            let width = match (self.header.e_machine(endian), entry.r_type(endian, false)) {
                (elf::EM_X86_64, elf::R_X86_64_64) | (elf::EM_AARCH64, elf::R_AARCH64_ABS64) => 8,
                (elf::EM_X86_64, elf::R_X86_64_32) | (elf::EM_AARCH64, elf::R_AARCH64_ABS32) => 4,
                _ => continue,
            };
            let index = entry.symbol(endian, false)?;
            let symbol = symbols.symbol(index).ok()?;
            let section = symbols.symbol_section(endian, symbol, index).ok()?;
            // Sections without a place stay at zero, below all code that has one.
            let start = section.and_then(|section| *layout.get(section.0)?).unwrap_or(0);
            let value = start.wrapping_add(symbol.st_value(endian).into());
            let value = value.wrapping_add_signed(entry.r_addend(endian).into());
            let at = usize::try_from(entry.r_offset(endian).into()).ok()?;
            bytes.get_mut(at..)?.get_mut(..width)?.copy_from_slice(&value.to_le_bytes()[..width]);
        }
        Some(())
    }

    pub(crate) fn module_code(&self, address: u64, size: usize) -> Option<Unlinked<'a>> {
        let (endian, layout, code) = (self.endian, self.module_layout()?, self.code_section(address)?);
        let address = address - code.start;
        let bytes = self.sections.section(code.number).ok()?.data(endian, self.data).ok()?;
        let bytes = bytes.get(usize::try_from(address).ok()?..)?;
        let bytes = &bytes[..size.min(bytes.len())];
        let symbols = self.sections.symbols(endian, self.data, elf::SHT_SYMTAB).ok()?;
        let relocation = |entry: &E::Rela| {
            let at =
                entry.r_offset(endian).into().checked_sub(address).filter(|&at| at < bytes.len() as u64)?;
            let index = entry.symbol(endian, false)?;
            let symbol = symbols.symbol(index).ok()?;
            let section = symbols.symbol_section(endian, symbol, index).ok()?;
            let name = || match section.filter(|_| symbol.st_type() == elf::STT_SECTION) {
                Some(section) => {
                    self.sections.section_name(endian, self.sections.section(section).ok()?).ok()
                }
                None => symbols.symbol_name(endian, symbol).ok(),
            };
            let base = match section.and_then(|section| *layout.get(section.0)?) {
                Some(start) => {
                    Ok(FileOffset((start - MODULE_START).wrapping_add(symbol.st_value(endian).into())))
                }
                None => Err(name()?.into()),
            };
            let from_next_instruction = self.header.e_machine(endian) == elf::EM_X86_64
                && matches!(entry.r_type(endian, false), elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
            Some(Relocation { at, base, addend: entry.r_addend(endian).into(), from_next_instruction })
        };
        let tables = self.sections.iter().filter(|section| section.sh_info(endian) as usize == code.number.0);
        let entries =
            tables.filter_map(|section| section.rela(endian, self.data).ok()?).flat_map(|(all, _)| all);
        let mut relocations: Vec<Relocation> = entries.filter_map(relocation).collect();
        relocations.sort_by_key(|relocation| relocation.at);
        Some(Unlinked { address, bytes, relocations })
    }
}

/// This is the link address that a module's start is given. Zero would mean dropped code to a reader of DWARF.
pub const MODULE_START: u64 = 1 << 30;

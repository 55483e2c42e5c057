//! `.symtab` and `.dynsym`.

use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};

use crate::headers::Headers;
use crate::{Claim, Label, LabelKind, LinkAddress, Symbol};

impl<E: FileHeader<Endian = Endianness>> Headers<'_, E> {
    /// Appends the functions, variables and labels of the table of type `kind`.
    pub(crate) fn read_symbols(
        &self,
        kind: elf::SectionType,
        source: u8,
        out: &mut Vec<Symbol>,
    ) -> Option<()> {
        let endian = self.endian;
        let table = self.sections.symbols(endian, self.data, kind).ok()?;
        let strings: u64 = self.sections.section(table.string_section()).ok()?.sh_offset(endian).into();
        let thumb = u64::from(self.header.e_machine(endian) == elf::EM_ARM);
        let layout = self.module_layout();
        out.reserve(table.len());
        out.extend(table.enumerate().filter_map(|(index, symbol)| {
            let number = table.symbol_section(endian, symbol, index).ok()??;
            let section = self.sections.section(number).ok()?;
            let moved = layout.as_ref().map_or(Some(0), |layout| *layout.get(number.0)?)?;
            let wanted = match symbol.st_type() {
                elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_OBJECT => true,
                elf::STT_NOTYPE => self.is_label(symbol, table.symbol_name(endian, symbol).ok()?, section),
                _ => false,
            };
            if !wanted || symbol.st_name(endian) == 0 || !section.sh_flags(endian).contains(elf::SHF_ALLOC) {
                return None;
            }
            // The lowest bit of a function's address on 32-bit Arm says that it is Thumb code.
            let start =
                symbol.st_value(endian).into() & !(thumb * u64::from(symbol.st_type() == elf::STT_FUNC));
            let size: u64 = symbol.st_size(endian).into();
            let section_end = section.sh_addr(endian).into().saturating_add(section.sh_size(endian).into());
            // perf lets a symbol without a size run on past its section, which is how `_init` swallows the PLT.
            let reach = if size == 0 { section_end.saturating_sub(start) } else { size };
            Some(Symbol {
                start: LinkAddress(start.wrapping_add(moved)),
                size: reach.try_into().unwrap_or(u32::MAX),
                name: strings.checked_add(symbol.st_name(endian).into())?.try_into().ok()?,
                source,
                claim: match symbol.st_bind() {
                    _ if reach == 0 => Claim::Empty,
                    elf::STB_WEAK => Claim::Weak,
                    elf::STB_GLOBAL => Claim::Global,
                    _ => Claim::Local,
                },
                open_ended: size == 0,
            })
        }));
        Some(())
    }

    pub(crate) fn address_of(&self, name: &[u8]) -> Option<u64> {
        let table = self.sections.symbols(self.endian, self.data, elf::SHT_SYMTAB).ok()?;
        let symbol = table.iter().find(|symbol| table.symbol_name(self.endian, symbol) == Ok(name))?;
        Some(symbol.st_value(self.endian).into())
    }

    pub(crate) fn has_symbol_with(&self, part: &[u8]) -> Option<bool> {
        let table = self.sections.symbols(self.endian, self.data, elf::SHT_SYMTAB).ok()?;
        let mut names = table.iter().filter_map(|symbol| table.symbol_name(self.endian, symbol).ok());
        Some(names.any(|name| memchr::memmem::find(name, part).is_some()))
    }

    /// Looks a dynamic symbol up in the hash table, as the dynamic linker does.
    pub(crate) fn export(&self, name: &[u8]) -> Option<Range<u64>> {
        let (endian, versions) = (self.endian, Default::default());
        let table = self.sections.symbols(endian, self.data, elf::SHT_DYNSYM).ok()?;
        let (_, symbol) = match self.sections.gnu_hash(endian, self.data).ok()? {
            Some((index, _)) => index.find(endian, name, elf::gnu_hash(name), None, &table, &versions)?,
            None => {
                let (index, _) = self.sections.hash(endian, self.data).ok()??;
                index.find(endian, name, elf::hash(name), None, &table, &versions)?
            }
        };
        let start: u64 = symbol.st_value(endian).into();
        (!symbol.is_undefined(endian)).then(|| start..start.saturating_add(symbol.st_size(endian).into()))
    }

    /// Returns whether a symbol without a type names code or data, as those of hand-written assembly do.
    fn is_label(&self, symbol: &E::Sym, name: &[u8], section: &E::SectionHeader) -> bool {
        let section = self.sections.section_name(self.endian, section).unwrap_or_default();
        // Arm's `$x` and `$d` only mark where code and data start.
        !name.starts_with(b"$")
            && !matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL)
            && section.windows(4).any(|part| part == b"text" || part == b"data")
    }
}

impl<E: FileHeader<Endian = Endianness>> Headers<'static, E> {
    /// Appends the functions and variables of the table of type `kind`. A module's variables have no address.
    pub(crate) fn read_labels(&self, kind: elf::SectionType, out: &mut Vec<Label>) -> Option<()> {
        let (endian, layout) = (self.endian, self.module_layout());
        let table = self.sections.symbols(endian, self.data, kind).ok()?;
        out.extend(table.enumerate().filter_map(|(index, symbol)| {
            let number = table.symbol_section(endian, symbol, index).ok()??;
            let (section, name) =
                (self.sections.section(number).ok()?, table.symbol_name(endian, symbol).ok()?);
            let kind = match symbol.st_type() {
                elf::STT_FUNC => LabelKind::Function,
                elf::STT_GNU_IFUNC => LabelKind::Resolver,
                elf::STT_OBJECT => LabelKind::Data,
                elf::STT_NOTYPE if !self.is_label(symbol, name, section) => return None,
                elf::STT_NOTYPE if section.sh_flags(endian).contains(elf::SHF_EXECINSTR) => {
                    LabelKind::Function
                }
                elf::STT_NOTYPE => LabelKind::Data,
                _ => return None,
            };
            let moved = layout.as_ref().and_then(|layout| *layout.get(number.0)?).unwrap_or(0);
            let (address, size) =
                (moved.wrapping_add(symbol.st_value(endian).into()), symbol.st_size(endian).into());
            Some(Label {
                name: str::from_utf8(name).ok().filter(|name| !name.is_empty())?,
                address,
                size,
                kind,
            })
        }));
        Some(())
    }
}

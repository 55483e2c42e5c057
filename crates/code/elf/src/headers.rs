//! The file, program and section headers of either class, and notes.

use std::ops::Range;

use ferf_abi::BuildId;
use object::Endianness;
use object::elf::{self, FileHeader32};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable};

use crate::Segment;

/// `Headers` holds the headers of a file of either class.
pub(crate) struct Headers<'a, E: FileHeader> {
    pub data: &'a [u8],
    pub endian: Endianness,
    pub header: &'a E,
    pub sections: SectionTable<'a, E>,
}

pub(crate) struct CodeSection<'a> {
    pub number: object::SectionIndex,
    pub name: &'a [u8],
    pub start: u64,
}

/// Evaluates `$body` with `$headers` for the class of `$data`, or gives `None` if that is not ELF.
macro_rules! with_headers {
    ($data:expr, |$headers:ident| $body:expr) => {
        match (
            Headers::<object::elf::FileHeader64<_>>::parse($data),
            Headers::<object::elf::FileHeader32<_>>::parse($data),
        ) {
            (Some($headers), _) => Some($body),
            (_, Some($headers)) => Some($body),
            _ => None,
        }
    };
}

pub(crate) use with_headers;

impl<'a, E: FileHeader<Endian = Endianness>> Headers<'a, E> {
    pub(crate) fn parse(data: &'a [u8]) -> Option<Self> {
        let header = E::parse(data).ok()?;
        let endian = header.endian().ok()?;
        Some(Headers { data, endian, header, sections: header.sections(endian, data).unwrap_or_default() })
    }

    pub(crate) fn program(&self) -> &'a [E::ProgramHeader] {
        self.header.program_headers(self.endian, self.data).unwrap_or_default()
    }

    pub(crate) fn build_id(&self) -> Option<BuildId> {
        // Debug files and modules have the note in a section only; some stripped programs in a segment only.
        let sections = self.sections.iter().map(|section| section.notes(self.endian, self.data));
        let segments = self.program().iter().map(|segment| segment.notes(self.endian, self.data));
        sections.chain(segments).find_map(|notes| build_id_note(notes.ok()??, self.endian))
    }

    pub(crate) fn segments(&self) -> Vec<Segment> {
        let loaded = self.program().iter().filter(|segment| segment.p_type(self.endian) == elf::PT_LOAD);
        let segments = loaded.map(|segment| Segment {
            offset: segment.p_offset(self.endian).into(),
            len: segment.p_memsz(self.endian).into(),
            address: segment.p_vaddr(self.endian).into(),
        });
        segments.collect()
    }

    pub(crate) fn entry(&self) -> u64 {
        self.header.e_entry(self.endian).into()
    }

    pub(crate) fn code(&self) -> Vec<Range<u64>> {
        let executable = |segment: &&E::ProgramHeader| {
            segment.p_type(self.endian) == elf::PT_LOAD && segment.p_flags(self.endian).contains(elf::PF_X)
        };
        let range = |segment: &E::ProgramHeader| {
            let start: u64 = segment.p_vaddr(self.endian).into();
            start..start.saturating_add(segment.p_memsz(self.endian).into())
        };
        self.program().iter().filter(executable).map(range).collect()
    }

    pub(crate) fn code_section(&self, address: u64) -> Option<CodeSection<'a>> {
        let (endian, layout) = (self.endian, self.module_layout());
        self.sections.enumerate().find_map(|(number, section)| {
            let linked = Some(section.sh_addr(endian).into());
            let start = layout.as_ref().map_or(linked, |layout| *layout.get(number.0)?)?;
            let holds = section.sh_flags(endian).contains(elf::SHF_EXECINSTR)
                && address.checked_sub(start)? < section.sh_size(endian).into();
            let name = self.sections.section_name(endian, section).ok().filter(|_| holds)?;
            Some(CodeSection { number, name, start })
        })
    }

    pub(crate) fn has_symtab(&self) -> bool {
        self.sections.iter().any(|section| section.sh_type(self.endian) == elf::SHT_SYMTAB)
    }
}

fn build_id_note<E: FileHeader>(notes: NoteIterator<E>, endian: E::Endian) -> Option<BuildId> {
    let mut notes = notes.map_while(Result::ok);
    let note =
        notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID)?;
    BuildId::new(note.desc())
}

/// Returns the build id among bare notes in this machine's byte order, as sysfs shows the kernel's.
pub fn build_id_in_notes(notes: &[u8]) -> Option<BuildId> {
    let endian = Endianness::default();
    build_id_note(NoteIterator::<FileHeader32<Endianness>>::new(endian, 4, notes).ok()?, endian)
}

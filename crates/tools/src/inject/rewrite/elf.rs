//! A piece of generated code as an ELF file.

use std::io;
use std::path::Path;

use ferf_abi::{BuildId, Encoder};
use ferf_jit::Code;
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::lines;

/// This is where the code lies in the file, after the headers, and where it is linked. perf has it there too.
pub(crate) const TEXT_OFFSET: u64 = 0x80;

struct Section<'a> {
    name: &'static str,
    bytes: &'a [u8],
    kind: elf::SectionType,
    /// For a section that is loaded, it is the distance from the code's start.
    loaded_at: Option<u64>,
}

impl<'a> Section<'a> {
    fn new(name: &'static str, bytes: &'a [u8], loaded_at: Option<u64>) -> Section<'a> {
        Section { name, bytes, kind: elf::SHT_PROGBITS, loaded_at }
    }
}

/// Returns the file for `path`, and its build id, which is a hash of everything else in it.
pub(crate) fn image(code: &Code, path: &Path) -> io::Result<(Vec<u8>, BuildId)> {
    let debug = lines::sections(code, TEXT_OFFSET).map_err(io::Error::other)?;
    let mut note = Encoder::new(code.header().endian);
    note.u32(4)
        .u32(BuildId::MAX as u32)
        .u32(elf::NT_GNU_BUILD_ID.0)
        .bytes(b"GNU\0")
        .bytes(&[0; BuildId::MAX]);

    // Without its instructions, code has only a size. A damaged one must not make a file of gigabytes.
    let whole = code.instructions().len() == code.size as usize;
    let mut sections = vec![match whole {
        true => Section::new(".text", code.instructions(), Some(0)),
        false => Section { kind: elf::SHT_NOBITS, ..Section::new(".text", &[], Some(0)) },
    }];
    if let Some(tables) = code.unwinding().filter(|_| whole) {
        sections.push(Section::new(".eh_frame", tables.frames, Some(tables.offset)));
        sections.push(Section::new(
            ".eh_frame_hdr",
            tables.index,
            Some(tables.offset + tables.frames.len() as u64),
        ));
    }
    let note_number = sections.len();
    sections.push(Section { kind: elf::SHT_NOTE, ..Section::new(".note.gnu.build-id", &note.out, None) });
    sections.extend(debug.iter().map(|(name, bytes)| Section::new(name, bytes, None)));

    // perf's unwinder takes a mapping's address for that of the aligned segment if the file is in `/tmp` itself. Elsewhere
    // it takes the mapping's offset away first, so there the segment must be aligned to the start of the file.
    let alignment = if path.parent() == Some(Path::new("/tmp")) { 8 } else { 2 * TEXT_OFFSET };
    let (mut file, offsets) = lay_out(code, &sections, alignment).map_err(io::Error::other)?;
    let hash = sha1_smol::Sha1::from(&file).digest().bytes();
    file[offsets[note_number] as usize + note.out.len() - hash.len()..][..hash.len()].copy_from_slice(&hash);
    Ok((file, BuildId::new(&hash).ok_or(io::ErrorKind::InvalidData)?))
}

/// Also returns the offset of each section. The first is the code's, and the loaded ones come first.
fn lay_out(code: &Code, sections: &[Section], alignment: u64) -> object::write::Result<(Vec<u8>, Vec<u64>)> {
    let (header, size, mut file) = (code.header(), u64::from(code.size), Vec::new());
    let endian = if header.endian.is_big() { Endianness::Big } else { Endianness::Little };
    let mut writer = Writer::new(endian, header.is_64_bit(), &mut file);
    let ends = sections.iter().filter_map(|section| Some(section.loaded_at? + section.bytes.len() as u64));
    let loaded = ends.max().unwrap_or(0);

    writer.reserve_file_header();
    writer.reserve_program_headers(1);
    let mut reserved = Vec::new();
    for section in sections {
        if let Some(start) = &section.loaded_at {
            writer.reserve_until(TEXT_OFFSET + start);
        }
        let align = if section.kind == elf::SHT_NOTE { 4 } else { 1 };
        let (name, index) =
            (writer.add_section_name(section.name.as_bytes()), writer.reserve_section_index());
        reserved.push((name, index, writer.reserve(section.bytes.len() as u64, align), align));
    }
    let (name, text) =
        (writer.add_string(if code.name().is_empty() { b"[unnamed]" } else { code.name() }), reserved[0].1);
    writer.reserve_symbol_index(Some(text));
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_DYN,
        e_machine: elf::Machine(header.machine),
        e_entry: TEXT_OFFSET,
        e_flags: Default::default(),
    })?;
    writer.write_align_program_headers();
    writer.write_program_header(&ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags: elf::PF_R | elf::PF_X,
        p_offset: TEXT_OFFSET,
        p_vaddr: TEXT_OFFSET,
        p_paddr: TEXT_OFFSET,
        p_filesz: loaded,
        p_memsz: loaded.max(size),
        p_align: alignment,
    });
    for (section, &(_, _, offset, _)) in sections.iter().zip(&reserved) {
        writer.pad_until(offset);
        writer.write(section.bytes);
    }
    writer.write_null_symbol();
    writer.write_symbol(&Sym {
        section: Some(text.0),
        st_name: writer.string_offset(Some(name)),
        st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
        st_other: Default::default(),
        st_shndx: Default::default(),
        st_value: TEXT_OFFSET,
        st_size: size,
    });
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (section, &(name, index, sh_offset, sh_addralign)) in sections.iter().zip(&reserved) {
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            sh_type: section.kind,
            sh_flags: match section.loaded_at {
                _ if index == text => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
                Some(_) => elf::SHF_ALLOC,
                None => Default::default(),
            },
            sh_addr: section.loaded_at.map_or(0, |start| TEXT_OFFSET + start),
            sh_offset,
            sh_size: if index == text { size } else { section.bytes.len() as u64 },
            sh_link: 0,
            sh_info: 0,
            sh_addralign,
            sh_entsize: 0,
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok((file, reserved.into_iter().map(|(_, _, offset, _)| offset).collect()))
}

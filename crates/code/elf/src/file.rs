//! An open ELF file, with its build id and its symbols.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;
use object::Endianness;
use object::elf::{self, FileHeader64};
use object::read::elf::FileHeader;

use crate::files::{self, Bytes};
use crate::headers::{Headers, with_headers};
use crate::{Label, LinkAddress, Missing, Names, Segment, Slots, Symbol, Table, Unlinked};

/// Returns the build id of the ELF file at `path`.
pub fn build_id(path: &Path) -> Option<BuildId> {
    build_id_of(&files::open(path).ok()?, path)
}

/// Returns the build id of an open file, which messages call `path`.
pub fn build_id_of(file: &File, path: &Path) -> Option<BuildId> {
    // Any other file may be growing, as a jitdump is, and must not be watched for changes as a program is.
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).ok().filter(|()| magic == elf::ELFMAG)?;
    Elf::new(files::map_open(file, path).ok()?)?.build_id
}

pub struct Elf {
    pub bytes: Bytes,
    /// It says where it was found. The files that it names are looked for beside it.
    pub path: PathBuf,
    pub build_id: Option<BuildId>,
    /// It is true if it has the full symbol table, and not only the dynamic one.
    pub has_symtab: bool,
    code: Vec<Range<u64>>,
}

impl Elf {
    pub fn new(bytes: Bytes) -> Option<Elf> {
        let (build_id, has_symtab, code) =
            with_headers!(&bytes, |headers| (headers.build_id(), headers.has_symtab(), headers.code()))?;
        Some(Elf { bytes, path: PathBuf::new(), build_id, has_symtab, code })
    }

    /// Opens a file, which may be compressed as a whole.
    pub fn open(path: &Path) -> Result<Elf, Missing> {
        Elf::of_file(&files::open(path)?, path)
    }

    /// Works as [`Self::open`] does, for a file that was found at `path`.
    pub fn of_file(file: &File, path: &Path) -> Result<Elf, Missing> {
        let bytes = files::map_open(file, path)?;
        // Only .NET maps files of Windows's format as code.
        if bytes.starts_with(b"MZ") && path.extension().is_some_and(|ending| ending == "dll") {
            return Err(Missing::Assembly(path.into()));
        }
        let elf = Elf::new(files::unpack(&bytes).map_or(bytes, Bytes::from));
        Ok(Elf { path: path.into(), ..elf.ok_or_else(|| Missing::NotElf(path.into()))? })
    }

    pub fn is_code(&self, LinkAddress(address): LinkAddress) -> bool {
        self.code.iter().any(|range| range.contains(&address))
    }

    /// Returns its machine, if it is a 64-bit file with the low bytes first.
    pub fn machine64(&self) -> Option<u16> {
        let headers = Headers::<FileHeader64<_>>::parse(&self.bytes)
            .filter(|headers| headers.endian == Endianness::Little)?;
        Some(headers.header.e_machine(headers.endian).0)
    }

    /// Returns ELF's number for its machine.
    pub fn machine(&self) -> u16 {
        with_headers!(&self.bytes, |headers| headers.header.e_machine(headers.endian).0).unwrap_or(0)
    }

    pub fn slots(&self) -> Slots {
        with_headers!(&self.bytes, |headers| headers.slots()).unwrap_or_default()
    }

    /// Returns the name of the section of code that holds an address.
    pub fn section_at(&self, LinkAddress(address): LinkAddress) -> Option<&[u8]> {
        with_headers!(&self.bytes, |headers| headers.code_section(address).map(|found| found.name))?
    }

    /// Returns a module's code from an address on, at most `size` bytes of it.
    pub fn module_code(&self, LinkAddress(address): LinkAddress, size: usize) -> Option<Unlinked<'_>> {
        with_headers!(&self.bytes, |headers| headers.module_code(address, size))?
    }

    pub fn address_size(&self) -> usize {
        if Headers::<FileHeader64<_>>::parse(&self.bytes).is_some() { 8 } else { 4 }
    }

    pub fn is_big_endian(&self) -> bool {
        with_headers!(&self.bytes, |headers| headers.endian) == Some(Endianness::Big)
    }

    pub fn entry(&self) -> u64 {
        with_headers!(&self.bytes, |headers| headers.entry()).unwrap_or(0)
    }

    pub fn segments(&self) -> Vec<Segment> {
        with_headers!(&self.bytes, |headers| headers.segments()).unwrap_or_default()
    }

    /// Returns the link-time address of a symbol, even one that a better alias would hide.
    pub fn address_of(&self, name: &[u8]) -> Option<u64> {
        with_headers!(&self.bytes, |headers| headers.address_of(name))?
    }

    /// Returns whether the name of any symbol holds `part`.
    pub fn has_symbol_with(&self, part: &[u8]) -> bool {
        with_headers!(&self.bytes, |headers| headers.has_symbol_with(part)).flatten().unwrap_or(false)
    }

    /// Returns the link-time addresses of a function or a variable that it exports. Stripping keeps those.
    pub fn export(&self, name: &str) -> Option<Range<u64>> {
        with_headers!(&self.bytes, |headers| headers.export(name.as_bytes()))?
    }

    /// Fedora's stripped files keep the functions that the dynamic table lacks in a compressed file of their own.
    fn embedded(&self) -> Option<Elf> {
        Elf::new(files::unpack(&self.section(".gnu_debugdata").filter(|_| !self.has_symtab)?)?.into())
    }

    /// Returns the symbols that [`Self::table`] would have, but with every alias and in no order.
    pub fn labels(&self, debug: Option<&Elf>) -> Vec<Label> {
        let (mut labels, mini) = (Vec::new(), debug.is_none().then(|| self.embedded()).flatten());
        let mut read = |elf: &Elf, kind| {
            let bytes: &'static Bytes = Box::leak(Box::new(elf.bytes.clone()));
            with_headers!(bytes, |headers| headers.read_labels(kind, &mut labels));
            labels.is_empty()
        };
        if read(debug.or(mini.as_ref()).unwrap_or(self), elf::SHT_SYMTAB) || mini.is_some() {
            read(self, elf::SHT_DYNSYM);
        }
        let (mut stubs, mut names) = (Vec::new(), Names::default());
        with_headers!(&self.bytes, |headers| headers.read_stubs(0, &mut names, &mut stubs));
        let names: &'static Bytes = Box::leak(Box::new(names.into_bytes()));
        labels.extend(stubs.iter().filter_map(|stub| {
            let name = str::from_utf8(ferf_abi::until_nul(names.get(stub.name as usize..)?)).ok()?;
            Some(Label {
                name,
                address: stub.start.0,
                size: stub.size.into(),
                kind: crate::LabelKind::Function,
            })
        }));
        labels
    }

    /// Returns the symbols of this file and of its separate debug file.
    pub fn table(&self, debug: Option<&Elf>, segments: Vec<Segment>) -> Table {
        self.table_with(debug, segments, Vec::new())
    }

    /// Works as [`Self::table`] does, and adds `more` symbols, whose names are in this file.
    pub fn table_with(&self, debug: Option<&Elf>, segments: Vec<Segment>, more: Vec<Symbol>) -> Table {
        const MAIN: u8 = 0;
        const STUBS: u8 = 1;
        const DEBUG: u8 = 2;
        let (mut symbols, mut stub_names) = (Vec::<Symbol>::new(), Names::default());
        let mini = debug.is_none().then(|| self.embedded()).flatten();
        let other = debug.or(mini.as_ref());
        let (full, source) = other.map_or((self, MAIN), |other| (other, DEBUG));
        with_headers!(&full.bytes, |headers| headers.read_symbols(elf::SHT_SYMTAB, source, &mut symbols));
        with_headers!(&self.bytes, |headers| {
            // The full table has every dynamic symbol too.
            if symbols.is_empty() || mini.is_some() {
                headers.read_symbols(elf::SHT_DYNSYM, MAIN, &mut symbols);
            }
            headers.read_stubs(STUBS, &mut stub_names, &mut symbols);
        });
        symbols.extend(more.into_iter().map(|symbol| Symbol { source: MAIN, ..symbol }));
        let strings = [self.bytes.clone(), stub_names.into_bytes()].into_iter();
        let table =
            Table::new(symbols, strings.chain(other.map(|other| other.bytes.clone())).collect(), segments);
        table.release();
        table
    }
}

//! A program, the kernel or a module as a whole: for going from a name to an address, and not the other way.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use ferf_abi::BuildId;
use ferf_elf::{Elf, FileOffset, Label, LinkAddress, Missing, Section, Segment};
use ferf_kallsyms::KERNEL_NAME;
use ferf_unwind::Tables;
use gimli::{Dwarf, Unit};

use crate::dwarf::{self, Reader, Split};
use crate::{Object, Search, Source};

/// All addresses are the link-time ones. A module's code is given some, because it has none.
pub struct Binary {
    search: Arc<Search>,
    object: Object,
    elf: Elf,
    debug_file: OnceLock<Option<Elf>>,
    tables: OnceLock<Option<Tables>>,
    split: OnceLock<Split>,
}

impl Binary {
    fn new(search: &Arc<Search>, object: Object, elf: Elf) -> Binary {
        let (debug_file, tables, split) = Default::default();
        Binary { search: search.clone(), object, elf, debug_file, tables, split }
    }

    /// Opens any ELF file, which may be compressed.
    pub fn open(search: &Arc<Search>, path: &Path) -> Result<Binary, Missing> {
        let object = Object::new(Source::File, path.as_os_str().as_encoded_bytes(), None);
        Ok(Binary::new(search, object, Elf::open(path)?))
    }

    /// Opens the vmlinux that `search` names, or else this build's from the usual places.
    pub fn kernel(search: &Arc<Search>, release: &str, id: Option<BuildId>) -> Result<Binary, Missing> {
        let object = Object::new(Source::Kernel(None), KERNEL_NAME, id);
        search.vmlinux(&object, release).map(|elf| Binary::new(search, object, elf))
    }

    /// Opens an installed module.
    pub fn module(
        search: &Arc<Search>,
        release: &str,
        name: &str,
        id: Option<BuildId>,
    ) -> Result<Binary, Missing> {
        let elf =
            search.module(&Object::new(Source::Module(0), format!("[{name}]").as_bytes(), id), release)?;
        Ok(Binary::new(search, Object::new(Source::File, elf.path.as_os_str().as_encoded_bytes(), id), elf))
    }

    pub fn path(&self) -> &Path {
        &self.elf.path
    }

    pub fn build_id(&self) -> Option<BuildId> {
        self.elf.build_id
    }

    /// Returns the ELF machine, if it is a 64-bit file with the low bytes first.
    pub fn machine(&self) -> Option<u16> {
        self.elf.machine64()
    }

    pub fn is_big_endian(&self) -> bool {
        self.elf.is_big_endian()
    }

    /// Returns 4 or 8.
    pub fn address_size(&self) -> usize {
        self.elf.address_size()
    }

    fn debug_file(&self) -> Option<&Elf> {
        let whole = self.elf.has_symtab && self.elf.has_section(".debug_info");
        self.debug_file
            .get_or_init(|| (!whole).then(|| self.search.debug_file(&self.object, &self.elf))?)
            .as_ref()
    }

    /// Returns a section's address and contents.
    pub fn section(&self, name: &str) -> Option<(u64, &'static [u8])> {
        self.elf.section(name).map(|section: Section| (section.address, section.leak()))
    }

    /// Returns every name of every function and variable.
    pub fn labels(&self) -> Vec<Label> {
        self.elf.labels((!self.elf.has_symtab).then(|| self.debug_file()).flatten())
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.elf.is_code(LinkAddress(address))
    }

    pub fn offset_of(&self, address: u64) -> Option<FileOffset> {
        Segment::unlink(&self.elf.segments(), LinkAddress(address))
    }

    pub fn address_at(&self, offset: FileOffset) -> Option<u64> {
        Segment::link(&self.elf.segments(), offset).map(|address| address.0)
    }

    /// Reads the debug information, with the locations of variables.
    pub fn dwarf(&self) -> Option<Dwarf<Reader>> {
        let debug = [Some(&self.elf), self.debug_file()]
            .into_iter()
            .flatten()
            .find(|elf| elf.has_section(".debug_info"))?;
        self.split.get_or_init(|| Split::new([&self.elf.path, &debug.path], dwarf::Detail::Variables));
        dwarf::load(debug, self.search.shared_file(&self.object, debug).as_ref(), dwarf::Detail::Variables)
    }

    /// Returns the rest of a unit that was built with `-gsplit-dwarf`.
    pub fn split_dwarf(&self, parent: &Dwarf<Reader>, skeleton: &Unit<Reader>) -> Option<Dwarf<Reader>> {
        let name = skeleton.dwo_name().ok()?.and_then(|name| parent.attr_string(skeleton, name).ok());
        self.split.get()?.find(parent, skeleton.dwo_id?, skeleton.comp_dir, name, self.search.dwarf_options())
    }

    /// Returns the canonical frame address at an instruction, as a DWARF register and an offset from it.
    pub fn frame_address(&self, address: u64) -> Option<(u16, i64)> {
        self.tables
            .get_or_init(|| self.elf.machine64().and_then(|_| Tables::new(&self.elf)))
            .as_ref()?
            .frame_address(address, &self.elf, || self.debug_file())
    }
}

//! Something that holds code: a file, the kernel, a module, the vDSO or a JIT's memory.

use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};

use ferf_abi::BuildId;
use ferf_abi::sideband::Mmap;
use ferf_buildid_cache::{RecordedFile, RecordedKind};
use ferf_elf::{Elf, FileOffset, Identity, LinkAddress, Missing, Segment, Slots, Table};
use ferf_gopclntab::GoTable;
use ferf_jit::{Code, Layer};
use ferf_kallsyms::{KERNEL_NAME, module_name};
use ferf_unwind::Tables;

use crate::dwarf::Lines;
use crate::stored::Content;
use crate::stored::schema::Symbols;
use crate::typed_code::TypedCode;
use crate::{Source, StoredObject};

pub struct Object {
    pub source: Source,
    /// It is what `script` shows.
    pub path: Box<[u8]>,
    /// It is what `report` shows.
    pub name: Box<[u8]>,
    pub build_id: Option<BuildId>,
    pub identity: Identity,
    /// It is what the recording holds of it.
    pub stored: Option<Arc<StoredObject>>,
    /// This is its file, if a recorder has kept that open.
    pub held: Option<Arc<File>>,
    /// It is the last process that mapped it, or 0.
    process: AtomicI32,
    /// It is true once a process has mapped it as code.
    has_code: AtomicBool,
    /// These are true once it is being loaded on a guess, and once a lookup has found it without symbols.
    is_loaded_ahead: AtomicBool,
    pub(crate) was_missed: AtomicBool,
    /// It is true if a name has been shown that lists several functions, because a JIT's map has no times.
    pub(crate) shown_ambiguous: AtomicBool,
    pub(crate) image: OnceLock<Result<Image, Missing>>,
    pub(crate) debug_file: OnceLock<Option<Elf>>,
    pub(crate) symbols: OnceLock<Result<Table, Missing>>,
    pub(crate) tables: OnceLock<Option<Box<Tables>>>,
    pub(crate) lines: OnceLock<Option<Box<Lines>>>,
    pub(crate) go_table: OnceLock<Result<Option<Box<GoTable>>, Missing>>,
    pub(crate) typed: OnceLock<Box<TypedCode>>,
    pub(crate) slots: OnceLock<Box<Slots>>,
}

/// An `Image` holds an object's ELF file, and which of its addresses each offset is.
pub(crate) struct Image {
    pub elf: Elf,
    pub segments: Vec<Segment>,
}

impl Image {
    pub fn new(elf: Elf) -> Image {
        Image { segments: elf.segments(), elf }
    }

    pub fn linked(&self, offset: FileOffset) -> Option<LinkAddress> {
        Segment::link(&self.segments, offset)
    }
}

impl<'a> From<&'a Object> for RecordedFile<'a> {
    fn from(object: &'a Object) -> RecordedFile<'a> {
        let kind = match object.source {
            Source::File => RecordedKind::File,
            Source::Vdso => RecordedKind::Vdso,
            Source::Kernel(_) => RecordedKind::Kernel,
            _ => RecordedKind::Other,
        };
        RecordedFile { kind, path: &object.path, build_id: object.build_id, held: object.held.as_ref() }
    }
}

impl Object {
    pub fn new(source: Source, path: &[u8], build_id: Option<BuildId>) -> Object {
        let file_name = ferf_elf::files::file_name(path);
        let name = match source {
            Source::Jit(pid) | Source::JitDump(Layer { pid, .. }) => format!("[JIT] tid {pid}").into_bytes(),
            Source::Module(_) => module_name(file_name),
            Source::Kernel(_) if path != KERNEL_NAME => b"[kernel.vmlinux]".to_vec(),
            _ => file_name.to_vec(),
        };
        Object {
            source,
            path: path.into(),
            name: name.into(),
            build_id,
            identity: Identity::default(),
            stored: None,
            held: None,
            process: AtomicI32::new(0),
            has_code: AtomicBool::new(false),
            is_loaded_ahead: AtomicBool::new(false),
            was_missed: AtomicBool::new(false),
            shown_ambiguous: AtomicBool::new(false),
            image: OnceLock::new(),
            debug_file: OnceLock::new(),
            symbols: OnceLock::new(),
            tables: OnceLock::new(),
            lines: OnceLock::new(),
            go_table: OnceLock::new(),
            typed: OnceLock::new(),
            slots: OnceLock::new(),
        }
    }

    /// If this object is from a dump, this returns the code at `offset` and the distance from its start.
    pub fn jit_code(&self, offset: FileOffset) -> Option<(&Arc<Code>, u64)> {
        if let Source::JitDump(layer) = &self.source { layer.at(offset) } else { None }
    }

    /// Returns the file and the line at `offset`, if this is code from a dump that has them.
    pub fn jit_line(&self, offset: FileOffset) -> Option<(&[u8], u32)> {
        let (code, distance) = self.jit_code(offset)?;
        code.line_at(distance).map(|line| (line.file, line.line))
    }

    /// Notes a process that has mapped it. While that runs, the file can be read in its namespace.
    pub fn mapped_by(&self, map: &Mmap) {
        self.process.store(map.pid, Ordering::Relaxed);
        self.has_code.fetch_or(map.is_executable(), Ordering::Relaxed);
    }

    pub(crate) fn process(&self) -> Option<i32> {
        Some(self.process.load(Ordering::Relaxed)).filter(|&pid| pid > 0)
    }

    /// Returns what the recording holds of it, if that includes names.
    fn stored_names(&self) -> Option<&StoredObject> {
        self.stored.as_deref().filter(|stored| stored.has_names)
    }

    /// Returns whether the recording holds its names, so that its file is needed only for code and source lines.
    pub fn has_stored_names(&self) -> bool {
        self.stored_names().is_some()
    }

    #[inline]
    pub(crate) fn stored_content(&self) -> Option<&Content> {
        self.stored_names().map(StoredObject::content)
    }

    /// Returns whether the recording says of any of its instructions which functions were inlined there.
    pub fn has_stored_inlines(&self) -> bool {
        self.stored_content().is_some_and(Content::has_inlined)
    }

    /// Returns whether its unwind rules were stored by a version that could not read those of 32-bit code.
    pub fn predates_32_bit_rules(&self) -> bool {
        self.stored_content().is_some_and(|stored| !stored.knows_32_bit)
    }

    fn has_own_symbols(&self) -> bool {
        self.symbols.get().is_some_and(Result::is_ok)
    }

    /// Returns which names its file had when they were stored, if the stored ones have been asked for.
    fn stored_symbols(&self) -> Option<Symbols> {
        self.stored_names().filter(|stored| stored.is_used()).map(|stored| stored.symbols)
    }

    pub fn has_shown_ambiguous_name(&self) -> bool {
        self.shown_ambiguous.load(Ordering::Relaxed)
    }

    /// Returns whether its symbols were loaded, and are only those that it exports.
    pub fn is_stripped(&self) -> bool {
        if !self.has_own_symbols() {
            return self.stored_symbols() == Some(Symbols::Exported);
        }
        let debug = self.debug_file.get().and_then(Option::as_ref);
        // Go's table names all of a program but its C code, which would come with an `.eh_frame`.
        let is_all_go = |elf: &Elf| self.has_go_table() && !elf.has_section(".eh_frame");
        let bare = |elf: &Elf| !elf.has_symtab && !elf.has_section(".gnu_debugdata") && !is_all_go(elf);
        matches!(self.image.get(), Some(Ok(image)) if bare(&image.elf)) && debug.is_none_or(bare)
    }

    fn has_go_table(&self) -> bool {
        matches!(self.go_table.get(), Some(Ok(Some(_))))
    }

    /// Returns whether source lines were asked for, and it has none.
    pub fn lacks_lines(&self) -> bool {
        self.is_loaded()
            && !self.has_go_table()
            && (matches!(self.lines.get(), Some(None)) || matches!(self.image.get(), Some(Err(_))))
    }

    /// Notes that its symbols are loaded in case they are needed. That alone does not count as asking for them.
    pub fn note_loading_ahead(&self) {
        self.is_loaded_ahead.store(true, Ordering::Relaxed);
    }

    /// Returns why there are no symbols, if some were asked for.
    pub fn missing(&self) -> Option<&Missing> {
        if self.has_stored_names() {
            let is_bare = self.stored_symbols() == Some(Symbols::None) && !self.has_own_symbols();
            return is_bare.then_some(&Missing::Stripped);
        }
        if self.is_loaded_ahead.load(Ordering::Relaxed) && !self.was_missed.load(Ordering::Relaxed) {
            return None;
        }
        let why = self.symbols.get().map_or_else(|| self.missing_file(), |symbols| symbols.as_ref().err());
        // A file of mere data has no symbols that could be missing.
        let is_only_data = self.process().is_some() && !self.has_code.load(Ordering::Relaxed);
        why.filter(|why| !(is_only_data && matches!(why, Missing::NotElf(_))))
    }

    /// Returns why the file of a program or library is not there, if it was asked for.
    pub fn missing_file(&self) -> Option<&Missing> {
        self.image.get().filter(|_| self.source == Source::File)?.as_ref().err()
    }

    /// Gives back the pages of the mapped file that reading names has brought in.
    pub fn release(&self) {
        if let Some(Ok(table)) = self.symbols.get() {
            table.release();
        }
    }

    /// Returns whether symbols were asked for and found.
    pub fn is_loaded(&self) -> bool {
        self.has_own_symbols() || self.stored_symbols().is_some_and(|symbols| symbols != Symbols::None)
    }
}

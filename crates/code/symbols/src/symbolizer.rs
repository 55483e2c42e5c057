//! Loading what is known of each object when it is first needed, and looking addresses up in it.

use std::borrow::Cow;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use ferf_abi::BuildId;
use ferf_demangle::demangle;
use ferf_elf::files::path_of;
use ferf_elf::{
    Claim, Elf, FileOffset, LinkAddress, MODULE_START, Missing, Names, SearchStep, Segment, Symbol, SymbolId,
    Table, running_vdso, running_vdso32,
};

use crate::dwarf::Lines;
use crate::finder::{open_build, same_build};
use crate::kcore::Kcore;
use crate::object::Image;
use crate::recorded_kernel::{KernelSymbols, moved};
use crate::texts::Texts;
use crate::{Object, Scope, Search, Source, TextId};

pub struct Symbolizer {
    search: Search,
    pub jit: ferf_jit::Locator,
    pub(crate) kernel: KernelSymbols,
    pub(crate) kcore: OnceLock<Result<Kcore, Missing>>,
    has_vmlinux: OnceLock<bool>,
    texts: Arc<Texts>,
}

/// An object has no debug information, or none for an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoLine {
    InObject,
    AtAddress,
}

impl Symbolizer {
    pub fn new(search: Search) -> Symbolizer {
        Symbolizer {
            texts: search.common.as_ref().map(|common| common.texts.clone()).unwrap_or_default(),
            jit: ferf_jit::Locator::new(ferf_jit::Policy {
                symfs: search.symfs.clone(),
                trust_all: search.trust_all,
                recording_ended: search.recording_ended,
            }),
            search,
            kernel: KernelSymbols::default(),
            kcore: OnceLock::new(),
            has_vmlinux: OnceLock::new(),
        }
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    /// Loads the object's names now, so that a later lookup need not wait.
    pub fn prepare(&self, object: &Object) {
        if object.stored_content().is_none() && object.source != Source::Nameless {
            object.symbols.get_or_init(|| self.load(object));
        }
    }

    /// Loads its debug information too.
    pub fn prepare_inlined(&self, object: &Object) {
        let _ = self.lines(object, FileOffset(0));
        self.prepare(object);
    }

    /// Returns the symbol at `offset`, and the distance from its start.
    #[inline]
    pub fn find(&self, object: &Object, offset: FileOffset) -> Option<(SymbolId, u64)> {
        let stored = object.stored_content().and_then(|stored| stored.functions.find(offset));
        stored
            .map(|(symbol, distance)| (symbol.as_stored(), distance))
            .or_else(|| self.table(object)?.find(offset))
    }

    /// Returns the segments of the object's file, or none if that is missing.
    pub fn segments<'a>(&self, object: &'a Object) -> &'a [Segment] {
        self.image(object).map_or(&[], |image| &image.segments)
    }

    /// Returns the symbol whose stated size covers `address`, and the distance from its start.
    pub fn variable(&self, object: &Object, address: LinkAddress) -> Option<(SymbolId, u64)> {
        let table = self.table(object)?;
        table.find_linked(address).filter(|&(symbol, _)| table.stated_size(symbol).is_some())
    }

    /// Returns for how many offsets from this one on [`Self::find`] gives the same symbol, or none. It is at least 1.
    pub fn same_for(&self, object: &Object, offset: FileOffset) -> u64 {
        let stored = object.stored_content().map(|stored| &stored.functions);
        let is_stored = stored.is_some_and(|stored| stored.find(offset).is_some());
        let own = if is_stored { None } else { self.table(object) };
        stored.into_iter().chain(own).map(|table| table.same_for(offset)).min().unwrap_or(u64::MAX)
    }

    /// Starts to bring what one step of [`Self::find`] reads into the CPU's cache.
    #[inline]
    pub fn prefetch(&self, object: &Object, offset: FileOffset, step: SearchStep) {
        if let Some(table) =
            object.stored_content().map(|stored| &stored.functions).or_else(|| self.table(object))
        {
            table.prefetch(offset, step);
        }
    }

    /// Returns the table that a symbol from [`Self::find`] is in, and its id there.
    pub(crate) fn table_of<'a>(&self, object: &'a Object, symbol: SymbolId) -> Option<(&'a Table, SymbolId)> {
        match symbol.stored() {
            Some(symbol) => Some((&object.stored_content()?.functions, symbol)),
            None => Some((self.table(object)?, symbol)),
        }
    }

    /// Returns whether `offset` is the end of a function whose last instruction is a call.
    pub fn follows_last_call(&self, object: &Object, offset: FileOffset) -> bool {
        let follows = || {
            let table = self.table(object).filter(|_| object.source == Source::File)?;
            // Code after a label goes on into the next.
            table
                .find(FileOffset(offset.0.checked_sub(1)?))
                .and_then(|(symbol, _)| table.stated_size(symbol))?;
            let elf = &self.image(object).ok()?.elf;
            Some(
                ferf_unwind::Arch::of_elf(elf)?
                    .ends_with_call(elf.bytes.get(..usize::try_from(offset.0).ok()?)?),
            )
        };
        object.stored_content().and_then(|stored| stored.follows_last_call(offset)).or_else(follows)
            == Some(true)
    }

    /// Returns whether the object's file has instructions at `offset`. It is `None` if there is no file to tell.
    pub fn is_code(&self, object: &Object, offset: FileOffset) -> Option<bool> {
        let image = self.image(object).ok()?;
        Some(image.linked(offset).is_some_and(|address| image.elf.is_code(address)))
    }

    /// Returns the instructions of the function at `offset`, unless it is so large that reading them for each address
    /// is slow.
    pub(crate) fn function_code<'a>(&self, object: &'a Object, offset: FileOffset) -> Option<&'a [u8]> {
        const LARGEST: usize = 16 << 10;
        let table = self.table(object)?;
        let (symbol, distance) = table.find(offset)?;
        let code = self
            .image(object)
            .ok()?
            .elf
            .bytes
            .get(usize::try_from(offset.0.checked_sub(distance)?).ok()?..)?;
        code.get(..table.stated_size(symbol).filter(|&size| size <= LARGEST)?)
    }

    pub fn name<'a>(&self, object: &'a Object, symbol: SymbolId) -> Cow<'a, [u8]> {
        let demangled = match object.source {
            Source::File | Source::Vdso | Source::Vdso32 => !self.search.keep_mangled,
            Source::Kernel(_) | Source::Module(_) | Source::Guest(_) => self.search.demangles_kernel,
            _ => false,
        };
        let name = self.table_of(object, symbol).map(|(table, symbol)| table.name(symbol, demangled));
        let name = name.unwrap_or_default();
        if matches!(object.source, Source::Jit(_)) && name.starts_with(ferf_jit::AMBIGUOUS) {
            object.shown_ambiguous.store(true, Ordering::Relaxed);
        }
        name
    }

    /// Returns where a symbol starts, and its size.
    pub fn extent(&self, object: &Object, symbol: SymbolId) -> Option<(FileOffset, u32)> {
        let (table, symbol) = self.table_of(object, symbol)?;
        table.extent(symbol)
    }

    /// Returns the `file:line` of the instruction at `offset`.
    pub fn line(&self, object: &Object, offset: FileOffset) -> Result<TextId, NoLine> {
        if matches!(object.source, Source::JitDump(_)) {
            let (file, number) = object.jit_line(offset).ok_or(NoLine::InObject)?;
            return Ok(self.texts.intern_line(file, number, self.search.full_paths));
        }
        let by_dwarf = self.lines(object, offset).and_then(|(lines, address)| {
            lines.line(address, self.search.dwarf_options(), &self.texts).ok_or(NoLine::AtAddress)
        });
        by_dwarf.or_else(|why| self.go_line(object, offset, why))
    }

    /// Returns the functions at `offset`, from the innermost outwards, with their lines if `lines` asks for those. The
    /// last is the one that the symbol table knows.
    pub fn scopes(&self, object: &Object, offset: FileOffset, lines: bool) -> Result<Vec<Scope>, NoLine> {
        if matches!(object.source, Source::JitDump(_)) && lines {
            return Ok(vec![Scope { inlined: None, line: Some(self.line(object, offset)?) }]);
        }
        if let Some(stored) =
            object.stored_content().filter(|_| !lines).and_then(|stored| stored.inlined(offset))
        {
            let text = |name: &[u8]| {
                let demangled = (!self.search.keep_mangled).then(|| demangle(name)).flatten();
                Some(self.texts.intern(demangled.as_deref().unwrap_or(name)))
            };
            let names = stored.ok_or(NoLine::AtAddress)?.map(text).chain([None]);
            return Ok(names.map(|inlined| Scope { inlined, line: None }).collect());
        }
        // Inlined functions are shown unasked, so they are no reason to download hundreds of megabytes.
        let has_vmlinux = || self.search.has_vmlinux(object, self.kernel.release());
        if !lines && matches!(object.source, Source::Kernel(_)) && !self.has_vmlinux.get_or_init(has_vmlinux)
        {
            return Err(NoLine::InObject);
        }
        let by_dwarf = self.lines(object, offset).and_then(|(known, address)| {
            let mut scopes = Vec::new();
            known.scopes(address, lines, self.search.dwarf_options(), &self.texts, &mut scopes);
            if scopes.is_empty() { Err(NoLine::AtAddress) } else { Ok(scopes) }
        });
        by_dwarf.or_else(|why| self.go_scopes(object, offset, lines, why))
    }

    /// Returns the address that a disassembler has for `offset`.
    pub fn link_address(&self, object: &Object, offset: FileOffset) -> u64 {
        let linked = || self.image(object).ok()?.linked(offset);
        (object.source == Source::File).then(linked).flatten().map_or(offset.0, |address| address.0)
    }

    /// Returns the id of `file:line`, in the form that [`Self::line`] has for an instruction.
    pub fn intern_line(&self, file: &[u8], line: u32) -> TextId {
        self.texts.intern_line(file, line, self.search.full_paths)
    }

    pub fn intern_text(&self, text: &[u8]) -> TextId {
        self.texts.intern(text)
    }

    pub fn text(&self, id: TextId) -> Arc<[u8]> {
        self.texts.get(id)
    }

    pub(crate) fn lines<'a>(
        &self,
        object: &'a Object,
        offset: FileOffset,
    ) -> Result<(&'a Lines, LinkAddress), NoLine> {
        let image = self.image(object).map_err(|_| NoLine::InObject)?;
        let load = || {
            let debug = self.file_with_dwarf(object)?;
            let program = self.search.rooted(path_of(&object.path));
            Lines::new(debug, self.search.shared_file(object, debug).as_ref(), &program).map(Box::new)
        };
        let lines = object.lines.get_or_init(load).as_ref().ok_or(NoLine::InObject)?;
        Ok((lines, image.linked(offset).ok_or(NoLine::AtAddress)?))
    }

    pub(crate) fn file_with_dwarf<'a>(&self, object: &'a Object) -> Option<&'a Elf> {
        let has_dwarf = |elf: &&Elf| elf.has_section(".debug_info");
        Some(&self.image(object).ok()?.elf)
            .filter(has_dwarf)
            .or_else(|| self.debug_file(object).filter(has_dwarf))
    }

    /// Returns the ELF file of an object that has one.
    pub(crate) fn image<'a>(&self, object: &'a Object) -> Result<&'a Image, &'a Missing> {
        let release = || self.kernel.release();
        let load = || match &object.source {
            Source::File => self.search.program(object).map(Image::new),
            Source::Vdso => self.vdso(object.build_id).map(Image::new),
            Source::Vdso32 => self.vdso32().map(Image::new),
            Source::Kernel(anchor) => self.search.vmlinux(object, release()).map(|elf| {
                let linked = anchor.as_ref().and_then(|anchor| elf.address_of(&anchor.symbol));
                Image { segments: vec![moved(anchor.as_ref(), linked)], elf }
            }),
            Source::Module(_) => (self.search.module(object, release()))
                .map(|elf| Image { elf, segments: vec![Segment::shifted(0, MODULE_START)] }),
            Source::Guest(code) => self.guest_image(object, code),
            _ => Err(Missing::NotFound),
        };
        object.image.get_or_init(load).as_ref()
    }

    pub(crate) fn debug_file<'a>(&self, object: &'a Object) -> Option<&'a Elf> {
        object
            .debug_file
            .get_or_init(|| self.search.debug_file(object, &self.image(object).ok()?.elf))
            .as_ref()
    }

    fn vdso(&self, recorded: Option<BuildId>) -> Result<Elf, Missing> {
        let same = |own: &Elf| recorded.map_or(self.is_running_kernel(), |_| same_build(own, recorded));
        let cached =
            || self.search.cached(recorded, "vdso").iter().find_map(|path| open_build(path, recorded).ok());
        let own = running_vdso().and_then(|image| Elf::new(image.into()));
        own.filter(same).or_else(cached).ok_or(Missing::OtherKernel)
    }

    fn vdso32(&self) -> Result<Elf, Missing> {
        self.is_running_kernel().then_some(()).ok_or(Missing::OtherKernel)?;
        running_vdso32().and_then(|image| Elf::new(image.to_vec().into())).ok_or(Missing::NotFound)
    }

    #[inline]
    pub(crate) fn table<'a>(&self, object: &'a Object) -> Option<&'a Table> {
        if object.source == Source::Nameless {
            return None;
        }
        let table = object.symbols.get_or_init(|| self.load(object)).as_ref().ok();
        // All workers come here for each address, so they write the flag only once.
        if table.is_none() && !object.was_missed.load(Ordering::Relaxed) {
            object.was_missed.store(true, Ordering::Relaxed);
        }
        table
    }

    fn load(&self, object: &Object) -> Result<Table, Missing> {
        match &object.source {
            Source::File | Source::Vdso | Source::Vdso32 | Source::Nameless => self.load_elf(object),
            Source::Kernel(anchor) => self.load_kernel(object, anchor.as_ref()),
            Source::Module(_) => self.load_module(object),
            Source::Guest(code) => self.load_guest(object, code),
            Source::Jit(pid) => self.jit.load_map(*pid, object.identity.process_started),
            Source::JitDump(layer) => Ok(layer.table()),
            Source::Generated => {
                let mut names = Names::default();
                let (start, name) = (LinkAddress(0), names.add(&[&object.name]));
                let whole = Symbol {
                    start,
                    size: u32::MAX,
                    name,
                    source: 0,
                    claim: Claim::Global,
                    open_ended: false,
                };
                Ok(Table::new(vec![whole], vec![names.into_bytes()], vec![Segment::shifted(0, 0)]))
            }
        }
    }

    pub(crate) fn load_elf(&self, object: &Object) -> Result<Table, Missing> {
        let Image { elf, segments } = self.image(object).map_err(Missing::clone)?;
        let debug =
            (!elf.has_symtab).then(|| self.debug_file(object)).flatten().filter(|debug| debug.has_symtab);
        let go = if elf.has_symtab || debug.is_some() { Ok(None) } else { self.go_table(object) };
        let of_go = go.ok().flatten().map(|table| table.symbols(segments)).unwrap_or_default();
        let table = elf.table_with(debug, segments.clone(), of_go);
        if table.is_empty() { Err(go.err().cloned().unwrap_or(Missing::Stripped)) } else { Ok(table) }
    }
}

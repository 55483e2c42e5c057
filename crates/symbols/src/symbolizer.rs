//! Loading what is known of each object when it is first needed, and looking addresses up in it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ferf_abi::BuildId;

use crate::dwarf::Lines;
use crate::elf::{Elf, MODULE_START, running_vdso};
use crate::files::path_of;
use crate::finder::{open_build, same_build};
use crate::kcore::Kcore;
use crate::kernel::{KALLSYMS, Kallsyms, WAITING_CODE};
use crate::object::Image;
use crate::table::{Claim, LinkAddress, Names, Segment, Symbol, Table};
use crate::texts::Texts;
use crate::{FileOffset, KernelAnchor, Missing, Object, Scope, Search, Source, SymbolId, TextId, jit};

#[derive(Default)]
struct RecordedKernel {
    /// Whether it is the one that runs now.
    running: bool,
    build_id: Option<BuildId>,
    release: String,
}

pub struct Symbolizer {
    search: Search,
    pub jit: jit::Locator,
    kernel: OnceLock<RecordedKernel>,
    modules: OnceLock<Result<Mutex<Kallsyms>, Missing>>,
    /// The link addresses of [`WAITING_CODE`].
    waiting_code: OnceLock<[Option<u64>; 4]>,
    pub(crate) kcore: OnceLock<Result<Kcore, Missing>>,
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
            search,
            jit: Default::default(),
            kernel: OnceLock::new(),
            modules: OnceLock::new(),
            waiting_code: OnceLock::new(),
            kcore: OnceLock::new(),
        }
    }

    pub fn search(&self) -> &Search {
        &self.search
    }

    /// Says which kernel the recording is from. Without a build id, the release or the anchor decides.
    pub fn set_kernel(
        &self,
        build_id: Option<BuildId>,
        release: Option<&str>,
        anchor: Option<&KernelAnchor>,
    ) {
        self.kernel.get_or_init(|| {
            let running = match (build_id, crate::running_kernel_build_id(), release) {
                (Some(recorded), Some(running), _) => recorded.padded() == running.padded(),
                (_, _, Some(release)) => rustix::system::uname().release().to_bytes() == release.as_bytes(),
                _ => crate::running_kernel_text()
                    .zip(anchor)
                    .is_some_and(|((now, _), then)| now.address == then.address),
            };
            RecordedKernel { running, build_id, release: release.unwrap_or_default().to_owned() }
        });
    }

    pub(crate) fn is_running_kernel(&self) -> bool {
        self.kernel.get().is_some_and(|kernel| kernel.running)
    }

    /// Loads the object's symbols now, so that a later lookup need not wait.
    pub fn prepare(&self, object: &Object) {
        self.table(object);
    }

    /// The symbol at `offset`, and the distance from its start.
    pub fn find(&self, object: &Object, offset: FileOffset) -> Option<(SymbolId, u64)> {
        self.table(object)?.find(offset)
    }

    /// Whether `offset` is in one of the kernel's functions for taking locks and for scheduling.
    pub fn is_waiting_code(&self, kernel: &Object, offset: FileOffset) -> bool {
        let Some(address) = self.table(kernel).and_then(|table| table.link(offset)) else { return false };
        let in_elf = || WAITING_CODE.map(|name| self.image(kernel).ok()?.elf.address_of(name));
        (self.waiting_code.get_or_init(in_elf).chunks(2))
            .any(|ends| matches!(*ends, [Some(start), Some(end)] if (start..end).contains(&address.0)))
    }

    /// Whether `offset` is the end of a function whose last instruction is a call.
    pub fn follows_last_call(&self, object: &Object, offset: FileOffset) -> bool {
        let follows = || {
            let table = self.table(object).filter(|_| object.source == Source::File)?;
            // Code after a label goes on into the next.
            table
                .find(FileOffset(offset.0.checked_sub(1)?))
                .and_then(|(symbol, _)| table.stated_size(symbol))?;
            let elf = &self.image(object).ok()?.elf;
            Some(elf.arch()?.ends_with_call(elf.bytes.get(..usize::try_from(offset.0).ok()?)?))
        };
        follows() == Some(true)
    }

    /// The instructions of the function at `offset`, unless it is so large that reading them for each address is slow.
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
        let demangled = !self.search.keep_mangled && matches!(object.source, Source::File | Source::Vdso);
        self.table(object).map_or(Cow::Borrowed(&[]), |table| table.name(symbol, demangled))
    }

    /// The `file:line` of the instruction at `offset`.
    pub fn line(&self, object: &Object, offset: FileOffset) -> Result<TextId, NoLine> {
        if matches!(object.source, Source::JitDump(_)) {
            let (file, number) = object.jit_line(offset).ok_or(NoLine::InObject)?;
            return Ok(self.texts.intern_line(file, number, self.search.full_paths));
        }
        let (lines, address) = self.lines(object, offset)?;
        lines.line(address, &self.search, &self.texts).ok_or(NoLine::AtAddress)
    }

    /// The functions at `offset`, from the innermost outwards, with their lines if `lines` asks for those. The last
    /// is the one that the symbol table knows.
    pub fn scopes(&self, object: &Object, offset: FileOffset, lines: bool) -> Result<Vec<Scope>, NoLine> {
        if matches!(object.source, Source::JitDump(_)) && lines {
            return Ok(vec![Scope { inlined: None, line: Some(self.line(object, offset)?) }]);
        }
        let ((known, address), mut scopes) = (self.lines(object, offset)?, Vec::new());
        known.scopes(address, lines, &self.search, &self.texts, &mut scopes);
        if scopes.is_empty() { Err(NoLine::AtAddress) } else { Ok(scopes) }
    }

    /// The address that a disassembler has for `offset`.
    pub fn link_address(&self, object: &Object, offset: FileOffset) -> u64 {
        let linked = || self.image(object).ok()?.linked(offset);
        (object.source == Source::File).then(linked).flatten().map_or(offset.0, |address| address.0)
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
            let has_lines = |elf: &&Elf| elf.has_section(".debug_info");
            let debug =
                Some(&image.elf).filter(has_lines).or_else(|| self.debug_file(object).filter(has_lines))?;
            let program = self.search.rooted(path_of(&object.path));
            Lines::new(debug, self.search.shared_file(object, debug).as_ref(), &program).map(Box::new)
        };
        let lines = object.lines.get_or_init(load).as_ref().ok_or(NoLine::InObject)?;
        Ok((lines, image.linked(offset).ok_or(NoLine::AtAddress)?))
    }

    /// The ELF file of an object that has one.
    pub(crate) fn image<'a>(&self, object: &'a Object) -> Result<&'a Image, &'a Missing> {
        let release = || self.kernel.get().map_or("", |kernel| &kernel.release);
        let load = || match &object.source {
            Source::File => self.search.program(object).map(Image::new),
            Source::Vdso => self.vdso(object.build_id).map(Image::new),
            Source::Kernel(anchor) => self.search.vmlinux(object, release()).map(|elf| {
                let linked = anchor.as_ref().and_then(|anchor| elf.address_of(&anchor.symbol));
                Image { segments: vec![moved(anchor.as_ref(), linked)], elf }
            }),
            Source::Module(_) => (self.search.module(object, release()))
                .map(|elf| Image { elf, segments: vec![Segment::shifted(0, MODULE_START)] }),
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

    pub(crate) fn table<'a>(&self, object: &'a Object) -> Option<&'a Table> {
        if object.source == Source::Nameless {
            return None;
        }
        object.symbols.get_or_init(|| self.load(object)).as_ref().ok()
    }

    fn load(&self, object: &Object) -> Result<Table, Missing> {
        match &object.source {
            Source::File | Source::Vdso | Source::Nameless => self.load_elf(object),
            Source::Kernel(anchor) => self.load_kernel(object, anchor.as_ref()),
            Source::Module(_) => self.load_module(object),
            Source::Jit(pid) => jit::load_map(*pid, &self.jit, &self.search),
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

    fn load_elf(&self, object: &Object) -> Result<Table, Missing> {
        let Image { elf, segments } = self.image(object).map_err(Missing::clone)?;
        let debug =
            (!elf.has_symtab).then(|| self.debug_file(object)).flatten().filter(|debug| debug.has_symtab);
        Some(elf.table(debug, segments.clone())).filter(|table| !table.is_empty()).ok_or(Missing::Stripped)
    }

    fn load_kernel(&self, object: &Object, anchor: Option<&KernelAnchor>) -> Result<Table, Missing> {
        if self.search.vmlinux.is_some() && self.search.kallsyms.is_none() {
            return self.load_elf(object);
        }
        // A cached copy reads ten times faster than the kernel's own, and the anchor makes up for a reboot.
        let cached = if anchor.is_some() || !self.is_running_kernel() {
            self.search.cached(object.build_id, "kallsyms")
        } else {
            Vec::new()
        };
        match self.read_kallsyms(cached.into_iter().chain(self.live_kallsyms()), anchor, false) {
            Ok(mut kallsyms) => {
                let segment = moved(anchor, kallsyms.anchor);
                self.waiting_code.get_or_init(|| kallsyms.waiting_code);
                kallsyms.take(b"", |_| segment).ok_or(Missing::Stripped)
            }
            // Without the anchor, nothing says how far the kernel was from where it was linked.
            Err(why) if anchor.is_none() || self.search.kallsyms.is_some() => Err(why),
            Err(why) => self.load_elf(object).map_err(|_| why),
        }
    }

    fn load_module(&self, object: &Object) -> Result<Table, Missing> {
        let by_kallsyms = || {
            let kallsyms = self.modules.get_or_init(|| {
                let cached =
                    self.search.cached(self.kernel.get().and_then(|kernel| kernel.build_id), "kallsyms");
                self.read_kallsyms(self.live_kallsyms().into_iter().chain(cached), None, true).map(Mutex::new)
            });
            let mut kallsyms =
                kallsyms.as_ref().map_err(Missing::clone)?.lock().unwrap_or_else(PoisonError::into_inner);
            // A module lies elsewhere each time that it is loaded, and starts with its code.
            kallsyms
                .take(&object.name, |first| Segment::shifted(0, first & !0xfff))
                .ok_or(Missing::OtherKernel)
        };
        let name = String::from_utf8_lossy(&object.name);
        let loaded = || crate::loaded_module_build_id(Path::new("/"), name.trim_matches(['[', ']']));
        match object.build_id.filter(|_| self.search.kallsyms.is_none()).map(|id| (id, loaded())) {
            Some((recorded, Some(now))) if recorded.padded() != now.padded() => self.load_elf(object),
            Some((_, None)) => self.load_elf(object).or_else(|why| by_kallsyms().map_err(|_| why)),
            _ => by_kallsyms().or_else(|why| self.load_elf(object).map_err(|_| why)),
        }
    }

    fn live_kallsyms(&self) -> Option<PathBuf> {
        self.is_running_kernel().then(|| KALLSYMS.into())
    }

    /// The file that the user named, or else the first of `paths` that can be read.
    fn read_kallsyms(
        &self,
        paths: impl Iterator<Item = PathBuf>,
        anchor: Option<&KernelAnchor>,
        modules: bool,
    ) -> Result<Kallsyms, Missing> {
        if let Some(path) = &self.search.kallsyms {
            return Kallsyms::read(path, anchor, modules);
        }
        let mut why = Missing::OtherKernel;
        for path in paths {
            match Kallsyms::read(&path, anchor, modules) {
                Ok(kallsyms) => return Ok(kallsyms),
                Err(Missing::NotFound) => {}
                Err(other) => why = other,
            }
        }
        Err(why)
    }
}

/// The kernel's addresses, from where the anchor was during the recording to where a file has it.
fn moved(anchor: Option<&KernelAnchor>, now: Option<u64>) -> Segment {
    anchor.zip(now).map_or(Segment::shifted(0, 0), |(then, now)| Segment::shifted(then.address, now))
}

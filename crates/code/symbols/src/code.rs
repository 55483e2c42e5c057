//! A function's machine code, from wherever its object keeps that, and what the addresses in it mean.

use std::path::PathBuf;

use ferf_demangle::demangle;
use ferf_diagnostic::Diagnostic;
use ferf_elf::files::path_of;
use ferf_elf::{FileOffset, LinkAddress, Missing, Relocation, Slot, SymbolId};

use crate::kcore::{KCORE, Kcore};
use crate::{Object, Source, Symbolizer};

/// A label reaches to the end of its section, and a damaged table can state any size.
const LARGEST: u32 = 4 << 20;

pub struct Function {
    /// It is the start, as samples say it.
    pub start: FileOffset,
    /// It is the start, as the code's own instructions say it.
    pub address: u64,
    pub bytes: Vec<u8>,
    /// It is ELF's number for its architecture.
    pub machine: u16,
    pub origin: Origin,
    pub file: PathBuf,
    pub section: Option<Box<[u8]>>,
    /// They are in order. Only code from a module's file has any.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    File,
    /// It is the running kernel's memory.
    Kcore,
    JitDump,
}

/// A `Referent` says what an instruction refers to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Referent {
    /// It has the distance from the symbol's start.
    Symbol(SymbolId, u64),
    /// It is the entry of the GOT for a symbol of this object, or for one of this name.
    Slot(Result<SymbolId, Vec<u8>>),
}

/// A `NoCode` says why a function's instructions cannot be shown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoCode {
    #[error(transparent)]
    File(Missing),
    #[error("{} has only its symbols, and not its code", .0.display())]
    OnlySymbols(PathBuf),
    #[error("no vmlinux of this build was found, and {}", without_kcore(.0))]
    Kernel(Missing),
    #[error("no file of this build of the module was found, and {}", without_kcore(.0))]
    Module(Missing),
    #[error("a JIT's map file has names, but no code")]
    JitMap,
    #[error("its jitdump file is gone, or the runtime left the code out of it")]
    LeftOut,
    #[error("the kernel generated this code, and the recording has no copy of it")]
    Generated,
    #[error("ferf disassembles only x86 and arm64, and this is code for ELF machine {0}")]
    Machine(u16),
}

fn without_kcore(why: &Missing) -> String {
    match why {
        Missing::NotFound => format!("this kernel has no {KCORE}"),
        Missing::OtherKernel => "the one that runs now is not the recorded one".to_owned(),
        why => why.to_string(),
    }
}

impl From<&NoCode> for Diagnostic {
    fn from(cause: &NoCode) -> Diagnostic {
        Diagnostic::new(cause.to_string(), cause.fix())
    }
}

ferf_diagnostic::into_diagnostic!(NoCode);

impl NoCode {
    /// Returns what would give the code.
    pub fn fix(&self) -> &'static str {
        match self {
            NoCode::File(Missing::OtherKernel) => {
                "annotate on the recorded machine, or unpack its `ferf archive` here"
            }
            NoCode::File(why) => why.fix(),
            NoCode::OnlySymbols(_) => Missing::NotFound.fix(),
            NoCode::Kernel(Missing::Unreadable(..) | Missing::Hidden(_)) => {
                "run as root on a kernel that is not locked down, or give its vmlinux with -k"
            }
            NoCode::Kernel(_) => {
                "install the kernel's debug package, give its vmlinux with -k, or set DEBUGINFOD_URLS"
            }
            NoCode::Module(_) => {
                "run as root while the module is loaded, or put its /lib/modules under a directory and give that with --symfs"
            }
            NoCode::JitMap => "make the runtime write a jitdump file, as with `node --perf-prof`",
            NoCode::LeftOut => "put the dump back, or else use the runtime's own disassembler",
            NoCode::Generated => "for a BPF program, use `bpftool prog dump jited`",
            NoCode::Machine(_) => "use perf, with an objdump for that machine",
        }
    }
}

impl Symbolizer {
    /// Returns the code of a symbol that [`Self::find`] gave. The kernel's and a module's is from their file, which may
    /// also have source lines, or else from memory.
    pub fn function(&self, object: &Object, symbol: SymbolId) -> Result<Function, NoCode> {
        let extent = self.table_of(object, symbol).and_then(|(table, symbol)| table.extent(symbol));
        let (start, size) = extent.ok_or(NoCode::File(Missing::Stripped))?;
        let size = size.min(LARGEST) as usize;
        let (from_file, from_kcore) =
            (|| self.in_file(object, start, size), || self.in_kcore(object, start, size));
        match &object.source {
            Source::File | Source::Vdso | Source::Vdso32 | Source::Guest(_) | Source::Nameless => from_file(),
            // A vmlinux that was asked for is not passed over in silence.
            Source::Kernel(_) if self.search().vmlinux.is_some() => from_file(),
            // A copy has the code as it ran.
            Source::Kernel(_) | Source::Module(_) if self.search().kcore_copy.is_some() => {
                from_kcore().or_else(|_| from_file())
            }
            Source::Kernel(_) => from_file().or_else(|_| from_kcore().map_err(NoCode::Kernel)),
            Source::Module(_) => from_file().or_else(|_| from_kcore().map_err(NoCode::Module)),
            Source::JitDump(_) => in_dump(object, start),
            Source::Jit(_) => Err(NoCode::JitMap),
            Source::Generated => Err(NoCode::Generated),
        }
    }

    fn in_file(&self, object: &Object, start: FileOffset, size: usize) -> Result<Function, NoCode> {
        let image = self.image(object).map_err(|why| NoCode::File(why.clone()))?;
        // Only its symbols say how far the kernel was from where it was linked.
        if matches!(object.source, Source::Kernel(_)) && !image.elf.has_symtab {
            return Err(NoCode::File(Missing::Stripped));
        }
        let read = || {
            let (elf, linked) = (&image.elf, image.linked(start)?);
            let (address, bytes, relocations) = match elf.module_code(linked, size) {
                Some(code) => (code.address, code.bytes.to_vec(), code.relocations),
                None => {
                    let rest = elf.loaded_from(linked)?;
                    (linked.0, rest[..size.min(rest.len())].to_vec(), Vec::new())
                }
            };
            let named = matches!(object.source, Source::File | Source::Vdso | Source::Vdso32);
            Some(Function {
                start,
                address,
                bytes,
                machine: elf.machine(),
                origin: Origin::File,
                file: if named { path_of(&object.path).into() } else { elf.path.clone() },
                section: elf.section_at(linked).map(Box::from),
                relocations,
            })
        };
        read().ok_or_else(|| NoCode::OnlySymbols(image.elf.path.clone()))
    }

    pub(crate) fn kcore(&self) -> Result<&Kcore, Missing> {
        let copy = self.search().kcore_copy.as_deref();
        let open = || {
            if copy.is_some() || self.is_running_kernel() {
                Kcore::open(copy)
            } else {
                Err(Missing::OtherKernel)
            }
        };
        self.kcore.get_or_init(open).as_ref().map_err(Missing::clone)
    }

    fn in_kcore(&self, object: &Object, start: FileOffset, size: usize) -> Result<Function, Missing> {
        let kcore = self.kcore()?;
        let address = kcore.address(object, start)?;
        Ok(Function {
            start,
            address,
            bytes: kcore.read(address, size)?,
            machine: kcore.machine,
            origin: Origin::Kcore,
            file: kcore.path.clone(),
            section: None,
            relocations: Vec::new(),
        })
    }

    /// Returns what `object` has at an address that `function` holds. Code from a file can refer only to its own
    /// object.
    pub fn referent(&self, object: &Object, function: &Function, address: u64) -> Option<Referent> {
        let offset = match (function.origin, &object.source) {
            (Origin::File, Source::File | Source::Vdso | Source::Vdso32) => {
                return self.linked_referent(object, address);
            }
            (Origin::File, _) => {
                FileOffset(function.start.0.wrapping_add(address.wrapping_sub(function.address)))
            }
            (Origin::Kcore, _) => self.kcore().ok()?.offset(object, address)?,
            (Origin::JitDump, _) => FileOffset(address),
        };
        // kallsyms has no sizes, so there a symbol reaches over any gap.
        let (symbol, distance) = self.find(object, offset).filter(|&(_, distance)| distance < 1 << 16)?;
        Some(Referent::Symbol(symbol, distance))
    }

    fn linked_referent(&self, object: &Object, address: u64) -> Option<Referent> {
        let (table, elf) = (self.table(object)?, &self.image(object).ok()?.elf);
        // A function that the recording holds must have the id that its samples have.
        let find = |address| {
            let (symbol, distance) = table.find_linked(address)?;
            let stored = || {
                self.find(object, table.extent(symbol)?.0)
                    .filter(|&(id, at)| at == 0 && id.stored().is_some())
            };
            Some((stored().map_or(symbol, |(id, _)| id), distance))
        };
        let Some(slot) = object.slots.get_or_init(|| elf.slots().into()).get(&address) else {
            return find(LinkAddress(address)).map(|(symbol, distance)| Referent::Symbol(symbol, distance));
        };
        Some(Referent::Slot(match slot {
            Slot::Own(address) => Ok(find(*address).filter(|&(_, distance)| distance == 0)?.0),
            Slot::Named(name) => Err((!self.search().keep_mangled)
                .then(|| demangle(name))
                .flatten()
                .unwrap_or_else(|| name.to_vec())),
        }))
    }
}

fn in_dump(object: &Object, start: FileOffset) -> Result<Function, NoCode> {
    let (code, _) = object.jit_code(start).ok_or(NoCode::LeftOut)?;
    if code.instructions().is_empty() {
        // The log that is made of a map names no machine.
        return Err(if code.machine() == 0 { NoCode::JitMap } else { NoCode::LeftOut });
    }
    Ok(Function {
        start,
        address: code.loaded_at,
        bytes: code.instructions().to_vec(),
        machine: code.machine(),
        origin: Origin::JitDump,
        file: path_of(&object.path).into(),
        section: None,
        relocations: Vec::new(),
    })
}

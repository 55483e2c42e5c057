//! Something that holds code: a file, the kernel, a module, the vDSO or a JIT's memory.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use ferf_abi::BuildId;

use crate::KernelAnchor;
use crate::dwarf::Lines;
use crate::elf::{Elf, Slots};
use crate::modules::module_name;
use crate::table::{LinkAddress, Segment, Table};
use crate::unwind::Tables;

/// What recordings call the kernel.
pub const KERNEL_NAME: &[u8] = b"[kernel.kallsyms]";
pub const VDSO_NAME: &[u8] = b"[vdso]";

/// A place in an object, as perf shows it: the offset in a file, or the address itself in the kernel and in
/// memory that has no file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// Where an object's symbols come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File,
    Vdso,
    Kernel(Option<KernelAnchor>),
    /// A kernel module that was loaded at this address.
    Module(u64),
    /// Executable memory of this process, named by its `/tmp/perf-PID.map`.
    Jit(i32),
    /// Code from a process's `jit-PID.dump`.
    JitDump(crate::jit::Layer),
    /// Code that the kernel generated, such as a BPF program: one symbol, named like the object.
    Generated,
    /// Memory without symbols, such as a stack.
    Nameless,
}

/// Why an object has no symbols.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("the file is missing")]
    NotFound,
    #[error("{} cannot be read: {}", .0.display(), .2.map_or(io::Error::from(*.1), io::Error::from_raw_os_error))]
    Unreadable(PathBuf, io::ErrorKind, Option<i32>),
    #[error("{} is not an ELF file", .0.display())]
    NotElf(PathBuf),
    #[error("{} is another build: its build id is {}, and the recording's is {recorded}",
        path.display(), found.map_or("absent".to_owned(), |id| id.to_string()))]
    OtherBuild { path: PathBuf, found: Option<BuildId>, recorded: BuildId },
    #[error("it is stripped")]
    Stripped,
    #[error("the recording is from another kernel than the running one")]
    OtherKernel,
    #[error("{} hides its addresses from this user", .0.display())]
    Hidden(PathBuf),
    #[error("its runtime wrote no map file")]
    NoJitMap,
    #[error("{} belongs to another user", .0.display())]
    Untrusted(PathBuf),
}

impl Missing {
    /// What would give the object its names.
    pub fn fix(&self) -> &'static str {
        match self {
            Missing::NotFound | Missing::NotElf(_) | Missing::OtherBuild { .. } => {
                "put the recorded build under a directory and give it with --symfs"
            }
            Missing::Unreadable(.., errno) if *errno == Some(rustix::io::Errno::MFILE.raw_os_error()) => {
                "raise `ulimit -n`"
            }
            Missing::Unreadable(..) => "make it readable",
            Missing::Stripped => "install its debug symbols",
            Missing::OtherKernel => {
                "give that kernel's symbols with --kallsyms or -k, or its files with --symfs"
            }
            Missing::Hidden(_) => "run as root, or give a copy made by root with --kallsyms",
            Missing::NoJitMap => {
                "start the runtime with its perf map option, such as `node --perf-basic-prof`"
            }
            Missing::Untrusted(_) => "use -f to trust it",
        }
    }
}

pub struct Object {
    pub source: Source,
    /// What `script` shows.
    pub path: Box<[u8]>,
    /// What `report` shows.
    pub name: Box<[u8]>,
    pub build_id: Option<BuildId>,
    /// The last process that mapped it, or 0.
    process: AtomicI32,
    pub(crate) image: OnceLock<Result<Image, Missing>>,
    pub(crate) debug_file: OnceLock<Option<Elf>>,
    pub(crate) symbols: OnceLock<Result<Table, Missing>>,
    pub(crate) tables: OnceLock<Option<Box<Tables>>>,
    pub(crate) lines: OnceLock<Option<Box<Lines>>>,
    pub(crate) slots: OnceLock<Box<Slots>>,
}

/// An object's ELF file, and which of its addresses each offset is.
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

impl Object {
    pub fn new(source: Source, path: &[u8], build_id: Option<BuildId>) -> Object {
        let file_name = crate::files::file_name(path);
        let name = match source {
            Source::Jit(pid) | Source::JitDump(crate::jit::Layer { pid, .. }) => {
                format!("[JIT] tid {pid}").into_bytes()
            }
            Source::Module(_) => module_name(file_name),
            Source::Kernel(_) if path != KERNEL_NAME => b"[kernel.vmlinux]".to_vec(),
            _ => file_name.to_vec(),
        };
        Object {
            source,
            path: path.into(),
            name: name.into(),
            build_id,
            process: AtomicI32::new(0),
            image: OnceLock::new(),
            debug_file: OnceLock::new(),
            symbols: OnceLock::new(),
            tables: OnceLock::new(),
            lines: OnceLock::new(),
            slots: OnceLock::new(),
        }
    }

    /// Notes a process that has mapped it. While that runs, the file can be read in its namespace.
    pub fn mapped_by(&self, pid: i32) {
        self.process.store(pid, Ordering::Relaxed);
    }

    pub(crate) fn process(&self) -> Option<i32> {
        Some(self.process.load(Ordering::Relaxed)).filter(|&pid| pid > 0)
    }

    /// Whether its symbols were loaded, and are only those that it exports.
    pub fn is_stripped(&self) -> bool {
        let debug = self.debug_file.get().and_then(Option::as_ref);
        let bare = |elf: &Elf| !elf.has_symtab && !elf.has_section(".gnu_debugdata");
        self.is_loaded()
            && matches!(self.image.get(), Some(Ok(image)) if bare(&image.elf))
            && debug.is_none_or(bare)
    }

    /// Whether source lines were asked for, and it has none.
    pub fn lacks_lines(&self) -> bool {
        self.is_loaded()
            && (matches!(self.lines.get(), Some(None)) || matches!(self.image.get(), Some(Err(_))))
    }

    /// Why there are no symbols, if some were asked for.
    pub fn missing(&self) -> Option<&Missing> {
        let of_file = || self.image.get().filter(|_| self.source == Source::File)?.as_ref().err();
        self.symbols.get().map_or_else(of_file, |symbols| symbols.as_ref().err())
    }

    /// Gives back the pages of the mapped file that reading names has brought in.
    pub fn release(&self) {
        if let Some(Ok(table)) = self.symbols.get() {
            table.release();
        }
    }

    /// Whether symbols were asked for and found.
    pub fn is_loaded(&self) -> bool {
        self.symbols.get().is_some_and(Result::is_ok)
    }
}

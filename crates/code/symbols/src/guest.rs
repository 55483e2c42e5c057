//! The kernels of virtual machines, whose symbols come only from the files that the user names.
//!
//! Nothing here looks at the host's kernel, at its modules or into a cache. A guest's module can have the name and even
//! the address of one of the host's, and be another build.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ferf_abi::sideband::{FileIdentity, Mmap, protection};
use ferf_abi::{BuildId, CpuMode};
use ferf_elf::files::unreadable;
use ferf_elf::{Elf, Missing, Segment, Table};
use ferf_kallsyms::{Kallsyms, KernelAnchor, KernelBounds, loaded_module_build_id, modules_listed_in};

use crate::finder::open_build;
use crate::object::Image;
use crate::recorded_kernel::moved;
use crate::{Object, Symbolizer};

/// Every guest's kernel is shown by this name. In a recording, the hypervisor's pid can stand before the bracket.
pub const GUEST_KERNEL_NAME: &[u8] = b"[guest.kernel.kallsyms]";

/// No kernel is as large, and no list of its symbols either.
const LARGEST: u64 = 256 << 20;

/// A `GuestCode` says which code of which guest an object is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GuestCode {
    /// It is the hypervisor's process, or [`Guest::ANY`].
    pub pid: i32,
    pub part: GuestPart,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GuestPart {
    Kernel {
        anchor: Option<KernelAnchor>,
        size: u64,
    },
    /// The size is that of the guest's kernel, if that has been mapped before.
    Module {
        kernel_size: Option<u64>,
    },
}

struct Region {
    name: Vec<u8>,
    start: u64,
    size: u64,
    /// It is the address of the symbol that ends the kernel's name, or 0 if that is unknown.
    anchor: u64,
    build_id: Option<BuildId>,
}

struct SymbolList {
    path: PathBuf,
    /// It is read once, because the file can be a pipe from the guest.
    text: Vec<u8>,
    bounds: KernelBounds,
    modules: OnceLock<Result<Mutex<Kallsyms>, Missing>>,
}

/// `GuestFiles` names what has been copied out of a guest.
#[derive(Default)]
pub struct GuestFiles {
    pub kallsyms: Option<PathBuf>,
    pub modules: Option<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    /// It is where the guest's root directory is mounted, whose sysfs has the build ids.
    pub root: Option<PathBuf>,
}

/// A `Guest` holds what its files say of a virtual machine.
pub struct Guest {
    pub pid: i32,
    kallsyms: Option<SymbolList>,
    vmlinux: Option<PathBuf>,
    regions: Vec<Region>,
}

impl SymbolList {
    fn read(path: PathBuf) -> Result<SymbolList, Missing> {
        let mut text = Vec::new();
        let read = File::open(&path).and_then(|file| file.take(LARGEST).read_to_end(&mut text));
        read.map_err(|error| unreadable(&path, &error))?;
        match KernelBounds::listed_in(&text) {
            Some(bounds) => Ok(SymbolList { path, text, bounds, modules: OnceLock::new() }),
            None => Err((Kallsyms::parse(text.as_slice(), &path, None, false).err())
                .unwrap_or(Missing::Unreadable(path, io::ErrorKind::InvalidData, None))),
        }
    }

    /// Old versions of perf let the kernel's mapping reach to the first module, which says nothing of the build.
    fn check(&self, size: Option<u64>) -> Result<(), Missing> {
        match size {
            Some(size @ 1..LARGEST) if !self.bounds.has_size(size) => {
                Err(Missing::OtherGuest(self.path.clone()))
            }
            _ => Ok(()),
        }
    }
}

/// Returns where a kernel was linked: its first symbol, and its end.
fn linked_bounds(elf: &Elf) -> Option<(KernelAnchor, u64)> {
    let anchor =
        |symbol: &[u8]| Some(KernelAnchor { symbol: symbol.into(), address: elf.address_of(symbol)? });
    Some((
        anchor(b"_text").or_else(|| anchor(b"_stext"))?,
        elf.address_of(b"_edata").or_else(|| elf.address_of(b"_etext"))?,
    ))
}

/// Returns whether a kernel was built with `CONFIG_RANDOMIZE_BASE`, which adds functions such as x86's
/// `kaslr_get_random_long` and arm64's `kaslr_init`. Any other runs where it was linked.
fn can_move(kernel: &Elf) -> bool {
    kernel.has_symbol_with(b"kaslr")
}

impl Guest {
    /// This stands for the pid of each guest that has no files of its own.
    pub const ANY: i32 = 0;

    pub fn read(pid: i32, files: GuestFiles) -> Result<Guest, Missing> {
        let GuestFiles { kallsyms, modules, vmlinux, root } = files;
        let (kallsyms, elf) =
            (kallsyms.map(SymbolList::read).transpose()?, vmlinux.as_deref().map(Elf::open).transpose()?);
        let (first, end, is_located) = match (&kallsyms, &elf) {
            (Some(SymbolList { bounds, .. }), _) => (Some(bounds.start.clone()), bounds.data_end, true),
            (None, Some(elf)) => {
                let (first, end) = linked_bounds(elf).ok_or_else(|| Missing::NoKernel(elf.path.clone()))?;
                (Some(first), end, false)
            }
            (None, None) => (None, 0, false),
        };
        let in_notes =
            |root: &Path| ferf_elf::build_id_in_notes(&std::fs::read(root.join("sys/kernel/notes")).ok()?);
        let mut regions = Vec::from_iter(first.map(|KernelAnchor { symbol, address }| {
            let name = if pid == Guest::ANY {
                GUEST_KERNEL_NAME.to_vec()
            } else {
                format!("[guest.kernel.kallsyms.{pid}]").into_bytes()
            };
            Region {
                name: [name, symbol.into()].concat(),
                start: address,
                size: end.saturating_sub(address),
                anchor: if is_located { address } else { 0 },
                build_id: root.as_deref().and_then(in_notes).or(elf.and_then(|elf| elf.build_id)),
            }
        }));
        let listed = modules.as_deref().map(modules_listed_in).unwrap_or_default();
        if let Some(path) = modules.filter(|_| listed.iter().any(|&(_, start, _)| start == 0)) {
            return Err(Missing::Hidden(path));
        }
        for (name, start, size) in listed {
            let build_id = root.as_deref().and_then(|root| loaded_module_build_id(root, &name));
            regions.push(Region { name: format!("[{name}]").into_bytes(), start, size, anchor: 0, build_id });
        }
        Ok(Guest { pid, kallsyms, vmlinux, regions })
    }

    /// Returns the mappings of its kernel and then of its modules, as a recording has them.
    pub fn mappings(&self) -> impl Iterator<Item = Mmap<'_>> {
        self.regions.iter().map(|region| Mmap {
            mode: CpuMode::GuestKernel,
            pid: self.pid,
            tid: 0,
            start: region.start,
            len: region.size,
            pgoff: region.anchor,
            identity: region.build_id.map_or(FileIdentity::PathOnly, |id| FileIdentity::BuildId(Some(id))),
            prot: protection::EXEC,
            flags: 0,
            path: &region.name,
        })
    }
}

impl Symbolizer {
    fn guest(&self, code: &GuestCode) -> Option<&Guest> {
        [code.pid, Guest::ANY]
            .iter()
            .find_map(|&pid| self.search().guests.iter().find(|guest| guest.pid == pid))
    }

    pub(crate) fn guest_image(&self, object: &Object, code: &GuestCode) -> Result<Image, Missing> {
        let GuestPart::Kernel { anchor, size } = &code.part else { return Err(Missing::GuestFile) };
        let path = self.guest(code).and_then(|guest| guest.vmlinux.as_ref()).ok_or(Missing::GuestFile)?;
        let elf = open_build(path, object.build_id)?;
        let size_to = |end: &[u8]| elf.address_of(end)?.checked_sub(linked_bounds(&elf)?.0.address);
        if (1..LARGEST).contains(size) && ![size_to(b"_edata"), size_to(b"_etext")].contains(&Some(*size)) {
            return Err(Missing::OtherGuest(path.clone()));
        }
        if anchor.is_none() && can_move(&elf) {
            return Err(Missing::GuestMoved(path.clone()));
        }
        let linked = anchor.as_ref().and_then(|anchor| elf.address_of(&anchor.symbol));
        Ok(Image { segments: vec![moved(anchor.as_ref(), linked)], elf })
    }

    pub(crate) fn load_guest(&self, object: &Object, code: &GuestCode) -> Result<Table, Missing> {
        let guest = self.guest(code).ok_or(Missing::GuestSymbols)?;
        match (&code.part, &guest.kallsyms) {
            (GuestPart::Kernel { anchor, size }, Some(list)) => {
                list.check(Some(*size))?;
                let mut kallsyms = Kallsyms::parse(list.text.as_slice(), &list.path, anchor.as_ref(), false)?;
                let segment = moved(anchor.as_ref(), kallsyms.anchor);
                kallsyms.take(b"", segment).ok_or(Missing::Stripped)
            }
            (GuestPart::Kernel { .. }, None) if guest.vmlinux.is_some() => self.load_elf(object),
            (GuestPart::Module { kernel_size }, Some(list)) => {
                list.check(*kernel_size)?;
                let parse = || Kallsyms::parse(list.text.as_slice(), &list.path, None, true).map(Mutex::new);
                let modules = list.modules.get_or_init(parse).as_ref().map_err(Missing::clone)?;
                let mut modules = modules.lock().unwrap_or_else(PoisonError::into_inner);
                let table = modules
                    .start_of(&object.name)
                    .and_then(|start| modules.take(&object.name, Segment::shifted(0, start)));
                table.ok_or_else(|| Missing::OtherGuest(list.path.clone()))
            }
            (_, None) => Err(Missing::GuestSymbols),
        }
    }
}

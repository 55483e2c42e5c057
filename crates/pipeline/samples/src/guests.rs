//! Where the kernels of virtual machines and their modules lie.
//!
//! A sample that was taken in a guest has the ids of the hypervisor's thread, so a guest goes by that process. The host's
//! kernel reports no mappings of guests. They are written once when a recording starts, or come from the guest's files.

use ferf_abi::CpuMode;
use ferf_abi::sideband::Mmap;
use ferf_process::{Mapping, Thread};
use ferf_symbols::{GUEST_KERNEL_NAME, Guest, GuestCode, GuestPart, KernelAnchor, Source};

use crate::Resolver;
use crate::catalog::Catalog;

/// `Sides` says whose samples are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sides {
    Host,
    Guest,
    Both,
}

impl Sides {
    pub fn include_guests(self) -> bool {
        self != Sides::Host
    }

    #[inline]
    pub fn include(self, mode: CpuMode) -> bool {
        let is_guests = matches!(mode, CpuMode::GuestKernel | CpuMode::GuestUser);
        self != if is_guests { Sides::Host } else { Sides::Guest }
    }
}

#[derive(Default)]
pub(crate) struct GuestSpace {
    pid: i32,
    /// These are from the guest's files, and hold only where the recording says nothing.
    given: Vec<Mapping>,
    recorded: Vec<Mapping>,
    /// It is the latest mapping of the guest's kernel.
    kernel: Option<Mapping>,
}

impl GuestSpace {
    pub fn mappings(&self) -> impl DoubleEndedIterator<Item = &Mapping> {
        self.given.iter().chain(&self.recorded)
    }
}

/// Returns the name of the symbol that ends the path of a guest's kernel, or `None` for any other path.
fn anchor_in(path: &[u8]) -> Option<&[u8]> {
    let rest = path.strip_prefix(b"[guest.kernel")?;
    Some(memchr::memchr(b']', rest).map_or(&[][..], |end| &rest[end + 1..]))
}

impl Catalog {
    /// Adds the mappings of a guest's files. That must come before any of the recording's.
    pub fn add_guest(&mut self, guest: &Guest) {
        guest.mappings().for_each(|map| self.map_in_guest(&map));
        if let Some(space) = self.guests.iter_mut().find(|space| space.pid == guest.pid) {
            space.given = std::mem::take(&mut space.recorded);
        }
    }

    pub fn map_in_guest(&mut self, map: &Mmap) {
        let index = self.guests.iter().position(|space| space.pid == map.pid).unwrap_or_else(|| {
            self.guests.push(GuestSpace { pid: map.pid, ..GuestSpace::default() });
            self.guests.len() - 1
        });
        // perf gives a guest the build ids of the host's kernel and modules, if it cannot read the guest's own.
        let is_hosts = |id| {
            self.objects
                .iter()
                .any(|object| object.build_id == Some(id) && !matches!(object.source, Source::Guest(_)))
        };
        let (build_id, start) = (map.build_id().filter(|&id| !is_hosts(id)), map.start);
        let (end, known) = (start.saturating_add(map.len), self.guests[index].kernel);
        let Some(symbol) = anchor_in(map.path) else {
            let part = GuestPart::Module { kernel_size: known.map(|kernel| kernel.end - kernel.start) };
            let name = ferf_symbols::module_name(map.path);
            let object =
                self.intern_as_it_is(Source::Guest(GuestCode { pid: map.pid, part }), &name, build_id);
            return self.guests[index].recorded.push(Mapping { start, end, offset: 0, object, shared: 0 });
        };
        // A recorder that had only the guest's vmlinux did not know where the kernel was. Its kallsyms does.
        if map.pgoff == 0 && known.is_some() {
            return;
        }
        let anchor = (map.pgoff != 0).then(|| KernelAnchor { symbol: symbol.into(), address: map.pgoff });
        let source =
            Source::Guest(GuestCode { pid: map.pid, part: GuestPart::Kernel { anchor, size: map.len } });
        let object = self.intern_as_it_is(source, GUEST_KERNEL_NAME, build_id);
        let (kernel, space) =
            (Mapping { start, end, offset: start, object, shared: 0 }, &mut self.guests[index]);
        // The files are then from another boot, in which the modules lay elsewhere too.
        if known.is_some_and(|known| (known.start, known.end) != (start, end)) {
            space.given.clear();
        }
        space.kernel = Some(kernel);
        space.recorded.push(kernel);
        self.tell_guests_modules(index, map.len);
    }

    /// perf writes a guest's modules before its kernel, whose size tells whether a kallsyms file is of that guest.
    fn tell_guests_modules(&mut self, index: usize, size: u64) {
        let code =
            GuestCode { pid: self.guests[index].pid, part: GuestPart::Module { kernel_size: Some(size) } };
        for number in 0..self.guests[index].recorded.len() {
            let old = self.objects[self.guests[index].recorded[number].object as usize].clone();
            if *old.path != *GUEST_KERNEL_NAME {
                self.guests[index].recorded[number].object =
                    self.intern_as_it_is(Source::Guest(code.clone()), &old.path, old.build_id);
            }
        }
    }
}

impl<'a> Resolver<'a> {
    /// Returns the mapping of an address in the guest that `thread` was running.
    pub(crate) fn guest_mapping(&self, thread: &Thread, mode: CpuMode, address: u64) -> Option<&'a Mapping> {
        let in_kernel = || {
            let space = [thread.pid, Guest::ANY]
                .iter()
                .find_map(|&pid| self.guests.iter().find(|space| space.pid == pid))?;
            space.mappings().rev().find(|mapping| (mapping.start..mapping.end).contains(&address))
        };
        let in_hypervisor = || self.search().guest_code.then(|| self.processes.find(thread.maps, address))?;
        (mode == CpuMode::GuestKernel).then(in_kernel).flatten().or_else(in_hypervisor)
    }
}

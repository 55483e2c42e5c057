//! Records for what was there before the events were: the kernel, its modules and running processes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ferf_abi::CpuMode;
use ferf_abi::sideband::{FileIdentity, Mmap, SidebandWriter, Task, protection};
use ferf_kallsyms::running_kernel_text;
use ferf_machine::{Machine, Region, Status};
use ferf_symbols::{FoundFile, KERNEL_NAME};

use crate::copied_text::{is_anonymous_code, is_copy};
use crate::mapped::{MappedFiles, is_code_file};

/// Returns whether the kernel's addresses could be seen.
pub(crate) fn kernel(out: &mut SidebandWriter) -> bool {
    let Some((anchor, text)) = running_kernel_text() else { return false };
    let mut map = |start, len, pgoff, path: &[u8]| {
        let (mode, identity, prot) = (CpuMode::Kernel, FileIdentity::PathOnly, protection::EXEC);
        out.mmap(&Mmap { mode, pid: -1, tid: 0, start, len, pgoff, identity, prot, flags: 0, path });
    };
    let modules = ferf_kallsyms::loaded_modules(Path::new("/"));
    // perf needs mappings that do not overlap.
    let next = modules.iter().map(|module| module.1).find(|&next| next > text.start);
    let end = next.map_or(text.end, |next| next.min(text.end));
    map(text.start, end - text.start, anchor.address, &[KERNEL_NAME, &anchor.symbol].concat());
    for (name, start, size) in modules.iter().filter(|module| module.1 != 0) {
        map(*start, *size, 0, format!("[{name}]").as_bytes());
    }
    true
}

/// Gives the path of each cgroup that exists. Its id is the inode of its directory.
pub(crate) fn cgroups(out: &mut SidebandWriter, machine: &Machine) {
    for name in machine.cgroups().unwrap_or_default() {
        if let Some(status) = machine.open_cgroup(&name).ok().and_then(|directory| directory.metadata().ok())
        {
            out.cgroup(status.ino(), format!("/{}", name.trim_start_matches('/')).as_bytes());
        }
    }
}

/// A `Process` holds what `/proc` has said of one.
pub(crate) struct Process {
    pid: i32,
    threads: Vec<(i32, Status)>,
    regions: Vec<Region>,
}

impl Process {
    pub fn read(machine: &Machine, pid: i32, with_regions: bool) -> Process {
        let mut tids = machine.threads(pid);
        // The first thread comes first, whatever its number: its fork creates the address space.
        tids.sort_by_key(|&tid| tid != pid);
        let threads = tids.iter().filter_map(|&tid| Some((tid, machine.status(tid)?))).collect();
        let mut regions = tids.iter().filter(|_| with_regions).map(|&tid| machine.regions(tid));
        Process { pid, threads, regions: regions.find(|regions| !regions.is_empty()).unwrap_or_default() }
    }

    pub fn write_namespaces(&self, out: &mut SidebandWriter, machine: &Machine) {
        self.threads.iter().for_each(|&(tid, _)| out.namespaces(self.pid, tid, &machine.namespaces(tid)));
    }

    /// Describes its threads and mappings. `data` adds the mappings that are not executable.
    pub fn write(&self, out: &mut SidebandWriter, files: &mut MappedFiles, data: bool) {
        let (pid, regions) = (self.pid, &self.regions);
        for &(tid, ref status) in &self.threads {
            // `/proc` gives every thread its process's parent, but a thread is a child of its own process.
            let parent = if tid == pid { status.parent } else { pid };
            out.fork(Task { pid, tid, ppid: parent, ptid: parent, time: 0 }, true);
            out.comm(pid, tid, &status.name, false);
        }
        for (index, region) in regions.iter().enumerate() {
            if !(region.rights[2] == b'x' || (data && region.rights[0] == b'r')) {
                continue;
            }
            let mut map = mapping(pid, region);
            if is_anonymous_code(&map) {
                let (before, after) =
                    (index.checked_sub(1).map(|before| &regions[before]), regions.get(index + 1));
                map = copied_from(map, before, after).find(|text| is_copy(text, files)).unwrap_or(map);
            }
            // Several containers can have different files at one path, so the path cannot stand for the build.
            if let Some(FoundFile { build_id: id @ Some(_), foreign: true, .. }) =
                is_code_file(&map).then(|| files.find(&map)).flatten()
            {
                map.identity = FileIdentity::BuildId(id);
            }
            out.mmap(&map);
        }
    }
}

/// Returns the mappings of files that anonymous code between two regions would replace, if it were a copy of their
/// text.
fn copied_from<'a>(
    Mmap { pid, start, len, prot, .. }: Mmap<'a>,
    before: Option<&'a Region>,
    after: Option<&'a Region>,
) -> impl Iterator<Item = Mmap<'a>> {
    let before = before
        .filter(|region| region.end == start)
        .map(|region| (region, region.offset + (start - region.start)));
    // lld starts a segment in the page of the file that the one before ends in.
    let overlapping =
        before.map(|(region, offset)| (region, offset.wrapping_sub(rustix::param::page_size() as u64)));
    let after = after
        .filter(|region| region.start == start + len)
        .map(|region| (region, region.offset.wrapping_sub(len)));
    let place = move |(region, pgoff)| Mmap { start, len, pgoff, prot, ..mapping(pid, region) };
    [before, overlapping, after].into_iter().flatten().map(place).filter(is_code_file)
}

fn mapping(pid: i32, region: &Region) -> Mmap<'_> {
    let rights = [protection::READ, protection::WRITE, protection::EXEC].into_iter().zip(region.rights);
    Mmap {
        mode: CpuMode::User,
        pid,
        tid: pid,
        start: region.start,
        len: region.end - region.start,
        pgoff: region.offset,
        identity: FileIdentity::Inode {
            major: region.device.0,
            minor: region.device.1,
            inode: region.inode,
            generation: 0,
        },
        prot: rights.filter(|&(_, letter)| letter != b'-').map(|(bit, _)| bit).sum(),
        flags: if region.rights[3] == b's' { protection::MAP_SHARED } else { protection::MAP_PRIVATE },
        // The kernel's own records have these two names.
        path: match region.path.len() {
            0 => b"//anon",
            _ if region.path.starts_with(b"[anon:") => b"//anon",
            1..4096 => &region.path,
            _ => b"//toolong",
        },
    }
}

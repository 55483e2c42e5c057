//! Finding the file behind a mapping while it can still be found.
//!
//! Its path may be another namespace's, and by the end of a recording the file may be deleted or replaced.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use ferf_abi::sideband::Mmap;
use ferf_abi::{BuildId, CpuMode};
use ferf_machine::Machine;
use ferf_symbols::{FoundFile, HeldFiles, Inode, Stamp};
use foldhash::HashMap;
use rustix::process::{Resource, getrlimit};

pub(crate) fn is_code_file(map: &Mmap) -> bool {
    map.mode == CpuMode::User
        && map.is_executable()
        && map.path.starts_with(b"/")
        && !map.is_fileless()
        && !map.path.starts_with(b"//")
}

/// Returns how many files of one kind the recorder may keep open. Most of the limit is left for events and for reading
/// `/proc`.
pub(crate) fn room_for_files() -> usize {
    getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 8).min(1 << 15) as usize
}

/// Its clones share what they have found, so the thread that first sees a mapping looks for its file.
#[derive(Clone)]
pub(crate) struct MappedFiles(Arc<Mutex<Finder>>);

struct Finder {
    machine: Machine,
    /// It lists the only devices whose files are kept open, if not all. An open file keeps its file system from being
    /// unmounted.
    held_devices: Option<Vec<u64>>,
    /// These are the files that the current recording file has mapped, and those of the one before.
    found: HeldFiles,
    earlier: HeldFiles,
    /// The key is a device and an inode.
    open: HashMap<(u64, u64), Weak<File>>,
    /// It holds the roots where foreign files were found lately. A process that has exited may have shared one.
    roots: VecDeque<File>,
}

pub(crate) fn path_of<'a>(map: &Mmap<'a>) -> &'a Path {
    Path::new(OsStr::from_bytes(map.path))
}

fn identity(status: Metadata) -> (u64, u64) {
    (status.dev(), status.ino())
}

impl MappedFiles {
    pub fn new(machine: Machine, system_wide: bool) -> MappedFiles {
        // These are where programs are built and deleted, and nobody unmounts them during a recording.
        let lasting = || {
            let places =
                [Some("/".into()), Some(".".into()), Some(std::env::temp_dir()), std::env::home_dir()];
            places.iter().flatten().filter_map(|place: &PathBuf| Some(place.metadata().ok()?.dev())).collect()
        };
        let (found, earlier, open, roots) = Default::default();
        let finder = Finder { machine, held_devices: system_wide.then(lasting), found, earlier, open, roots };
        MappedFiles(Arc::new(Mutex::new(finder)))
    }

    fn finder(&self) -> MutexGuard<'_, Finder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, map: &Mmap) -> Option<FoundFile> {
        let mut finder = self.finder();
        if let Some(found) = finder.found.get(map) {
            return Some(found.clone());
        }
        let is_unchanged = |found: &&FoundFile| {
            let status = found.file.as_ref().map_or_else(|| path_of(map).metadata(), |file| file.metadata());
            status.is_ok_and(|status| Stamp::of(&status) == found.stamp)
        };
        let found = finder.earlier.get(map).filter(is_unchanged).cloned().or_else(|| finder.search(map))?;
        finder.found.insert(map, found.clone());
        Some(found)
    }

    /// Returns the file of a mapping, if it can be read.
    pub fn open(&self, map: &Mmap) -> Option<Arc<File>> {
        self.find(map)?.file.or_else(|| Some(Arc::new(open_mapped(path_of(map), map)?.0)))
    }

    /// Returns what the recording file that is being finished has mapped. Files that the next one does not map are then
    /// closed.
    pub fn hand_over(&self) -> HeldFiles {
        let mut finder = self.finder();
        finder.open.retain(|_, file| file.strong_count() > 0);
        finder.earlier = std::mem::take(&mut finder.found);
        finder.earlier.clone()
    }
}

/// Opens `place` if it has the file of the mapping.
fn open_mapped(place: &Path, map: &Mmap) -> Option<(File, Option<BuildId>)> {
    place.metadata().ok().filter(Metadata::is_file)?;
    // Whoever owns the path can put a FIFO there meanwhile.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(place).ok()?;
    let id = ferf_elf::build_id_of(&file, path_of(map));
    let same = match Inode::of(map.identity) {
        Some(inode) => inode.is_of(&file),
        None => map.build_id().is_none_or(|mapped| Some(mapped) == id),
    };
    same.then_some((file, id))
}

impl Finder {
    fn search(&mut self, map: &Mmap) -> Option<FoundFile> {
        const MAX_ROOTS: usize = 8;
        let (own, root) = (path_of(map), self.machine.root_of(map.tid));
        let inside = own.strip_prefix("/").ok()?;
        let region = format!("map_files/{:x}-{:x}", map.start, map.start.saturating_add(map.len));
        let of_process = [root.join(inside), root.with_file_name(region), root.with_file_name("exe")];
        // Another file system can have the same inode number at the same path, but not the same build id.
        let (first, last) = if map.build_id().is_some() { (Some(own), None) } else { (None, Some(own)) };
        let shared = self
            .roots
            .iter()
            .map(|root| Path::new(&format!("/proc/self/fd/{}", root.as_raw_fd())).join(inside));
        // Only root may use `map_files`. For other users, a memfd or a deleted file is there only while the process has it open.
        let descriptors = [root.with_file_name("fd")]
            .into_iter()
            .flat_map(|directory| directory.read_dir().into_iter().flatten());
        let has_name = |link: &PathBuf| {
            link.read_link().is_ok_and(|target| target.as_os_str().as_bytes().starts_with(map.path))
        };
        let places = first
            .map(PathBuf::from)
            .into_iter()
            .chain(of_process)
            .chain(last.map(PathBuf::from))
            .chain(shared);
        let mut places = places.chain(descriptors.flatten().map(|entry| entry.path()).filter(has_name));
        let (file, build_id) = places.find_map(|place| open_mapped(&place, map))?;
        let status = file.metadata().ok()?;
        let (stamp, key) = (Stamp::of(&status), identity(status));
        let foreign = own.metadata().map(identity).ok() != Some(key);
        if foreign && let Ok(root) = File::open(&root) {
            let same =
                |other: &File| other.metadata().map(identity).ok() == root.metadata().map(identity).ok();
            self.roots.retain(|other| !same(other));
            self.roots.push_front(root);
            self.roots.truncate(MAX_ROOTS);
        }
        let held = self.open.get(&key).and_then(Weak::upgrade).or_else(|| {
            let may_hold =
                foreign || self.held_devices.as_ref().is_none_or(|devices| devices.contains(&key.0));
            // A package's file is the least likely to go, so it leaves half of the room to the others.
            let room = room_for_files() / if !foreign && own.starts_with("/usr") { 2 } else { 1 };
            let file = (may_hold && self.open.len() < room).then(|| Arc::new(file))?;
            self.open.insert(key, Arc::downgrade(&file));
            Some(file)
        });
        Some(FoundFile { build_id, stamp, file: held, foreign })
    }
}

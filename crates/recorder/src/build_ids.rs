//! The build id of each file, taken when the file is mapped: by the end of a recording it may be another.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ferf_abi::sideband::{FileIdentity, Mmap};
use ferf_abi::{BuildId, CpuMode, Encoder};
use ferf_machine::Machine;
use ferf_recording::BuildIdEntry;
use ferf_symbols::{KERNEL_NAME, VDSO_NAME};
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct BuildIds {
    /// Each path's latest build, and the inode that it was read from.
    files: HashMap<Vec<u8>, (FileIdentity, Option<BuildIdEntry>)>,
}

impl BuildIds {
    /// Writes the ids that no mapping will bring.
    pub fn add_kernel(&mut self, out: &mut Encoder) {
        self.add(
            CpuMode::Kernel,
            KERNEL_NAME,
            FileIdentity::PathOnly,
            ferf_symbols::running_kernel_build_id(),
        )
        .inspect(|entry| entry.encode(out));
        self.add(CpuMode::User, VDSO_NAME, FileIdentity::PathOnly, ferf_symbols::running_vdso_build_id())
            .inspect(|entry| entry.encode(out));
    }

    fn add(
        &mut self,
        mode: CpuMode,
        path: &[u8],
        identity: FileIdentity,
        id: Option<BuildId>,
    ) -> Option<&BuildIdEntry> {
        let entry = id.map(|id| BuildIdEntry { mode, id, path: path.to_vec() });
        self.files.entry(path.to_vec()).insert_entry((identity, entry)).into_mut().1.as_ref()
    }

    /// Notes a mapping. If the kernel left its id out, writes a record with it, to go before the mapping's.
    pub fn mapped(&mut self, map: &Mmap, machine: &Machine, out: &mut Encoder) {
        let is_file = map.mode == CpuMode::User
            && map.is_executable()
            && map.path.starts_with(b"/")
            && !map.path.starts_with(b"//");
        if !is_file || self.files.get(map.path).is_some_and(|(known, _)| *known == map.identity) {
            return;
        }
        if let FileIdentity::BuildId(id) = map.identity {
            self.add(map.mode, map.path, map.identity, id);
            return;
        }
        let path = Path::new(OsStr::from_bytes(map.path));
        // The process may exit at any point, and the file may have been replaced since it was mapped.
        let same = |path: &PathBuf| match (path.metadata(), map.identity) {
            (Ok(status), FileIdentity::Inode { inode, .. }) => status.ino() == inode,
            (status, _) => status.is_ok(),
        };
        let places = [machine.root_of(map.tid).join(path.strip_prefix("/").unwrap_or(path)), path.into()];
        let id = places.into_iter().filter(same).find_map(|file| ferf_symbols::build_id(&file));
        self.add(map.mode, map.path, map.identity, id).inspect(|entry| entry.encode(out));
    }

    pub fn into_entries(self) -> Vec<BuildIdEntry> {
        let mut entries: Vec<_> = self.files.into_values().filter_map(|(_, entry)| entry).collect();
        entries.sort_by(|a, b| (a.mode, &a.path).cmp(&(b.mode, &b.path)));
        entries
    }
}

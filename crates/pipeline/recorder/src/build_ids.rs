//! The build id of each file, taken when the file is mapped: by the end of a recording it may be another.

use std::path::Path;

use ferf_abi::sideband::{FileIdentity, Mmap};
use ferf_abi::{BuildId, CpuMode, Encoder};
use ferf_recording::BuildIdEntry;
use ferf_symbols::{KERNEL_NAME, VDSO_NAME};
use foldhash::HashMap;

use crate::mapped::{MappedFiles, is_code_file};

#[derive(Default)]
pub(crate) struct BuildIds {
    /// It holds each path's latest build, and the inode that it was read from.
    files: HashMap<Vec<u8>, (FileIdentity, Option<BuildIdEntry>)>,
}

impl BuildIds {
    /// Writes the ids that no mapping will bring.
    pub fn add_kernel(&mut self, out: &mut Encoder) {
        for (name, ..) in
            ferf_kallsyms::loaded_modules(Path::new("/")).iter().filter(|(_, start, _)| *start != 0)
        {
            let id = ferf_kallsyms::loaded_module_build_id(Path::new("/"), name);
            self.add(CpuMode::Kernel, format!("[{name}]").as_bytes(), FileIdentity::PathOnly, id)
                .inspect(|entry| entry.encode(out));
        }
        self.add(
            CpuMode::Kernel,
            KERNEL_NAME,
            FileIdentity::PathOnly,
            ferf_kallsyms::running_kernel_build_id(),
        )
        .inspect(|entry| entry.encode(out));
        self.add(CpuMode::User, VDSO_NAME, FileIdentity::PathOnly, ferf_elf::running_vdso_build_id())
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
    pub fn mapped(&mut self, map: &Mmap, files: &MappedFiles, out: &mut Encoder) {
        if !is_code_file(map) {
            return;
        }
        // Also for a file that is known already: an earlier process may have exited before it could be found.
        let id = files.find(map).map_or(map.build_id(), |found| found.build_id);
        if self
            .files
            .get(map.path)
            .is_some_and(|(known, entry)| *known == map.identity && entry.is_some() >= id.is_some())
        {
            return;
        }
        let entry = self.add(map.mode, map.path, map.identity, id);
        entry.filter(|_| map.build_id().is_none()).inspect(|entry| entry.encode(out));
    }

    pub fn into_entries(self) -> Vec<BuildIdEntry> {
        let mut entries: Vec<_> = self.files.into_values().filter_map(|(_, entry)| entry).collect();
        entries.sort_by(|a, b| (a.mode, &a.path).cmp(&(b.mode, &b.path)));
        entries
    }
}

//! Entries as a `.tar.bz2`, to be unpacked into the cache of another machine.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bzip2::Compression;
use bzip2::write::BzEncoder;
use ferf_abi::BuildId;
use ferf_elf::files::path_of;
use ferf_kallsyms::{LiveKallsyms, running_kernel_build_id, running_kernel_text};
use tar::{Builder, EntryType, Header};

use crate::original::{Content, Part, installed_debug};
use crate::{Cache, LINKS, Original, spellings, split_id};

/// A `Bundle` holds the entries that an archive will hold.
#[derive(Default)]
pub struct Bundle {
    entries: Vec<(BuildId, PathBuf, Vec<Part>)>,
}

impl Bundle {
    /// Takes the build `id` from the cache, or else from `path`. Says whether it was in either.
    pub fn add(&mut self, cache: Option<&Cache>, id: BuildId, path: &[u8]) -> io::Result<bool> {
        if self.entries.iter().any(|(known, ..)| known.padded() == id.padded()) {
            return Ok(true);
        }
        let cached = |cache: &Cache| {
            let entry = spellings(id).filter(|&id| cache.holds(id)).find_map(|id| cache.find(id))?;
            let part = |name| Part::at(name, cache.entry(entry.id, name));
            let mut parts: Vec<Part> = cache.sound_files(entry.id).map(part).collect();
            if parts.iter().all(|part| part.name != "debug") {
                parts.extend(installed_debug(entry.id));
            }
            Some((entry.id, entry.directory, parts))
        };
        // The running kernel has the modules of today, and a cached copy those of its first recording.
        let is_running = running_kernel_build_id() == Some(id) && running_kernel_text().is_some();
        if let Some(entry) = cache.filter(|_| !is_running).and_then(cached) {
            self.entries.push(entry);
        } else if let Some(original) = Original::find(id, path_of(path), None, &LiveKallsyms::default())? {
            let directory = original.directory()?;
            self.entries.push((id, directory, [original.main].into_iter().chain(original.debug).collect()));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn write(&self, file: impl Write) -> io::Result<()> {
        let mut tar = Builder::new(BzEncoder::new(file, Compression::best()));
        for (id, directory, parts) in &self.entries {
            let (link, target) = (Path::new(LINKS).join(split_id(*id)), Path::new("../..").join(directory));
            tar.append_link(&mut header(EntryType::Symlink, 0o777, 0), link, target)?;
            tar.append_data(&mut header(EntryType::Directory, 0o755, 0), directory.join(""), io::empty())?;
            parts.iter().try_for_each(|part| append(&mut tar, &directory.join(part.name), &part.content))?;
        }
        tar.into_inner()?.finish().map(drop)
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()));
    header
}

fn append(tar: &mut Builder<impl Write>, name: &Path, content: &Content) -> io::Result<()> {
    let from = match content {
        Content::File(from) => from,
        Content::Bytes { bytes, mode } => {
            return tar.append_data(
                &mut header(EntryType::Regular, *mode, bytes.len() as u64),
                name,
                &bytes[..],
            );
        }
    };
    let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", from.path.display()));
    let file = from.open().map_err(named)?;
    let status = file.metadata().map_err(named)?;
    let mut bytes = file.take(status.len());
    tar.append_data(&mut header(EntryType::Regular, status.mode() & 0o755, status.len()), name, &mut bytes)?;
    if bytes.limit() > 0 { Err(named(io::Error::other("it shrank while it was read"))) } else { Ok(()) }
}

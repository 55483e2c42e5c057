//! Files that are mapped for reading, and may be cut or rewritten meanwhile.
//!
//! Reading a mapped page that its file no longer has raises SIGBUS. After [`survive_cuts`], such a page reads as
//! zeros, which every parser takes for damage. The caller asks [`changed`] before it vouches for a result.

mod faults;

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use faults::survive_cuts;
use memmap2::{Mmap, UncheckedAdvice};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// Its writer may still add to it.
    Recording,
    /// Its writer may still add to it.
    JitDump,
    Binary,
}

struct Watched {
    path: PathBuf,
    content: Content,
    addresses: Range<usize>,
    before: Metadata,
}

impl Watched {
    /// Another file under the same name is no change: the mapped one lives on.
    fn has_changed(&self) -> bool {
        let before = &self.before;
        let differs = |now: Metadata| {
            let rewritten = self.content == Content::Binary && now.modified().ok() != before.modified().ok();
            (now.dev(), now.ino()) == (before.dev(), before.ino()) && (now.len() < before.len() || rewritten)
        };
        faults::take(&self.addresses) || self.path.metadata().is_ok_and(differs)
    }
}

struct Registry {
    /// It is indexed by their first address.
    mapped: BTreeMap<usize, Watched>,
    changed: BTreeMap<PathBuf, Content>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { mapped: BTreeMap::new(), changed: BTreeMap::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the files that were cut or rewritten while they were mapped.
pub fn changed() -> BTreeMap<PathBuf, Content> {
    let Registry { mapped, changed } = &mut *registry();
    let newly = mapped.values().filter(|file| file.has_changed());
    changed.extend(newly.map(|file| (file.path.clone(), file.content)));
    changed.clone()
}

pub struct Mapped(Mmap);

impl Mapped {
    pub fn new(file: &File, path: &Path, content: Content) -> io::Result<Mapped> {
        let before = file.metadata()?;
        // SAFETY: the map is only read, and every read checks bounds and content, so a writer that changes the file
        // can make a result wrong but cannot make a read leave the map.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr().addr();
        let watched = Watched { path: path.into(), content, addresses: start..start + map.len(), before };
        registry().mapped.insert(start, watched);
        Ok(Mapped(map))
    }

    /// Gives back the pages of `range`, so that memory does not grow with the file. They stay readable.
    pub fn release(&self, range: Range<usize>) {
        // SAFETY: the map is read-only, so dropped pages come back with the file's content.
        let _ = unsafe { self.0.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
    }
}

impl Deref for Mapped {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        let watched = registry().mapped.remove(&self.0.as_ptr().addr());
        if let Some(file) = watched.filter(Watched::has_changed) {
            registry().changed.insert(file.path, file.content);
        }
    }
}

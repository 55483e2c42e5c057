//! Writing an entry.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ferf_abi::BuildId;

use crate::atomic::replace;
use crate::ledger::Ledger;
use crate::original::{Content, Part, place};
use crate::{Cache, Original};

fn create(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(mode).open(path)
}

fn write(directory: &Path, part: &Part) -> io::Result<()> {
    replace(&directory.join(part.name), |partial| match &part.content {
        Content::Bytes { bytes, mode } => create(partial, *mode)?.write_all(bytes),
        // A hard link would change the original: its count of links, and on overlayfs its inode. Where the file
        // system can, the copy shares the original's blocks.
        Content::File(from) => {
            let mut file = from.open()?;
            // The copy belongs to this user, so it must not inherit a set-user-id bit.
            let mode = file.metadata()?.permissions().mode() & 0o777 | 0o400;
            io::copy(&mut file, &mut create(partial, mode)?).map(drop)
        }
    })
}

impl Original {
    /// Returns the directory that a new entry gets, relative to the cache.
    pub(crate) fn directory(&self) -> io::Result<PathBuf> {
        let place = place(&self.path).ok_or_else(|| io::Error::other("its path leads out of the cache"))?;
        Ok(place.join(self.id.to_string()))
    }
}

impl Cache {
    /// Adds what the build's entry lacks, or else makes one.
    pub(crate) fn store(&self, original: &Original) -> io::Result<()> {
        if !self.find(original.id).is_some_and(|entry| self.root.join(&entry.directory).is_dir()) {
            return self.store_at(&original.directory()?, original);
        }
        let mut lacking = original.parts().filter(|part| !self.has_part(original.id, part));
        lacking.try_for_each(|part| write(&self.link(original.id), part))
    }

    fn store_at(&self, relative: &Path, original: &Original) -> io::Result<()> {
        let directory = self.root.join(relative);
        fs::create_dir_all(&directory)?;
        write(&directory, &original.main)?;
        self.relink(original.id, relative)?;
        original.debug.iter().try_for_each(|debug| write(&directory, debug))
    }

    fn relink(&self, id: BuildId, relative: &Path) -> io::Result<()> {
        let link = self.link(id);
        fs::create_dir_all(link.parent().unwrap_or(&self.root))?;
        replace(&link, |partial| symlink(Path::new("../..").join(relative), partial))
    }

    /// Stores a file for good. A copy of that build that is as complete stays, and is kept for good from now on.
    pub fn keep(&self, original: &Original) -> io::Result<()> {
        let mut ledger = Ledger::open(self)?;
        self.store(original)?;
        ledger.forget(original.id)
    }

    /// Stores a file for good, in place of the cache's copy of that build.
    pub fn update(&self, original: &Original) -> io::Result<()> {
        let mut ledger = Ledger::open(self)?;
        let (old, new) = (self.find(original.id), original.directory()?);
        self.store_at(&new, original)?;
        if let Some(old) = old.filter(|old| old.directory != new) {
            // These may be the only copies.
            for name in ["debug", "kallsyms"] {
                let _ =
                    fs::hard_link(self.root.join(&old.directory).join(name), self.entry(original.id, name));
            }
            self.delete(&old)?;
        }
        ledger.forget(original.id)
    }
}

//! Finding entries and removing them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ferf_abi::BuildId;

use crate::ledger::Ledger;
use crate::original::{is_build, place};
use crate::{Cache, LINKS, parse_id, spellings};

/// An `Entry` is one build in the cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: BuildId,
    /// It is `PATH/ID`, relative to the cache.
    pub(crate) directory: PathBuf,
}

impl Entry {
    /// Returns the file that it was made from, or a name such as `[vdso]`.
    pub fn path(&self) -> PathBuf {
        let path = self.directory.parent().unwrap_or(Path::new(""));
        if path.as_os_str().as_bytes().starts_with(b"[") { path.into() } else { Path::new("/").join(path) }
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Returns the names in a directory that may not exist.
fn names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    match fs::read_dir(directory) {
        Err(error) if is_absent(&error) => {}
        listing => {
            for entry in listing? {
                names.extend(entry?.file_name().into_string());
            }
        }
    }
    names.sort();
    Ok(names)
}

impl Cache {
    /// Returns what the link of `id` names. A link of any other form than the cache's own is no entry.
    pub(crate) fn find(&self, id: BuildId) -> Option<Entry> {
        let target = self.link(id).read_link().ok()?;
        let directory: PathBuf = target.strip_prefix("../..").ok()?.components().collect();
        let inside = directory.components().all(|part| matches!(part, Component::Normal(_)));
        (inside && directory.ends_with(id.to_string())).then_some(Entry { id, directory })
    }

    /// Returns the entries in the order of their ids, whether or not their files are still there.
    fn linked(&self) -> io::Result<Vec<Entry>> {
        let (links, mut entries) = (self.root.join(LINKS), Vec::new());
        for first in names(&links)? {
            let rests = names(&links.join(&first))?;
            entries.extend(rests.iter().filter_map(|rest| self.find(parse_id(&format!("{first}{rest}"))?)));
        }
        Ok(entries)
    }

    /// Returns the entries that can be used, in the order of their ids.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        Ok(self.linked()?.into_iter().filter(|entry| self.holds(entry.id)).collect())
    }

    /// Returns where the copy of an entry's program is, if it has one.
    pub fn program(&self, entry: &Entry) -> PathBuf {
        self.entry(entry.id, "elf")
    }

    /// Returns the files of an entry that are what they should be: perf's hard links change when their originals are
    /// overwritten.
    pub(crate) fn sound_files(&self, id: BuildId) -> impl Iterator<Item = &'static str> {
        ["elf", "vdso", "kallsyms", "debug"].into_iter().filter(move |&name| {
            let path = self.entry(id, name);
            if name == "kallsyms" { path.is_file() } else { is_build(&path, id) }
        })
    }

    /// Returns whether an entry could be made again, because this machine still has the build.
    pub(crate) fn has_original(&self, entry: &Entry) -> bool {
        let running = || [ferf_kallsyms::running_kernel_build_id(), ferf_elf::running_vdso_build_id()];
        is_build(&entry.path(), entry.id) || running().contains(&Some(entry.id))
    }

    /// Returns whether the cache has a sound copy of a build.
    pub fn holds(&self, id: BuildId) -> bool {
        spellings(id).any(|id| self.sound_files(id).any(|name| name != "debug"))
    }

    /// Deletes an entry, its link unless that leads elsewhere, and the directories that this leaves empty.
    pub(crate) fn delete(&self, entry: &Entry) -> io::Result<()> {
        let directory = self.root.join(&entry.directory);
        match directory.parent().unwrap_or(&self.root).canonicalize() {
            Ok(parent) if !parent.starts_with(self.root.canonicalize()?) => {
                return Err(io::Error::other(format!("{} leads out of the cache", directory.display())));
            }
            _ => {}
        }
        match directory.symlink_metadata() {
            Ok(status) if status.is_dir() => fs::remove_dir_all(&directory)?,
            // Before Linux 4.8, perf kept the file itself under this name.
            Ok(_) => fs::remove_file(&directory)?,
            Err(error) if is_absent(&error) => {}
            Err(error) => return Err(error),
        }
        let link = self.link(entry.id);
        if self.find(entry.id).as_ref() == Some(entry) {
            fs::remove_file(&link)?;
        }
        for path in [directory, link] {
            let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != self.root);
            let _ = parents.try_for_each(fs::remove_dir);
        }
        Ok(())
    }

    /// Deletes what `select` finds, while no recorder is at work, and returns it.
    fn delete_all(&self, select: impl Fn() -> io::Result<Vec<Entry>>) -> io::Result<Vec<Entry>> {
        // Looking first avoids making a cache only to lock it.
        if select()?.is_empty() {
            return Ok(Vec::new());
        }
        let (mut ledger, entries) = (Ledger::open(self)?, select()?);
        entries.iter().try_for_each(|entry| self.delete(entry))?;
        ledger.drop_stale();
        ledger.save().map(|()| entries)
    }

    /// Removes a build, and says whether it was there.
    pub fn remove(&self, id: BuildId) -> io::Result<bool> {
        Ok(!self.delete_all(|| Ok(self.find(id).into_iter().collect()))?.is_empty())
    }

    /// Removes every build that was stored from the absolute `path`.
    pub fn purge(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let Some(place) = place(path) else { return Ok(Vec::new()) };
        let entry = |name: &String| Some(Entry { id: parse_id(name)?, directory: place.join(name) });
        // If `path` is a directory, what is named like an id in it is a file's place, and holds entries itself.
        let is_entry = |entry: &Entry| {
            let directory = self.root.join(&entry.directory);
            self.find(entry.id).as_ref() == Some(entry) || directory.join("elf").is_file()
        };
        self.delete_all(|| {
            Ok(names(&self.root.join(&place))?.iter().filter_map(entry).filter(is_entry).collect())
        })
    }

    pub fn purge_all(&self) -> io::Result<Vec<Entry>> {
        self.delete_all(|| self.linked())
    }
}

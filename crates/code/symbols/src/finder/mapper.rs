//! Reaching an object's file through a running process, which may be in another namespace.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ferf_elf::Elf;
use ferf_elf::files::{path_of, under};

use super::Search;
use crate::Object;

/// A `Mapper` is a running process that has the object mapped.
pub(super) struct Mapper {
    directory: PathBuf,
    /// It is as `map_files` names it.
    region: String,
}

impl Mapper {
    pub fn of(object: &Object) -> Option<Mapper> {
        let directory = PathBuf::from(format!("/proc/{}", object.process()?));
        // The id may be another process's by now.
        let maps = std::fs::read(directory.join("maps")).ok()?;
        let ending = [b" ", &*object.path].concat();
        let is_it = |line: &&[u8]| {
            line.strip_suffix(b" (deleted)").into_iter().chain([*line]).any(|line| line.ends_with(&ending))
        };
        let line = maps.split(|&byte| byte == b'\n').find(is_it)?;
        let (start, end) = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?.split_once('-')?;
        Some(Mapper {
            directory,
            region: format!("{}-{}", start.trim_start_matches('0'), end.trim_start_matches('0')),
        })
    }

    /// Returns whether it sees other files than this process does.
    pub fn is_foreign(&self) -> bool {
        let identity = |path: PathBuf| path.metadata().ok().map(|status| (status.dev(), status.ino()));
        ["ns/mnt", "root"]
            .iter()
            .any(|name| identity(self.directory.join(name)) != identity(Path::new("/proc/self").join(name)))
    }

    pub fn root(&self) -> PathBuf {
        self.directory.join("root")
    }

    /// Only root may open a mapping's own file, which also works once that is deleted.
    pub fn open(&self, search: &Search, object: &Object) -> Option<Elf> {
        let places =
            [under(&self.root(), path_of(&object.path)), self.directory.join("map_files").join(&self.region)];
        places.iter().find_map(|place| search.open_mapped(place, object).ok())
    }
}

//! The files that a recorder has found while their processes ran.

use std::fs::File;
use std::sync::Arc;
use std::time::SystemTime;

use ferf_abi::BuildId;
use ferf_abi::sideband::{FileIdentity, Mmap};
use ferf_elf::Stamp;
use foldhash::HashMap;

#[derive(Clone, Debug)]
pub struct FoundFile {
    pub build_id: Option<BuildId>,
    pub stamp: Stamp,
    /// It is `None` if the recorder does not keep the file open, which is then read at its path.
    pub file: Option<Arc<File>>,
    /// It is true if its path leads the recorder to another file, or to none.
    pub foreign: bool,
}

/// A `FoundMap` is a process that has generated code, with its `/tmp/perf-PID.map` if it wrote one.
#[derive(Clone, Debug)]
pub struct FoundMap {
    pub process_started: Option<SystemTime>,
    pub file: Option<Arc<File>>,
}

/// An open file can be read when its path no longer leads to it: after it is deleted, or its container has gone.
#[derive(Clone, Debug, Default)]
pub struct HeldFiles {
    by_path: HashMap<Box<[u8]>, HashMap<FileIdentity, FoundFile>>,
    /// It is indexed by pid.
    pub maps: HashMap<i32, FoundMap>,
}

impl HeldFiles {
    pub fn get(&self, map: &Mmap) -> Option<&FoundFile> {
        self.by_path.get(map.path)?.get(&map.identity)
    }

    pub fn insert(&mut self, map: &Mmap, found: FoundFile) {
        self.by_path.entry(map.path.into()).or_default().insert(map.identity, found);
    }
}

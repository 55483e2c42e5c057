//! Recordings whose stacks are given by the names of their functions.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use ferf_abi::Endian;

use crate::Fabricator;

/// Any text can be a name, because the names are in JITs' maps. Those go beside the recording, under `root`, which
/// is for `--symfs`.
pub struct Named {
    pub file: Fabricator,
    maps: PathBuf,
    pids: Vec<i32>,
    addresses: HashMap<String, u64>,
}

const START: u64 = 0x10000;

impl Named {
    /// `processes` are ids with their commands.
    pub fn new(path: &Path, processes: &[(i32, &str)]) -> Named {
        let mut file = Fabricator::new(path, Endian::Native, false, None);
        for &(pid, command) in processes {
            file.comm(1, pid, command);
            file.mmap(2, pid, START, "//anon");
        }
        let pids = processes.iter().map(|&(pid, _)| pid).collect();
        Named { file, maps: path.with_file_name("root/tmp"), pids, addresses: HashMap::new() }
    }

    /// Puts a stack's functions into the map, and returns their addresses from the innermost.
    pub fn name(&mut self, stack: &[impl AsRef<str>]) -> Vec<u64> {
        let mut address = |name: &str| {
            let next = START + 4 * self.addresses.len() as u64;
            *self.addresses.entry(name.to_owned()).or_insert(next) + 2
        };
        stack.iter().rev().map(|name| address(name.as_ref())).collect()
    }

    /// `stack` starts with the outermost function. There is room for 16,384 names.
    pub fn sample(&mut self, time: u64, pid: i32, event: u64, period: u64, stack: &[impl AsRef<str>]) {
        let stack = self.name(stack);
        self.file.sample(time, pid, event, period, &stack);
    }

    pub fn finish(self) {
        let map: String =
            self.addresses.iter().map(|(name, address)| format!("{address:x} 4 {name}\n")).collect();
        fs::create_dir_all(&self.maps).unwrap();
        self.pids.iter().for_each(|pid| fs::write(self.maps.join(format!("perf-{pid}.map")), &map).unwrap());
        self.file.finish();
    }
}

//! `--tail-synthesize`: which of what `/proc` says at the end of a file was true at its start too.
//!
//! Readers apply such records before all others. So whatever the kernel has reported in between is left out, and earlier
//! samples there get no name rather than a later one.

use ferf_abi::sideband::Sideband;
use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub(crate) struct Tail {
    /// These processes were forked, or have started another program.
    restarted: HashSet<i32>,
    /// These threads were forked or renamed.
    renamed: HashSet<i32>,
    /// For each of the other processes, this has the start and the end of what it has mapped.
    mapped: HashMap<i32, HashSet<(u64, u64)>>,
}

impl Tail {
    pub fn note(&mut self, record: &Sideband) {
        match *record {
            Sideband::Fork { task, .. } if task.pid != task.ppid => _ = self.restarted.insert(task.pid),
            Sideband::Comm { pid, exec: true, .. } => _ = self.restarted.insert(pid),
            Sideband::Fork { task, .. } => _ = self.renamed.insert(task.tid),
            Sideband::Comm { tid, .. } => _ = self.renamed.insert(tid),
            Sideband::Mmap(map) if !self.restarted.contains(&map.pid) => {
                self.mapped
                    .entry(map.pid)
                    .or_default()
                    .insert((map.start, map.start.saturating_add(map.len)));
            }
            _ => {}
        }
    }

    pub fn is_restarted(&self, pid: i32) -> bool {
        self.restarted.contains(&pid)
    }

    /// Returns whether a record about a process that is not restarted held from the start.
    pub fn admits(&self, record: &Sideband) -> bool {
        match *record {
            Sideband::Fork { task, .. } => !self.renamed.contains(&task.tid),
            Sideband::Comm { tid, .. } => !self.renamed.contains(&tid),
            Sideband::Mmap(map) => {
                let mut later = self.mapped.get(&map.pid).into_iter().flatten();
                later.all(|&(start, end)| end <= map.start || start >= map.start.saturating_add(map.len))
            }
            _ => true,
        }
    }
}

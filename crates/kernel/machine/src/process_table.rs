//! All running processes at one moment, to find them by name or by ancestry.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Machine;

/// The kernel keeps this many bytes of a process's name.
pub const NAME_LENGTH: usize = 15;

/// A `Process` is what `/proc/PID/stat` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub name: Vec<u8>,
    pub parent: i32,
    pub session: i32,
    /// It is true if the first thread is on a CPU or waits for one.
    pub is_runnable: bool,
    /// It is the CPU time of all its threads, in hundredths of a second.
    pub ticks: u64,
    /// It is the same for the children that it has reaped.
    pub reaped_ticks: u64,
}

impl Process {
    /// Returns `None` for a process that has exited and waits to be reaped.
    fn parse(line: &[u8]) -> Option<Process> {
        // The name can hold any byte, so only the last parenthesis ends it.
        let (open, close) =
            (line.iter().position(|&byte| byte == b'(')?, line.iter().rposition(|&byte| byte == b')')?);
        let fields: Vec<&str> = str::from_utf8(&line[close + 1..]).ok()?.split_whitespace().collect();
        // The fields are numbered as in proc(5).
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let (state, threads) = (*fields.first()?, number(20)?);
        let process = Process {
            name: line.get(open + 1..close)?.to_vec(),
            parent: number(4)? as i32,
            session: number(6)? as i32,
            is_runnable: state == "R",
            ticks: number(14)?.saturating_add(number(15)?),
            reaped_ticks: number(16)?.saturating_add(number(17)?),
        };
        (!matches!(state, "Z" | "X") || threads > 1).then_some(process)
    }
}

/// A `ProcessTable` holds the processes by their ids.
pub struct ProcessTable(pub BTreeMap<i32, Process>);

impl ProcessTable {
    /// Returns the descendants of `roots` that are reached through the pairs of a parent and a child that `follows`
    /// accepts. The roots are not among them, and neither are this process and what it has started.
    pub fn descendants(&self, roots: &[i32], follows: impl Fn(i32, i32) -> bool) -> Vec<i32> {
        let own = std::process::id() as i32;
        let links: BTreeSet<(i32, i32)> =
            self.0.iter().map(|(&pid, process)| (process.parent, pid)).collect();
        let mut seen: BTreeSet<i32> = roots.iter().copied().chain([own]).collect();
        let (mut pending, mut found) = (roots.to_vec(), Vec::new());
        pending.retain(|&root| root != own);
        while let Some(parent) = pending.pop() {
            for &(_, child) in links.range((parent, 0)..=(parent, i32::MAX)) {
                if follows(parent, child) && seen.insert(child) {
                    pending.push(child);
                    found.push(child);
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// Returns this process and those of its session that it descends from, such as its shell. A terminal's or
    /// a login's server is in another session.
    pub fn own_lineage(&self) -> Vec<i32> {
        let own = std::process::id() as i32;
        let session = |pid: &i32| self.0.get(pid).map(|process| process.session);
        let parent =
            |pid: &i32| Some(self.0.get(pid)?.parent).filter(|parent| session(parent) == session(pid));
        // Ids that were reused while the table was read can make a cycle.
        std::iter::successors(Some(own), parent).take(self.0.len().max(1)).collect()
    }
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

impl Machine {
    pub fn process(&self, pid: i32) -> Option<Process> {
        Process::parse(&fs::read(self.path(format!("proc/{pid}/stat"))).ok()?)
    }

    pub fn process_table(&self) -> ProcessTable {
        ProcessTable(self.processes().into_iter().filter_map(|pid| Some((pid, self.process(pid)?))).collect())
    }

    /// Returns the processes that have this name, or that run a program with this file name or at this path.
    pub fn processes_named(&self, table: &ProcessTable, name: &str) -> Vec<i32> {
        let path = name.contains('/').then(|| Path::new(name).canonicalize().ok()).flatten();
        let name = name.as_bytes();
        let runs_it = |pid: i32| {
            fs::read_link(self.path(format!("proc/{pid}/exe"))).is_ok_and(|program| {
                let program = program.as_os_str().as_bytes();
                let program = program.strip_suffix(b" (deleted)").unwrap_or(program);
                file_name(program) == name
                    || path.as_ref().is_some_and(|path| path.as_os_str().as_bytes() == program)
            })
        };
        // Two long names can start alike, so the command line decides. A script's name follows its interpreter's.
        let was_started_as_it = |pid: i32| {
            let line = fs::read(self.path(format!("proc/{pid}/cmdline"))).unwrap_or_default();
            line.split(|&byte| byte == 0).take(3).any(|word| file_name(word) == name)
        };
        let matches = |&(&pid, process): &(&i32, &Process)| {
            process.name == name
                || runs_it(pid)
                || (name.get(..NAME_LENGTH) == Some(&process.name) && was_started_as_it(pid))
        };
        table.0.iter().filter(matches).map(|(&pid, _)| pid).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_parentheses_and_a_zombie_counts_only_while_it_has_threads() {
        let parse = |state: &str, threads: u32| {
            let line = format!("9 (a) R (b) {state} 7 9 5 0 -1 0 0 0 0 0 30 12 99 99 20 0 {threads} 0 1\n");
            Process::parse(line.as_bytes())
        };
        let expected = Process {
            name: b"a) R (b".into(),
            parent: 7,
            session: 5,
            is_runnable: false,
            ticks: 42,
            reaped_ticks: 198,
        };
        assert_eq!(parse("S", 1), Some(expected));
        assert!(parse("Z", 1).is_none() && parse("Z", 2).is_some());
    }
}

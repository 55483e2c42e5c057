//! Processes that ferf finds by itself: by their names, or as the descendants of others.

use ferf_abi::Attr;
use ferf_abi::attr::{flag, pmu, software};
use ferf_machine::Machine;
use rustix::io::Errno;

use crate::syscall::{EventFd, Subject};

/// The members of a `ProcessSet` come and go, and some may be another user's. It can be watched as long as one
/// of them can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessSet {
    /// These were given by number, so they must exist.
    pub ids: Vec<i32>,
    /// These were found by name.
    pub matches: Vec<i32>,
    /// If it is set, the descendants of both are members too.
    pub descendants: bool,
}

impl ProcessSet {
    /// Returns the members that were asked for by number or by name.
    pub fn roots(&self) -> Vec<i32> {
        [&self.ids[..], &self.matches].concat()
    }

    /// Returns the members as of now.
    pub(crate) fn members(&self, machine: &Machine) -> Vec<i32> {
        let mut pids: Vec<i32> =
            self.roots().into_iter().filter_map(|id| Some(machine.status(id)?.pid)).collect();
        let table = machine.process_table();
        let name = |pid: i32| table.0.get(&pid).map(|process| &process.name);
        // A match may have forked since the names were looked up, and its child then has the name too.
        let follows = |parent, child| {
            self.descendants || (name(parent) == name(child) && self.matches.contains(&parent))
        };
        pids.extend(table.descendants(&pids, follows));
        pids
    }
}

/// Returns whether the kernel refuses this user even the most harmless event on a process.
pub fn is_forbidden(pid: i32) -> bool {
    let attr = Attr {
        flags: flag::DISABLED | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV,
        ..Attr::new(pmu::SOFTWARE, software::DUMMY)
    };
    matches!(EventFd::open(&attr, Subject::Thread(pid), None, None), Err(Errno::ACCESS))
}

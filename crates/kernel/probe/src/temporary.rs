//! Probes that live only as long as the command that made them.
//!
//! They are in a group `ferf_PID_N`, and their owner holds a lock on byte N of a file in tracefs. The kernel drops
//! the lock however the owner ends, so a group without one is a leftover. A process id could not show that: it is
//! used again, and means another process in another namespace.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::SystemTime;

use ferf_machine::Machine;

use crate::{Definition, Error, Result, Table};

/// Every mount of tracefs has the same one.
const LOCKED: &str = "README";

pub struct Temporary {
    pub table: Table,
    pub group: String,
    /// It holds the events that keep BPF programs attached, which must close before their probes can go.
    pub(crate) holders: Vec<OwnedFd>,
    _lock: File,
}

/// Takes a shared lock on a byte, or with `F_OFD_GETLK` says whether somebody else has one.
fn lock(file: &File, request: libc::c_int, byte: i64) -> io::Result<bool> {
    let kind = if request == libc::F_OFD_GETLK { libc::F_WRLCK } else { libc::F_RDLCK };
    let mut range = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: both requests take the address of one `flock`, which lives through the call.
    let failed = unsafe { libc::fcntl(file.as_raw_fd(), request, &raw mut range) } < 0;
    if failed { Err(io::Error::last_os_error()) } else { Ok(i32::from(range.l_type) != libc::F_UNLCK) }
}

fn byte_of(group: &str) -> Option<i64> {
    let (pid, byte) = group.strip_prefix("ferf_")?.split_once('_')?;
    pid.parse::<u32>().ok().and(byte.parse().ok())
}

impl Table {
    /// Removes the temporary probes of commands that were killed.
    pub fn clear_leftovers(&self) {
        let Ok(file) = self.tracefs.open(LOCKED) else { return };
        for event in self.events() {
            if byte_of(&event.group)
                .is_some_and(|byte| lock(&file, libc::F_OFD_GETLK, byte).is_ok_and(|held| !held))
            {
                let _ = self.remove(&event);
            }
        }
    }
}

/// Works as [`Table::clear_leftovers`] does, for a command that has no other business with tracefs and must start
/// quickly.
pub fn clear_leftovers() {
    Machine::this().mounted_tracefs().into_iter().for_each(|tracefs| Table { tracefs }.clear_leftovers());
}

impl Temporary {
    pub fn new() -> Result<Temporary> {
        let table = Table::open()?;
        table.clear_leftovers();
        let byte = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() % (1 << 31)) as i64;
        let locked =
            table.tracefs.open(LOCKED).and_then(|file| lock(&file, libc::F_OFD_SETLK, byte).map(|_| file));
        let file = locked.map_err(|error| {
            Error::new(
                Error::errno_of(&error),
                format!("cannot lock {LOCKED} in tracefs"),
                "run as root on Linux 3.15 or later, or add the probe with `probe`",
            )
            .because(error)
        })?;
        Ok(Temporary {
            table,
            group: format!("ferf_{}_{byte}", std::process::id()),
            holders: Vec::new(),
            _lock: file,
        })
    }

    /// Adds a probe's definitions to this group. Returns the names of their events.
    pub fn add(&self, mut probe: crate::Probe) -> Result<Vec<String>> {
        probe.definitions.iter_mut().for_each(|(definition, _)| definition.group.clone_from(&self.group));
        let probes = &mut [probe];
        crate::name_probes(probes, self.table.features(), true, |group, event| self.table.has(group, event))?;
        let definitions: Vec<&Definition> =
            probes[0].definitions.iter().map(|(definition, _)| definition).collect();
        self.table.add(definitions.iter().copied())?;
        let mut seen = foldhash::HashSet::default();
        Ok(definitions
            .into_iter()
            .map(|definition| definition.event.clone())
            .filter(|event| seen.insert(event.clone()))
            .collect())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.holders.clear();
        for event in self.table.events().iter().filter(|event| event.group == self.group) {
            let _ = self.table.remove(event);
        }
    }
}

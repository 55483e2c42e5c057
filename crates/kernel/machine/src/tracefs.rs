//! The kernel's tracepoints.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use ferf_diagnostic::Diagnostic;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use serde::{Deserialize, Serialize};

use crate::Machine;

/// Why the tracepoints cannot be listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoTracefs {
    /// The kernel has no such file system.
    Absent,
    Unmounted,
    /// At this path.
    Unreadable(String),
    /// It is mounted, and lists no events.
    Empty,
}

pub struct Tracefs {
    machine: Machine,
    files: Machine,
    /// Keeps a private mount alive.
    _mount: Option<OwnedFd>,
}

/// A mount that is attached nowhere, and so changes nothing for other programs. It needs Linux 5.2, and root.
fn private_mount(kind: &str) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?)
}

impl Machine {
    pub fn tracefs(&self) -> Result<Tracefs, Diagnostic> {
        self.open_tracefs().map_err(|why| self.facts().explain_tracefs(&why))
    }

    /// Only if it is mounted in the usual place, which takes next to no time to find out.
    pub fn mounted_tracefs(&self) -> Option<Tracefs> {
        let root = self.path("sys/kernel/tracing");
        root.join("README").exists().then(|| Tracefs {
            machine: self.clone(),
            files: Machine::at(root),
            _mount: None,
        })
    }

    /// The code that the kernel lets no probe into, with its name. Empty where debugfs cannot be read.
    pub fn kprobe_blacklist(&self) -> Vec<(Range<u64>, String)> {
        let read = |root: PathBuf| Machine::at(root).text("kprobes/blacklist");
        let privately = || {
            let mount = self.is_live().then(|| private_mount("debugfs").ok())??;
            read(format!("/proc/self/fd/{}", mount.as_raw_fd()).into())
        };
        let text =
            self.mounted(|kind, _| kind == "debugfs").and_then(read).or_else(privately).unwrap_or_default();
        let entry = |line: &str| {
            let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let mut words = line.split_whitespace();
            let (start, end) = words.next()?.split_once('-')?;
            Some((hex(start)?..hex(end)?, words.next()?.to_owned()))
        };
        text.lines().filter_map(entry).collect()
    }

    pub(crate) fn open_tracefs(&self) -> Result<Tracefs, NoTracefs> {
        let at = |root: &Path, mount| match std::fs::read_dir(root.join("events")) {
            Ok(_) => Ok(Tracefs { machine: self.clone(), files: Machine::at(root), _mount: mount }),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(NoTracefs::Unreadable(root.display().to_string()))
            }
            Err(_) => Err(NoTracefs::Empty),
        };
        if let Ok(tracefs) = at(&self.path("sys/kernel/tracing"), None) {
            return Ok(tracefs);
        }
        if !self.is_live() {
            return Err(NoTracefs::Unmounted);
        }
        // debugfs mounts it on demand, and had the same files itself before Linux 4.1.
        let in_debugfs = || self.mounted(|kind, _| kind == "debugfs").map(|root| root.join("tracing"));
        let known = || self.text("proc/filesystems").is_some_and(|kinds| kinds.contains("tracefs"));
        match self.mounted(|kind, _| kind == "tracefs").or_else(in_debugfs) {
            Some(root) => at(&root, None),
            None if !known() => Err(NoTracefs::Absent),
            None => {
                let mount = private_mount("tracefs").map_err(|_| NoTracefs::Unmounted)?;
                at(format!("/proc/self/fd/{}", mount.as_raw_fd()).as_ref(), Some(mount))
            }
        }
    }
}

impl Tracefs {
    fn directories(&self, path: &str) -> Vec<String> {
        let mut names = self.files.names(path);
        names.retain(|name| !["enable", "filter", "header_event", "header_page"].contains(&name.as_str()));
        names
    }

    /// Sorted.
    pub fn systems(&self) -> Vec<String> {
        self.directories("events")
    }

    /// Sorted. Some of `ftrace`'s have no [`Self::id`].
    pub fn events(&self, system: &str) -> Vec<String> {
        self.directories(&format!("events/{system}"))
    }

    /// The attr's `config`, or `None` for an event that cannot be opened.
    pub fn id(&self, system: &str, event: &str) -> Result<Option<u64>, Diagnostic> {
        match self.read(&format!("events/{system}/{event}/id")) {
            Ok(text) => Ok(String::from_utf8_lossy(&text).trim().parse().ok()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(self
                .machine
                .facts()
                .explain_tracefs(&NoTracefs::Unreadable(self.files.root.display().to_string()))),
            Err(_) => Ok(None),
        }
    }

    /// Where a file is, for as long as this lives.
    pub fn path(&self, name: &str) -> PathBuf {
        self.files.path(name)
    }

    /// A file, such as `events/header_page`.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        // Some of them answer only the first read, and so must fit it.
        let (mut file, mut bytes) = (File::open(self.files.path(path))?, vec![0; 8192]);
        let len = file.read(&mut bytes)?;
        bytes.truncate(len);
        file.read_to_end(&mut bytes).map(|_| bytes)
    }
}

//! The kernel's tracepoints.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;

use ferf_diagnostic::Diagnostic;
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use serde::{Deserialize, Serialize};

use crate::Machine;

/// A `NoTracefs` says why the tracepoints cannot be listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoTracefs {
    /// The kernel has no such file system.
    Absent,
    Unmounted,
    /// It cannot be read at this path.
    Unreadable(String),
    /// It is mounted, and lists no events.
    Empty,
}

pub struct Tracefs {
    machine: Machine,
    root: Root,
}

/// A `Root` is the top directory of a tracefs or a debugfs.
enum Root {
    Mounted(PathBuf),
    /// A private mount has no path, and lives as long as this descriptor.
    Private(OwnedFd),
}

impl Root {
    /// Returns the first two arguments of an `*at` call for the file `name`.
    fn locate(&self, name: &str) -> (BorrowedFd<'_>, PathBuf) {
        match self {
            Root::Mounted(path) => (CWD, path.join(name)),
            Root::Private(mount) => (mount.as_fd(), name.into()),
        }
    }

    fn open(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let (directory, path) = self.locate(name);
        Ok(rustix::fs::openat(directory, path, flags | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    fn has(&self, name: &str) -> bool {
        let (directory, path) = self.locate(name);
        rustix::fs::statat(directory, path, AtFlags::empty()).is_ok()
    }

    fn unreadable(&self) -> NoTracefs {
        NoTracefs::Unreadable(match self {
            Root::Mounted(path) => path.display().to_string(),
            Root::Private(_) => "tracefs".to_owned(),
        })
    }
}

/// Makes a mount that is attached nowhere, and so changes nothing for other programs. It needs Linux 5.2, and root.
fn private_mount(kind: &str) -> io::Result<Root> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    Ok(Root::Private(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?))
}

impl Machine {
    fn chosen_tracefs(&self) -> Option<PathBuf> {
        self.debugfs.as_ref().map(|debugfs| debugfs.join("tracing"))
    }

    pub fn tracefs(&self) -> Result<Tracefs, Diagnostic> {
        self.open_tracefs().map_err(|why| self.facts().explain_tracefs(&why))
    }

    /// Returns tracefs only if it is mounted in the usual place, which takes next to no time to find out.
    pub fn mounted_tracefs(&self) -> Option<Tracefs> {
        let root = Root::Mounted(self.chosen_tracefs().unwrap_or_else(|| self.path("sys/kernel/tracing")));
        root.has("README").then(|| Tracefs { machine: self.clone(), root })
    }

    /// Returns the code that the kernel lets no probe into, with its name. The list is empty where debugfs cannot be read.
    pub fn kprobe_blacklist(&self) -> Vec<(Range<u64>, String)> {
        let read =
            |root: Root| root.open("kprobes/blacklist", OFlags::RDONLY).and_then(io::read_to_string).ok();
        let privately = || read(self.is_live().then(|| private_mount("debugfs").ok())??);
        let mounted =
            self.debugfs.clone().or_else(|| self.mounted(|kind, _| kind == "debugfs")).map(Root::Mounted);
        let text = mounted.and_then(read).or_else(privately).unwrap_or_default();
        let entry = |line: &str| {
            let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            let mut words = line.split_whitespace();
            let (start, end) = words.next()?.split_once('-')?;
            Some((hex(start)?..hex(end)?, words.next()?.to_owned()))
        };
        text.lines().filter_map(entry).collect()
    }

    pub(crate) fn open_tracefs(&self) -> Result<Tracefs, NoTracefs> {
        let at = |root: Root| match root.open("events", OFlags::DIRECTORY) {
            Ok(_) => Ok(Tracefs { machine: self.clone(), root }),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(root.unreadable()),
            Err(_) => Err(NoTracefs::Empty),
        };
        if let Some(root) = self.chosen_tracefs() {
            return at(Root::Mounted(root.clone())).map_err(|_| Root::Mounted(root).unreadable());
        }
        if let Ok(tracefs) = at(Root::Mounted(self.path("sys/kernel/tracing"))) {
            return Ok(tracefs);
        }
        if !self.is_live() {
            return Err(NoTracefs::Unmounted);
        }
        // debugfs mounts it on demand, and had the same files itself before Linux 4.1.
        let in_debugfs = || self.mounted(|kind, _| kind == "debugfs").map(|root| root.join("tracing"));
        let known = || self.text("proc/filesystems").is_some_and(|kinds| kinds.contains("tracefs"));
        match self.mounted(|kind, _| kind == "tracefs").or_else(in_debugfs) {
            Some(root) => at(Root::Mounted(root)),
            None if !known() => Err(NoTracefs::Absent),
            None => at(private_mount("tracefs").map_err(|_| NoTracefs::Unmounted)?),
        }
    }
}

impl Tracefs {
    fn directories(&self, path: &str) -> Vec<String> {
        const OTHERS: [&str; 6] = [".", "..", "enable", "filter", "header_event", "header_page"];
        let directory =
            self.root.open(path, OFlags::DIRECTORY).and_then(|directory| Ok(Dir::new(directory)?));
        let entries = directory.into_iter().flatten().map_while(Result::ok);
        let mut names: Vec<String> =
            entries.filter_map(|entry| Some(entry.file_name().to_str().ok()?.to_owned())).collect();
        names.retain(|name| !OTHERS.contains(&name.as_str()));
        names.sort();
        names
    }

    /// The names are sorted.
    pub fn systems(&self) -> Vec<String> {
        self.directories("events")
    }

    /// The names are sorted. Some of `ftrace`'s have no [`Self::id`].
    pub fn events(&self, system: &str) -> Vec<String> {
        self.directories(&format!("events/{system}"))
    }

    /// Returns the attr's `config`, or `None` for an event that cannot be opened.
    pub fn id(&self, system: &str, event: &str) -> Result<Option<u64>, Diagnostic> {
        match self.read(&format!("events/{system}/{event}/id")) {
            Ok(text) => Ok(String::from_utf8_lossy(&text).trim().parse().ok()),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(self.machine.facts().explain_tracefs(&self.root.unreadable()))
            }
            Err(_) => Ok(None),
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.has(path)
    }

    /// Opens a file for reading.
    pub fn open(&self, path: &str) -> io::Result<File> {
        self.root.open(path, OFlags::RDONLY)
    }

    /// Opens a file for commands. Truncating `kprobe_events` or `uprobe_events` would remove everybody's probes.
    pub fn append(&self, path: &str) -> io::Result<File> {
        self.root.open(path, OFlags::WRONLY | OFlags::APPEND)
    }

    /// Reads a file, such as `events/header_page`.
    pub fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        // Some of them answer only the first read, and so must fit it.
        let (mut file, mut bytes) = (self.open(path)?, vec![0; 8192]);
        let len = file.read(&mut bytes)?;
        bytes.truncate(len);
        file.read_to_end(&mut bytes).map(|_| bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_mount_without_a_path_is_read_as_one_with_a_path_is() {
        let directory = tempfile::tempdir().unwrap();
        for event in ["sched/sched_wakeup", "sched/sched_switch", "irq/softirq_entry"] {
            std::fs::create_dir_all(directory.path().join("events").join(event)).unwrap();
        }
        for (file, text) in
            [("events/enable", "0"), ("events/sched/sched_switch/id", "316\n"), ("kprobe_events", "")]
        {
            std::fs::write(directory.path().join(file), text).unwrap();
        }
        let private = Root::Private(File::open(directory.path()).unwrap().into());
        for root in [Root::Mounted(directory.path().into()), private] {
            let tracefs = Tracefs { machine: Machine::at("/nonexistent"), root };
            assert_eq!(tracefs.systems(), ["irq", "sched"]);
            assert_eq!(tracefs.events("sched"), ["sched_switch", "sched_wakeup"]);
            assert_eq!(tracefs.id("sched", "sched_switch"), Ok(Some(316)));
            assert!(tracefs.has("events/irq") && !tracefs.has("events/block"));
            tracefs.append("kprobe_events").unwrap().write_all(b"p\n").unwrap();
        }
        assert_eq!(std::fs::read(directory.path().join("kprobe_events")).unwrap(), b"p\np\n");
    }
}

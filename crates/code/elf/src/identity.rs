//! Telling the file that was mapped from another at its path, where there is no build id to compare.

use std::ffi::c_long;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use ferf_abi::sideband::FileIdentity;
use ferf_mapping::{Content, Mapped};
use rustix::ioctl::{Opcode, Updater, opcode};

/// An `Identity` holds what is known of an object's file besides its path and its build id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub inode: Option<Inode>,
    /// It is the file's state when the recorder first saw it mapped.
    pub stamp: Option<Stamp>,
    /// For a JIT's map, this is when its process started. A map that is older than that is another process's.
    pub process_started: Option<SystemTime>,
}

/// An `Inode` is a file as an mmap record names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inode {
    /// It holds the major and the minor number.
    pub device: (u32, u32),
    pub number: u64,
    /// File systems give a deleted file's number to a new one, with another generation. It is 0 in a record that was
    /// made from `/proc`.
    pub generation: u64,
}

impl Inode {
    pub fn of(identity: FileIdentity) -> Option<Inode> {
        let FileIdentity::Inode { major, minor, inode: number @ 1.., generation } = identity else {
            return None;
        };
        Some(Inode { device: (major, minor), number, generation })
    }

    /// Returns whether two records name one file, as far as they say.
    pub fn matches(self, other: Inode) -> bool {
        (self.device, self.number) == (other.device, other.number)
            && same_generation(self.generation, other.generation)
    }

    /// Devices are not compared: their numbers change with a reboot, and `stat` has its own for btrfs and overlayfs.
    pub fn is_of(self, file: &File) -> bool {
        // overlayfs can mark its layers in the high bits.
        let is_number = |number: u64| number as u32 == self.number as u32;
        (file.metadata().is_ok_and(|status| is_number(status.ino()))
            || number_when_mapped(file).is_some_and(is_number))
            && same_generation(self.generation, generation(file))
    }
}

fn same_generation(a: u64, b: u64) -> bool {
    a == b || a == 0 || b == 0
}

/// It is 0 on a file system that does not tell.
fn generation(file: &File) -> u64 {
    const FS_IOC_GETVERSION: Opcode = opcode::read::<c_long>(b'v', 1);
    let mut answer = [0u32; 2];
    // SAFETY: this request writes at most a `long`, which `answer` has room for, and changes nothing else.
    let asked = unsafe { rustix::ioctl::ioctl(file, Updater::<FS_IOC_GETVERSION, _>::new(&mut answer)) };
    asked.map_or(0, |()| answer[0].into())
}

/// Once overlayfs has copied a file up, `stat` goes on giving the lower inode, and mappings give the upper one.
fn number_when_mapped(file: &File) -> Option<u64> {
    const OVERLAYFS: u32 = 0x794c_7630;
    rustix::fs::fstatfs(file).ok().filter(|system| system.f_type as u32 == OVERLAYFS)?;
    let map = Mapped::new(file, Path::new(""), Content::JitDump).ok()?;
    let (start, maps) = (format!("{:08x}-", map.as_ptr().addr()), std::fs::read("/proc/self/maps").ok()?);
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().find(|line| line.starts_with(&start))?.split_whitespace().nth(4)?.parse().ok()
}

/// A `Stamp` holds what changes when a file is written to, and survives a copy that keeps times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub size: u64,
    /// It is in nanoseconds since 1970.
    pub modified: i64,
}

impl Stamp {
    pub fn of(status: &Metadata) -> Stamp {
        let modified = status.mtime().saturating_mul(1_000_000_000).saturating_add(status.mtime_nsec());
        Stamp { size: status.len(), modified }
    }
}

impl Identity {
    /// Returns whether `file` is the one that was mapped and still has that content, as far as can be known. `recorded`
    /// is when the recording was last written.
    pub fn fits(&self, file: &File, recorded: Option<SystemTime>) -> bool {
        let Ok(status) = file.metadata() else { return false };
        if let Some(stamp) = self.stamp {
            return stamp == Stamp::of(&status);
        }
        // A time in the future is from a clock that cannot be compared with this one.
        let is_later = |(modified, recorded)| recorded < modified && modified <= SystemTime::now();
        self.inode.is_none_or(|inode| inode.is_of(file))
            && !status.modified().ok().zip(recorded).is_some_and(is_later)
    }
}

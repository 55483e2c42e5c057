//! Running processes, from `/proc`. Any of them can end at any time, so every answer can be empty.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::{Machine, leading_number};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub name: Vec<u8>,
    pub pid: i32,
    pub parent: i32,
    /// It is the effective user.
    pub uid: u32,
}

/// A `Region` is a line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    /// It is a text such as `r-xp`.
    pub rights: [u8; 4],
    pub offset: u64,
    pub device: (u32, u32),
    pub inode: u64,
    /// It is empty for anonymous memory.
    pub path: Vec<u8>,
}

impl Region {
    fn parse(line: &[u8]) -> Option<Region> {
        let mut parts = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(parts.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let ((start, end), rights, offset, (major, minor), inode) =
            (next()?.split_once('-')?, next()?, next()?, next()?.split_once(':')?, next()?);
        Some(Region {
            start: hex(start)?,
            end: hex(end)?,
            rights: rights.as_bytes().try_into().ok()?,
            offset: hex(offset)?,
            device: (hex(major)? as u32, hex(minor)? as u32),
            inode: inode.parse().ok()?,
            path: parts.next().unwrap_or_default().trim_ascii_start().to_vec(),
        })
    }
}

impl Machine {
    fn ids(&self, directory: String) -> Vec<i32> {
        let mut ids: Vec<i32> = self.names(directory).iter().filter_map(|name| name.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    pub fn processes(&self) -> Vec<i32> {
        self.ids("proc".to_owned())
    }

    pub fn threads(&self, pid: i32) -> Vec<i32> {
        self.ids(format!("proc/{pid}/task"))
    }

    pub fn status(&self, tid: i32) -> Option<Status> {
        // `status` escapes the name, and `comm` has it as the kernel's records do.
        let (text, mut name) =
            (self.text(format!("proc/{tid}/status"))?, fs::read(self.path(format!("proc/{tid}/comm"))).ok()?);
        name.pop();
        let uid = crate::field(&text, "Uid")?.split_whitespace().nth(1)?.parse().ok()?;
        Some(Status {
            name,
            pid: leading_number(&text, "Tgid")?,
            parent: leading_number(&text, "PPid")?,
            uid,
        })
    }

    /// Returns whether it has yet to exit. A process that waits to be reaped has.
    pub fn is_running(&self, tid: i32) -> bool {
        let status = self.text(format!("proc/{tid}/status")).unwrap_or_default();
        crate::field(&status, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
    }

    /// Returns the maps as thread `tid` sees them. A process's first thread has none left once it has exited.
    pub fn regions(&self, tid: i32) -> Vec<Region> {
        fs::read(self.path(format!("proc/{tid}/maps")))
            .unwrap_or_default()
            .split(|&byte| byte == b'\n')
            .filter_map(Region::parse)
            .collect()
    }

    /// Returns the device and the inode of each of a thread's namespaces, in the order of the kernel's records. One that cannot be
    /// seen has zeros.
    pub fn namespaces(&self, tid: i32) -> [[u64; 2]; 7] {
        ["net", "uts", "ipc", "pid", "user", "mnt", "cgroup"].map(|kind| {
            fs::metadata(self.path(format!("proc/{tid}/ns/{kind}")))
                .map_or([0; 2], |link| [link.dev(), link.ino()])
        })
    }

    /// Returns where to open a file that the thread has mapped, whatever its mount namespace.
    pub fn root_of(&self, tid: i32) -> std::path::PathBuf {
        self.path(format!("proc/{tid}/root"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces() {
        let region =
            Region::parse(b"400000-401000 r-xp 00002000 fe:01 77                  /opt/my app (deleted)")
                .unwrap();
        assert_eq!(
            (region.start, region.offset, region.device, region.inode),
            (0x40_0000, 0x2000, (0xfe, 1), 77)
        );
        assert_eq!(region.path, b"/opt/my app (deleted)");
    }
}

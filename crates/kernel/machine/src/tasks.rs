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

/// An `Activity` is what the scheduler has a thread down as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// It is on a CPU, or in a run queue.
    Runnable,
    Blocked,
    Exited,
}

/// `Blocked` is all that the kernel shows of a blocked thread's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// It is `None` outside of a syscall, as in a page fault.
    pub syscall: Option<u32>,
    pub arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

impl Blocked {
    /// The line has the syscall's number, its arguments if there is a syscall, and the two registers.
    fn parse(line: &str) -> Option<Blocked> {
        let mut words = line.split_whitespace();
        let syscall = words.next()?.parse().ok();
        let mut numbers = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let (pc, sp) = (numbers.next_back()??, numbers.next_back()??);
        let arguments = std::array::from_fn(|_| numbers.next().flatten().unwrap_or(0));
        Some(Blocked { syscall, arguments, sp, pc })
    }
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
        self.activity(tid) != Activity::Exited
    }

    pub fn activity(&self, tid: i32) -> Activity {
        let status = self.text(format!("proc/{tid}/status")).unwrap_or_default();
        match crate::field(&status, "State").and_then(|state| state.chars().next()) {
            Some('R') => Activity::Runnable,
            None | Some('Z' | 'X') => Activity::Exited,
            Some(_) => Activity::Blocked,
        }
    }

    /// Returns `None` for a thread that can run. It takes the right to attach a debugger, though nothing is attached.
    pub fn blocked(&self, tid: i32) -> std::io::Result<Option<Blocked>> {
        fs::read_to_string(self.path(format!("proc/{tid}/syscall"))).map(|line| Blocked::parse(&line))
    }

    /// Returns whether this process has the same ids for tasks as the kernel itself, and its tracepoints.
    pub fn has_global_pids(&self) -> bool {
        const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;
        fs::metadata(self.path("proc/self/ns/pid")).ok().is_none_or(|link| link.ino() == FIRST_PID_NAMESPACE)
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
    fn a_blocked_thread_has_its_registers_with_or_without_a_syscall() {
        let lines = ["230 0x0 0x0 0x1 0x2 0x3 0x4 0x7ffc 0x4010\n", "-1 0x7ffc 0x4010\n", "running\n"];
        let blocked = |syscall, arguments| Some(Blocked { syscall, arguments, sp: 0x7ffc, pc: 0x4010 });
        assert_eq!(
            lines.map(Blocked::parse),
            [blocked(Some(230), [0, 0, 1, 2, 3, 4]), blocked(None, [0; 6]), None]
        );
    }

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

//! Which file each descriptor stands for, from the syscalls that open and close them.
//!
//! By the time that a call is shown, `/proc` would tell of the next file with the same number.

use std::sync::Arc;

use ferf_abi::{Cursor, until_nul};
use ferf_samples::Gaps;
use ferf_syscalls::{Kind, Returns, Syscall};

use super::file_tables::{FileTables, Inheritance, OpenFile, Thread};
use super::{Call, Known};

const CLOSE_ON_EXEC: u64 = 0x8_0000;
const CLONE_FILES: u64 = 0x400;
// The flags of `close_range`.
const RANGE_UNSHARE: u32 = 2;
const RANGE_CLOSE_ON_EXEC: u32 = 4;
// The requests of `ioctl` that clear and set a descriptor's close-on-exec flag.
const FIONCLEX: u32 = 0x5450;
const FIOCLEX: u32 = 0x5451;

/// Returns whether the syscall must be seen to know a process's descriptors.
pub fn changes_descriptors(syscall: &Syscall) -> bool {
    syscall.returns == Returns::Descriptor
        || matches!(syscall.name, "close" | "close_range" | "fcntl" | "fcntl64" | "ioctl" | "io_uring_enter")
        || matches!(syscall.name, "clone" | "clone3" | "fork" | "vfork" | "unshare")
        || syscall.kinds().any(|kind| *kind == Kind::Pair)
}

impl Call {
    fn thread(&self) -> Thread {
        Thread { pid: self.pid, tid: self.tid }
    }
}

/// Returns what the task that `known` makes has of its parent's table.
pub(super) fn inheritance(known: Known) -> Inheritance {
    let flags = match known.syscall.map_or("", |syscall| syscall.name) {
        "fork" | "vfork" => Some(0),
        "clone" => Some(known.call.arguments[0]),
        "clone3" => known.call.piece(0, 0).and_then(|bytes| Cursor::new(bytes, known.endian).u64().ok()),
        _ => None,
    };
    match flags.map(|flags| flags & CLONE_FILES) {
        Some(0) => Inheritance::Copy,
        Some(_) => Inheritance::Shared,
        None => Inheritance::Unknown,
    }
}

#[derive(Default)]
pub(super) struct Descriptors {
    pub tables: FileTables,
    /// It counts the descriptors that got their path from the call that opened them.
    pub named: u64,
}

impl Descriptors {
    /// What was lost since it was opened may have closed it.
    #[inline]
    pub fn path(&self, call: &Call, fd: i32, gaps: &Gaps) -> Option<Arc<[u8]>> {
        let file = self.tables.file(call.thread(), fd)?;
        (!gaps.between(file.since, call.time)).then(|| file.path.clone())
    }

    fn close_range(&mut self, call: &Call) {
        let [first, last, flags] = [0, 1, 2].map(|index| call.arguments[index] as u32);
        self.tables.of(call.thread()).retain(|&fd, file| {
            let chosen = (first..=last).contains(&(fd as u32));
            file.lasts &= !chosen;
            !chosen || flags & RANGE_CLOSE_ON_EXEC != 0
        });
    }

    /// A number is free from some time after the entry, so another thread can have it before the exit.
    pub fn enter(&mut self, Known { call, syscall, .. }: Known) {
        let [first, second, third] = [0, 1, 2].map(|index| call.arguments[index] as u32);
        match syscall.map_or("", |syscall| syscall.name) {
            "close" => self.tables.of(call.thread()).remove(first as i32),
            "dup2" | "dup3" if first != second => self.tables.of(call.thread()).remove(second as i32),
            "close_range" if third & RANGE_UNSHARE == 0 => self.close_range(call),
            // What is submitted can close any descriptor that is open now, at once or later.
            "io_uring_enter" if second > 0 => self.tables.of(call.thread()).retain(|_, _| false),
            _ => {}
        }
    }

    /// Updates the descriptors for a call that succeeded.
    pub fn returned(&mut self, known: Known, result: i64, since: u64) {
        let (call, Some(syscall)) = (known.call, known.syscall) else { return };
        let (thread, [first, second, third, ..]) = (call.thread(), call.arguments);
        let flags = syscall.kinds().zip(call.arguments).find_map(|(kind, value)| match kind {
            Kind::Named(set) if set.exactly(CLOSE_ON_EXEC as u32) == Some("CLOEXEC") => Some(value),
            _ => None,
        });
        let plain = matches!(syscall.name, "dup" | "dup2" | "pipe" | "creat" | "accept");
        let mut lasts = flags.map_or(plain, |flags| flags & CLOSE_ON_EXEC == 0);
        let path = match (syscall.name, second as u32) {
            ("dup2", _) if first == second => return,
            ("dup" | "dup2" | "dup3", _) => call.paths[0].clone(),
            ("fcntl" | "fcntl64", command @ (0 | 1030)) => {
                lasts = command == 0;
                call.paths[0].clone()
            }
            ("fcntl" | "fcntl64", 2) => {
                return self.tables.of(thread).set_lasts(first as i32, third & 1 == 0);
            }
            ("ioctl", request @ (FIONCLEX | FIOCLEX)) => {
                return self.tables.of(thread).set_lasts(first as i32, request == FIONCLEX);
            }
            ("unshare", _) if first & CLONE_FILES != 0 => return self.tables.unshare(thread),
            ("close_range", _) if third as u32 & RANGE_UNSHARE != 0 => {
                self.tables.unshare(thread);
                return self.close_range(call);
            }
            ("pipe" | "pipe2" | "socketpair", _) => {
                let (argument, name) = if syscall.name == "socketpair" { (3, "socket") } else { (0, "pipe") };
                let mut both = Cursor::new(call.piece(argument, 0).unwrap_or_default(), known.endian);
                while let Ok(fd) = both.i32() {
                    self.named += 1;
                    self.tables
                        .of(thread)
                        .insert(fd, OpenFile { path: name.as_bytes().into(), lasts, since });
                }
                return;
            }
            _ if syscall.returns != Returns::Descriptor => return,
            ("open" | "creat", _) => call.piece(0, 0).map(|path| until_nul(path).into()),
            ("openat" | "openat2", _) => call.piece(1, 0).and_then(|path| match until_nul(path) {
                path if path.starts_with(b"/") || first as i32 == -100 => Some(path.into()),
                path => Some([call.paths[0].as_deref()?, b"/", path].concat())
                    .filter(|path| path.len() <= 4096)
                    .map(Into::into),
            }),
            ("socket" | "accept" | "accept4", _) => Some(b"socket"[..].into()),
            ("epoll_create" | "epoll_create1", _) => Some(b"epoll"[..].into()),
            ("inotify_init" | "inotify_init1", _) => Some(b"inotify"[..].into()),
            (name, _) => {
                name.find("fd").map(|at| name.as_bytes()[..at + 2].into()).filter(|_| name != "pidfd_getfd")
            }
        };
        self.named += u64::from(path.is_some());
        match path {
            Some(path) => self.tables.of(thread).insert(result as i32, OpenFile { path, lasts, since }),
            None => self.tables.of(thread).remove(result as i32),
        }
    }
}

//! Which file each descriptor stands for, from the syscalls that open and close them.
//!
//! By the time that a call is shown, `/proc` would tell of the next file with the same number.

use std::sync::Arc;

use ferf_abi::{Cursor, until_nul};
use ferf_samples::Gaps;
use ferf_syscalls::{Kind, Returns, Syscall};
use foldhash::HashMap;

use super::Known;

const CLOSE_ON_EXEC: u64 = 0x8_0000;

#[derive(Clone)]
pub struct OpenFile {
    pub path: Arc<[u8]>,
    /// It is known to stay open through an exec.
    pub lasts: bool,
    /// When it was opened.
    pub since: u64,
}

/// The syscalls that must be seen to know a process's descriptors.
pub fn changes_descriptors(syscall: &Syscall) -> bool {
    syscall.returns == Returns::Descriptor
        || matches!(syscall.name, "close" | "close_range" | "fcntl" | "fcntl64")
        || syscall.kinds().any(|kind| *kind == Kind::Pair)
}

/// By process. A child shares its parent's table until one of them changes it.
#[derive(Default)]
pub(super) struct Descriptors(HashMap<i32, Arc<HashMap<i32, OpenFile>>>);

impl Descriptors {
    fn table(&mut self, pid: i32) -> &mut HashMap<i32, OpenFile> {
        Arc::make_mut(self.0.entry(pid).or_default())
    }

    pub fn open(&mut self, pid: i32, fd: i32, file: OpenFile) {
        self.table(pid).insert(fd, file);
    }

    /// What was lost since it was opened may have closed it.
    #[inline]
    pub fn path(&self, pid: i32, fd: i32, now: u64, gaps: &Gaps) -> Option<Arc<[u8]>> {
        let file = self.0.get(&pid)?.get(&fd)?;
        (!gaps.between(file.since, now)).then(|| file.path.clone())
    }

    pub fn fork(&mut self, parent: i32, child: i32) {
        match self.0.get(&parent).cloned() {
            Some(table) => _ = self.0.insert(child, table),
            None => self.exit(child),
        }
    }

    pub fn exec(&mut self, pid: i32) {
        self.table(pid).retain(|_, file| file.lasts);
    }

    pub fn exit(&mut self, pid: i32) {
        self.0.remove(&pid);
    }

    /// A number is free from some time after the entry, so another thread can have it before the exit.
    pub fn enter(&mut self, Known { call, syscall, .. }: Known) {
        let [first, second, third] = [0, 1, 2].map(|index| call.arguments[index] as u32);
        match syscall.map_or("", |syscall| syscall.name) {
            "close" => _ = self.table(call.pid).remove(&(first as i32)),
            "dup2" | "dup3" if first != second => _ = self.table(call.pid).remove(&(second as i32)),
            "close_range" => self.table(call.pid).retain(|&fd, file| {
                let chosen = (first..=second).contains(&(fd as u32));
                file.lasts &= !chosen;
                !chosen || third & 4 != 0
            }),
            _ => {}
        }
    }

    /// For a call that succeeded.
    pub fn returned(&mut self, known: Known, result: i64, since: u64) {
        let (call, Some(syscall)) = (known.call, known.syscall) else { return };
        let (pid, [first, second, third, ..]) = (call.pid, call.arguments);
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
                self.table(pid).entry(first as i32).and_modify(|file| file.lasts = third & 1 == 0);
                return;
            }
            ("pipe" | "pipe2" | "socketpair", _) => {
                let (argument, name) = if syscall.name == "socketpair" { (3, "socket") } else { (0, "pipe") };
                let mut both = Cursor::new(call.piece(argument, 0).unwrap_or_default(), known.endian);
                while let Ok(fd) = both.i32() {
                    self.open(pid, fd, OpenFile { path: name.as_bytes().into(), lasts, since });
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
        match path {
            Some(path) => self.open(pid, result as i32, OpenFile { path, lasts, since }),
            None => _ = self.table(pid).remove(&(result as i32)),
        }
    }
}

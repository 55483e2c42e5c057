//! The system calls that move data, write it back or wait for it.

use ferf_profile::traced::{Traced, Tracepoint};

use super::{Kind, Timeline};

pub struct Options {
    pub skips_eagain: bool,
    pub min_time: u64,
    pub merge_distance: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Read,
    Write,
    Receive,
    Send,
    Sync,
    Poll,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Syscall {
    operation: Operation,
    /// `recvmmsg` and `sendmmsg` return a number of messages, and `poll` one of descriptors.
    returns_bytes: bool,
}

macro_rules! syscalls {
    ($($operation:ident, returns_bytes: $bytes:literal => $($name:ident)*;)*) => {
        pub const SYSCALLS: &[&str] = &[$($(stringify!($name),)*)*];

        pub const TRACEPOINTS: &[Tracepoint<Kind>] = &[$($(
            Tracepoint {
                name: concat!("sys_enter_", stringify!($name)),
                kind: Kind::Enter(Syscall { operation: Operation::$operation, returns_bytes: $bytes }),
                fields: &["fd|epfd?"],
            },
            Tracepoint {
                name: concat!("sys_exit_", stringify!($name)),
                kind: Kind::Exit(Syscall { operation: Operation::$operation, returns_bytes: $bytes }),
                fields: &["ret"],
            },
        )*)*];
    };
}

syscalls! {
    Read, returns_bytes: true => read pread64 readv preadv preadv2;
    Write, returns_bytes: true => write pwrite64 writev pwritev pwritev2;
    Sync, returns_bytes: false => sync sync_file_range fsync fdatasync syncfs msync;
    Receive, returns_bytes: true => recvfrom recvmsg;
    Receive, returns_bytes: false => recvmmsg;
    Send, returns_bytes: true => sendto sendmsg;
    Send, returns_bytes: false => sendmmsg;
    Poll, returns_bytes: false => epoll_wait epoll_pwait epoll_pwait2 poll ppoll select pselect6;
}

/// An `Entry` is a call that has not returned yet.
#[derive(Clone, Copy)]
pub struct Entry {
    pub time: u64,
    syscall: Syscall,
    fd: i32,
}

/// A `Call` is a bar for one call, or for several like ones in quick succession.
#[derive(Clone)]
pub struct Call {
    pub start: u64,
    /// It can be later than the return, because a short call is drawn longer.
    pub end: u64,
    /// It is the time that was really spent in the calls.
    pub duration: u64,
    pub operation: Operation,
    /// It is -1 if the calls have no one descriptor.
    pub fd: i32,
    /// It is the negative errno, or 0.
    pub error: i64,
    pub bytes: u64,
    /// It counts the calls after the first.
    pub merges: u64,
}

impl Call {
    pub fn absorb(&mut self, later: &Call) {
        self.end = later.end;
        self.duration = self.duration.saturating_add(later.duration);
        self.bytes = self.bytes.saturating_add(later.bytes);
        self.merges += 1 + later.merges;
        if self.fd != later.fd {
            self.fd = -1;
        }
    }
}

impl Timeline {
    #[inline]
    pub(super) fn enter(&mut self, syscall: Syscall, sample: &mut Traced) {
        let (task, fd) = (sample.current(), sample.optional(0).map_or(-1, |fd| fd as i32));
        self.row(task, sample.tasks);
        self.threads.at(task).call = Some(Entry { time: sample.time, syscall, fd });
    }

    #[inline]
    pub(super) fn exit(&mut self, syscall: Syscall, sample: &mut Traced) {
        let (task, result) = (sample.current(), sample.number(0) as i64);
        if let Some(entry) = self.threads.at(task).call.take()
            && entry.syscall == syscall
            && !(self.io.skips_eagain && result == -i64::from(libc::EAGAIN))
            && sample.losses.pairs(entry.time)
        {
            let row = self.row(task, sample.tasks);
            self.add_call(row, entry, result);
        }
    }

    /// Adds a call that has lasted until now.
    #[inline]
    pub(super) fn add_call(&mut self, row: usize, entry: Entry, result: i64) {
        let (row, start, now) = (&mut self.chart.rows[row], entry.time, self.chart.end);
        let call = Call {
            start,
            end: now.max(start.saturating_add(self.io.min_time)),
            duration: now - start,
            operation: entry.syscall.operation,
            fd: entry.fd,
            error: result.min(0),
            bytes: if entry.syscall.returns_bytes { result.max(0) as u64 } else { 0 },
            merges: 0,
        };
        row.bytes = row.bytes.saturating_add(call.bytes);
        if let Some(last) = row.calls.last_mut() {
            // A bar that was lengthened gives way to the next.
            last.end = last.end.min(start);
            if (last.operation, last.fd, last.error) == (call.operation, call.fd, call.error)
                && start - last.end <= self.io.merge_distance
            {
                return last.absorb(&call);
            }
        }
        row.calls.push(call);
    }
}

//! `bench sched seccomp-notify`: a supervisor answers each `gettid()` of a process in place of the kernel.

use std::ffi::c_void;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

use crate::bench::actions::positive;
use crate::bench::children::Children;
use crate::bench::{Bench, text, threads};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        loops: Option<u32> = value("-l, --loop <n>", "how many calls to answer (default: 1,000,000)", positive),
        sync_mode: bool = switch("-s, --sync-mode", "have the kernel switch between the two on one CPU"),
    }
}

const SYNC_WAKE_UP: usize = 1;

/// Filters this thread and its children for good, and returns the descriptor that their calls arrive at.
fn listen() -> io::Result<OwnedFd> {
    let step = |code: u32, skip_if_not, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip_if_not, k };
    // A syscall's number is the first word that a filter sees.
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, libc::SYS_gettid as u32),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    let (operation, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: the kernel copies the program, and nothing else owns the descriptor that it returns.
    unsafe {
        match libc::syscall(libc::SYS_seccomp, operation, flags, &raw const program) {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd as i32)),
        }
    }
}

/// # Safety
///
/// `argument` must be what `request` takes.
unsafe fn control(listener: &OwnedFd, request: libc::Ioctl, argument: *mut c_void) -> io::Result<()> {
    // SAFETY: the caller vouches for the argument.
    let status = unsafe { libc::ioctl(listener.as_raw_fd(), request, argument) };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn answer(listener: &OwnedFd) -> io::Result<()> {
    // SAFETY: both structs are plain integers, and each is the one that its request takes.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, (&raw mut call).cast())?;
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: i32::MAX.into(), error: 0, flags: 0 };
        control(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, (&raw mut reply).cast())
    }
}

fn supervise(calls: u32, sync_mode: bool) -> Result<Duration> {
    let start = Instant::now();
    let listener = listen().map_err(|cause| {
        failure!("cannot install a seccomp filter that notifies")
            .because(cause)
            .fix("use Linux 5.0 or later, outside a container that has a supervisor already")
    })?;
    if sync_mode {
        let flags = std::ptr::without_provenance_mut(SYNC_WAKE_UP);
        // SAFETY: this request takes its flags as a number.
        unsafe { control(&listener, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, flags) }.map_err(|cause| {
            failure!("cannot turn on --sync-mode").because(cause).fix("use Linux 6.6 or later")
        })?;
    }
    let mut caller = Children::default();
    let call_until_killed = || loop {
        let _ = rustix::thread::gettid();
    };
    // SAFETY: the child makes only syscalls.
    unsafe { caller.fork_bound(call_until_killed) }?;
    let mut answered = 0;
    while answered < calls {
        match answer(&listener) {
            Ok(()) => answered += 1,
            // A signal, such as that of Ctrl-Z, has interrupted one of the two.
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::EINTR | libc::ENOENT)) => {}
            Err(cause) => return Err(cause).describe("cannot answer a syscall"),
        }
    }
    Ok(start.elapsed())
}

pub fn run(bench: &Bench, flags: &Flags) -> Result<()> {
    let (calls, sync_mode) = (flags.loops.unwrap_or(1_000_000), flags.sync_mode);
    // A filter cannot be removed, and would slow the benchmarks that follow. So it ends with a thread of its own.
    let elapsed =
        std::thread::scope(|scope| threads::join(threads::spawn(scope, || supervise(calls, sync_mode))?))?;
    bench.comment(format!("# Executed {calls} system calls\n"))?;
    text::time_per_operation(bench, calls, elapsed)
}

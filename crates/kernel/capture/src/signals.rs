//! Signals as something to read, so that a recording is always finished by ordinary code.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::process::{Resource, Rlimit, setrlimit};

fn set_of(signals: &[i32]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initializes the set, and `sigaddset` refuses a number that is no signal.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        set.assume_init()
    }
}

/// Changes this thread's mask, and returns what it was.
fn change_mask(how: i32, set: &libc::sigset_t) -> libc::sigset_t {
    let mut before = set_of(&[]);
    // SAFETY: both sets are valid for the call, which keeps no pointer to them.
    unsafe { libc::pthread_sigmask(how, set, &mut before) };
    before
}

fn restore_default(signal: i32) {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, and all zeros is a valid one too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

pub struct Signals {
    fd: OwnedFd,
    mask_before: libc::sigset_t,
}

impl Signals {
    /// Call it before starting any thread. SIGPIPE and SIGXFSZ are held too, so a failed write is an error.
    pub fn hold() -> io::Result<Signals> {
        let mut held =
            vec![libc::SIGINT, libc::SIGTERM, libc::SIGUSR2, libc::SIGCHLD, libc::SIGPIPE, libc::SIGXFSZ];
        // A held signal arrives even if it is ignored, which would defeat `nohup`.
        held.extend((!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP));
        let set = set_of(&held);
        // While SIGCHLD is ignored, which a parent can pass down, children leave no status.
        restore_default(libc::SIGCHLD);
        let mask_before = change_mask(libc::SIG_BLOCK, &set);
        // SAFETY: the set is valid for the call.
        let fd = unsafe { libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Signals { fd: unsafe { OwnedFd::from_raw_fd(fd) }, mask_before })
    }

    pub fn asks_to_end(signal: i32) -> bool {
        matches!(signal, libc::SIGINT | libc::SIGTERM | libc::SIGHUP)
    }

    /// The next signal that has arrived.
    pub fn take(&self) -> Option<i32> {
        self.take_with_origin().map(|(signal, _)| signal)
    }

    /// The same, and whether the kernel sent it, as it does to a whole job for a key at the terminal.
    pub fn take_with_origin(&self) -> Option<(i32, bool)> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.fd, &mut info).ok()?;
        let [signal, _errno, code] =
            std::array::from_fn(|field| i32::from_ne_bytes(info.as_chunks().0[field]));
        Some((signal, code == libc::SI_KERNEL))
    }

    /// For long work after a recording: signals end this process again, but for those that have arrived.
    pub fn let_through() -> io::Result<()> {
        let signals = Signals::hold()?;
        while signals.take().is_some() {}
        change_mask(libc::SIG_UNBLOCK, &set_of(&[libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGPIPE]));
        Ok(())
    }

    /// For a child, between fork and exec.
    pub(crate) fn release(&self) {
        change_mask(libc::SIG_SETMASK, &self.mask_before);
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// Ends this process by `signal`, so that its parent sees the same as if it had not been caught.
pub fn die_by(signal: i32) -> ! {
    // A workload's crash is not ferf's: a second core would overwrite the one that matters.
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    restore_default(signal);
    change_mask(libc::SIG_UNBLOCK, &set_of(&[signal]));
    // SAFETY: raising a signal whose action is the default runs no code of ours.
    unsafe { libc::raise(signal) };
    std::process::exit(128 + signal)
}

//! Signals as something to read, so that a recording is always finished by ordinary code.

use std::ffi::c_void;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rustix::process::{Resource, Rlimit, setrlimit};

/// SIGPIPE and SIGXFSZ are among these so that a failed write is an error.
const HELD: [i32; 7] =
    [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR2, libc::SIGCHLD, libc::SIGPIPE, libc::SIGXFSZ];

/// This has a bit for each signal that came from the kernel, which its copy from [`requeue`] does not show.
static REQUEUED_FROM_KERNEL: AtomicU32 = AtomicU32::new(0);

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

fn handler_of(signal: i32) -> libc::sighandler_t {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills in `action`, and all zeros is a valid one too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction
    }
}

/// Runs in a thread that does not block a held signal, because it is older than the [`Signals`]. That thread blocks the
/// signal from now on and hands it back to the process, so it is pending for the signalfd once no such thread is left.
extern "C" fn requeue(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` and `ucontext_t`, and takes the thread's mask from the latter when
    // the handler returns. All three calls are async-signal-safe, and none can fail and so change `errno`.
    unsafe {
        libc::sigaddset(&raw mut (*context.cast::<libc::ucontext_t>()).uc_sigmask, signal);
        if (*info).si_code == libc::SI_KERNEL {
            REQUEUED_FROM_KERNEL.fetch_or(1 << signal, SeqCst);
        }
        libc::kill(libc::getpid(), signal);
    }
}

fn requeue_handler() -> libc::sighandler_t {
    requeue as *const () as libc::sighandler_t
}

/// A signal that the program handles or ignores keeps that action.
fn install_requeue(signal: i32) {
    if handler_of(signal) == libc::SIG_DFL {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = requeue_handler();
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

fn remove_requeue(signals: &[i32]) {
    for &signal in signals.iter().filter(|&&signal| handler_of(signal) == requeue_handler()) {
        restore_default(signal);
    }
}

pub struct Signals {
    fd: OwnedFd,
    mask_before: libc::sigset_t,
}

impl Signals {
    /// Holds the signals for the whole process, whichever threads it has, and goes on doing so after this is dropped.
    pub fn hold() -> io::Result<Signals> {
        // A held signal arrives even if it is ignored, which would defeat `nohup`.
        let is_wanted = |&signal: &i32| signal != libc::SIGHUP || handler_of(signal) != libc::SIG_IGN;
        let held: Vec<i32> = HELD.into_iter().filter(is_wanted).collect();
        let set = set_of(&held);
        // While SIGCHLD is ignored, which a parent can pass down, children leave no status.
        if handler_of(libc::SIGCHLD) != requeue_handler() {
            restore_default(libc::SIGCHLD);
        }
        let mask_before = change_mask(libc::SIG_BLOCK, &set);
        held.into_iter().for_each(install_requeue);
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

    /// Returns the next signal that has arrived.
    pub fn take(&self) -> Option<i32> {
        self.take_with_origin().map(|(signal, _)| signal)
    }

    /// Returns the next signal, and whether the kernel sent it, as it does to a whole job for a key at the terminal.
    pub fn take_with_origin(&self) -> Option<(i32, bool)> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.fd, &mut info).ok()?;
        let [signal, _errno, code] =
            std::array::from_fn(|field| i32::from_ne_bytes(info.as_chunks().0[field]));
        let requeued = REQUEUED_FROM_KERNEL.fetch_and(!(1 << signal), SeqCst) & 1 << signal != 0;
        Some((signal, code == libc::SI_KERNEL || requeued))
    }

    /// Lets signals end this process again, for long work after a recording. Those that have arrived are dropped.
    pub fn let_through() -> io::Result<()> {
        let signals = Signals::hold()?;
        while signals.take().is_some() {}
        let ending = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGPIPE];
        remove_requeue(&ending);
        change_mask(libc::SIG_UNBLOCK, &set_of(&ending));
        Ok(())
    }

    /// Undoes [`Self::hold`] in a child. It makes only async-signal-safe calls.
    pub(crate) fn release(&self) {
        remove_requeue(&HELD);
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

#[cfg(test)]
mod tests {
    use std::ffi::OsString;
    use std::sync::mpsc;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::io::retry_on_intr;
    use rustix::process::{Signal, getpid, kill_process};

    use super::*;
    use crate::{Error, Workload};

    /// It is one test because a process has one queue of signals.
    #[test]
    fn signals_and_workloads_work_beside_an_older_thread() {
        let (_keep_waiting, end) = mpsc::channel::<()>();
        std::thread::spawn(move || end.recv());
        let signals = Signals::hold().unwrap();

        // Its default action would end the process in the older thread.
        kill_process(getpid(), Signal::USR2).unwrap();
        retry_on_intr(|| poll(&mut [PollFd::new(&signals, PollFlags::IN)], None)).unwrap();
        assert_eq!(signals.take_with_origin(), Some((libc::SIGUSR2, false)));

        let run = |words: &[&str]| {
            let command: Vec<OsString> = words.iter().map(OsString::from).collect();
            let mut workload = Workload::prepare(&command, &signals, false)?;
            workload.start().map(|()| workload.wait(&signals).unwrap().code())
        };
        assert_eq!(run(&["sh", "-c", "exit 7"]).unwrap(), Some(7));
        assert_eq!(run(&["sh", "-c", "kill -TERM $$; exit 7"]).unwrap(), None);
        for absent in [&["/nonexistent"][..], &[]] {
            assert!(
                matches!(run(absent), Err(Error::Workload { cause, .. }) if cause.kind() == io::ErrorKind::NotFound)
            );
        }
    }
}

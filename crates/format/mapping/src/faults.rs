//! Taking SIGBUS on a mapped file's page.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// It holds the latest addresses that faulted, or 0.
static FAULTS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// Returns whether there was a fault in `addresses`, which is then forgotten.
pub(crate) fn take(addresses: &Range<usize>) -> bool {
    let within = FAULTS.iter().filter(|fault| addresses.contains(&fault.load(Relaxed)));
    within.map(|fault| fault.store(0, Relaxed)).count() > 0
}

extern "C" fn put_zeros(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, in which SIGBUS has an address.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr()) };
    let size = PAGE_SIZE.load(Relaxed);
    let (page, flags) = (
        address.map_addr(|address| address & !(size - 1)),
        libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: this code says that the page has no content, so nothing is lost by replacing it. A write to it, or
    // running it, still ends the process.
    if code == libc::BUS_ADRERR && unsafe { libc::mmap(page, size, libc::PROT_READ, flags, -1, 0) } == page {
        FAULTS[COUNT.fetch_add(1, Relaxed) % FAULTS.len()].store(address.addr(), Relaxed);
    } else {
        // SAFETY: both calls are allowed in a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Takes over SIGBUS, which is for a program to decide and not for a library.
pub fn survive_cuts() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler makes only system calls and atomic stores.
    unsafe {
        PAGE_SIZE.store(libc::sysconf(libc::_SC_PAGESIZE) as usize, Relaxed);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = put_zeros as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

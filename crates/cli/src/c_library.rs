//! What the C library is told before anything else runs.

/// Rust ignores SIGPIPE, which would turn `ferf script | head` into an error message.
pub fn end_quietly_on_closed_pipe() {
    // SAFETY: restoring a signal's default action runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Once a large block has been freed, glibc would take later ones from its heap, which keeps the holes that growing tables
/// leave. That adds a sixth to a large report's memory.
pub fn give_large_blocks_back() {
    #[cfg(target_env = "gnu")]
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 2 << 20), (libc::M_TRIM_THRESHOLD, 8 << 20)] {
        // SAFETY: it takes two integers, and changes only where later blocks come from.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

/// A static glibc would load the plugins that nsswitch.conf names, which are made for the machine's glibc. So users and
/// hosts are looked up only in the ways that are built in.
///
/// # Safety
///
/// No other thread may look up a user or a host meanwhile.
pub unsafe fn keep_to_itself() {
    #[cfg(all(target_feature = "crt-static", target_env = "gnu"))]
    for (database, services) in [(c"passwd", c"files"), (c"hosts", c"files dns")] {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: the signature is that of <nss.h>, the strings are static, and the caller vouches for the rest.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

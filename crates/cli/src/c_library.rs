//! What the C library is told before anything else runs.

/// Rust ignores SIGPIPE, which would turn `ferf script | head` into an error message.
pub fn end_quietly_on_closed_pipe() {
    // SAFETY: restoring a signal's default action runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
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

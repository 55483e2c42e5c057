//! Keeping the C library from loading other libraries.

/// A static glibc would load the plugins that nsswitch.conf names, which are made for the machine's glibc. So users and
/// hosts are looked up only in the ways that are built in.
pub fn keep_to_itself() {
    #[cfg(all(target_feature = "crt-static", target_env = "gnu"))]
    for (database, services) in [(c"passwd", c"files"), (c"hosts", c"files dns")] {
        unsafe extern "C" {
            fn __nss_configure_lookup(
                database: *const libc::c_char,
                services: *const libc::c_char,
            ) -> libc::c_int;
        }
        // SAFETY: the signature is that of <nss.h>, the strings are static, and there is no other thread yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

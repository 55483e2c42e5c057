//! Letting a thread that empties rings run before all ordinary tasks.

use std::io;

/// Gives the calling thread a priority of `SCHED_FIFO`, or makes it an ordinary one again. What it starts is ordinary.
pub fn set_realtime_priority(priority: Option<i32>) -> io::Result<()> {
    let policy = if priority.is_some() { libc::SCHED_FIFO } else { libc::SCHED_OTHER };
    let parameter: libc::c_int = priority.unwrap_or(0);
    // musl has no wrapper that makes this call.
    // SAFETY: the kernel's `struct sched_param` is one `int`, which lives through the call and is only read.
    let result = unsafe {
        libc::syscall(
            libc::SYS_sched_setscheduler,
            0,
            policy | libc::SCHED_RESET_ON_FORK,
            &raw const parameter,
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

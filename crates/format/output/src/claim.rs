//! How a recorder shows that it is still writing a file.
//!
//! It locks a byte far beyond the file's end. The kernel drops the lock however the recorder ends, the lock follows
//! the file through links and renames, and it is in the way of no reader and of no `flock`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

fn control(file: &File, command: libc::c_int) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: libc::off_t::MAX - 1,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and both commands touch only the `flock` that they are given.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

/// Claims a file that is open for writing until it is closed, and says whether it was free. On a file system without
/// locks, every file is.
pub(crate) fn claim(file: &File) -> bool {
    !control(file, libc::F_OFD_SETLK).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// Returns whether a recorder is writing the file, or the directory form at that path.
pub(crate) fn is_claimed(path: &Path) -> bool {
    let path = &if path.is_dir() { path.join("data") } else { path.to_owned() };
    path.is_file()
        && (File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path))
            .and_then(|file| control(&file, libc::F_OFD_GETLK))
            .is_ok_and(|lock| i32::from(lock.l_type) != libc::F_UNLCK)
}

//! `bench sched`.

pub mod messaging;
pub mod pipe;
pub mod seccomp;

use std::fs::File;
use std::io::{Read, Write};

use rustix::io::{self, Errno};

/// While this lives, a write to a task that has ended is an error, and does not end ferf in silence.
struct BrokenPipesFail(libc::sighandler_t);

impl BrokenPipesFail {
    fn new() -> BrokenPipesFail {
        // SAFETY: ignoring a signal runs no code of ours.
        BrokenPipesFail(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) })
    }
}

impl Drop for BrokenPipesFail {
    fn drop(&mut self) {
        // SAFETY: this is the action that the signal had before.
        unsafe { libc::signal(libc::SIGPIPE, self.0) };
    }
}

/// Returns how many bytes a read or a write has moved. It is `None` if the call was interrupted or would have blocked, and
/// is to be made again.
fn transferred(result: std::io::Result<usize>) -> io::Result<Option<usize>> {
    match result.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO)) {
        Err(Errno::INTR | Errno::AGAIN) => Ok(None),
        result => result.map(Some),
    }
}

/// A `File` goes through the C library, as perf does. Among threads that adds a tenth to a small message's time.
fn send(mut output: &File, mut message: &[u8]) -> io::Result<()> {
    while !message.is_empty() {
        message = &message[transferred(output.write(message))?.unwrap_or(0)..];
    }
    Ok(())
}

/// Fills `message`, and calls `wait` before each read.
fn receive(mut input: &File, message: &mut [u8], wait: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let mut filled = 0;
    while filled < message.len() {
        match transferred(wait().map_err(Into::into).and_then(|()| input.read(&mut message[filled..])))? {
            Some(0) => return Err(Errno::PIPE),
            read => filled += read.unwrap_or(0),
        }
    }
    Ok(())
}

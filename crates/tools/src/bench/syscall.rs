//! `bench syscall`.

use std::hint::black_box;
use std::time::Instant;

use rustix::io::Errno;
use rustix::process;

use super::actions::positive;
use super::children::Children;
use super::{Bench, text};
use crate::shared::failure::Result;
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        loops: Option<u32> = value(
            "-l, --loop <n>",
            "how many calls to make (default: 10,000,000, or 10,000 that start a process)",
            positive,
        ),
    }
}

const CALLS: u32 = 10_000_000;
const PROCESSES: u32 = 10_000;

fn time(bench: &Bench, name: &str, calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    for _ in 0..calls {
        call()?;
    }
    let elapsed = start.elapsed();
    bench.comment(format!("# Executed {calls} {name}() calls"))?;
    text::time_per_operation(bench, calls, elapsed)
}

pub fn basic(bench: &Bench, flags: &Flags) -> Result<()> {
    time(bench, "getppid", flags.loops.unwrap_or(CALLS), || {
        black_box(process::getppid());
        Ok(())
    })
}

pub fn getpgid(bench: &Bench, flags: &Flags) -> Result<()> {
    time(bench, "getpgid", flags.loops.unwrap_or(CALLS), || {
        // SAFETY: it takes and gives an integer. rustix's call assumes a group that is not 0, as it can be in a container.
        unsafe { libc::getpgid(0) };
        Ok(())
    })
}

pub fn fork(bench: &Bench, flags: &Flags) -> Result<()> {
    let mut children = Children::default();
    time(bench, "fork", flags.loops.unwrap_or(PROCESSES), || {
        // SAFETY: the child does nothing.
        unsafe { children.fork(|| Ok(())) }?;
        children.wait()
    })
}

pub fn execve(bench: &Bench, flags: &Flags) -> Result<()> {
    let (mut children, words) = (Children::default(), [c"/bin/true".as_ptr(), std::ptr::null()]);
    let run_true = || {
        // SAFETY: the arguments and the empty environment both end with the null pointer.
        unsafe { libc::execve(words[0], words.as_ptr(), words[1..].as_ptr()) };
        Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::NOENT))
    };
    time(bench, "execve", flags.loops.unwrap_or(PROCESSES), || {
        // SAFETY: the child makes one syscall.
        unsafe { children.fork(run_true) }?;
        children.wait().map_err(|failure| failure.context("cannot run /bin/true"))
    })
}

//! `bench sched pipe`: two tasks each write a message and then read the other's, over and over.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Instant;

use ferf_diagnostic::Diagnostic;
use ferf_machine::Machine;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::fs::{self, OFlags};
use rustix::io;
use rustix::pipe::{PipeFlags, fcntl_setpipe_size, pipe_with};

use super::{BrokenPipesFail, receive, send};
use crate::bench::actions::positive;
use crate::bench::children::Children;
use crate::bench::epoll::wait_for_one;
use crate::bench::{Bench, text, threads};
use crate::shared::failure::{Describe, Result, failure};
use crate::shared::flags::prelude::*;
use crate::shared::values;

flags! {
    pub struct Flags {
        cgroups: Option<[String; 2]> =
            value("-G, --cgroups <first,second>", "put the two tasks into these cgroups", two_names),
        loops: Option<u32> = value("-l, --loop <n>", "how many messages each sends (default: 1,000,000)", positive),
        nonblocking: bool = switch("-n, --nonblocking", "wait in epoll_wait(), and not in read()"),
        size: Option<u32> = value("-s, --write-size <n>", "the bytes in a message (default: 4)", positive),
        threaded: bool = switch("-T, --threaded", "use two threads, and not two processes"),
    }
}

fn two_names(text: &str) -> Result<[String; 2], Diagnostic> {
    values::names(text)?.try_into().map_err(|_| "expected two cgroups, such as a,b".into())
}

/// Opens the file that a task enters a cgroup through.
fn cgroup_entrance(name: &str, is_thread: bool) -> Result<OwnedFd> {
    let directory = Machine::this().open_cgroup(name)?;
    let open = |file| fs::openat(&directory, file, OFlags::WRONLY | OFlags::CLOEXEC, fs::Mode::empty());
    let opened = match open(if is_thread { "cgroup.threads" } else { "cgroup.procs" }) {
        // This is the first version's file for threads.
        Err(io::Errno::NOENT) => open("tasks"),
        opened => opened,
    };
    opened.map_err(|cause| {
        let refused = failure!("cannot enter the cgroup {name}").because(std::io::Error::from(cause));
        refused.fix("run as a user who may write to it")
    })
}

struct Side {
    input: File,
    output: File,
    cgroup: Option<OwnedFd>,
    message: Vec<u8>,
}

impl Side {
    fn both(flags: &Flags) -> Result<[Side; 2]> {
        let size = flags.size.unwrap_or(4) as usize;
        let pipe = || -> Result<_> {
            let kind = if flags.nonblocking { PipeFlags::NONBLOCK } else { PipeFlags::empty() };
            let (input, output) = pipe_with(kind).describe("cannot make a pipe")?;
            // Both tasks write first, so a pipe must hold a whole message.
            if size > rustix::param::page_size() {
                fcntl_setpipe_size(&output, size).map_err(|cause| {
                    failure!("a pipe cannot hold {size} bytes")
                        .because(std::io::Error::from(cause))
                        .fix("lower --write-size, or raise /proc/sys/fs/pipe-max-size")
                })?;
            }
            Ok((input.into(), output.into()))
        };
        let side = |index: usize, input, output| -> Result<Side> {
            let cgroup = flags.cgroups.as_ref().map(|names| cgroup_entrance(&names[index], flags.threaded));
            Ok(Side { input, output, cgroup: cgroup.transpose()?, message: vec![0; size] })
        };
        let ((first_input, second_output), (second_input, first_output)) = (pipe()?, pipe()?);
        Ok([side(0, first_input, first_output)?, side(1, second_input, second_output)?])
    }

    fn exchange(&mut self, loops: u32, nonblocking: bool) -> io::Result<()> {
        if let Some(entrance) = &self.cgroup {
            // The number 0 stands for the task that writes it.
            io::write(entrance, b"0\n")?;
        }
        let watcher = nonblocking.then(|| epoll::create(CreateFlags::empty())).transpose()?;
        if let Some(watcher) = &watcher {
            epoll::add(watcher, &self.input, EventData::new_u64(0), EventFlags::IN)?;
        }
        let wait = || watcher.as_ref().map_or(Ok(()), |watcher| wait_for_one(watcher, true).map(drop));
        for _ in 0..loops {
            send(&self.output, &self.message)?;
            receive(&self.input, &mut self.message, wait)?;
        }
        Ok(())
    }
}

/// A side that fails closes its pipes, which the other then sees as broken. So that error is the one to leave out.
fn first_cause(results: [io::Result<()>; 2]) -> io::Result<()> {
    let errors = results.into_iter().filter_map(Result::err);
    errors.min_by_key(|&errno| errno == io::Errno::PIPE).map_or(Ok(()), Err)
}

fn exchange(flags: &Flags, [mut first, mut second]: [Side; 2], loops: u32) -> Result<()> {
    const FAILED: &str = "cannot pass messages";
    let nonblocking = flags.nonblocking;
    if flags.threaded {
        return thread::scope(|scope| {
            let first = threads::spawn(scope, move || first.exchange(loops, nonblocking))?;
            let second = threads::spawn(scope, move || second.exchange(loops, nonblocking))?;
            first_cause([first, second].map(threads::join)).describe(FAILED)
        });
    }
    let mut children = Children::default();
    let work = move || {
        let result = first.exchange(loops, nonblocking);
        // Freeing the message would take the allocator's lock.
        std::mem::forget(first);
        result
    };
    // SAFETY: the child makes only syscalls.
    unsafe { children.fork_bound(work) }?;
    match second.exchange(loops, nonblocking) {
        Err(io::Errno::PIPE) => children.wait().and(Err(io::Errno::PIPE).describe(FAILED)),
        result => result.describe(FAILED).and_then(|()| children.wait()),
    }
}

pub fn run(bench: &Bench, flags: &Flags) -> Result<()> {
    let (loops, sides, guard) =
        (flags.loops.unwrap_or(1_000_000), Side::both(flags)?, BrokenPipesFail::new());
    let start = Instant::now();
    exchange(flags, sides, loops).map_err(|failure| match flags.cgroups {
        Some(_) => failure.fix("name cgroups that can take tasks; threads need ones of the type `threaded`"),
        None => failure,
    })?;
    let elapsed = start.elapsed();
    drop(guard);
    let tasks = if flags.threaded { "threads" } else { "processes" };
    bench.comment(format!("# Executed {loops} pipe operations between two {tasks}\n"))?;
    text::time_per_operation(bench, loops, elapsed)
}

//! `bench sched messaging`, which is hackbench: in each group, every sender writes to every receiver.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::{self, Errno};
use rustix::pipe::{PipeFlags, pipe_with};

use super::{BrokenPipesFail, receive, send};
use crate::bench::actions::positive;
use crate::bench::children::Children;
use crate::bench::threads::{MAX_THREADS, THREAD_FAILED};
use crate::bench::{Bench, bare_threads, text};
use crate::shared::failure::{Describe, Result, usage};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        groups: Option<u32> = value("-g, --group <n>", "how many groups to run (default: 10)", positive),
        loops: Option<u32> =
            value("-l, --nr_loops <n>", "the messages from each sender to each receiver (default: 100)", positive),
        pipe: bool = switch("-p, --pipe", "use pipes, and not pairs of sockets"),
        thread: bool = switch("-t, --thread", "use threads, and not processes"),
    }
}

/// A group has this many senders, and as many receivers.
const SENDERS: u32 = 20;
const MESSAGE_BYTES: usize = 100;

/// Returns the end to read and the end to write.
fn channel(flags: &Flags) -> Result<(File, File)> {
    let (input, output): (OwnedFd, OwnedFd) = if flags.pipe {
        pipe_with(PipeFlags::empty()).describe("cannot make a pipe")?
    } else {
        let (input, output) = UnixStream::pair().describe("cannot make a pair of sockets")?;
        (input.into(), output.into())
    };
    Ok((input.into(), output.into()))
}

/// A `Task` is one sender or receiver.
enum Task {
    Receiver(File),
    Sender(Arc<Vec<File>>),
}

/// The tasks say through `ready` that they exist, and start when `start` can be read.
struct Gate {
    ready: File,
    start: File,
}

impl Task {
    fn run(&self, gate: &Gate, loops: u32) -> io::Result<()> {
        send(&gate.ready, b"R")?;
        let mut start = libc::pollfd { fd: gate.start.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry, which outlives the call. rustix would make `ppoll` of it.
        while unsafe { libc::poll(&mut start, 1, -1) } < 1 {}
        if start.revents & libc::POLLHUP != 0 {
            // Some other task could not be started.
            return Err(Errno::CANCELED);
        }
        let mut message = [b'S'; MESSAGE_BYTES];
        (0..loops).try_for_each(|_| match self {
            Task::Receiver(input) => (0..SENDERS).try_for_each(|_| receive(input, &mut message, || Ok(()))),
            Task::Sender(outputs) => outputs.iter().try_for_each(|output| send(output, &message)),
        })
    }
}

/// Starts all tasks with `spawn`, lets them go, and returns when that was.
fn start(
    flags: &Flags,
    groups: u32,
    (ready, start): (&File, &File),
    mut spawn: impl FnMut(Task) -> Result<()>,
) -> Result<Instant> {
    for _ in 0..groups {
        let mut outputs = Vec::new();
        for _ in 0..SENDERS {
            let (input, output) = channel(flags)?;
            outputs.push(output);
            spawn(Task::Receiver(input))?;
        }
        let outputs = Arc::new(outputs);
        (0..SENDERS).try_for_each(|_| spawn(Task::Sender(outputs.clone())))?;
    }
    (0..2 * SENDERS * groups)
        .try_for_each(|_| receive(ready, &mut [0], || Ok(())))
        .describe(THREAD_FAILED)?;
    let now = Instant::now();
    send(start, b"G").describe(THREAD_FAILED).map(|()| now)
}

fn time(flags: &Flags, groups: u32) -> Result<Duration> {
    let ((ready_input, ready), (start_input, start_output)) = (channel(flags)?, channel(flags)?);
    let (gate, loops) = (&Gate { ready, start: start_input }, flags.loops.unwrap_or(100));
    let _guard = BrokenPipesFail::new();
    if flags.thread {
        return bare_threads::scope(|scope| {
            // A failure closes this, which releases the threads that there are.
            let start_output = start_output;
            let began = start(flags, groups, (&ready_input, &start_output), |task| {
                scope.spawn(move || task.run(gate, loops))
            })?;
            scope
                .join()
                .into_iter()
                .collect::<io::Result<()>>()
                .map(|()| began.elapsed())
                .describe(THREAD_FAILED)
        });
    }
    let mut children = Children::default();
    let began = start(flags, groups, (&ready_input, &start_output), |task| {
        // SAFETY: the child makes only syscalls.
        unsafe { children.fork_bound(|| task.run(gate, loops)) }
    })?;
    children.wait().map(|()| began.elapsed())
}

pub fn run(bench: &Bench, flags: &Flags) -> Result<()> {
    let groups = flags.groups.unwrap_or(10);
    // The kernel has no more ids for processes than this.
    let max_groups = if flags.thread { MAX_THREADS } else { 1 << 22 } / (2 * SENDERS);
    if groups > max_groups {
        return Err(usage!("{groups} groups are too many").fix(format!("give -g at most {max_groups}")));
    }
    let (elapsed, tasks) = (time(flags, groups)?, if flags.thread { "threads" } else { "processes" });
    bench.comment(format!("# {SENDERS} sender and receiver {tasks} per group"))?;
    bench.comment(format!("# {groups} groups == {} {tasks} run\n", 2 * SENDERS * groups))?;
    text::total_time(bench, elapsed)
}

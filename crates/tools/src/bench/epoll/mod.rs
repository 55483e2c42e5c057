//! `bench epoll`.

pub mod ctl;
pub mod wait;

use std::os::fd::{AsRawFd, OwnedFd};

use ferf_diagnostic::Diagnostic;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::{self, Errno};

use super::actions::{natural, positive};
use super::threads::{self, Threads};
use super::{Bench, text};
use crate::shared::failure::{Describe, Result};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Common {
        descriptors: Option<u32> = value("-f, --nfds <n>", "the descriptors of each thread (default: 64)", positive),
        nested: Option<u32> = value("-N, --nested <n>", "nest up to 4 more epoll instances in each", nesting),
        unbound: bool = switch("-n, --noaffinity", "do not bind each thread to a CPU"),
        randomize: bool = switch("-R, --randomize", "go through the descriptors in random order"),
        runtime: Option<u32> = value("-r, --runtime <n>", "how many seconds to run (default: 8)", natural),
        threads: Option<u32> = value(
            "-t, --threads <n>",
            "how many threads to run (default: one for each CPU, less one for the writer of `wait`)",
            threads::count,
        ),
        verbose: bool = switch("-v, --verbose", "say what is set up"),
    }
}

fn nesting(text: &str) -> Result<u32, Diagnostic> {
    Some(natural(text)?).filter(|&levels| levels <= 4).ok_or("the kernel allows at most 4".into())
}

/// An `Instance` is an epoll instance, with those that are nested in it.
struct Instance {
    outer: OwnedFd,
    _nested: Vec<OwnedFd>,
}

impl Common {
    fn seconds(&self) -> u32 {
        self.runtime.unwrap_or(8)
    }

    fn descriptors(&self) -> u32 {
        self.descriptors.unwrap_or(64)
    }

    /// Without `-t`, it leaves `spare_cpus` for other work.
    fn threads(&self, spare_cpus: u32) -> Result<Threads> {
        let mut threads = Threads::on_each_cpu(self.threads)?;
        if self.threads.unwrap_or(0) == 0 {
            threads.count = threads.count.saturating_sub(spare_cpus).max(1);
        }
        Ok(if self.unbound { Threads::unbound(threads.count) } else { threads })
    }

    fn note(&self, bench: &Bench, line: impl AsRef<str>) -> Result<()> {
        if self.verbose { bench.line(line) } else { Ok(()) }
    }

    fn instance(&self) -> Result<Instance> {
        let create = || epoll::create(CreateFlags::empty()).describe("cannot make an epoll instance");
        let (outer, nested) = (create()?, (0..self.nested.unwrap_or(0)).map(|_| create()));
        let nested = nested.collect::<Result<Vec<_>>>()?;
        for (parent, child) in [&outer].into_iter().chain(&nested).zip(&nested) {
            epoll::add(parent, child, EventData::new_u64(0), EventFlags::HUP)
                .describe("cannot nest epoll instances")?;
        }
        Ok(Instance { outer, _nested: nested })
    }

    /// Returns the eventfds of each thread.
    fn eventfds(&self, threads: &Threads) -> Result<Vec<Vec<OwnedFd>>> {
        let one = |_| eventfd(0, EventfdFlags::NONBLOCK).describe("cannot make an eventfd");
        (0..threads.count).map(|_| (0..self.descriptors()).map(one).collect()).collect()
    }

    fn summary(&self, bench: &Bench, threads: &Threads, doing: &str) -> Result<()> {
        let (count, descriptors, seconds) = (threads.count, self.descriptors(), self.seconds());
        text::summary(
            bench,
            format!("{count} threads {doing} {descriptors} file-descriptors for {seconds} secs"),
        )
    }
}

fn label(index: usize, eventfds: &[OwnedFd]) -> String {
    format!("[thread {index:2}] fdmap: {}", text::address_range(eventfds))
}

/// Returns the data of one event. rustix would make `epoll_pwait` of this call.
pub fn wait_for_one(instance: &OwnedFd, blocks: bool) -> io::Result<Option<u64>> {
    let mut event = libc::epoll_event { events: 0, u64: 0 };
    // SAFETY: there is room for the one event that is asked for.
    match unsafe { libc::epoll_wait(instance.as_raw_fd(), &mut event, 1, if blocks { -1 } else { 0 }) } {
        ..0 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)),
        found => Ok((found > 0).then_some(event.u64)),
    }
}

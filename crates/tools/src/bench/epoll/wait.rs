//! `bench epoll wait`: one thread writes to every eventfd, and the others wait for them and read.

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::io::{self, Errno};

use super::{Common, Instance, label, wait_for_one};
use crate::bench::random::Random;
use crate::bench::threads::{self, THREAD_FAILED};
use crate::bench::{Bench, text};
use crate::shared::failure::{Describe, Result};
use crate::shared::flags::prelude::*;

flags! {
    pub struct Flags {
        common: Common = all(),
        nonblocking: bool = switch("-B, --nonblocking", "let epoll_wait() return at once"),
        edge: bool = switch("-E, --edge", "trigger on edges, and not on levels"),
        multiq: bool = switch("-m, --multiq", "give each thread an epoll instance of its own"),
        oneshot: bool = switch("-S, --oneshot", "use EPOLLONESHOT, and arm a descriptor again after each event"),
    }
}

struct Queues<'a> {
    flags: &'a Flags,
    instances: Vec<Instance>,
    /// An event's data is an index into these.
    eventfds: Vec<&'a OwnedFd>,
    is_over: AtomicBool,
}

impl Queues<'_> {
    fn instance(&self, thread: usize) -> &OwnedFd {
        &self.instances[thread % self.instances.len()].outer
    }

    fn events(&self) -> EventFlags {
        let mut events = EventFlags::IN;
        events.set(EventFlags::ET, self.flags.edge);
        events.set(EventFlags::ONESHOT, self.flags.oneshot);
        events
    }

    /// Returns how many values the thread has read.
    fn consume(&self, thread: usize) -> io::Result<u64> {
        let (instance, events, mut latest, mut operations) = (self.instance(thread), self.events(), None, 0);
        while !self.is_over.load(Relaxed) {
            // As in perf, a call that finds nothing is followed by a read of the descriptor before.
            latest = io::retry_on_intr(|| wait_for_one(instance, !self.flags.nonblocking))?.or(latest);
            let Some(index) = latest else { continue };
            let (eventfd, data) = (self.eventfds[index as usize], EventData::new_u64(index));
            while !self.is_over.load(Relaxed) {
                match io::read(eventfd, &mut [0; 8]) {
                    Err(Errno::AGAIN) => continue,
                    result => result?,
                };
                operations += 1;
                break;
            }
            if self.flags.edge {
                // The descriptor is there already, but the failing call is part of what perf measures.
                let _ = epoll::add(instance, eventfd, data, events);
            }
            if self.flags.oneshot {
                epoll::modify(instance, eventfd, data, events)?;
            }
        }
        Ok(operations)
    }

    /// Writes until `has_readers` is cleared, so that no reader stays blocked. It returns the number of passes.
    fn produce(&self, has_readers: &AtomicBool) -> u64 {
        let (mut order, mut random, mut passes) = (self.eventfds.clone(), Random(0), 0);
        while has_readers.load(Relaxed) {
            if self.flags.common.randomize {
                random.shuffle(&mut order);
            }
            for eventfd in &order {
                // It fails only if the counter is full, and then its reader is woken anyway.
                let _ = io::write(eventfd, &1u64.to_ne_bytes());
            }
            threads::pause(500);
            passes += 1;
        }
        passes
    }
}

pub fn run(bench: &Bench, flags: &Flags) -> Result<()> {
    let (common, threads) = (&flags.common, flags.common.threads(1)?);
    let instances = (0..if flags.multiq { threads.count } else { 1 }).map(|_| common.instance());
    let (instances, eventfds) = (instances.collect::<Result<_>>()?, common.eventfds(&threads)?);
    let queues =
        Queues { flags, instances, eventfds: eventfds.iter().flatten().collect(), is_over: false.into() };
    for (index, eventfd) in queues.eventfds.iter().enumerate() {
        let instance = queues.instance(index / common.descriptors() as usize);
        epoll::add(instance, eventfd, EventData::new_u64(index as u64), queues.events())
            .describe("cannot watch an eventfd")?;
    }
    common.note(bench, format!("Using {} queue model", if flags.multiq { "multi" } else { "single" }))?;
    common.note(bench, format!("Nesting level(s): {}", common.nested.unwrap_or(0)))?;
    let doing = if flags.oneshot { "monitoring (EPOLLONESHOT semantics) on" } else { "monitoring on" };
    common.summary(bench, &threads, doing)?;
    let has_readers = AtomicBool::new(true);
    let (passes, (operations, elapsed)) = thread::scope(|scope| {
        let writer = threads::spawn(scope, || queues.produce(&has_readers))?;
        let read = threads.run(
            |thread| queues.consume(thread).describe(THREAD_FAILED),
            || threads::end_after(bench, common.seconds(), &queues.is_over),
        );
        has_readers.store(false, Relaxed);
        read.map(|read| (threads::join(writer), read))
    })?;
    common.note(bench, format!("exiting writer-thread (total full-loops: {passes})"))?;
    for (index, &own) in operations.iter().enumerate() {
        bench.line(format!(
            "{} [ {:04} ops/sec ]",
            label(index, &eventfds[index]),
            text::rate(own, elapsed)
        ))?;
    }
    bench.line(format!("\n{}", text::average_rate(&operations, elapsed)))
}

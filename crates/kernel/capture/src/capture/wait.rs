//! Waiting for the rings, and noticing the events that have ended or failed.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use ferf_abi::attr::flag;
use ferf_diagnostic::Diagnostic;
use ferf_events::EventSet;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::Capture;

/// A ring is read this often if no event can wake the recorder for it. Copies of a failed event in other threads still
/// write to it.
const UNWATCHED_INTERVAL: Duration = Duration::from_millis(50);

/// For each event, this has the CPUs on which the kernel has stopped it for good.
#[derive(Default)]
pub(super) struct Failures(BTreeMap<usize, BTreeSet<u32>>);

impl Failures {
    pub fn causes<'a>(&'a self, set: &'a EventSet) -> impl Iterator<Item = Diagnostic> + 'a {
        self.0.iter().map(|(&index, cpus)| {
            let event = &set.events[index];
            let place = match Vec::from_iter(cpus)[..] {
                [&u32::MAX] => String::new(),
                [cpu] => format!(" on CPU {cpu}"),
                _ => format!(" on {} CPUs", cpus.len()),
            };
            let (why, fix) = match event.attr.has(flag::PINNED) {
                true => (
                    "it is pinned, and lost its counter",
                    "leave out `:D`, or stop what else pins counters, such as the NMI watchdog",
                ),
                false => {
                    ("the kernel removed its PMU", "keep the device and its driver in place while recording")
                }
            };
            Diagnostic::new(format!("{} stopped sampling{place}: {why}", event.name), fix)
        })
    }
}

fn poll(fds: &mut [PollFd], timeout: Duration) -> io::Result<Vec<PollFlags>> {
    rustix::io::retry_on_intr(|| rustix::event::poll(fds, Timespec::try_from(timeout).ok().as_ref()))?;
    Ok(fds.iter().map(PollFd::revents).collect())
}

impl Capture {
    /// Waits until a ring is half full, one of `others` is readable, or `timeout` has passed. Returns whether
    /// any watched task is left. If whole CPUs are watched, one that comes online is added.
    pub fn wait(&mut self, others: &[BorrowedFd], mut timeout: Duration) -> io::Result<bool> {
        let is_polled = |cpu_ring: &super::CpuRing| !cpu_ring.live.is_empty() && !cpu_ring.ring.is_backward();
        // The numbers of the rings whose events need a closer look, and the ring of each descriptor.
        let (mut changed, mut numbers, mut fds) = (Vec::new(), Vec::new(), Vec::new());
        let has_pinned = self.set.events.iter().any(|event| event.attr.has(flag::PINNED));
        for (number, cpu_ring) in self.rings.iter().enumerate().filter(|(_, cpu_ring)| is_polled(cpu_ring)) {
            let mut sound =
                cpu_ring.live.iter().map(|&at| &self.opened[at]).filter(|opened| !opened.has_failed);
            let Some(first) = sound.next() else {
                timeout = timeout.min(UNWATCHED_INTERVAL);
                changed.push(number);
                continue;
            };
            // Only its own descriptor tells that a pinned event has failed, and only while its task lives.
            let pinned = sound
                .take_while(|_| has_pinned)
                .filter(|opened| self.set.events[opened.event].attr.has(flag::PINNED));
            for opened in std::iter::once(first).chain(pinned) {
                numbers.push(number);
                fds.push(PollFd::new(&opened.fd, PollFlags::IN));
            }
        }
        let hotplug = self.hotplug.as_ref().and_then(|(hotplug, _)| hotplug.fd());
        fds.extend(others.iter().chain(&hotplug).map(|fd| PollFd::new(fd, PollFlags::IN)));
        let answers = numbers.into_iter().zip(poll(&mut fds, timeout)?);
        changed.extend(
            answers
                .filter(|(_, flags)| flags.intersects(PollFlags::HUP | PollFlags::ERR))
                .map(|answer| answer.0),
        );
        changed.dedup();
        changed.into_iter().try_for_each(|number| self.review(number))?;
        let alive = self.rings.iter().any(is_polled);
        self.follow_cpus();
        Ok(alive)
    }

    /// Asks each of a ring's events whether it has ended or failed.
    fn review(&mut self, number: usize) -> io::Result<()> {
        let live = std::mem::take(&mut self.rings[number].live);
        let mut fds: Vec<PollFd> =
            live.iter().map(|&at| PollFd::new(&self.opened[at].fd, PollFlags::IN)).collect();
        for (position, flags) in live.into_iter().zip(poll(&mut fds, Duration::ZERO)?) {
            let opened = &mut self.opened[position];
            opened.has_failed = flags.contains(PollFlags::ERR);
            if opened.has_failed {
                self.failures.0.entry(opened.event).or_default().insert(opened.cpu);
            }
            // A pinned event still tells when its task ends. One whose PMU is gone never does.
            let is_revoked = opened.has_failed && !self.set.events[opened.event].attr.has(flag::PINNED);
            if !flags.contains(PollFlags::HUP) && !is_revoked {
                self.rings[number].live.push(position);
            }
        }
        Ok(())
    }
}

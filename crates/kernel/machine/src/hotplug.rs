//! CPUs that come online, or return, during a measurement.
//!
//! The kernel ends the events of a whole CPU for good when that goes offline, so they have to be opened again.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use ferf_diagnostic::Diagnostic;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink};

use crate::Machine;
use crate::cpus::CPUS;

/// The kernel sends no message for the CPUs that return after a suspend.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Hotplug {
    /// It is `None` for all CPUs.
    chosen: Option<Vec<u32>>,
    /// It is true if the events watch whole CPUs. Those of tasks outlast their CPU's absence, but cannot be added
    /// later, because the tasks' children would not inherit them.
    whole: bool,
    /// It holds the CPUs that events were opened on, each with its mark of that time.
    watched: BTreeMap<u32, Option<u64>>,
    /// These are the CPUs that were found online, and could not be watched.
    refused: BTreeSet<u32>,
    /// It receives the kernel's messages about devices, so that an idle machine need not be woken to look.
    uevents: Option<OwnedFd>,
    checked: Instant,
}

impl Machine {
    /// The kernel makes this directory anew whenever the CPU comes online.
    fn cpu_mark(&self, cpu: u32) -> Option<u64> {
        Some(self.path(format!("{CPUS}/cpu{cpu}/topology")).metadata().ok()?.ino())
    }
}

fn subscribe_to_uevents() -> Option<OwnedFd> {
    const FROM_THE_KERNEL: u32 = 1;
    let (flags, protocol) = (SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, Some(netlink::KOBJECT_UEVENT));
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, protocol).ok()?;
    rustix::net::bind(&socket, &netlink::SocketAddrNetlink::new(0, FROM_THE_KERNEL)).ok()?;
    Some(socket)
}

impl Hotplug {
    /// Call it before events are opened on the `online` CPUs.
    pub fn watch(machine: &Machine, online: &[u32], chosen: Option<&[u32]>, whole: bool) -> Hotplug {
        Hotplug {
            uevents: (whole && machine.is_live()).then(subscribe_to_uevents).flatten(),
            watched: online
                .iter()
                .map(|&cpu| (cpu, whole.then(|| machine.cpu_mark(cpu)).flatten()))
                .collect(),
            chosen: chosen.map(Vec::from),
            refused: BTreeSet::new(),
            checked: Instant::now(),
            whole,
        }
    }

    /// It is readable when [`Self::arrivals`] may have news.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.uevents.as_ref().map(AsFd::as_fd)
    }

    /// Takes all messages, and returns whether one may have been about a CPU.
    fn has_news(&self) -> bool {
        let Some(socket) = &self.uevents else { return false };
        let (mut message, mut news) = ([0; 64], false);
        loop {
            match rustix::io::read(socket, &mut message) {
                Ok(len) => news |= message[..len].starts_with(b"online@/devices/system/cpu/"),
                Err(Errno::NOBUFS) => news = true,
                Err(_) => return news,
            }
        }
    }

    fn unwatched(&self, machine: &Machine) -> Vec<Arrival> {
        let arrival = |cpu| Arrival { cpu, mark: self.whole.then(|| machine.cpu_mark(cpu)).flatten() };
        let online = machine.online_cpus().into_iter().flatten().map(arrival);
        online.filter(|arrival| self.watched.get(&arrival.cpu) != Some(&arrival.mark)).collect()
    }

    /// Returns the CPUs that events are to be opened on now. Tell [`Self::note`] how that went.
    pub fn arrivals(&mut self, machine: &Machine) -> Vec<Arrival> {
        if !self.whole || !(self.has_news() || self.checked.elapsed() >= CHECK_INTERVAL) {
            return Vec::new();
        }
        self.checked = Instant::now();
        self.unwatched(machine)
    }

    pub fn note(&mut self, Arrival { cpu, mark }: Arrival, is_watched: bool) {
        if is_watched {
            self.watched.insert(cpu, mark);
            self.refused.remove(&cpu);
        } else {
            self.refused.insert(cpu);
        }
    }

    pub fn is_chosen(&self, cpu: u32) -> bool {
        self.chosen.as_ref().is_none_or(|chosen| chosen.contains(&cpu))
    }

    /// Returns what the measurement has missed.
    pub fn missed(&self, machine: &Machine) -> Option<Diagnostic> {
        let mut cpus = self.refused.clone();
        cpus.extend(self.unwatched(machine).iter().map(|arrival| arrival.cpu));
        cpus.retain(|&cpu| self.is_chosen(cpu));
        let numbers: Vec<_> = cpus.iter().map(u32::to_string).collect();
        let what = format!(
            "CPU{} {} came online during the run, and what ran there from then on is missing",
            if cpus.len() > 1 { "s" } else { "" },
            numbers.join(",")
        );
        (!cpus.is_empty())
            .then(|| Diagnostic::new(what, "measure again while the set of CPUs stays the same"))
    }
}

/// An `Arrival` is a CPU that is online and has no events.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub cpu: u32,
    mark: Option<u64>,
}

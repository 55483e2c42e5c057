//! Opening events that sample in every place of a target, and giving them rings.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use ferf_abi::attr::flag;
use ferf_abi::auxtrace::Chunk;
use ferf_diagnostic::Diagnostic;
use ferf_events::EventSet;
use ferf_machine::{Hotplug, Machine, Refusal};
use foldhash::{HashMap, HashSet};
use rustix::io::Errno;

use super::{Capture, CpuRing, Opened};
use crate::aux_ring::AuxRing;
use crate::execs::Execs;
use crate::fallback::Fallbacks;
use crate::syscall::{EventFd, Subject};
use crate::{AuxPlan, Error, Ring, Target, Tasks, open_files, placement};

pub struct Request {
    pub set: EventSet,
    pub target: Target,
    /// It is in bytes: a power of two, and at least a page.
    pub ring_size: usize,
    /// If it is set, there is a ring for each thread, and not for each CPU. The events must not be inherited.
    pub per_thread: bool,
    pub aux: AuxPlan,
}

impl Request {
    /// Returns the size of the second ring, beside one of `ring_size`.
    pub fn side_ring_size(ring_size: usize) -> usize {
        (ring_size / 8).max((ring_size / 2).min(1 << 20)).max(rustix::param::page_size())
    }
}

/// This is the CPU of what follows a thread to any: the kernel's -1.
const ANY_CPU: u32 = u32::MAX;

/// A `Plan` holds the CPUs, cgroups and ring size that each thread's events are opened with.
pub(super) struct Plan {
    pub machine: Machine,
    online: Vec<u32>,
    pub target: Target,
    /// It is indexed by event.
    cpus: Vec<Vec<u32>>,
    pub cgroups: HashMap<String, File>,
    ring_size: usize,
    aux: AuxPlan,
}

impl Capture {
    pub fn open(request: Request, machine: &Machine) -> Result<Capture, Error> {
        let Request { set, target, ring_size, per_thread, aux } = request;
        let (online, places) = (target.check(machine)?, placement::places(&set, machine));
        let hotplug = (!per_thread)
            .then(|| Hotplug::watch(machine, &online, target.cpus.as_deref(), target.tasks == Tasks::All));
        let online = if per_thread { vec![ANY_CPU] } else { online };
        let cpus = |index: usize| {
            if per_thread {
                return online.clone();
            }
            // Code that runs on the chosen CPUs can be mapped from any other.
            let chosen =
                target.cpus.as_ref().filter(|_| !set.events[index].attr.is_dummy()).unwrap_or(&online);
            placement::cpus(set.pickiest(set.mates_of(index)), chosen, &places)
        };
        let (cpus, cgroups) =
            ((0..set.events.len()).map(cpus).collect(), crate::target::open_cgroups(&set, machine)?);
        let plan = Plan { machine: machine.clone(), online, target, cpus, cgroups, ring_size, aux };
        open_files::raise();
        let has_opened = vec![false; set.events.len()];
        let starts = |attr: &ferf_abi::Attr| !attr.has(flag::DISABLED) || attr.has(flag::ENABLE_ON_EXEC);
        let mut capture = Capture {
            enabled: set.events.iter().map(|event| starts(&event.attr).into()).collect(),
            lost_by_ended: vec![0; set.events.len()],
            set,
            raced: false,
            fallbacks: Fallbacks::default(),
            has_opened,
            denial: None,
            opened: Vec::new(),
            rings: Vec::new(),
            execs: None,
            hotplug: None,
            aliases: Default::default(),
            failures: Default::default(),
        };
        if plan.target.tasks == Tasks::All {
            capture.open_on(&plan, None)?;
        }
        // A thread that has no events yet can start others that inherit none, so look again until none is
        // new. One that has events passes them on, so a program that never stops starting threads is covered
        // long before the last look.
        const MAX_LOOKS: usize = 8;
        let mut known = HashSet::default();
        for look in 0..MAX_LOOKS {
            let before = capture.opened.len();
            let mut new = plan.target.tasks.threads(machine);
            new.retain(|&tid| known.insert(tid));
            new.iter().try_for_each(|&tid| capture.open_on(&plan, Some(tid)))?;
            capture.raced |= look > 0 && capture.opened.len() > before;
            if new.is_empty() {
                break;
            }
        }
        if plan.target.tasks != Tasks::All && !capture.opened.is_empty() {
            capture.open_on(&plan, None)?;
        }
        if capture.has_opened.contains(&false) {
            return Err(capture.denial.unwrap_or_else(|| plan.target.tasks.gone()));
        }
        let tracker = capture.set.events.iter().find(|event| event.attr.has(flag::COMM) && !event.cpu_wide);
        capture.execs =
            tracker.filter(|_| plan.target.tasks != Tasks::All).and_then(|event| Execs::new(&event.attr));
        capture.hotplug = hotplug.map(|hotplug| (hotplug, plan));
        Ok(capture)
    }

    fn open_on(&mut self, plan: &Plan, tid: Option<i32>) -> Result<(), Error> {
        for &cpu in &plan.online {
            let (mut positions, first) = (vec![None; self.set.events.len()], self.opened.len());
            for index in 0..self.set.events.len() {
                let cpu_wide = self.set.events[index].cpu_wide || plan.target.tasks == Tasks::All;
                if plan.cpus[index].binary_search(&cpu).is_err() || cpu_wide != tid.is_none() {
                    continue;
                }
                let leader = self.set.leader_of(index).and_then(|leader| positions[leader]);
                let Some(fd) = self.open_one(plan, index, tid, cpu, leader)? else {
                    self.opened.truncate(first);
                    return Ok(());
                };
                crate::set_filter(&fd, &self.set.events[index])?;
                positions[index] = Some(self.opened.len());
                self.opened.push(Opened { id: fd.id()?, fd, event: index, cpu, tid, has_failed: false });
            }
            // Only the event that has mapped a ring may map its AUX area, so a tracer gets its ring first.
            let mut order: Vec<usize> = (first..self.opened.len()).collect();
            order.sort_by_key(|&position| self.set.events[self.opened[position].event].tracer.is_none());
            order.into_iter().try_for_each(|position| self.connect(position, plan))?;
        }
        Ok(())
    }

    /// `leader` is a position in `self.opened`. Returns `None` for a thread that is to be passed over.
    fn open_one(
        &mut self,
        plan: &Plan,
        index: usize,
        tid: Option<i32>,
        cpu: u32,
        leader: Option<usize>,
    ) -> Result<Option<EventFd>, Error> {
        let cgroup = self.set.events[index].cgroup.as_ref().map(|name| plan.cgroups[name].as_fd());
        let subject = cgroup.map(Subject::Cgroup).or(tid.map(Subject::Thread)).unwrap_or(Subject::Everything);
        let open =
            |attr: &_| EventFd::open(attr, subject, Some(cpu), leader.map(|leader| &self.opened[leader].fd));
        let mut event = self.set.events[index].clone();
        let outcome =
            if self.has_opened[index] { open(&event.attr) } else { self.fallbacks.open(&mut event, open) };
        let errno = match outcome {
            Ok(fd) => {
                (self.set.events[index], self.has_opened[index]) = (event, true);
                return Ok(Some(fd));
            }
            Err(Errno::MFILE) => {
                let each: usize = plan.cpus.iter().map(Vec::len).sum();
                // Reading `/proc` takes a file too.
                self.rings.clear();
                self.opened.clear();
                let threads = plan.target.tasks.threads(&plan.machine).len().max(1);
                return Err(Error::Target(plan.machine.facts().explain_open_files(each * threads)));
            }
            Err(errno) => errno,
        };
        let (cpu_wide, in_cgroup, member) = (tid.is_none(), cgroup.is_some(), leader.is_some());
        let refusal = Refusal {
            errno,
            attr: &event.attr,
            cpu_wide,
            in_cgroup,
            foreign: plan.target.tasks.is_attached(),
            member,
        };
        let facts = plan.machine.facts();
        let cause = event
            .tracer
            .map_or_else(|| facts.explain(&refusal), |tracer| facts.explain_tracer(tracer, &refusal));
        let error = Error::Refused { index, event: event.name, errno, cause: cause.into() };
        let denial = plan.target.tasks.pass_over(error)?;
        if errno != Errno::SRCH {
            self.denial = Some(denial);
        }
        Ok(None)
    }

    /// Gives the event at a position in `self.opened` the rings of its CPU or its thread.
    pub(super) fn connect(&mut self, position: usize, plan: &Plan) -> Result<(), Error> {
        let opened = &self.opened[position];
        let (cpu, tid) = (opened.cpu, opened.tid.filter(|_| opened.cpu == ANY_CPU));
        let event = &self.set.events[opened.event];
        // Such an event never ends, and so says nothing about the tasks.
        let live = (!self.set.events[opened.event].cpu_wide).then_some(position);
        let unmapped = |error: io::Error| {
            let kb = (plan.ring_size + plan.aux.size) >> 10;
            let cause = match error.kind() {
                io::ErrorKind::PermissionDenied => plan.machine.facts().explain_locked_memory(kb as u64),
                _ => Diagnostic::new(error.to_string(), "use a smaller -m"),
            };
            Error::Ring { kb, cause }
        };
        let fits = |cpu_ring: &CpuRing| (cpu_ring.cpu, cpu_ring.tid) == (cpu, tid) && cpu_ring.suits(event);
        let number = self.rings.iter().position(fits).unwrap_or(self.rings.len());
        if let Some(cpu_ring) = self.rings.get_mut(number) {
            if self.set.events[opened.event].tracer.is_some() && cpu_ring.aux.is_none() {
                let what =
                    "the hardware trace cannot have a ring of its own beside events that watch other tasks";
                return Err(Error::Target(Diagnostic::new(what, "record them all with -a")));
            }
            opened.fd.redirect(&self.opened[cpu_ring.owner].fd)?;
            cpu_ring.live.extend(live);
        } else {
            let size =
                if event.has_side_ring { Request::side_ring_size(plan.ring_size) } else { plan.ring_size };
            let ring = Ring::map(&opened.fd, size, event.attr.has(flag::WRITE_BACKWARD)).map_err(unmapped)?;
            self.rings.push(CpuRing {
                cpu,
                tid,
                aux: None,
                ring,
                owner: position,
                live: Vec::from_iter(live),
                crowded: false,
                is_side_ring: event.has_side_ring,
            });
        }
        let cpu_ring = &mut self.rings[number];
        if let (Some(tracer), true) = (self.set.events[opened.event].tracer, cpu_ring.owner == position) {
            let owner = Chunk {
                queue: number as u32,
                tid: opened.tid.unwrap_or(-1),
                cpu: cpu as i32,
                ..Chunk::default()
            };
            cpu_ring.aux =
                Some(AuxRing::map(&opened.fd, &cpu_ring.ring, tracer, plan.aux, owner).map_err(unmapped)?);
        }
        Ok(())
    }
}

//! Opening counters in every place of a target.

use std::fs::File;

use ferf_abi::Attr;
use ferf_abi::attr::{field, flag, pmu, read, software};
use ferf_events::{Event, EventSet};
use ferf_machine::{CpuPlace, Facts, Hotplug, Machine, Reach, Refusal};
use foldhash::HashMap;
use rustix::io::Errno;

use super::{Batch, Cell, Counters};
use crate::fallback::Fallbacks;
use crate::syscall::{EventFd, Subject};
use crate::target::subject;
use crate::{Error, Target, Tasks, open_files, placement};

/// A counter is opened on a thread, on a CPU, or on both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub thread: Option<i32>,
    pub cpu: Option<u32>,
}

pub(super) struct Opener<'a> {
    machine: &'a Machine,
    pub target: &'a Target,
    online: &'a [u32],
    threads: &'a [i32],
    /// It holds the attr's flags for inheriting and for starting at an exec.
    flags: u64,
    places: Vec<CpuPlace>,
    pub cgroups: HashMap<String, File>,
    facts: std::cell::OnceCell<Facts>,
    pub fallbacks: Fallbacks,
    /// It is true if a group is read at once, which gives its counts of one instant.
    pub together: bool,
    witnessed: HashMap<Place, usize>,
    pub counters: Counters,
}

impl Counters {
    /// They are off until [`Self::start`]. With `on_exec`, a workload's exec starts those that follow it.
    pub fn open(
        set: &EventSet,
        target: &Target,
        inherit: bool,
        on_exec: bool,
        machine: &Machine,
    ) -> Result<Counters, Error> {
        const MAX_ATTEMPTS: usize = 4;
        let online = target.check(machine)?;
        let on_exec = on_exec && matches!(target.tasks, Tasks::Workload(_));
        let flags = if inherit { flag::INHERIT } else { 0 } | if on_exec { flag::ENABLE_ON_EXEC } else { 0 };
        open_files::raise();
        // A thread that appears meanwhile has inherited events or not, and there is no telling which. Opening its
        // own could count it twice, so all start over.
        let mut attempts = 1..=MAX_ATTEMPTS;
        loop {
            let threads = target.tasks.threads(machine);
            let mut counters = Opener::new(set, target, &online, &threads, flags, machine)?.open_all()?;
            let known: foldhash::HashSet<i32> = threads.into_iter().collect();
            counters.raced = inherit && target.tasks.threads(machine).iter().any(|tid| !known.contains(tid));
            if !counters.raced || attempts.next() == Some(MAX_ATTEMPTS) {
                return Ok(counters);
            }
        }
    }
}

impl<'a> Opener<'a> {
    fn new(
        set: &EventSet,
        target: &'a Target,
        online: &'a [u32],
        threads: &'a [i32],
        flags: u64,
        machine: &'a Machine,
    ) -> Result<Opener<'a>, Error> {
        let counters = Counters {
            set: set.clone(),
            refusals: vec![None; set.events.len()],
            cells: Vec::new(),
            threads: threads.to_vec(),
            fallbacks: Vec::new(),
            raced: false,
            visits_cpus: false,
            batches: Vec::new(),
            witnesses: Vec::new(),
            // A task's counters follow it to any CPU, or outlast the absence of those that were chosen.
            hotplug: (target.tasks == Tasks::All)
                .then(|| Hotplug::watch(machine, online, target.cpus.as_deref(), true)),
            attached: target.tasks.is_attached(),
        };
        Ok(Opener {
            places: placement::places(set, machine),
            cgroups: crate::target::open_cgroups(set, machine)?,
            facts: Default::default(),
            fallbacks: Fallbacks::counting(),
            // A child that has inherited only a part of a group makes it unreadable, and a running task can fork at
            // any time.
            together: !counters.attached,
            witnessed: HashMap::default(),
            machine,
            target,
            online,
            threads,
            flags,
            counters,
        })
    }

    fn pickiest(&self, members: &[usize]) -> &Event {
        self.counters.set.pickiest(members.iter().copied())
    }

    pub fn places_of(&self, members: &[usize]) -> Vec<Place> {
        let (event, chosen) = (self.pickiest(members), self.target.cpus.as_deref());
        let cpus =
            || placement::cpus(event, chosen.unwrap_or(self.online), &self.places).into_iter().map(Some);
        if self.target.tasks == Tasks::All || matches!(event.reach, Reach::Uncore(_)) {
            return cpus().map(|cpu| Place { thread: None, cpu }).collect();
        }
        let cpus: Vec<_> =
            if chosen.is_some() || event.cpus.is_some() { cpus().collect() } else { vec![None] };
        self.threads
            .iter()
            .flat_map(|&tid| cpus.iter().map(move |&cpu| Place { thread: Some(tid), cpu }))
            .collect()
    }

    /// Returns the CPUs that a group with hardware events is confined to, where its thread is not.
    fn confines(&self, members: &[usize], Place { thread, cpu }: Place) -> Vec<u32> {
        let hardware = members.iter().any(|&index| self.counters.set.events[index].shares_counters);
        match (&self.pickiest(members).reach, cpu) {
            _ if thread.is_none() || !hardware => Vec::new(),
            (Reach::CoreType(_), None) => placement::cpus(self.pickiest(members), self.online, &[]),
            _ => cpu.into_iter().collect(),
        }
    }

    /// Every group is opened once before any takes more files, so that what is needed can be told if they run out.
    fn open_all(mut self) -> Result<Counters, Error> {
        let set = &self.counters.set;
        let counted = |index: &usize| set.events[*index].tool.is_none();
        let leaders = (0..set.events.len()).filter(|&index| set.leader_of(index).is_none());
        let mut groups: Vec<Vec<usize>> =
            leaders.map(|index| set.mates_of(index).filter(counted).collect()).collect();
        let outcome = self.open_each_once(&mut groups).and_then(|remaining| {
            let mut rest = groups
                .iter()
                .zip(remaining)
                .flat_map(|(group, places)| places.into_iter().map(move |place| (group, place)));
            rest.try_for_each(|(group, place)| self.open_again(group, place))
        });
        if let Err(Error::Refused { errno: Errno::MFILE, .. }) = outcome {
            let needed = self.files_for(&groups);
            // Reading `/proc` takes a file too.
            drop(self.counters);
            return Err(Error::Target(self.machine.facts().explain_open_files(needed)));
        }
        outcome.map(|()| Counters { fallbacks: self.fallbacks.fallbacks, ..self.counters })
    }

    fn files_for(&self, groups: &[Vec<usize>]) -> usize {
        let (mut events, mut witnesses) = (0, foldhash::HashSet::default());
        for group in groups.iter().filter(|group| !group.is_empty()) {
            for place in self.places_of(group) {
                events += group.len();
                witnesses.extend(self.confines(group, place).into_iter().map(|cpu| (place.thread, cpu)));
            }
        }
        events + witnesses.len()
    }

    pub fn refusal(
        &self,
        index: usize,
        event: &Event,
        errno: Errno,
        thread: Option<i32>,
        member: bool,
    ) -> Error {
        let (cpu_wide, in_cgroup) = (thread.is_none(), event.cgroup.is_some());
        let (facts, foreign) = (self.facts.get_or_init(|| self.machine.facts()), self.counters.attached);
        let cause =
            facts.explain(&Refusal { errno, attr: &event.attr, cpu_wide, in_cgroup, foreign, member });
        Error::Refused { index, event: event.name.clone(), errno, cause: cause.into() }
    }

    pub fn prepare(&self, attr: &mut Attr, leads: bool, thread: Option<i32>) {
        attr.sample_type = field::IDENTIFIER;
        attr.read_format = read::TOTAL_TIME_ENABLED | read::TOTAL_TIME_RUNNING;
        attr.set(flag::DISABLED, leads);
        attr.set(flag::INHERIT, self.flags & flag::INHERIT != 0);
        attr.set(flag::ENABLE_ON_EXEC, leads && thread.is_some() && self.flags & flag::ENABLE_ON_EXEC != 0);
    }

    fn open_again(&mut self, members: &[usize], place @ Place { thread, cpu }: Place) -> Result<(), Error> {
        let mut fds = Vec::new();
        for &index in members {
            let event = &self.counters.set.events[index];
            match EventFd::open(&event.attr, subject(&self.cgroups, event, thread), cpu, fds.first()) {
                Ok(fd) => fds.push(fd),
                Err(errno) => {
                    return self
                        .target
                        .tasks
                        .pass_over(self.refusal(index, event, errno, thread, false))
                        .map(drop);
                }
            }
        }
        self.add(members, place, fds)
    }

    pub fn add(
        &mut self,
        members: &[usize],
        place @ Place { thread, cpu }: Place,
        fds: Vec<EventFd>,
    ) -> Result<(), Error> {
        members
            .iter()
            .zip(&fds)
            .try_for_each(|(&index, fd)| crate::set_filter(fd, &self.counters.set.events[index]))?;
        let mut witnesses = Vec::new();
        for cpu in self.confines(members, place) {
            match self.witness(Place { thread, cpu: Some(cpu) }) {
                Ok(witness) => witnesses.push(witness),
                Err(errno) => {
                    let error =
                        self.refusal(members[0], &self.counters.set.events[members[0]], errno, thread, false);
                    return self.target.tasks.pass_over(error).map(drop);
                }
            }
        }
        let Attr { read_format, flags, .. } = self.counters.set.events[members[0]].attr;
        self.counters.cells.extend(members.iter().map(|&event| Cell { event, cpu, thread }));
        self.counters.batches.push(Batch {
            fds,
            members: members.to_vec(),
            cpu,
            read_format,
            flags,
            witnesses,
            ..Batch::default()
        });
        Ok(())
    }

    fn witness(&mut self, place @ Place { thread, cpu }: Place) -> Result<usize, Errno> {
        if let Some(&known) = self.witnessed.get(&place) {
            return Ok(known);
        }
        let mut attr = Attr {
            flags: flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV,
            ..Attr::new(pmu::SOFTWARE, software::DUMMY)
        };
        self.prepare(&mut attr, true, thread);
        let fds = vec![EventFd::open(&attr, thread.map_or(Subject::Everything, Subject::Thread), cpu, None)?];
        let all = &mut self.counters.witnesses;
        all.push(Batch { fds, cpu, read_format: attr.read_format, flags: attr.flags, ..Batch::default() });
        self.witnessed.insert(place, all.len() - 1);
        Ok(all.len() - 1)
    }
}

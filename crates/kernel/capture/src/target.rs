//! What to watch.

use std::fs::File;
use std::os::fd::AsFd;

use ferf_diagnostic::Diagnostic;
use ferf_events::{Event, EventSet};
use ferf_machine::{Machine, Reach};
use foldhash::HashMap;
use rustix::io::Errno;

use crate::syscall::Subject;
use crate::{Error, ProcessSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tasks {
    /// It is a [`crate::Workload`] that has yet to start, by its pid.
    Workload(i32),
    Processes(Vec<i32>),
    Set(ProcessSet),
    Threads(Vec<i32>),
    User(u32),
    /// Every thread is watched, each by itself.
    Each,
    /// Whole CPUs are watched.
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub tasks: Tasks,
    /// It is `None` for every online CPU.
    pub cpus: Option<Vec<u32>>,
}

fn fail(what: String, fix: &str) -> Error {
    Error::Target(Diagnostic::new(what, fix))
}

/// Returns the directory of each cgroup that an event is limited to.
pub(crate) fn open_cgroups(set: &EventSet, machine: &Machine) -> Result<HashMap<String, File>, Error> {
    let names: std::collections::BTreeSet<&String> =
        set.events.iter().flat_map(|event| &event.cgroup).collect();
    names
        .into_iter()
        .map(|name| Ok((name.clone(), machine.open_cgroup(name).map_err(Error::Target)?)))
        .collect()
}

/// Returns what an event is opened on, given those directories.
pub(crate) fn subject<'a>(
    cgroups: &'a HashMap<String, File>,
    event: &Event,
    thread: Option<i32>,
) -> Subject<'a> {
    let cgroup = event.cgroup.as_ref().filter(|_| !matches!(event.reach, Reach::Uncore(_)));
    cgroup
        .map(|name| Subject::Cgroup(cgroups[name].as_fd()))
        .or(thread.map(Subject::Thread))
        .unwrap_or(Subject::Everything)
}

impl Tasks {
    /// Returns whether they run before the events are opened, and so can start threads meanwhile.
    pub fn is_attached(&self) -> bool {
        !matches!(self, Tasks::Workload(_) | Tasks::All)
    }

    /// Returns whether any is left of the tasks that were named. A user or the machine can always start more.
    pub fn may_run(&self, machine: &Machine) -> bool {
        let running = |&tid: &i32| machine.is_running(tid);
        match self {
            Tasks::Processes(pids) => {
                pids.iter().any(|pid| running(pid) || machine.threads(*pid).iter().any(running))
            }
            Tasks::Set(set) => Tasks::Processes(set.roots()).may_run(machine),
            Tasks::Threads(tids) => tids.iter().any(running),
            _ => true,
        }
    }

    /// Passes an error on, unless it is about a thread to do without: one that has exited, or one of many that
    /// cannot be watched, as after changing its id. It then returns what to say if no thread is left.
    pub(crate) fn pass_over(&self, error: Error) -> Result<Error, Error> {
        match error {
            Error::Refused { errno: Errno::SRCH, .. } => Ok(self.gone()),
            Error::Refused { errno: Errno::ACCESS, .. }
                if matches!(self, Tasks::Set(_) | Tasks::User(_) | Tasks::Each) =>
            {
                Ok(error)
            }
            _ => Err(error),
        }
    }

    /// Returns the processes that are running now.
    pub fn processes(&self, machine: &Machine) -> Vec<i32> {
        let mut pids = match self {
            Tasks::Workload(_) => Vec::new(),
            Tasks::Processes(ids) | Tasks::Threads(ids) => {
                ids.iter().filter_map(|&id| Some(machine.status(id)?.pid)).collect()
            }
            Tasks::Set(set) => set.members(machine),
            Tasks::All | Tasks::Each => machine.processes(),
            Tasks::User(uid) => {
                let own = |&pid: &i32| {
                    pid != std::process::id() as i32
                        && machine.status(pid).is_some_and(|status| status.uid == *uid)
                };
                machine.processes().into_iter().filter(own).collect()
            }
        };
        pids.sort_unstable();
        pids.dedup();
        pids
    }

    /// Returns the threads to open events on, as of now.
    pub(crate) fn threads(&self, machine: &Machine) -> Vec<i32> {
        match self {
            Tasks::Workload(pid) => vec![*pid],
            Tasks::Threads(tids) => {
                tids.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
            }
            Tasks::Processes(_) | Tasks::Set(_) | Tasks::User(_) | Tasks::Each => {
                self.processes(machine).into_iter().flat_map(|pid| machine.threads(pid)).collect()
            }
            Tasks::All => Vec::new(),
        }
    }

    pub(crate) fn gone(&self) -> Error {
        match self {
            Tasks::User(uid) => {
                fail(format!("user {uid} has no process that can be watched"), "start one, or run as root")
            }
            _ => fail(
                "the target exited before it could be watched".to_owned(),
                "give the command to ferf to start",
            ),
        }
    }
}

impl Target {
    /// Returns the online CPUs, once the target is known to exist.
    pub(crate) fn check(&self, machine: &Machine) -> Result<Vec<u32>, Error> {
        if let Tasks::Processes(ids) | Tasks::Threads(ids) | Tasks::Set(ProcessSet { ids, .. }) = &self.tasks
            && let Some(id) = ids.iter().find(|&&id| machine.status(id).is_none())
        {
            return Err(fail(format!("there is no process or thread {id}"), "look up its id with `ps -eL`"));
        }
        let online = machine
            .online_cpus()
            .ok_or_else(|| fail("cannot list the CPUs".to_owned(), "mount sysfs on /sys"))?;
        match self.cpus.iter().flatten().find(|cpu| !online.contains(cpu)) {
            Some(cpu) => Err(fail(
                format!("CPU {cpu} is not online"),
                "see /sys/devices/system/cpu/online for those that are",
            )),
            None => Ok(online),
        }
    }
}

/// Returns whether a thread or process with this id exists, whoever owns it.
pub fn is_running(id: i32) -> bool {
    let ask = rustix::process::test_kill_process;
    rustix::process::Pid::from_raw(id.max(0)).is_some_and(|id| ask(id) != Err(rustix::io::Errno::SRCH))
}

//! From the flags to the tasks, CPUs and cgroups to watch.

use ferf_capture::Tasks;
use ferf_diagnostic::Sink;

use super::Flags;
use crate::shared::failure::{Result, usage};

/// Returns the tasks, which are `None` for the command, and the CPUs.
pub fn target(sink: &dyn Sink, flags: &Flags) -> Result<(Option<Tasks>, Option<Vec<u32>>)> {
    let descendants = flags.descendants == Some(true);
    let tasks = match (&flags.pid, flags.tids(), &flags.uid) {
        (None, ..) if descendants => {
            return Err(
                usage!("--descendants needs -p").fix("name their ancestor with -p, or leave the flag out")
            );
        }
        (None, None, None) => None,
        (Some(processes), None, None) => Some(processes.value.find(sink, descendants)?),
        (None, Some(tids), None) => Some(Tasks::Threads(tids)),
        (None, None, Some(uid)) => Some(Tasks::User(uid.value)),
        _ => return Err(usage!("-p, -t and -u exclude each other")),
    };
    let cpus = flags.cpus();
    if tasks.is_some() && flags.all_cpus {
        sink.warn("-p, -t and -u override -a: only those tasks are watched, on every CPU");
    }
    let everything = flags.all_cpus || cpus.is_some() || flags.command.is_empty();
    Ok((tasks.or(everything.then_some(Tasks::All)), cpus))
}

pub fn check_cgroups(tasks: Option<&Tasks>) -> Result<()> {
    match tasks {
        Some(Tasks::All) => Ok(()),
        _ => Err(usage!("a cgroup can only be watched on whole CPUs").fix("add -a or -C")),
    }
}

/// Returns a cgroup for each event. An empty name leaves its event unlimited.
pub fn cgroups(flags: &Flags, events: usize, tasks: Option<&Tasks>) -> Result<Vec<Option<String>>> {
    let mut names = Vec::new();
    for list in &flags.cgroup {
        names
            .extend(list.split(',').map(|name| Some(name.trim().to_owned()).filter(|name| !name.is_empty())));
    }
    if !names.is_empty() {
        check_cgroups(tasks)?;
    }
    match &names[..] {
        [only] => Ok(vec![only.clone(); events]),
        _ if names.len() <= events => Ok(names),
        _ => {
            Err(usage!("{} cgroups for {} events", names.len(), events).fix("give an event for each cgroup"))
        }
    }
}

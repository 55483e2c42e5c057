//! The flags that say what to watch.

use std::ffi::CString;

use anyhow::Result;
use ferf_capture::Tasks;

use crate::flags::Arguments;
use crate::shared::failure::usage;
use crate::shared::values;

pub fn ids(text: &str) -> Result<Vec<i32>, String> {
    // `pidof` separates with spaces, and `pgrep` with newlines.
    let ids = values::integers::<i32>(&text.replace(char::is_whitespace, ","))?;
    if ids.iter().all(|&id| id > 0) { Ok(ids) } else { Err("an id is a positive number".to_owned()) }
}

fn user(text: &str) -> Result<u32, String> {
    let name = CString::new(text).map_err(|error| error.to_string())?;
    // SAFETY: the name is a C string. The entry is null or valid until the next lookup, and no other thread runs.
    let named = unsafe { libc::getpwnam(name.as_ptr()).as_ref() }.map(|entry| entry.pw_uid);
    named.or(text.parse().ok()).ok_or_else(|| "there is no such user".to_owned())
}

/// The tasks, which are `None` for the command, and the CPUs.
pub fn target(arguments: &Arguments) -> Result<(Option<Tasks>, Option<Vec<u32>>)> {
    let named = [
        arguments.read("pid", ids)?.map(Tasks::Processes),
        arguments.read("tid", ids)?.map(Tasks::Threads),
        arguments.read("uid", user)?.map(Tasks::User),
    ];
    let (mut named, cpus) = (named.into_iter().flatten(), arguments.read("cpu", values::cpus)?);
    let tasks = named.next();
    if named.next().is_some() {
        return Err(usage!("-p, -t and -u exclude each other"));
    }
    if tasks.is_some() && arguments.on("all-cpus") && !arguments.on("quiet") {
        crate::shared::terminal::warn(
            "-p, -t and -u override -a: only those tasks are watched, on every CPU",
        );
    }
    let everything = arguments.on("all-cpus") || cpus.is_some() || arguments.operands.is_empty();
    Ok((tasks.or(everything.then_some(Tasks::All)), cpus))
}

pub fn check_cgroups(tasks: Option<&Tasks>) -> Result<()> {
    match tasks {
        Some(Tasks::All) => Ok(()),
        _ => Err(usage!("a cgroup can only be watched on whole CPUs\n   fix: add -a or -C")),
    }
}

/// A cgroup for each event. An empty name leaves its event unlimited.
pub fn cgroups(arguments: &Arguments, events: usize, tasks: Option<&Tasks>) -> Result<Vec<Option<String>>> {
    let mut names = Vec::new();
    for given in arguments.all("cgroup") {
        let list = given.read(|text| Ok(text.to_owned()))?;
        names
            .extend(list.split(',').map(|name| Some(name.trim().to_owned()).filter(|name| !name.is_empty())));
    }
    if !names.is_empty() {
        check_cgroups(tasks)?;
    }
    match &names[..] {
        [only] => Ok(vec![only.clone(); events]),
        _ if names.len() <= events => Ok(names),
        _ => Err(usage!(
            "{} cgroups for {} events\n   fix: give an event for each cgroup",
            names.len(),
            events
        )),
    }
}

//! `-p`: from numbers and names to running processes.

use ferf_capture::{ProcessSet, Tasks};
use ferf_diagnostic::{Diagnostic, Sink, diagnostic};
use ferf_machine::{Machine, NAME_LENGTH, ProcessTable};

use super::ids;
use crate::shared::failure::{Result, failure};
use crate::shared::text::shown;
use crate::shared::values;

/// `Processes` is the value of `-p`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Processes {
    pub ids: Vec<i32>,
    pub names: Vec<String>,
}

impl Processes {
    pub fn parse(text: &str) -> Result<Processes, Diagnostic> {
        let is_number =
            |word: &str| word.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
        let mut processes = Processes::default();
        // Spaces separate the numbers that `pidof` prints, but they can be part of a name.
        for item in values::names(text)? {
            match item.split_whitespace().all(is_number) {
                true => processes.ids.extend(ids(&item)?),
                false => processes.names.push(item),
            }
        }
        Ok(processes)
    }

    /// Returns the names as a recording has them, which is cut short.
    pub fn recorded_names(&self) -> Vec<Vec<u8>> {
        self.names.iter().map(|name| name.bytes().take(NAME_LENGTH).collect()).collect()
    }

    /// Looks the names up, and says which processes cannot be watched.
    pub(super) fn find(&self, sink: &dyn Sink, descendants: bool) -> Result<Tasks> {
        if self.names.is_empty() && !descendants {
            return Ok(Tasks::Processes(self.ids.clone()));
        }
        let machine = Machine::this();
        let (table, mut matches) = (machine.process_table(), Vec::new());
        for name in &self.names {
            let found = named(&machine, &table, name)?;
            if found.len() > 1 {
                sink.note(format!(
                    "{} processes are named '{}': {}",
                    found.len(),
                    shown(name),
                    listed(&found, i32::to_string)
                ));
            }
            matches.extend(found);
        }
        matches.sort_unstable();
        matches.dedup();
        let tasks = Tasks::Set(ProcessSet { ids: self.ids.clone(), matches, descendants });
        let all = tasks.processes(&machine);
        let forbidden: Vec<i32> =
            all.iter().copied().filter(|&pid| ferf_capture::is_forbidden(pid)).collect();
        // If none can be watched, opening the events fails and gives the exact cause.
        if !forbidden.is_empty() && forbidden.len() < all.len() {
            sink.warn(
                diagnostic!(
                    "this user may not watch {} of the {} processes, so these are left out: {}",
                    forbidden.len(),
                    all.len(),
                    described(&table, &forbidden)
                )
                .fix("run as root"),
            );
        }
        Ok(tasks)
    }
}

/// Lists processes with their names.
pub(super) fn described(table: &ProcessTable, pids: &[i32]) -> String {
    let describe = |pid: &i32| match table.0.get(pid) {
        Some(process) => format!("{pid} ({})", shown(&process.name)),
        None => pid.to_string(),
    };
    listed(pids, describe)
}

/// A server can have thousands of processes, so only the first are given.
fn listed(pids: &[i32], describe: impl Fn(&i32) -> String) -> String {
    const MAX: usize = 6;
    let first = pids.iter().take(MAX).map(describe).collect::<Vec<_>>().join(", ");
    if pids.len() > MAX { format!("{first} and {} more", pids.len() - MAX) } else { first }
}

/// Returns at least one process. ferf and the shell that waits for it are never what a name means.
fn named(machine: &Machine, table: &ProcessTable, name: &str) -> Result<Vec<i32>> {
    let lineage = table.own_lineage();
    let (own, others): (Vec<i32>, Vec<i32>) =
        machine.processes_named(table, name).into_iter().partition(|pid| lineage.contains(pid));
    if !others.is_empty() {
        return Ok(others);
    }
    if let Some(starter) = own.iter().find(|&&pid| pid != lineage[0]) {
        return Err(failure!("no process is named '{}', except what has started ferf", shown(name))
            .fix(format!("to watch that, give its id: -p {starter}")));
    }
    let known =
        table.0.iter().filter(|(pid, _)| !lineage.contains(pid)).map(|(_, process)| shown(&process.name));
    let fix = match ferf_events::nearest(name, known) {
        Some(near) => format!("did you mean '{near}'? `ps -e` lists the names"),
        None => "look up its name or id with `ps -e`, or give ferf the command to start, after --".to_owned(),
    };
    Err(failure!("no {}process is named '{}'", if own.is_empty() { "" } else { "other " }, shown(name))
        .fix(fix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_separate_numbers_and_are_part_of_names() {
        let names = vec!["Web Content".to_owned(), "7z".to_owned()];
        assert_eq!(
            Processes::parse("3 4\n5, Web Content ,7z").unwrap(),
            Processes { ids: vec![3, 4, 5], names }
        );
        for wrong in ["", " , ", "0", "-1", "99999999999"] {
            assert!(Processes::parse(wrong).is_err(), "{wrong}");
        }
    }
}

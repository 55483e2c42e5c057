//! Counting on a CPU that has come online.

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;

use ferf_diagnostic::Diagnostic;
use ferf_machine::{Hotplug, Machine};

use super::{Batch, Cell, Counters};
use crate::syscall::EventFd;
use crate::{Error, placement, target};

impl Counters {
    /// It is readable when [`Self::follow_cpus`] may have something to do.
    pub fn hotplug_fd(&self) -> Option<BorrowedFd<'_>> {
        self.hotplug.as_ref().and_then(Hotplug::fd)
    }

    /// Opens the events on the CPUs that have come online since the last call. One that returns goes on in its cells.
    /// A new one gets cells after all others, if `may_add_cells`.
    pub fn follow_cpus(&mut self, machine: &Machine, may_add_cells: bool) {
        let Some(mut hotplug) = self.hotplug.take() else { return };
        for arrival in hotplug.arrivals(machine) {
            let is_known = self.batches.iter().any(|batch| batch.cpu == Some(arrival.cpu));
            let is_watched = !hotplug.is_chosen(arrival.cpu)
                || ((is_known || may_add_cells) && self.open_late(arrival.cpu, machine).is_ok());
            hotplug.note(arrival, is_watched);
        }
        self.hotplug = Some(hotplug);
    }

    /// Returns which CPUs have not been counted for all the time that they were online.
    pub fn missed_cpus(&self, machine: &Machine) -> Option<Diagnostic> {
        self.hotplug.as_ref()?.missed(machine)
    }

    fn open_late(&mut self, cpu: u32, machine: &Machine) -> Result<(), Error> {
        let (cgroups, mut seen) = (target::open_cgroups(&self.set, machine)?, BTreeSet::new());
        let models: Vec<usize> =
            (0..self.batches.len()).filter(|&number| seen.insert(self.batches[number].members[0])).collect();
        for model in models {
            let Batch { ref members, read_format, flags, ref enabled, .. } = self.batches[model];
            let earlier =
                self.batches.iter().position(|batch| batch.cpu == Some(cpu) && batch.members == *members);
            let open = || {
                members.iter().map(|&index| &self.set.events[index]).try_fold(Vec::new(), |mut fds, event| {
                    let subject = target::subject(&cgroups, event, None);
                    fds.push(EventFd::open(&event.attr, subject, Some(cpu), fds.first())?);
                    Ok(fds)
                })
            };
            let pickiest = self.set.pickiest(members.iter().copied());
            if !pickiest.may_be_on(cpu) {
                continue;
            }
            let Some(fds) = placement::open_late(pickiest, earlier.is_some(), open)? else { continue };
            members
                .iter()
                .zip(&fds)
                .try_for_each(|(&index, fd)| crate::set_filter(fd, &self.set.events[index]))?;
            fds[0].set_enabled(enabled.get())?;
            let (members, enabled) = (members.clone(), enabled.clone());
            let mut batch =
                Batch { fds, members, cpu: Some(cpu), read_format, flags, enabled, ..Batch::default() };
            if let Some(earlier) = earlier {
                self.batches[earlier].read(&mut batch.carried)?;
                self.batches[earlier] = batch;
            } else {
                self.cells.extend(batch.members.iter().map(|&event| Cell {
                    event,
                    cpu: Some(cpu),
                    thread: None,
                }));
                self.batches.push(batch);
            }
        }
        Ok(())
    }
}

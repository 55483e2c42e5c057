//! Sampling on a CPU that has come online.
//!
//! Its new events get new ids, and a recording lists its ids at its start. So their records leave the rings with an id
//! that the same event has had from the start, and every reader gives them to the right event.

use ferf_abi::attr::field;
use ferf_abi::{Endian, Record, SampleLayout};
use ferf_events::Event;
use foldhash::HashMap;

use super::open::Plan;
use super::{Capture, Opened};
use crate::syscall::EventFd;
use crate::{Error, placement, target};

/// For the id that the kernel gave a late event, this has the id that its records are to have, and their layout.
#[derive(Default)]
pub(super) struct Aliases(HashMap<u64, (u64, SampleLayout)>);

impl Aliases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shows the record to `visit` with the id that it is to have.
    #[inline]
    pub fn apply(&self, record: &Record, visit: impl FnOnce(&Record)) {
        // All events have their ids in the same place.
        let id = self.0.values().next().and_then(|(_, layout)| layout.id(record));
        let Some((alias, layout)) = id.and_then(|id| self.0.get(&id)) else { return visit(record) };
        let mut bytes = record.bytes().to_vec();
        layout.set_id(record.kind, &mut bytes, *alias);
        if let Some(record) = Record::first(&bytes, Endian::Native) {
            visit(&record);
        }
    }
}

/// Readers take a counter's values and a hardware trace for one series from the start, and a BPF program knows only
/// the events that it was given.
fn can_start_late(event: &Event) -> bool {
    event.tracer.is_none() && !event.attr.samples(field::READ) && !event.attr.is_bpf_output()
}

impl Capture {
    /// Opens the events on the CPUs that have come online since the last call.
    pub(super) fn follow_cpus(&mut self) {
        let Some((mut hotplug, plan)) = self.hotplug.take() else { return };
        for arrival in hotplug.arrivals(&plan.machine) {
            let is_watched =
                self.set.events.iter().all(can_start_late) && self.open_late(&plan, arrival.cpu).is_ok();
            hotplug.note(arrival, is_watched);
        }
        self.hotplug = Some((hotplug, plan));
    }

    fn open_late(&mut self, plan: &Plan, cpu: u32) -> Result<(), Error> {
        let mut positions: Vec<Option<usize>> = vec![None; self.set.events.len()];
        let on_cpu = self.opened.iter().enumerate().filter(|(_, opened)| opened.cpu == cpu);
        let earlier: HashMap<usize, usize> =
            on_cpu.map(|(position, opened)| (opened.event, position)).collect();
        for index in 0..self.set.events.len() {
            let (event, earlier) = (&self.set.events[index], earlier.get(&index).copied());
            let is_chosen =
                event.attr.is_dummy() || plan.target.cpus.as_ref().is_none_or(|cpus| cpus.contains(&cpu));
            let leader = self.set.leader_of(index).map(|leader| positions[leader]);
            if !is_chosen || leader == Some(None) {
                continue;
            }
            let leader = leader.flatten().map(|leader| &self.opened[leader].fd);
            let open =
                || EventFd::open(&event.attr, target::subject(&plan.cgroups, event, None), Some(cpu), leader);
            let pickiest = self.set.pickiest(self.set.mates_of(index));
            let Some(fd) = placement::open_late(pickiest, earlier.is_some(), open)? else { continue };
            crate::set_filter(&fd, event)?;
            let (id, layout) = (fd.id()?, SampleLayout::new(&event.attr));
            let first = self.opened.iter().find(|opened| opened.event == index).map_or(id, |first| first.id);
            let known = earlier.map_or(first, |position| self.opened[position].id);
            self.aliases
                .0
                .insert(id, (self.aliases.0.get(&known).map_or(known, |&(alias, _)| alias), layout));
            let opened = Opened { fd, event: index, cpu, tid: None, id, has_failed: false };
            positions[index] = earlier.or(Some(self.opened.len()));
            match earlier {
                Some(position) => self.replace(position, opened)?,
                None => {
                    self.opened.push(opened);
                    self.connect(self.opened.len() - 1, plan)?
                }
            }
        }
        let mut late = positions.into_iter().flatten().map(|position| &self.opened[position]);
        Ok(late.try_for_each(|opened| opened.fd.set_enabled(self.enabled[opened.event].get()))?)
    }

    /// Puts an event in the place of one that ended with its CPU, and lets it write to the same ring.
    fn replace(&mut self, position: usize, opened: Opened) -> Result<(), Error> {
        let event = &self.set.events[opened.event];
        let mut rings = self.rings.iter_mut();
        if let Some(cpu_ring) = rings.find(|cpu_ring| cpu_ring.cpu == opened.cpu && cpu_ring.suits(event)) {
            opened.fd.redirect(&self.opened[cpu_ring.owner].fd)?;
            cpu_ring.live.extend((!cpu_ring.live.contains(&position)).then_some(position));
        }
        let ended = std::mem::replace(&mut self.opened[position], opened);
        self.lost_by_ended[ended.event] += self.lost_by(&ended);
        // The ring's mapping keeps its first event open.
        Ok(ended.fd.set_enabled(false)?)
    }
}

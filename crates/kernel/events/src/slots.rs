//! Intel's top-down shares, which the kernel counts only in a group that `slots` leads.

use ferf_abi::attr::flag;
use ferf_machine::{Machine, Pmu, Reach};

use crate::instances::with_pmu;
use crate::{Event, EventSet, Group};

const SLOTS: u64 = 0x400;
/// The shares' configs differ from this in three bits.
const FIRST_SHARE: u64 = 0x8000;

/// The kernel takes these from the `slots` event for all its shares.
const LEVELS: u64 =
    flag::EXCLUDE_USER | flag::EXCLUDE_KERNEL | flag::EXCLUDE_HV | flag::EXCLUDE_HOST | flag::EXCLUDE_GUEST;
const OF_LEADERS: u64 = flag::PINNED | flag::EXCLUSIVE;

fn looks_like_share(event: &Event) -> bool {
    event.shares_counters && event.attr.config & !0x700 == FIRST_SHARE
}

/// Returns the PMU that has the register of shares, if the machine has one.
fn slots_pmu(machine: &Machine) -> Option<Pmu> {
    machine
        .pmu(["cpu", "cpu_core"].into_iter().find(|pmu| machine.pmu_detail(pmu, "events/slots").is_some())?)
}

/// An `EventGroup` is a group, or an event by itself.
struct EventGroup {
    /// It is the group's name, if it is one.
    group: Option<Option<String>>,
    events: Vec<Event>,
}

struct Regrouper {
    pmu: Pmu,
    teams: Vec<EventGroup>,
    /// This is the number of the next event that is added.
    number: usize,
}

impl Regrouper {
    fn is_share(&self, event: &Event) -> bool {
        event.attr.pmu == self.pmu.id && looks_like_share(event)
    }

    fn is_slots(&self, event: &Event) -> bool {
        (event.attr.pmu, event.attr.config) == (self.pmu.id, SLOTS)
    }

    fn new_slots(&mut self, share: &Event) -> Event {
        let is_core_type = matches!(self.pmu.reach, Reach::CoreType(_));
        let mut slots = Event {
            name: if is_core_type { with_pmu(&self.pmu.name, "slots") } else { "slots".to_owned() },
            full_name: (!is_core_type).then(|| with_pmu(&self.pmu.name, "slots")),
            family: None,
            modified: is_core_type,
            number: self.number,
            unit: Default::default(),
            ..share.clone()
        };
        (slots.attr.config, self.number) = (SLOTS, self.number + 1);
        slots
    }

    /// Returns whether a team's `slots` can lead these events too.
    fn can_lead(&self, team: &EventGroup, events: &[Event]) -> bool {
        let circumstances =
            |event: &Event| (event.attr.flags & LEVELS, event.cgroup.clone(), event.cpus.clone());
        let is_there = |event: &Event| {
            team.events.iter().any(|own| self.is_share(own) && own.attr.config == event.attr.config)
        };
        let slots = team.events.iter().find(|event| self.is_slots(event) && !event.stays);
        slots.is_some_and(|slots| {
            events.iter().all(|event| circumstances(event) == circumstances(slots) && !is_there(event))
        })
    }

    /// Gives the shares of a team a `slots` event, by moving them to one, taking one that is alone, or adding one.
    fn find_slots(&mut self, index: usize) {
        let events = std::mem::take(&mut self.teams[index].events);
        let share = events.iter().position(|event| self.is_share(event) && !event.stays);
        let Some(share) = share.filter(|_| !events.iter().any(|event| self.is_slots(event))) else {
            return self.teams[index].events = events;
        };
        let only_shares = events.iter().all(|event| self.is_share(event));
        let host = self
            .teams
            .iter()
            .position(|team| (only_shares || team.events.len() == 1) && self.can_lead(team, &events));
        match host {
            Some(host) if only_shares => {
                // As with perf, they come right behind `slots`.
                let all = std::mem::take(&mut self.teams[host].events).into_iter();
                let (first, rest) = all.partition(|event| self.is_slots(event) || self.is_share(event));
                self.teams[host].events = [first, events, rest].concat();
            }
            Some(host) => {
                self.teams[index].events = [std::mem::take(&mut self.teams[host].events), events].concat()
            }
            None => self.teams[index].events = [vec![self.new_slots(&events[share])], events].concat(),
        }
    }

    /// Puts `slots` first, if the team has shares.
    fn arrange(&self, team: &mut EventGroup) {
        let slots = team.events.iter().position(|event| self.is_slots(event) && !event.stays);
        let Some(slots) = slots.filter(|_| team.events.iter().any(|event| self.is_share(event))) else {
            return;
        };
        team.events[..=slots].rotate_right(1);
        let flags = team.events.iter().fold(0, |all, event| all | event.attr.flags & OF_LEADERS);
        let reads = team.events.iter().any(|event| event.sample_read);
        team.events.iter_mut().for_each(|event| event.attr.set(OF_LEADERS, false));
        team.events[0].attr.flags |= flags;
        team.events[0].sample_read = reads;
        team.group.get_or_insert(None);
    }
}

impl EventSet {
    /// Puts each top-down share into a group that `slots` leads, and adds that event where there is none.
    pub fn group_under_slots(&mut self, machine: &Machine) {
        let Some(pmu) = self.events.iter().any(looks_like_share).then(|| slots_pmu(machine)).flatten() else {
            return;
        };
        let team = |index: usize| EventGroup {
            group: self
                .groups
                .iter()
                .find(|group| group.events.contains(&index))
                .map(|group| group.name.clone()),
            events: self.events[self.mates_of(index)].to_vec(),
        };
        let teams =
            (0..self.events.len()).filter(|&index| self.leader_of(index).is_none()).map(team).collect();
        let mut regrouper = Regrouper { pmu, teams, number: self.numbers() };
        (0..regrouper.teams.len()).for_each(|index| regrouper.find_slots(index));
        *self = EventSet::default();
        for mut team in
            std::mem::take(&mut regrouper.teams).into_iter().filter(|team| !team.events.is_empty())
        {
            regrouper.arrange(&mut team);
            if team.events.iter().any(|event| regrouper.is_share(event)) {
                for event in &mut team.events {
                    event.is_topdown = regrouper.is_share(event) || regrouper.is_slots(event);
                }
            }
            let start = self.events.len();
            self.events.append(&mut team.events);
            self.groups.extend(team.group.map(|name| Group { name, events: start..self.events.len() }));
        }
    }
}

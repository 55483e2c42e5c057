//! The events of one measurement, and their groups.

use std::ops::Range;

use ferf_machine::Reach;

use crate::Event;

/// A `Group` holds events that are scheduled together. The first leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Option<String>,
    pub events: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventSet {
    pub events: Vec<Event>,
    pub groups: Vec<Group>,
}

impl EventSet {
    /// Returns the event's group, if it is in one with other events.
    pub fn group_of(&self, event: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.events.contains(&event) && group.events.len() > 1)
    }

    /// Returns the event that leads `event`, unless that leads itself.
    pub fn leader_of(&self, event: usize) -> Option<usize> {
        self.group_of(event).map(|group| group.events.start).filter(|&leader| leader != event)
    }

    /// Returns the events that are scheduled with `event`, itself among them.
    pub fn mates_of(&self, event: usize) -> Range<usize> {
        self.group_of(event).map_or(event..event + 1, |group| group.events.clone())
    }

    /// Returns the event that takes the samples of `event`'s group under `:S`: the first that can.
    pub fn sampler_of(&self, event: usize) -> Option<usize> {
        self.mates_of(event).find(|&index| !self.events[index].is_topdown)
    }

    /// Returns the one of some events that decides where they can be together. There must be one.
    pub fn pickiest(&self, members: impl Iterator<Item = usize>) -> &Event {
        let events = members.map(|index| &self.events[index]);
        events.min_by_key(|event| event.reach == Reach::Anywhere).expect("a group has a leader")
    }

    pub fn retain(&mut self, keep: impl Fn(&Event) -> bool) {
        let kept_before = |index: usize| self.events[..index].iter().filter(|event| keep(event)).count();
        for group in &mut self.groups {
            group.events = kept_before(group.events.start)..kept_before(group.events.end);
        }
        self.events.retain(keep);
    }

    /// Lets the events of `event`'s group go their own ways.
    pub fn dissolve(&mut self, event: usize) {
        self.groups.retain(|group| !group.events.contains(&event));
    }

    /// Returns how many events the user knows of.
    pub fn numbers(&self) -> usize {
        self.events.iter().map(|event| event.number + 1).max().unwrap_or(0)
    }

    /// Returns all the events, once for each cgroup.
    pub fn for_each_cgroup(&self, cgroups: &[String]) -> EventSet {
        let (mut all, numbers) = (EventSet::default(), self.numbers());
        for (copy, cgroup) in cgroups.iter().enumerate() {
            let start = all.events.len();
            all.groups.extend(self.groups.iter().map(|group| Group {
                name: group.name.clone(),
                events: start + group.events.start..start + group.events.end,
            }));
            all.events.extend(self.events.iter().map(|event| Event {
                cgroup: Some(cgroup.clone()),
                number: copy * numbers + event.number,
                ..event.clone()
            }));
        }
        all
    }
}

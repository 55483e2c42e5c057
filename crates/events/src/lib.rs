//! Event text to attrs.
//!
//! [`EventSet::parse`] reads what follows `-e`. It sets only what the text says: what to count, and at which
//! privilege levels. How often to sample and what to keep of each sample is the caller's business.

mod modifiers;
mod names;
mod parse;

use std::ops::Range;

use ferf_abi::Attr;
pub use parse::SyntaxError;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// As it was typed.
    pub name: String,
    pub attr: Attr,
    /// `:P`: as precise as this machine allows.
    pub most_precise: bool,
    /// `:S`: samples hold the values of the group's counters.
    pub sample_read: bool,
}

/// Events that are scheduled together. The first leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: Option<String>,
    pub events: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EventSet {
    pub events: Vec<Event>,
    pub groups: Vec<Group>,
}

impl EventSet {
    /// The event's group, if it is in one with other events.
    pub fn group_of(&self, event: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.events.contains(&event) && group.events.len() > 1)
    }

    /// The event that leads `event`, unless that leads itself.
    pub fn leader_of(&self, event: usize) -> Option<usize> {
        self.group_of(event).map(|group| group.events.start).filter(|&leader| leader != event)
    }
}

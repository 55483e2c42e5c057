//! Events whose samples turn the counting of all samples on and off.

use ferf_recording::Event;

/// `Switching` names those events. With one that turns counting on, it is off at first.
#[derive(Clone, Debug)]
pub struct Switching {
    pub on: Option<String>,
    pub off: Option<String>,
    /// It lets the very samples count that change the state.
    pub shows_changes: bool,
}

#[derive(Clone, Copy)]
struct Switch {
    time: u64,
    event: usize,
    turns_on: bool,
    turns_off: bool,
}

pub(crate) struct Switches {
    switching: Switching,
    pending: Vec<Switch>,
    /// Each of these has changed the state.
    changes: Vec<Switch>,
}

impl Switches {
    pub(super) fn new(switching: Switching) -> Switches {
        Switches { switching, pending: Vec::new(), changes: Vec::new() }
    }

    pub fn note_sample(&mut self, events: &[Event], event: usize, time: u64) {
        let is = |name: &Option<String>| name.as_ref() == Some(&events[event].name);
        let (turns_on, turns_off) = (is(&self.switching.on), is(&self.switching.off));
        self.pending.extend((turns_on || turns_off).then_some(Switch { time, event, turns_on, turns_off }));
    }

    fn is_on_after(&self, changes: usize) -> bool {
        self.switching.on.is_none() == changes.is_multiple_of(2)
    }

    pub(super) fn settle(&mut self, until: u64) {
        self.pending.sort_by_key(|switch| switch.time);
        let later = self.pending.split_off(self.pending.partition_point(|switch| switch.time <= until));
        for switch in std::mem::replace(&mut self.pending, later) {
            if if self.is_on_after(self.changes.len()) { switch.turns_off } else { switch.turns_on } {
                self.changes.push(switch);
            }
        }
    }

    pub(super) fn allow(&self, event: usize, time: u64) -> bool {
        let changes = self.changes.partition_point(|change| change.time <= time);
        match self.changes[..changes].last() {
            Some(change) if (change.time, change.event) == (time, event) => self.switching.shows_changes,
            _ => self.is_on_after(changes),
        }
    }
}

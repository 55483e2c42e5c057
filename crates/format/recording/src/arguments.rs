//! The event whose samples carry the strings that `trace record` has copied.
//!
//! It is how the strings get into the file, and not something that the user has asked to record. So it is taken out
//! of a recording's events before any sample is read, and only `trace` and a copy of the file ask for it.

use ferf_abi::syscall_strings::{self, Piece};
use ferf_abi::{Kind, Record, SampleId};

use crate::feature::id;
use crate::{Event, Feature, Metadata};

fn carries_arguments(event: &Event) -> bool {
    event.attr.is_bpf_output() && event.name == syscall_strings::EVENT
}

impl Metadata {
    /// Call it once the events have their names. It changes their numbers, so it does nothing a second time.
    pub(crate) fn set_arguments_aside(&mut self) {
        if std::mem::replace(&mut self.numbered, true) {
            return;
        }
        // With one event, a sample's id is not looked at.
        let Some(index) = self.events.iter().position(carries_arguments).filter(|_| self.events.len() > 2)
        else {
            return;
        };
        self.arguments = Some(self.remove_event(index));
        if let Some(Feature::Events(descriptions)) = self.features.get_mut(&id::EVENT_DESC) {
            descriptions.retain(|description| description.name != syscall_strings::EVENT);
        }
    }

    /// Returns that event, if `record` is one of its samples.
    #[cold]
    pub fn arguments_in(&self, record: &Record) -> Option<&Event> {
        let event = self.arguments.as_ref().filter(|_| record.kind == Kind::SAMPLE)?;
        event.ids.contains(&event.layout.id(record)?).then_some(event)
    }

    /// Returns the copy that such a sample carries, and whose it is.
    pub fn piece<'a>(&self, record: &Record<'a>) -> Option<(SampleId, Piece<'a>)> {
        let layout = &self.arguments_in(record)?.layout;
        let sample = layout.parse(record).ok()?;
        Some((sample.who, Piece::parse(layout.raw(&sample), self.endian)?))
    }
}

//! How many samples each object has no name for.

use foldhash::HashMap;

use crate::ObjectId;

/// `Unresolved` counts samples by their own instruction, and not by their callers. Each event has its own total,
/// because one event's samples say nothing of another's share.
#[derive(Clone, Debug, Default)]
pub struct Unresolved {
    /// For each event, this counts all samples that were shown, with a name or without.
    samples: Vec<u64>,
    /// The key is an object and an event.
    unnamed: HashMap<(ObjectId, usize), u64>,
    /// It counts the samples in a guest's kernel that lie in no object.
    pub in_unknown_guest_code: u64,
}

/// A `Share` is the part of an event's samples that have no name in some objects.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub percent: f64,
    /// It is the event that has the most of those, unless it is the only one with samples.
    pub event: Option<usize>,
}

impl Unresolved {
    /// Counts samples of an event. `unnamed_in` is their object, if they have no name there.
    #[inline]
    pub fn add(&mut self, event: usize, samples: u64, unnamed_in: Option<ObjectId>) {
        if self.samples.len() <= event {
            self.samples.resize(event + 1, 0);
        }
        self.samples[event] += samples;
        if let Some(object) = unnamed_in {
            *self.unnamed.entry((object, event)).or_default() += samples;
        }
    }

    pub fn merge(mut self, other: Unresolved) -> Unresolved {
        self.in_unknown_guest_code += other.in_unknown_guest_code;
        other.samples.into_iter().enumerate().for_each(|(event, samples)| self.add(event, samples, None));
        other.unnamed.into_iter().for_each(|(key, samples)| *self.unnamed.entry(key).or_default() += samples);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.samples.iter().all(|&samples| samples == 0)
    }

    /// Returns the share of each object that has any.
    pub fn shares(&self) -> HashMap<ObjectId, Share> {
        let mut by_object = HashMap::<ObjectId, Vec<(usize, u64)>>::default();
        for (&(object, event), &samples) in &self.unnamed {
            by_object.entry(object).or_default().push((event, samples));
        }
        by_object.into_iter().map(|(object, by_event)| (object, self.largest(by_event))).collect()
    }

    /// Returns the share of several objects together.
    pub fn share_of(&self, is_wanted: impl Fn(ObjectId) -> bool) -> Share {
        let mut by_event = HashMap::<usize, u64>::default();
        for (&(_, event), samples) in self.unnamed.iter().filter(|((object, _), _)| is_wanted(*object)) {
            *by_event.entry(event).or_default() += samples;
        }
        self.largest(by_event)
    }

    fn largest(&self, by_event: impl IntoIterator<Item = (usize, u64)>) -> Share {
        let largest = by_event
            .into_iter()
            .filter(|&(_, samples)| samples > 0)
            .max_by_key(|&(event, samples)| (samples, !event));
        largest.map_or_else(Share::default, |(event, samples)| Share {
            percent: 100.0 * samples as f64 / self.samples[event] as f64,
            event: self.samples.iter().filter(|&&samples| samples > 0).nth(1).map(|_| event),
        })
    }
}

//! A profile's stacks and contexts in the order of their events.
//!
//! Each event has a table, and one that went through all of the profile would make the time grow with the square of
//! their number.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::iter::Either;

use crate::profile::{Profile, Stack};

/// A `Grouped` holds the numbers of some items, in the order of their events.
struct Grouped {
    numbers: Vec<u32>,
    /// It says where each event's items start, and where the last one's end.
    starts: Vec<usize>,
}

impl Grouped {
    fn new(events: usize, event_of_each: impl Iterator<Item = usize> + Clone) -> Grouped {
        let mut starts = vec![0; events + 1];
        event_of_each.clone().for_each(|event| starts[event + 1] += 1);
        (0..events).for_each(|event| starts[event + 1] += starts[event]);
        let (mut numbers, mut next) = (vec![0; starts[events]], starts.clone());
        for (number, event) in (0..).zip(event_of_each) {
            numbers[next[event]] = number;
            next[event] += 1;
        }
        Grouped { numbers, starts }
    }

    /// Returns the items of `events` in ascending order.
    fn of(&self, events: &Range<usize>) -> Vec<u32> {
        let start = |event: usize| self.starts[event.min(self.starts.len() - 1)];
        let mut numbers = self.numbers[start(events.start)..start(events.end)].to_vec();
        numbers.sort();
        numbers
    }
}

pub(crate) struct ByEvent {
    stacks: Grouped,
    contexts: Grouped,
}

impl ByEvent {
    fn new(profile: &Profile) -> ByEvent {
        let events = profile.contexts.iter().map(|context| context.event as usize);
        let count = events.clone().max().map_or(0, |last| last + 1);
        let event_of_stack =
            |number| profile.contexts[Stack::of(profile.stacks.get(number)).context as usize].event as usize;
        ByEvent {
            stacks: Grouped::new(count, (0..profile.stacks.len()).map(event_of_stack)),
            contexts: Grouped::new(count, events),
        }
    }
}

/// `Subset` says which of a profile's stacks or contexts a table has to look at.
pub(crate) enum Subset {
    /// There are so many. With few events, going through them all for each costs less than sorting them.
    All(u32),
    Listed(Vec<u32>),
}

impl Subset {
    /// Returns the stacks and the contexts that include those of `events`.
    pub fn of_events(
        profile: &Profile,
        sorted: &OnceLock<ByEvent>,
        events: &Range<usize>,
    ) -> (Subset, Subset) {
        const FEW_TABLES: usize = 4;
        if profile.totals.len() <= FEW_TABLES * events.len() {
            return (Subset::All(profile.stacks.len() as u32), Subset::All(profile.contexts.len() as u32));
        }
        let sorted = sorted.get_or_init(|| ByEvent::new(profile));
        (Subset::Listed(sorted.stacks.of(events)), Subset::Listed(sorted.contexts.of(events)))
    }

    /// Returns the numbers in ascending order.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        match self {
            Subset::All(count) => Either::Left(0..*count),
            Subset::Listed(numbers) => Either::Right(numbers.iter().copied()),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Subset::All(count) => *count as usize,
            Subset::Listed(numbers) => numbers.len(),
        }
    }

    #[inline]
    pub fn number(&self, position: usize) -> u32 {
        match self {
            Subset::All(_) => position as u32,
            Subset::Listed(numbers) => numbers[position],
        }
    }

    /// Returns where one of the numbers is among them.
    #[inline]
    pub fn position(&self, number: u32) -> usize {
        match self {
            Subset::All(_) => number as usize,
            Subset::Listed(numbers) => numbers.partition_point(|&other| other < number),
        }
    }

    /// Returns about how many frames these stacks have together.
    pub fn frames_met(&self, profile: &Profile) -> usize {
        let Subset::Listed(stacks) = self else { return profile.stacks.total_len() };
        stacks.iter().map(|&stack| profile.stacks.get(stack as usize).len()).sum()
    }

    /// Returns how many of the profile's frames these stacks are worth having a slot for, in a table by frame.
    pub fn frame_slots(&self, profile: &Profile) -> usize {
        const SLOTS_FOR_A_FRAME: usize = 16;
        profile.frames.len().min(SLOTS_FOR_A_FRAME * self.frames_met(profile))
    }
}

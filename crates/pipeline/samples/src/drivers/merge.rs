//! The merge by time, which every driver in time order goes through.
//!
//! The first pass has cut the records into runs that are each in time order. The run with the earliest record has
//! the turn, and keeps it until another's is earlier. So the heap is touched only when the turn passes. It holds
//! only the runs that have started, which are about as many as the recording has CPUs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use ferf_abi::Record;
use ferf_process::Moment;
use ferf_recording::Metadata;

use crate::run::{Run, event_and_time};

/// A `Turns` holds the sorted sources that wait for their turn, each as the key of its next item and its number.
#[derive(Default)]
pub(super) struct Turns<K: Ord>(BinaryHeap<Reverse<(K, usize)>>);

impl<K: Ord + Copy> Turns<K> {
    #[inline]
    pub fn wait(&mut self, source: (K, usize)) {
        self.0.push(Reverse(source));
    }

    /// Takes out the source whose turn it is. `last` is the one that has just had its turn, unless that has ended.
    #[inline]
    pub fn pass(&mut self, last: Option<(K, usize)>) -> Option<(K, usize)> {
        match (last, self.0.peek_mut()) {
            (Some(last), Some(mut first)) if first.0 < last => Some(std::mem::replace(&mut first.0, last)),
            (None, Some(first)) => Some(PeekMut::pop(first).0),
            (last, _) => last,
        }
    }

    #[inline]
    fn earliest(&self) -> Option<K> {
        self.0.peek().map(|&Reverse((key, _))| key)
    }
}

/// A `Merged` is a record whose turn has come.
pub(super) struct Merged<'a> {
    pub record: Record<'a>,
    /// It says how far it is from the start of its run.
    pub offset: usize,
    pub event: Option<usize>,
    /// It is the time that it states. That of `moment` differs if this is 0.
    pub time: u64,
    pub moment: Moment,
}

/// A `Receiver` takes what a [`Merger`] gives. A slot is a small number that stands for a run from its start to its
/// end.
pub(super) trait Receiver {
    /// Hears whose records come next.
    fn start_turn(&mut self, _slot: usize, _run: &Arc<Run>) {}

    /// A record that is not wanted is passed over without waiting for its turn.
    fn wants(&self, _record: &Record, _event: Option<usize>) -> bool {
        true
    }

    fn take(&mut self, merged: Merged);

    /// The merge pauses when this holds. It is asked only after a turn has made progress.
    fn is_full(&self) -> bool;

    /// Hears that the run whose turn it is has no more records.
    fn end_run(&mut self, slot: usize, run: &Run);
}

struct Cursor {
    run: Arc<Run>,
    index: usize,
}

#[derive(Default)]
pub(super) struct Merger {
    /// It holds the runs that have not started, with the earliest last.
    waiting: Vec<Run>,
    /// The runs that have started go by their slots in `cursors`.
    turns: Turns<Moment>,
    cursors: Vec<Option<Cursor>>,
    free_slots: Vec<usize>,
    /// It is true if each run waits for the end of the one that is stored before it.
    stored_order: bool,
}

impl Merger {
    pub fn new(stored_order: bool) -> Merger {
        Merger { stored_order, ..Merger::default() }
    }

    pub fn add(&mut self, runs: Vec<Run>) {
        if runs.is_empty() {
            return;
        }
        self.waiting.extend(runs);
        self.waiting.sort_unstable_by_key(|run| {
            Reverse((if self.stored_order { 0 } else { run.first.time }, run.first.position))
        });
    }

    /// Gives `receiver` the next records, until it is full or all that are left are later than the time `horizon`.
    #[inline]
    pub fn merge(&mut self, horizon: u64, metadata: &Metadata, receiver: &mut impl Receiver) {
        let (horizon, mut last) = (Moment { time: horizon, ..Moment::LAST }, None);
        while let Some((moment, slot)) = self.pass_turn(last) {
            let Some(cursor) = self.cursors[slot].as_mut().filter(|_| moment <= horizon) else {
                return self.turns.wait((moment, slot));
            };
            let unstarted =
                self.waiting.last().filter(|_| !self.stored_order).map_or(horizon, |run| run.first);
            let limit = self.turns.earliest().unwrap_or(horizon).min(unstarted).min(horizon);
            receiver.start_turn(slot, &cursor.run);
            last = cursor.take_turn(moment, limit, metadata, receiver).map(|next| (next, slot));
            if last.is_none() {
                receiver.end_run(slot, &cursor.run);
                self.cursors[slot] = None;
                self.free_slots.push(slot);
            }
            if receiver.is_full() {
                return last.into_iter().for_each(|last| self.turns.wait(last));
            }
        }
    }

    /// Does what [`Turns::pass`] does, and starts the runs that are due by then.
    #[inline]
    fn pass_turn(&mut self, last: Option<(Moment, usize)>) -> Option<(Moment, usize)> {
        let mut next = self.turns.pass(last);
        while let Some(run) = self
            .waiting
            .pop_if(|run| next.is_none_or(|(moment, _)| run.first <= moment && !self.stored_order))
        {
            let slot = self.free_slots.pop().unwrap_or(self.cursors.len());
            self.cursors.resize_with(self.cursors.len().max(slot + 1), || None);
            self.turns.wait((run.first, slot));
            self.cursors[slot] = Some(Cursor { index: run.range.start, run: Arc::new(run) });
            next = self.turns.pass(next);
        }
        next
    }
}

impl Cursor {
    /// Gives the next record, whose moment is `first`, and those after it that are before `limit`. Returns the moment of
    /// the next one, unless the run has ended.
    #[inline]
    fn take_turn(
        &mut self,
        first: Moment,
        limit: Moment,
        metadata: &Metadata,
        receiver: &mut impl Receiver,
    ) -> Option<Moment> {
        let (run, start) = (&*self.run, self.index);
        let (bytes, mut index) = (&run.buffer[..run.range.end], start);
        while let Some(record) = Record::first(&bytes[index..], metadata.endian) {
            let (event, time) = event_and_time(&record, metadata);
            if receiver.wants(&record, event) {
                // The first record is due by the moment that it was given, whatever it now seems to say.
                let moment = if index == start { first } else { run.moment(index, time, metadata) };
                if index > start && (moment >= limit || receiver.is_full()) {
                    self.index = index;
                    return Some(moment);
                }
                receiver.take(Merged { record, offset: index - run.range.start, event, time, moment });
            }
            ferf_abi::prefetch_beyond(record.bytes());
            index += record.size();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use ferf_abi::Kind;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Rings, Written, seeded};

    /// A `Log` takes the samples of some events, and is full after `room` of them.
    struct Log<'a> {
        metadata: &'a Metadata,
        events: usize,
        room: usize,
        taken: Vec<Written>,
        ended_bytes: usize,
    }

    impl Receiver for Log<'_> {
        fn wants(&self, record: &Record, event: Option<usize>) -> bool {
            record.kind == Kind::SAMPLE && event.is_some_and(|event| event < self.events)
        }

        fn take(&mut self, Merged { record, event, moment, .. }: Merged) {
            let event = event.unwrap();
            let number = self.metadata.events[event].layout.ip(&record).unwrap();
            self.taken.push(Written { time: moment.time, number, event });
            self.room -= 1;
        }

        fn is_full(&self) -> bool {
            self.room == 0
        }

        fn end_run(&mut self, _: usize, run: &Run) {
            self.ended_bytes += run.range.len();
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn pauses_and_horizons_change_nothing_of_the_order(
            rings in Rings::any(12),
            room in 1..20usize,
            stride in 1..9000usize,
            events in 1..=2usize,
        ) {
            let mut session = rings.session(false);
            let (mut runs, metadata) = (session.due_runs(), &session.recording.metadata);
            let bytes: usize = runs.iter().map(|run| run.range.len()).sum();
            let mut expected = rings.by_time();
            expected.retain(|sample| sample.event < events);

            let mut merger = Merger::default();
            let mut log = Log { metadata, events, room, taken: Vec::new(), ended_bytes: 0 };
            let last = rings.by_time().last().map_or(0, |sample| sample.time);
            for horizon in (0..last).step_by(500 + stride).chain([u64::MAX]) {
                // A run is added only just before it is needed, as when a pipe is read.
                merger.add(runs.extract_if(.., |run| run.first.time <= horizon).collect());
                loop {
                    log.room = room;
                    merger.merge(horizon, metadata, &mut log);
                    if !log.is_full() {
                        break;
                    }
                }
                prop_assert_eq!(&log.taken, &expected[..expected.partition_point(|sample| sample.time <= horizon)]);
            }
            prop_assert_eq!(log.ended_bytes, bytes, "each run ends once");
        }

        #[test]
        fn in_stored_order_no_run_overtakes_another(rings in Rings::any(12)) {
            let (mut session, mut merger) = (rings.session(false), Merger::new(true));
            merger.add(session.due_runs());
            let metadata = &session.recording.metadata;
            let mut log = Log { metadata, events: 2, room: usize::MAX, taken: Vec::new(), ended_bytes: 0 };
            merger.merge(u64::MAX, metadata, &mut log);
            prop_assert_eq!(log.taken, rings.stored());
        }
    }
}

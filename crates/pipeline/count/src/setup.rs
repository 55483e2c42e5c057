//! What was counted where, and the readings of one moment.

use std::time::Duration;

use ferf_abi::stat::Counts;
use ferf_capture::Cell;
use ferf_diagnostic::Diagnostic;
use ferf_events::EventSet;
use ferf_metrics::Plan;
use foldhash::HashMap;

use crate::count::without_skew;
use crate::{Coverage, Location};

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub set: EventSet,
    pub plan: Plan,
    /// For each event, this says why the machine cannot count it.
    pub refusals: Vec<Option<Diagnostic>>,
    pub cells: Vec<Cell>,
    /// It holds the CPUs that were watched, unless threads were followed to any.
    pub cpus: Vec<u32>,
    /// It holds the threads that were watched, in ascending order, with their names if those were asked for.
    pub threads: Vec<(i32, Vec<u8>)>,
    /// It is indexed by CPU, if that was asked for.
    pub locations: Vec<Location>,
    /// It is true if events were limited to user space for want of privilege.
    pub unprivileged: bool,
    /// It is true if threads kept appearing while events were being opened, so that some may have none.
    pub raced: bool,
    /// At the end, this says which CPUs came online and were not counted.
    pub missed: Option<Diagnostic>,
    /// It is set once the kernel has removed the counters from a task.
    pub coverage: Option<Coverage>,
}

/// A `Round` holds readings since the start.
#[derive(Clone, Debug, Default)]
pub struct Round {
    /// It is indexed by cell.
    pub counts: Vec<Counts>,
    pub elapsed: Duration,
}

impl Setup {
    /// Returns why some of what was asked for was not counted at all.
    pub fn gaps(&self) -> impl Iterator<Item = Diagnostic> {
        let raced = Diagnostic::new(
            "threads kept starting while the counters were being opened, and some may not be counted",
            "give the command to ferf to start",
        );
        let unwatched = self.coverage.as_ref().map(|coverage| coverage.unwatched.cause());
        self.raced.then_some(raced).into_iter().chain(self.missed.clone()).chain(unwatched)
    }

    /// Returns whether the kernel counts this cell for a task.
    pub(crate) fn follows_task(&self, cell: &Cell) -> bool {
        cell.thread.is_some() && self.set.events[cell.event].tool.is_none()
    }

    /// Returns for how long the tasks ran while their counters were on.
    pub(crate) fn counted_time(&self, round: &Round) -> Duration {
        let mut by_event = HashMap::<usize, u64>::default();
        for (cell, counts) in self.cells.iter().zip(&round.counts).filter(|(cell, _)| self.follows_task(cell))
        {
            let sum = by_event.entry(self.set.events[cell.event].number).or_default();
            *sum = sum.saturating_add(counts.enabled);
        }
        Duration::from_nanos(by_event.into_values().max().unwrap_or(0))
    }

    /// Returns for each event whether it can miss turns: it needs a counter, or is grouped with one that does.
    pub(crate) fn takes_turns(&self) -> Vec<bool> {
        let needs = |index: usize| self.set.events[index].shares_counters && self.refusals[index].is_none();
        (0..self.set.events.len()).map(|index| self.set.mates_of(index).any(needs)).collect()
    }

    /// Returns the round's readings with times that any reader can scale by. If a program is missing from them, each is
    /// enabled for a nanosecond more, which marks it and scales nothing.
    pub fn storable_counts(&self, round: &Round) -> Vec<Counts> {
        let turns = self.takes_turns();
        self.cells
            .iter()
            .zip(&round.counts)
            .map(|(cell, &counts)| {
                let counts = without_skew(counts, turns[cell.event]);
                let is_partial = self.coverage.is_some() && self.follows_task(cell) && counts.running > 0;
                Counts { enabled: counts.enabled.saturating_add(is_partial.into()), ..counts }
            })
            .collect()
    }

    /// Returns what was counted between two rounds.
    pub fn between(&self, earlier: &Round, later: &Round) -> Round {
        let difference = |(index, (cell, now)): (usize, (&Cell, &Counts))| {
            let before = earlier.counts.get(index).copied().unwrap_or_default();
            Counts {
                value: now.value.saturating_sub(if self.set.events[cell.event].snapshot {
                    0
                } else {
                    before.value
                }),
                enabled: now.enabled.saturating_sub(before.enabled),
                running: now.running.saturating_sub(before.running),
            }
        };
        let counts = self.cells.iter().zip(&later.counts).enumerate().map(difference).collect();
        Round { counts, elapsed: later.elapsed.saturating_sub(earlier.elapsed) }
    }

    pub fn thread_position(&self, tid: i32) -> Option<usize> {
        self.threads.binary_search_by_key(&tid, |(tid, _)| *tid).ok()
    }
}

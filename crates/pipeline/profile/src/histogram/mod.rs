//! Stacks grouped into rows, and the rows in order.

mod columns;
mod derived;
mod details;
mod keys;
mod nesting;
mod order;
mod trees;
mod visit;

use std::ops::Range;

use derived::Derived;
use details::DetailValues;
use ferf_abi::prefetch;
use foldhash::HashMap;
use keys::{Cell, RowKey};

use crate::by_event::Subset;
use crate::call_tree::Member;
use crate::columns::Part;
use crate::interner::Interner;
use crate::profile::{Command, Context};
use crate::{Code, FrameId, Key, Labels, Measure, Query, ResolvedFrame, Weight, payloads};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Row(u32);

/// A `Histogram` holds the rows of one event, or of a group side by side.
pub struct Histogram<'a> {
    pub labels: &'a Labels<'a>,
    pub query: &'a Query,
    pub events: Range<usize>,
    /// It holds what shares are of, for each of `events`.
    pub totals: Vec<Weight>,
    /// The rows are in the query's order.
    pub rows: Vec<Row>,
    keys: Vec<RowKey>,
    /// There is a cell for each row and event.
    cells: Vec<Cell>,
    /// It holds the sums of the measures that the cells lack.
    derived: Vec<Derived>,
    /// It holds what shares of latency are of, for each of `events`.
    latency_totals: Vec<u64>,
    /// It holds the profile's stacks and contexts that can be of `events`.
    stacks: Subset,
    profile_contexts: Subset,
    /// It is about how many frames those stacks have together.
    frames_met: usize,
    /// It holds the contexts of `events`, which they count from the first, and the number that each of
    /// `profile_contexts` has here.
    contexts: Vec<Context>,
    context_numbers: Vec<u32>,
    /// It says for each of `events` what the cells of its payloads are for.
    payload_keys: Vec<Vec<Key>>,
    details: DetailValues<'a>,
    row_frames: RowFrames<'a>,
    /// It holds the stacks of the rows that will show a call tree, from each part of the stacks.
    members: Vec<HashMap<u32, Vec<Member>>>,
    /// It is empty unless rows are nested and have children.
    levels: Vec<nesting::Level>,
}

impl<'a> Histogram<'a> {
    pub fn new(labels: &'a Labels<'a>, query: &'a Query, events: Range<usize>) -> Histogram<'a> {
        let profile = labels.profile;
        let (mut contexts, mut details) = (Interner::default(), DetailValues::new(query));
        let payload_keys: Vec<_> = events.clone().map(|event| payloads::keys(query, event)).collect();
        let alike: Vec<u32> = (payload_keys.iter())
            .map(|keys| payload_keys.iter().take_while(|&other| other != keys).count() as u32)
            .collect();
        let (stacks, profile_contexts) = Subset::of_events(profile, &labels.by_event, &events);
        let context_numbers = (profile_contexts.numbers())
            .map(|number| {
                let context = &profile.contexts[number as usize];
                if !events.contains(&(context.event as usize)) {
                    return NONE;
                }
                // As in perf, a thread's first name also counts for its samples before that.
                let Command { name, tid } = context.command;
                let later = name.is_none() && query.shows(Part::Command);
                let later = later.then(|| labels.resolver.processes.name_in_hindsight(tid)).flatten();
                let command = later.map_or(context.command, |name| Command { name: Some(name), tid: 0 });
                // A group's events share rows, unless their payloads have different fields.
                let event = alike[context.event as usize - events.start];
                contexts.intern(Context {
                    event,
                    command,
                    details: details.number(labels, context.details),
                    ..*context
                })
            })
            .collect();
        let mut histogram = Histogram {
            labels,
            query,
            totals: events
                .clone()
                .map(|event| profile.totals.get(event).copied().unwrap_or_default())
                .collect(),
            latency_totals: events
                .clone()
                .map(|event| profile.latency_totals.get(event).map_or(0, |total| total.period))
                .collect(),
            derived: Vec::new(),
            events,
            rows: Vec::new(),
            keys: Vec::new(),
            frames_met: stacks.frames_met(profile),
            stacks,
            profile_contexts,
            cells: Vec::new(),
            contexts: contexts.values,
            context_numbers,
            payload_keys,
            details,
            row_frames: RowFrames::new(labels, query),
            members: Vec::new(),
            levels: Vec::new(),
        };
        (histogram.keys, histogram.cells) = histogram.count_rows();
        histogram.derived = histogram.derive();
        if query.nested && query.children {
            histogram.levels = histogram.count_levels();
        }
        let rows = histogram.sorted_rows();
        if query.relative {
            histogram.take_shares_of(&rows);
        }
        Histogram { rows, ..histogram }
    }

    /// Makes the samples that fell in `rows` the totals.
    pub fn take_shares_of(&mut self, rows: &[Row]) {
        let width = self.events.len();
        let total =
            |event: usize| rows.iter().map(|row| self.cells[row.0 as usize * width + event].own).sum();
        self.totals = (0..width).map(total).collect();
        self.latency_totals = (0..width).map(|event| self.sum(rows, event, Measure::Latency)).collect();
    }

    fn key(&self, row: Row) -> &RowKey {
        &self.keys[row.0 as usize]
    }

    /// Returns the function that a row stands for, if rows are by symbol.
    pub fn frame(&self, row: Row) -> Option<FrameId> {
        Some(self.key(row).frame).filter(|&frame| frame != NONE)
    }

    /// Returns whether any row stands for code without a symbol.
    pub fn has_unresolved(&self) -> bool {
        let unresolved = |key: &RowKey| {
            self.labels.profile.frames.get(key.frame as usize).is_some_and(ResolvedFrame::is_address)
        };
        self.keys.iter().any(unresolved)
    }

    /// Hears of rows that are about to be shown. In their order, each is far from the last in memory.
    pub fn prefetch(&self, rows: &[Row]) {
        for &row in rows {
            prefetch(self.key(row));
            prefetch(&self.cells[row.0 as usize * self.events.len()]);
        }
        for frame in rows.iter().filter_map(|&row| self.frame(row)) {
            prefetch(&self.labels.profile.frames[frame as usize]);
            prefetch(&self.labels.frames[frame as usize]);
        }
    }

    pub fn sum(&self, rows: &[Row], event: usize, measure: Measure) -> u64 {
        let of_group = (measure == Measure::Children).then(|| self.children_of_group(rows, event)).flatten();
        of_group.unwrap_or_else(|| {
            rows.iter().fold(0, |sum, &row| sum.saturating_add(self.amount(row, event, measure)))
        })
    }

    /// `event` counts from the first of `self.events`. A share's amount is its period.
    #[inline]
    pub fn amount(&self, row: Row, event: usize, measure: Measure) -> u64 {
        let cell = &self.cells[row.0 as usize * self.events.len() + event];
        match measure {
            Measure::Overhead | Measure::Period => cell.own.period,
            Measure::Children => cell.children,
            Measure::Samples => cell.own.samples,
            _ => self.derived_amount(row, event, measure, 0),
        }
    }

    pub fn percent(&self, event: usize, period: u64) -> f64 {
        match self.totals[event].period {
            0 => 0.0,
            total => 100.0 * period as f64 / total as f64,
        }
    }

    /// Returns the percentage that `rows` have by a measure that is a share.
    pub fn share_by(&self, rows: &[Row], event: usize, measure: Measure) -> f64 {
        match self.sum(rows, event, measure) {
            0 => 0.0,
            latency if measure.is_latency() => 100.0 * latency as f64 / self.latency_totals[event] as f64,
            period => self.percent(event, period),
        }
    }

    /// Returns the share that a limit is compared with: the first event's, with the children if there are any.
    pub fn share(&self, rows: &[Row]) -> f64 {
        self.percent(0, self.sum(rows, 0, Measure::Children))
    }

    /// Returns each row with the sum of the squares of its own samples' periods, in the order that is fastest to read.
    pub fn squares(&self) -> Vec<(Row, f64)> {
        let mut sums: Vec<_> = (0..self.rows.len() as u32).map(|row| (Row(row), 0.0)).collect();
        if let Some(squares) = &self.labels.profile.squares {
            self.visit_rows(self.rows.iter().copied(), |visit| {
                sums[visit.row as usize].1 +=
                    if visit.is_own { squares.stacks[visit.member.stack as usize] } else { 0.0 }
            });
        }
        sums
    }

    /// Returns, for each group of rows, the sum of the periods and of their squares of the samples that have any of
    /// its rows in their stack. `groups` has a number for each row, in the order of [`Self::squares`].
    pub fn children_by(&self, groups: &[usize]) -> Vec<(u64, f64)> {
        let (profile, count) = (self.labels.profile, groups.iter().max().map_or(0, |last| last + 1));
        let (mut sums, mut last_stacks) = (vec![(0u64, 0.0); count], vec![NONE; count]);
        self.visit_rows(self.rows.iter().copied(), |visit| {
            let (group, stack) = (groups[visit.row as usize], visit.member.stack);
            if std::mem::replace(&mut last_stacks[group], stack) != stack {
                sums[group].0 = sums[group].0.saturating_add(profile.weights[stack as usize].period);
                sums[group].1 +=
                    profile.squares.as_ref().map_or(0.0, |squares| squares.stacks[stack as usize]);
            }
        });
        sums
    }
}

/// `RowFrames` says which frame stands for each frame in a row.
enum RowFrames<'a> {
    /// The rows are not by symbol.
    None,
    Functions,
    /// With no object to tell them apart, equal addresses are one row.
    Merged(&'a [FrameId]),
}

impl<'a> RowFrames<'a> {
    fn new(labels: &'a Labels, query: &Query) -> RowFrames<'a> {
        let merge = || {
            let mut first = HashMap::default();
            let merged = |(number, frame): (FrameId, &ResolvedFrame)| match frame.code {
                Code::Address(address) => *first.entry((address, frame.mode)).or_insert(number),
                _ => labels.frames[number as usize].function,
            };
            (0..).zip(&labels.profile.frames).map(merged).collect()
        };
        match (query.has(Key::Symbol), query.has(Key::Object)) {
            (false, _) => RowFrames::None,
            (true, true) => RowFrames::Functions,
            (true, false) => RowFrames::Merged(labels.merged_frames.get_or_init(merge)),
        }
    }

    #[inline]
    fn get(&self, frame: FrameId, function: FrameId) -> FrameId {
        match self {
            RowFrames::None => NONE,
            RowFrames::Functions => function,
            RowFrames::Merged(frames) => frames[frame as usize],
        }
    }
}

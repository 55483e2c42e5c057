//! What a report is asked to show.

use std::ops::Range;

use ferf_samples::{Filter, Walk};
use ferf_tracepoints::Field;
use regex_lite::Regex;

use crate::columns::{Part, Resolution, Source};
use crate::{Column, FrameId, Key, Measure};

/// A `FieldKey` is a field of one tracepoint, or those of one name in several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldKey {
    /// It is the field as the first event has it.
    pub field: Field,
    /// It holds each event that has it, with its index among that event's fields.
    pub places: Vec<(usize, usize)>,
    /// It is true if it shows the field's own value, and not what the print format makes of it.
    pub raw: bool,
}

impl FieldKey {
    pub(crate) fn index_in(&self, event: usize) -> Option<usize> {
        self.places.iter().find(|(known, _)| *known == event).map(|&(_, index)| index)
    }
}

/// An `Order` says which end of a stack a call tree starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Caller,
    Callee,
}

impl Order {
    pub fn reversed(self) -> Order {
        if self == Order::Caller { Order::Callee } else { Order::Caller }
    }

    /// Returns the frame `depth` steps from the end that a tree starts at.
    #[inline]
    pub(crate) fn frame(self, chain: &[FrameId], depth: usize) -> FrameId {
        chain[if self == Order::Callee { depth } else { chain.len() - 1 - depth }]
    }
}

/// A `Mode` says what counts for a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// A sample counts by its period.
    Samples,
    /// Each of a sample's last branches counts as one. The keys of code are of its target.
    Branches,
    /// A sample counts by its weight.
    Memory,
}

#[derive(Clone, Debug)]
pub struct Query {
    pub mode: Mode,
    /// It says what rows are sorted by, first to last. Its keys are what they are grouped by.
    pub sort: Vec<Column>,
    pub filter: Filter,
    /// If it is set, each sample goes to the rows of its callers too.
    pub children: bool,
    /// Rows will be shown in groups, by one sort key after the other.
    pub nested: bool,
    /// It is true if call trees will be asked for.
    pub call_trees: bool,
    pub order: Order,
    pub walk: Walk,
    /// It is true if a call tree tells the lines of a function apart.
    pub tree_lines: bool,
    /// It is true if a call tree also tells the instructions of a line apart.
    pub tree_addresses: bool,
    /// It says which function of a stack is its [`Key::Parent`]: the first in `order` that matches.
    pub parent: Regex,
    /// It leaves out samples without a parent.
    pub only_with_parent: bool,
    /// It leaves out samples and frames without a symbol.
    pub only_resolved: bool,
    /// Shares are of the samples that pass the filter, and not of all.
    pub relative: bool,
    /// It is the width of a [`Key::Time`] slice.
    pub quantum_ns: u64,
    pub fields: Vec<FieldKey>,
    /// It is true if [`Key::Trace`] is `name=value` pairs, whatever the print format says.
    pub raw_trace: bool,
    /// A stack ends, on the inside, at the outermost function that matches this.
    pub ignored_callees: Option<Regex>,
    /// If it is set, a sample without a call chain takes the latest one of its thread.
    pub borrows_chains: bool,
    /// Rows are sorted by this event of a group first.
    pub leading_event: usize,
    /// If it is set, code without a symbol goes by its function wherever an unwind table gives that.
    pub groups_unnamed: bool,
}

impl Query {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.sort.iter().filter_map(|column| column.key())
    }

    pub fn has(&self, key: Key) -> bool {
        self.sort.contains(&Column::Key(key))
    }

    /// Returns whether any of these events has a value for the key.
    pub fn applies(&self, key: Key, events: Range<usize>) -> bool {
        let Key::Field(number) = key else { return true };
        self.fields[number as usize].places.iter().any(|(event, _)| events.contains(event))
    }

    /// Returns the query for one recording of a fleet, which has these numbers for that recording's events.
    pub fn of_member(&self, events: &[usize]) -> Query {
        let own = |key: &FieldKey| {
            let places =
                events.iter().enumerate().filter_map(|(own, &event)| Some((own, key.index_in(event)?)));
            FieldKey { places: places.collect(), ..key.clone() }
        };
        Query { fields: self.fields.iter().map(own).collect(), ..self.clone() }
    }

    pub fn needs_symbols(&self) -> bool {
        self.keys().any(|key| key.descriptor().resolution != Resolution::Objects)
            || self.call_trees
            || self.only_resolved
            || self.ignored_callees.is_some()
            || self.filter.restricts_symbols()
    }

    pub fn has_lines(&self) -> bool {
        self.resolves(Resolution::Lines)
    }

    pub(crate) fn resolves(&self, resolution: Resolution) -> bool {
        self.keys().any(|key| key.descriptor().resolution == resolution)
    }

    /// Tells whether any key shows this part of a context.
    pub(crate) fn shows(&self, part: Part) -> bool {
        self.keys().any(|key| matches!(key.descriptor().source, Source::Context(shown, _) if shown == part))
    }

    pub(crate) fn sample_keys(&self) -> impl Iterator<Item = Key> {
        self.keys().filter(|key| matches!(key.descriptor().source, Source::Sample(..)))
    }

    pub fn measures(&self) -> impl Iterator<Item = Measure> {
        self.sort
            .iter()
            .filter_map(|column| if let Column::Measure(measure) = column { Some(*measure) } else { None })
    }

    /// Returns the keys that a profile has cells for: those of [`Self::sample_keys`], and then those of the measures.
    pub(crate) fn collected_keys(&self) -> impl Iterator<Item = Key> {
        self.sample_keys().chain(self.measures().filter_map(Measure::key))
    }

    pub(crate) fn payload_keys(&self) -> impl Iterator<Item = Key> {
        self.keys().filter(|key| matches!(key.descriptor().source, Source::Payload))
    }

    pub(crate) fn frame_keys(&self) -> impl Iterator<Item = Key> {
        self.keys().filter(|key| matches!(key.descriptor().source, Source::Frame(_)))
    }

    /// Returns the name of the tracepoint's field that a key stands for, if it stands for one.
    pub fn field_name(&self, key: Key) -> Option<&str> {
        let Key::Field(number) = key else { return None };
        Some(&self.fields[number as usize].field.name)
    }

    pub(crate) fn needs_stacks(&self) -> bool {
        self.children || self.call_trees || self.has(Key::Parent) || self.ignored_callees.is_some()
    }

    /// Returns whether a sample's event, thread, address and period decide its row and its weight.
    pub(crate) fn needs_only_hits(&self) -> bool {
        let is_of_hit = |key: Key| match key.descriptor().source {
            Source::Context(part, _) => {
                matches!(part, Part::Command | Part::Thread | Part::Process | Part::Host)
            }
            source => matches!(source, Source::Object | Source::Function),
        };
        let is_plain =
            self.mode == Mode::Samples && !self.needs_stacks() && !self.walk.history && !self.only_resolved;
        is_plain
            && !self.filter.looks_at_each_sample()
            && self.collected_keys().next().is_none()
            && self.keys().all(is_of_hit)
    }
}

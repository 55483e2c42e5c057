//! What a report is asked to show.

use ferf_samples::Filter;
use regex_lite::Regex;

/// Something that tells rows apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Command,
    /// perf's `pid`, which is the thread.
    Pid,
    Tid,
    /// The process.
    Tgid,
    Object,
    Symbol,
    Parent,
    Cpu,
    Time,
}

/// Something that is summed in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The row's own share of the period.
    Overhead,
    /// The share of the samples that have the row anywhere in their stack.
    Children,
    Samples,
    Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Key(Key),
    Measure(Measure),
}

/// Which end of a stack a call tree starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Caller,
    Callee,
}

#[derive(Clone, Debug)]
pub struct Query {
    /// What rows are sorted by, first to last. Its keys are what they are grouped by.
    pub sort: Vec<Column>,
    pub filter: Filter,
    /// Give each sample to the rows of its callers too.
    pub children: bool,
    /// Whether call trees will be asked for.
    pub call_trees: bool,
    pub order: Order,
    pub max_stack: usize,
    /// Which function of a stack is its [`Key::Parent`]: the first in `order` that matches.
    pub parent: Regex,
    /// Leave out samples without a parent.
    pub only_with_parent: bool,
    /// Leave out samples and frames without a symbol.
    pub only_resolved: bool,
    /// Shares are of the samples that pass the filter, and not of all.
    pub relative: bool,
    /// The width of a [`Key::Time`] slice.
    pub quantum_ns: u64,
}

impl Query {
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.sort.iter().filter_map(|column| if let Column::Key(key) = column { Some(*key) } else { None })
    }

    pub fn has(&self, key: Key) -> bool {
        self.sort.contains(&Column::Key(key))
    }

    pub fn needs_symbols(&self) -> bool {
        self.has(Key::Symbol)
            || self.has(Key::Parent)
            || self.call_trees
            || self.only_resolved
            || !self.filter.symbols.is_empty()
    }

    pub(crate) fn needs_stacks(&self) -> bool {
        self.children || self.call_trees || self.has(Key::Parent)
    }
}

//! The entries of the table that are not folded away, in order.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use ferf_profile::{Branch, FrameId, Histogram, Key, Measure, Row, Weight};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::report::text::{CallGraph, Columns, Shape, frame_name, note};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fold {
    #[default]
    Closed,
    Open,
    /// The entry is open, and so is all below it that has not been closed since.
    Deep,
}

/// `Folds` says which entries are open, by their ids.
#[derive(Default)]
pub(super) struct Folds {
    /// This fold is for the rows at the top level.
    pub usual: Fold,
    pub chosen: HashMap<u64, Fold>,
}

pub(super) enum Item {
    /// It is a row, or those that share a value in a hierarchy, which is then the only key shown.
    Rows { rows: Range<usize>, only: Option<Key> },
    /// A frame comes with the weights of its branch and of the parent's branches, if it is where the branch starts, and
    /// what a branch history says of it.
    Frame { frame: FrameId, weights: Option<[Weight; 2]>, note: Box<str> },
}

pub(super) struct Entry {
    pub item: Item,
    pub depth: usize,
    /// If anything is below the entry, this holds a hash of the names that lead to it, and whether it is open.
    pub fold: Option<(u64, bool)>,
}

/// Returns the id of what is named `name` under `parent`.
pub(super) fn id_of(parent: u64, name: impl Hash) -> u64 {
    FixedState::default().hash_one((parent, name))
}

#[derive(Default)]
pub(super) struct Outline {
    pub entries: Vec<Entry>,
    /// It holds what [`Item::Rows`] points into.
    pub rows: Vec<Row>,
    /// It holds the top branches of each row that has been opened.
    trees: HashMap<Row, Vec<Branch>>,
}

struct Walk<'a> {
    histogram: &'a Histogram<'a>,
    graph: Option<CallGraph>,
    limit: f64,
    folds: &'a Folds,
    entries: &'a mut Vec<Entry>,
}

impl Outline {
    pub fn list(&mut self, columns: &Columns, rows: &[Row], folds: &Folds) {
        let (histogram, style, mut entries) = (columns.histogram, columns.style, Vec::new());
        let keys: Vec<Key> = columns.all.iter().filter_map(|(column, _)| column.key()).collect();
        let mut walk =
            Walk { histogram, graph: style.call_graph, limit: style.limit, folds, entries: &mut entries };
        self.rows.clear();
        if style.hierarchy && !keys.is_empty() {
            self.level(&mut walk, rows, &keys, (0, folds.usual), 0);
        } else {
            for &row in rows.iter().filter(|&&row| histogram.share(&[row]) >= style.limit) {
                let name = || keys.iter().fold(0, |id, &key| id_of(id, histogram.value(row, key)));
                let id = histogram.has_call_tree(row).then(name);
                if let Some(below) = self.add(&mut walk, &[row], None, id, folds.usual, 0) {
                    self.tree(&mut walk, row, below, 1);
                }
            }
        }
        self.entries = entries;
    }

    fn level(&mut self, walk: &mut Walk, rows: &[Row], keys: &[Key], above: (u64, Fold), depth: usize) {
        let (histogram, limit) = (walk.histogram, walk.limit);
        let Some((&key, deeper)) = keys.split_first() else {
            return rows.iter().for_each(|&row| self.tree(walk, row, above, depth));
        };
        for group in histogram.group_by(rows, key).iter().filter(|group| histogram.share(group) >= limit) {
            let opens = !deeper.is_empty() || histogram.has_call_tree(group[0]);
            let id = opens.then(|| id_of(above.0, histogram.value(group[0], key)));
            if let Some(below) = self.add(walk, group, Some(key), id, above.1, depth) {
                self.level(walk, group, deeper, below, depth + 1);
            }
        }
    }

    fn add(
        &mut self,
        walk: &mut Walk,
        rows: &[Row],
        only: Option<Key>,
        id: Option<u64>,
        usual: Fold,
        depth: usize,
    ) -> Option<(u64, Fold)> {
        self.rows.extend_from_slice(rows);
        walk.add(Item::Rows { rows: self.rows.len() - rows.len()..self.rows.len(), only }, id, usual, depth)
    }

    fn tree(&mut self, walk: &mut Walk, row: Row, (id, usual): (u64, Fold), depth: usize) {
        let (histogram, Some(graph)) = (walk.histogram, walk.graph) else { return };
        let branches = self.trees.entry(row).or_insert_with(|| {
            let Some(tree) = histogram.call_tree(row, graph.pruning()) else { return Vec::new() };
            if !matches!(graph.shape, Shape::Flat | Shape::Folded) {
                return tree.root.branches;
            }
            let stacks = tree.stacks(graph.pruning().least(histogram.totals[0].period, 0));
            stacks.into_iter().map(|(frames, own)| Branch { frames, own, ..Branch::default() }).collect()
        });
        let whole = Weight { period: histogram.amount(row, 0, Measure::Children), samples: 0 };
        // A lone trunk would be a line that says nothing until it is opened.
        let usual = if branches.len() == 1 && usual == Fold::Closed { Fold::Open } else { usual };
        walk.branches(branches, whole, (id, usual), depth);
    }
}

impl Walk<'_> {
    /// If the entry is open, returns its id and how those below it are unless the user has chosen.
    fn add(&mut self, item: Item, id: Option<u64>, usual: Fold, depth: usize) -> Option<(u64, Fold)> {
        let state = id.map(|id| (id, self.folds.chosen.get(&id).copied().unwrap_or(usual)));
        self.entries.push(Entry { item, depth, fold: state.map(|(id, fold)| (id, fold != Fold::Closed)) });
        match state? {
            (_, Fold::Closed) => None,
            (id, Fold::Open) => Some((id, Fold::Closed)),
            deep => Some(deep),
        }
    }

    fn branches(&mut self, branches: &[Branch], parent: Weight, above: (u64, Fold), depth: usize) {
        let Some(graph) = self.graph else { return };
        for branch in branches.iter().take(graph.max) {
            // Whole stacks can start alike. A tree's branches cannot, but grow shorter as samples come.
            let telling =
                if graph.shape == Shape::Graph || graph.shape == Shape::Fractal { 1 } else { usize::MAX };
            let name = |id, &frame| id_of(id, frame_name(&mut Vec::new(), self.histogram, frame));
            let opens = branch.frames.len() > 1 || !branch.branches.is_empty();
            let id = opens.then(|| branch.frames.iter().take(telling).fold(above.0, name));
            let item = |place: usize, weights| Item::Frame {
                frame: branch.frames[place],
                weights,
                note: branch.branch_stats.get(place).map(note).unwrap_or_default().into(),
            };
            let first = item(0, Some([branch.total(), parent]));
            if let Some(below) = self.add(first, id, above.1, depth) {
                for place in 1..branch.frames.len() {
                    self.add(item(place, None), None, Fold::Closed, depth + 1);
                }
                self.branches(&branch.branches, branch.below, below, depth + 1);
            }
        }
    }
}

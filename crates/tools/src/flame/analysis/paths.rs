//! From lists of numbers, one list for each stack, to the trees in which those share their callers.

use ferf_profile::interner::Lists;
use ferf_profile::{Folding, FrameId};
use rayon::prelude::*;

use super::{Cell, Node, Tree};

#[derive(Default)]
pub(super) struct Paths {
    /// It holds stacks, from the command inwards.
    whole: Lists,
    /// If a folded tree is wanted, this has for each path what is left of it there, or nothing if it stays whole.
    folded: Option<Lists>,
}

impl Paths {
    pub fn new(folds: bool) -> Paths {
        Paths { whole: Lists::default(), folded: folds.then(Lists::default) }
    }

    pub fn folds(&self) -> bool {
        self.folded.is_some()
    }

    /// Adds a chain between `root` and `tip`, with each frame as its entry of `numbers`, and returns the path's number.
    pub fn push(
        &mut self,
        root: u32,
        chain: &[FrameId],
        tip: Option<u32>,
        numbers: &[u32],
        folding: Option<&Folding>,
    ) -> u32 {
        let number = |&frame: &FrameId| numbers[frame as usize];
        self.whole.push(std::iter::once(root).chain(chain.iter().rev().map(number)).chain(tip));
        if let Some(folded) = &mut self.folded {
            let shortened = folding.filter(|folding| folding.shortens(chain)).map(|folding| {
                let kept = chain.iter().rev().filter(move |&&frame| folding.keeps(frame));
                std::iter::once(root).chain(kept.map(number)).chain(tip)
            });
            folded.push(shortened.into_iter().flatten());
        }
        self.whole.len() as u32 - 1
    }

    /// Returns the whole tree, and the folded one if that differs. The nodes of `cells` are numbers of paths.
    pub fn into_trees(self, ranks: &[u32], cells: Vec<Cell>) -> (Tree, Option<Tree>) {
        let folded = self.folded.and_then(|shortened| completed(&shortened, &self.whole));
        let folded = folded.map(|paths| tree(paths, ranks, cells.clone()));
        (tree(self.whole, ranks, cells), folded)
    }
}

/// Returns the shortened paths, with the whole one in place of each that is empty. It is `None` if all are.
fn completed(shortened: &Lists, whole: &Lists) -> Option<Lists> {
    (0..whole.len()).find(|&number| !shortened.get(number).is_empty())?;
    let mut paths = Lists::default();
    for number in 0..whole.len() {
        let path = Some(shortened.get(number)).filter(|path| !path.is_empty());
        paths.push(path.unwrap_or(whole.get(number)).iter().copied());
    }
    Some(paths)
}

/// The nodes of `cells` are numbers of `paths`.
fn tree(mut paths: Lists, ranks: &[u32], mut cells: Vec<Cell>) -> Tree {
    paths.renumber(ranks);
    let (nodes, ends) = nodes(&paths);
    cells.par_iter_mut().for_each(|cell| cell.node = ends[cell.node as usize]);
    let key = |cell: &Cell| (u64::from(cell.node) << 32 | u64::from(cell.track), cell.slice);
    cells.par_sort_unstable_by_key(key);
    cells.dedup_by(|next, kept| (key(next) == key(kept)).then(|| kept.weight += next.weight).is_some());
    Tree { nodes, cells }
}

/// Returns the values in order, and the place there of each.
pub(super) fn sorted<T: Ord>(values: Vec<T>) -> (Vec<T>, Vec<u32>) {
    let mut numbered: Vec<(T, usize)> = values.into_iter().zip(0..).collect();
    numbered.sort_unstable();
    let mut ranks = vec![0; numbered.len()];
    numbered.iter().zip(0..).for_each(|((_, number), rank)| ranks[*number] = rank);
    (numbered.into_iter().map(|(value, _)| value).collect(), ranks)
}

/// Returns the nodes, and the one at which each path ends. In order, a path shares the most with the one before it.
fn nodes(paths: &Lists) -> (Vec<Node>, Vec<u32>) {
    let mut order: Vec<(&[u32], usize)> =
        (0..paths.len()).map(|number| (paths.get(number), number)).collect();
    order.par_sort_unstable_by_key(|&(path, _)| path);
    let (mut nodes, mut ends, mut before) = (Vec::new(), vec![0; paths.len()], &[][..]);
    for (path, number) in order {
        let shared = path.iter().zip(before).take_while(|(a, b)| a == b).count();
        nodes.extend((shared..path.len()).map(|depth| Node { function: path[depth], depth: depth as u32 }));
        (ends[number], before) = (nodes.len() as u32 - 1, path);
    }
    (nodes, ends)
}

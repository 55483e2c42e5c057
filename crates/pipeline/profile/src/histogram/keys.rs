//! Numbering a histogram's rows, and summing their cells.
//!
//! Each task counts a part of the stacks. Frames are numbered as they were first met, so most that a part has are in
//! one window of numbers. The task owns the rows of those frames and finds them by index. Rows that are another's go
//! into a table of their own, and are handed over at the end.

use std::ops::{AddAssign, Range};

use foldhash::HashMap;
use rayon::prelude::*;

use super::{Histogram, NONE};
use crate::profile::Stack;
use crate::union::concatenated;
use crate::{FrameId, Weight};

/// A `RowKey` tells a row from the others. Parts that the query does not sort by are `NONE`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RowKey {
    /// It indexes `Histogram::contexts`.
    pub context: u32,
    pub object: u32,
    pub frame: FrameId,
    pub parent: FrameId,
    /// This is the first frame with the same values for the keys whose source is the frame.
    pub alike: FrameId,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub own: Weight,
    /// It is the period of the samples that have the row in their stack.
    pub children: u64,
}

impl AddAssign for Cell {
    #[inline]
    fn add_assign(&mut self, other: Cell) {
        self.own += other.own;
        self.children = self.children.saturating_add(other.children);
    }
}

struct Rows {
    keys: Vec<RowKey>,
    /// Each row has `width` cells.
    cells: Vec<Cell>,
    width: usize,
    /// This is the last stack that each row was counted for, so that a recursive function counts once.
    last_stacks: Vec<u32>,
    /// It holds the first row of each frame from `first_frame` on. Few have a second one, so few rows are hashed.
    by_frame: Vec<u32>,
    first_frame: FrameId,
    others: HashMap<RowKey, u32>,
}

impl Rows {
    fn new(window: Range<FrameId>, width: usize) -> Rows {
        let (keys, cells, last_stacks, others) = Default::default();
        Rows {
            keys,
            cells,
            width,
            last_stacks,
            by_frame: vec![NONE; window.len()],
            first_frame: window.start,
            others,
        }
    }

    #[inline]
    fn intern(&mut self, key: RowKey) -> u32 {
        let row = match self.by_frame.get_mut(key.frame.wrapping_sub(self.first_frame) as usize) {
            Some(row) if *row == NONE || self.keys[*row as usize] == key => row,
            _ => self.others.entry(key).or_insert(NONE),
        };
        if *row == NONE {
            *row = self.keys.len() as u32;
            self.keys.push(key);
            self.cells.extend((0..self.width).map(|_| Cell::default()));
            self.last_stacks.push(NONE);
        }
        *row
    }

    fn add_row(&mut self, other: &Rows, row: usize) {
        let start = self.intern(other.keys[row]) as usize * self.width;
        let cells = self.cells[start..].iter_mut().zip(&other.cells[row * self.width..][..self.width]);
        cells.for_each(|(sum, &cell)| *sum += cell);
    }
}

/// A task's window goes from its own entry here to the next.
struct Windows(Vec<FrameId>);

impl Windows {
    #[inline]
    fn owner(&self, key: &RowKey) -> usize {
        let tasks = self.0.len() - 1;
        match key.frame {
            NONE => (key.context ^ key.alike) as usize % tasks,
            frame => self.0[1..tasks].partition_point(|&start| start <= frame),
        }
    }
}

/// It marks the number of a row that another task owns.
const FOREIGN: u32 = 1 << 31;

impl Histogram<'_> {
    /// Any windows give the right sums. These start after the newest frame of the stacks just before each part.
    fn windows(&self, parts: &[Range<usize>]) -> Windows {
        let (profile, slots) = (self.labels.profile, self.stacks.frame_slots(self.labels.profile) as FrameId);
        let mut starts = Vec::from_iter(parts.iter().map(|part| {
            let before =
                (part.start.saturating_sub(256)..part.start).map(|position| self.stacks.number(position));
            let stacks = before.map(|number| Stack::of(profile.stacks.get(number as usize)));
            let frames = stacks.flat_map(|stack| stack.chain.iter().copied().chain([stack.leaf]));
            frames.max().map_or(0, |newest| newest + 1).min(slots)
        }));
        starts.sort_unstable();
        starts.push(slots);
        Windows(starts)
    }

    /// Returns each row's key, and a cell for each row and event.
    pub(super) fn count_rows(&self) -> (Vec<RowKey>, Vec<Cell>) {
        let (parts, width, weights) = (self.parts(), self.events.len(), &self.labels.profile.weights);
        let windows = self.windows(&parts);
        let count = |(task, part): (usize, &Range<usize>)| {
            let mut tables = [Rows::new(windows.0[task]..windows.0[task + 1], width), Rows::new(0..0, width)];
            let number = |[own, foreign]: &mut [Rows; 2], key: RowKey| {
                Some(if windows.owner(&key) == task {
                    own.intern(key)
                } else {
                    FOREIGN + foreign.intern(key)
                })
            };
            self.visit(part.clone(), &mut tables, number, |tables, visit| {
                let (rows, row) =
                    (&mut tables[usize::from(visit.row >= FOREIGN)], (visit.row % FOREIGN) as usize);
                if std::mem::replace(&mut rows.last_stacks[row], visit.member.stack) != visit.member.stack {
                    let weight = weights[visit.member.stack as usize];
                    let own = if visit.is_own { weight } else { Weight::default() };
                    rows.cells[row * width + visit.event] += Cell { own, children: weight.period };
                }
            });
            let ([own, foreign], mut by_owner) = (tables, vec![Vec::new(); parts.len()]);
            foreign.keys.iter().zip(0u32..).for_each(|(key, row)| by_owner[windows.owner(key)].push(row));
            (own, (Rows { others: HashMap::default(), ..foreign }, by_owner))
        };
        let (own, foreign): (Vec<_>, Vec<_>) =
            parts.par_iter().enumerate().with_max_len(1).map(count).unzip();
        let take_over = |(task, mut own): (usize, Rows)| {
            for (rows, by_owner) in &foreign {
                by_owner[task].iter().for_each(|&row| own.add_row(rows, row as usize));
            }
            (own.keys, own.cells)
        };
        let (keys, cells): (Vec<_>, Vec<_>) =
            own.into_par_iter().enumerate().with_max_len(1).map(take_over).unzip();
        drop(foreign);
        (concatenated(keys), concatenated(cells))
    }
}

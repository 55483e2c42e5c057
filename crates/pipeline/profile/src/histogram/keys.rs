//! Numbering a histogram's rows.

use foldhash::HashMap;

use super::NONE;
use crate::FrameId;

/// A `RowKey` is what tells a row from the others. Parts that the query does not sort by are `NONE`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RowKey {
    /// It is an index into `Histogram::contexts`.
    pub context: u32,
    pub object: u32,
    pub frame: FrameId,
    pub parent: FrameId,
    /// This is the first frame with the same values for the keys whose source is the frame.
    pub alike: FrameId,
}

pub(super) struct RowKeys {
    pub values: Vec<RowKey>,
    /// It holds each frame's first row. Few have a second one, so few rows are hashed.
    first: Vec<u32>,
    others: HashMap<RowKey, u32>,
}

impl RowKeys {
    pub fn new(frames: usize) -> RowKeys {
        RowKeys { values: Vec::new(), first: vec![NONE; frames], others: HashMap::default() }
    }

    #[inline]
    pub fn intern(&mut self, key: RowKey) -> u32 {
        let row = match self.first.get_mut(key.frame as usize) {
            Some(row) if *row == NONE || self.values[*row as usize] == key => row,
            _ => self.others.entry(key).or_insert(NONE),
        };
        if *row == NONE {
            *row = self.values.len() as u32;
            self.values.push(key);
        }
        *row
    }
}

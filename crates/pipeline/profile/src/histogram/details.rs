//! What a histogram's rows have for the keys whose source is the sample.

use foldhash::HashMap;

use crate::columns::{Cell, NO_FRAME, Source};
use crate::interner::{Interner, ListInterner};
use crate::{FrameId, Key, Labels, Query, Value};

/// Cells that look the same are one value, so their samples share a row.
pub(super) struct DetailValues<'a> {
    keys: Vec<Key>,
    /// Each value has the frame that tells a function from another of its name.
    values: Interner<(Value<'a>, FrameId)>,
    known: HashMap<(Key, Cell), u32>,
    lists: ListInterner,
    scratch: Vec<u32>,
}

impl<'a> DetailValues<'a> {
    pub fn new(query: &Query) -> DetailValues<'a> {
        let (values, known, lists, scratch) = Default::default();
        DetailValues { keys: query.sample_keys().collect(), values, known, lists, scratch }
    }

    /// Returns the number here of one of the profile's lists.
    pub fn number(&mut self, labels: &'a Labels<'a>, list: u32) -> u32 {
        if self.keys.is_empty() {
            return 0;
        }
        self.scratch.clear();
        for (&key, cell) in self.keys.iter().zip(Cell::all(labels.profile.details.get(list as usize))) {
            let intern = || self.values.intern(identity(labels, key, cell));
            self.scratch.push(*self.known.entry((key, cell)).or_insert_with(intern));
        }
        self.lists.intern(&self.scratch) as u32
    }

    /// Returns an index into [`Self::all`].
    pub fn index(&self, list: u32, key: Key) -> usize {
        let place = self.keys.iter().position(|&known| known == key).expect("the query sorts by the key");
        self.lists.lists.get(list as usize)[place] as usize
    }

    pub fn all(&self) -> &[(Value<'a>, FrameId)] {
        &self.values.values
    }
}

fn identity<'a>(labels: &'a Labels<'a>, key: Key, cell: Cell) -> (Value<'a>, FrameId) {
    let descriptor = key.descriptor();
    let Source::Sample(_, show) = descriptor.source else { unreachable!("only such keys have cells") };
    let value = show(labels, cell);
    let frame = if matches!(value, Value::Function { .. } | Value::Place { name: Some(_), .. }) {
        labels.frames[cell.frame as usize].function
    } else if descriptor.is_per_mapping {
        cell.frame
    } else {
        NO_FRAME
    };
    (value, frame)
}

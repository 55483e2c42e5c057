//! Giving each distinct value a small number.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

pub struct Interner<T> {
    pub values: Vec<T>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { values: Vec::new(), numbers: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T: Hash + Eq> Interner<T> {
    #[inline]
    pub fn intern(&mut self, value: T) -> u32 {
        let Interner { values, numbers, hasher } = self;
        let rehash = |&number: &u32| hasher.hash_one(&values[number as usize]);
        let entry =
            numbers.entry(hasher.hash_one(&value), |&number| values[number as usize] == value, rehash);
        let number = *entry.or_insert(values.len() as u32).get();
        if number as usize == values.len() {
            values.push(value);
        }
        number
    }
}

impl Interner<Box<[u8]>> {
    /// Copies `bytes` only if they are new.
    pub fn intern_bytes(&mut self, bytes: &[u8]) -> u32 {
        let known =
            self.numbers.find(self.hasher.hash_one(bytes), |&number| *self.values[number as usize] == *bytes);
        known.copied().unwrap_or_else(|| self.intern(bytes.into()))
    }
}

/// Lists of numbers, stored end to end.
#[derive(Clone, Default)]
pub struct Lists {
    items: Vec<u32>,
    ends: Vec<usize>,
}

impl Lists {
    pub fn push(&mut self, list: impl Iterator<Item = u32>) {
        self.items.extend(list);
        self.ends.push(self.items.len());
    }

    pub fn renumber(&mut self, numbers: &[u32]) {
        self.items.iter_mut().for_each(|item| *item = numbers[*item as usize]);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, number: usize) -> &[u32] {
        &self.items[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }
}

/// An [`Interner`] for lists, with no allocation for each.
#[derive(Default)]
pub struct ListInterner {
    pub lists: Lists,
    /// Each list's number, with enough of its hash to grow the table without reading it again.
    numbers: HashTable<(u32, u32)>,
    hasher: RandomState,
}

impl ListInterner {
    #[inline]
    pub fn intern(&mut self, list: &[u32]) -> usize {
        let ListInterner { lists, numbers, hasher } = self;
        let hash = hasher.hash_one(list) as u32;
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let same = |&(number, known): &(u32, u32)| known == hash && lists.get(number as usize) == list;
        let number = numbers
            .entry(widen(hash), same, |&(_, hash)| widen(hash))
            .or_insert((lists.len() as u32, hash))
            .get()
            .0;
        if number as usize == lists.len() {
            lists.items.extend_from_slice(list);
            lists.ends.push(lists.items.len());
        }
        number as usize
    }
}

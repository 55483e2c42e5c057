//! Giving each distinct value a small number.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use rayon::prelude::*;

/// `Numbers` holds the numbers of values that are stored elsewhere, by hash. A large profile's tables do not fit the
/// CPU's cache. Unlike a library's table, this one misses once for a lookup, and can be asked to fetch that slot early.
struct Numbers {
    /// A slot holds a hash and its number, or is [`FREE`]. At most 3 in 4 are taken, and their count is a power of
    /// two.
    slots: Vec<[u32; 2]>,
    hasher: RandomState,
}

/// It is not zero, because a page of zeros that is read before it is written takes two faults.
const FREE: [u32; 2] = [u32::MAX; 2];

impl Default for Numbers {
    fn default() -> Numbers {
        Numbers { slots: vec![FREE; 4], hasher: RandomState::default() }
    }
}

impl Numbers {
    #[inline]
    fn hash(&self, value: impl Hash) -> u32 {
        self.hasher.hash_one(value) as u32
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    #[inline]
    fn prefetch(&self, hash: u32) {
        ferf_abi::prefetch(&self.slots[self.home(hash)][0]);
    }

    /// Returns the number for which `same` holds, or else the free slot for this hash.
    #[inline]
    fn find(&self, hash: u32, same: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut index = self.home(hash);
        loop {
            match self.slots[index] {
                FREE => return Err(index),
                [known, number] if known == hash && same(number as usize) => return Ok(number as usize),
                _ => index = (index + 1) & (self.slots.len() - 1),
            }
        }
    }

    /// Returns the number for which `same` holds, or else `next`, which is how many there were.
    #[inline]
    fn intern(&mut self, hash: u32, next: usize, same: impl Fn(usize) -> bool) -> usize {
        self.find(hash, same).unwrap_or_else(|free| {
            self.slots[free] = [hash, next as u32];
            if 4 * next >= 3 * self.slots.len() - 4 {
                self.grow();
            }
            next
        })
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![FREE; 2 * self.slots.len()];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|slot| *slot != FREE) {
            if let Err(free) = self.find(slot[0], |_| false) {
                self.slots[free] = slot;
            }
        }
    }
}

pub struct Interner<T> {
    pub values: Vec<T>,
    numbers: Numbers,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner { values: Vec::new(), numbers: Numbers::default() }
    }
}

impl<T: Hash + Eq> Interner<T> {
    /// Hears of the values that are likely to be interned next, in that order.
    #[inline]
    pub fn prefetch(&self, coming: &[T]) {
        if let Some(value) = coming.get(16) {
            self.prefetch_slot(value);
        }
        if let Some(value) = coming.get(8) {
            self.prefetch_value(value);
        }
    }

    /// Fetches the first of the two places in memory that interning `value` reads.
    #[inline]
    pub fn prefetch_slot(&self, value: &T) {
        self.numbers.prefetch(self.numbers.hash(value));
    }

    /// Fetches the second place, which the first leads to.
    #[inline]
    pub fn prefetch_value(&self, value: &T) {
        if let Ok(likely) = self.numbers.find(self.numbers.hash(value), |_| true) {
            ferf_abi::prefetch(&self.values[likely]);
        }
    }

    #[inline]
    pub fn intern(&mut self, value: T) -> u32 {
        let Interner { values, numbers } = self;
        let number = numbers.intern(numbers.hash(&value), values.len(), |number| values[number] == value);
        if number == values.len() {
            values.push(value);
        }
        number as u32
    }
}

impl Interner<Box<[u8]>> {
    /// Copies `bytes` only if they are new.
    pub fn intern_bytes(&mut self, bytes: &[u8]) -> u32 {
        let known = self.numbers.find(self.numbers.hash(bytes), |number| *self.values[number] == *bytes);
        known.map_or_else(|_| self.intern(bytes.into()), |number| number as u32)
    }
}

/// A `Lists` holds lists of numbers, stored end to end.
#[derive(Clone, Default)]
pub struct Lists {
    items: Vec<u32>,
    ends: Vec<usize>,
}

impl Lists {
    #[inline]
    pub fn push(&mut self, list: impl Iterator<Item = u32>) {
        self.items.extend(list);
        self.ends.push(self.items.len());
    }

    pub fn renumber(&mut self, numbers: &[u32]) {
        self.items.iter_mut().for_each(|item| *item = numbers[*item as usize]);
    }

    /// Lets `change` see each list in turn.
    pub(crate) fn change_each(&mut self, mut change: impl FnMut(&mut [u32])) {
        self.ends.iter().fold(0, |start, &end| {
            change(&mut self.items[start..end]);
            end
        });
    }

    /// Keeps the lists for which `kept` gives true.
    pub(crate) fn retain(&mut self, mut kept: impl Iterator<Item = bool>) {
        let (mut start, mut filled) = (0, 0);
        self.ends.retain_mut(|end| {
            let list = std::mem::replace(&mut start, *end)..*end;
            let is_kept = kept.next() == Some(true);
            if is_kept && filled < list.start {
                self.items.copy_within(list.clone(), filled);
            }
            filled += if is_kept { list.len() } else { 0 };
            *end = filled;
            is_kept
        });
        self.items.truncate(filled);
    }

    pub(crate) fn joined(self, more: Lists) -> Lists {
        let Lists { items, mut ends } = self;
        ends.par_extend(more.ends.into_par_iter().map(|end| items.len() + end));
        Lists { items: crate::union::concatenated([items, more.items]), ends }
    }

    /// Returns how many numbers all lists have together.
    pub(crate) fn total_len(&self) -> usize {
        self.items.len()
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

/// A `ListInterner` is an [`Interner`] for lists, with no allocation for each.
#[derive(Default)]
pub struct ListInterner {
    pub lists: Lists,
    numbers: Numbers,
}

/// A `Queue` holds lists that wait to be interned together, each with a `T`, so that their waits for memory overlap.
#[derive(Default)]
pub struct Queue<T> {
    lists: Lists,
    waiting: Vec<(u32, T)>,
}

impl<T> Queue<T> {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= 32
    }
}

impl ListInterner {
    #[inline]
    pub fn intern(&mut self, list: &[u32]) -> usize {
        self.intern_hashed(self.numbers.hash(list), list)
    }

    #[inline]
    fn intern_hashed(&mut self, hash: u32, list: &[u32]) -> usize {
        let ListInterner { lists, numbers } = self;
        let number = numbers.intern(hash, lists.len(), |number| lists.get(number) == list);
        if number == lists.len() {
            lists.push(list.iter().copied());
        }
        number
    }

    #[inline]
    pub fn enqueue<T>(&self, queue: &mut Queue<T>, list: &[u32], with: T) {
        let hash = self.numbers.hash(list);
        self.numbers.prefetch(hash);
        queue.lists.push(list.iter().copied());
        queue.waiting.push((hash, with));
    }

    /// Empties `queue`, and tells `interned` each list's number in turn.
    pub fn drain<T>(&mut self, queue: &mut Queue<T>, mut interned: impl FnMut(usize, T)) {
        let likely = || queue.waiting.iter().filter_map(|&(hash, _)| self.numbers.find(hash, |_| true).ok());
        likely().for_each(|number| ferf_abi::prefetch(&self.lists.ends[number.saturating_sub(1)..=number]));
        likely().for_each(|number| ferf_abi::prefetch(self.lists.get(number)));
        for (index, (hash, with)) in queue.waiting.drain(..).enumerate() {
            interned(self.intern_hashed(hash, queue.lists.get(index)), with);
        }
        queue.lists.items.clear();
        queue.lists.ends.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_with_one_hash_keep_their_own_numbers_as_the_table_grows() {
        let mut numbers = Numbers::default();
        let hash = |value: usize| u32::MAX - value as u32 % 3;
        for round in 0..2 {
            for value in 0..100 {
                let next = if round == 0 { value } else { 100 };
                assert_eq!(numbers.intern(hash(value), next, |number| number == value), value);
            }
        }
    }

    #[test]
    fn a_queue_gives_the_numbers_that_interning_one_by_one_does() {
        let (mut direct, mut queued, mut queue) = <(ListInterner, ListInterner, Queue<usize>)>::default();
        let mut seen = 0;
        for step in 0..1000u32 {
            let list = vec![step * step % 97; step as usize % 3];
            queued.enqueue(&mut queue, &list, direct.intern(&list));
            if queue.is_full() || step == 999 {
                queued.drain(&mut queue, |number, expected| seen += usize::from(number == expected));
            }
        }
        assert_eq!(seen, 1000);
    }
}

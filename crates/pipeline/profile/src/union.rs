//! Numbering the distinct items of several workers, with no step that one thread has to do alone.
//!
//! Items are dealt into shards by their hashes. Equal ones meet in one shard, whose table is small enough for the CPU's
//! cache.

use std::hash::{BuildHasher, Hash};
use std::ops::AddAssign;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use rayon::prelude::*;

/// A `Renumbering` gives one worker's items their numbers among those of all workers. These count up in the order in
/// which the items first occur, from the first worker to the last.
pub(crate) struct Renumbering {
    pub numbers: Vec<u32>,
    /// The workers before this one have so many distinct items.
    earlier: u32,
}

impl Renumbering {
    /// Tells for each item whether no equal one comes before it.
    pub fn firsts(&self) -> impl Iterator<Item = bool> {
        self.numbers.iter().scan(self.earlier, |next, &number| {
            let is_first = number == *next;
            *next += u32::from(is_first);
            Some(is_first)
        })
    }
}

/// It marks the place of an earlier, equal item where a number is still to come.
const REPEATED: u32 = 1 << 31;
const SHARD_ITEMS: usize = 4096;

/// One worker's items are sorted by shard here. Each is its hash above its place among the items of all workers.
struct Dealt {
    items: Vec<u64>,
    ends: Vec<usize>,
}

impl Dealt {
    fn new(hashes: &[u32], first_place: usize, shards: usize) -> Dealt {
        let shard = |hash: u32| ((u64::from(hash) * shards as u64) >> 32) as usize;
        let mut ends = vec![0; shards];
        hashes.iter().for_each(|&hash| ends[shard(hash)] += 1);
        // Each shard's end starts where the shard does, and moves on as it is filled.
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut items = vec![0; hashes.len()];
        for (&hash, place) in hashes.iter().zip(first_place as u64..) {
            items[ends[shard(hash)]] = u64::from(hash) << 32 | place;
            ends[shard(hash)] += 1;
        }
        Dealt { items, ends }
    }

    fn shard(&self, shard: usize) -> &[u64] {
        &self.items[shard.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[shard]]
    }
}

/// Each worker has `counts[worker]` items, which `item` gives by the worker and their index there.
pub(crate) fn unite<T: Hash + Eq>(
    counts: &[usize],
    item: impl Fn(usize, usize) -> T + Sync,
) -> Vec<Renumbering> {
    let (starts, total) = (starts(counts), counts.iter().sum::<usize>());
    assert!(total < REPEATED as usize, "memory runs out before the numbers do");
    let (hasher, shards) = (RandomState::default(), (total / SHARD_ITEMS).clamp(1, 1024));
    let workers = || (0..counts.len()).into_par_iter().with_max_len(1);
    let dealt: Vec<Dealt> = workers()
        .map(|worker| {
            let hashes = (0..counts[worker]).map(|index| hasher.hash_one(item(worker, index)) as u32);
            Dealt::new(&Vec::from_iter(hashes), starts[worker], shards)
        })
        .collect();
    let at_place = |place: u32| {
        let worker = starts.partition_point(|&start| start <= place as usize) - 1;
        item(worker, place as usize - starts[worker])
    };
    let numbers: Vec<AtomicU32> = (0..total).into_par_iter().map(|_| AtomicU32::new(0)).collect();
    (0..shards).into_par_iter().for_each(|shard| {
        let items = dealt.iter().flat_map(|dealt| dealt.shard(shard)).copied();
        let count = dealt.iter().map(|dealt| dealt.shard(shard).len()).sum();
        find_repeats(items, count, |a, b| at_place(a) == at_place(b), &numbers);
    });
    drop(dealt);
    let of_worker = |worker: usize| numbers[starts[worker]..][..counts[worker]].iter();
    let firsts = |worker| of_worker(worker).filter(|number| number.load(Relaxed) < REPEATED);
    let earlier = self::starts(&Vec::from_par_iter(workers().map(|worker| firsts(worker).count())));
    workers().for_each(|worker| {
        firsts(worker).zip(earlier[worker] as u32..).for_each(|(number, next)| number.store(next, Relaxed));
    });
    let number = |number: &AtomicU32| match number.load(Relaxed) {
        own @ ..REPEATED => own,
        repeated => numbers[(repeated - REPEATED) as usize].load(Relaxed),
    };
    workers()
        .map(|worker| Renumbering {
            numbers: of_worker(worker).map(number).collect(),
            earlier: earlier[worker] as u32,
        })
        .collect()
}

/// Returns where each of several lists starts once they are joined.
pub(crate) fn starts(lengths: &[usize]) -> Vec<usize> {
    lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect()
}

/// Marks each of a shard's `count` items that is the `same` as one before it.
fn find_repeats(
    items: impl Iterator<Item = u64>,
    count: usize,
    same: impl Fn(u32, u32) -> bool,
    numbers: &[AtomicU32],
) {
    const FREE: u64 = u64::MAX;
    let mut table = vec![FREE; (2 * count).next_power_of_two()];
    for item in items {
        let (hash, place) = ((item >> 32) as usize, item as u32);
        let mut index = hash & (table.len() - 1);
        let is_equal = |known: u64| (known >> 32) as usize == hash && same(known as u32, place);
        while table[index] != FREE && !is_equal(table[index]) {
            index = (index + 1) & (table.len() - 1);
        }
        match table[index] {
            FREE => table[index] = item,
            first => numbers[place as usize].store(REPEATED + first as u32, Relaxed),
        }
    }
}

/// Joins lists end to end. The first one stays where it is.
pub(crate) fn concatenated<T: Send>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    let join = |mut all: Vec<T>, more: Vec<T>| {
        all.reserve_exact(more.len());
        all.par_extend(more);
        all
    };
    lists.into_iter().reduce(join).unwrap_or_default()
}

/// Returns the workers' values by their new numbers. That of an item's first occurrence is kept.
pub(crate) fn distinct<T: Send>(mut values: Vec<Vec<T>>, renumberings: &[Renumbering]) -> Vec<T> {
    values.par_iter_mut().zip(renumberings).for_each(|(values, renumbering)| {
        let mut firsts = renumbering.firsts();
        values.retain(|_| firsts.next() == Some(true));
    });
    concatenated(values)
}

/// Returns the workers' values by their new numbers, with those of equal items added up.
pub(crate) fn summed<T: AddAssign + Copy + Send + Sync>(
    values: Vec<Vec<T>>,
    renumberings: &[Renumbering],
) -> Vec<T> {
    const PART: usize = 1 << 14;
    let repeats = |(values, renumbering): (&Vec<T>, &Renumbering)| {
        let all = renumbering.numbers.iter().zip(values).zip(renumbering.firsts());
        let mut repeats =
            Vec::from_iter(all.filter_map(|((&number, &value), first)| (!first).then_some((number, value))));
        repeats.sort_unstable_by_key(|&(number, _)| number);
        repeats
    };
    let repeats: Vec<Vec<(u32, T)>> = values.par_iter().zip(renumberings).map(repeats).collect();
    let mut sums = distinct(values, renumberings);
    sums.par_chunks_mut(PART).enumerate().for_each(|(part, sums)| {
        for repeats in &repeats {
            let [from, to] = [part, part + 1]
                .map(|part| repeats.partition_point(|&(number, _)| (number as usize) < part * PART));
            repeats[from..to].iter().for_each(|&(number, value)| sums[number as usize % PART] += value);
        }
    });
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interner::Interner;

    /// All of these have one of five hashes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Colliding(u64);

    impl Hash for Colliding {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            state.write_u64(self.0 % 5);
        }
    }

    fn check<T: Hash + Eq + Copy + Send + Sync + std::fmt::Debug>(workers: Vec<Vec<T>>) {
        let renumberings =
            unite(&Vec::from_iter(workers.iter().map(Vec::len)), |worker, index| workers[worker][index]);
        let (mut expected, mut counts) = (Interner::default(), Vec::new());
        for (items, renumbering) in workers.iter().zip(&renumberings) {
            assert_eq!(renumbering.numbers, Vec::from_iter(items.iter().map(|&item| expected.intern(item))));
            renumbering
                .numbers
                .iter()
                .for_each(|&number| crate::dense::add_at(&mut counts, number as usize, 1));
        }
        assert_eq!(summed(workers.iter().map(|items| vec![1; items.len()]).collect(), &renumberings), counts);
        assert_eq!(distinct(workers, &renumberings), expected.values);
    }

    #[test]
    fn items_get_the_numbers_and_sums_that_one_table_gives() {
        let items = |count: u64, range: u64| (0..count).map(move |step| (step * step + count) % range);
        check([0, 30_000, 0, 1, 50_000, 7, 0].map(|count| items(count, 60_013).collect()).into());
        check([90, 200, 150].map(|count| items(count, 101).map(Colliding).collect()).into());
        check(Vec::<Vec<u8>>::new());
    }
}

//! Samples come in time order and are written by thread, so they wait in a file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use ferf_profile::grown;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub time: u64,
    pub period: u64,
    pub node: u32,
}

/// An entry is stored as three words.
type Stored = [[u8; 8]; 3];

#[derive(Default)]
struct Queue {
    /// These are places in the file.
    earlier: Vec<Range<u64>>,
    latest: Vec<Stored>,
    count: u64,
}

pub(super) struct Spool {
    file: File,
    size: u64,
    queues: Vec<Queue>,
    held: usize,
}

impl Spool {
    const MAX_HELD: usize = 1 << 17;

    pub fn new(file: File) -> Spool {
        Spool { file, size: 0, queues: Vec::new(), held: 0 }
    }

    pub fn add(&mut self, queue: usize, entry: Entry) -> io::Result<()> {
        let queue = grown(&mut self.queues, queue);
        queue.latest.push([entry.time, entry.period, entry.node.into()].map(u64::to_ne_bytes));
        queue.count += 1;
        self.held = (self.held + 1) % Self::MAX_HELD;
        if self.held > 0 {
            return Ok(());
        }
        for queue in self.queues.iter_mut().filter(|queue| !queue.latest.is_empty()) {
            let (start, latest) = (self.size, std::mem::take(&mut queue.latest));
            self.file.write_all_at(latest.as_flattened().as_flattened(), start)?;
            self.size += size_of_val(&latest[..]) as u64;
            queue.earlier.push(start..self.size);
        }
        Ok(())
    }

    pub fn count(&self, queue: usize) -> u64 {
        self.queues.get(queue).map_or(0, |queue| queue.count)
    }

    pub fn entries(&self, queue: usize) -> impl Iterator<Item = io::Result<Entry>> {
        let (earlier, latest) = self
            .queues
            .get(queue)
            .map_or((&[][..], &[][..]), |queue| (&queue.earlier[..], &queue.latest[..]));
        let read = |range: &Range<u64>| {
            let mut piece = vec![Stored::default(); (range.end - range.start) as usize / size_of::<Stored>()];
            let failure =
                self.file.read_exact_at(piece.as_flattened_mut().as_flattened_mut(), range.start).err();
            failure.map(Err).into_iter().chain(piece.into_iter().map(Ok))
        };
        let entry = |stored: Stored| {
            let [time, period, node] = stored.map(u64::from_ne_bytes);
            Entry { time, period, node: node as u32 }
        };
        earlier
            .iter()
            .flat_map(read)
            .chain(latest.iter().copied().map(Ok))
            .map(move |stored| stored.map(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_queue_gives_back_its_entries_in_order() {
        let (mut spool, times) =
            (Spool::new(tempfile::tempfile().unwrap()), 0..2 * Spool::MAX_HELD as u64 + 9);
        let entry = |time| Entry { time, period: !time, node: time as u32 / 2 };
        times.clone().for_each(|time| spool.add(time as usize % 3, entry(time)).unwrap());
        for queue in 0..3 {
            assert!(
                spool.entries(queue).map(Result::unwrap).eq(times.clone().skip(queue).step_by(3).map(entry))
            );
        }
    }
}

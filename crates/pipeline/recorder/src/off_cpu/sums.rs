//! The sums of the waits that are shorter than `--off-cpu-thresh`.

use foldhash::HashMap;

/// Copies of stacks all differ. Once there are so many sums, a wait that fits none is written by itself.
const MAX_SUMS: usize = 1 << 12;

/// `Scope` says whose sums are meant.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Thread(i32),
    Process(i32),
    All,
}

#[derive(Default)]
struct ThreadSums {
    pid: i32,
    /// The key is a sample without a time or a period.
    lengths: HashMap<Vec<u8>, u64>,
}

#[derive(Default)]
pub(super) struct Sums {
    threads: HashMap<i32, ThreadSums>,
    count: usize,
}

impl Sums {
    /// Returns `false` if there is no room for the wait.
    pub fn add(&mut self, pid: i32, tid: i32, sample: &[u8], length: u64) -> bool {
        if let Some(sum) = self.threads.get_mut(&tid).and_then(|thread| thread.lengths.get_mut(sample)) {
            *sum += length;
        } else if self.count < MAX_SUMS {
            let thread = self.threads.entry(tid).or_default();
            thread.pid = pid;
            thread.lengths.insert(sample.to_vec(), length);
            self.count += 1;
        } else {
            return false;
        }
        true
    }

    /// Removes sums, and returns each sample with its length.
    pub fn take(&mut self, scope: Scope) -> Vec<(Vec<u8>, u64)> {
        let threads = match scope {
            Scope::Thread(tid) => Vec::from_iter(self.threads.remove_entry(&tid)),
            Scope::Process(pid) => self.threads.extract_if(|_, thread| thread.pid == pid).collect(),
            Scope::All => self.threads.drain().collect(),
        };
        let sums = Vec::from_iter(threads.into_iter().flat_map(|(_, thread)| thread.lengths));
        self.count -= sums.len();
        sums
    }
}

//! What side-band records do to the processes, and the queue in which that waits for its turn.
//!
//! Each CPU has a ring of its own, so a child's mapping can be stored before its fork. The recorder and the reader both
//! queue changes as they come, and apply them once nothing older can follow.

use ferf_abi::sideband::{Sideband, Task};

use crate::{Mapping, Moment, Processes};

#[derive(Clone, Debug)]
pub enum Change {
    Map { pid: i32, tid: i32, mapping: Mapping, executable: bool },
    MapKernel(Mapping),
    Rename { pid: i32, tid: i32, name: Box<[u8]>, exec: bool },
    Fork { task: Task, inherit_maps: bool },
}

impl Change {
    /// Returns the change for a fork, an exec or a new name. A mapping is left to the caller, who numbers the objects.
    pub fn of_task(record: &Sideband) -> Option<Change> {
        match *record {
            Sideband::Comm { pid, tid, name, exec } => {
                Some(Change::Rename { pid, tid, name: name.into(), exec })
            }
            // A fork that was made up from `/proc` is followed by all of the child's own mappings.
            Sideband::Fork { task, synthesized } => Some(Change::Fork { task, inherit_maps: !synthesized }),
            _ => None,
        }
    }
}

impl Processes {
    /// Makes `change` take effect at `moment`, or at the latest moment so far if it has come late.
    pub fn apply(&mut self, moment: Moment, change: &Change) {
        self.advance(moment);
        match *change {
            Change::Map { pid, tid, mapping, .. } => self.map(pid, tid, mapping),
            Change::MapKernel(mapping) => self.map_kernel(mapping),
            Change::Rename { pid, tid, ref name, exec } => {
                if exec {
                    self.exec(pid, tid);
                }
                self.rename(pid, tid, name);
            }
            Change::Fork { task, inherit_maps } => self.fork(task, inherit_maps),
        }
    }
}

/// `PendingChanges` holds the changes that are not applied yet. No two of them may have the same moment.
#[derive(Default)]
pub struct PendingChanges(Vec<(Moment, Change)>);

impl PendingChanges {
    pub fn push(&mut self, moment: Moment, change: Change) {
        self.0.push((moment, change));
    }

    /// Iterates over the changes, with those that were pushed last at the end.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.0.iter().map(|(_, change)| change)
    }

    /// Gives `apply` the changes up to and including `time`, in order, and keeps the later ones.
    pub fn release_until(&mut self, time: u64, mut apply: impl FnMut(Moment, &Change)) {
        self.0.sort_unstable_by_key(|(moment, _)| *moment);
        let due = self.0.partition_point(|(moment, _)| moment.time <= time);
        self.0.drain(..due).for_each(|(moment, change)| apply(moment, &change));
        // A plain file's changes are all queued at once, and there can be millions.
        self.0.shrink_to(1024);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ADDRESSES: u64 = 24;

    /// `Copies` is the plainest model of the same rules: a fork copies everything, and each moment has a copy of it
    /// all.
    #[derive(Clone, Default)]
    struct Copies {
        threads: Vec<PlainThread>,
        /// The index is a pid, and the value has the object at each address.
        spaces: Vec<[Option<u32>; ADDRESSES as usize]>,
        kernel: [Option<u32>; ADDRESSES as usize],
    }

    #[derive(Clone)]
    struct PlainThread {
        pid: i32,
        tid: i32,
        name: Option<u32>,
    }

    impl Copies {
        fn with_init() -> Copies {
            let threads = vec![PlainThread { pid: 1, tid: 1, name: None }];
            Copies { threads, spaces: vec![Default::default(); 2], ..Copies::default() }
        }

        /// Makes the change that random numbers stand for. Its `number` is also its object or its name.
        fn change(&mut self, number: u32, (kind, actor, start, len): (u8, usize, u64, u64)) -> Change {
            let actor = actor % self.threads.len();
            let PlainThread { pid, tid, name } = self.threads[actor];
            let end = (start + len).min(ADDRESSES);
            let mapping = Mapping { start, end, offset: 0, object: number, shared: 0 };
            match kind {
                0..=2 => {
                    self.spaces[pid as usize][start as usize..end as usize].fill(Some(number));
                    Change::Map { pid, tid, mapping, executable: true }
                }
                3 => {
                    self.kernel[start as usize..end as usize].fill(Some(number));
                    Change::MapKernel(mapping)
                }
                4 | 5 => {
                    self.threads[actor].name = Some(number);
                    Change::Rename { pid, tid, name: number.to_ne_bytes().into(), exec: kind == 5 }
                }
                _ => {
                    let (child, inherit_maps) = (self.spaces.len() as i32, kind != 8);
                    let child_pid = if kind == 6 { pid } else { child };
                    self.spaces.push(if inherit_maps {
                        self.spaces[pid as usize]
                    } else {
                        Default::default()
                    });
                    self.threads.push(PlainThread { pid: child_pid, tid: child, name });
                    let task = Task { pid: child_pid, tid: child, ppid: pid, ptid: tid, time: 0 };
                    Change::Fork { task, inherit_maps }
                }
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Each change is stored up to `LATE` nanoseconds after its time, as if its ring had been emptied later.
        #[test]
        fn every_moment_looks_as_if_the_changes_had_come_in_order(
            steps in prop::collection::vec(((0..9u8, 0..40usize, 0..ADDRESSES, 0..9u64), 0..=8u64), 1..60),
        ) {
            const LATE: u64 = 8;
            // Two changes share each time, so their positions decide.
            let moment = |number: u32| Moment { time: u64::from(number / 2), position: u64::from(number) + 1 };
            let (mut copies, mut states, mut stored) = (Copies::with_init(), Vec::new(), Vec::new());
            for (number, &(step, delay)) in (0..).zip(&steps) {
                stored.push((moment(number).time + delay, moment(number), copies.change(number, step)));
                states.push(copies.clone());
            }
            stored.reverse();
            stored.sort_by_key(|&(arrival, ..)| arrival);

            let (mut processes, mut pending) = (Processes::default(), PendingChanges::default());
            for (arrival, moment, change) in stored {
                pending.push(moment, change);
                if let Some(complete) = arrival.checked_sub(LATE + 1) {
                    pending.release_until(complete, |moment, change| processes.apply(moment, change));
                }
            }
            let last = moment(steps.len() as u32 - 1).time;
            pending.release_until(last, |moment, change| processes.apply(moment, change));
            prop_assert_eq!(pending.iter().count(), 0);

            for (number, state) in (0..).zip(&states) {
                for &PlainThread { pid, tid, name } in &state.threads {
                    let thread = processes.thread(pid, tid, moment(number));
                    let name = name.map(u32::to_ne_bytes);
                    prop_assert_eq!(thread.name.map(|id| processes.name(id)), name.as_ref().map(|name| &name[..]));
                    let objects = |maps| std::array::from_fn(|at| Some(processes.find(maps, at as u64)?.object));
                    prop_assert_eq!(objects(thread.maps), state.spaces[pid as usize]);
                    prop_assert_eq!(objects(thread.kernel), state.kernel);
                    // A worker's cache relies on this.
                    prop_assert!(thread.valid.contains(&moment(number)));
                    for other in (0..steps.len() as u32).map(moment).filter(|other| thread.valid.contains(other)) {
                        prop_assert_eq!(&processes.thread(pid, tid, other), &thread);
                    }
                }
            }
        }
    }
}

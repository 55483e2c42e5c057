//! Dropping the past, for a reader that follows a machine without end.

use foldhash::HashSet;

use super::{EMPTY, History, KERNEL, Maps, NameId, Processes, Version};
use crate::Moment;
use crate::space::Space;

/// `GRACE` says how much of the past stays, in nanoseconds. Records of a thread can come for a while after it is gone.
const GRACE: u64 = 2_000_000_000;

impl Processes {
    /// Drops the threads that have not been `running` for a while before `now`, and all that only they and earlier
    /// moments need. The `named` threads keep their last names, and the ids in `names` keep their meaning. Every
    /// [`Maps`] from before is void.
    pub fn forget(
        &mut self,
        now: u64,
        running: impl Fn(i32) -> bool,
        named: &HashSet<i32>,
        names: &[NameId],
    ) {
        let cutoff = Moment { time: now.saturating_sub(GRACE), position: 0 };
        let missed = std::mem::take(&mut self.missed);
        self.threads.retain(|&tid, versions| {
            let since = (tid > 0 && !running(tid)).then(|| missed.get(&tid).copied().unwrap_or(now));
            let gone = since.is_some_and(|since| since < cutoff.time);
            let past = versions.partition_point(|version| gone || version.since <= cutoff);
            versions.drain(..past.saturating_sub(1));
            if gone {
                versions[0].space = EMPTY;
            }
            let stays = !gone || named.contains(&tid);
            self.missed.extend(since.filter(|_| stays).map(|since| (tid, since)));
            stays
        });
        self.forget_spaces(cutoff);
        let used = self.threads.values().flatten().filter_map(|version| version.name);
        let used: HashSet<NameId> = used.chain(names.iter().copied()).collect();
        self.free_names.extend(self.name_ids.extract_if(|_, id| !used.contains(id)).map(|(_, id)| id));
    }

    fn forget_spaces(&mut self, cutoff: Moment) {
        // A shorter history is a new space, because a child may have inherited a part of the old one.
        let mut renewed = vec![None; self.spaces.len()];
        let mut renew = |spaces: &mut Vec<History>, space: u32| {
            *renewed[space as usize].get_or_insert_with(|| {
                let Some(shorter) = shortened(spaces, space, cutoff) else { return space };
                spaces.push(shorter);
                spaces.len() as u32 - 1
            })
        };
        let kernel = renew(&mut self.spaces, KERNEL);
        self.spaces.swap(KERNEL as usize, kernel as usize);
        // The threads of one process share a space, and those that have exited will soon need none.
        for (_, versions) in self.threads.iter().filter(|(tid, _)| !self.missed.contains_key(tid)) {
            versions.iter().for_each(|version| _ = renew(&mut self.spaces, version.space));
        }
        for version in self.threads.values_mut().flatten() {
            version.space = renewed[version.space as usize].unwrap_or(version.space);
        }

        let (mut old, mut order) = (std::mem::take(&mut self.spaces), vec![KERNEL, EMPTY]);
        let mut numbers = vec![None; old.len()];
        order.iter().for_each(|&space| numbers[space as usize] = Some(space));
        let mut number = |order: &mut Vec<u32>, space: &mut u32| {
            *space = *numbers[*space as usize].get_or_insert_with(|| {
                order.push(*space);
                order.len() as u32 - 1
            });
        };
        self.threads.values_mut().flatten().for_each(|version| number(&mut order, &mut version.space));
        while let Some(&space) = order.get(self.spaces.len()) {
            let mut history = std::mem::take(&mut old[space as usize]);
            history.inherited.iter_mut().for_each(|maps| number(&mut order, &mut maps.space));
            self.spaces.push(history);
        }
        self.ancestry = Default::default();
        (0..self.spaces.len() as u32).for_each(|space| self.ancestry.add(&self.spaces, space));
    }

    /// Returns the numbers of the objects that any mapping shows.
    pub fn objects(&self) -> impl Iterator<Item = u32> {
        self.spaces.iter().flat_map(|history| history.space.mappings()).map(|mapping| mapping.object)
    }

    pub fn knows(&self, tid: i32) -> bool {
        self.threads.contains_key(&tid)
    }

    /// Returns a copy that has only the names, and only of these threads.
    pub fn names_of(&self, tids: &HashSet<i32>) -> Processes {
        let unmapped =
            |tid| self.versions(tid).iter().map(|&version| Version { space: EMPTY, ..version }).collect();
        let threads = tids.iter().map(|&tid| (tid, unmapped(tid))).collect();
        Processes { threads, names: self.names.clone(), ..Processes::default() }
    }
}

/// Returns a history that is the same from `cutoff` on and inherits nothing, if that is worth making.
fn shortened(spaces: &[History], space: u32, cutoff: Moment) -> Option<History> {
    /// So many hidden mappings, or so many forebears, are not worth a new history.
    const FEW_MAPPINGS: usize = 256;
    const FEW_FOREBEARS: usize = 8;
    let history = &spaces[space as usize];
    let past = history.moments.partition_point(|&moment| moment <= cutoff);
    let forebear = |maps: &Maps| spaces[maps.space as usize].inherited;
    let line = std::iter::successors(Some(Maps { space, generation: past as u32 }), forebear);
    // Once a program has mapped something, what was there before its exec is gone.
    let exec = |maps: Maps| spaces[maps.space as usize].exec.filter(|&exec| exec < maps.generation);
    let long =
        past > 2 * history.essential as usize + FEW_MAPPINGS || line.clone().nth(FEW_FOREBEARS).is_some();
    if !long && exec(Maps { space, generation: past as u32 }).is_none() {
        return None;
    }
    let mut parts = Vec::new();
    for maps in line {
        parts.push(
            &spaces[maps.space as usize].space.mappings()
                [exec(maps).unwrap_or(0) as usize..maps.generation as usize],
        );
        if exec(maps).is_some() {
            break;
        }
    }
    parts.reverse();
    let visible = Space::visible(&parts.concat());
    let later_exec = history.exec.and_then(|exec| (exec as usize).checked_sub(past));
    let mut shorter = History {
        moments: [&vec![Moment::FIRST; visible.len()], &history.moments[past..]].concat(),
        exec: later_exec.map(|later| (visible.len() + later) as u32),
        essential: visible.len() as u32,
        ..History::default()
    };
    visible.iter().chain(&history.space.mappings()[past..]).for_each(|&mapping| shorter.space.push(mapping));
    Some(shorter)
}

#[cfg(test)]
mod tests {
    use ferf_abi::sideband::Task;

    use super::*;
    use crate::Mapping;

    const MILLISECOND: u64 = 1_000_000;

    fn mapping(start: u64, object: u32) -> Mapping {
        Mapping { start, end: start + 10, offset: 100, object, shared: 0 }
    }

    #[test]
    fn an_endless_line_of_processes_takes_bounded_room_and_the_living_keep_their_maps() {
        let (mut processes, mut sizes) = (Processes::default(), Vec::new());
        processes.rename(1, 1, b"daemon");
        processes.map(1, 1, mapping(0, 1));
        for pid in 2..30_000 {
            // Each forks the next and exits. One in three runs another program, and the daemon maps again.
            let (time, parent) = (pid as u64 * MILLISECOND, pid - 1);
            processes.advance(Moment { time, position: 0 });
            processes.fork(Task { pid, tid: pid, ppid: parent, ptid: parent, time }, true);
            if pid % 3 == 0 {
                processes.exec(pid, pid);
                processes.rename(pid, pid, pid.to_string().as_bytes());
            }
            processes.map(pid, pid, mapping(20 * pid as u64, pid as u32));
            processes.map(1, 1, mapping(5, pid as u32));
            processes.map_kernel(mapping(0, pid as u32));
            if pid % 1000 == 0 {
                processes.forget(time, |tid| tid == 1 || tid == pid, &HashSet::from_iter([3]), &[]);
                sizes.push(processes.objects().count() + processes.names.len() + processes.threads.len());
                let found = |pid, time, address| {
                    let thread = processes.thread(pid, pid, Moment { time, position: 0 });
                    processes
                        .find(thread.maps, address)
                        .map(|found| (found.object, found.offset + address - found.start))
                };
                let program = pid - pid % 3;
                assert_eq!(found(pid, time, 20 * program as u64), Some((program as u32, 100)));
                assert_eq!(found(1, time, 4), Some((1, 104)));
                assert_eq!(found(1, time - 900 * MILLISECOND, 7), Some((pid as u32 - 900, 102)));
                assert_eq!(processes.last_name(3).map(|name| processes.name(name)), Some(&b"3"[..]));
            }
        }
        assert!(!processes.knows(4));
        assert!(sizes[28] <= sizes[8] + sizes[8] / 20, "{sizes:?}");
    }
}

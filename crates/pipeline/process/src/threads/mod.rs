//! Each thread's name and address space, at every moment.

mod ancestry;
mod forget;

use std::ops::Range;

use ancestry::{Ancestry, NEAR_FOREBEARS};
use ferf_abi::sideband::Task;
use foldhash::HashMap;

use crate::space::Space;
use crate::{Mapping, Moment};

/// A `NameId` is a command name. Equal names have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(u32);

/// `Maps` is an address space as it was at some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Maps {
    space: u32,
    generation: u32,
}

impl Maps {
    /// Returns the number of the address space, which a new mapping leaves as it is.
    pub fn space(self) -> u32 {
        self.space
    }

    /// Returns a number that no other `Maps` has.
    #[inline]
    pub fn key(self) -> u64 {
        u64::from(self.space) << 32 | u64::from(self.generation)
    }
}

/// A `Thread` is a thread as it was at some moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub pid: i32,
    pub name: Option<NameId>,
    pub maps: Maps,
    pub kernel: Maps,
    /// It holds the moments for which all of this holds, given the records applied so far.
    pub valid: Range<Moment>,
}

impl Thread {
    /// Returns a number under 2^58 for its process as it was then. Those that no record has mentioned share their maps.
    pub(crate) fn process_key(&self) -> u64 {
        self.maps.key() | if self.maps.space == EMPTY { u64::from(self.pid as u32) } else { 0 }
    }
}

#[derive(Clone, Copy)]
struct Version {
    since: Moment,
    pid: i32,
    name: Option<NameId>,
    space: u32,
    /// It is true for a new thread, whatever had this id before.
    born: bool,
}

#[derive(Default)]
struct History {
    space: Space,
    /// It says when each mapping was made.
    moments: Vec<Moment>,
    /// It is what a fork started out with. Sharing it makes a fork cost nothing.
    inherited: Option<Maps>,
    /// It is the generation at which the last exec came.
    exec: Option<u32>,
    /// It says how many mappings were left when it was last cut down.
    essential: u32,
}

const KERNEL: u32 = 0;
/// This space is for threads that no record has mentioned.
const EMPTY: u32 = 1;

pub struct Processes {
    threads: HashMap<i32, Vec<Version>>,
    spaces: Vec<History>,
    ancestry: Ancestry,
    names: Vec<Box<[u8]>>,
    name_ids: HashMap<Box<[u8]>, NameId>,
    now: Moment,
    /// It holds the names that were forgotten, whose ids can be given out again.
    free_names: Vec<NameId>,
    /// It says when each thread that has exited was first found missing.
    missed: HashMap<i32, u64>,
}

impl Default for Processes {
    fn default() -> Processes {
        let mut processes = Processes {
            threads: HashMap::default(),
            spaces: vec![History::default(), History::default()],
            ancestry: Ancestry::default(),
            names: Vec::new(),
            name_ids: HashMap::default(),
            now: Moment::FIRST,
            free_names: Vec::new(),
            missed: HashMap::default(),
        };
        processes.rename(0, 0, b"swapper");
        processes
    }
}

impl Processes {
    /// Sets the moment of the changes that follow. One that arrives late takes effect at the latest so far.
    pub fn advance(&mut self, moment: Moment) {
        self.now = self.now.max(moment);
    }

    pub fn intern(&mut self, name: &[u8]) -> NameId {
        self.name_ids.get(name).copied().unwrap_or_else(|| {
            let id = self.free_names.pop().unwrap_or(NameId(self.names.len() as u32));
            self.names.resize(self.names.len().max(id.0 as usize + 1), Box::default());
            self.names[id.0 as usize] = name.into();
            *self.name_ids.entry(name.into()).or_insert(id)
        })
    }

    pub(crate) fn rename(&mut self, pid: i32, tid: i32, name: &[u8]) {
        let name = self.intern(name);
        let current = self.current(pid, tid);
        self.push(tid, Version { name: Some(name), born: false, ..current });
    }

    pub(crate) fn fork(&mut self, task: Task, inherit_maps: bool) {
        let mut parent = self.current(task.ppid, task.ptid);
        if parent.pid != task.ppid && parent.pid != -1 {
            // The parent's id was reused and its own fork was lost.
            parent = self.create(task.ppid, task.ptid, None);
        }
        let space = self.create(task.pid, task.tid, parent.name).space;
        if inherit_maps && task.pid == task.tid && task.pid != task.ppid {
            let history = &self.spaces[parent.space as usize];
            self.spaces[space as usize].inherited = match history.moments.len() as u32 {
                0 => history.inherited,
                generation => Some(Maps { space: parent.space, generation }),
            };
            self.ancestry.add(&self.spaces, space);
        }
    }

    /// It removes no mapping: until the new program starts, stacks still lead into the old one.
    pub(crate) fn exec(&mut self, pid: i32, tid: i32) {
        let space = self.current(pid, tid).space;
        let history = &mut self.spaces[space as usize];
        history.exec = Some(history.moments.len() as u32);
    }

    pub fn map(&mut self, pid: i32, tid: i32, mapping: Mapping) {
        let space = self.current(pid, tid).space;
        self.map_into(space, mapping);
    }

    pub(crate) fn map_kernel(&mut self, mapping: Mapping) {
        self.map_into(KERNEL, mapping);
    }

    fn map_into(&mut self, space: u32, mapping: Mapping) {
        let history = &mut self.spaces[space as usize];
        history.space.push(mapping);
        history.moments.push(self.now);
    }

    fn current(&mut self, pid: i32, tid: i32) -> Version {
        let known = self.threads.get(&tid).and_then(|versions| versions.last().copied());
        known.unwrap_or_else(|| self.create(pid, tid, None))
    }

    fn create(&mut self, pid: i32, tid: i32, name: Option<NameId>) -> Version {
        let space = if pid == tid || pid == -1 {
            self.spaces.push(History::default());
            self.spaces.len() as u32 - 1
        } else {
            self.current(pid, pid).space
        };
        let version = Version { since: self.now, pid, name, space, born: true };
        self.push(tid, version);
        version
    }

    fn push(&mut self, tid: i32, version: Version) {
        let versions = self.threads.entry(tid).or_insert_with(|| Vec::with_capacity(2));
        versions.push(Version { since: self.now, ..version });
    }

    pub fn name(&self, name: NameId) -> &[u8] {
        &self.names[name.0 as usize]
    }

    /// Returns the thread `tid` of process `pid`, with every change up to and including `moment`.
    pub fn thread(&self, pid: i32, tid: i32, moment: Moment) -> Thread {
        let mut valid = Moment::FIRST..Moment::LAST;
        let mut version = |tid| {
            let all = self.versions(tid);
            all[..narrow(all, |version| version.since, moment, &mut valid)].last()
        };
        let own = version(tid);
        let space = own.or_else(|| version(pid)).map_or(EMPTY, |version| version.space);
        let mut maps = |space: u32| {
            let generation = narrow(&self.spaces[space as usize].moments, |&since| since, moment, &mut valid);
            Maps { space, generation: generation as u32 }
        };
        let (maps, kernel) = (maps(space), maps(KERNEL));
        Thread { pid, name: own.and_then(|version| version.name), maps, kernel, valid }
    }

    fn versions(&self, tid: i32) -> &[Version] {
        self.threads.get(&tid).map_or(&[], Vec::as_slice)
    }

    /// If a thread had no name at first, this returns the one that it was given later.
    pub fn name_in_hindsight(&self, tid: i32) -> Option<NameId> {
        let (_, later) = self.versions(tid).split_first().filter(|(first, _)| first.name.is_none())?;
        later.iter().take_while(|version| !version.born).find_map(|version| version.name)
    }

    pub fn last_name(&self, tid: i32) -> Option<NameId> {
        self.versions(tid).iter().rev().find_map(|version| version.name)
    }

    pub fn find(&self, mut maps: Maps, address: u64) -> Option<&Mapping> {
        let mut forebears = 0;
        loop {
            let history = &self.spaces[maps.space as usize];
            if let found @ Some(_) = history.space.find(maps.generation as usize, address) {
                return found;
            }
            (maps, forebears) = (history.inherited?, forebears + 1);
            if forebears > NEAR_FOREBEARS
                && let Some(found) = self.ancestry.find(maps, address)
            {
                return found;
            }
        }
    }

    /// Returns an address up to which, from `address` on, [`Self::find`] has one answer. It is not the highest such.
    pub fn same_below(&self, mut maps: Maps, address: u64) -> u64 {
        let mut limit = u64::MAX;
        for _ in 0..=NEAR_FOREBEARS {
            let (history, generation) = (&self.spaces[maps.space as usize], maps.generation as usize);
            limit = limit.min(history.space.same_below(generation, address));
            match history.inherited.filter(|_| history.space.find(generation, address).is_none()) {
                Some(inherited) => maps = inherited,
                None => return limit,
            }
        }
        address
    }
}

/// Counts the changes up to `moment`, and shrinks `valid` to the span between the nearest two.
fn narrow<T>(
    changes: &[T],
    since: impl Fn(&T) -> Moment,
    moment: Moment,
    valid: &mut Range<Moment>,
) -> usize {
    let count = changes.partition_point(|change| since(change) <= moment);
    valid.start = valid.start.max(changes[..count].last().map_or(Moment::FIRST, &since));
    valid.end = valid.end.min(changes.get(count).map_or(Moment::LAST, &since));
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: u64) -> Moment {
        Moment { time, position: 0 }
    }

    fn object(processes: &Processes, pid: i32, tid: i32, time: u64) -> Option<u32> {
        processes.find(processes.thread(pid, tid, at(time)).maps, 5).map(|mapping| mapping.object)
    }

    #[test]
    fn a_child_keeps_what_its_parent_had_at_the_fork_and_a_thread_sees_every_change() {
        let mut processes = Processes::default();
        let mapping = |object| Mapping { start: 0, end: 10, offset: 0, object, shared: 0 };
        processes.advance(at(1));
        processes.map(7, 7, mapping(1));
        processes.advance(at(2));
        processes.fork(Task { pid: 8, tid: 8, ppid: 7, ptid: 7, time: 2 }, true);
        processes.fork(Task { pid: 7, tid: 9, ppid: 7, ptid: 7, time: 2 }, true);
        processes.advance(at(4));
        processes.map(7, 7, mapping(2));
        assert_eq!([0, 3, 5].map(|time| object(&processes, 7, 7, time)), [None, Some(1), Some(2)]);
        assert_eq!(object(&processes, 8, 8, 5), Some(1));
        assert_eq!(object(&processes, 7, 9, 5), Some(2));
        assert_eq!(object(&processes, 7, 1234, 5), Some(2), "a thread whose fork was lost");
        assert_eq!(processes.thread(7, 9, at(3)).valid, at(2)..at(4));
    }

    #[test]
    fn a_reused_id_does_not_lend_its_name_to_the_thread_before_it() {
        let mut processes = Processes::default();
        processes.advance(at(1));
        processes.map(5, 5, Mapping { start: 0, end: 1, offset: 0, object: 0, shared: 0 });
        processes.rename(1, 1, b"init");
        processes.advance(at(3));
        processes.fork(Task { pid: 5, tid: 5, ppid: 1, ptid: 1, time: 3 }, true);
        assert_eq!(processes.name_in_hindsight(5), None);
        assert_eq!(processes.thread(5, 5, at(4)).name.map(|name| processes.name(name)), Some(&b"init"[..]));
    }
}

//! Tasks as they are now, numbered so that an analysis can keep its state for each in an array.

use std::ops::Index;

use ferf_abi::sideband::Sideband;
use foldhash::HashMap;

use crate::dense::grown;

/// A `TaskId` is a thread from its start to its end, or one CPU's idle task. A reused thread id gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TaskId(u32);

#[derive(Clone, Debug)]
pub struct Task {
    pub tid: i32,
    /// It is -1 if no record says, as is `parent`.
    pub pid: i32,
    pub parent: i32,
    /// It is empty if no record says.
    pub name: Box<[u8]>,
    /// It changes whenever `name` or `pid` may have.
    pub version: u32,
}

impl Task {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.tid == 0
    }
}

#[derive(Default)]
pub struct Tasks {
    all: Vec<Task>,
    /// The key is the thread id and, for the idle tasks, the CPU.
    living: HashMap<u64, TaskId>,
    /// Each slot has the last task that was looked up in it, which saves hashing.
    recent: Vec<Option<(u64, TaskId)>>,
}

impl Index<TaskId> for Tasks {
    type Output = Task;

    #[inline]
    fn index(&self, id: TaskId) -> &Task {
        &self.all[id.0 as usize]
    }
}

const SLOTS: usize = 1024;

/// Returns a task's key, and its slot among the recent ones.
#[inline(always)]
fn key(tid: i32, cpu: usize) -> (u64, usize) {
    let key = if tid == 0 { 1 << 32 | cpu as u64 } else { u64::from(tid as u32) };
    (key, key as usize % SLOTS)
}

impl Tasks {
    #[inline(always)]
    pub(super) fn find(&mut self, tid: i32, cpu: usize) -> TaskId {
        let (key, slot) = key(tid, cpu);
        match self.recent.get(slot) {
            Some(&Some((known, id))) if known == key => id,
            _ => self.look_up(tid, cpu),
        }
    }

    fn look_up(&mut self, tid: i32, cpu: usize) -> TaskId {
        let (key, slot) = key(tid, cpu);
        let id = self.living.get(&key).copied().unwrap_or_else(|| self.create(tid, cpu));
        *grown(&mut self.recent, slot) = Some((key, id));
        id
    }

    #[cold]
    fn create(&mut self, tid: i32, cpu: usize) -> TaskId {
        let (id, (pid, name)) =
            (TaskId(self.all.len() as u32), if tid == 0 { (0, "swapper") } else { (-1, "") });
        self.all.push(Task { tid, pid, parent: -1, name: name.as_bytes().into(), version: 1 });
        let (key, slot) = key(tid, cpu);
        self.living.insert(key, id);
        *grown(&mut self.recent, slot) = None;
        id
    }

    #[inline]
    pub(super) fn learn_process(&mut self, id: TaskId, pid: i32) {
        let task = &mut self.all[id.0 as usize];
        if task.pid == -1 && pid != -1 {
            (task.pid, task.version) = (pid, task.version.wrapping_add(1));
        }
    }

    pub(super) fn rename(&mut self, id: TaskId, name: &[u8]) {
        let task = &mut self.all[id.0 as usize];
        (task.name, task.version) = (name.into(), task.version.wrapping_add(1));
    }

    pub(super) fn apply(&mut self, record: &Sideband) {
        match *record {
            Sideband::Comm { pid, tid, name, .. } if tid != 0 => {
                let id = self.find(tid, 0);
                self.learn_process(id, pid);
                self.rename(id, name);
            }
            Sideband::Fork { task, synthesized } if task.tid != 0 => {
                let parent = self.find(task.ptid, 0);
                let id = if synthesized { self.find(task.tid, 0) } else { self.create(task.tid, 0) };
                self.learn_process(id, task.pid);
                if self[id].name.is_empty() {
                    self.rename(id, &self[parent].name.clone());
                }
                self.all[id.0 as usize].parent = task.ptid;
            }
            _ => {}
        }
    }
}

/// A `ByTask` holds something for each task.
pub struct ByTask<T>(Vec<T>);

impl<T> Default for ByTask<T> {
    fn default() -> Self {
        ByTask(Vec::new())
    }
}

impl<T: Default> ByTask<T> {
    #[inline]
    pub fn at(&mut self, id: TaskId) -> &mut T {
        grown(&mut self.0, id.0 as usize)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (TaskId, T)> {
        (0..).map(TaskId).zip(self.0.drain(..))
    }
}

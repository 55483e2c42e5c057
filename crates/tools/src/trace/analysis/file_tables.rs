//! The kernel's tables of descriptors, and which threads share each.
//!
//! Mostly a table is a process's. But `CLONE_FILES` shares one between processes, and a thread can have its own.

use std::sync::Arc;

use foldhash::HashMap;

/// A `Thread` has the ids of a process and of one of its threads.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    pub pid: i32,
    pub tid: i32,
}

/// An `Inheritance` is what a new task has of its parent's table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Inheritance {
    Copy,
    Shared,
    /// The flags of the call that made it were not seen.
    Unknown,
}

#[derive(Default)]
pub(super) struct FileTable {
    /// A copy shares these with its original until one of them changes.
    files: Arc<HashMap<i32, OpenFile>>,
    /// Something changes it without a syscall that is seen.
    opaque: bool,
    /// It counts the processes that are taken to share it, but may have a copy. While there are any, a change can be to
    /// either.
    possible_sharers: usize,
    users: usize,
}

impl FileTable {
    pub fn insert(&mut self, fd: i32, file: OpenFile) {
        if self.opaque || self.possible_sharers > 0 {
            self.remove(fd);
        } else {
            Arc::make_mut(&mut self.files).insert(fd, file);
        }
    }

    pub fn remove(&mut self, fd: i32) {
        if self.files.contains_key(&fd) {
            Arc::make_mut(&mut self.files).remove(&fd);
        }
    }

    pub fn set_lasts(&mut self, fd: i32, lasts: bool) {
        if let Some(file) = Arc::make_mut(&mut self.files).get_mut(&fd) {
            file.lasts = lasts && (file.lasts || self.possible_sharers == 0);
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&i32, &mut OpenFile) -> bool) {
        if !self.files.is_empty() {
            Arc::make_mut(&mut self.files).retain(keep);
        }
    }

    /// Forgets its files, and learns no more.
    pub fn make_opaque(&mut self) {
        (self.files, self.opaque) = (Arc::default(), true);
    }
}

type TableId = u64;

struct Process {
    /// The threads that are older than the trace use this table.
    table: TableId,
    /// It holds its first thread and those that were seen to start, as long as they live.
    threads: HashMap<i32, TableId>,
    /// It is true if the process is one of its table's `possible_sharers`.
    may_have_copy: bool,
}

#[derive(Default)]
pub(super) struct FileTables {
    tables: HashMap<TableId, FileTable>,
    processes: HashMap<i32, Process>,
    last_id: TableId,
}

impl FileTables {
    fn known_id(&self, Thread { pid, tid }: Thread) -> Option<TableId> {
        self.processes.get(&pid).map(|process| process.threads.get(&tid).copied().unwrap_or(process.table))
    }

    fn id(&mut self, thread: Thread) -> TableId {
        self.known_id(thread).unwrap_or_else(|| {
            let id = self.copy(None);
            self.start_process(thread.pid, id, false);
            id
        })
    }

    #[inline]
    pub fn file(&self, thread: Thread, fd: i32) -> Option<&OpenFile> {
        self.tables.get(&self.known_id(thread)?)?.files.get(&fd)
    }

    pub fn of(&mut self, thread: Thread) -> &mut FileTable {
        let id = self.id(thread);
        self.tables.entry(id).or_default()
    }

    /// Returns a new table that nobody uses yet, with the files of `original`.
    fn copy(&mut self, original: Option<TableId>) -> TableId {
        let files = original.and_then(|id| self.tables.get(&id)).map(|table| table.files.clone());
        self.last_id += 1;
        self.tables
            .insert(self.last_id, FileTable { files: files.unwrap_or_default(), ..FileTable::default() });
        self.last_id
    }

    fn release(&mut self, id: TableId) {
        let table = self.tables.entry(id).or_default();
        table.users = table.users.saturating_sub(1);
        if table.users == 0 {
            self.tables.remove(&id);
        }
    }

    fn assign(&mut self, Thread { pid, tid }: Thread, id: TableId) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        self.tables.entry(id).or_default().users += 1;
        process.threads.insert(tid, id).into_iter().for_each(|earlier| self.release(earlier));
    }

    fn start_process(&mut self, pid: i32, id: TableId, may_have_copy: bool) {
        let table = self.tables.entry(id).or_default();
        table.users += 1;
        table.possible_sharers += usize::from(may_have_copy);
        self.end_process(pid);
        self.processes.insert(pid, Process { table: id, threads: HashMap::default(), may_have_copy });
        self.assign(Thread { pid, tid: pid }, id);
    }

    fn end_process(&mut self, pid: i32) {
        let Some(Process { table, threads, may_have_copy }) = self.processes.remove(&pid) else { return };
        let own = self.tables.entry(table).or_default();
        own.possible_sharers = own.possible_sharers.saturating_sub(usize::from(may_have_copy));
        threads.into_values().chain([table]).for_each(|id| self.release(id));
    }

    pub fn fork(&mut self, parent: Thread, child: Thread, inheritance: Inheritance) {
        let original = self.id(parent);
        let id = if inheritance == Inheritance::Copy { self.copy(Some(original)) } else { original };
        if child.pid == parent.pid {
            // Every library's threads share, so one whose flags were not seen is taken to.
            self.assign(child, id);
        } else {
            self.start_process(child.pid, id, inheritance == Inheritance::Unknown);
        }
    }

    /// Gives a thread a table of its own, with the same files.
    pub fn unshare(&mut self, thread: Thread) {
        let original = self.id(thread);
        let (id, opaque) = (self.copy(Some(original)), self.of(thread).opaque);
        self.assign(thread, id);
        self.of(thread).opaque = opaque;
    }

    /// An exec leaves one thread, with a table of its own.
    pub fn exec(&mut self, pid: i32) {
        // The record does not say which thread it was, so all must have had the same table.
        let common = self.processes.get(&pid).filter(|all| all.threads.values().all(|&id| id == all.table));
        let id = self.copy(common.map(|process| process.table));
        self.start_process(pid, id, false);
        self.of(Thread { pid, tid: pid }).retain(|_, file| file.lasts);
    }

    pub fn exit(&mut self, Thread { pid, tid }: Thread) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        let (table, was_last) = (process.threads.remove(&tid), process.threads.is_empty());
        table.into_iter().for_each(|id| self.release(id));
        if was_last {
            self.end_process(pid);
        }
    }
}

#[derive(Clone)]
pub struct OpenFile {
    pub path: Arc<[u8]>,
    /// It is known to stay open through an exec.
    pub lasts: bool,
    /// It says when the file was opened.
    pub since: u64,
}

//! How long tasks waited for the kernel's locks.

use std::sync::Arc;

use ferf_profile::traced::{Analysis, ByTask, Caller, CallerId, Callers, TaskId, Tasks, Traced, Tracepoint};
use foldhash::HashMap;

use super::filter::{Filter, Lock, MMAP_LOCK};
use super::types::{self, MUTEX};
use crate::shared::cgroups;
use crate::shared::text::contains;

/// A `Grouping` says what a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Lock,
    /// A row has the locks that have one name, or none.
    Name,
    Task,
    Stack,
    Cgroup,
}

/// A `Measure` is a column, and a key to sort by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Acquired,
    Contended,
    Mean,
    Total,
    Longest,
    Shortest,
}

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waits {
    begun: u64,
    /// These count the waits whose end is known, and those of them that got the lock.
    ended: u64,
    acquired: u64,
    total: u64,
    longest: u64,
    shortest: Option<u64>,
}

impl Waits {
    fn end(&mut self, wait: u64, acquired: bool) {
        self.ended += 1;
        self.acquired += u64::from(acquired);
        self.total = self.total.saturating_add(wait);
        self.longest = self.longest.max(wait);
        self.shortest = Some(self.shortest.unwrap_or(wait).min(wait));
    }

    /// Counts a wait from its beginning to its end.
    pub fn add(&mut self, wait: u64, acquired: bool) {
        self.begun += 1;
        self.end(wait, acquired);
    }

    pub fn merge(&mut self, other: &Waits) {
        self.begun += other.begun;
        self.ended += other.ended;
        self.acquired += other.acquired;
        self.total = self.total.saturating_add(other.total);
        self.longest = self.longest.max(other.longest);
        self.shortest = self.shortest.into_iter().chain(other.shortest).min();
    }

    pub fn get(&self, measure: Measure) -> u64 {
        match measure {
            Measure::Acquired => self.acquired,
            Measure::Contended => self.begun,
            Measure::Mean => self.total / self.ended.max(1),
            Measure::Total => self.total,
            Measure::Longest => self.longest,
            Measure::Shortest => self.shortest.unwrap_or(0),
        }
    }
}

/// All but `waits` is of the row's first wait.
#[derive(Default)]
pub struct Row {
    pub lock: u64,
    /// These are the kernel's `LCB_F_*`, which say what kind of lock it is.
    pub flags: u64,
    /// It is `None` for the row of unknown owners.
    pub task: Option<TaskId>,
    pub stack: Vec<CallerId>,
    /// It is the function that wanted the lock, for a row of a stack.
    pub caller: Option<CallerId>,
    /// It is the cgroup's path or the lock's name, for a row of those. A lock that was allocated has none.
    pub name: Arc<[u8]>,
    pub waits: Waits,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Lock(u64),
    Name(Arc<[u8]>),
    Task(TaskId),
    Stack(Vec<u64>),
    Cgroup(u64),
    /// The waits for locks of these flags have no known owner.
    NoOwner(u64),
}

#[derive(Clone)]
pub struct Options {
    pub grouping: Grouping,
    /// The caller of a lock function is the first frame after this many that is not one too.
    pub skip: usize,
    pub filter: Filter,
    /// A wait counts for the row of the task that last got the lock after waiting, and not for the waiter's.
    pub owners: bool,
    /// It holds the cgroups that the recording need not name.
    pub cgroups: cgroups::Paths,
}

pub struct Locks {
    pub callers: Callers,
    /// It counts waits whose beginning or end was not recorded, though no loss explains it.
    pub orphans: u64,
    /// It counts the waits whose owner got the lock before they began, and so may have let it go since.
    pub presumed: u64,
    /// It holds the locks and the cgroups of the filter that no wait has been for.
    pub unmet: Filter,
    options: Options,
    rows: Vec<Row>,
    numbers: HashMap<Identity, usize>,
    /// For each task and lock, it says since when the wait has lasted, and for which row.
    open: HashMap<(TaskId, u64), Open>,
    /// The key is a lock.
    owners: HashMap<u64, Owner>,
    takes_mmap_lock: ByTask<Option<u64>>,
    stack: Vec<CallerId>,
}

/// These are the tracepoint's own functions, which lie outside the kernel's sections for locking.
const TRACING: [&[u8]; 3] =
    [b"__traceiter_contention_begin", b"trace_contention_begin", b"perf_trace_contention_begin"];

struct Open {
    since: u64,
    /// It is the row that has counted the wait, unless the filter leaves that out.
    counted: Option<usize>,
    /// It is the waiter's own row, for when it becomes the owner.
    own: Option<usize>,
}

struct Owner {
    since: u64,
    task: TaskId,
    row: usize,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Begin,
    End,
    TakingMmapLock,
    TookMmapLock,
}

impl Analysis for Locks {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &[
        Tracepoint { name: "contention_begin", kind: Kind::Begin, fields: &["lock_addr", "flags"] },
        Tracepoint { name: "contention_end", kind: Kind::End, fields: &["lock_addr", "ret?"] },
        Tracepoint { name: "mmap_lock_start_locking", kind: Kind::TakingMmapLock, fields: &[] },
        Tracepoint { name: "mmap_lock_acquire_returned", kind: Kind::TookMmapLock, fields: &[] },
    ];

    fn sample(&mut self, kind: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        let task = sample.current();
        match kind {
            Kind::Begin => self.begin(sample, task),
            Kind::End => self.end(sample, task),
            Kind::TakingMmapLock => *self.takes_mmap_lock.at(task) = Some(sample.time),
            Kind::TookMmapLock => *self.takes_mmap_lock.at(task) = None,
        }
    }
}

impl Locks {
    pub fn new(options: Options, callers: Callers) -> Locks {
        let (rows, numbers, open, owners, takes_mmap_lock, stack) = Default::default();
        let (orphans, presumed, unmet) = (0, 0, options.filter.clone());
        Locks {
            callers,
            orphans,
            presumed,
            unmet,
            options,
            rows,
            numbers,
            open,
            owners,
            takes_mmap_lock,
            stack,
        }
    }

    fn begin(&mut self, sample: &mut Traced, task: TaskId) {
        let (lock, flags) = (sample.number(0), sample.number(1));
        if let Some(open) = self.open.remove(&(task, lock))
            && if open.counted.is_some() {
                sample.losses.pairs(open.since)
            } else {
                sample.losses.none_since(open.since)
            }
        {
            // A mutex begins again when it goes from spinning to sleeping.
            if flags & MUTEX != 0 {
                self.open.insert((task, lock), open);
                return;
            }
            self.orphans += u64::from(open.counted.is_some());
        }
        let passes = self.passes(sample, task);
        let own = self.options.owners.then(|| self.row(sample, task, lock));
        let counted = passes
            .then(|| if own.is_some() { self.ownerless_row(flags) } else { self.row(sample, task, lock) });
        if let Some(row) = counted {
            self.rows[row].waits.begun += 1;
        }
        self.open.insert((task, lock), Open { since: sample.time, counted, own });
    }

    fn end(&mut self, sample: &mut Traced, task: TaskId) {
        // A signal or a timeout ends a wait with an error.
        let (lock, acquired) = (sample.number(0), sample.number(1) == 0);
        let Some(open) = self.open.remove(&(task, lock)) else {
            self.orphans += 1;
            self.owners.remove(&lock);
            return;
        };
        if let Some(mut row) = open.counted.filter(|_| sample.losses.pairs(open.since)) {
            let is_credible = |owner: &&Owner| owner.task != task && sample.losses.none_since(owner.since);
            if let Some(owner) = self.owners.get(&lock).filter(is_credible) {
                self.presumed += u64::from(owner.since < open.since);
                self.rows[row].waits.begun -= 1;
                row = owner.row;
                self.rows[row].waits.begun += 1;
            }
            self.rows[row].waits.end(sample.time.saturating_sub(open.since), acquired);
        }
        if let Some(row) = open.own.filter(|_| acquired) {
            self.owners.insert(lock, Owner { since: sample.time, task, row });
        }
    }

    fn passes(&mut self, sample: &Traced, task: TaskId) -> bool {
        let (address, flags) = (sample.number(0), sample.number(1));
        let mut passes = self.options.filter.types.is_empty() || self.options.filter.types.contains(&flags);
        if !self.options.filter.locks.is_empty() {
            let name = self.options.filter.has_names().then(|| self.lock_name(sample, task));
            let is_it = |lock: &Lock| match lock {
                Lock::Address(wanted) => *wanted == address,
                Lock::Name(wanted) => name.as_deref() == Some(wanted.as_bytes()),
            };
            self.unmet.locks.retain(|lock| !is_it(lock));
            passes &= self.options.filter.locks.iter().any(is_it);
        }
        if !self.options.filter.cgroups.is_empty() {
            let path = self.cgroup_path(sample, sample.cgroup().unwrap_or(0));
            self.unmet.cgroups.retain(|wanted| wanted.as_bytes() != &*path);
            passes &= self.options.filter.cgroups.iter().any(|wanted| wanted.as_bytes() == &*path);
        }
        let functions = &self.options.filter.functions;
        let is_wanted = |caller: &Caller| functions.iter().any(|part| contains(caller.name(), part));
        passes && (functions.is_empty() || self.callers.first(sample, is_wanted).is_some())
    }

    /// Returns the name of the lock that a wait begins for. A static lock has a symbol.
    fn lock_name(&mut self, sample: &Traced, task: TaskId) -> Arc<[u8]> {
        let taking = self.takes_mmap_lock.at(task).is_some_and(|since| sample.losses.none_since(since));
        if taking && types::is_rwsem(sample.number(1)) {
            return MMAP_LOCK.as_bytes().into();
        }
        let variable = self.callers.in_kernel(sample, sample.number(0));
        variable.map(|id| self.callers[id].name().into()).unwrap_or_default()
    }

    fn cgroup_path(&self, sample: &Traced, id: u64) -> Arc<[u8]> {
        let path = sample.cgroup_path(id).or_else(|| self.options.cgroups.get(&id).cloned());
        path.unwrap_or_else(|| cgroups::unnamed(id))
    }

    fn ownerless_row(&mut self, flags: u64) -> usize {
        // Only the table of callers has a column for the type.
        let key = if self.options.grouping == Grouping::Stack { flags } else { 0 };
        let key = if key & MUTEX != 0 { MUTEX } else { key };
        *self.numbers.entry(Identity::NoOwner(key)).or_insert_with(|| {
            self.rows.push(Row { flags, name: b"Unknown"[..].into(), ..Row::default() });
            self.rows.len() - 1
        })
    }

    fn row(&mut self, sample: &Traced, task: TaskId, lock: u64) -> usize {
        let grouping = self.options.grouping;
        let plain = match grouping {
            Grouping::Task => Identity::Task(task),
            Grouping::Cgroup => Identity::Cgroup(sample.cgroup().unwrap_or(0)),
            _ => Identity::Lock(lock),
        };
        if let Some(&row) = self.numbers.get(&plain) {
            return row;
        }
        if grouping == Grouping::Stack {
            self.callers.walk(sample, &mut self.stack);
        }
        let name = match plain {
            Identity::Cgroup(id) => Some(self.cgroup_path(sample, id)),
            _ => matches!(grouping, Grouping::Lock | Grouping::Name).then(|| self.lock_name(sample, task)),
        };
        let is_locking =
            |caller: &Caller| caller.waits || TRACING.iter().any(|name| caller.name().starts_with(name));
        let outer = self.stack.iter().skip(self.options.skip).copied();
        let outer = outer.filter(|&frame| !is_locking(&self.callers[frame]));
        let caller = outer.clone().next();
        let identity = match grouping {
            Grouping::Name => Identity::Name(name.clone().unwrap_or_default()),
            Grouping::Stack => Identity::Stack(outer.map(|frame| self.callers[frame].address).collect()),
            _ => plain,
        };
        let row = *self.numbers.entry(identity).or_insert_with(|| {
            let (flags, stack, name) = (sample.number(1), self.stack.clone(), name.unwrap_or_default());
            self.rows.push(Row {
                lock,
                flags,
                task: Some(task),
                stack,
                caller,
                name,
                waits: Waits::default(),
            });
            self.rows.len() - 1
        });
        if grouping == Grouping::Name {
            self.numbers.insert(Identity::Lock(lock), row);
        }
        row
    }

    /// Returns the waits that had not ended when the recording did.
    pub fn unfinished(&self) -> usize {
        self.open.values().filter(|open| open.counted.is_some()).count()
    }

    /// Returns the rows with the largest first, or else by thread id and address.
    pub fn rows(&self, key: Option<Measure>, tasks: &Tasks) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().filter(|row| row.waits.begun > 0).collect();
        rows.sort_by_key(|row| {
            let task = row.task.filter(|_| self.options.grouping == Grouping::Task);
            (std::cmp::Reverse(key.map(|key| row.waits.get(key))), task.map(|task| tasks[task].tid), row.lock)
        });
        rows
    }
}

//! How long tasks waited for the kernel's locks.

use ferf_profile::traced::{Analysis, Caller, CallerId, Callers, TaskId, Tasks, Traced, Tracepoint};
use foldhash::HashMap;

/// A `Grouping` says what a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Lock,
    /// A row has the locks that have one name, or none.
    Name,
    Task,
    Stack,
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
pub struct Row {
    pub lock: u64,
    /// These are the kernel's `LCB_F_*`, which say what kind of lock it is.
    pub flags: u64,
    pub task: TaskId,
    pub stack: Vec<CallerId>,
    /// It is the function that wanted the lock, for a row of a stack.
    pub caller: Option<CallerId>,
    /// It is the lock's own address as a place in the kernel, for a row of a lock or a name. A static lock has a
    /// symbol.
    pub variable: Option<CallerId>,
    pub waits: Waits,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Lock(u64),
    Name(Box<[u8]>),
    Task(TaskId),
    Stack(Vec<u64>),
}

pub struct Locks {
    pub callers: Callers,
    /// It counts waits whose beginning or end was not recorded, though no loss explains it.
    pub orphans: u64,
    grouping: Grouping,
    skip: usize,
    rows: Vec<Row>,
    numbers: HashMap<Identity, usize>,
    /// For each task and lock, it says since when the wait has lasted, and for which row.
    open: HashMap<(TaskId, u64), Open>,
    stack: Vec<CallerId>,
}

const MUTEX: u64 = 1 << 5;
/// These are the tracepoint's own functions, which lie outside the kernel's sections for locking.
const TRACING: [&[u8]; 3] =
    [b"__traceiter_contention_begin", b"trace_contention_begin", b"perf_trace_contention_begin"];

struct Open {
    since: u64,
    row: usize,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Begin,
    End,
}

impl Analysis for Locks {
    type Kind = Kind;
    const TRACEPOINTS: &'static [Tracepoint<Kind>] = &[
        Tracepoint { name: "contention_begin", kind: Kind::Begin, fields: &["lock_addr", "flags"] },
        Tracepoint { name: "contention_end", kind: Kind::End, fields: &["lock_addr", "ret?"] },
    ];

    fn sample(&mut self, kind: Kind, sample: &mut Traced, _: &mut Vec<u8>) {
        let (task, lock) = (sample.current(), sample.number(0));
        let open = self.open.remove(&(task, lock));
        let known = open.is_some();
        match (kind, open.filter(|open| sample.losses.pairs(open.since))) {
            // A mutex begins again when it goes from spinning to sleeping.
            (Kind::Begin, Some(open)) if sample.number(1) & MUTEX != 0 => {
                _ = self.open.insert((task, lock), open)
            }
            (Kind::Begin, open) => {
                self.orphans += u64::from(open.is_some());
                let row = self.row(sample, task, lock);
                self.rows[row].waits.begun += 1;
                self.open.insert((task, lock), Open { since: sample.time, row });
            }
            (Kind::End, Some(Open { since, row })) => {
                let (waits, wait) = (&mut self.rows[row].waits, sample.time.saturating_sub(since));
                waits.ended += 1;
                // A signal or a timeout ends a wait with an error.
                waits.acquired += u64::from(sample.number(1) == 0);
                waits.total = waits.total.saturating_add(wait);
                waits.longest = waits.longest.max(wait);
                waits.shortest = Some(waits.shortest.unwrap_or(wait).min(wait));
            }
            (Kind::End, None) => self.orphans += u64::from(!known),
        }
    }
}

impl Locks {
    /// The caller of a lock function is the first frame after `skip` that is not one too.
    pub fn new(grouping: Grouping, callers: Callers, skip: usize) -> Locks {
        let (rows, numbers, open, stack) = Default::default();
        Locks { callers, orphans: 0, grouping, skip, rows, numbers, open, stack }
    }

    fn row(&mut self, sample: &Traced, task: TaskId, lock: u64) -> usize {
        let plain = if self.grouping == Grouping::Task { Identity::Task(task) } else { Identity::Lock(lock) };
        if let Some(&row) = self.numbers.get(&plain) {
            return row;
        }
        if self.grouping == Grouping::Stack {
            self.callers.walk(sample, &mut self.stack);
        }
        let is_by_lock = matches!(self.grouping, Grouping::Lock | Grouping::Name);
        let variable = is_by_lock.then(|| self.callers.in_kernel(sample, lock)).flatten();
        let is_locking =
            |caller: &Caller| caller.waits || TRACING.iter().any(|name| caller.name().starts_with(name));
        let outer =
            self.stack.iter().skip(self.skip).copied().filter(|&frame| !is_locking(&self.callers[frame]));
        let caller = outer.clone().next();
        let identity = match self.grouping {
            Grouping::Lock => Identity::Lock(lock),
            Grouping::Name => {
                Identity::Name(variable.map(|id| self.callers[id].name().into()).unwrap_or_default())
            }
            Grouping::Task => Identity::Task(task),
            Grouping::Stack => Identity::Stack(outer.map(|frame| self.callers[frame].address).collect()),
        };
        let row = *self.numbers.entry(identity).or_insert_with(|| {
            let (flags, stack) = (sample.number(1), self.stack.clone());
            self.rows.push(Row { lock, flags, task, stack, caller, variable, waits: Waits::default() });
            self.rows.len() - 1
        });
        if self.grouping == Grouping::Name {
            self.numbers.insert(plain, row);
        }
        row
    }

    /// Returns the waits that had not ended when the recording did.
    pub fn unfinished(&self) -> usize {
        self.open.len()
    }

    /// Returns the rows with the largest first, or else by thread id and address.
    pub fn rows(&self, key: Option<Measure>, tasks: &Tasks) -> Vec<&Row> {
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by_key(|row| {
            let tid = if self.grouping == Grouping::Task { tasks[row.task].tid } else { 0 };
            (std::cmp::Reverse(key.map(|key| row.waits.get(key))), tid, row.lock)
        });
        rows
    }
}

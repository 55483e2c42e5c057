//! The tables of `lock contention --user`, and the stacks of its locks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ferf_profile::traced::{TaskId, Tasks};
use ferf_samples::Resolver;

use super::analysis::Futexes;
use super::kinds::Kind;
use super::locks::{Cause, Lock, Party};
use crate::lock::analysis::{Measure, Waits};
use crate::lock::text::{self, duration};
use crate::shared::text::{Text, put, shown};

/// Unless more are asked for, this many locks have their stacks shown, and each has this many on either side.
const MAX_LOCKS: usize = 5;
const MAX_STACKS: usize = 3;
/// Unless `-E` is given, the tables of waits that are not for locks have this many rows.
const MAX_OTHER_ROWS: usize = 10;

/// `Rows` says what a row of the table of locks stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    LocksWithStacks,
    Locks,
    Waiters,
    Holders,
}

pub struct View<'a> {
    pub futexes: &'a Futexes,
    pub tasks: &'a Tasks,
    pub resolver: &'a Resolver<'a>,
    pub rows: Rows,
    pub columns: &'a [Measure],
    pub key: Measure,
    pub entries: Option<usize>,
    pub threads: bool,
    pub header: bool,
    pub verbose: bool,
}

/// A `Row` is a line of a table. The cells that it does not have are empty.
#[derive(Default)]
struct Row<'a> {
    waits: Waits,
    kind: &'static str,
    lock: Option<&'a Lock>,
    who: String,
}

impl<'a> View<'a> {
    fn thread(&self, task: TaskId) -> String {
        format!("{} {}", self.tasks[task].tid, shown(&self.tasks[task].name))
    }

    /// Returns a line for each frame, or the one line of a thread.
    fn lines(&self, party: Party) -> Vec<String> {
        match party {
            Party::Thread(task) => vec![self.thread(task)],
            Party::Stack(id) => self.futexes.stacks[id]
                .functions
                .iter()
                .map(|function| function.describe(self.resolver))
                .collect(),
        }
    }

    fn who(&self, party: Party) -> String {
        match party {
            Party::Thread(task) => self.thread(task),
            Party::Stack(id) => (self.futexes.stacks[id].caller())
                .map_or_else(|| "Unknown".to_owned(), |caller| caller.describe(self.resolver)),
        }
    }

    fn cause(&self, cause: Cause) -> String {
        match cause {
            Cause::Holder(party) => self.who(party),
            Cause::WakingUp => "(waking up)".to_owned(),
            Cause::Unknown => "(no release seen)".to_owned(),
        }
    }

    /// Returns the locks, or else the futexes whose use is unknown, with the largest first.
    fn locks(&self, known: bool) -> Vec<&'a Lock> {
        let is_wanted = |lock: &&Lock| lock.kind.is_lock() == known && lock.waits.get(Measure::Contended) > 0;
        let mut locks: Vec<&Lock> = self.futexes.locks.iter().filter(is_wanted).collect();
        locks.sort_by_key(|lock| Reverse(lock.waits.get(self.key)));
        locks
    }

    /// Joins the entries that read the same.
    fn joined(
        &self,
        lock: Option<&'a Lock>,
        entries: impl Iterator<Item = (&'static str, String, &'a Waits)>,
    ) -> Vec<Row<'a>> {
        let mut sums = BTreeMap::<_, Waits>::new();
        entries.for_each(|(kind, who, waits)| sums.entry((kind, who)).or_default().merge(waits));
        let mut rows: Vec<Row> =
            sums.into_iter().map(|((kind, who), waits)| Row { waits, kind, lock, who }).collect();
        rows.sort_by_key(|row| Reverse(row.waits.get(self.key)));
        rows
    }

    fn waiter_rows(&self, lock: &'a Lock) -> Vec<Row<'a>> {
        let waiters = lock.waiters.iter();
        self.joined(
            Some(lock),
            waiters.map(|(&(party, kind), waits)| (kind.with_access(), self.who(party), waits)),
        )
    }

    fn lock_rows(&self, known: bool) -> Vec<Row<'a>> {
        let rows_of = |lock: &'a Lock| match self.rows {
            Rows::Waiters => self.waiter_rows(lock),
            Rows::Holders => {
                let causes = lock.causes.iter();
                self.joined(
                    Some(lock),
                    causes.map(|(&cause, waits)| (lock.kind.name(), self.cause(cause), waits)),
                )
            }
            Rows::Locks | Rows::LocksWithStacks => {
                let who = self.waiter_rows(lock).swap_remove(0).who;
                vec![Row { waits: lock.waits, kind: lock.kind.name(), lock: Some(lock), who }]
            }
        };
        let mut rows: Vec<Row> = self.locks(known).into_iter().flat_map(rows_of).collect();
        rows.sort_by_key(|row| Reverse(row.waits.get(self.key)));
        rows
    }

    fn idle_rows(&self) -> Vec<Row<'a>> {
        let idle = self.futexes.idle.iter();
        self.joined(None, idle.map(|(&(party, kind), waits)| (kind.name(), self.who(party), waits)))
    }

    fn who_title(&self, has_locks: bool) -> &'static str {
        match self.rows {
            Rows::Holders if has_locks => "holder",
            _ if self.threads => "thread",
            _ if has_locks => "top caller",
            _ => "caller",
        }
    }

    fn table(&self, out: &mut Vec<u8>, title: &str, rows: &[Row], max: usize) {
        let Some(first) = rows.first() else { return };
        let (kept, rest) = rows.split_at(rows.len().min(self.entries.unwrap_or(max)));
        let names: Vec<String> =
            kept.iter().map(|row| row.lock.map(Lock::name).unwrap_or_default()).collect();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0).clamp(4, 40);
        if self.header {
            let start = if out.is_empty() { "" } else { "\n" };
            text::titles(out.text(start).text(title), self.columns);
            out.right("type", 10);
            if first.lock.is_some() {
                put!(out, "{:>9}   {:width$}", "pid", "lock");
            }
            put!(out, "   {}\n\n", self.who_title(first.lock.is_some()));
        }
        for (row, name) in kept.iter().zip(names) {
            text::cells(out, self.columns, &row.waits);
            out.right(row.kind, 10);
            if let Some(lock) = row.lock {
                put!(out, "{:9}   {name:width$}", self.tasks[lock.task].pid);
            }
            put!(out, "   {}\n", row.who);
        }
        if self.header && self.entries.is_none() && !rest.is_empty() {
            put!(out, "  and {} more rows, which -E shows\n", rest.len());
        }
    }

    /// Writes one side of a lock. Each entry has a verb, and the party that it is about.
    fn side(&self, out: &mut Vec<u8>, lock: &Lock, mut entries: Vec<(&Waits, &str, Option<Party>)>) {
        let amount = |time: u64| {
            let share = 100.0 * time as f64 / lock.waits.get(Measure::Total).max(1) as f64;
            format!("{:>12} {share:5.1}%", duration(time))
        };
        entries.sort_by_key(|&(waits, verb, party)| (Reverse(waits.get(Measure::Total)), verb, party));
        let max = if self.verbose { usize::MAX } else { MAX_STACKS };
        let (kept, rest) = entries.split_at(entries.len().min(max));
        for &(waits, verb, party) in kept {
            let lines = party.map(|party| self.lines(party)).unwrap_or_default();
            let first = lines.first().map_or(if party.is_some() { "Unknown" } else { "" }, String::as_str);
            put!(out, "{}\n", format!("{}  {verb:11} {first}", amount(waits.get(Measure::Total))).trim_end());
            lines.iter().skip(1).for_each(|line| put!(out, "{:33}{line}\n", ""));
        }
        if !rest.is_empty() {
            let time =
                rest.iter().fold(0u64, |sum, (waits, ..)| sum.saturating_add(waits.get(Measure::Total)));
            put!(out, "{}  in {} more, which -v shows\n", amount(time), rest.len());
        }
    }

    fn stacks(&self, out: &mut Vec<u8>, lock: &Lock) {
        let (task, shared) =
            (&self.tasks[lock.task], if lock.is_shared { ", shared with other processes" } else { "" });
        put!(out, "\n{}: {} in process {}{shared}\n", lock.name(), lock.kind.name(), task.pid);
        let waiters = lock.waiters.iter().map(|(&(party, kind), waits)| match kind {
            Kind::Read => (waits, "reader in", Some(party)),
            Kind::Write => (waits, "writer in", Some(party)),
            _ => (waits, "waited in", Some(party)),
        });
        self.side(out, lock, waiters.collect());
        let causes = lock.causes.iter().map(|(&cause, waits)| match cause {
            Cause::Holder(party) => {
                (waits, if lock.kind.is_lock() { "held until" } else { "woken by" }, Some(party))
            }
            Cause::WakingUp => (waits, "waking up, after the release", None),
            Cause::Unknown => (waits, "no release seen", None),
        });
        self.side(out, lock, causes.collect());
    }

    pub fn tables(&self, out: &mut Vec<u8>) {
        let with_stacks = |out: &mut Vec<u8>, known: bool, usual: usize| {
            let max = self.entries.unwrap_or(if self.verbose { usize::MAX } else { usual });
            for lock in self.locks(known).into_iter().take(max).filter(|_| self.rows == Rows::LocksWithStacks)
            {
                self.stacks(out, lock);
            }
        };
        let locks = self.lock_rows(true);
        if locks.is_empty() && self.header {
            out.text("No thread was seen to wait for a lock.\n");
        }
        self.table(out, "", &locks, usize::MAX);
        with_stacks(out, true, MAX_LOCKS);
        let title = "Futexes of unknown use, which may be locks or idle waits:\n";
        self.table(out, title, &self.lock_rows(false), MAX_OTHER_ROWS);
        with_stacks(out, false, 1);
        self.table(out, "Idle waits, which are not for locks:\n", &self.idle_rows(), MAX_OTHER_ROWS);
    }

    /// Writes the rows of all tables with `separator` between the cells, and with times in nanoseconds.
    pub fn separated(&self, out: &mut Vec<u8>, separator: &str) {
        let between = format!("{separator} ");
        if self.header {
            let mut titles: Vec<_> =
                self.columns.iter().map(|&measure| text::title_and_width(measure).0).collect();
            titles.extend(["class", "type", "pid", "address", "lock", self.who_title(true)]);
            put!(out, "# output: {}\n", titles.join(&between));
        }
        let tables =
            [("lock", self.lock_rows(true)), ("unknown", self.lock_rows(false)), ("idle", self.idle_rows())];
        for (class, rows) in tables {
            for row in rows.iter().take(self.entries.unwrap_or(usize::MAX)) {
                let mut cells: Vec<_> =
                    self.columns.iter().map(|&measure| row.waits.get(measure).to_string()).collect();
                cells.extend([class, row.kind].map(str::to_owned));
                cells.extend(row.lock.map_or_else(Default::default, |lock| {
                    let pid = self.tasks[lock.task].pid.to_string();
                    [pid, format!("{:x}", lock.address), text::escaped(&lock.name(), separator)]
                }));
                cells.push(text::escaped(&row.who, separator));
                put!(out, "{}\n", cells.join(&between));
            }
        }
    }
}

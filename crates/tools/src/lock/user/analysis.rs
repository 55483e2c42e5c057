//! How long threads waited on futexes, and who kept them waiting.
//!
//! A thread that unlocks while another sleeps must ask the kernel to wake that one. So each wake on a lock's words is a
//! release, with the holder's stack. It is charged with the time that each waiter has waited since the release before.

use ferf_abi::sideband::Sideband;
use ferf_profile::traced::{Analysis, Losses, TaskId, Traced, Tracepoint};
use foldhash::HashMap;

use super::kinds::{Call, Kind, command};
use super::locks::{Cause, Lock, Party, Word};
use super::stacks::{StackId, Stacks};
use crate::lock::analysis::Waits;
use crate::lock::filter::Filter;

/// A wait that slept ends with 0, or with one of these: a timeout, a signal, or the kernel's own codes for a restart.
const GAVE_UP: [i64; 6] = [-110, -4, -512, -513, -514, -516];

pub struct Options {
    /// It is true if the parties are threads, and not stacks.
    pub threads: bool,
    pub filter: Filter,
    /// It is ferf's own process during a live watch.
    pub ignored: Option<i32>,
}

#[derive(Clone, Copy)]
pub enum Edge {
    Enter,
    Exit,
}

struct Wait {
    since: u64,
    party: Party,
    kind: Kind,
    /// An idle wait has none.
    lock: Option<usize>,
    /// It is false if a filter leaves the wait out.
    counts: bool,
    /// It is the time of the last release during the wait, or else `since`.
    charged_until: u64,
    charges: Vec<(Party, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Woken,
    GaveUp,
    StillWaiting,
}

pub struct Futexes {
    pub stacks: Stacks,
    pub locks: Vec<Lock>,
    pub idle: HashMap<(Party, Kind), Waits>,
    /// It counts the calls of which only the exit was seen.
    pub without_entry: u64,
    /// These count the waits for locks that were going on when the recording began, and when it ended.
    pub ongoing_at_start: u64,
    pub ongoing_at_end: u64,
    options: Options,
    /// The key is a lock's start with its type, because memory is used again.
    by_start: HashMap<(Word, &'static str), usize>,
    /// It has the lock of the last wait on each word.
    by_word: HashMap<Word, usize>,
    /// It has each thread that has made a call, with its wait if it is in one.
    threads: HashMap<TaskId, Option<Wait>>,
    now: u64,
}

impl Analysis for Futexes {
    type Kind = Edge;
    const TRACEPOINTS: &'static [Tracepoint<Edge>] = &[
        Tracepoint { name: "sys_enter_futex", kind: Edge::Enter, fields: &["uaddr", "op", "val", "uaddr2"] },
        Tracepoint { name: "sys_exit_futex", kind: Edge::Exit, fields: &["ret"] },
    ];

    fn sample(&mut self, edge: Edge, sample: &mut Traced, _: &mut Vec<u8>) {
        let task = sample.current();
        self.now = self.now.max(sample.time);
        if Some(sample.tasks[task].pid) == self.options.ignored {
            return;
        }
        let was_found = matches!(edge, Edge::Enter) && sample.was_found_blocked();
        // A thread's own calls say more of it than the recorder could.
        if was_found && self.threads.contains_key(&task) {
            return;
        }
        let earlier = self.threads.insert(task, None);
        self.without_entry +=
            u64::from(matches!((edge, &earlier), (Edge::Exit, None)) && sample.losses.none_since(0));
        let wait = earlier.flatten();
        if let Some(lock) = wait.as_ref().and_then(|wait| wait.lock) {
            self.locks[lock].waiting.retain(|&waiting| waiting != task);
        }
        match (edge, wait) {
            (Edge::Enter, wait) => {
                sample.losses.unpaired += u64::from(wait.is_some_and(|wait| wait.counts));
                self.enter(sample, task);
                if let Some(Some(wait)) = self.threads.get(&task).filter(|_| was_found) {
                    self.ongoing_at_start += u64::from(wait.counts && wait.kind.is_lock());
                }
            }
            (Edge::Exit, Some(wait)) => match sample.number(0) as i64 {
                0 => self.end(wait, End::Woken, sample.losses),
                error if GAVE_UP.contains(&error) => self.end(wait, End::GaveUp, sample.losses),
                // The word had changed, so the thread never slept.
                _ => {}
            },
            (Edge::Exit, None) => {}
        }
    }

    fn wants_switch_records(&self) -> bool {
        true
    }

    /// An exit shows that the recording went on until then.
    fn switch_record(&mut self, _: &Sideband, sample: &mut Traced, _: &mut Vec<u8>) {
        self.now = self.now.max(sample.time);
    }
}

impl Futexes {
    pub fn new(options: Options, stacks: Stacks) -> Futexes {
        let (locks, idle, by_start, by_word, threads) = Default::default();
        let (without_entry, ongoing_at_start, ongoing_at_end, now) = (0, 0, 0, 0);
        Futexes {
            stacks,
            locks,
            idle,
            without_entry,
            ongoing_at_start,
            ongoing_at_end,
            options,
            by_start,
            by_word,
            threads,
            now,
        }
    }

    fn party(&self, task: TaskId, stack: StackId) -> Party {
        if self.options.threads { Party::Thread(task) } else { Party::Stack(stack) }
    }

    fn enter(&mut self, sample: &Traced, task: TaskId) {
        use command::{
            CMP_REQUEUE, CMP_REQUEUE_PI, LOCK_PI, LOCK_PI2, REQUEUE, UNLOCK_PI, WAIT, WAIT_BITSET,
            WAIT_REQUEUE_PI, WAKE, WAKE_BITSET, WAKE_OP,
        };
        let call = Call { address: sample.number(0), op: sample.number(1), value: sample.number(2) as u32 };
        match call.command() {
            WAIT | WAIT_BITSET | LOCK_PI | LOCK_PI2 | WAIT_REQUEUE_PI => self.begin(sample, task, call),
            WAKE | WAKE_BITSET | UNLOCK_PI | REQUEUE | CMP_REQUEUE | CMP_REQUEUE_PI => {
                self.release(sample, task, call)
            }
            WAKE_OP => {
                self.release(sample, task, call);
                self.release(sample, task, Call { address: sample.number(3), ..call });
            }
            _ => {}
        }
    }

    fn begin(&mut self, traced: &Traced, task: TaskId, call: Call) {
        let wait = traced.with_sample(|resolver, sample| {
            let stack = self.stacks.walk(resolver, sample);
            let kind = stack
                .evidence
                .kind_of(call, |id| id > 0 && resolver.processes.last_name(id as i32).is_some());
            let lock = (!kind.is_idle()).then(|| {
                let start = Call { address: stack.evidence.lock_address(kind, call), ..call };
                let lock = *self
                    .by_start
                    .entry((Word::of(resolver, sample, start), kind.name()))
                    .or_insert_with(|| {
                        self.locks.push(Lock::new(resolver, sample, task, kind, start));
                        self.locks.len() - 1
                    });
                self.by_word.insert(Word::of(resolver, sample, call), lock);
                self.locks[lock].waiting.push(task);
                lock
            });
            let (party, counts, since) =
                (self.party(task, stack.id), self.passes(stack.id, lock), traced.time);
            Wait { since, party, kind, lock, counts, charged_until: since, charges: Vec::new() }
        });
        self.threads.insert(task, wait);
    }

    fn passes(&self, stack: StackId, lock: Option<usize>) -> bool {
        let Filter { locks, functions, .. } = &self.options.filter;
        let is_on_stack =
            |part: &String| self.stacks[stack].functions.iter().any(|function| function.name.contains(part));
        (locks.is_empty() || lock.is_some_and(|lock| locks.iter().any(|wanted| self.locks[lock].is(wanted))))
            && (functions.is_empty() || functions.iter().any(is_on_stack))
    }

    fn release(&mut self, traced: &Traced, task: TaskId, call: Call) {
        let found = traced.with_sample(|resolver, sample| {
            let number = *self.by_word.get(&Word::of(resolver, sample, call))?;
            let is_awaited = !self.locks[number].waiting.is_empty() || self.locks[number].given_up.is_some();
            is_awaited.then(|| (number, self.stacks.walk(resolver, sample)))
        });
        let Some((number, stack)) = found.flatten() else { return };
        let (holder, lock) = (self.party(task, stack.id), &mut self.locks[number]);
        let is_next = lock.given_up.is_some_and(|(since, _)| traced.losses.none_since(since));
        lock.charge_given_up(if is_next { Cause::Holder(holder) } else { Cause::Unknown });
        for waiter in &lock.waiting {
            let Some(Some(wait)) = self.threads.get_mut(waiter) else { continue };
            let time = traced.time.saturating_sub(wait.charged_until);
            wait.charged_until += time;
            match wait.charges.iter_mut().find(|(known, _)| *known == holder) {
                Some((_, sum)) => *sum += time,
                None => wait.charges.push((holder, time)),
            }
            // The waker can have a frame where the waiter has none, as `sem_post` does in a stripped glibc.
            if let (Kind::Unknown, Some(kind)) =
                (wait.kind, stack.evidence.kind.filter(|kind| kind.is_idle()))
            {
                wait.kind = kind;
            }
        }
    }

    fn end(&mut self, wait: Wait, end: End, losses: &mut Losses) {
        if !wait.counts || !losses.pairs(wait.since) {
            return;
        }
        let (length, is_woken) = (self.now.saturating_sub(wait.since), end == End::Woken);
        let Some(lock) = wait.lock.filter(|_| !wait.kind.is_idle()).map(|lock| &mut self.locks[lock]) else {
            return self.idle.entry((wait.party, wait.kind)).or_default().add(length, is_woken);
        };
        self.ongoing_at_end += u64::from(end == End::StillWaiting && wait.kind.is_lock());
        lock.waits.add(length, is_woken);
        lock.waiters.entry((wait.party, wait.kind)).or_default().add(length, is_woken);
        for &(holder, time) in &wait.charges {
            lock.causes.entry(Cause::Holder(holder)).or_default().add(time, is_woken);
        }
        let rest = match end {
            End::Woken if !wait.charges.is_empty() => lock.causes.entry(Cause::WakingUp).or_default(),
            // A mutex stays marked as contended, so its holder will still ask for a wake.
            End::GaveUp if wait.kind == Kind::Mutex => {
                &mut lock.given_up.get_or_insert((self.now, Waits::default())).1
            }
            _ => lock.causes.entry(Cause::Unknown).or_default(),
        };
        rest.add(self.now.saturating_sub(wait.charged_until), is_woken);
    }

    /// Counts the waits that had not ended, up to the recording's `end` or else its last event.
    pub fn finish(&mut self, end: Option<u64>, losses: &mut Losses) {
        self.now = self.now.max(end.unwrap_or(0));
        for wait in std::mem::take(&mut self.threads).into_values().flatten() {
            self.end(wait, End::StillWaiting, losses);
        }
        self.locks.iter_mut().for_each(|lock| lock.charge_given_up(Cause::Unknown));
    }
}

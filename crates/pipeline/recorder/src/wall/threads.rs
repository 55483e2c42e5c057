//! All watched threads, which take their changes in time order.

use ferf_abi::span::State;
use ferf_machine::Activity;
use foldhash::{HashMap, HashSet};

use super::changes::{Change, TimedChange};
use super::thread::{Sink, Thread};

/// A `Wait` is a thread's time in the blocked state, by its start.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub pid: i32,
    pub tid: i32,
    pub since: u64,
}

#[derive(Default)]
pub(super) struct Threads {
    /// It is true if new threads are watched too.
    pub follows_births: bool,
    /// It is true if the clock samples only user space, or only the kernel.
    pub is_clock_partial: bool,
    all: HashMap<i32, Thread>,
    /// Under `-a`, a thread leaves its CPU once more after its exit.
    exited: HashSet<i32>,
    is_losing: bool,
    /// These waits began without a stack, the oldest first. Most have ended.
    unread: Vec<Wait>,
}

impl Threads {
    pub fn ids(&self) -> Vec<(i32, i32)> {
        self.all.values().map(|thread| (thread.pid, thread.tid)).collect()
    }

    pub fn has_unread_waits(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Gives `read` each wait that goes on without a stack, until it returns `false`. That one and the later ones come again.
    pub fn offer_unread_waits(&mut self, mut read: impl FnMut(Wait) -> bool) {
        self.unread
            .retain(|wait| self.all.get(&wait.tid).is_some_and(|thread| lacks_stack(thread, wait.since)));
        let done = self.unread.iter().take_while(|&&wait| read(wait)).count();
        self.unread.drain(..done);
    }

    /// Writes the time of all threads so far.
    pub fn cut(&mut self, time: u64, sink: &mut impl Sink) {
        self.unread.clear();
        for thread in self.all.values_mut() {
            thread.cut(time, sink);
            note_wait(thread, &mut self.unread);
        }
    }

    fn end(&mut self, tid: i32, time: u64, sink: &mut impl Sink) {
        self.exited.insert(tid);
        if let Some(mut thread) = self.all.remove(&tid) {
            thread.cut(time, sink);
        }
    }

    pub fn apply(&mut self, TimedChange { time, pid, tid, cpu, change }: TimedChange, sink: &mut impl Sink) {
        // The last samples of a program must come before the record that ends it.
        let just_before = time.saturating_sub(1);
        match change {
            Change::Loss => {
                self.is_losing = true;
                self.all.values_mut().for_each(|thread| thread.lose_track(time, sink));
            }
            Change::LossOver => self.is_losing = false,
            Change::Recording(_) => self.cut(time, sink),
            Change::Born if self.follows_births => {
                self.end(tid, just_before, sink);
                self.exited.remove(&tid);
                let unknown = || Thread::new(pid, tid, State::Unknown, time);
                self.all.insert(tid, if self.is_losing { unknown() } else { Thread::born(pid, tid, time) });
            }
            Change::Born => {}
            Change::Exited => {
                if let Some(thread) = self.all.get_mut(&tid).filter(|_| !self.is_losing) {
                    thread.leave_program(just_before, sink);
                }
                self.end(tid, just_before, sink);
            }
            Change::Exec => self.exec(time, pid, sink),
            Change::Found(Activity::Exited) | Change::Read(_, None) if !self.is_gone(tid, &change) => {}
            Change::Found(Activity::Exited) | Change::Read(_, None) => {
                // Its exit was not seen, so nothing is known of its last turn.
                let since = self.all.get(&tid).map_or(time, |thread| thread.since);
                self.all.entry(tid).and_modify(|thread| thread.state = State::Unknown);
                self.end(tid, since, &mut At(time, sink));
            }
            _ if self.is_losing || self.exited.contains(&tid) => {}
            Change::Woken(waker) => {
                self.all.get_mut(&tid).into_iter().for_each(|thread| thread.wake(time, waker, sink))
            }
            Change::Read(since, stack) => {
                // No record has come in between, so the thread stood still while it was read.
                if let Some(thread) = self.all.get_mut(&tid).filter(|thread| lacks_stack(thread, since)) {
                    thread.stack = stack;
                }
            }
            change => self.change_state(TimedChange { time, pid, tid, cpu, change }, sink),
        }
    }

    /// Returns whether a thread that `/proc` lacks has had no record since that could have been its exit.
    fn is_gone(&self, tid: i32, change: &Change) -> bool {
        self.all.get(&tid).is_some_and(|thread| match change {
            Change::Read(since, _) => lacks_stack(thread, *since),
            _ => thread.state == State::Unknown,
        })
    }

    /// An exec leaves one thread, which has the id of the process whichever it had before.
    fn exec(&mut self, time: u64, pid: i32, sink: &mut impl Sink) {
        let just_before = time.saturating_sub(1);
        if self.exited.remove(&pid) {
            let others: Vec<i32> =
                self.all.values().filter(|thread| thread.pid == pid).map(|thread| thread.tid).collect();
            others.into_iter().for_each(|tid| self.end(tid, just_before, sink));
        }
        let thread = self.all.entry(pid).or_insert_with(|| Thread::new(pid, pid, State::Unknown, time));
        if !self.is_losing {
            thread.leave_program(just_before, sink);
        }
    }

    fn change_state(
        &mut self,
        TimedChange { time, pid, tid, cpu, change }: TimedChange,
        sink: &mut impl Sink,
    ) {
        let thread = self.all.entry(tid).or_insert_with(|| Thread::new(pid, tid, State::Unknown, time));
        match change {
            Change::Found(activity) => {
                if thread.state == State::Unknown {
                    thread.assume(
                        time,
                        if activity == Activity::Blocked { State::Blocked } else { State::Runnable },
                        sink,
                    );
                    note_wait(thread, &mut self.unread);
                }
                return;
            }
            Change::SwitchedIn => thread.switch_in(time, sink),
            Change::SwitchedOut { preempted } => {
                thread.switch_out(time, preempted, sink);
                note_wait(thread, &mut self.unread);
            }
            Change::Leaving(stack) => thread.leave_with(time, stack, sink),
            Change::Sampled(stack, period) => {
                thread.sample(time, &stack, self.is_clock_partial.then_some(period), sink)
            }
            _ => {}
        }
        thread.cpu = cpu;
    }
}

/// `At` gives spans a later time than their own, since a sample must not be older than the round before.
struct At<'a, S>(u64, &'a mut S);

impl<S: Sink> Sink for At<'_, S> {
    fn write(
        &mut self,
        _: u64,
        thread: &Thread,
        span: ferf_abi::span::Span,
        stack: Option<&super::changes::Stack>,
    ) {
        self.1.write(self.0, thread, span, stack);
    }
}

fn lacks_stack(thread: &Thread, since: u64) -> bool {
    thread.state == State::Blocked && thread.since == since && thread.stack.is_none()
}

fn note_wait(thread: &Thread, unread: &mut Vec<Wait>) {
    let &Thread { pid, tid, since, .. } = thread;
    unread.extend(lacks_stack(thread, since).then_some(Wait { pid, tid, since }));
}

#[cfg(test)]
mod tests;

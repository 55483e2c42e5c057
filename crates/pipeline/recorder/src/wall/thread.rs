//! One thread's way from state to state. Each turn is passed on once, so its spans add up to its lifetime.

use std::sync::Arc;

use ferf_abi::span::{Span, State, Waker};

use super::changes::Stack;
use super::sums::{Class, Sums, Unsampled};

/// A thread that is blocked for so many nanoseconds never gets the stack of another wait, since its own can be read.
const LONG_WAIT: u64 = 32_000_000;
/// A thread can be woken while it is still leaving its CPU, which takes fewer nanoseconds than this.
const LEAVING: u64 = 1_000_000;

/// A `Sink` takes the spans of threads, each with its stack if it has one.
pub(super) trait Sink {
    fn write(&mut self, time: u64, thread: &Thread, span: Span, stack: Option<&Stack>);
}

pub(super) struct Thread {
    pub pid: i32,
    pub tid: i32,
    pub cpu: u32,
    pub state: State,
    pub since: u64,
    /// It is true if the start of the turn was not seen.
    began_earlier: bool,
    /// It is true if the state is only what `/proc` said, which cannot tell running from runnable.
    is_assumed: bool,
    /// It is true from a thread's birth until it runs.
    is_new: bool,
    /// It says how it has last left its CPU.
    is_preempted: bool,
    /// It is the stack of its wait, or of the one that it is about to begin.
    pub stack: Option<Arc<Stack>>,
    /// It is the time of a wakeup that came before it had left its CPU.
    early_wakeup: Option<u64>,
    sums: Sums,
    /// It is how much running time its samples can still stand for, if the clock misses some of its code.
    allowance: u64,
}

impl Thread {
    pub fn new(pid: i32, tid: i32, state: State, since: u64) -> Thread {
        Thread {
            pid,
            tid,
            cpu: 0,
            state,
            since,
            began_earlier: false,
            is_assumed: false,
            is_new: false,
            is_preempted: false,
            stack: None,
            early_wakeup: None,
            sums: Sums::default(),
            allowance: 0,
        }
    }

    pub fn born(pid: i32, tid: i32, time: u64) -> Thread {
        Thread { is_new: true, ..Thread::new(pid, tid, State::Runnable, time) }
    }

    /// Ends the current turn, and begins one in `next`. `ended_later` says that the turn's real end is not known.
    fn turn(&mut self, time: u64, next: State, waker: Waker, ended_later: bool, sink: &mut impl Sink) {
        let time = time.max(self.since);
        let span = Span::whole(self.state, self.since, time);
        let span = Span { waker, ended_later, began_earlier: self.began_earlier, ..span };
        let is_long = self.state == State::Blocked && span.length >= LONG_WAIT;
        let is_typical = !(self.is_new || self.began_earlier || ended_later || is_long);
        let class = Class::of(&span, self.is_preempted);
        match (self.state, &self.stack) {
            _ if span.length == 0 => {}
            (State::Running, _) => {
                self.add_to_sums(time, class, Span { began_earlier: false, ended_later: false, ..span }, sink)
            }
            (State::Unknown, _) => sink.write(time, self, span, None),
            (_, None) if is_typical => self.add_to_sums(time, class, span, sink),
            (_, stack) => {
                sink.write(time, self, span, stack.as_deref());
                if is_typical {
                    let unsampled = self.sums.of(class);
                    unsampled.last_stack = stack.clone();
                    let others =
                        Unsampled { spans: std::mem::take(&mut unsampled.spans), last_stack: stack.clone() };
                    self.write_unsampled(time, others, waker, sink);
                }
            }
        }
        (self.state, self.since, self.began_earlier, self.is_assumed) = (next, time, false, false);
    }

    fn add_to_sums(&mut self, time: u64, class: Class, turn: Span, sink: &mut impl Sink) {
        if let Some(unsampled) = self.sums.add(class, turn) {
            self.write_unsampled(time, unsampled, Waker::Unknown, sink);
        }
    }

    /// `sampled_waker` stands for those of a sum that had several.
    fn write_unsampled(&self, time: u64, unsampled: Unsampled, sampled_waker: Waker, sink: &mut impl Sink) {
        let stack = unsampled.last_stack.as_deref();
        for span in unsampled.spans {
            let waker =
                if span.count > 1 && span.waker == Waker::Unknown { sampled_waker } else { span.waker };
            sink.write(time, self, Span { waker, is_estimate: stack.is_some(), ..span }, stack);
        }
    }

    /// Notes that it does what only a running thread can.
    fn prove_running(&mut self, time: u64, sink: &mut impl Sink) {
        match self.state {
            State::Running => {}
            State::Runnable | State::Blocked if self.is_assumed => {
                (self.state, self.is_assumed, self.stack) = (State::Running, false, None)
            }
            _ => self.switch_in(time, sink),
        }
    }

    pub fn switch_in(&mut self, time: u64, sink: &mut impl Sink) {
        if self.state == State::Running {
            return;
        }
        if self.state == State::Blocked && self.early_wakeup.is_some() {
            self.state = State::Runnable;
        }
        self.turn(time, State::Running, Waker::Unknown, false, sink);
        (self.stack, self.early_wakeup, self.is_new) = (None, None, false);
    }

    pub fn switch_out(&mut self, time: u64, preempted: bool, sink: &mut impl Sink) {
        // A thread that was attached to twice has each record twice.
        if self.state.is_waiting() && !self.is_assumed {
            return;
        }
        self.prove_running(time, sink);
        self.turn(
            time,
            if preempted { State::Runnable } else { State::Blocked },
            Waker::Unknown,
            false,
            sink,
        );
        self.is_preempted = preempted;
        self.early_wakeup = self.early_wakeup.filter(|&woken| time.saturating_sub(woken) < LEAVING);
    }

    pub fn leave_with(&mut self, time: u64, stack: Arc<Stack>, sink: &mut impl Sink) {
        self.prove_running(time, sink);
        self.stack = Some(stack);
    }

    pub fn wake(&mut self, time: u64, waker: Waker, sink: &mut impl Sink) {
        match self.state {
            State::Blocked => self.turn(time, State::Runnable, waker, false, sink),
            State::Running => self.early_wakeup = Some(time),
            State::Runnable | State::Unknown => {}
        }
    }

    /// Gives the running time so far to a sample. With `period`, the clock misses some code, as an ordinary user's misses
    /// the kernel. A sample then stands only for its period, and the rest has no stack.
    pub fn sample(&mut self, time: u64, stack: &Stack, period: Option<u64>, sink: &mut impl Sink) {
        self.prove_running(time, sink);
        self.turn(time, State::Running, Waker::Unknown, false, sink);
        let spans = std::mem::take(&mut self.sums.of(Class::Running).spans);
        let mut left = u64::MAX;
        if let Some(period) = period {
            // Samples come at uneven intervals, because each CPU's timer counts by itself.
            self.allowance = self.allowance.min(period.saturating_mul(3)).saturating_add(period);
            let total: u64 = spans.iter().map(|span| span.length).sum();
            left = if total <= self.allowance + self.allowance / 4 { total } else { self.allowance };
            self.allowance = self.allowance.saturating_sub(left);
        }
        for (age, span) in spans.into_iter().rev().enumerate() {
            let sampled = span.length.min(left);
            left -= sampled;
            for (length, stack) in [(span.length - sampled, None), (sampled, Some(stack))] {
                if length > 0 {
                    sink.write(
                        time,
                        self,
                        Span { length, is_estimate: age > 0 && stack.is_some(), ..span },
                        stack,
                    );
                }
            }
        }
    }

    /// Writes all of its time so far. It stays in its state, and a wait keeps its stack.
    pub fn cut(&mut self, time: u64, sink: &mut impl Sink) {
        let is_assumed = self.is_assumed;
        self.turn(time, self.state, Waker::Unknown, true, sink);
        (self.began_earlier, self.is_assumed) = (true, is_assumed);
        for unsampled in self.sums.take_all() {
            self.write_unsampled(time, unsampled, Waker::Unknown, sink);
        }
    }

    /// Does the same for a thread that leaves its program, so that no later stack stands for the time in that.
    pub fn leave_program(&mut self, time: u64, sink: &mut impl Sink) {
        self.prove_running(time, sink);
        self.cut(time, sink);
    }

    /// Ends the turn without knowing what follows.
    pub fn lose_track(&mut self, time: u64, sink: &mut impl Sink) {
        self.turn(time, State::Unknown, Waker::Unknown, true, sink);
        (self.stack, self.early_wakeup, self.is_new) = (None, None, false);
    }

    /// Takes a state from `/proc`, until a record says more.
    pub fn assume(&mut self, time: u64, state: State, sink: &mut impl Sink) {
        self.turn(time, state, Waker::Unknown, false, sink);
        (self.began_earlier, self.is_assumed) = (true, true);
    }
}

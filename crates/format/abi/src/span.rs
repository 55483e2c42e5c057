//! The payload of a `wall-time` sample, which says what its thread did during a span of time.

use crate::{Cursor, Encoder, Endian, until_nul};

/// This is the name of the event whose periods add up to each thread's lifetime.
pub const EVENT: &str = "wall-time";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum State {
    #[default]
    Running = 0,
    /// The thread was in a run queue, and waited for a CPU.
    Runnable = 1,
    Blocked = 2,
    /// The records that would tell were lost.
    Unknown = 3,
}

impl State {
    pub const ALL: [State; 4] = [State::Running, State::Runnable, State::Blocked, State::Unknown];

    pub fn name(self) -> &'static str {
        ["running", "runnable", "blocked", "unknown"][self as usize]
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, State::Runnable | State::Blocked)
    }
}

/// A `Waker` is what ended a wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Waker {
    /// Nothing did, or that was not recorded.
    #[default]
    Unknown,
    Thread {
        pid: i32,
        tid: i32,
    },
    /// It was the handler of a timer or a device.
    Interrupt,
    /// It was deferred work, such as that on a network packet.
    SoftInterrupt,
}

/// A `Span` is a thread's time in one state. If `length` is less than the time from `start` to `end`, it is the sum of
/// several short turns in that state, which lie between those two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub state: State,
    pub start: u64,
    pub end: u64,
    /// It is the sample's period, and is not stored a second time.
    pub length: u64,
    /// These two are the number of turns, and the length of the longest.
    pub count: u64,
    pub longest: u64,
    pub waker: Waker,
    /// These two say that the turn went on beyond that end of the span, for a time that is not known.
    pub began_earlier: bool,
    pub ended_later: bool,
    /// The stack and the waker were sampled in another turn of this thread, which had the same state and, for a wait,
    /// about the same length.
    pub is_estimate: bool,
}

/// A `Payload` is a span with the names that a reader could not find out by itself. They are empty otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Payload<'a> {
    pub span: Span,
    pub syscall: &'a [u8],
    pub waker_name: &'a [u8],
}

impl Span {
    /// Makes a single turn.
    pub fn whole(state: State, start: u64, end: u64) -> Span {
        let length = end.saturating_sub(start);
        Span { state, start, end, length, count: 1, longest: length, ..Span::default() }
    }

    /// Returns the part from `from` up to `to`. A sum is taken to be spread evenly.
    pub fn clipped(self, from: u64, to: u64) -> Option<Span> {
        if self.start >= self.end {
            return (from..to).contains(&self.end).then_some(self);
        }
        let (start, end) = (self.start.max(from), self.end.min(to));
        let overlap = end.checked_sub(start).filter(|&overlap| overlap > 0)?;
        let part =
            |of: u64| (u128::from(of) * u128::from(overlap) / u128::from(self.end - self.start)) as u64;
        let length = part(self.length);
        Some(Span {
            start,
            end,
            length,
            count: part(self.count).max(1),
            longest: self.longest.min(length),
            began_earlier: self.began_earlier || start > self.start,
            ended_later: self.ended_later || end < self.end,
            ..self
        })
    }
}

impl<'a> Payload<'a> {
    /// `period` is that of the payload's sample.
    pub fn parse(bytes: &'a [u8], endian: Endian, period: u64) -> Option<Payload<'a>> {
        let mut c = Cursor::new(bytes, endian);
        let [state, flags, waker, _] = *c.bytes(4).ok()?.first_chunk()?;
        let (start, end, count, longest) = (c.u64().ok()?, c.u64().ok()?, c.u64().ok()?, c.u64().ok()?);
        let (pid, tid) = (c.i32().ok()?, c.i32().ok()?);
        let wakers = [Waker::Unknown, Waker::Thread { pid, tid }, Waker::Interrupt, Waker::SoftInterrupt];
        let span = Span {
            state: State::ALL.get(usize::from(state)).copied().unwrap_or(State::Unknown),
            start,
            end: end.max(start),
            length: period,
            count,
            longest,
            waker: wakers.get(usize::from(waker)).copied().unwrap_or_default(),
            began_earlier: flags & 1 != 0,
            ended_later: flags & 2 != 0,
            is_estimate: flags & 4 != 0,
        };
        let syscall = until_nul(c.rest());
        let waker_name = until_nul(c.rest().get(syscall.len() + 1..).unwrap_or_default());
        Some(Payload { span, syscall, waker_name })
    }

    /// Appends it, with the padding that a sample needs after its payload.
    pub fn encode(&self, e: &mut Encoder) {
        let (span, first) = (&self.span, e.out.len());
        let (waker, pid, tid) = match span.waker {
            Waker::Unknown => (0, 0, 0),
            Waker::Thread { pid, tid } => (1, pid, tid),
            Waker::Interrupt => (2, 0, 0),
            Waker::SoftInterrupt => (3, 0, 0),
        };
        let flags =
            u8::from(span.began_earlier) | u8::from(span.ended_later) << 1 | u8::from(span.is_estimate) << 2;
        e.bytes(&[span.state as u8, flags, waker, 0]).words([span.start, span.end, span.count, span.longest]);
        e.i32(pid).i32(tid).padded(self.syscall, 1).padded(self.waker_name, 1);
        // A size of four bytes stands before it.
        let padded = (e.out.len() - first + 4).next_multiple_of(8) - 4;
        e.out.resize(first + padded, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_reads_back_in_either_byte_order() {
        let waker = Waker::Thread { pid: 7, tid: 8 };
        let span = Span { waker, ended_later: true, ..Span::whole(State::Blocked, 10, 35) };
        let payload = Payload { span, syscall: b"futex", waker_name: b"holder" };
        for endian in [Endian::Native, Endian::Swapped] {
            let mut e = Encoder::new(endian);
            payload.encode(&mut e);
            assert_eq!((Payload::parse(&e.out, endian, 25), e.out.len() % 8), (Some(payload), 4));
        }
    }

    #[test]
    fn a_window_gets_its_share_of_a_sum_and_nothing_of_a_span_beside_it() {
        let sum = Span { length: 40, count: 8, longest: 6, ..Span::whole(State::Runnable, 100, 200) };
        let part = sum.clipped(0, 125).unwrap();
        assert_eq!((part.length, part.count, part.began_earlier, part.ended_later), (10, 2, false, true));
        assert_eq!([sum.clipped(0, 100), sum.clipped(200, 300)], [None, None]);
    }
}

//! Recordings of wall-clock time whose spans a test chooses.

use std::collections::HashMap;
use std::path::Path;

use ferf_abi::RuntimeFrame;
use ferf_abi::attr::{field, flag, pmu};
use ferf_abi::sideband::{SidebandWriter, Task};
use ferf_abi::span::{EVENT, Payload, Span, State, Waker};
use ferf_abi::{Attr, CpuMode, Cut, Encoder, Endian, Kind, SampleId};
use ferf_recording::feature::{EventDescription, id};
use ferf_recording::{Description, Feature, RuntimeFunction};

use crate::Fabricator;

/// All threads of such a recording are in this process.
pub const PID: i32 = 100;
const MS: u64 = 1_000_000;

/// Returns a single turn between two times in milliseconds.
pub fn turn(state: State, start: u64, end: u64) -> Span {
    Span::whole(state, start * MS, end * MS)
}

/// A `WallFabricator` writes the one event `wall-time`. Its functions are a runtime's, so they need no program.
pub struct WallFabricator {
    fabricator: Fabricator,
    functions: HashMap<String, u32>,
    /// These are the first start and the last end.
    times: (u64, u64),
}

impl Fabricator {
    /// The first of the `threads` has the id [`PID`], and the others those after it.
    pub fn wall(path: &Path, threads: &[&str]) -> WallFabricator {
        let sample_type =
            field::IP | field::TID | field::TIME | field::ID | field::PERIOD | field::CALLCHAIN | field::RAW;
        let flags = flag::SAMPLE_ID_ALL | flag::FREQ | flag::MMAP2;
        let attr = Attr { sample_type, flags, sample_period: 999, ..Attr::new(pmu::SOFTWARE, 0) };
        let description = Description {
            endian: Endian::Native,
            events: vec![EventDescription { name: EVENT.to_owned(), attr, ids: vec![1] }],
            features: vec![Feature::Text(id::HOSTNAME, "elsewhere".into())],
            compression: None,
        };
        let mut fabricator = Fabricator::described(path, description, false);
        let who = SampleId { id: 1, ..SampleId::ZERO };
        let mut out = SidebandWriter { encoder: &mut fabricator.records, attr: &fabricator.attr, who };
        for (tid, name) in (PID..).zip(threads) {
            out.fork(Task { pid: PID, tid, ppid: PID, ptid: PID, time: 0 }, true);
            out.comm(PID, tid, name.as_bytes(), false);
        }
        WallFabricator { fabricator, functions: HashMap::new(), times: (u64::MAX, 0) }
    }
}

impl WallFabricator {
    fn frame(&mut self, name: &str) -> u64 {
        let known = self.functions.get(name).copied();
        let function = known.unwrap_or(self.functions.len() as u32);
        if known.is_none() {
            self.functions.insert(name.to_owned(), function);
            let (name, file) = name.split_once(" in ").unwrap_or((name, "/src/service.py"));
            let (runtime, interpreter, file) = (b"[python]", b"/gone/interpreter", file.as_bytes());
            RuntimeFunction { number: function, runtime, interpreter, name: name.as_bytes(), file }
                .encode(1, &mut self.fabricator.records);
        }
        RuntimeFrame { function, line: 1 }.address()
    }

    /// `stack` has names from the innermost function outwards, and is empty for a span without a stack. A name can be
    /// followed by its file, as in `wait in /src/queue.py`.
    pub fn span(&mut self, tid: i32, span: Span, syscall: &str, stack: &[&str]) {
        let mut frames: Vec<u64> = stack.iter().map(|name| self.frame(name)).collect();
        frames.extend(stack.is_empty().then_some(Cut::NoStack.address()));
        self.times = (self.times.0.min(span.start), self.times.1.max(span.end));
        let mut payload = Encoder::default();
        Payload { span, syscall: syscall.as_bytes(), waker_name: b"" }.encode(&mut payload);
        self.fabricator.records.record(Kind::SAMPLE, CpuMode::User as u16, |e| {
            e.u64(frames[0]).i32(PID).i32(tid).words([span.end, 1, span.length]);
            e.u64(1 + frames.len() as u64).u64(CpuMode::USER_MARKER).word_slice(&frames);
            e.u32(payload.out.len() as u32).bytes(&payload.out);
        });
    }

    pub fn finish(self) {
        self.fabricator.finish_with(vec![Feature::SampleTime { first: self.times.0, last: self.times.1 }]);
    }
}

/// Writes a stall, from second 1 to 1.2. `holder` sleeps for 50 ms, runs `compact` for 80 and sleeps again. `victim` runs
/// for 60 ms, is blocked in `serve` until `holder` wakes it at 1.13, is runnable for 10 ms and runs again. `idle` is
/// blocked throughout.
pub fn stall(path: &Path) {
    let (holder, victim, idle) = (PID, PID + 1, PID + 2);
    let mut recording = Fabricator::wall(path, &["holder", "victim", "idle"]);
    let woken = |waker, span| Span { waker, ..span };
    let nap = |start, end| woken(Waker::Interrupt, turn(State::Blocked, start, end));
    recording.span(holder, nap(1000, 1050), "clock_nanosleep", &["pause", "maintain"]);
    recording.span(victim, turn(State::Running, 1000, 1060), "", &["parse", "handle"]);
    for start in (1050..1130).step_by(10) {
        recording.span(holder, turn(State::Running, start, start + 10), "", &["compact", "maintain"]);
    }
    let stalled = woken(Waker::Thread { pid: PID, tid: holder }, turn(State::Blocked, 1060, 1130));
    recording.span(victim, stalled, "futex", &["serve", "handle"]);
    recording.span(victim, turn(State::Runnable, 1130, 1140), "futex", &["serve", "handle"]);
    recording.span(victim, turn(State::Running, 1140, 1190), "", &["parse", "handle"]);
    recording.span(victim, turn(State::Running, 1190, 1200), "", &[]);
    recording.span(holder, nap(1130, 1200), "clock_nanosleep", &["pause", "maintain"]);
    let throughout = Span { began_earlier: true, ended_later: true, ..turn(State::Blocked, 1000, 1200) };
    recording.span(idle, throughout, "read", &["await_orders"]);
    recording.finish();
}

/// Writes a minute of a server, from second 1 on. In each of its `rounds`, every thread runs for a tenth of the time, is
/// blocked for eight tenths until the next thread wakes it, and is runnable for the rest. The spans take the `stacks` in
/// turn, each always in the same state. A stack starts with the outermost function.
pub fn server(path: &Path, threads: i32, rounds: u64, stacks: &[Vec<&str>]) {
    let mut recording = Fabricator::wall(path, &vec!["worker"; threads as usize]);
    let (tenth, mut stacks) =
        (6000 * MS / rounds, stacks.iter().cycle().take(stacks.len().next_multiple_of(3)).cycle());
    for (round, thread) in (0..rounds).flat_map(|round| (0..threads).map(move |thread| (round, thread))) {
        let at = |tenths| 1000 * MS + (10 * round + tenths) * tenth;
        let waker = Waker::Thread { pid: PID, tid: PID + (thread + 1) % threads };
        for (span, syscall) in [
            (Span::whole(State::Running, at(0), at(1)), ""),
            (Span { waker, ..Span::whole(State::Blocked, at(1), at(9)) }, "futex"),
            (Span::whole(State::Runnable, at(9), at(10)), "futex"),
        ] {
            let stack: Vec<&str> = stacks.next().into_iter().flatten().rev().copied().collect();
            recording.span(PID + thread, span, syscall, &stack);
        }
    }
    recording.finish();
}

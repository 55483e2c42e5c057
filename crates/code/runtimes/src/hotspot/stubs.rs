//! The frames of the code that the JVM generates for its own purposes.

use std::ops::Range;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::Registers;
use foldhash::HashMap;

use super::bytes::Fields;
use super::code_cache::Kind;
use super::lookahead::Next;
use super::register::{R13, RBP, RBX, RDX, RIP, RSP};
use super::walker::{Frame, Step, Walker, follows_call};
use crate::memory::Pages;
use crate::{Memory, NativeFrame, Sample};

/// A virtual thread's outermost frame on the stack returns into this blob, if its callers are still in the Java heap.
pub(super) const CONTINUATION_STUBS: &str = "StubRoutines (continuation stubs)";

/// The longest stubs, which are unrolled ciphers and digests, return within so many instructions.
const LONGEST_PATH: usize = 5000;

pub(super) struct StubNames {
    /// It is the address of the head of the JVM's list of routines, many of which share a blob.
    list: Option<u64>,
    /// It is the head that `routines` were read from. The list only grows, and at that end.
    head: u64,
    routines: Vec<(Range<u64>, String)>,
    functions: HashMap<String, u32>,
}

impl StubNames {
    pub fn new(list: Option<u64>) -> StubNames {
        StubNames { list, head: 0, routines: Vec::new(), functions: HashMap::default() }
    }

    pub fn frame(&mut self, sample: &Sample, name: &str) -> RuntimeFrame {
        let known = self.functions.get(name).copied();
        let function =
            known.unwrap_or_else(|| *self.functions.entry(name.into()).or_insert(sample.function(name, "")));
        RuntimeFrame { function, line: 0 }
    }

    fn routine(&mut self, frame: &Frame) -> Option<String> {
        let Range { start, end } = frame.header.code;
        let find = |routines: &[(Range<u64>, String)]| {
            let fits = |code: &Range<u64>| code.contains(&frame.pc) && start <= code.start && code.end <= end;
            routines.iter().find(|(code, _)| fits(code)).map(|(_, name)| name.clone())
        };
        find(&self.routines).or_else(|| {
            let head = frame.sample.memory.u64(self.list?).filter(|&head| head != self.head)?;
            self.read_routines(frame.sample.memory, head);
            find(&self.routines)
        })
    }

    /// The JVM's tables lack `StubCodeDesc`. Its words are the next entry, a group, a name, a start and an end.
    fn read_routines(&mut self, memory: &dyn Memory, head: u64) {
        const MAX_ROUTINES: usize = 1024;
        let (mut pages, mut next) = (Pages::new(memory), head);
        let mut read_next = || {
            let entry = memory.array::<40>(next)?;
            let entry = Fields(&entry);
            next = entry.u64(0)?;
            Some((entry.u64(24)?..entry.u64(32)?, pages.string(entry.u64(16)?)?))
        };
        self.routines = std::iter::from_fn(&mut read_next).take(MAX_ROUTINES).collect();
        // A routine has no end while it is being generated.
        self.head = if self.routines.first().is_some_and(|(code, _)| code.end == 0) { 0 } else { head };
    }
}

impl Walker {
    pub(super) fn step_stub(&mut self, frame: &Frame, name: &str, out: &mut Vec<RuntimeFrame>) -> Step {
        if frame.pc == self.call_stub_return {
            out.push(self.stub_names.frame(frame.sample, "call_stub"));
            return self.caller_of_call_stub(frame);
        }
        let routine = name.starts_with("StubRoutines").then(|| self.stub_names.routine(frame)).flatten();
        let shown = routine.as_deref().unwrap_or(name);
        out.push(self.stub_names.frame(frame.sample, shown));
        if name == CONTINUATION_STUBS {
            return self.carrier(frame);
        }
        if !frame.exact {
            // A thread stops for a safepoint without a call.
            if name == "SafepointBlob" {
                return frame.caller_by_size();
            }
            if let Ok(caller) = self.checked(frame, frame.caller_by_size()) {
                return Ok(caller);
            }
        }
        let throws = ["Exception", "exception", "rethrow"].iter().any(|word| shown.contains(word));
        let handler = throws.then(|| self.caller_of_throw(frame)).flatten();
        handler.or_else(|| self.caller_of_stub(frame, name.ends_with("adapters"))).ok_or(Cut::NoTable)
    }

    /// The call stub has saved the registers that its native caller expects to keep, below its first argument.
    fn caller_of_call_stub(&self, frame: &Frame) -> Step {
        let fp = frame.registers.get(RBP).filter(|&fp| fp >= frame.sp).ok_or(Cut::NoTable)?;
        let mut caller = frame.caller_above(fp.wrapping_add(16))?;
        for (below, number) in (1..).zip([RBX, 12, 13, 14, 15]) {
            let slot = fp.wrapping_add_signed(8 * (i64::from(self.layout.call_wrapper_slot) - below));
            caller.set(number, frame.sample.snapshot.read(slot).ok());
        }
        // A zero would pass for the end of a whole stack.
        caller.get(RIP).filter(|&pc| pc != 0).map(|_| caller).ok_or(Cut::NoTable)
    }

    /// A stub that passes an exception on takes the return address into `rdx`, and jumps to a handler.
    fn caller_of_throw(&mut self, frame: &Frame) -> Option<Registers> {
        let (mut ahead, mut pc) = (frame.look_ahead(64), None);
        loop {
            let next = ahead.next()?;
            pc = ahead.registers.get(RDX).or(pc);
            match next {
                Next::RegisterJump(_) => break,
                Next::Return | Next::DirectJump | Next::MemoryJump => return None,
                _ => {}
            }
        }
        let mut caller = ahead.registers;
        caller.set(RIP, pc);
        self.is_java_caller(frame, &caller).then_some(caller)
    }

    fn caller_of_stub(&mut self, frame: &Frame, is_adapter: bool) -> Option<Registers> {
        let mut ahead = frame.look_ahead(LONGEST_PATH);
        while let Some(next) = ahead.next() {
            let is_indirect = matches!(next, Next::RegisterJump(_) | Next::MemoryJump);
            let is_exit = is_indirect || matches!(next, Next::Return | Next::DirectJump);
            let Some(mut caller) = is_exit.then(|| ahead.returned()).flatten() else { continue };
            let Some(pc) = caller.get(RIP) else { continue };
            let blob = self.blob_at(frame.sample, pc);
            // An adapter puts a compiled caller's arguments on the stack, and tells the interpreter where that ended before.
            if is_adapter && is_indirect && blob.is_some_and(|blob| matches!(blob.kind, Kind::Compiled(_))) {
                caller.set(RSP, caller.get(R13));
            }
            let is_native_caller = next == Next::Return
                && !self.code.contains(pc)
                && caller.get(RSP) > Some(frame.sp)
                && follows_call(frame.sample.memory, pc);
            if is_native_caller || self.is_java_caller(frame, &caller) {
                return Some(caller);
            }
        }
        None
    }

    /// Returns the frame in which a carrier thread has mounted a virtual one. Only arguments and the JVM's own notes lie
    /// before it, or the frames that are being copied back from the heap.
    fn carrier(&mut self, frame: &Frame) -> Step {
        const MAX_WORDS: u64 = 512;
        let sample = frame.sample;
        let run = sample.function("jdk.internal.vm.Continuation.run", "jdk/internal/vm/Continuation.java");
        let mut functions = Vec::new();
        for words in 2..MAX_WORDS {
            let registers = frame.caller_above(frame.sp.wrapping_add(8 * words))?;
            let blob = registers.get(RIP).and_then(|pc| self.blob_at(sample, pc));
            if blob.is_some_and(|blob| !matches!(blob.kind, Kind::Stub(_)))
                && self.is_java_caller(frame, &registers)
            {
                functions.clear();
                let step = self.step(sample, &NativeFrame { registers, exact: false }, &mut functions);
                if matches!(step, Some(Ok(_))) && functions.first().is_some_and(|first| first.function == run)
                {
                    return Ok(registers);
                }
            }
        }
        Err(Cut::NoTable)
    }
}

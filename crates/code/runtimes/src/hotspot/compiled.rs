//! The frames of compiled methods, and of the wrappers around native ones.

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::Registers;

use super::code_cache::{Compiled, Header};
use super::lookahead::Next;
use super::register::{RIP, RSP};
use super::walker::{Frame, Step, Walker};
use crate::UNKNOWN;

/// Only a long stretch of arithmetic has no call or return within so many instructions.
const LONGEST_PATH: usize = 300;

impl Walker {
    pub(super) fn step_compiled(
        &mut self,
        frame: &Frame,
        compiled: &Compiled,
        out: &mut Vec<RuntimeFrame>,
    ) -> Step {
        let is_deoptimized = !frame.exact && compiled.deopt_handlers.contains(&frame.pc);
        let pc = match is_deoptimized {
            true => frame.sample.snapshot.read(frame.sp.wrapping_add(compiled.original_pc))?,
            false => frame.pc,
        };
        let offset = pc.wrapping_sub(frame.header.code.start);
        let is_at_call = is_deoptimized || !frame.exact && compiled.describes(offset);
        let is_entering = frame.header.frame_complete.is_some_and(|complete| pc < complete);
        let step = match if is_at_call { None } else { self.caller_by_code(frame, compiled) } {
            Some(caller) => Ok(caller),
            None if is_entering && !is_at_call => Err(Cut::NoTable),
            None => self.checked(frame, frame.caller_by_size()),
        };

        // A method calls an interpreted one through a stub at its own end, which must not look like recursion.
        let returns_here =
            |caller: Registers| caller.get(RIP).is_some_and(|pc| frame.header.code.contains(&pc));
        if frame.exact && pc >= compiled.stubs_start && step.is_ok_and(returns_here) {
            out.push(self.stub_names.frame(frame.sample, "nmethod stub"));
            return step;
        }

        let end = step.as_ref().ok().and_then(|caller| caller.get(RSP));
        let is_leaving = end.is_some_and(|end| end.wrapping_sub(frame.sp) < frame.header.frame_bytes);
        let scopes = compiled.scopes.as_ref().filter(|_| !is_entering && !is_leaving);
        let mut is_unread = false;
        let mut frames_of = |descriptor| {
            let frames = scopes?.frames(&self.layout, frame.sample, &mut self.methods, descriptor);
            is_unread |= frames.is_none();
            frames
        };
        // The compilers describe only calls and safepoints, so other instructions count for the next of those.
        let next = scopes.and_then(|scopes| scopes.next_from(offset.saturating_add(frame.exact.into())));
        let next = next.and_then(&mut frames_of).unwrap_or_default();
        if frame.exact || is_at_call {
            out.extend(next);
        } else {
            // A call to a stub is not described, and the next method that is would seem to have made it.
            let last = scopes.and_then(|scopes| scopes.last_before(offset)).and_then(frames_of);
            add_shared(last.unwrap_or_default(), next, out);
        }
        if out.is_empty() {
            // The method alone would hide those that were inlined into it.
            out.push(match self.entry_frame(frame, compiled).filter(|_| !is_unread) {
                Some(entry) if is_entering => entry,
                Some(entry) => RuntimeFrame { line: 0, ..entry },
                None => frame.sample.marker(UNKNOWN),
            });
        }
        step
    }

    fn entry_frame(&mut self, frame: &Frame, compiled: &Compiled) -> Option<RuntimeFrame> {
        compiled.entry_frame.get().copied().or_else(|| {
            let method = self.methods.get(&self.layout, frame.sample, compiled.method)?;
            Some(*compiled.entry_frame.get_or_init(|| method.frame(Some(compiled.first_bytecode))))
        })
    }

    /// Returns the caller where the frame may be half built, half gone, or have words pushed on it. It follows the code to
    /// a place where the frame is known to be either complete or gone.
    fn caller_by_code(&mut self, frame: &Frame, compiled: &Compiled) -> Option<Registers> {
        let Header { code, frame_bytes, frame_complete, .. } = frame.header;
        let mut ahead = frame.look_ahead(LONGEST_PATH);
        while let Some(next) = ahead.next() {
            let is_complete = match next {
                Next::Call(pc) => compiled.describes(pc.wrapping_sub(code.start)),
                _ => *frame_bytes > 0 && ahead.registers.get(RIP) == *frame_complete,
            };
            let caller = match next {
                _ if is_complete => ahead.returned_from(*frame_bytes),
                Next::Return | Next::DirectJump => ahead.returned(),
                // In a method with a frame, such a jump is that of a `switch`.
                Next::RegisterJump(_) | Next::MemoryJump if *frame_bytes == 0 => ahead.returned(),
                _ => None,
            };
            if caller.is_some_and(|caller| self.is_java_caller(frame, &caller)) {
                return caller;
            }
        }
        None
    }
}

/// Adds the outer frames that two places have in common. The innermost of those has no line if they differ in that.
fn add_shared(one: &[RuntimeFrame], other: &[RuntimeFrame], out: &mut Vec<RuntimeFrame>) {
    let pairs = || one.iter().rev().zip(other.iter().rev());
    let equal = pairs().take_while(|(one, other)| one == other).count();
    let parting = pairs().nth(equal).filter(|(one, other)| one.function == other.function);
    out.extend(parting.map(|(&frame, _)| RuntimeFrame { line: 0, ..frame }));
    out.extend(&one[one.len() - equal..]);
}

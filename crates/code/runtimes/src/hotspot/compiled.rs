//! The frames of compiled methods, and of the wrappers around native ones.

use ferf_abi::RuntimeFrame;
use ferf_unwind::Registers;

use super::code_cache::Compiled;
use super::lookahead::Next;
use super::register::{RBP, RIP, RSP};
use super::walker::{Frame, Step, Walker};

/// No prologue or epilogue has more instructions.
const NEARBY: usize = 24;
/// This is enough to get from a slow path that has saved all registers to a return.
const FAR: usize = 1000;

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
        let is_at_call = is_deoptimized
            || !frame.exact && compiled.scopes.as_ref().is_some_and(|scopes| scopes.describes(offset));
        let step = match is_at_call {
            true => self.checked(frame, frame.caller_by_size()),
            false => self.caller_from_anywhere(frame),
        };

        let is_entering = frame.header.frame_complete.is_some_and(|complete| pc < complete);
        let end = step.as_ref().ok().and_then(|caller| caller.get(RSP));
        let is_leaving = end.is_some_and(|end| end.wrapping_sub(frame.sp) < frame.header.frame_bytes);
        let scopes = compiled.scopes.as_ref().filter(|_| !is_entering && !is_leaving);
        let mut frames_of =
            |descriptor| scopes?.frames(&self.layout, frame.sample, &mut self.methods, descriptor);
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
            let entry = self.entry_frame(frame, compiled);
            out.extend(
                entry.map(|entry| if is_entering { entry } else { RuntimeFrame { line: 0, ..entry } }),
            );
        }
        step
    }

    fn entry_frame(&mut self, frame: &Frame, compiled: &Compiled) -> Option<RuntimeFrame> {
        compiled.entry_frame.get().copied().or_else(|| {
            let method = self.methods.get(&self.layout, frame.sample, compiled.method)?;
            Some(*compiled.entry_frame.get_or_init(|| method.frame(Some(compiled.first_bytecode))))
        })
    }

    /// Returns the caller where the frame may be half built, half gone, or have words pushed on it.
    fn caller_from_anywhere(&mut self, frame: &Frame) -> Step {
        if let Some(caller) = self.caller_by_nearby_code(frame) {
            return Ok(caller);
        }
        let is_entering = frame.header.frame_complete.is_some_and(|complete| frame.pc < complete);
        match self.checked(frame, frame.caller_by_size()) {
            Ok(caller) if !is_entering => Ok(caller),
            by_size => self.caller_by_code(frame, FAR).map_or(by_size, Ok),
        }
    }

    /// Follows one path to where the frame is either complete or gone.
    fn caller_by_nearby_code(&mut self, frame: &Frame) -> Option<Registers> {
        let mut ahead = frame.look_ahead(NEARBY);
        let caller = loop {
            let next = ahead.next()?;
            if matches!(next, Next::Return | Next::DirectJump | Next::RegisterJump(_) | Next::MemoryJump) {
                // A `switch` jumps too, within a frame that may have an old return address at its top.
                let is_gone =
                    matches!(next, Next::Return | Next::DirectJump) || frame.header.frame_bytes == 0;
                break ahead.returned().filter(|_| is_gone)?;
            }
            let is_complete = next == Next::Call || ahead.registers.get(RIP) == frame.header.frame_complete;
            if is_complete && frame.header.frame_bytes > 0 {
                let end = ahead.registers.get(RSP)?.checked_add(frame.header.frame_bytes)?;
                let mut caller = ahead.registers;
                caller.set(RIP, ahead.read(end - 8));
                caller.set(RBP, ahead.read(end.checked_sub(16)?));
                caller.set(RSP, Some(end));
                break caller;
            }
        };
        self.is_java_caller(frame, &caller).then_some(caller)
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

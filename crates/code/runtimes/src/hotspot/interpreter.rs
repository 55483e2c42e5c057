//! The frames of interpreted methods.

use std::ops::Range;

use ferf_abi::{Cut, RuntimeFrame};
use ferf_unwind::Registers;

use super::bytes::{Fields, field};
use super::layout::Layout;
use super::lookahead::Next;
use super::register::{R13, RBP, RBX, RDX, RIP, RSP};
use super::walker::{Frame, Step, Walker};
use crate::memory::Pages;
use crate::{Memory, UNKNOWN};

/// These are distances below `rbp` in a frame. The JVM's tables have only the first, and all are the same in 17 and 21.
const CALLER_SP: u64 = 8;
const METHOD: u64 = 24;
const BYTECODE_POINTER: u64 = 64;

/// A `Role` says what a piece of the interpreter does with frames.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It starts a method, whose frame `rbp` points to from this address on.
    Entry(u64),
    /// It does the work of a method such as `Math.sin` without making a frame.
    Intrinsic,
    /// Calls return to it.
    Resumption,
    /// It finds an exception's handler, or removes the frame.
    Exception,
    Other,
}

/// `Codelets` are the pieces of the interpreter, which never change once it runs.
#[derive(Default)]
pub(super) struct Codelets(Vec<(Range<u64>, Role)>);

impl Codelets {
    fn read(layout: &Layout, memory: &dyn Memory) -> Option<Codelets> {
        /// These are `push %rax; push %rbp; mov %rsp, %rbp`, where `rax` has the return address.
        const ENTER: [u8; 5] = [0x50, 0x55, 0x48, 0x8b, 0xec];
        const MAX_CODELETS: usize = 1024;
        let queue = memory.u64(layout.interpreter)?;
        let mut start = memory.u64(field(queue, layout.queue_buffer))?;
        let all = memory.bytes(start, memory.u32(field(queue, layout.queue_end))?.into())?;
        let (mut rest, mut pages, mut codelets) = (&all[..], Pages::new(memory), Vec::new());
        while !rest.is_empty() && codelets.len() < MAX_CODELETS {
            let size = Fields(rest).size(layout.codelet_size)?;
            let (codelet, end) = (rest.split_off(..size as usize)?, start.checked_add(size)?);
            let role = match pages.string(Fields(codelet).u64(layout.codelet_description)?)?.as_str() {
                "return entry points" | "invoke return entry points" | "deoptimization entry points" => {
                    Role::Resumption
                }
                "exception handling" => Role::Exception,
                text if text.contains("method entry point") => {
                    let enter = codelet.windows(ENTER.len()).position(|code| code == ENTER);
                    enter.map_or(Role::Intrinsic, |at| Role::Entry(start + (at + ENTER.len()) as u64))
                }
                _ => Role::Other,
            };
            codelets.push((start..end, role));
            start = end;
        }
        Some(Codelets(codelets))
    }

    fn role(&mut self, layout: &Layout, memory: &dyn Memory, pc: u64) -> Option<Role> {
        if self.0.last().is_none_or(|(code, _)| code.end <= pc) {
            *self = Codelets::read(layout, memory)?;
        }
        let (code, role) = self.0.get(self.0.partition_point(|(code, _)| code.end <= pc))?;
        code.contains(&pc).then_some(*role)
    }

    pub fn is_return_point(&mut self, layout: &Layout, memory: &dyn Memory, pc: u64) -> bool {
        self.role(layout, memory, pc) == Some(Role::Resumption)
    }
}

impl Walker {
    pub(super) fn step_interpreted(&mut self, frame: &Frame, out: &mut Vec<RuntimeFrame>) -> Step {
        let role = self.codelets.role(&self.layout, frame.sample.memory, frame.pc).ok_or(Cut::NoTable)?;
        let step = self.step_in_codelet(frame, role, out);
        if out.is_empty() {
            out.push(self.stub_names.frame(frame.sample, "Interpreter"));
        }
        step
    }

    fn step_in_codelet(&mut self, frame: &Frame, role: Role, out: &mut Vec<RuntimeFrame>) -> Step {
        match role {
            Role::Intrinsic => return self.caller_before_frame(frame).ok_or(Cut::NoTable),
            Role::Entry(framed) if frame.pc < framed => {
                out.extend(self.entered_method(frame));
                return self.caller_before_frame(frame).ok_or(Cut::NoTable);
            }
            _ if frame.exact || role == Role::Exception => {
                if let Some(caller) = self.caller_after_frame(frame, role) {
                    return Ok(caller);
                }
            }
            _ => {}
        }
        let fp = frame.registers.get(RBP).filter(|&fp| fp >= frame.sp && fp % 8 == 0).ok_or(Cut::NoTable)?;
        let slot = |distance| frame.sample.snapshot.read(fp.wrapping_sub(distance));
        let built = fp - frame.sp;
        if built >= BYTECODE_POINTER {
            // The frame's copy of the register is brought up to date only before calls.
            let pointers = [frame.registers.get(R13), Some(slot(BYTECODE_POINTER)?)];
            out.push(self.interpreted_method(frame, slot(METHOD)?, pointers).ok_or(Cut::NoTable)?);
        } else if matches!(role, Role::Entry(_)) {
            out.extend(self.entered_method(frame));
        } else {
            return Err(Cut::NoTable);
        }
        // The callee's locals lie between its frame and the stack pointer that a compiled caller had.
        let mut caller = frame.caller_above(fp.wrapping_add(16))?;
        caller.set(RSP, if built >= CALLER_SP { Some(slot(CALLER_SP)?) } else { frame.registers.get(R13) });
        self.checked(frame, Ok(caller))
    }

    /// Returns `None` if the method and the pointers into its bytecodes do not fit, so that they are not a frame's.
    fn interpreted_method(
        &mut self,
        frame: &Frame,
        address: u64,
        pointers: [Option<u64>; 2],
    ) -> Option<RuntimeFrame> {
        let Some(method) = self.methods.get(&self.layout, frame.sample, address) else {
            return (!self.methods.epoch.covers(frame.sample)).then(|| frame.sample.marker(UNKNOWN));
        };
        let pointer = pointers.into_iter().flatten().find(|pointer| method.code.contains(pointer));
        (pointer.is_some() || method.code.is_empty())
            .then(|| method.frame(pointer.map(|pointer| pointer - method.code.start)))
    }

    fn entered_method(&mut self, frame: &Frame) -> Option<RuntimeFrame> {
        Some(self.methods.get(&self.layout, frame.sample, frame.registers.get(RBX)?)?.frame(Some(0)))
    }

    /// Returns the caller of a method that has no frame yet. The return address is on the stack or in a register.
    fn caller_before_frame(&mut self, frame: &Frame) -> Option<Registers> {
        let mut ahead = frame.look_ahead(400);
        while let Some(next) = ahead.next() {
            let pc = match next {
                Next::Enter => ahead.registers.get(RSP).and_then(|sp| ahead.read(sp.wrapping_add(8))),
                Next::RegisterJump(target) => target,
                Next::Return => ahead.returned().and_then(|caller| caller.get(RIP)),
                _ => continue,
            };
            let mut caller = ahead.registers;
            caller.set(RIP, pc);
            caller.set(RSP, caller.get(R13));
            if self.is_java_caller(frame, &caller) {
                return Some(caller);
            }
        }
        None
    }

    /// Returns the caller if the frame has been removed, so that `rbp` is the caller's already.
    fn caller_after_frame(&mut self, frame: &Frame, role: Role) -> Option<Registers> {
        let mut ahead = frame.look_ahead(if role == Role::Exception { 32 } else { 12 });
        let pc = loop {
            match ahead.next()? {
                Next::RegisterJump(_) if role == Role::Exception => break ahead.registers.get(RDX),
                Next::RegisterJump(target) => break target,
                Next::Call(_) if role == Role::Exception => {}
                Next::Other => {}
                _ => return None,
            }
        };
        let mut caller = ahead.registers;
        caller.set(RIP, pc);
        self.is_java_caller(frame, &caller).then_some(caller)
    }
}

//! Following machine code onwards from a frame's instruction, to learn where its caller is.
//!
//! HotSpot's code has no unwind tables, and its stubs treat the stack in many ways. But any path from an instruction to a
//! return has to undo what has been done to the stack. So a [`Lookahead`] runs the few kinds of instruction that move
//! addresses, on the sample's registers and stack, and tries both ways at each branch.

use std::ops::Range;

use ferf_unwind::Registers;
use foldhash::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::Sample;
use crate::x86::{RBP, RIP, RSP, Writes, number, whole};

/// A `Next` says what kind of instruction is about to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// It has the return address.
    Call(u64),
    /// It is `mov %rsp, %rbp`.
    Enter,
    Leave,
    Return,
    /// It is a jump out of the blob, to an address in the instruction.
    DirectJump,
    /// It has the register's value, if that is known.
    RegisterJump(Option<u64>),
    MemoryJump,
    Other,
}

pub(super) struct Lookahead<'a> {
    sample: &'a Sample<'a>,
    code: Range<u64>,
    /// It has the code from `window_start` on.
    window: Vec<u8>,
    window_start: u64,
    /// They are as before the instruction that was last announced.
    pub registers: Registers,
    /// They are those of the current path.
    written: Writes,
    /// It has the other way of each branch on the path, with the length of `written` there.
    untried: Vec<(Registers, usize)>,
    branches_seen: HashSet<u64>,
    announced: Option<Instruction>,
    instructions_left: usize,
}

impl Iterator for Lookahead<'_> {
    type Item = Next;

    fn next(&mut self) -> Option<Next> {
        if let Some(instruction) = self.announced.take() {
            let next = self.run(&instruction);
            self.registers.set(RIP, next);
        }
        self.instructions_left = self.instructions_left.checked_sub(1)?;
        let instruction = loop {
            if let Some(instruction) = self.decode() {
                break instruction;
            }
            let (registers, written) = self.untried.pop()?;
            self.registers = registers;
            self.written.0.truncate(written);
        };
        self.announced = Some(instruction);
        let operands = (instruction.op0_register(), instruction.op1_register());
        Some(match instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => Next::Call(instruction.next_ip()),
            FlowControl::Return => Next::Return,
            FlowControl::UnconditionalBranch if !self.code.contains(&instruction.near_branch_target()) => {
                Next::DirectJump
            }
            FlowControl::IndirectBranch if operands.0.is_gpr64() => {
                Next::RegisterJump(self.value(operands.0))
            }
            FlowControl::IndirectBranch => Next::MemoryJump,
            _ if instruction.mnemonic() == Mnemonic::Leave => Next::Leave,
            _ if instruction.mnemonic() == Mnemonic::Mov && operands == (Register::RBP, Register::RSP) => {
                Next::Enter
            }
            _ => Next::Other,
        })
    }
}

impl<'a> Lookahead<'a> {
    /// It stays within `code`, and ends after so many `instructions` on all paths together.
    pub fn new(sample: &'a Sample, code: &Range<u64>, registers: &Registers, instructions: usize) -> Self {
        Lookahead {
            sample,
            code: code.clone(),
            window: Vec::new(),
            window_start: 0,
            registers: *registers,
            written: Writes::default(),
            untried: Vec::new(),
            branches_seen: HashSet::default(),
            announced: None,
            instructions_left: instructions,
        }
    }

    /// Returns the word that the stack would have at an address.
    pub fn read(&self, address: u64) -> Option<u64> {
        self.written.read(address, |address| self.sample.snapshot.read(address).ok())
    }

    /// Returns the registers as they would be after a return at this point.
    pub fn returned(&self) -> Option<Registers> {
        let (mut caller, sp) = (self.registers, self.registers.get(RSP)?);
        caller.set(RIP, Some(self.read(sp)?));
        caller.set(RSP, sp.checked_add(8));
        Some(caller)
    }

    /// Returns them as they would be once a frame of this size, with the saved `rbp` before its return address, were gone.
    pub fn returned_from(&self, frame_bytes: u64) -> Option<Registers> {
        let (mut caller, end) = (self.registers, self.registers.get(RSP)?.checked_add(frame_bytes)?);
        caller.set(RBP, self.read(end.checked_sub(16)?));
        caller.set(RIP, self.read(end - 8));
        caller.set(RSP, Some(end));
        Some(caller)
    }

    fn decode(&mut self) -> Option<Instruction> {
        const LONGEST_INSTRUCTION: u64 = 15;
        const WINDOW: u64 = 256;
        let pc = self.registers.get(RIP).filter(|pc| self.code.contains(pc))?;
        let left = self.code.end - pc;
        let held =
            pc.checked_sub(self.window_start).and_then(|at| (self.window.len() as u64).checked_sub(at));
        if held.is_none_or(|held| held < left.min(LONGEST_INSTRUCTION)) {
            (self.window, self.window_start) = (self.sample.memory.bytes(pc, left.min(WINDOW))?, pc);
        }
        let bytes = &self.window[(pc - self.window_start) as usize..];
        Some(Decoder::with_ip(64, bytes, pc, DecoderOptions::NONE).decode())
            .filter(|decoded| !decoded.is_invalid())
    }

    /// Returns the address of the next instruction, or `None` where the path ends.
    fn run(&mut self, instruction: &Instruction) -> Option<u64> {
        match instruction.flow_control() {
            FlowControl::Next if instruction.mnemonic() == Mnemonic::Hlt => return None,
            FlowControl::Next => self.compute(instruction),
            FlowControl::Call | FlowControl::IndirectCall => {
                for scratch in [0, 1, 2, 4, 5, 8, 9, 10, 11] {
                    self.registers.set(scratch, None);
                }
            }
            FlowControl::UnconditionalBranch => {
                return self.branches_seen.insert(instruction.ip()).then(|| instruction.near_branch_target());
            }
            FlowControl::ConditionalBranch if self.branches_seen.insert(instruction.ip()) => {
                let mut taken = self.registers;
                taken.set(RIP, Some(instruction.near_branch_target()));
                self.untried.push((taken, self.written.0.len()));
            }
            _ => return None,
        }
        Some(instruction.next_ip())
    }

    fn compute(&mut self, instruction: &Instruction) {
        let target = instruction.op0_register();
        let combined =
            |combine: fn(u64, u64) -> u64| Some(combine(self.value(target)?, self.operand(instruction, 1)?));
        let result = match instruction.mnemonic() {
            Mnemonic::Push => return self.push(self.operand(instruction, 0)),
            Mnemonic::Pushfq => return self.push(None),
            Mnemonic::Pop | Mnemonic::Popfq => self.pop(),
            Mnemonic::Leave => {
                self.registers.set(RSP, self.registers.get(RBP));
                let saved = self.pop();
                return self.registers.set(RBP, saved);
            }
            Mnemonic::Mov if instruction.op0_kind() == OpKind::Memory => {
                // Other registers may have values that no real run would reach this store with.
                if matches!(instruction.memory_base(), Register::RSP | Register::RBP)
                    && let Some(address) = self.address(instruction)
                {
                    self.written.add(address, self.operand(instruction, 1));
                }
                return;
            }
            Mnemonic::Mov => self.operand(instruction, 1),
            Mnemonic::Lea => self.address(instruction),
            Mnemonic::Add => combined(u64::wrapping_add),
            Mnemonic::Sub => combined(u64::wrapping_sub),
            Mnemonic::And => combined(|value, mask| value & mask),
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Nop => return,
            _ => None,
        };
        if let Some(number) = number(target) {
            self.registers.set(number, result.filter(|_| target.is_gpr64()));
        }
    }

    fn push(&mut self, value: Option<u64>) {
        let sp = self.registers.get(RSP).map(|sp| sp.wrapping_sub(8));
        self.registers.set(RSP, sp);
        self.written.0.extend(sp.map(|sp| (sp, value)));
    }

    fn pop(&mut self) -> Option<u64> {
        let sp = self.registers.get(RSP)?;
        self.registers.set(RSP, Some(sp.wrapping_add(8)));
        self.read(sp)
    }

    fn value(&self, register: Register) -> Option<u64> {
        self.registers.get(whole(register)?)
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Option<u64> {
        match instruction.op_kind(index) {
            OpKind::Register => self.value(instruction.op_register(index)),
            OpKind::Memory => self.read(self.address(instruction)?),
            _ => instruction.try_immediate(index).ok(),
        }
    }

    fn address(&self, instruction: &Instruction) -> Option<u64> {
        let base =
            self.value(instruction.memory_base()).filter(|_| instruction.memory_index() == Register::None)?;
        Some(base.wrapping_add(instruction.memory_displacement64()))
    }
}

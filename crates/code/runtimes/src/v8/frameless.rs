//! Finding the caller of code that has not made its frame yet, has left it, or never makes one.
//!
//! There are no unwind tables, and a word at the top of the stack that looks like a return address is often a stale one. So this
//! follows the instructions from the program counter on, until one of them shows whether there is a frame.

use foldhash::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::stack::Frame;
use crate::x86::{RBP, RSP, Writes, number, whole};

/// A `Step` is what an instruction does to registers and the stack. Registers go by their DWARF numbers, and a value or a
/// register that is not followed is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Push(Option<u8>),
    Pop(Option<u8>),
    Set { to: u8, from: Option<u8>, plus: i64 },
    Load { to: u8, offset: i64 },
    Store { from: Option<u8>, offset: i64 },
}

/// A `Route` leads to where the return address is at the top of the stack.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Route(Box<[Step]>);

/// A `Source` says whose code it is, which decides what calls and jumps mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// A builtin can call a write barrier without a frame, and jumps through a register only to leave.
    Builtin,
    /// Generated code makes calls only from a frame, and has tables of jumps.
    Generated,
}

fn step(instruction: &Instruction) -> Option<Step> {
    let (target, source) = (instruction.op0_register(), instruction.op1_register());
    let is_on_stack =
        instruction.memory_base() == Register::RSP && instruction.memory_index() == Register::None;
    let offset = instruction.memory_displacement64() as i64;
    let immediate = instruction.try_immediate(1).ok().map(|value| value as i64);
    Some(match (instruction.mnemonic(), whole(target), immediate) {
        (Mnemonic::Push, from, _) => Step::Push(from),
        (Mnemonic::Pop, to, _) => Step::Pop(to),
        (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Call | Mnemonic::Jmp, ..) => return None,
        (Mnemonic::Add, Some(to), Some(plus)) => Step::Set { to, from: Some(to), plus },
        (Mnemonic::Sub, Some(to), Some(minus)) => {
            Step::Set { to, from: Some(to), plus: minus.wrapping_neg() }
        }
        (Mnemonic::Lea, Some(to), _) if is_on_stack => Step::Set { to, from: Some(RSP), plus: offset },
        (Mnemonic::Mov, Some(to), _) if is_on_stack => Step::Load { to, offset },
        (Mnemonic::Mov, Some(to), _) => Step::Set { to, from: whole(source), plus: 0 },
        (Mnemonic::Mov, None, _) if is_on_stack && instruction.op0_kind() == OpKind::Memory => {
            Step::Store { from: whole(source), offset }
        }
        _ => Step::Set { to: number(target)?, from: None, plus: 0 },
    })
}

impl Route {
    /// Returns `None` if the code at `start` has a frame, or if nothing shows that it has none.
    pub fn find(code: &[u8], start: usize, source: Source) -> Option<Route> {
        const MAX_INSTRUCTIONS: usize = 4000;
        let (mut steps, mut visited) = (Vec::new(), HashSet::default());
        // Each branch that is still to be tried comes with the number of steps before it.
        let mut branches = vec![(start, 0)];
        while let Some((start, taken)) = branches.pop() {
            steps.truncate(taken);
            let rest = code.get(start..).unwrap_or_default();
            for instruction in Decoder::with_ip(64, rest, start as u64, DecoderOptions::NONE) {
                if visited.len() > MAX_INSTRUCTIONS {
                    return None;
                }
                if !visited.insert(instruction.ip()) {
                    break;
                }
                let is_generated = source == Source::Generated;
                if instruction.mnemonic() == Mnemonic::Leave
                    || is_generated && instruction.memory_base() == Register::RBP
                {
                    return None;
                }
                match step(&instruction) {
                    // The caller's frame pointer has just been pushed.
                    Some(Step::Set { to: RBP, from: Some(RSP), plus: 0 }) => {
                        steps.push(Step::Pop(None));
                        return Some(Route(steps.into()));
                    }
                    Some(Step::Pop(Some(RBP)) | Step::Set { to: RBP, .. } | Step::Load { to: RBP, .. }) => {
                        return None;
                    }
                    Some(Step::Set { to: RSP, from: Some(RBP), .. }) => return None,
                    step => steps.extend(step),
                }
                let target = usize::try_from(instruction.near_branch_target()).unwrap_or(usize::MAX);
                match instruction.flow_control() {
                    FlowControl::Call | FlowControl::IndirectCall if is_generated => return None,
                    FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => {}
                    FlowControl::Return => return Some(Route(steps.into())),
                    FlowControl::IndirectBranch if !is_generated => return Some(Route(steps.into())),
                    FlowControl::ConditionalBranch => branches.push((target, steps.len())),
                    FlowControl::UnconditionalBranch => {
                        branches.push((target, steps.len()));
                        break;
                    }
                    _ => break,
                }
            }
        }
        None
    }

    /// Returns the return address, and the caller's stack pointer if that can be told.
    pub fn follow(&self, frame: &Frame) -> Option<(u64, Option<u64>)> {
        /// Code that drops a varying number of arguments pushes the return address again afterwards. This is where it is put.
        const ELSEWHERE: u64 = 1 << 62;
        let mut registers: [Option<u64>; 16] =
            std::array::from_fn(|number| frame.registers.get(number as u8));
        let mut written = Writes::default();
        let read = |written: &Writes, address| written.read(address, |address| frame.word_at(address));
        for &step in &self.0 {
            let sp = *registers[usize::from(RSP)].get_or_insert(ELSEWHERE);
            let value = |register: Option<u8>| registers[usize::from(register?)];
            match step {
                Step::Push(from) => {
                    written.add(sp.wrapping_sub(8), value(from));
                    registers[usize::from(RSP)] = Some(sp.wrapping_sub(8));
                }
                Step::Pop(to) => {
                    registers[usize::from(RSP)] = Some(sp.wrapping_add(8));
                    if let Some(to) = to {
                        registers[usize::from(to)] = read(&written, sp);
                    }
                }
                Step::Set { to, from, plus } => {
                    registers[usize::from(to)] = value(from).map(|value| value.wrapping_add_signed(plus));
                }
                Step::Load { to, offset } => {
                    registers[usize::from(to)] = read(&written, sp.wrapping_add_signed(offset))
                }
                Step::Store { from, offset } => written.add(sp.wrapping_add_signed(offset), value(from)),
            }
        }
        let sp = registers[usize::from(RSP)]?;
        Some((read(&written, sp)?, frame.word_at(sp).and(sp.checked_add(8))))
    }
}

/// Returns whether baseline code is before the end of its first call, which makes its frame.
pub(super) fn is_in_baseline_prologue(start_of_code: &[u8], offset: u64) -> bool {
    let mut instructions = Decoder::new(64, start_of_code, DecoderOptions::NONE).into_iter();
    instructions
        .find(|instruction| instruction.mnemonic() == Mnemonic::Call)
        .is_some_and(|call| offset <= call.ip())
}

#[cfg(test)]
mod tests {
    use ferf_unwind::{Arch, Snapshot};

    use super::*;

    /// The stack has the words 100, 101 and so on, and `%rbx` is 7.
    fn return_address(code: &[u8], source: Source) -> Option<u64> {
        let stack = Vec::from_iter((100..104u64).flat_map(u64::to_le_bytes));
        let snapshot =
            Snapshot::of_registers(Arch::named("x86_64")?, &[(RSP, 0x1000), (RBP, 0x1010), (3, 7)], &stack);
        let frame = Frame::new(&snapshot, *snapshot.sampled_registers())?;
        Some(Route::find(code, 0, source)?.follow(&frame)?.0)
    }

    #[test]
    fn each_instruction_of_a_prologue_and_an_epilogue_finds_the_caller() {
        // push %rbp; mov %rsp, %rbp; mov %rbp, %rsp; pop %rbp; pop %r10; lea (%rsp,%rcx,8), %rsp; push %r10; ret
        let code = [
            0x55, 0x48, 0x89, 0xe5, 0x48, 0x8b, 0xe5, 0x5d, 0x41, 0x5a, 0x48, 0x8d, 0x24, 0xcc, 0x41, 0x52,
            0xc3,
        ];
        let found = [0, 1, 4, 7, 8, 16].map(|offset| return_address(&code[offset..], Source::Generated));
        assert_eq!(found, [Some(100), Some(101), None, None, Some(100), Some(100)]);
    }

    #[test]
    fn a_builtin_can_hold_its_return_address_in_a_register() {
        // push %rax; dec %rcx; jne back; push %rbx; jmp *%rcx
        let code = [0x50, 0x48, 0xff, 0xc9, 0x75, 0xfa, 0x53, 0xff, 0xe1];
        assert_eq!(return_address(&code, Source::Builtin), Some(7));
        assert_eq!(return_address(&code, Source::Generated), None);
    }

    #[test]
    fn a_path_that_aborts_is_given_up_for_another() {
        // jne over; push %rax; int3; over: ret
        assert_eq!(return_address(&[0x75, 0x02, 0x50, 0xcc, 0xc3], Source::Builtin), Some(100));
    }
}

//! How far an x86-64 function moves its stack pointer below its frame pointer.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

fn is_on(instruction: &Instruction, register: Register) -> bool {
    instruction.op0_kind() == OpKind::Register && instruction.op0_register() == register
}

/// Returns the distances that the two may have at the end of `code`, which starts where its function does. Only the
/// prologue is followed, so the caller must check a distance: an `alloca` adds to it.
pub fn frame_sizes(code: &[u8]) -> Vec<u64> {
    /// A larger frame is made a page at a time, if the compiler guards against stack clashes.
    const PAGE: u64 = 4096;
    let instructions: Vec<Instruction> = Decoder::new(64, code, DecoderOptions::NONE).into_iter().collect();
    let makes_frame = |instruction: &Instruction| {
        instruction.mnemonic() == Mnemonic::Mov
            && is_on(instruction, Register::RBP)
            && instruction.op1_register() == Register::RSP
    };
    let Some(first) = instructions.iter().rposition(makes_frame) else { return Vec::new() };
    let straight = instructions[first..].iter().take_while(|each| each.flow_control() == FlowControl::Next);
    let (mut size, mut sizes) = (0u64, Vec::new());
    for instruction in straight.filter(|each| each.mnemonic() == Mnemonic::Push || is_on(each, Register::RSP))
    {
        let step = match (instruction.mnemonic(), instruction.try_immediate(1)) {
            (Mnemonic::Push, _) => 8,
            (Mnemonic::Sub, Ok(step)) => step,
            (Mnemonic::Add, Ok(step)) => step.wrapping_neg(),
            _ => return Vec::new(),
        };
        size = size.wrapping_add(step);
        // What is pushed after the room for the locals is made are the arguments of the first call.
        if instruction.mnemonic() != Mnemonic::Push && step != PAGE && sizes.is_empty() {
            sizes.push(size);
        }
    }
    sizes.insert(0, size);
    sizes.dedup();
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is `push %rbp; mov %rsp, %rbp; push %rbx; sub $0x18, %rsp`.
    const PROLOGUE: &[u8] = &[0x55, 0x48, 0x89, 0xe5, 0x53, 0x48, 0x83, 0xec, 0x18];
    const CALL: &[u8] = &[0xe8, 0, 0, 0, 0];

    #[test]
    fn saved_registers_and_locals_count_and_pushed_arguments_may() {
        assert_eq!(frame_sizes(&[PROLOGUE, CALL, &[0x50], CALL].concat()), [0x20]);
        assert_eq!(frame_sizes(&[PROLOGUE, &[0x50, 0x51], CALL].concat()), [0x30, 0x20]);
    }

    #[test]
    fn a_function_without_a_frame_or_with_an_aligned_one_has_no_size() {
        let align = [0x48, 0x83, 0xe4, 0xe0];
        assert!(frame_sizes(&[&PROLOGUE[4..], CALL].concat()).is_empty());
        assert!(frame_sizes(&[PROLOGUE, &align, CALL].concat()).is_empty());
    }
}

//! What a hardware trace needs to know of an instruction: its size, and how it branches.

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic};

use super::is_near_branch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    None,
    Conditional,
    Jump,
    Call,
    IndirectJump,
    IndirectCall,
    FarCall,
    Return,
    FarReturn,
    Interrupt,
    InterruptReturn,
    Syscall,
    SyscallReturn,
    VmEntry,
}

fn is_far(call: Code) -> bool {
    !matches!(call, Code::Call_rm16 | Code::Call_rm32 | Code::Call_rm64)
}

fn transfer(decoded: &Instruction) -> Transfer {
    use Mnemonic as M;
    match (decoded.mnemonic(), is_near_branch(decoded)) {
        (M::Call, true) => Transfer::Call,
        (M::Call, _) if is_far(decoded.code()) => Transfer::FarCall,
        (M::Call, _) => Transfer::IndirectCall,
        (M::Jmp, true) => Transfer::Jump,
        (M::Jmp, _) => Transfer::IndirectJump,
        // Its operand is where an abort goes, which a trace shows as it does an interrupt.
        (M::Xbegin, _) => Transfer::None,
        (_, true) => Transfer::Conditional,
        (M::Ret, _) => Transfer::Return,
        (M::Retf, _) => Transfer::FarReturn,
        (M::Int | M::Int1 | M::Int3, _) => Transfer::Interrupt,
        (M::Iret | M::Iretd | M::Iretq | M::Uiret | M::Erets | M::Eretu, _) => Transfer::InterruptReturn,
        (M::Syscall | M::Sysenter, _) => Transfer::Syscall,
        (M::Sysret | M::Sysretq | M::Sysexit | M::Sysexitq, _) => Transfer::SyscallReturn,
        (M::Vmlaunch | M::Vmresume, _) => Transfer::VmEntry,
        _ => Transfer::None,
    }
}

/// Returns the x86 instructions at the start of `bytes`, up to one that is cut off or invalid. Each has its size, and
/// for a direct branch the distance from its end to its target. `bits` is 16, 32 or 64.
pub fn transfers(bits: u32, bytes: &[u8]) -> impl Iterator<Item = (u8, Transfer, i32)> {
    let mut decoder = Decoder::with_ip(bits, bytes, 0, DecoderOptions::NONE);
    std::iter::from_fn(move || {
        let decoded = Some(decoder.decode()).filter(|decoded| !decoded.is_invalid())?;
        let distance = decoded.near_branch_target().wrapping_sub(decoded.next_ip());
        let distance = if bits == 16 { (distance as i16).into() } else { distance as i32 };
        Some((decoded.len() as u8, transfer(&decoded), distance))
    })
}

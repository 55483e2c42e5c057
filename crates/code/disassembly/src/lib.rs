//! From machine code to text, spelled as objdump spells it. No I/O.
//!
//! The caller gives bytes and their address, and names the addresses that come back. Any bytes decode: what is no
//! instruction is shown as such, and decoding goes on after it.

#![forbid(unsafe_code)]

mod aarch64;
mod x86;

pub use x86::operation::{Effect, Memory, Operation, operations};
pub use x86::prologue::frame_sizes;
pub use x86::transfer::{Transfer, transfers};

/// A `Syntax` is the spelling of x86 instructions. arm64 has only one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Att,
    Intel,
}

/// A `Flow` says where the processor goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// It may have a condition.
    Jump,
    Call,
    Return,
}

/// A `Reference` is an address that an instruction gives by its distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// It is the last operand, which the text leaves to the caller.
    Operand(u64),
    /// It says where x86's operand relative to `rip` lies.
    Memory(u64),
}

impl Reference {
    pub fn address(self) -> u64 {
        let (Reference::Operand(address) | Reference::Memory(address)) = self;
        address
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub size: u8,
    /// It holds the mnemonic, padded, and the operands.
    pub text: String,
    pub flow: Flow,
    pub reference: Option<Reference>,
}

/// `machine` is ELF's number for the architecture. Returns `None` if that is not x86 or arm64.
pub fn disassemble(machine: u16, syntax: Syntax, bytes: &[u8], address: u64) -> Option<Vec<Instruction>> {
    const EM_386: u16 = 3;
    const EM_X86_64: u16 = 62;
    const EM_AARCH64: u16 = 183;
    match machine {
        EM_386 => Some(x86::disassemble(32, syntax, bytes, address)),
        EM_X86_64 => Some(x86::disassemble(64, syntax, bytes, address)),
        EM_AARCH64 => Some(aarch64::disassemble(bytes, address)),
        _ => None,
    }
}

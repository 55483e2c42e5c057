//! What an x86-64 instruction does with addresses. Registers go by their numbers in DWARF.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};

/// A `Memory` is an operand in memory. One that is relative to the program counter has its whole address as its displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub scale: u32,
    pub displacement: i64,
    /// It is true if the address is in a thread's own storage.
    pub is_thread_local: bool,
}

/// An `Effect` is a way in which a whole register's value is carried on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Copy {
        to: u8,
        from: u8,
    },
    Set {
        to: u8,
        value: u64,
    },
    Load {
        to: u8,
    },
    Store {
        from: u8,
    },
    LoadAddress {
        to: u8,
    },
    AddConstant {
        to: u8,
        constant: i64,
    },
    AddRegister {
        to: u8,
        other: u8,
    },
    /// It is a push, a pop or a return, which moves the stack pointer by so much.
    MoveStack(i64),
    Call,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    pub address: u64,
    pub mnemonic: String,
    pub memory: Option<Memory>,
    pub effect: Effect,
    /// It has a bit for each general register that is changed.
    pub written: u16,
    /// It is true if the next instruction can follow.
    pub goes_on: bool,
    pub jumps_to: Option<u64>,
    pub jumps_anywhere: bool,
}

impl Operation {
    /// Returns the operand that is read or written.
    pub fn access(&self) -> Option<Memory> {
        self.memory.filter(|_| !matches!(self.effect, Effect::LoadAddress { .. }))
    }
}

fn number(register: Register) -> Option<u8> {
    const IN_DWARF: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    register.is_gpr().then(|| IN_DWARF[register.full_register().number()])
}

fn memory(decoded: &Instruction) -> Option<Memory> {
    let has_operand =
        decoded.op_kinds().any(|kind| kind == OpKind::Memory) && decoded.mnemonic() != Mnemonic::Nop;
    has_operand.then(|| Memory {
        base: number(decoded.memory_base()),
        index: number(decoded.memory_index()),
        scale: decoded.memory_index_scale(),
        displacement: decoded.memory_displacement64() as i64,
        is_thread_local: decoded.segment_prefix() == Register::FS,
    })
}

fn effect(decoded: &Instruction) -> Effect {
    let register =
        |operand| (decoded.op_kind(operand) == OpKind::Register).then(|| decoded.op_register(operand));
    let whole = |operand| register(operand).filter(|register| register.is_gpr64()).and_then(number);
    let is_memory = |operand| decoded.op_kind(operand) == OpKind::Memory;
    match (decoded.mnemonic(), whole(0), whole(1), decoded.try_immediate(1).ok()) {
        (Mnemonic::Call, ..) => Effect::Call,
        (Mnemonic::Mov, Some(to), Some(from), _) => Effect::Copy { to, from },
        (Mnemonic::Mov, Some(to), ..) if is_memory(1) => Effect::Load { to },
        (Mnemonic::Mov, _, Some(from), _) if is_memory(0) => Effect::Store { from },
        // Writing a register's lower half clears the upper one.
        (Mnemonic::Mov, .., Some(value)) => register(0)
            .filter(|to| to.size() >= 4)
            .and_then(number)
            .map_or(Effect::None, |to| Effect::Set { to, value }),
        (Mnemonic::Lea, Some(to), ..) => Effect::LoadAddress { to },
        (Mnemonic::Add, Some(to), Some(other), _) => Effect::AddRegister { to, other },
        (Mnemonic::Add, Some(to), _, Some(constant)) => Effect::AddConstant { to, constant: constant as i64 },
        (Mnemonic::Sub, Some(to), _, Some(constant)) => {
            Effect::AddConstant { to, constant: (constant as i64).wrapping_neg() }
        }
        _ if decoded.stack_pointer_increment() != 0 => {
            Effect::MoveStack(decoded.stack_pointer_increment().into())
        }
        _ => Effect::None,
    }
}

/// Returns the instructions at the start of `bytes`, up to one that is cut off or invalid.
pub fn operations(bytes: &[u8], address: u64) -> Vec<Operation> {
    let (decoder, mut factory) =
        (Decoder::with_ip(64, bytes, address, DecoderOptions::NONE), InstructionInfoFactory::new());
    let operation = |decoded: Instruction| {
        let is_changed = |access| {
            !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::None | OpAccess::NoMemAccess)
        };
        let changed = factory.info(&decoded).used_registers().iter().filter(|used| is_changed(used.access()));
        let flow = decoded.flow_control();
        let is_jump = matches!(flow, FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch);
        Operation {
            address: decoded.ip(),
            mnemonic: format!("{:?}", decoded.mnemonic()).to_ascii_lowercase(),
            memory: memory(&decoded),
            effect: effect(&decoded),
            written: changed
                .filter_map(|used| number(used.register()))
                .fold(0, |all, number| all | 1 << number),
            goes_on: !matches!(
                flow,
                FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return
            ),
            jumps_to: is_jump.then(|| decoded.near_branch_target()),
            jumps_anywhere: flow == FlowControl::IndirectBranch,
        }
    };
    decoder.into_iter().take_while(|decoded| !decoded.is_invalid()).map(operation).collect()
}

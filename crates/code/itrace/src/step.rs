//! What following a trace yields: straight runs of instructions, each with how it ended.

use ferf_abi::auxtrace::{Synthetic, taken};
use ferf_disassembly::Transfer;

use crate::World;
use crate::blocks::Blocks;

/// A `Workspace` holds what a worker lends to the piece that it follows.
pub(crate) struct Workspace<'a> {
    pub world: &'a dyn World,
    pub blocks: &'a mut Blocks,
    pub steps: &'a mut Vec<Step>,
}

/// A `Fault` says why a trace could not be followed. The numbers and the words are those that programs know from perf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    BadPacket = 3,
    NoCode = 5,
    Mismatch = 6,
    Overflow = 7,
    Lost = 8,
    Endless = 10,
}

impl Fault {
    pub fn message(self) -> &'static str {
        match self {
            Fault::BadPacket => "Bad packet",
            Fault::NoCode => "Failed to get instruction",
            Fault::Mismatch => "Trace doesn't match instruction",
            Fault::Overflow => "Overflow packet",
            Fault::Lost => "Lost trace data",
            Fault::Endless => "Never-ending loop",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum What {
    /// The next instruction follows.
    #[default]
    Straight,
    Branch,
    /// A transaction starts, commits or aborts.
    Transaction,
    /// `to` is its payload, and `flags` say whether the address is exact.
    Synthetic(Synthetic),
    /// `to` is one more than the number of an object whose code is missing, or else 0.
    Fault(Fault),
    /// What follows does not continue what came before.
    Gap,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    pub start: u64,
    /// It holds four bits for each instruction, the first one's lowest.
    pub sizes: u64,
    pub to: u64,
    pub time: u64,
    /// It is a guess at the time stamp counter before the first instruction.
    pub ticks: u64,
    /// It holds bits of [`taken`], for the last instruction.
    pub flags: u16,
    pub what: What,
    pub count: u8,
    /// These are the distances from the start to the last instruction, and to its end.
    pub last: u8,
    pub size: u8,
}

impl Step {
    #[inline]
    pub fn from(&self) -> u64 {
        self.start.wrapping_add(self.last.into())
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.start.wrapping_add(self.size.into())
    }
}

#[inline]
pub(crate) fn flags_of(transfer: Transfer) -> u16 {
    let kind = match transfer {
        Transfer::None => return 0,
        Transfer::Conditional => taken::CONDITIONAL,
        Transfer::Jump | Transfer::IndirectJump => 0,
        Transfer::Call | Transfer::IndirectCall | Transfer::FarCall => taken::CALL,
        Transfer::Return | Transfer::FarReturn => taken::RETURN,
        Transfer::Interrupt => taken::CALL | taken::INTERRUPT,
        Transfer::InterruptReturn => taken::RETURN | taken::INTERRUPT,
        Transfer::Syscall => taken::CALL | taken::SYSTEM,
        Transfer::SyscallReturn => taken::RETURN | taken::SYSTEM,
        Transfer::VmEntry => taken::CALL | taken::VM_ENTRY,
    };
    taken::BRANCH | kind
}

pub(crate) const INTERRUPTED: u16 = taken::BRANCH | taken::CALL | taken::ASYNC | taken::INTERRUPT;

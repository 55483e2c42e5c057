//! The stored form of unwind rules, which is a part of a recording's names.
//!
//! It is a stored format. A tag keeps its meaning for good, and `docs/reference/format.md` says where the message lies.

use prost::{Enumeration, Message};

/// A `Rule` says how to find the caller from some instructions. Registers have their DWARF numbers.
#[derive(Message)]
pub struct Rule {
    /// It holds the offsets of instructions that were sampled or interrupted.
    #[prost(uint64, repeated, tag = 1)]
    pub exact_at: Vec<u64>,
    /// It holds the offsets of the bytes before return addresses.
    #[prost(uint64, repeated, tag = 2)]
    pub calling_at: Vec<u64>,
    #[prost(enumeration = "RuleKind", tag = 3)]
    pub kind: i32,
    /// It is the canonical frame address, as [`Locator::Register`] or [`Locator::IsExpression`].
    #[prost(message, optional, tag = 4)]
    pub base: Option<Location>,
    #[prost(message, repeated, tag = 5)]
    pub saved: Vec<Location>,
    #[prost(uint32, tag = 6)]
    pub link: u32,
    #[prost(bool, tag = 7)]
    pub signal: bool,
    /// It holds the offsets before words from the stack that were tested for being return addresses.
    #[prost(uint64, repeated, tag = 9)]
    pub candidate_at: Vec<u64>,
    /// It holds the offsets of the last bytes of calls whose targets were asked for.
    #[prost(uint64, repeated, tag = 10)]
    pub call_at: Vec<u64>,
    /// For [`RuleKind::DirectCall`], this is the offset that it leads to.
    #[prost(uint64, tag = 11)]
    pub target: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum RuleKind {
    Row = 0,
    FramePointer = 1,
    Outermost = 2,
    NotCode = 3,
    FiberStart = 4,
    DirectCall = 5,
    /// It has the fields of a [`RuleKind::Row`].
    StackSwitch = 6,
    OtherStack = 7,
}

/// A `Location` says where the caller's value of a register is.
#[derive(Message)]
pub struct Location {
    #[prost(uint32, tag = 1)]
    pub register: u32,
    #[prost(enumeration = "Locator", tag = 2)]
    pub locator: i32,
    /// It is an offset, or for [`Locator::In`] the other register.
    #[prost(sint64, tag = 3)]
    pub operand: i64,
    #[prost(bytes, tag = 4)]
    pub expression: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Locator {
    At = 0,
    Is = 1,
    In = 2,
    AtExpression = 3,
    IsExpression = 4,
    Lost = 5,
    Register = 6,
}

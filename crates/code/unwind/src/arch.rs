//! What the unwinder needs to know of an architecture. `x86_64.rs`, `i386.rs` and `aarch64.rs` each fill it in.

use crate::rule::{Row, Rule};

type Inference = fn(&[u8]) -> Option<Row>;

/// An `Arch` holds what differs between the architectures.
#[derive(Debug)]
pub struct Arch {
    /// It gives the register that each bit of perf's mask stands for.
    pub(crate) sampled: &'static [Option<u8>],
    /// These are the numbers that [`crate::Registers`] has for the program counter and the stack and frame pointers.
    pub pc: u8,
    pub sp: u8,
    pub fp: u8,
    /// It says where a call leaves its return address, or the table's column for that.
    pub link: u8,
    /// It is the size in bytes of an address, and of a word on the stack.
    pub word_size: u8,
    /// It is the architecture of the 32-bit programs that this one runs, if those can be unwound.
    pub(crate) compat: Option<&'static Arch>,
    /// It holds the bits of a return address that pointer authentication leaves alone.
    pub address_mask: u64,
    pub(crate) vendor: gimli::Vendor,
    /// It is true if a frame pointer also tells where the caller's stack pointer was.
    pub(crate) frame_gives_sp: bool,
    /// It returns the rule at a function's first instruction.
    pub(crate) at_entry: fn() -> Row,
    /// It returns the rule that the instructions from the program counter on prove. The flag says whether it is an
    /// exact one, and not a return address.
    pub(crate) by_code: fn(&[u8], bool) -> Option<Row>,
    /// It returns the rule that all of a function's instructions prove for any exact address in it, where they are easy
    /// to read.
    pub(crate) by_function: Option<Inference>,
    /// It returns whether these bytes end with a call.
    pub(crate) ends_with_call: fn(&[u8]) -> bool,
    /// It returns whether these bytes can end with a call of any kind.
    pub(crate) may_end_with_call: fn(&[u8]) -> bool,
    /// It returns the distance from the end of these bytes to the target of the direct call that they end with.
    pub(crate) call_distance: fn(&[u8]) -> Option<i64>,
    /// It returns whether this code starts by clearing the frame pointer, which is how the ABI marks the outermost
    /// frame.
    pub(crate) clears_frame_pointer: fn(&[u8]) -> bool,
    /// This is [`Rule::Outermost`] or [`Rule::FiberStart`], if a return address leads to a library's code that is known
    /// as such.
    pub(crate) known_start: fn(&[u8]) -> Option<Rule>,
    /// It returns the rule at an offset in a section of PLT stubs.
    pub(crate) in_plt: fn(&[u8], usize) -> Option<Row>,
}

impl Arch {
    pub fn ends_with_call(&self, code: &[u8]) -> bool {
        (self.ends_with_call)(code)
    }
}

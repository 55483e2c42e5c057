//! The mark at the outer end of a call chain that unwinding could not finish.

/// A `Cut` says why a stack does not reach its thread's entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cut {
    /// It is deeper than the part that was copied.
    TooDeep = 0,
    /// The kernel's copy ends at a page that was not in memory.
    Uncopied = 1,
    /// It goes on in another stack, as after a signal handler on `sigaltstack`.
    OtherStack = 2,
    /// It leads to code with neither an unwind table nor a frame pointer.
    NoTable = 3,
    /// It leads to a file that is not at hand.
    NoFile = 4,
    /// It is a 32-bit Arm program's, which ferf cannot unwind, or a 32-bit x86 one's that an earlier version recorded.
    Program32Bit = 5,
    /// AMD's IBS has sampled an instruction from before the stack was copied, and nothing shows that the two fit.
    LaterStack = 6,
    /// It was read while its thread was blocked, and needs a register that the kernel does not show then.
    NoRegisters = 7,
    /// No stack was taken at all. The sample only accounts for its thread's time, and this is its one frame.
    NoStack = 8,
    /// It leads to compiled code that a runtime may have freed between the sample and its reading.
    FreedCode = 9,
}

impl Cut {
    pub const ALL: [Cut; 10] = [
        Cut::TooDeep,
        Cut::Uncopied,
        Cut::OtherStack,
        Cut::NoTable,
        Cut::NoFile,
        Cut::Program32Bit,
        Cut::LaterStack,
        Cut::NoRegisters,
        Cut::NoStack,
        Cut::FreedCode,
    ];

    /// No CPU has code here. It is below the kernel's markers, because perf drops a chain with one that it does
    /// not know.
    const FIRST_ADDRESS: u64 = 0xc070_c070_c070_c070;

    /// Returns what a recording stores as the chain's last frame.
    pub fn address(self) -> u64 {
        Self::FIRST_ADDRESS + self as u64
    }

    #[inline]
    pub fn at(address: u64) -> Option<Cut> {
        Self::ALL.get(usize::try_from(address.wrapping_sub(Self::FIRST_ADDRESS)).ok()?).copied()
    }
}

//! What the recorder has counted, for its closing lines.

use ferf_abi::Cut;

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub samples: u64,
    pub lost: u64,
    pub throttles: u64,
    pub wakeups: u64,
    /// This is the size of all files, without their features.
    pub bytes: u64,
    pub unpacked_bytes: u64,
    /// It holds the call chains that were unwound, how many of them each of [`Cut::ALL`] ends, and the size of their
    /// copies.
    pub stacks: u64,
    pub cuts: [u64; Cut::ALL.len()],
    pub copied: u32,
    /// It holds the bytes of a hardware trace, if one was asked for, and how often its ring was full.
    pub traced: Option<u64>,
    pub trace_losses: u64,
    /// It says how many pieces of an SPE trace lack samples that came too close together.
    pub trace_collisions: u64,
}

//! The machine that a recording was made on, as far as payloads show it.

use ferf_abi::Endian;

/// A `Machine` holds what the meaning of a payload's bytes depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub endian: Endian,
    /// It is true if the kernel's `long` has 8 bytes, and not 4.
    pub wide: bool,
}

//! Where a kernel's code lies, which changes at each boot.

/// Recordings call the kernel by this name.
pub const KERNEL_NAME: &[u8] = b"[kernel.kallsyms]";

/// A `KernelAnchor` says where a symbol was during the recording. The kernel moves at each boot, and this says how far.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelAnchor {
    pub symbol: Box<[u8]>,
    pub address: u64,
}

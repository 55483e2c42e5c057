//! The late fields of a sample in words: registers and sizes.

use ferf_abi::registers::{bits, name};
use ferf_abi::sample::Registers;
pub(crate) use ferf_abi::{binary_size, page_size};
use ferf_recording::Metadata;

/// Returns each register's name with its value. `mask` is the attr's.
pub(crate) fn registers(registers: &Registers, mask: u64, metadata: &Metadata) -> Vec<(String, u64)> {
    let arch = metadata.arch();
    bits(mask).map(|bit| name(arch, bit)).zip(registers.values.iter()).collect()
}

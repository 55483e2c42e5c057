//! The late fields of a sample in words: registers and sizes.

use ferf_abi::sample::Registers;
use ferf_recording::Metadata;
use ferf_recording::feature::id;

/// Each register's name with its value. `mask` is the attr's.
pub(crate) fn registers(registers: &Registers, mask: u64, metadata: &Metadata) -> Vec<(String, u64)> {
    const X86: [&str; 16] =
        ["AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"];
    let arch = metadata.text(id::ARCH).unwrap_or(std::env::consts::ARCH);
    let name = |bit: usize| match (arch, bit) {
        ("x86_64" | "i686" | "i386", ..16) => X86[bit].to_owned(),
        ("x86_64", ..24) => format!("R{}", bit - 8),
        ("x86_64", 32..) => format!("XMM{}", (bit - 32) / 2),
        ("aarch64" | "arm64", ..30) => format!("x{bit}"),
        ("aarch64" | "arm64", ..33) => ["lr", "sp", "pc"][bit - 30].to_owned(),
        _ => format!("r{bit}"),
    };
    (0..64).filter(|bit| mask >> bit & 1 != 0).map(name).zip(registers.values.iter()).collect()
}

/// Rounded down to a whole unit, as in `4K`.
pub(crate) fn binary_size(bytes: u64) -> String {
    let unit = (bytes.checked_ilog2().unwrap_or(0) / 10).min(3);
    format!("{}{}", bytes >> (10 * unit), ["B", "K", "M", "G"][unit as usize])
}

pub(crate) fn page_size(size: Option<u64>) -> String {
    size.filter(|&size| size > 0).map_or("N/A".to_owned(), binary_size)
}

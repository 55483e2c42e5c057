//! The names of the bits of `sample_regs_user` and `sample_regs_intr`, from the kernel's `asm/perf_regs.h`.

/// `arch` is as `uname -m` gives it.
pub fn name(arch: &str, bit: u32) -> String {
    const X86: [&str; 16] =
        ["AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"];
    match (arch, bit) {
        ("x86_64" | "i686" | "i386", ..16) => X86[bit as usize].to_owned(),
        ("x86_64", ..24) => format!("R{}", bit - 8),
        ("x86_64", 32..) => format!("XMM{}", (bit - 32) / 2),
        ("aarch64" | "arm64", ..30) => format!("x{bit}"),
        ("aarch64" | "arm64", ..33) => ["lr", "sp", "pc"][bit as usize - 30].to_owned(),
        _ => format!("r{bit}"),
    }
}

/// Returns the bits that are set, lowest first, which is the order of a sample's values.
pub fn bits(mask: u64) -> impl Iterator<Item = u32> {
    (0..64).filter(move |bit| mask >> bit & 1 != 0)
}

/// These are the registers that any event can sample on this machine: on x86-64, all but the data segments.
pub const GENERAL: u64 = if cfg!(target_arch = "x86_64") {
    0xff_0fff
} else if cfg!(target_arch = "aarch64") {
    (1 << 33) - 1
} else {
    0xffff
};

/// These are the registers that only the precise events of some CPUs can: each XMM register takes two bits.
pub const VECTOR: u64 = if cfg!(target_arch = "x86_64") { !0 << 32 } else { 0 };

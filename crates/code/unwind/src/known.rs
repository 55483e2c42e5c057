//! Which architectures can be unwound.

use ferf_elf::Elf;

use crate::{Arch, aarch64, i386, x86_64};

impl Arch {
    /// Finds an architecture by the name that `uname` gives it.
    pub fn named(name: &str) -> Option<&'static Arch> {
        match name {
            "x86_64" => Some(&x86_64::ARCH),
            "i386" | "i486" | "i586" | "i686" => Some(&i386::ARCH),
            "aarch64" | "arm64" => Some(&aarch64::ARCH),
            _ => None,
        }
    }

    /// Finds an architecture by ELF's number for it.
    pub fn of_machine(number: u16) -> Option<&'static Arch> {
        match object::elf::Machine(number) {
            object::elf::EM_X86_64 => Some(&x86_64::ARCH),
            object::elf::EM_386 => Some(&i386::ARCH),
            object::elf::EM_AARCH64 => Some(&aarch64::ARCH),
            _ => None,
        }
    }

    /// Returns the architecture of a file, if ferf can unwind it.
    pub fn of_elf(elf: &Elf) -> Option<&'static Arch> {
        // A 32-bit file for x86-64 is of the x32 ABI.
        let is_usual =
            |arch: &&Arch| usize::from(arch.word_size) == elf.address_size() && !elf.is_big_endian();
        Arch::of_machine(elf.machine()).filter(is_usual)
    }
}

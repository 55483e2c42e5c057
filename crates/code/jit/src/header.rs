//! The header of a jitdump file.

use ferf_abi::{Cursor, Endian};
use object::elf;

pub(crate) const MAGIC: u32 = u32::from_be_bytes(*b"JiTD");
pub(crate) const HEADER_SIZE: usize = 40;

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub endian: Endian,
    /// This is ELF's `e_machine`.
    pub machine: u16,
    pub pid: u32,
    /// It is not always on the records' clock: V8 and CPython put microseconds since 1970 here.
    pub time: u64,
    /// This is `JITDUMP_FLAGS_ARCH_TIMESTAMP`: times are ticks of the CPU's counter.
    pub in_ticks: bool,
    /// V8 and Dart fill the reserved field with a mark.
    pub(crate) from_v8: bool,
}

impl Header {
    /// Returns the header and its size.
    pub(crate) fn parse(bytes: &[u8]) -> Option<(Header, usize)> {
        let magic = *bytes.first_chunk()?;
        let endian =
            [Endian::Native, Endian::Swapped].into_iter().find(|endian| endian.u32(magic) == MAGIC)?;
        let mut c = Cursor::new(&bytes[4..], endian);
        let [_version, size, machine, reserved, pid] = [(); 5].map(|()| c.u32().unwrap_or(0));
        let (time, in_ticks) = (c.u64().ok()?, c.u64().ok()? & 1 != 0);
        let header =
            Header { endian, machine: machine as u16, pid, time, in_ticks, from_v8: reserved == 0xdead_beef };
        Some((
            header,
            Some(size as usize)
                .filter(|size| (HEADER_SIZE..=bytes.len()).contains(size))
                .unwrap_or(HEADER_SIZE),
        ))
    }

    /// CPython 3.13.0 leaves its machine unset. Code runs on the machine that it was recorded on, which is `arch`.
    pub(crate) fn with_machine_of(self, arch: &str) -> Header {
        let (wide, narrow) = match arch {
            "x86_64" => (elf::EM_X86_64, elf::EM_386),
            "aarch64" | "arm64" => (elf::EM_AARCH64, elf::EM_ARM),
            _ => return self,
        };
        Header { machine: if self.machine == narrow.0 { narrow.0 } else { wide.0 }, ..self }
    }

    pub fn is_64_bit(&self) -> bool {
        ![elf::EM_386, elf::EM_ARM, elf::EM_PPC].contains(&elf::Machine(self.machine))
    }
}

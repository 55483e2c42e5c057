//! Reading another process's memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use foldhash::HashMap;

/// `Memory` is an address space. A read costs a system call, so readers take whole structures and keep what cannot change.
pub trait Memory {
    /// Fills all of `out`, or returns `None`.
    fn read(&self, address: u64, out: &mut [u8]) -> Option<()>;
}

impl dyn Memory + '_ {
    /// No name or table that a reader wants is larger.
    pub const MAX_READ: u64 = 16 << 20;

    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    pub fn u64(&self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    pub fn u32(&self, address: u64) -> Option<u32> {
        self.array(address).map(u32::from_le_bytes)
    }

    pub fn bytes(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; Some(len).filter(|&len| len <= Self::MAX_READ)? as usize];
        self.read(address, &mut bytes).map(|()| bytes)
    }
}

/// `Pages` reads each page once, which is faster, and gives what lies side by side as it was at one moment.
pub(crate) struct Pages<'a> {
    memory: &'a dyn Memory,
    read: HashMap<u64, Option<Vec<u8>>>,
}

impl<'a> Pages<'a> {
    pub fn new(memory: &'a dyn Memory) -> Pages<'a> {
        Pages { memory, read: HashMap::default() }
    }

    /// Returns the bytes from a field of a structure to the end of its page.
    pub fn field(&mut self, structure: u64, offset: u64) -> Option<&[u8]> {
        const PAGE: u64 = 4096;
        let address = structure.checked_add(offset)?;
        let page =
            self.read.entry(address / PAGE).or_insert_with(|| self.memory.bytes(address / PAGE * PAGE, PAGE));
        Some(&page.as_ref()?[(address % PAGE) as usize..])
    }

    pub fn word(&mut self, structure: u64, offset: u64) -> Option<u64> {
        self.field(structure, offset)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Returns a C string if it is short and printable.
    pub fn string(&mut self, address: u64) -> Option<String> {
        const MAX_LENGTH: u64 = 256;
        let mut text = String::new();
        for offset in 0..MAX_LENGTH {
            match self.field(address, offset)?[0] {
                0 => return Some(text),
                byte @ b' '..=b'~' => text.push(byte.into()),
                _ => return None,
            }
        }
        None
    }
}

/// A `ProcessMemory` is the address space that a thread had when this was opened. So it never shows that of a later program,
/// or of another process with the same id.
pub struct ProcessMemory(File);

impl ProcessMemory {
    /// It takes the right to attach a debugger, though nothing is attached.
    pub fn open(tid: i32) -> io::Result<ProcessMemory> {
        File::open(format!("/proc/{tid}/mem")).map(ProcessMemory)
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, out: &mut [u8]) -> Option<()> {
        self.0.read_exact_at(out, address).ok()
    }
}

/// A `MemoryImage` is an address space with one stretch of bytes, for tests and fuzzers.
#[derive(Clone, Debug, Default)]
pub struct MemoryImage {
    pub start: u64,
    pub bytes: Vec<u8>,
}

impl MemoryImage {
    /// Appends an object at the next multiple of 16, and returns its address.
    pub fn push(&mut self, object: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(16);
        self.bytes.resize(offset, 0);
        self.bytes.extend(object);
        self.start + offset as u64
    }

    /// Overwrites bytes that it has.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Memory for MemoryImage {
    fn read(&self, address: u64, out: &mut [u8]) -> Option<()> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        out.copy_from_slice(self.bytes.get(offset..)?.get(..out.len())?);
        Some(())
    }
}

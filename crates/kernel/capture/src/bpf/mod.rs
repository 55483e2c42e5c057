//! The `bpf` syscall, and the means to write programs for it.

pub(crate) mod assembler;
mod ring;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use ferf_abi::Encoder;

use self::assembler::Instruction;
pub(crate) use self::ring::BpfRing;

#[derive(Clone, Copy)]
pub(crate) enum MapKind {
    Array = 2,
    Programs = 3,
    Events = 4,
    ArrayForEachCpu = 6,
    RecentlyUsed = 9,
    Ring = 27,
}

#[derive(Clone, Copy)]
pub(crate) enum ProgramKind {
    Tracepoint = 5,
    /// It runs as any other event takes a sample.
    Sample = 7,
}

/// # Safety
/// The addresses in `attr` must be those of as many bytes as `command` reads there.
unsafe fn bpf(command: i32, attr: &[u8]) -> io::Result<i32> {
    // SAFETY: the kernel reads the attr, and whatever the caller vouches for. None of these commands writes.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_ptr(), attr.len()) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) }
}

/// Makes a map whose keys are 32-bit numbers. A ring has neither keys nor values, and its entries are bytes.
pub(crate) fn create(kind: MapKind, value_size: u32, entries: u32) -> io::Result<OwnedFd> {
    let mut attr = Encoder::default();
    attr.u32(kind as u32).u32(if value_size == 0 { 0 } else { 4 }).u32(value_size).u32(entries);
    // SAFETY: the attr holds no address, and the result is a new descriptor that nothing else owns.
    unsafe { bpf(0, &attr.out).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

/// # Safety
/// `value` must have the size that the map was created with.
pub(crate) unsafe fn update(map: &OwnedFd, key: u32, value: &[u8]) -> io::Result<()> {
    let mut attr = Encoder::default();
    attr.i32(map.as_raw_fd()).u32(0).words([&raw const key as u64, value.as_ptr() as u64, 0]);
    // SAFETY: every map's key has four bytes, and the caller vouches for the value.
    unsafe { bpf(2, &attr.out).map(drop) }
}

pub(crate) fn load(kind: ProgramKind, code: &[Instruction]) -> io::Result<OwnedFd> {
    // The kernel lends its helpers that read memory only to code that can be used under the GPL, as MIT's can.
    let (mut attr, licence) = (Encoder::default(), c"Dual MIT/GPL");
    attr.u32(kind as u32).u32(code.len() as u32).words([
        code.as_ptr() as u64,
        licence.as_ptr() as u64,
        0,
        0,
        0,
    ]);
    attr.bytes(match kind {
        ProgramKind::Tracepoint => b"ferf_trace\0\0\0\0\0\0",
        ProgramKind::Sample => b"ferf_frames\0\0\0\0\0",
    });
    // SAFETY: the addresses are those of the code and of a C string. The result is a new descriptor.
    unsafe { bpf(5, &attr.out).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

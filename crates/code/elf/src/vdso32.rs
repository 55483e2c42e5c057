//! The vDSO that the running kernel gives to 32-bit x86 programs.
//!
//! Every syscall of such a program passes through it, so unwinding needs its tables. The kernel shows it to no 64-bit
//! process, so ferf runs a 32-bit program of a few instructions that prints its own.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::process::Command;
use std::sync::OnceLock;

use ferf_abi::Encoder;
use object::elf;
use rustix::fs::{MemfdFlags, memfd_create};

#[rustfmt::skip]
const INSTRUCTIONS: &[&[u8]] = &[
    // The stack starts with the number of arguments, and the pointers to them.
    &[0x59],                   //    pop %ecx
    &[0x8d, 0x64, 0x8c, 0x04], //    lea 4(%esp,%ecx,4), %esp
    // The environment follows, up to a null pointer.
    &[0x58],                   // 1: pop %eax
    &[0x85, 0xc0],             //    test %eax, %eax
    &[0x75, 0xfb],             //    jnz 1b
    // Then come pairs of a key and a value. The key 33 is `AT_SYSINFO_EHDR`.
    &[0x58],                   // 2: pop %eax
    &[0x59],                   //    pop %ecx
    &[0x85, 0xc0],             //    test %eax, %eax
    &[0x74, 0x17],             //    jz 3f
    &[0x83, 0xf8, 33],         //    cmp $33, %eax
    &[0x75, 0xf5],             //    jne 2b
    // The image ends with its section headers, and all of it is written to standard output.
    &[0x0f, 0xb7, 0x51, 48],   //    movzwl e_shnum(%ecx), %edx
    &[0x6b, 0xd2, 40],         //    imul $40, %edx
    &[0x03, 0x51, 32],         //    add e_shoff(%ecx), %edx
    &[0x6a, 4, 0x58],          //    push $SYS_write; pop %eax
    &[0x6a, 1, 0x5b],          //    push $1; pop %ebx
    &[0xcd, 0x80],             //    int $0x80
    &[0x6a, 1, 0x58],          // 3: push $SYS_exit; pop %eax
    &[0x31, 0xdb],             //    xor %ebx, %ebx
    &[0xcd, 0x80],             //    int $0x80
];

/// Returns `None` on another architecture, or if the system does not run that program.
pub fn running_vdso32() -> Option<&'static [u8]> {
    static IMAGE: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    IMAGE.get_or_init(|| cfg!(target_arch = "x86_64").then(print_image).flatten()).as_deref()
}

fn print_image() -> Option<Vec<u8>> {
    let mut file = File::from(memfd_create("ferf-vdso32", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(&program()).ok()?;
    // A file that is open for writing cannot always be run.
    let readable = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    drop(file);
    let printed =
        Command::new(format!("/proc/self/fd/{}", readable.as_raw_fd())).env_clear().output().ok()?;
    Some(printed.stdout).filter(|image| !image.is_empty())
}

/// Returns an ELF file with one segment, which holds its headers and [`INSTRUCTIONS`].
fn program() -> Vec<u8> {
    const ADDRESS: u32 = 0x0804_8000;
    const FILE_HEADER: u16 = 52;
    const SEGMENT_HEADER: u16 = 32;
    const LOAD: u32 = 1;
    const READ_AND_EXECUTE: u32 = 5;
    let (code, headers) = (INSTRUCTIONS.concat(), u32::from(FILE_HEADER + SEGMENT_HEADER));
    let (mut e, size) = (Encoder::default(), headers + code.len() as u32);
    e.padded(b"\x7fELF\x01\x01\x01", 16).u16(elf::ET_EXEC.0).u16(elf::EM_386.0).u32(1);
    e.u32(ADDRESS + headers).u32(FILE_HEADER.into()).u32(0).u32(0);
    e.u16(FILE_HEADER).u16(SEGMENT_HEADER).u16(1).u16(0).u16(0).u16(0);
    e.u32(LOAD).u32(0).u32(ADDRESS).u32(ADDRESS).u32(size).u32(size).u32(READ_AND_EXECUTE).u32(4096);
    e.bytes(&code);
    e.out
}

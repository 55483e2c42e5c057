//! The vDSO, which has no file: the running kernel's is in this process's own memory.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use ferf_abi::BuildId;

use crate::Elf;

/// Recordings call the vDSO by this name.
pub const VDSO_NAME: &[u8] = b"[vdso]";

pub fn running_vdso() -> Option<Vec<u8>> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, end) =
        maps.lines().find(|line| line.ends_with("[vdso]"))?.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}

pub fn running_vdso_build_id() -> Option<BuildId> {
    Elf::new(running_vdso()?.into())?.build_id
}

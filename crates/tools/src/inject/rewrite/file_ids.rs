//! Finding the build id of a mapped file that the recording gives none for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ferf_abi::sideband::{FileIdentity, Mmap};
use ferf_abi::{BuildId, CpuMode};
use ferf_recording::Metadata;
use ferf_symbols::{KERNEL_NAME, VDSO_NAME};

use super::{Notice, Tell};

/// Returns the id that this machine has for a mapping, unless that is seen to be of another build. The user vouches for
/// `vmlinux`.
pub(crate) fn read(
    map: &Mmap,
    path: &[u8],
    metadata: &Metadata,
    vmlinux: Option<&Path>,
    tell: Tell,
) -> Option<BuildId> {
    let is_this_kernel = || {
        let running = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        metadata
            .text(ferf_recording::feature::id::OSRELEASE)
            .is_none_or(|recorded| recorded == running.trim_end())
    };
    match (map.mode, path) {
        (CpuMode::GuestKernel | CpuMode::GuestUser, _) => None,
        (_, KERNEL_NAME) if vmlinux.is_some() => ferf_elf::build_id(vmlinux?),
        (_, KERNEL_NAME) => ferf_kallsyms::running_kernel_build_id().filter(|_| is_this_kernel()),
        (_, VDSO_NAME) => ferf_elf::running_vdso_build_id().filter(|_| is_this_kernel()),
        (_, [b'/', ..]) => {
            let file = Path::new(OsStr::from_bytes(path));
            let id = ferf_elf::build_id(file)?;
            // An overlay file system may mark its layers in the high bits.
            if let FileIdentity::Inode { inode: inode @ 1.., .. } = map.identity
                && file.metadata().ok()?.ino() as u32 != inode as u32
            {
                tell(Notice::Replaced(path));
                return None;
            }
            Some(id)
        }
        _ => None,
    }
}

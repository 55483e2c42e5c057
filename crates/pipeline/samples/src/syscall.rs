//! Which syscall a sample is in, by the kernel's outermost frames.

use std::borrow::Cow;

use ferf_abi::CpuMode;

use crate::{Frame, FrameKind, Resolver, ThreadSample};

/// These start the names of the functions that serve one syscall. Those of the first kind may jump to one of the others,
/// and then have no frame.
const PREFIXES: [&str; 12] = [
    "__x64_sys_",
    "__arm64_sys_",
    "__ia32_sys_",
    "__ia32_compat_sys_",
    "__arm64_compat_sys_",
    "__riscv_sys_",
    "__s390x_sys_",
    "__se_sys_",
    "__do_sys_",
    "__sys_",
    "ksys_",
    "sys_",
];

/// The kernel's own names for some syscalls are not those that programs know.
const RENAMED: [(&str, &str); 8] = [
    ("mmap_pgoff", "mmap"),
    ("newfstat", "fstat"),
    ("newlstat", "lstat"),
    ("newstat", "stat"),
    ("newuname", "uname"),
    ("sendfile64", "sendfile"),
    ("umount", "umount2"),
    ("fadvise64_64", "fadvise64"),
];

const DISPATCHERS: [&str; 6] =
    ["entry_SYSCALL_64", "do_syscall_64", "x64_sys_call", "el0_svc", "do_el0_svc", "invoke_syscall"];
const PAGE_FAULTS: [&str; 4] = ["asm_exc_page_fault", "exc_page_fault", "el0_da", "el0_ia"];
/// A thread in these has finished its syscall.
const RETURNS: [&str; 3] = ["exit_to_user_mode", "syscall_exit", "do_notify_resume"];

/// `names` go from the outermost frame inwards.
fn by_frames<'a>(names: impl Iterator<Item = Option<Cow<'a, [u8]>>>) -> Option<Vec<u8>> {
    let mut is_dispatched = false;
    for name in names {
        let name = String::from_utf8_lossy(name.as_deref()?);
        // The compiler adds such endings as `.constprop.0`.
        let name = name.split('.').next().unwrap_or_default();
        if let Some(own) = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
            return Some(
                RENAMED.iter().find(|(known, _)| *known == own).map_or(own, |(_, name)| name).into(),
            );
        } else if PAGE_FAULTS.contains(&name) {
            return Some("[page fault]".into());
        } else if DISPATCHERS.iter().any(|dispatcher| name.starts_with(dispatcher)) {
            is_dispatched = true;
        } else if is_dispatched {
            // Several syscalls may jump to this function, so its own name is all that is sure.
            return (!RETURNS.iter().any(|part| name.contains(part))).then(|| format!("[{name}]").into());
        }
    }
    None
}

impl Resolver<'_> {
    /// Returns the name of the syscall that a sample is in. A page fault, and the kernel's function where only that is
    /// known, are in brackets.
    pub fn syscall(&self, sample: &ThreadSample) -> Option<Vec<u8>> {
        /// No kernel has more frames around a syscall's own.
        const OUTER_FRAMES: usize = 7;
        if let Some(stored) = self.span(sample).filter(|payload| !payload.syscall.is_empty()) {
            return Some(stored.syscall.to_vec());
        }
        let (marker, chain) = sample.fields.callchain.split_first()?;
        let (kernel, _) = chain.split_before(|entry| entry >= CpuMode::FIRST_MARKER);
        let name = |address| {
            let frame = Frame { kind: FrameKind::Return, ..Frame::at(CpuMode::Kernel, address) };
            let located = self.locate(sample.thread, frame);
            Some(self.symbol_name(located.place.object?, located.symbol?.0))
        };
        let is_of_kernel = CpuMode::from_marker(marker) == CpuMode::Kernel;
        by_frames(kernel.iter().rev().take(if is_of_kernel { OUTER_FRAMES } else { 0 }).map(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syscall_is_named_through_tail_calls_and_never_guessed() {
        for (frames, expected) in [
            ("entry_SYSCALL_64_after_hwframe do_syscall_64 __x64_sys_futex do_futex", "futex"),
            ("entry_SYSCALL_64_after_hwframe do_syscall_64 x64_sys_call ksys_read vfs_read", "read"),
            (
                "el0t_64_sync el0_svc do_el0_svc el0_svc_common.constprop.0 invoke_syscall __arm64_sys_newfstat",
                "fstat",
            ),
            ("entry_SYSCALL_64_after_hwframe do_syscall_64 do_readv vfs_readv", "[do_readv]"),
            ("entry_SYSCALL_64_after_hwframe do_syscall_64 exit_to_user_mode_loop schedule", ""),
            ("asm_exc_page_fault exc_page_fault handle_mm_fault", "[page fault]"),
            ("asm_sysvec_apic_timer_interrupt irqentry_exit schedule", ""),
        ] {
            let found = by_frames(frames.split(' ').map(|name| Some(name.as_bytes().into())));
            assert_eq!(found.unwrap_or_default(), expected.as_bytes(), "{frames}");
        }
    }
}

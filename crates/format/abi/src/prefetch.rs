//! Asking for memory before it is needed.

const LINE: usize = 64;

/// Starts to bring the first and the last byte of `value` into the CPU's cache.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    fetch(start);
    if size_of_val(value) > align_of_val(value) {
        fetch(start.wrapping_add(size_of_val(value) - 1));
    }
}

/// Prefetches for a reader that goes on past `bytes`. The CPU's own prefetcher stops at the end of each page.
#[inline(always)]
pub fn prefetch_beyond(bytes: &[u8]) {
    const DISTANCE: usize = 32 * LINE;
    for offset in (0..bytes.len().min(8 * LINE)).step_by(LINE) {
        fetch(bytes.as_ptr().wrapping_add(DISTANCE + offset));
    }
}

#[inline(always)]
fn fetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes nothing and never faults, and every x86-64 CPU has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing and never faults, and every arm64 CPU has the instruction.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

//! What the spans of `--wall` and `--off-cpu` cannot tell.

use ferf_abi::attr::flag;
use ferf_diagnostic::{Diagnostic, diagnostic};
use ferf_recording::Event;

/// This is what follows if a wall-clock profile has no wakers.
pub const WITHOUT_WAKERS: &str = "the time in the run queue after a wakeup counts as blocked";

/// Returns false if wall-clock time was recorded without the kernel's samples, as an ordinary user's is.
pub fn has_kernel(events: &[Event]) -> bool {
    events.iter().find(|event| event.is_wall_time()).is_none_or(|event| !event.attr.has(flag::EXCLUDE_KERNEL))
}

/// Warns if a noticeable part of `all` the time is `without_stack`.
pub fn about_missing_stacks(without_stack: u64, all: u64, has_kernel: bool) -> Option<Diagnostic> {
    let share = 100.0 * without_stack as f64 / all.max(1) as f64;
    (share >= 1.0).then(|| {
        diagnostic!("{share:.1}% of the time has no stack").fix(if has_kernel {
            "record for longer, or with --all-waits and a higher -F"
        } else {
            "record as root: an ordinary user gets none for time in the kernel or in the run queue, nor for short waits"
        })
    })
}

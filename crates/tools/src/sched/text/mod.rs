//! `sched`: its tables and its lines.

mod histogram;
pub mod latency;
pub mod map;
pub mod replay;
pub mod summary;
pub mod timehist;

use ferf_profile::traced::Task;

use crate::shared::text::{Text, chain, put};

/// Returns the last `N` digits.
#[inline(always)]
fn digits<const N: usize>(mut number: u32) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    digits
}

/// Milliseconds with three decimals and a space after them, the whole part right-aligned in `width`.
#[inline(always)]
fn milliseconds(out: &mut Vec<u8>, ns: u64, width: usize) -> &mut Vec<u8> {
    // Most times in a line are this short, and text of a fixed size is copied without a call.
    if width == 6 && ns < 10_000_000 {
        let [whole, a, b, c] = digits(ns as u32 / 1000);
        return out.text([b' ', b' ', b' ', b' ', b' ', whole, b'.', a, b, c, b' ']);
    }
    out.decimal(ns / 1_000_000, width).text(".").text(digits::<3>((ns / 1000 % 1000) as u32)).text(" ")
}

/// Returns `name[tid/pid]`, or `name[tid]` for a process's first thread.
fn label(task: &Task) -> Vec<u8> {
    let mut label = Vec::new();
    // `/proc` has longer names for kernel threads than the kernel's own events, and they would widen every line.
    label.name(&task.name[..task.name.len().min(15)]);
    match (task.tid, task.pid) {
        (0, _) => {}
        (tid, pid) if pid == tid || pid == -1 => put!(&mut label, "[{tid}]"),
        (tid, pid) => put!(&mut label, "[{tid}/{pid}]"),
    }
    label
}

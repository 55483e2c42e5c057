//! `sched`: its tables and its lines.

pub mod latency;
pub mod map;
pub mod replay;
pub mod summary;
pub mod timehist;

use ferf_analysis::traced::{Caller, Task};

use crate::text::{Text, put};

/// Milliseconds with three decimals and a space after them, the whole part right-aligned in `width`.
#[inline]
fn milliseconds(out: &mut Vec<u8>, ns: u64, width: usize) -> &mut Vec<u8> {
    let micros = ns / 1000;
    let digit = |place: u64| b'0' + (micros / place % 10) as u8;
    out.decimal(micros / 1000, width).text([b'.', digit(100), digit(10), digit(1), b' '])
}

/// `name[tid/pid]`, or `name[tid]` for a process's first thread.
fn label(task: &Task) -> Vec<u8> {
    let mut label = Vec::new();
    label.name(&task.name);
    match (task.tid, task.pid) {
        (0, _) => {}
        (tid, pid) if pid == tid || pid == -1 => put!(&mut label, "[{tid}]"),
        (tid, pid) => put!(&mut label, "[{tid}/{pid}]"),
    }
    label
}

/// A stack on one line, from the innermost function outwards.
fn chain<'a>(out: &mut Vec<u8>, stack: impl Iterator<Item = &'a Caller>) {
    for (index, caller) in stack.enumerate() {
        let name = if caller.function.is_some() { caller.name() } else { b"[unknown]" };
        out.text(if index == 0 { " " } else { " <- " }).name(name);
    }
}

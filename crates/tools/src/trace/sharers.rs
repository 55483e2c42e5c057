//! The running processes whose table of descriptors is not simply their own.

use std::cmp::Ordering;

use ferf_machine::Machine;

/// Orders two tasks by their tables. It is `None` if one has gone, or the kernel does not say.
fn compare(first: i32, second: i32) -> Option<Ordering> {
    const KCMP_FILES: libc::c_long = 2;
    let [first, second, unused] = [first, second, 0].map(libc::c_long::from);
    // SAFETY: this form of the call takes only numbers, and touches no memory.
    match unsafe { libc::syscall(libc::SYS_kcmp, first, second, KCMP_FILES, unused, unused) } {
        0 => Some(Ordering::Equal),
        1 => Some(Ordering::Less),
        2 => Some(Ordering::Greater),
        _ => None,
    }
}

/// Returns those of `pids` that share a table with another process, or have a thread with another table or among
/// `ignored`. Their descriptors can change in ways that a trace of them does not show.
pub fn irregular(machine: &Machine, pids: &[i32], ignored: &[i32]) -> Vec<i32> {
    let is_apart = |pid, tid| ignored.contains(&tid) || compare(pid, tid).is_some_and(Ordering::is_ne);
    let has_thread_apart = |&pid: &i32| machine.threads(pid).into_iter().any(|tid| is_apart(pid, tid));
    let mut found: Vec<i32> = pids.iter().copied().filter(has_thread_apart).collect();
    // A sort would need an order that holds still, and processes come and go.
    let mut sorted: Vec<i32> = Vec::new();
    let search =
        |sorted: &[i32], pid| sorted.binary_search_by(|&other| compare(other, pid).unwrap_or(Ordering::Less));
    for &pid in pids.iter().filter(|&&pid| compare(pid, pid).is_some()) {
        match search(&sorted, pid) {
            Ok(index) => found.extend([sorted[index], pid]),
            Err(index) => sorted.insert(index, pid),
        }
    }
    let traced: std::collections::HashSet<&i32> = pids.iter().collect();
    for other in machine.processes().into_iter().filter(|pid| !traced.contains(pid)) {
        found.extend(search(&sorted, other).ok().map(|index| sorted[index]));
    }
    found
}

//! The names that the kernel leaves in print formats, and whose values never change.

/// The kernel resolves most other names itself since Linux 4.1.
pub(super) fn constant(name: &str) -> Option<i32> {
    const SOFTIRQS: [&str; 10] =
        ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "BLOCK_IOPOLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];
    match name {
        "false" | "NULL" => Some(0),
        "true" => Some(1),
        _ => SOFTIRQS
            .iter()
            .zip(0..)
            .find(|(known, _)| name.strip_suffix("_SOFTIRQ") == Some(known))
            .map(|(_, value)| value),
    }
}

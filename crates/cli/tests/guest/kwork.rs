//! `kwork` on a real kernel.

use ferf_testkit::needs;

use crate::recorded_for_host;

/// Each write runs `refresh_vm_stats` once on each CPU, and queues it for all of them from CPU 0.
const WORK_ITEMS: &str =
    "taskset -c 0 bash -c 'for i in {1..20}; do echo 1 > /proc/sys/vm/stat_refresh; done'";
const ON_CPU_1: &str = "-C 1 -n refresh_vm_stats";

/// Returns the sum of a table's counts. An item has a row for each address that it was given.
fn count(table: &str) -> u64 {
    let rows = table.lines().filter(|line| line.contains(" ms |"));
    rows.map(|row| row.split('|').nth(3).unwrap().trim().parse::<u64>().unwrap()).sum()
}

#[test]
fn known_work_shows_in_ferfs_recording_and_perf_reads_the_same_from_it() {
    needs!(Guest, Perf);
    let host = recorded_for_host(&format!("ferf kwork -k irq,softirq,workqueue,sched record {WORK_ITEMS}"));
    for command in ["report", "latency"] {
        assert_eq!(count(&host.out(&format!("ferf kwork {command} {ON_CPU_1}"))), 20, "{command}");
    }

    // These leave out what perf gets wrong: work items that change CPUs, and delays of softirqs that are raised twice.
    for line in [
        "-k irq,softirq report",
        "-k irq,softirq timehist | cut -c-90",
        "-k softirq latency -s count | cut -d'|' -f1,2,4",
        "timehist --kallsyms kallsyms | grep refresh_vm_stats | cut -c-90",
    ] {
        let [ours, theirs] = ["ferf", "perf"].map(|tool| host.out(&format!("{tool} kwork {line}")));
        assert_eq!(ours, theirs, "{line}");
    }
    // Only the tasks that had the first or the last turn on one of the two CPUs have less time in perf.
    let [ours, theirs] = ["ferf", "perf"].map(|tool| host.out(&format!("{tool} kwork -k sched top")));
    let runtimes = theirs.lines().filter(|line| line.contains(" ms  ")).map(|row| &row[17..35]);
    let (same, other): (Vec<_>, Vec<_>) = runtimes.partition(|runtime| ours.contains(runtime));
    assert!(!same.is_empty() && other.len() <= 4, "{ours}{theirs}");
}

#[test]
fn watching_live_gives_the_same_answers() {
    needs!(Guest);
    let guest = crate::guest(&[]);
    for command in ["report", "latency"] {
        assert_eq!(
            count(&guest.out(&format!("ferf kwork {command} -b {ON_CPU_1} {WORK_ITEMS}"))),
            20,
            "{command}"
        );
    }
    let top = guest.out(&format!("ferf kwork top -b {WORK_ITEMS}"));
    assert!(top.contains("%Cpu1 ") && top.contains(" ms  bash"), "{top}");
}

//! `lock` on a real kernel.

use ferf_testkit::needs;

use crate::recorded_for_host;

#[test]
fn threads_that_map_memory_wait_for_one_lock_and_perf_reads_the_same() {
    needs!(Guest, Perf);
    let host = recorded_for_host("ferf lock record ./demands locks 100");
    let table = host.ok("ferf lock contention --stack-skip 0").err;
    assert!(table.lines().any(|line| line.contains("rwsem:W") && line.contains("mmap")), "{table}");
    let threads = host.ok("ferf lock info -t").err;
    assert!((2..=5).contains(&threads.matches(": demands").count()), "{threads}");
    for line in ["contention", "report -k wait_total"] {
        let [ours, theirs] =
            ["ferf", "perf"].map(|tool| host.ok(&format!("{tool} lock --kallsyms kallsyms {line}")).err);
        let theirs = theirs.lines().skip_while(|line| line.starts_with("Failed to load map"));
        assert_eq!(Vec::from_iter(ours.lines()), Vec::from_iter(theirs), "{line}");
    }
}

//! `lock` on a real kernel.

use ferf_testkit::needs;

use crate::{INSIDE, guest, recorded_for_host};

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

#[test]
fn contention_watches_a_command_a_process_or_the_machine_without_a_file() {
    needs!(Guest);
    let guest = guest(&["demands.c"]);
    let table = guest.ok("ferf lock contention -b -Y rwsem:W ./demands locks 100 && test ! -e perf.data").err;
    assert!(table.lines().any(|line| line.contains("rwsem:W") && line.contains("mmap")), "{table}");
    assert!(!table.contains("rwsem:R"), "{table}");
    let locks =
        guest.out("ferf lock contention -q -l -L mmap_lock --output table ./demands locks 100; cat table");
    assert!(locks.lines().count() == 1 && locks.ends_with(" mmap_lock (rwsem)\n"), "{locks}");
    let line =
        "ferf lock contention -a -q --lock-cgroup -G locking -x, -- inside locking ./demands locks 100";
    let cgroups = guest.ok(&format!("{INSIDE} {line}")).err;
    assert!(cgroups.lines().count() == 1 && cgroups.ends_with(", /locking\n"), "{cgroups}");
    // The command lets the process go on, and the watch lasts until that has ended.
    let threads = guest.ok("mkfifo go done; (read < go; ./demands locks 100; echo > done) &
         ferf lock contention -q -t -p $! -- sh -c 'echo > go; read word < done'");
    assert!(threads.err.contains(" demands\n"), "{}", threads.err);
}

//! What goes wrong with the whole machine while ferf runs.

use ferf_testkit::needs;

use crate::{AS_USER, guest, paranoid};

const ONLINE: &str = "/sys/devices/system/cpu/cpu1/online";

#[test]
fn a_cpu_that_goes_offline_or_comes_online_is_named() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let restore = format!("trap 'echo 1 > {ONLINE}' EXIT;");
    let flap = format!(
        "sh -c 'taskset -c 1 ./calls tree 50; echo 0 > {ONLINE}; echo 1 > {ONLINE}; taskset -c 0 ./calls outside 50'"
    );
    for command in ["stat -a", "record -a -e cpu-clock -o x"] {
        let said = guest.ok(&format!("{restore} ferf {command} {flap}")).err;
        assert!(said.contains("CPU 1 went offline"), "{said}");
    }
    let rows = guest.out("ferf report -i x -c calls -s cpu,sym");
    assert!(rows.contains("001  [.] leaf") && rows.contains("000  ["), "{rows}");

    // A task's events outlast that.
    let again = format!("sh -c 'echo 0 > {ONLINE}; echo 1 > {ONLINE}; exec taskset -c 1 ./calls tree 50'");
    let said = guest.ok(&format!("{restore} ferf record -e cpu-clock -o x {again}")).err;
    assert!(!said.contains("CPU 1") && guest.out("ferf report -i x").contains("[.] leaf"), "{said}");

    let said = guest
        .ok(&format!("{restore} echo 0 > {ONLINE}; ferf record -e cpu-clock -o x sh -c 'echo 1 > {ONLINE}'"))
        .err;
    assert!(said.contains("CPU 1 came online"), "{said}");
}

#[test]
fn with_little_locked_memory_a_user_records_or_is_told_the_limit() {
    needs!(Guest);
    let (guest, setting) = (guest(&["calls.c"]), "/proc/sys/kernel/perf_event_mlock_kb");
    let record = |kb: u32, flags: &str| {
        guest.run(&format!(
            "{} before=$(cat {setting}); echo {kb} > {setting}; rm -f x
             (ulimit -l 0; {AS_USER} ./own record -N -e cpu-clock {flags} -o x ./calls tree 30); status=$?
             echo $before > {setting}; exit $status",
            paranoid(2)
        ))
    };
    let ran = record(36, "");
    assert!(ran.status.success() && guest.out("ferf report -f -i x").contains("[.] leaf"), "{ran:?}");
    for ran in [record(36, "-m 64"), record(0, "")] {
        assert!(ran.status.code() == Some(255) && ran.err.contains("perf_event_mlock_kb"), "{ran:?}");
    }
}

#[test]
#[ignore = "slow"]
fn whenever_ferf_is_killed_the_next_run_leaves_nothing_of_it_in_the_kernel() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let left = guest.out(
        "t=$(mktemp -d); mount -t tracefs none $t; trap 'umount $t' EXIT; seen=0
         for run in $(seq 100); do
           command=('stat -e uprobe:./calls:heavy' 'record -o x -e kprobe:vfs_read,uprobe:./calls:light' 'trace -o x')
           ferf ${command[run % 3]} ./calls tree 100 > /dev/null 2>&1 &
           sleep $((run * 618 % 1000 * 2))e-3; kill -9 $! 2> /dev/null; wait
           grep -q . $t/uprobe_events && seen=$((seen + 1))
           # A workload that outlives ferf holds its events no longer than it runs.
           while pgrep -x calls > /dev/null; do sleep 0.05; done
           ferf stat true 2> /dev/null
           cat $t/uprobe_events $t/kprobe_events
         done
         test $seen -gt 0 || echo 'no run was killed with its probes in place'",
    );
    assert_eq!(left, "");
}

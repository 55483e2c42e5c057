//! What goes wrong with the whole machine while ferf runs.

use ferf_testkit::needs;

use crate::{AS_USER, guest, paranoid};

const ONLINE: &str = "/sys/devices/system/cpu/cpu1/online";

/// Returns a shell command that takes CPU 1 away and brings it online twice, and then runs `work` on it.
fn on_late_cpu(work: &str) -> String {
    format!(
        "sh -c 'for _ in 1 2; do echo 0 > {ONLINE}; echo 1 > {ONLINE}; sleep 0.5; done; taskset -c 1 {work}'"
    )
}

/// Returns the states of CPU 1 when ferf starts, each with what restores it afterwards.
fn starts() -> [String; 2] {
    [0, 1].map(|state| format!("trap 'echo 1 > {ONLINE}' EXIT; echo {state} > {ONLINE};"))
}

#[test]
fn a_cpu_that_comes_online_or_returns_is_recorded() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let command = on_late_cpu("./calls tree 100");
    for (start, flags) in starts().iter().flat_map(|start| {
        [
            "-e '{cpu-clock,faults/period=5/}' -o x",
            "-e faults/period=5/,cpu-clock --call-graph unwind -o - > x",
        ]
        .map(|flags| (start, flags))
    }) {
        let said = guest.ok(&format!("{start} ferf record -a -N -F 200 {flags} {command}")).err;
        assert!(!said.contains("CPU 1"), "{said}");
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            guest.out(&format!("{tool} script -i x -G -F cpu,event | grep -F '[001]' | sort | uniq -c"))
        });
        assert!(
            ferf.contains("cpu-clock") && ferf.contains("faults") && ferf == perf,
            "{flags}: {ferf} and {perf}"
        );
        assert!(guest.out("ferf report -i x -c calls -C 1 -g none").contains("[.] leaf"));
    }
}

#[test]
fn a_cpu_that_comes_online_or_returns_is_counted() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    // Each run of `sync` makes this call once.
    let events = "-e '{syscalls:sys_enter_sync,syscalls:sys_exit_sync}',duration_time";
    let command = on_late_cpu("sync");
    for (start, (before, syncs)) in starts().iter().zip([("", 1), ("taskset -c 1 sync;", 2)]) {
        let command = command.replacen("'", &format!("'{before}"), 1);
        let rows = guest.ok(&format!("{start} ferf stat -a -A -x, {events} {command}")).err;
        for event in ["enter", "exit"] {
            assert!(rows.contains(&format!("CPU0,0,,syscalls:sys_{event}_sync,")), "{rows}");
            assert!(rows.contains(&format!("CPU1,{syncs},,syscalls:sys_{event}_sync,")), "{rows}");
        }
    }
}

#[test]
fn a_cpu_that_cannot_be_added_is_named() {
    needs!(Guest);
    let guest = guest(&["calls.c"]);
    let restore = format!("trap 'echo 1 > {ONLINE}' EXIT;");
    let said =
        guest.ok(&format!("{restore} ferf record -a -N -e cpu-clock:S -o x {}", on_late_cpu("true"))).err;
    assert!(said.contains("CPU 1 came online"), "{said}");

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

//! The scripts of perf's package, on real tracepoints.

use ferf_testkit::needs;

use crate::recorded_for_host;

#[test]
#[ignore = "slow"]
fn perfs_scripts_for_tracepoints_print_what_they_do_under_perf() {
    needs!(Guest, Perf);
    let events = "syscalls:sys_enter_futex,syscalls:sys_exit_futex,raw_syscalls:sys_enter,sched:sched_switch";
    let host = recorded_for_host(&format!(
        "perf record -q --no-bpf-event -m 1024 -e {events} -o perf.data perf bench futex wake -t 4"
    ));
    // perf asks for a module that names syscalls, and gives their numbers without it.
    for (script, kept) in [
        ("futex-contention.py", "grep contended"),
        ("syscall-counts-by-pid.py", "awk '/^  [a-z0-9_]+ +[0-9]+$/ {print $2} /]$/'"),
        ("task-analyzer.py -- --summary-extended --ns", "cat"),
    ] {
        let [theirs, ours] = ["PYTHONHOME=$usr perf", "ferf"].map(|tool| {
            host.out(&format!(
                "usr=$(dirname $(command -v perf))/../root/usr; export PERF_EXEC_PATH=$usr/lib/perf-core
                 {tool} script -s $PERF_EXEC_PATH/scripts/python/{script} | {kept}"
            ))
        });
        assert!(theirs.lines().count() > 3, "{script}: {theirs}");
        assert_eq!(ours, theirs, "{script}");
    }
}

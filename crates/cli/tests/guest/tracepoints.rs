//! Opening tracepoints, and storing their formats.

use ferf_testkit::output::{bare_attrs, counts};
use ferf_testkit::{needs, until};

use crate::guest;

#[test]
fn the_attrs_on_a_real_kernel_equal_perfs() {
    needs!(Guest);
    let guest = guest(&[]);
    let events = "-e sched:sched_switch,sched:sched_wakeup:k,raw_syscalls:sys_enter:u -e 'sched:sched_process_ex*' \
                  -e 'ir?:irq_handler_e???' -e '{kmem:kmalloc,kmem:kfree}:k' -e mem:0x1000/8:w";
    for target in ["", "-C 0", "-D 1 -i"] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let mut attrs = bare_attrs(&guest.ok(&format!("{tool} stat -vv {target} {events} true")).err);
            attrs.sort();
            attrs
        });
        assert_eq!((ferf.len(), &ferf), (9, &perf), "{target}");
    }
    for flags in [
        "-e sched:sched_switch,cs",
        "-F 99 -e sched:sched_switch",
        "-g -c 9 -e 'sched:sched_switch/call-graph=no/,kmem:kfree'",
    ] {
        let [ferf, perf] = ["ferf record --no-clockid", "perf record"].map(|record| {
            guest.out(&format!("{record} -q --no-bpf-event -B -N -o x {flags} true && ferf evlist -v -i x | sed 's/size: [0-9]*//'"))
        });
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn a_filter_applies_to_the_events_before_it() {
    needs!(Guest);
    let guest = guest(&["counted.c"]);
    let call = "-e syscalls:sys_enter_getpgid";
    let log = guest.ok(&format!("ferf stat -x';' {call} {call} --filter 'pid == 1' {call} --filter 'pid < 2' --filter 'pid != 1' ./counted call 101")).err;
    assert_eq!(counts(&log).iter().map(|row| row[0]).collect::<Vec<_>>(), ["101", "50", "51"]);
    guest.ok(&format!("ferf record -o x {call} --filter 'pid == 1' ./counted call 101"));
    assert_eq!(guest.out("perf script -i x -F trace | uniq -c | xargs"), "50 pid: 0x00000001\n");
    for command in ["stat", "record -o x"] {
        let line = format!(
            "ferf {command} -e cs -e 'sched:sched_wakeup,sched:sched_waking' --filter 'nonesuch == 1' true"
        );
        guest.fails(&line, 255, "failed to set filter \"nonesuch == 1\" on event sched:sched_wakeup:");
    }
    guest.ok("ferf record -o x -a -e syscalls:sys_enter_pwrite64,syscalls:sys_enter_write --exclude-perf sh -c 'sleep 0.6; echo'");
    assert_eq!(guest.out("ferf script -i x -F comm | xargs"), "sh\n");
}

#[test]
fn a_wrong_name_gets_the_nearest() {
    needs!(Guest);
    let guest = guest(&[]);
    guest.fails("ferf stat -e sched:sched_swich true", 129, "did you mean `sched_switch`?");
    guest.fails("ferf stat -e shced:sched_switch true", 129, "did you mean `sched`?");
    guest.fails("ferf stat -e 'sched:zz*' true", 129, "no tracepoint matches");
    assert!(guest.ok("ferf stat -e ' SCHED : Sched_Switch ' true").err.contains(" sched:sched_switch "));
}

#[test]
fn root_needs_no_tracefs_mount_and_leaves_none() {
    needs!(Guest);
    let script = "umount /sys/kernel/tracing; trap 'mount -t tracefs tracefs /sys/kernel/tracing' EXIT
                  ferf record -q -o x -e sched:sched_process_exec true; ferf script -i x -F trace; grep -c tracefs /proc/mounts; true";
    let out = guest(&[]).out(script);
    assert!(out.starts_with("filename=/usr/bin/true pid=") && out.ends_with("\n0\n"), "{out}");
}

#[test]
fn perf_prints_the_payloads_of_finished_piped_and_killed_recordings() {
    needs!(Guest);
    let guest = guest(&["counted.c"]);
    let (events, work) =
        ("-e syscalls:sys_enter_getpgid,sched:sched_process_exec,kmem:mm_page_alloc", "./counted call 9");
    let written = until("test $(ferf script -i killed -F event | grep -c getpgid) = 9");
    guest.ok(&format!(
        "ferf record -o whole {events} {work} && ferf record -z -o packed {events} {work} && ferf record -o - {events} {work} | cat > piped
         mkfifo go; ferf record -o killed {events} sh -c '{work}; read _ < go' & {written}; kill -9 $!; echo > go; wait"
    ));
    for file in ["whole", "packed", "piped", "killed"] {
        let [ferf, perf] = ["ferf", "perf"]
            .map(|tool| guest.ok(&format!("{tool} script -i {file} -F trace:comm,time,event,trace")));
        assert_eq!(perf.err, "", "{file}");
        let (ferf, perf) = (ferf.out, perf.out);
        assert_eq!(perf.matches("sys_enter_getpgid: pid: 0x0000000").count(), 9, "{file}: {perf}");
        assert!(perf.contains("filename=./counted") && perf.contains("gfp_flags=GFP_"), "{file}: {perf}");
        assert_eq!(ferf, perf, "{file}");
    }
}

//! ferf on Linux 6.1, beside that kernel's own perf.

use ferf_testkit::output::{SEPARATOR, compare_reports, counts};
use ferf_testkit::{Board, Scratch, needs};

fn old_guest() -> Scratch {
    let scratch = Scratch::new(env!("CARGO_BIN_EXE_ferf"));
    scratch.compile("calls.c", "-no-pie");
    std::os::unix::fs::symlink(needs::old_perf(), scratch.path("bin/perf")).unwrap();
    scratch.guest_on(Board::OldPc)
}

#[test]
#[ignore = "boots Linux 6.1"]
fn what_the_kernel_lacks_is_given_up_aloud() {
    needs!(OldGuest);
    let guest = old_guest();
    for (flags, words) in [
        ("-e cpu-clock --call-graph fp,defer", "too old for deferred call chains"),
        ("-e '{cpu-clock,task-clock}:S' -g", "before Linux 6.12"),
    ] {
        let ran =
            guest.ok(&format!("ferf record {flags} -o x ./calls tree 200 && perf script -i x -F ip,sym"));
        assert!(ran.err.matches(words).count() == 1 && ran.out.contains(" heavy\n"), "{flags}: {}", ran.err);
    }
}

#[test]
#[ignore = "boots Linux 6.1"]
fn each_tool_reads_the_others_recording_of_the_whole_machine() {
    needs!(OldGuest);
    let guest = old_guest();
    for tool in ["ferf", "perf"] {
        guest.ok(&format!(
            "{tool} record -a -g -F 500 --no-bpf-event -e cpu-clock,sched:sched_switch -o x ./calls tree 300"
        ));
        // On the recorded machine, perf counts the modules' samples as the kernel's, so those objects are left out.
        for (flags, expected) in [("-s cpu", "sched:sched_switch"), ("-s dso,sym --dsos calls", "leaf")] {
            let [ferf, perf] = ["ferf", "perf"].map(|reader| {
                guest.out(&format!(
                    "{reader} report -i x --stdio -n -t {SEPARATOR} --no-children -g none {flags}"
                ))
            });
            compare_reports(&ferf, &perf).unwrap_or_else(|difference| panic!("{tool}: {difference}\n{perf}"));
            assert!(ferf.contains(expected), "{ferf}");
        }
    }
}

#[test]
#[ignore = "boots Linux 6.1"]
fn counting_tracing_probes_and_the_scheduler_work() {
    needs!(OldGuest);
    let guest = old_guest();
    let counted = guest.ok("ferf stat -x';' -e uprobe:./calls:main,kprobe:do_exit ./calls tree 10").err;
    assert_eq!(counts(&counted).iter().map(|fields| fields[0]).collect::<Vec<_>>(), ["1", "1"]);
    assert!(guest.ok("ferf trace -e openat cat /proc/version").err.contains("filename: \"/proc/version\""));
    assert!(guest.out("ferf sched record -o x sleep 0.2 && ferf sched latency -i x").contains("sleep:"));
}

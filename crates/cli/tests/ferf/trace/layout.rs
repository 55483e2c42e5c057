//! The settings and flags that change `trace`'s lines and tables.

use ferf_abi::Endian;
use ferf_testkit::Scratch;
use ferf_testkit::output::line_with;

use super::{Calls, LSEEK, three_calls};
use crate::traces::Trace;

/// Returns the first line of the trace under these settings of the section `trace`.
fn first_line(scratch: &Scratch, settings: &str, flags: &str) -> String {
    std::fs::write(scratch.path("config"), format!("[trace]\n{}\n", settings.replace(' ', "\n"))).unwrap();
    let text = scratch.out(&format!("PERF_CONFIG=config ferf trace -i perf.data -o - --no-comm {flags}"));
    text.lines().next().unwrap().to_owned()
}

#[test]
fn each_setting_changes_its_part_of_a_line() {
    let scratch = crate::scratch();
    let mut file = Calls::new(&scratch, "x86_64", "raw_syscalls", Endian::Native);
    file.enter((10, 2), 257, [-100i64 as u64, 0, 0x80002]).exit((11, 3), 257, 5).finish();
    let call = "openat(dfd: CWD, flags: RDWR|CLOEXEC)";
    assert_eq!(first_line(&scratch, "", ""), format!("     0.000 ( 1.000 ms): 7 {call:69} = 5"));
    assert_eq!(
        first_line(&scratch, "args_alignment=50", ""),
        format!("     0.000 ( 1.000 ms): 7 {call:49} = 5")
    );
    let bare = "args_alignment=0 show_timestamp=no show_duration=no";
    for (settings, flags, line) in [
        ("", "", "7 openat(dfd: CWD, flags: RDWR|CLOEXEC) = 5"),
        ("show_timestamp=yes", "--show-cpu", "     0.000 [002] 7 openat(dfd: CWD, flags: RDWR|CLOEXEC) = 5"),
        ("show_duration=yes", "", "( 1.000 ms): 7 openat(dfd: CWD, flags: RDWR|CLOEXEC) = 5"),
        ("show_prefix=yes", "", "7 openat(dfd: AT_FDCWD, flags: O_RDWR|O_CLOEXEC) = 5"),
        ("show_zeros=yes", "", "7 openat(dfd: CWD, filename: NULL, flags: RDWR|CLOEXEC) = 5"),
        ("show_arg_names=no show_zeros=no", "", "7 openat(CWD, NULL, RDWR|CLOEXEC) = 5"),
    ] {
        assert_eq!(first_line(&scratch, &format!("{bare} {settings}"), flags), line);
    }
    assert!(
        scratch.ok("PERF_CONFIG=config ferf trace -i perf.data").err.contains("ignoring trace.show_zeros")
    );
    assert!(scratch.out("ferf trace -i perf.data -o - --json --show-cpu").contains(r#""cpu":2"#));
}

#[test]
fn print_sample_adds_a_line_for_each_entry_and_exit() {
    let scratch = three_calls();
    let text = scratch.out("ferf trace -i perf.data -o - --print-sample -e close");
    let samples = [
        "raw_syscalls:sys_enter     20.000 a\\x1bb 7/7 [0]",
        " raw_syscalls:sys_exit     22.000 a\\x1bb 7/7 [0]",
    ];
    assert_eq!((Vec::from_iter(text.lines().take(2)), text.lines().count()), (samples.into(), 3));
    scratch.fails("ferf trace -i perf.data --print-sample --json", 129, "is for text");
}

#[test]
fn a_probes_address_needs_v_and_a_mask_of_cpus_is_a_number_or_a_list() {
    let fields = "unsigned long __probe_ip; int none; __data_loc cpumask_t cpus";
    let mut trace = Trace::new("6.0", 1, &[("probe:here", fields, r#""none is %d", REC->none"#)], &[]);
    trace.hit(1000, 0, 7, "here", "0xffffffff81000010 0 =\0\0\0\0\0\x01");
    let scratch = trace.finish();
    let fields =
        |settings, flags| first_line(&scratch, settings, flags).split_once("here").unwrap().1.to_owned();
    assert_eq!(fields("", ""), "(cpus: 0x100000000003d)");
    assert_eq!(fields("", "--bitmask-list -v"), "(__probe_ip: 0xffffffff81000010, cpus: 0,2-5,48)");
    assert_eq!(fields("show_arg_names=no", ""), "(0, 0x100000000003d)");
    assert_eq!(fields("tracepoint_beautifiers=libtraceevent", ""), "(none is 0)");
    assert_eq!(fields("tracepoint_beautifiers=libtraceevent", "--no-libtraceevent_print"), fields("", ""));
}

#[test]
fn a_summary_is_of_each_thread_of_each_cgroup_or_of_all() {
    let layouts = [
        ("raw_syscalls:sys_enter", "long id; unsigned long args[6]", r#""""#),
        ("raw_syscalls:sys_exit", "long id; long ret", r#""""#),
    ];
    let mut trace = Trace::new("6.0", 1, &layouts, &[]);
    trace.features.push(ferf_recording::Feature::Text(ferf_recording::feature::id::ARCH, "x86_64".into()));
    trace.name_cgroups(&["/", "/web"]);
    for (time, pid, cgroup, number, length) in [(10, 7, 1, LSEEK, 1), (20, 8, 2, LSEEK, 3), (30, 9, 2, 3, 2)]
    {
        trace.cgroup = cgroup;
        trace.hit(1000 * time, 0, pid, "sys_enter", &format!("{number} 0"));
        trace.hit(1000 * (time + length), 0, pid, "sys_exit", &format!("{number} 0"));
    }
    let scratch = trace.finish();
    let summary = |flags: &str| scratch.out(&format!("ferf trace -i perf.data -o - -s {flags}"));
    assert_eq!(summary("--summary-mode thread").matches(" 2 events").count(), 3);
    let total = summary("--summary-mode total");
    assert!(total.contains("\n total, 6 events\n") && total.contains("   close "), "{total}");
    assert_eq!(line_with(&total, "lseek"), "lseek 2 0 4.000 1.000 2.000 3.000 50.00%");
    let first = summary("--summary-mode total --max-summary 1");
    assert!(first.contains("   lseek ") && !first.contains("close"), "{first}");
    let cgroups = summary("--summary-mode cgroup");
    assert!(
        cgroups.contains(" cgroup /, 2 events\n") && cgroups.contains(" cgroup /web, 4 events\n"),
        "{cgroups}"
    );
    assert!(summary("--summary-mode cgroup --json").contains(r#""cgroup":"/web","events":4"#));
    assert!(scratch.ok("ferf trace -i perf.data --max-summary 1").err.contains("add -s or -S"));
    three_calls().fails("ferf trace -i perf.data -s --summary-mode cgroup", 255, "--all-cgroups");
}

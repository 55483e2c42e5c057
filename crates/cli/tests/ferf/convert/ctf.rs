//! `--to-ctf`, read by babeltrace2.

use std::collections::BTreeMap;

use ferf_testkit::converted::same_ctf;
use ferf_testkit::output::line_with;
use ferf_testkit::{Scratch, needs};

use super::{ALL, CONVERT, Totals, with_recordings};
use crate::fleets::with_hosts;
use crate::trace::three_calls;
use crate::traces::Trace;
use crate::with_calls;

const READ: &str = "babeltrace2 --no-delta --clock-gmt --clock-date";

#[test]
#[ignore = "needs perf 6.1"]
fn events_fields_and_clocks_are_perfs() {
    needs!(OldPerf, Program("babeltrace2"));
    let scratch = with_calls();
    scratch.ok(&format!(
        "'{}' record -q --no-bpf-event -e cpu-clock,faults -g -k 1 --sample-cpu -o perf.data sh -c './calls tree 20; true'",
        needs::old_perf().display()
    ));
    for flags in ["", "--all", "--all --tod"] {
        let lines = same_ctf(&scratch, flags);
        assert_eq!(lines.contains("perf_fork: "), flags.contains("--all"));
    }
}

#[test]
fn totals_are_reports() {
    needs!(Events, Program("babeltrace2"));
    let (scratch, mut totals) = (with_recordings(), BTreeMap::<String, [u64; 2]>::new());
    let mut add = |event: &str, [samples, period]: [u64; 2]| {
        let sums = totals.entry(event.to_owned()).or_default();
        *sums = [sums[0] + samples, sums[1] + period];
    };
    for line in scratch.out(&format!("{CONVERT} --to-ctf ctf -i {ALL} && {READ} ctf")).lines() {
        let event = line.split_once(": {").unwrap().0.rsplit(' ').next().unwrap();
        let period = line.split_once("perf_period = ").unwrap().1.split(',').next().unwrap();
        add(event, [1, period.parse().unwrap()]);
    }
    let reported = Totals::of_report(&scratch, ALL);
    assert!(totals.keys().eq(reported.by_event().keys()));
    for (event, sums) in totals {
        let rows = || reported.0.iter().filter(|((of, _), _)| *of == event);
        assert_eq!(sums, [0, 1].map(|column| rows().map(|(_, row)| row[column]).sum::<u64>()), "{event}");
    }
}

#[test]
fn tracepoints_have_their_fields_and_losses_are_told() {
    needs!(Program("babeltrace2"));
    // `event` and `struct` are keywords of CTF's.
    let fields = "char comm[16]; int event; void * struct; __data_loc char[] path; u64 perf_ip";
    let mut trace = Trace::new("6.0", 2, &[("demo:tick", fields, r#""%d", REC->event"#)], &[]);
    trace.hit(10, 1, 7, "tick", "web -3 0xff00 /a\"b 5");
    trace.lost(20, 1, 42);
    trace.hit(30, 1, 7, "tick", "db 4 0 /c 6");
    let ran = trace.finish().ok(&format!("{CONVERT} --to-ctf ctf && {READ} ctf"));
    let line = line_with(&ran.out, "00:00:00.000010000");
    assert!(line.contains("demo:tick: { cpu_id = 1 }") && line.contains("common_pid = 7,"), "{line}");
    assert!(
        line.ends_with(r#"comm = "web", event = -3, struct = 0xFF00, path = "/a\"b", perf_ip_dupl = 5 }"#),
        "{line}"
    );
    assert!(ran.out.lines().count() == 2 && ran.err.contains("discarded 42 events"), "{ran:?}");
}

#[test]
fn arrays_are_as_perf_writes_them() {
    needs!(Program("babeltrace2"));
    let lines = three_calls().out(&format!("{CONVERT} --to-ctf ctf && {READ} ctf"));
    assert!(
        lines.contains("id = 8, args = [ [0] = 0x0, [1] = 0x5, [2] = 0x0,") && lines.contains("ret = -9 }"),
        "{lines}"
    );
}

#[test]
fn hosts_are_merged_by_the_wall_clock() {
    needs!(Program("babeltrace2"));
    let starts = |scratch: &Scratch, flags| {
        scratch.out(&format!("{CONVERT} -f --to-ctf ctf {flags} && {READ} ctf | cut -d' ' -f2,3 | xargs"))
    };
    let scratch = with_hosts(true);
    assert_eq!(
        starts(&scratch, "-i west east"),
        "00:16:42.000100000] east 00:16:42.000200000] west 00:16:42.000300000] east 00:16:42.000400000] west\n"
    );
    assert_eq!(starts(&scratch, "-i west"), "00:00:00.000200000] first: 00:00:00.000400000] first:\n");
    assert_eq!(starts(&scratch, "-i west --tod"), "00:16:42.000200000] first: 00:16:42.000400000] first:\n");

    let scratch = with_hosts(false);
    assert!(starts(&scratch, "-i east west").starts_with("00:00:00.000200000] west"));
    scratch.fails(&format!("{CONVERT} --to-ctf other --tod -i east"), 255, "record with -k");
    assert!(!scratch.path("other").exists());
}

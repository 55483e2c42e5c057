//! `stat` on a simulated PMU, where ferf and perf read the same counts. `programs/pmu.c` says what those are.

mod choices;
mod places;
mod platform;

use std::collections::BTreeSet;

use ferf_testkit::output::{bare_attrs, counts, words};
use ferf_testkit::{Scratch, needs};
use regex_lite::Regex;

use crate::with_machines;

/// `UNLISTED` is a CPU that perf has no table for. It would take this machine's, whatever sysfs says.
pub const UNLISTED: &str = "PERF_CPUID=Unlisted-1-1-1";

/// Returns the text without what depends on the real clock, and without ferf's notes.
fn timeless(text: &str) -> String {
    let busy = r#"(#|,|"metric-value" :) *"?(nan|[\d.]*)"?,? ?("metric-unit" : ")?CPUs  CPUs_utilized *"#;
    let times =
        Regex::new(&format!(r" *\d+\.\d{{9}}|{busy}|.*seconds time elapsed.*|# .* Fix: .*\n")).unwrap();
    times.replace_all(text, "").into_owned()
}

#[track_caller]
pub fn same_table(scratch: &Scratch, setting: &str, flags: &str) {
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| timeless(&scratch.ok(&format!("{UNLISTED} {setting} {tool} stat {flags}")).err));
    assert!(ferf == perf && ferf.len() > 20, "{flags}\nferf:\n{ferf}\nperf:\n{perf}");
}

fn values(scratch: &Scratch, line: &str) -> Vec<String> {
    counts(&scratch.ok(line).err)
        .iter()
        .map(|fields| format!("{} {} {}", fields[0], fields[2], fields[4]))
        .collect()
}

#[test]
fn the_default_events_and_their_metrics_are_perfs() {
    needs!(Perf);
    let scratch = with_machines();
    let all = "-e task-clock,cycles,instructions,stalled-cycles-frontend,stalled-cycles-backend,cache-references,cache-misses,cycles:u,instructions:u,bus-cycles";
    for flags in ["", "-d", "-dd", "-ddd", "-r 2", "-n", "-x, -ddd", "-j -ddd", "--no-big-num -e cs", all] {
        same_table(&scratch, "PMU_SHARE=40 on amd", &format!("{flags} true"));
    }
    for flags in
        ["-M page_faults_per_second", "-M branch_miss_rate -j", "-C 0,1 -A", "-C 0-3 --per-socket -x,"]
    {
        same_table(&scratch, "on amd", &format!("{flags} true"));
    }
    same_table(&scratch, "on hybrid", "true");
    same_table(&scratch, "on hybrid", "-x, -e cycles:u,instructions,cpu_atom/branches/ true");
    same_table(&scratch, "PMU_SHARE=0 on amd", "-e '{cycles,instructions}' true");
    same_table(&scratch, "PMU_SHARE=40 on amd", "--no-scale -e cycles true");
}

#[test]
fn every_layout_of_every_aggregation_is_perfs() {
    needs!(Perf);
    let scratch = with_machines();
    for aggregation in ["", "-A", "--per-core", "--per-die", "--per-socket"] {
        for layout in [
            "true",
            "-x, true",
            "-j true",
            "-r 2 -x, true",
            "-I 20 --interval-count 2",
            "-x, -I 20 --interval-count 2",
            "-j -I 20 --interval-count 1",
        ] {
            same_table(
                &scratch,
                "PMU_SHARE=25 on intel",
                &format!("-C 0-7 -e cpu-clock,cycles,instructions,cs {aggregation} {layout}"),
            );
        }
    }
    for flags in ["", "--percore-show-thread", "-x';'"] {
        same_table(&scratch, "on intel", &format!("-C 0-7 -A -e cpu/event=0x3c,percore/ {flags} true"));
    }
    let mut waiting = scratch.start("sh -c 'echo; read _'");
    for layout in ["true", "-x, true", "-j true", "-I 20 --interval-count 1"] {
        same_table(&scratch, "on intel", &format!("-p {} --per-thread -e cycles,cs {layout}", waiting.id()));
    }
    waiting.wait().unwrap();
    // perf shows no interval if its command ends before it has begun to wait.
    let outlasting = r#"sh -c 'until grep -q "^State:.S" /proc/$PPID/status; do sleep 0.01; done'"#;
    same_table(&scratch, "on intel", &format!("-C 0,1 -x, -I 60000 --summary -M cs_per_second {outlasting}"));
    same_table(&scratch, "on intel", "-e cas_count_read,imc/cas_count_write/ true");
    same_table(&scratch, "on intel", "-C 0 --no-merge -e cas_count_read,mem-stores:u,r1a,cycles true");
}

#[test]
fn each_cpu_is_scaled_by_its_own_times() {
    let scratch = with_machines();
    // 1000014 on CPU 0 for a quarter of the time, and 1000025 on CPU 1 for all of it.
    let line = "PMU_SHARE=25 PMU_SHARE_1=100 on amd ferf stat -x';' -C 0,1 -e cycles";
    assert_eq!(values(&scratch, &format!("{line} true")), ["5000081 cycles 62.50"]);
    assert_eq!(values(&scratch, &format!("{line} --no-scale true")), ["2000039 cycles 62.50"]);
    assert!(scratch.ok(&format!("{line} -v true")).err.starts_with("cycles: 2000039 800000000 500000000\n"));
}

#[test]
fn a_software_event_is_scaled_only_in_a_hardware_events_group() {
    let scratch = with_machines();
    let line = "on amd ferf stat -x';' -e 'cs,mem:0x10,{faults,cs},{cycles,cs}' true";
    let skewed = values(&scratch, &format!("PMU_SKEW=100000000 {line}"));
    assert_eq!(skewed[..4], values(&scratch, line)[..4]);
    assert_eq!((&*skewed[0], &*skewed[5]), ("4070013 cs 100.00", "5426684 cs 75.00"));
}

#[test]
fn time_on_another_core_type_or_cpu_is_not_multiplexing() {
    let scratch = with_machines();
    let line = "PMU_TYPES=1 on hybrid ferf stat -e cycles";
    assert_eq!(
        values(&scratch, &format!("{line} -x';' true")),
        ["1000003 cpu_atom/cycles/ 100.00", "1000003 cpu_core/cycles/ 100.00"]
    );
    assert_eq!(values(&scratch, &format!("{line} -x';' --hybrid-merge true")), ["2000006 cycles 100.00"]);
    assert_eq!(
        values(&scratch, &format!("PMU_SHARE=50 {line} -x';' --hybrid-merge true")),
        ["4000012 cycles 50.00"]
    );
    let table = scratch.ok(&format!("{line} true")).err;
    assert!(table.contains(" 2000006      cycles ") && !table.contains('%'), "{table}");
    assert_eq!(
        values(&scratch, "PMU_TYPES=1 on amd ferf stat -x';' -e cycles -p $$ -C 1 true"),
        ["1000025 cycles 100.00"]
    );
}

#[test]
fn a_package_is_counted_once_in_its_own_unit() {
    let scratch = with_machines();
    let rows = |flags: &str| {
        let log = scratch.ok(&format!("on intel ferf stat -x';' {flags} true")).err;
        counts(&log).iter().map(|fields| fields[..4].join(" ")).collect::<Vec<_>>()
    };
    // 4770034 on CPU 0 and 4770056 on CPU 2, of 2^-14 joules each.
    assert_eq!(
        rows("-a -A -e power/energy-ram/"),
        ["CPU0 291.14 Joules power/energy-ram/", "CPU2 291.14 Joules power/energy-ram/"]
    );
    assert_eq!(rows("-C 1,4,5 -A -e power/energy-ram/"), ["CPU0 291.14 Joules power/energy-ram/"]);
    assert_eq!(
        rows("-a --per-node -e intel_cqm/llc_occupancy/"),
        ["N0 1 204474482688 Bytes", "N1 1 204475924480 Bytes"]
    );
    assert_eq!(rows("--no-merge -e cas_count_read").len(), 4);
    assert!(
        scratch
            .ok("on intel ferf stat -e cycles,power/energy-pkg/ true")
            .err
            .contains("# power/energy-pkg/: counted for the whole machine")
    );
}

#[test]
fn what_does_not_fit_a_group_says_why_and_stops_nothing() {
    let scratch = with_machines();
    let group = "on amd ferf stat -e '{bus-cycles,cycles,instructions,branches}";
    let table = scratch.ok(&format!("PMU_COUNTERS=2 {group}' true")).err;
    assert!(
        table.contains("193280583      instructions")
            && table.contains("# bus-cycles: not supported: this CPU has no counter"),
        "{table}"
    );
    assert!(
        table.contains("# branches: not supported: its group has more events than the PMU has counters"),
        "{table}"
    );
    assert!(scratch.ok(&format!("PMU_COUNTERS=2 {group}:W' true")).err.contains("5000015      branches"));
    let table = scratch.ok(&format!("PMU_SHARE=0 {group}' true")).err;
    assert!(
        table.contains("# cycles, instructions, branches: not counted: ")
            && table.contains("split the group"),
        "{table}"
    );
}

#[test]
fn metrics_bring_their_events() {
    let table = with_machines().ok("on intel ferf stat -M 'Insn_Per_Cycle, cycles_frequency' true").err;
    assert!(
        table.contains(" 3.2 instructions  insn_per_cycle")
            && table.contains("GHz")
            && table.matches(" cpu-cycles ").count() == 1,
        "{table}"
    );
}

#[test]
fn recorded_counts_read_back_the_same_in_ferf_and_perf() {
    needs!(Perf);
    let scratch = with_machines();
    let events = "-e 'cpu-clock,cycles,instructions,bus-cycles,{faults,cs},power/energy-ram/'";
    let table = |line: String| timeless(&scratch.ok(&line).err);
    // perf shows no watts.
    let amounts = |table: &str| {
        let rows = table.lines().filter(|row| !row.contains("<not "));
        rows.map(|row| row.split(",25.00").next().unwrap().split(",100.00").next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for (flags, shown) in
        [("-C 0-3", ""), ("-C 0-3", "-A"), ("-C 0-3 --per-socket", ""), ("-C 0,2 -I 1000 -A", "")]
    {
        let live = table(format!(
            "PMU_SHARE=25 on intel ferf stat record -o ours {events} {flags} {shown} -x, true"
        ));
        assert!(live.lines().count() >= 7);
        assert_eq!(table(format!("ferf stat report -x, -i ours {shown}")), live, "{flags} {shown}");
        assert_eq!(
            amounts(&table(format!("on intel perf stat -x, report -i ours {shown}"))),
            amounts(&live),
            "{flags} {shown}"
        );
    }
    // perf cannot read the file that it writes, so its live table stands in.
    let live = table("PMU_SHARE=25 on intel perf stat -x, record -o theirs -e task-clock,cycles,instructions,bus-cycles true".to_owned());
    let read = table("ferf stat report -x, -i theirs".to_owned());
    assert!(read.lines().count() == 4 && live.starts_with(&read), "{live}{read}");
    let merged =
        table("on intel ferf stat record -o - -e cas_count_read true | ferf stat report -x,".to_owned());
    assert_eq!(merged, table("on intel ferf stat -x, -e cas_count_read true".to_owned()));
}

#[test]
fn perfs_recording_of_a_hybrid_machine_is_not_scaled_either() {
    needs!(Perf);
    let scratch = with_machines();
    for tool in ["ferf", "perf"] {
        scratch.ok(&format!("PMU_TYPES=1 on hybrid {tool} stat record -o x -e cycles true"));
        assert_eq!(
            values(&scratch, "ferf stat report -x';' --hybrid-merge -i x"),
            ["2000006 cycles 100.00"],
            "{tool}"
        );
    }
}

#[test]
fn the_default_events_are_counted_once_each_and_those_that_the_machine_lacks_are_only_noted() {
    let scratch = with_machines();
    let opened = bare_attrs(&scratch.ok("on amd ferf stat -vv true").err);
    assert_eq!((opened.len(), opened.iter().collect::<BTreeSet<_>>().len()), (10, 10));
    let table = scratch.ok("PMU_ABSENT=1 on amd ferf stat -d true").err;
    assert!(
        table.matches("<not supported>").count() == 1 && table.contains("<not supported>      cpu-cycles"),
        "{table}"
    );
    assert!(table.contains("# L1-dcache-load-misses, L1-dcache-loads, "), "{table}");
    assert!(
        scratch.ok("PMU_ABSENT=1 on amd ferf stat -v true").err.contains("<not supported>      branches")
    );
    // perf ignores -d beside -e.
    assert_eq!(values(&scratch, "on amd ferf stat -x';' -e cs -d true").len(), 3);
}

#[test]
fn a_core_types_rate_is_by_the_time_on_that_type() {
    let line = "PMU_TYPES=1 on hybrid ferf stat -x';' -M branch_frequency";
    let rates = |flags: &str| {
        let log = with_machines().ok(&format!("{line} {flags} true")).err;
        counts(&log).iter().map(|row| row[5].to_owned()).filter(|rate| !rate.is_empty()).collect::<Vec<_>>()
    };
    // Each type has 5000015 branches in its half of 2070007 nanoseconds.
    assert_eq!(rates(""), ["4830.9", "4830.9"]);
    assert_eq!(rates("--hybrid-merge"), ["4830.9"]);
}

/// Returns the place, the number of its CPUs and the count, of each row.
fn places(scratch: &Scratch, line: &str) -> Vec<String> {
    let log = scratch.ok(line).err;
    counts(&log).iter().filter(|row| row.len() > 3).map(|row| row[..3].join(" ")).collect()
}

#[test]
fn a_recording_keeps_its_aggregation_in_either_tool() {
    needs!(Perf);
    let scratch = places::with_caches_and_clusters();
    let record = |tool: &str, flag: &str| {
        places(&scratch, &format!("on intel {tool} stat -x';' record -o x -C 0-7 -e cs {flag} true"))
    };
    for (flag, rows) in
        [("-A", 8), ("--per-core", 4), ("--per-die", 2), ("--per-socket", 2), ("--per-node", 2)]
    {
        let live = record("perf", flag);
        assert_eq!((live.len(), &live), (rows, &places(&scratch, "ferf stat report -x';' -i x")), "{flag}");
        assert_eq!(record("ferf", flag), live, "{flag}");
        assert_eq!(places(&scratch, "ferf stat report -x';' -i x"), live, "{flag}");
        assert_eq!(places(&scratch, "on intel perf stat -x';' report -i x"), live, "{flag}");
    }
    for (flag, rows) in [("--per-cache", 2), ("--per-cache=L1", 4)] {
        let live = record("perf", flag);
        assert_eq!((live.len(), &live), (rows, &places(&scratch, "ferf stat report -x';' -i x")), "{flag}");
    }
    let by_core = record("perf", "--per-core");
    let piped =
        "on intel perf stat record -o - -C 0-7 -e cs --per-core true | on intel ferf stat report -x';'";
    assert_eq!(places(&scratch, piped), by_core);
    record("perf", "--per-cluster");
    assert_eq!(places(&scratch, "ferf stat report -x';' -i x"), by_core);
    scratch.fails("ferf stat report -i x", 0, "does not say which cores are a cluster");
    for (writer, reader) in [("perf", "ferf stat report -x';'"), ("ferf", "perf stat -x';' report")] {
        let live = places(
            &scratch,
            &format!(
                "on intel {writer} stat -x';' record -o x -e cs --per-thread -p {} true",
                std::process::id()
            ),
        );
        let read = places(&scratch, &format!("{reader} -i x"));
        assert!(!live.is_empty() && read.len() == live.len() && read[0].contains('-'), "{live:?} {read:?}");
    }
}

#[test]
#[ignore = "slow"]
fn an_old_perfs_recording_keeps_its_aggregation() {
    needs!(OldPerf);
    let (scratch, old) = (with_machines(), ferf_testkit::needs::old_perf().display().to_string());
    let record = |tool: &str, flag: &str| {
        places(&scratch, &format!("on intel {tool} stat -x';' record -o x -C 0-7 -e cs {flag} true"))
    };
    for (flag, rows) in
        [("-A", 8), ("--per-core", 4), ("--per-die", 2), ("--per-socket", 2), ("--per-node", 2)]
    {
        let live = record("ferf", flag);
        // It numbers the cores and the nodes otherwise, and has to be told.
        let told = if ["--per-core", "--per-node"].contains(&flag) { flag } else { "" };
        assert_eq!(
            places(&scratch, &format!("on intel {old} stat -x';' report -i x {told}")),
            live,
            "{flag}"
        );
        record(&old, flag);
        assert_eq!((live.len(), &live), (rows, &places(&scratch, "ferf stat report -x';' -i x")), "{flag}");
    }
}

#[test]
fn script_lists_the_readings_of_a_file_or_a_pipe() {
    needs!(Perf);
    let scratch = with_machines();
    let flags = "-C 0,1 -e cycles,cs";
    let timeless = |text: String| {
        let row = |line: &String| {
            line.split(' ')
                .enumerate()
                .filter(|(at, _)| *at != 5)
                .map(|(_, word)| word)
                .collect::<Vec<_>>()
                .join(" ")
        };
        words(&text).iter().map(row).collect::<Vec<_>>()
    };
    scratch.ok(&format!("on intel ferf stat record -o x {flags} true"));
    let expected = scratch.out("perf script -i x");
    assert_eq!((scratch.out("ferf script -i x"), expected.lines().count()), (expected.clone(), 5));
    for tool in ["ferf", "perf"] {
        let record = format!("on intel {tool} stat record {flags}");
        for line in [
            format!("{record} -o y true; ferf script -i y"),
            format!("{record} -o - true | ferf script"),
            format!("{record} -o - true > y; ferf script -i y"),
        ] {
            assert_eq!(timeless(scratch.out(&line)), timeless(expected.clone()), "{line}");
        }
    }
}

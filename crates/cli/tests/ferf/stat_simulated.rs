//! `stat` on a simulated PMU, where ferf and perf read the same counts. `programs/pmu.c` says what those are.

use ferf_testkit::output::counts;
use ferf_testkit::{Scratch, needs};
use regex_lite::Regex;

use crate::with_machines;

/// Without what depends on the real clock, and without ferf's notes.
fn timeless(text: &str) -> String {
    let times = Regex::new(r#" *\d+\.\d{9}|[ \d.]+(,|, "metric-unit" : "| )CPUs utilized|.*(seconds time elapsed).*|# .* Fix: .*\n"#).unwrap();
    times.replace_all(text, "").into_owned()
}

#[track_caller]
pub fn same_table(scratch: &Scratch, setting: &str, flags: &str) {
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| timeless(&scratch.ok(&format!("{setting} {tool} stat {flags}")).err));
    assert!(ferf == perf && ferf.len() > 20, "{flags}\nferf:\n{ferf}\nperf:\n{perf}");
}

fn values(scratch: &Scratch, line: &str) -> Vec<String> {
    counts(&scratch.ok(line).err)
        .iter()
        .map(|fields| format!("{} {} {}", fields[0], fields[2], fields[4]))
        .collect()
}

#[test]
fn the_default_events_and_every_derived_column_are_perfs() {
    needs!(Perf);
    let scratch = with_machines();
    let all = "-e task-clock,cycles,instructions,stalled-cycles-frontend,stalled-cycles-backend,cache-references,cache-misses,cycles:u,instructions:u,bus-cycles";
    for flags in ["", "-d", "-dd", "-ddd", "-r 2", "-n", "--no-big-num -e cs -d", all] {
        same_table(&scratch, "PMU_SHARE=40 on amd", &format!("{flags} true"));
    }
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
    same_table(&scratch, "on intel", "-e cas_count_read,imc/cas_count_write/ true");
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
        ["1000003 cpu_core/cycles/ 100.00", "1000003 cpu_atom/cycles/ 100.00"]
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
    assert_eq!(rows("--no-merge -e cas_count_read").len(), 2);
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
        table.contains("2.00  insn per cycle")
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
        table.contains("insn per cycle") && table.contains("GHz") && table.matches(" cycles ").count() == 1,
        "{table}"
    );
}

#[test]
fn recorded_counts_read_back_the_same_in_ferf_and_perf() {
    needs!(Perf);
    let scratch = with_machines();
    let events = "-e 'cpu-clock,cycles,instructions,bus-cycles,{faults,cs},power/energy-ram/'";
    let table = |line: String| timeless(&scratch.ok(&line).err);
    // perf derives nothing from recorded intervals.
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
    scratch.ok("PMU_SHARE=25 on intel perf stat record -o theirs -e task-clock,cycles,instructions,bus-cycles,duration_time true");
    let [ferf, perf] = ["ferf", "perf"].map(|tool| table(format!("{tool} stat report -i theirs")));
    assert_eq!(ferf, perf);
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

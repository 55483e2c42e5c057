//! Events and metrics under the rules of the kernel's drivers, which `programs/driver_rules.h` has for the simulated PMU.

use ferf_testkit::output::{attrs, bare_attrs, counts};
use ferf_testkit::{Scratch, needs};
use serde_json::json;

use crate::metrics::derived;
use crate::named_events::{opened, with_tables};
use crate::stat_simulated::UNLISTED;

const ALDER: &str = "PERF_CPUID=Own-1-1 PMU_COUNTERS=12 on alder";
const GRANITE: &str = "PERF_CPUID=Own-1-1 PMU_COUNTERS=12 on granite";

/// Makes the machines, with a table for the CPU `Own-1-1`, unless there are no entries.
fn machines(entries: serde_json::Value) -> Scratch {
    let scratch = with_tables();
    ["alder", "granite", "icelake", "zen4", "neoverse"]
        .into_iter()
        .for_each(|machine| scratch.model(machine));
    scratch.ok("rm -r tables");
    if !entries.is_null() {
        scratch.ok("mkdir -p tables/own; echo Own-1-1,v1,own,core > tables/mapfile.csv");
        std::fs::write(scratch.path("tables/own/all.json"), entries.to_string()).unwrap();
    }
    scratch
}

/// Returns the events of a `stat` line that must all be counted.
#[track_caller]
fn counted(scratch: &Scratch, line: &str) -> Vec<String> {
    let log = scratch.ok(&format!("{line} -x';' true")).err;
    assert!(!log.contains("<not"), "{line}:\n{log}");
    counts(&log).iter().map(|row| row[2].to_owned()).collect()
}

#[test]
fn only_the_core_types_that_are_watched_get_events_of_ferfs_choice() {
    let scratch = machines(json!(null));
    for (flags, own, other) in [("-C 2", "cpu_atom", "cpu_core"), ("-C 0 -ddd", "cpu_core", "cpu_atom")] {
        let table = scratch.ok(&format!("{ALDER} ferf stat {flags} true")).err;
        assert!(
            table.contains(&format!("TopdownL1 ({own})")) && table.contains(&format!("{own}/instructions/")),
            "{table}"
        );
        assert!(!table.contains(other) && !table.contains("<not"), "{table}");
    }
    let shares = |flags: &str| {
        derived(&scratch, &format!("{ALDER} ferf stat --topdown --no-metric-only {flags}")).len()
    };
    assert_eq!([shares(""), shares("-C 0"), shares("-C 3"), shares("-C 1,2")], [8, 4, 4, 8]);
    let memory = |flags: &str| scratch.ok(&format!("{ALDER} ferf mem record -v {flags} -o x true")).err;
    for (flags, own, other) in
        [("-C 0", "cpu_core/mem-loads", "cpu_atom"), ("-- -C 2", "cpu_atom/mem-loads", "cpu_core")]
    {
        let log = memory(flags);
        assert!(log.contains(own) && !log.contains(other), "{log}");
    }
    scratch.ok("cd alder/sys/devices; echo > cpu_atom/cpus; echo 0-1 > system/cpu/online");
    assert_eq!((shares(""), shares("--td-level 2")), (4, 8));
    assert!(
        !memory("").contains("cpu_atom")
            && scratch.ok(&format!("{ALDER} ferf stat true")).err.contains("tma_retiring")
    );
}

#[test]
fn topdown_shares_are_grouped_under_slots_as_by_perf() {
    needs!(Perf);
    let scratch = machines(json!(null));
    for events in [
        "topdown-retiring",
        "topdown-retiring,topdown-bad-spec",
        "{instructions,topdown-retiring,slots}",
        "instructions,topdown-retiring,slots",
        "{cycles,topdown-fe-bound}:u",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let log = scratch.ok(&format!("{UNLISTED} on granite {tool} stat -vv -e '{events}' true")).err;
            assert!(!log.contains("<not"), "{events}: {log}");
            bare_attrs(&log)
        });
        assert_eq!(ferf, perf, "{events}");
    }
}

#[test]
fn a_share_joins_only_a_leader_that_counts_the_same() {
    let scratch = machines(json!(null));
    for (flags, groups) in [
        ("-e slots -e topdown-retiring", "{4:0x400 4:0x8000"),
        // perf takes the other event out of its group here.
        ("-e '{r1,slots},cs,{topdown-retiring}'", "{4:0x400 4:0x8000 4:0x1 {1:0x3"),
        ("-e slots:u,topdown-retiring", "{4:0x400 {4:0x400 4:0x8000"),
        ("-e topdown-retiring,topdown-retiring", "{4:0x400 4:0x8000 {4:0x400 4:0x8000"),
        ("-e 'slots,{r1,topdown-retiring}:D'", "{4:0x400 4:0x1 4:0x8000"),
    ] {
        assert_eq!(opened(&scratch, GRANITE, flags), groups, "{flags}");
        counted(&scratch, &format!("{GRANITE} ferf stat {flags}"));
    }
    let names = counted(&scratch, &format!("{ALDER} ferf stat -e topdown-retiring"));
    assert_eq!(names, ["cpu_atom/topdown-retiring/", "cpu_core/slots/", "cpu_core/topdown-retiring/"]);
    assert_eq!(
        counted(&scratch, "PMU_COUNTERS=3 on granite ferf stat -e '{topdown-retiring,r1,r2,r3}:W'").len(),
        5
    );
    scratch.fails(
        &format!("{GRANITE} ferf stat -e slots,topdown-retiring:X true"),
        0,
        "only in a group that `slots` leads",
    );
    assert_eq!(opened(&scratch, ALDER, "-e '{r1,r2}:X'").matches('{').count(), 1);
}

#[test]
fn another_event_samples_for_a_group_of_shares() {
    let scratch = machines(json!(null));
    for events in ["{slots,cycles,topdown-retiring}:S", "{topdown-retiring,cycles}:S"] {
        // The simulated PMU has no rings, so only the events that open matter.
        let log = scratch.run(&format!("{GRANITE} ferf record -v -o x -e '{events}' true")).err;
        let all = attrs(&log);
        let sampled: Vec<_> = all.iter().filter(|attr| attr.contains("sample_freq")).collect();
        assert!(all.len() == 3 && all[0].contains("config 0x400") && !log.contains("cannot open"), "{log}");
        assert!(
            sampled.len() == 1
                && !sampled[0].contains("config 0x400")
                && !sampled[0].contains("config 0x8000"),
            "{log}"
        );
    }
    for events in ["topdown-retiring", "{slots,cycles,topdown-retiring}", "{slots,topdown-retiring}:S"] {
        scratch.fails(
            &format!("{GRANITE} ferf record -o x -e '{events}' true"),
            255,
            "'{slots,cycles,topdown-retiring}:S'",
        );
    }
}

#[test]
fn a_neoverse_has_its_mispredictions_moved_to_bad_speculation() {
    let scratch = machines(json!(null));
    // The counts are 18.7 million cycles and 17.7 million mispredictions, so each term shows.
    let fractions = |midr: &str| {
        let log = scratch
            .ok(&format!("PERF_CPUID={midr} PMU_COUNTERS=7 on neoverse ferf stat --topdown -j true"))
            .err;
        let shares: serde_json::Value = serde_json::from_str(&log).unwrap();
        let share = |name| shares[format!("%  {name}")].as_str().unwrap().parse::<f64>().unwrap() / 100.0;
        ["frontend_bound", "backend_bound", "bad_speculation", "retiring"].map(share)
    };
    let (plain, per_cycle) = (fractions("0x410fd0c0"), 17_700_061.0 / 18_700_064.0);
    for (midr, cycles) in [
        ("0x411fd401", [-4.0, 0.0, 4.0, 0.0]),
        ("0x410fd493", [-1.0, -3.0, 4.0, 0.0]),
        ("0x410fd4f1", [-1.0, -3.0, 4.0, 0.0]),
    ] {
        for ((share, plain), cycles) in fractions(midr).into_iter().zip(plain).zip(cycles) {
            assert!((share - plain - cycles * per_cycle).abs() < 0.002, "{midr}: {share} for {plain}");
        }
    }
    // An early N2 counts one of its eight slots too many.
    assert!((fractions("0x410fd493")[0] - fractions("0x410fd492")[0] - 0.125).abs() < 0.002);
}

#[test]
fn a_cpu_term_limits_an_event_and_a_metric_to_some_cpus() {
    let scratch = machines(json!([
        {"MetricName": "ticks", "MetricExpr": r"msr@tsc\,cpu=cpu_atom@", "Unit": "cpu_atom"},
        {"MetricName": "ticks", "MetricExpr": r"msr@tsc\,cpu\=cpu_core@", "Unit": "cpu_core"},
    ]));
    let places = |events: &str| {
        let log = scratch.ok(&format!("{ALDER} ferf stat -a -A -x';' -e {events} true")).err;
        counts(&log).iter().map(|row| row[0]).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(places("msr/tsc,cpu=cpu_atom/,cs/cpu=1/,cycles/cpu=0,cpu=3-9/"), "CPU2 CPU3 CPU1 CPU3 CPU0");
    // The event counts 2470035 on CPU 0, and 11 more on each further one.
    for flags in ["-a", ""] {
        assert_eq!(
            derived(&scratch, &format!("{ALDER} ferf stat -M ticks {flags}")),
            ["ticks 4940081.00", "ticks 4940125.00"]
        );
    }
    assert_eq!(derived(&scratch, &format!("{ALDER} ferf stat -M ticks -C 0")), ["ticks 2470035.00"]);
    for (flags, words) in [
        ("-e cs/cpu=9/", "any of these CPUs"),
        ("-e cs/cpu=big/", "expected a CPU"),
        ("-e '{cs/cpu=1/,faults}'", "the same `cpu=`"),
    ] {
        scratch.fails(&format!("{ALDER} ferf stat {flags} true"), 129, words);
    }
}

#[test]
fn a_retirement_latency_is_the_tables_mean_and_makes_an_estimate() {
    let scratch = machines(json!([
        {"EventName": "A.SLOW", "EventCode": "0x01", "RetirementLatencyMean": 2.5},
        {"EventName": "A.NEW", "EventCode": "0x02"},
        {"MetricName": "cost", "MetricExpr": "A.SLOW * A.SLOW:R + cpu@A.SLOW@R"},
        {"MetricName": "unknown", "MetricExpr": "A.NEW * A.NEW:R"},
    ]));
    let log = scratch.ok(&format!("{GRANITE} ferf stat -x, -M cost true")).err;
    assert_eq!(log, "2280010,,A.SLOW,400000000,100.00,5700027.50,cost,estimate\n");
    let log = scratch.ok(&format!("{GRANITE} ferf stat -M unknown true")).err;
    assert!(log.contains("the retirement latency of `A.NEW`") && log.contains(" nan unknown"), "{log}");
    scratch.fails(&format!("{GRANITE} ferf stat -e a.slow:R true"), 129, "`R` is a modifier of perf's");
    // Intel's own layout.
    let files = [
        ("mapfile.csv", "Own-1-1,V1,/core.json,core\nOwn-1-1,V1,/metrics.json,metrics\nOwn-1-1,V1,/latency.json,retire latency".to_owned()),
        ("core.json", json!({"Events": [{"EventName": "A.SLOW", "EventCode": "0x01"}]}).to_string()),
        ("latency.json", json!({"Data": {"A.SLOW": {"MIN": 0, "MEAN": 4.25}}}).to_string()),
        ("metrics.json", json!({"Metrics": [{"MetricName": "cost", "Formula": "a * b", "Events": [{"Name": "A.SLOW", "Alias": "a"}, {"Name": "A.SLOW:retire_latency", "Alias": "b"}]}]}).to_string()),
    ];
    files
        .into_iter()
        .for_each(|(name, text)| std::fs::write(scratch.path("tables").join(name), text).unwrap());
    assert!(scratch.ok(&format!("{GRANITE} ferf stat -M cost true")).err.contains("~9690042.50 cost"));
}

#[test]
fn events_that_share_the_front_end_register_are_never_in_one_group() {
    let event = |name, code, mask, value| json!({"EventName": name, "EventCode": code, "UMask": mask, "MSRIndex": "0x3F7", "MSRValue": value});
    let scratch = machines(json!([
        event("FE.MISS", "0xc6", "0x03", "0x11"),
        event("FE.UNKNOWN", "0xad", "0x40", "0x7"),
        event("FE.MICROCODE", "0xc2", "0x04", "0x8"),
        {"MetricName": "all", "MetricExpr": "FE.MISS + FE.UNKNOWN + FE.MICROCODE + r1"},
    ]));
    scratch.fails(
        &format!("{GRANITE} ferf stat -e '{{fe.miss,fe.unknown}}' true"),
        0,
        "<not supported>      fe.unknown",
    );
    assert_eq!(opened(&scratch, GRANITE, "-M all"), "{4:0x3c6 4:0x1 {4:0x40ad {4:0x4c2");
}

#[test]
fn the_power_units_occupancy_takes_the_term_that_its_pmu_has() {
    let scratch =
        machines(json!([{"EventName": "UNC_P.C6", "EventCode": "0x80", "UMask": "0xc0", "Unit": "PCU"}]));
    let config = || opened(&scratch, "PERF_CPUID=Own-1-1 on icelake", "-e unc_p.c6");
    assert!(config().ends_with(":0xc080"));
    scratch.ok("cd icelake/sys/devices/uncore_pcu/format; rm umask; echo config:14-15 > occ_sel");
    assert!(config().ends_with(":0xc080"));
}

#[test]
fn config4_is_a_term_and_a_format() {
    let scratch = machines(json!(null));
    scratch.ok("echo config4:8-15 > granite/sys/devices/cpu/format/extra");
    let all = attrs(
        &scratch.ok("on granite ferf stat -vv -e cpu/event=1,config4=7/,cpu/event=1,extra=3/ true").err,
    );
    assert!(
        all[0].ends_with("config4 0x7") && all[1].ends_with("config4 0x300") && all[1].contains("size 144"),
        "{all:?}"
    );
}

#[test]
fn ibs_leaves_out_a_side_by_the_kernels_filter() {
    let scratch = machines(json!(null));
    for (flags, filtered) in
        [("-e ibs_op//", false), ("-e ibs_op//u", true), ("-e ibs_op// --all-kernel", true)]
    {
        let log = scratch.ok(&format!("on zen4 ferf stat -vv {flags} true")).err;
        assert!(!log.contains("<not") && attrs(&log)[0].contains("config2 } 0x1") == filtered, "{log}");
    }
    scratch.fails("on amd ferf stat -e ibs_op//u true", 0, "<not supported>");
}

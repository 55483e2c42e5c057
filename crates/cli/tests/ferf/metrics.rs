//! `stat -M` and `--topdown` on a simulated PMU. `programs/pmu.c` says what each event counts.

use ferf_testkit::output::counts;
use ferf_testkit::{Scratch, needs};
use serde_json::json;

use crate::named_events::{AMD, INTEL, SAPPHIRE, SERVER, opened, with_tables};

/// Returns each derived value of a `stat` line, after its unit, sorted.
pub fn derived(scratch: &Scratch, line: &str) -> Vec<String> {
    let log = scratch.ok(&format!("{line} -x';' true")).err;
    let pairs = counts(&log).into_iter().filter_map(|fields| match fields[..] {
        [.., value, unit] if !unit.is_empty() => Some(format!("{unit} {value}")),
        _ => None,
    });
    let mut pairs: Vec<String> = pairs.collect();
    pairs.sort();
    pairs
}

#[test]
fn the_values_of_metrics_equal_perfs() {
    needs!(Perf);
    let scratch = with_tables();
    // perf's own table has the same formulas under other names.
    let same = |flags: &str| {
        flags
            .replace("IPC", "tma_info_thread_ipc")
            .replace("CPI", "tma_info_thread_cpi")
            .replace("L1MPKI", "tma_info_memory_l1mpki")
    };
    for (machine, flags, values) in [
        (INTEL, "-M IPC,CPI,L1MPKI", 3),
        (INTEL, "-M IPC,L1MPKI --metric-no-group", 2),
        (INTEL, "-M IPC,L1MPKI --metric-no-merge -C 0-3 -A", 8),
        (INTEL, "-M tma_frontend_bound -a", 1),
        (AMD, "-M branch_misprediction_ratio", 1),
    ] {
        let mut ferf: Vec<String> = derived(&scratch, &format!("{machine} ferf stat {flags}"))
            .iter()
            .map(|pair| same(pair))
            .collect();
        ferf.sort();
        let perf = derived(&scratch, &format!("{machine} perf stat --metric-no-threshold {}", same(flags)));
        assert_eq!((ferf.len(), &ferf), (values, &perf), "{flags}");
    }
}

#[test]
fn metric_only_has_perfs_layout() {
    needs!(Perf);
    let scratch = with_tables();
    for flags in [
        "true",
        "-a -x, true",
        "-C 0,1 --per-core true",
        "-C 0,1 --per-die -j true",
        "-x, -A -C 0,1 -I 10 --interval-count 2",
        "-C 0,1 --per-socket -I 10 --interval-count 2",
    ] {
        crate::stat_simulated::same_table(
            &scratch,
            "on intel",
            &format!("--metric-only -M insn_per_cycle {flags}"),
        );
    }
    let line = format!("{INTEL} ferf stat --metric-only -j -M IPC,CPI true");
    assert_eq!(scratch.ok(&line).err, "{\"IPC\" : \"3.15\", \"CPI\" : \"0.32\"}\n");
    let titles = scratch.ok("on hybrid ferf stat --metric-only -x, -M insn_per_cycle true").err;
    assert!(
        titles.starts_with(
            "instructions  insn_per_cycle [cpu_core],instructions  insn_per_cycle [cpu_atom],\n"
        ),
        "{titles}"
    );
    scratch.fails("on intel ferf stat --metric-only -e cycles true", 0, "name some with -M");
}

#[test]
fn a_threshold_is_judged_if_its_events_are_counted() {
    let scratch = with_tables();
    let entries = json!([
        {"MetricName": "high", "MetricExpr": "r8 / r1", "MetricThreshold": "high > 3", "ScaleUnit": "100%"},
        {"MetricName": "low", "MetricExpr": "r2", "MetricThreshold": "low > 1 & high < 3"},
    ]);
    std::fs::write(scratch.path(&format!("{SERVER}/own.json")), entries.to_string()).unwrap();
    let verdicts = |names: &str| {
        let log = scratch.ok(&format!("{INTEL} ferf stat -j -M {names} true")).err;
        let objects = log.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        objects.filter_map(|object| Some(object["metric-threshold"].as_str()?.to_owned())).collect::<Vec<_>>()
    };
    // 9280031 is 4.07 times 2280010.
    assert_eq!(verdicts("high,low"), ["bad", "good"]);
    assert_eq!(verdicts("low"), ["good"]);
    assert!(verdicts("low --metric-no-threshold").is_empty());
    assert_eq!(verdicts("high,low --metric-no-threshold"), ["bad", "good"]);
    // Separated values have no place for a verdict, so nothing is counted for one.
    let events = |flags| opened(&scratch, INTEL, flags).split(' ').count();
    assert_eq!([events("-M low"), events("-M low -x,"), events("-M high,low")], [3, 1, 3]);
}

#[test]
fn values_have_perfs_colours_for_their_thresholds_on_a_terminal() {
    needs!(Perf, Tmux);
    let scratch = with_tables();
    let colour = regex_lite::Regex::new(r"\x1b\[(3[12])m *([\d.]+)").unwrap();
    let painted = |tool: &str, flags: &str| {
        let terminal = scratch.terminal(&format!("NO_COLOR= {SAPPHIRE} {tool} stat {flags} true"), 200, 40);
        terminal.ended();
        let screen = terminal.coloured();
        let mut values: Vec<_> =
            colour.captures_iter(&screen).map(|found| format!("{} {}", &found[1], &found[2])).collect();
        values.sort();
        values
    };
    for layout in ["", "--metric-only"] {
        let flags = format!("-M insn_per_cycle,branch_miss_rate {layout}");
        let ferf = painted("ferf", &flags);
        assert_eq!((ferf.len(), &ferf), (2, &painted("perf", &flags)), "{flags}");
    }
    // The four shares are equal, which is too much for all but retiring.
    let shares = painted("env FERF_TABLES=none ferf", "--topdown");
    assert_eq!(shares.iter().filter(|share| share.starts_with("31")).count(), 3, "{shares:?}");
    let piped = format!("ferf config color.ui=always; {SAPPHIRE} ferf stat -M insn_per_cycle true");
    assert!(!scratch.ok(&piped).err.contains('\x1b'));
    scratch.ok("ferf config color.ui=never");
    assert!(painted("ferf", "-M insn_per_cycle").is_empty());
}

#[test]
fn events_are_grouped_as_far_as_their_counters_allow() {
    let scratch = with_tables();
    for (flags, groups) in [
        ("-M IPC,L1MPKI", "{4:0xc0 4:0x3c 4:0x8d1"),
        ("-M IPC,L1MPKI --metric-no-merge", "{4:0xc0 4:0x3c {4:0x8d1 4:0xc0"),
        ("-M IPC,L1MPKI --metric-no-group", "{4:0xc0 {4:0x3c {4:0x8d1"),
        // Both of the first two need counter 2.
        ("-M picky", "{4:0x1 4:0x8d1 {4:0x2"),
        ("-M apart", "{4:0x1 {4:0x8d1"),
    ] {
        assert_eq!(opened(&scratch, INTEL, flags), groups, "{flags}");
    }
    assert_eq!(derived(&scratch, &format!("PMU_COUNTERS=1 {INTEL} ferf stat -M IPC")), ["IPC 3.15"]);
}

#[test]
fn a_group_of_metrics_says_what_it_goes_without() {
    let scratch = with_tables();
    scratch.ok("rm intel/sys/bus/event_source/devices/uncore_upi_0");
    let log = scratch.ok(&format!("{INTEL} ferf stat -M loads true")).err;
    // The two controllers count 23786238 on the two sockets.
    assert!(
        log.contains("`loads` goes without link_clock") && log.contains("# 11893119.00 lines_read"),
        "{log}"
    );
    scratch.fails(&format!("{INTEL} ferf stat -M link_clock true"), 255, "no `uncore_upi` under");
}

#[test]
fn a_metric_is_marked_as_an_estimate_or_explained_as_missing() {
    let scratch = with_tables();
    for (share, flags, words) in [
        (50, "", "~3.15 IPC"),
        (50, "-x,", ",3.15,IPC,estimate\n"),
        (50, "-j", "\"metric-estimate\" : true"),
        (50, "--metric-only -x,", "3.15,estimate\n"),
        (0, "", "# IPC: no value"),
    ] {
        scratch.fails(&format!("PMU_SHARE={share} {INTEL} ferf stat -M IPC {flags} true"), 0, words);
    }
}

#[test]
fn topdown_needs_no_table_and_equals_perfs() {
    needs!(Perf);
    let scratch = with_tables();
    scratch.model("skylake");
    scratch.ok("rm -r tables");
    // perf's formulas correct two of the shares by a further event, and these are the others.
    let shares = |line: String| {
        let mut all = derived(&scratch, &line);
        all.retain(|pair| {
            pair.contains("tma_")
                && !["frontend", "bad_spec", "fetch", "clears"].iter().any(|word| pair.contains(word))
        });
        all
    };
    for (flags, values) in
        [("", 7), ("--topdown --no-metric-only", 2), ("--td-level 2 --topdown --no-metric-only", 5)]
    {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| shares(format!("{SAPPHIRE} {tool} stat {flags}")));
        assert_eq!((ferf.len(), &ferf), (values, &perf), "{flags}");
    }
    // The shares count 1344391, 1344894, 1345397 and 1345900.
    let table = scratch.ok(&format!("{SAPPHIRE} ferf stat true")).err;
    assert!(
        table.contains("  TopdownL1                        #     25.0 %  tma_bad_speculation"),
        "{table}"
    );
    let log = scratch.ok(&format!("{SAPPHIRE} ferf stat -x, true")).err;
    assert!(log.contains("\n,400000000,100.00,,,,TopdownL2\n,,,,,0.0,%  tma_core_bound\n"), "{log}");
    // A core has 2 * 122560418 slots, of which 314561808 went unfed and 390563184 retired.
    let log = scratch.ok("PMU_COUNTERS=5 on skylake ferf stat --topdown -x';' -C 0,2 true").err;
    assert_eq!([counts(&log)[1][3], counts(&log)[1][5]], ["128.3", "159.3"], "{log}");
    scratch.fails("on skylake ferf stat --topdown -C 0 true", 129, "both threads of a core");
    scratch.fails(
        &format!("{SAPPHIRE} ferf stat --td-level 3 true"),
        129,
        "The max level is 2. More take a table",
    );
}

#[test]
fn arms_topdown_comes_from_the_architectures_events() {
    let scratch = with_tables();
    scratch.ok("cd arm/sys/devices/armv8_pmuv3_0; mkdir caps; echo 0x0000000a > caps/slots; cd events
        echo event=0x3a > op_retired; echo event=0x3b > op_spec; echo event=0x3f > stall_slot
        echo event=0x3d > stall_slot_backend; echo event=0x3e > stall_slot_frontend");
    // Of 10 * 18.56 million slots, 64.56 stalled, 63.56 in front and 62.56 behind. Of 60.56 operations, 59.56 retired.
    assert_eq!(
        derived(&scratch, "PMU_COUNTERS=6 on arm ferf stat --topdown --no-metric-only"),
        ["%  backend_bound 33.7", "%  bad_speculation 1.1", "%  frontend_bound 34.2", "%  retiring 64.1"]
    );
}

#[test]
fn deeper_levels_come_from_a_table() {
    let scratch = with_tables();
    assert_eq!(opened(&scratch, SAPPHIRE, "--td-level 2"), "{4:0x400 4:0x8400");
    // 197289146 branches for two threads.
    assert_eq!(
        scratch.ok(&format!("{SAPPHIRE} ferf stat --td-level 3 -x, true")).err,
        "Jumpy,\n98644573.00,\n"
    );
    // 1344391 of 1282019 slots.
    assert_eq!(derived(&scratch, &format!("{SAPPHIRE} ferf stat -M tma_retiring")), ["%  Retiring 104.9"]);
    assert!(scratch.ok(&format!("{INTEL} ferf stat --topdown true")).err.contains("tma_frontend_bound"));
}

#[test]
fn energy_is_in_perfs_joules_and_in_watts() {
    needs!(Perf);
    let scratch = with_tables();
    let [ferf, perf] =
        ["ferf stat -M energy", "perf stat -e power/energy-pkg/,power/energy-ram/"].map(|line| {
            let log = scratch.ok(&format!("on intel {line} -a -x';' true")).err;
            counts(&log).iter().map(|fields| fields[..5].join(" ")).collect::<Vec<_>>()
        });
    assert_eq!((ferf.len(), &ferf), (2, &perf));
    // 4770034 and 4770056 times 2^-14 joules in 0.4 seconds.
    let line = "on intel ferf stat -a -e power/energy-ram/";
    assert_eq!(derived(&scratch, line), ["Watts 1455.702"]);
    assert_eq!(derived(&scratch, &format!("{line} -A")), ["Watts 727.849", "Watts 727.853"]);
}

#[test]
fn intel_cqm_counts_with_a_warning() {
    let log = with_tables().ok("on intel ferf stat -e llc_occupancy true").err;
    assert!(
        log.contains("warning: `llc_occupancy`: Linux 4.14 dropped") && log.contains(" Bytes llc_occupancy"),
        "{log}"
    );
}

#[test]
fn a_bad_expression_is_named_and_spoils_no_other_metric() {
    let scratch = with_tables();
    let sum = |terms: Vec<String>| format!("({})", terms.join("+"));
    let wide = sum((0..30).map(|row| sum((0..30).map(|code| format!("r{row}0{code}")).collect())).collect());
    let bad = [
        ("(".repeat(100_000), "levels deep"),
        ("(".repeat(200) + "1" + &("+1".repeat(290) + ")").repeat(200), "operators"),
        (wide, "more than 500 events"),
        ("m3 + 1".to_owned(), "defined by itself"),
        ("IPC +".to_owned(), "at its end"),
        ("#moons".to_owned(), "`#moons`"),
        ("1 \x1b[2J".to_owned(), "expected an operator"),
    ];
    let entry = |name: String, text: &str| json!({"MetricName": name, "MetricExpr": text});
    let mut entries: Vec<_> =
        bad.iter().zip(0..).map(|((text, _), index)| entry(format!("m{index}"), text)).collect();
    entries.push(json!({
        "MetricName": "odd\x1b[2J", "MetricExpr": "IPC", "MetricGroup": "odd",
        "ScaleUnit": "1,\x1b", "BriefDescription": "\x1b",
    }));
    std::fs::write(scratch.path(&format!("{SERVER}/own.json")), json!(entries).to_string()).unwrap();
    for (index, (_, words)) in bad.iter().enumerate() {
        scratch.fails(&format!("{INTEL} ferf stat -M m{index} true"), 255, words);
    }
    for line in [
        "stat -M m6 true",
        "stat -M odd true",
        "stat -M odd -x, true",
        "stat -M odd --metric-only true",
        "list metric",
    ] {
        let ran = scratch.run(&format!("{INTEL} ferf {line} 2>&1"));
        assert!(ran.out.contains("[2J") && !ran.out.contains('\x1b'), "{line}: {}", ran.out);
    }
}

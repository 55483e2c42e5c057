//! Events from vendors' tables. `saved/tables` has small ones in both layouts, and perf has the real ones built in.

use std::fs;

use ferf_testkit::output::{attrs, bare_attrs};
use ferf_testkit::{Scratch, needs};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::{PERF_RECORD, with_machines};

pub const INTEL: &str = "PERF_CPUID=GenuineIntel-6-55-4 on intel";
pub const SAPPHIRE: &str = "PERF_CPUID=GenuineIntel-6-8F-8 PMU_COUNTERS=9 on sapphire";
pub const AMD: &str = "PERF_CPUID=AuthenticAMD-25-1-1 on amd";
/// `SERVER` is the directory of `INTEL`'s table.
pub const SERVER: &str = "tables/pmu-events/arch/x86/server";

/// Makes the modelled machines, with the tables installed.
pub fn with_tables() -> Scratch {
    let scratch = with_machines();
    scratch.model("sapphire");
    scratch.ok(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/tests/ferf/saved/tables' ."));
    scratch
}

/// Returns the type and config of each event that `stat` opens, and a `{` before each that leads a group or is alone.
pub fn opened(scratch: &Scratch, machine: &str, flags: &str) -> String {
    let code = |attr: &String| {
        let code = attr.split(" sample_type").next().unwrap().replace(" config ", ":");
        code.replace("type ", if attr.contains("disabled 1") { "{" } else { "" })
    };
    let log = scratch.ok(&format!("{machine} ferf stat -vv {flags} true")).err;
    bare_attrs(&log).iter().map(code).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_attrs_of_named_events_equal_perfs() {
    needs!(Perf);
    let scratch = with_tables();
    for (machine, events) in [
        (
            INTEL,
            "mem_load_retired.l3_miss,MEM_LOAD_RETIRED.L1_MISS:upp,cpu/mem_load_retired.l3_miss,cmask=2/k,\
             inst_retired.any,cpu_clk_unhalted.thread_any,cpu_clk_unhalted.ref_tsc,uops_issued.stall_cycles,\
             {machine_clears.count,frontend_retired.dsb_miss}:u,mem_trans_retired.load_latency_gt_32,\
             offcore_response.demand_data_rd.any_response",
        ),
        (INTEL, "unc_m_cas_count.rd"),
        (SAPPHIRE, "mem_load_retired.l3_miss,topdown.slots,br_inst_retired.cond"),
        (SAPPHIRE, "unc_cha_tor_inserts.ia_miss"),
        (AMD, "ex_ret_brn,op_cache_hit_miss.op_cache_miss"),
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let mut all =
                bare_attrs(&scratch.ok(&format!("{machine} {tool} stat -vv -C 0 -e '{events}' true")).err);
            all.sort();
            all
        });
        assert!(!ferf.is_empty());
        assert_eq!(ferf, perf, "{events}");
    }
}

#[test]
fn each_core_type_and_arms_cores_have_their_own_table() {
    let scratch = with_tables();
    let hybrid = "PERF_CPUID=GenuineIntel-6-97-2 on hybrid";
    let atom = scratch.out("cat hybrid/sys/devices/cpu_atom/type");
    assert_eq!(
        opened(&scratch, hybrid, "-e br_inst_retired.cond"),
        format!("{{{}:0x7ec4 {{4:0x11c4", atom.trim())
    );
    assert_eq!(opened(&scratch, hybrid, "-e mem_load_retired.l3_miss"), "{4:0x20d1");
    assert_eq!(
        scratch.out(&format!("{hybrid} ferf list --cputype atom --raw-dump _retired")),
        "br_inst_retired.cond "
    );
    scratch.ok("cd arm/sys/devices/system/cpu/cpu0; mkdir -p regs/identification
        echo 0x00000000413fd0c1 > regs/identification/midr_el1");
    assert_eq!(opened(&scratch, "on arm", "-e br_mis_pred"), "{8:0x10");
}

#[test]
fn a_named_event_is_sampled_at_its_tables_period_unless_a_flag_says() {
    needs!(Perf);
    let scratch = with_tables();
    // The simulated PMU has no rings, so a recorder ends after it has opened its events.
    let rate = |tool: &str, flags: &str| {
        let log =
            scratch.run(&format!("{INTEL} {tool} -vv -o x {flags} -e mem_load_retired.l3_miss:pp true")).err;
        let attr = attrs(&log).into_iter().find(|attr| attr.contains("config 0x20d1")).expect(&log);
        (
            attr.split("sample_freq } ").nth(1).unwrap().split(' ').next().unwrap().to_owned(),
            attr.contains(" freq 1"),
        )
    };
    for flags in ["", "-c 5"] {
        assert_eq!(rate("ferf record", flags), rate(&PERF_RECORD.replace(" -q", ""), flags));
    }
    assert_eq!(rate("ferf record", "-F 99"), ("99".to_owned(), true));
}

#[test]
fn record_and_top_take_a_name() {
    needs!(Events);
    let scratch = crate::with_counted();
    // A core PMU that is really the software one, whose event 2 is a page fault and whose event 0 is the clock.
    scratch.model("amd");
    scratch.ok(
        r#"echo 1 > amd/sys/devices/cpu/type; cp /sys/devices/system/cpu/online amd/sys/devices/system/cpu
        mkdir -p tables/own; echo Own-1-1,v1,own,core > tables/mapfile.csv
        echo '[{"EventName": "PAGES.NEW", "EventCode": 2, "SampleAfterValue": 1},
               {"EventName": "TIME.ANY", "SampleAfterValue": 1000000}]' > tables/own/all.json"#,
    );
    let ferf = "PERF_CPUID=Own-1-1 SYSFS_PATH=amd/sys ferf";
    scratch.ok(&format!("{ferf} record -o x -m 256 -e pages.new:u ./counted fault 1000"));
    let faults =
        scratch.out("ferf script -i x -F event,ip,sym | awk '$3 == \"main\" { print $1 }' | uniq -c | xargs");
    assert_eq!(faults, "1000 pages.new:u:\n");
    let shown = ferf_testkit::until("grep -q time.any out");
    scratch.ok(&format!(
        "while :; do :; done & {{ {shown}; echo q; }} | {ferf} top --stdio -d .1 -e time.any:u -p $! > out
        kill $!; grep time.any out"
    ));
}

#[test]
fn tables_are_read_only_for_a_name_that_needs_them() {
    let scratch = with_tables();
    let watch = inotify::init(CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&watch, scratch.path("tables"), WatchFlags::OPEN).unwrap();
    let reads = |flags: &str| {
        scratch.ok(&format!("{SAPPHIRE} ferf stat {flags} true"));
        rustix::io::read(&watch, &mut [0; 4096]).is_ok()
    };
    for flags in ["", "-ddd", "-M insn_per_cycle", "-e r1a,cpu/r1a/,tsc,msr/tsc/,cpu/event=1/,slots:u"] {
        assert!(!reads(flags), "{flags}");
    }
    assert!(reads("-e topdown.slots"));
}

#[test]
fn list_describes_events_metrics_and_groups() {
    let scratch = with_tables();
    let list = |flags: &str| scratch.out(&format!("{INTEL} ferf list {flags}"));
    let start = "\nloads:\n  mem_load_retired.l3_miss\n";
    assert_eq!(
        list("l3_miss"),
        format!("{start}       [Loads that went to memory (can be precise). Unit: cpu]\n")
    );
    assert!(list("-v l3_miss").contains("[Loads that found their line in no cache"));
    assert_eq!(list("--no-desc --details l3_miss"), format!("{start}        cpu/event=0xd1,umask=0x20/\n"));
    assert_eq!(
        [list("--raw-dump .old"), list("--raw-dump --deprecated .old")],
        ["", "mem_load_retired.old "]
    );
    assert!(list("--no-desc basics").ends_with("\nMetric Groups:\n\nBasics:\n  CPI\n  IPC\n  L1MPKI\n"));
    assert!(list("--details metricgroup").contains("\nBasics [Where to start]\n        CPI,IPC,L1MPKI\n"));
    assert_eq!(
        list("--raw-dump metricgroup"),
        "Basics Default Default2 Default3 Default4 energy Loads TopdownL1 "
    );
    let json: serde_json::Value = serde_json::from_str(&list("--json ipc")).unwrap();
    assert_eq!(json[0]["BriefDescription"], "Instructions in a cycle");
    scratch.ok("rm intel/sys/bus/event_source/devices/uncore_upi_0");
    let names = list("--raw-dump pmu metric");
    assert!(
        names.contains("lines_read") && !names.contains("link_clock") && !names.contains("unc_upi"),
        "{names}"
    );
    scratch
        .ok(&format!("{INTEL} ferf stat -M $({INTEL} ferf list --raw-dump metric | xargs | tr ' ' ,) true"));
}

#[test]
fn a_missing_table_is_installed_as_the_message_says() {
    let scratch = with_tables();
    let line = |flags: &str| {
        format!("unset FERF_TABLES XDG_DATA_HOME; XDG_DATA_DIRS=/nonexistent {SAPPHIRE} ferf {flags}")
    };
    let fix = "fix: run `ferf tables install`";
    scratch.fails(&line("stat -e topdown.slots true"), 129, fix);
    scratch.fails(&line("stat -M TopdownL3 true"), 129, fix);
    scratch.fails(&line("list metricgroup"), 0, fix);
    scratch.fails(&line("stat --td-level 3 true"), 129, fix);
    scratch.fails(&line("tables"), 255, fix);
    scratch.ok(&line("tables install --from tables/perfmon"));
    scratch.ok(&line("stat -e topdown.slots true"));
    assert!(scratch.path(".local/share/ferf/tables/GenuineIntel-6-8F-8/mapfile.csv").exists());
    scratch.fails(
        "PERF_CPUID=Other-1-2-3 on amd ferf stat -e ex_ret_brn true",
        129,
        "(Other-1-2-3)\n  seen: no line for it",
    );
    scratch.fails(
        &format!("{INTEL} ferf stat -e mem_load_retired.l3_mis:u true"),
        129,
        "`mem_load_retired.l3_miss`?",
    );
    scratch.fails(&format!("{INTEL} ferf stat -M l1mpk true"), 129, "`L1MPKI`?");
}

#[test]
fn a_machine_without_the_hardware_gets_the_doctors_explanation() {
    let scratch = with_tables();
    scratch.ok("rm intel/sys/bus/event_source/devices/{cpu,power,intel_cqm,uncore*}");
    let ferf = "PERF_CPUID=GenuineIntel-6-55-4 SYSFS_PATH=intel/sys ferf";
    let fix = |flags: &str| {
        let ran = scratch.run(&format!("{flags} true"));
        assert!(!ran.status.success() && !ran.err.contains("os error"), "{flags}: {}", ran.err);
        ran.err.split_once("fix: ").expect(&ran.err).1.to_owned()
    };
    let (no_pmu, no_energy) =
        (fix(&format!("{ferf} stat -e cpu/event=1/")), fix(&format!("{ferf} stat -e power/event=1/")));
    for tables in ["", "FERF_TABLES=none"] {
        for flags in [
            "stat -e mem_load_retired.l3_miss",
            "record -o x -e inst_retired.any:p",
            "stat -M IPC",
            "stat --topdown",
        ] {
            assert_eq!(fix(&format!("{tables} {ferf} {flags}")), no_pmu, "{flags}");
        }
    }
    for flags in ["-M energy", "-e energy-pkg"] {
        assert_eq!(fix(&format!("{ferf} stat {flags}")), no_energy);
    }
    scratch.fails(&format!("{ferf} stat -e unc_m_cas_count.rd true"), 129, "no `uncore_imc` under");
    scratch.fails(&format!("{ferf} stat -e intel_cqm/llc_occupancy/ true"), 129, "resctrl");
}

#[test]
fn a_table_is_read_as_saved_or_its_fault_is_named() {
    let scratch = with_tables();
    scratch.ok(r"find tables -type f | xargs sed -i 's/$/ \r/; 1s/^/\xef\xbb\xbf/'");
    assert_eq!(opened(&scratch, INTEL, "-e ' Mem_Load_Retired.L3_Miss '"), "{4:0x20d1");
    let (path, line) =
        (scratch.path(&format!("{SERVER}/own.json")), format!("{INTEL} ferf stat -e a.b true"));
    let many = format!("[{}{{}}]", r#"{"MetricName": "m", "MetricExpr": "1"},"#.repeat(5001));
    for (text, words) in [
        ("", "own.json: EOF while parsing"),
        (r#"[{"EventName": "a.b""#, "at line 1 column"),
        ("<html>", "own.json: expected value"),
        (&"[".repeat(100_000), "recursion limit"),
        (&many, "more than 5000 metrics"),
        (r#"[1, null, [], {"EventName": {}}]"#, "unknown event: see `ferf list`"),
        (r#"[{"EventName": "a.b", "EventCode": "0xZ"}]"#, "its EventCode is `0xZ`"),
        (r#"[{"EventName": "a.b", "UMask": "0xffffffffffffffff"}]"#, "`umask` takes 0 to 255"),
        (r#"[{"EventName": "a.b", "Filter": "=,=/"}]"#, "the table defines it as"),
    ] {
        fs::write(&path, text).unwrap();
        scratch.fails(&line, 129, words);
    }
    fs::File::create(&path).unwrap().set_len(1 << 30).unwrap();
    scratch.fails(&line, 129, "up to 64 MiB");
    scratch.fails(
        &format!("rm {SERVER}/own.json; mkfifo {SERVER}/own.json; {INTEL} ferf list pmu"),
        0,
        "own.json",
    );
}

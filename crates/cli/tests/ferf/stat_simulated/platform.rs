//! `-T`, `--smi-cost` and `--iostat`, on the modelled Intel server.

use ferf_testkit::{Scratch, needs};

use super::same_table;
use crate::metrics::derived;
use crate::with_machines;

/// perf needs its table for this CPU, and ferf is given none.
const SKYLAKE: &str = "PERF_CPUID=GenuineIntel-6-55-4 on intel";

#[test]
fn the_metrics_of_transactions_equal_perfs() {
    needs!(Perf);
    let scratch = with_machines();
    scratch.ok("echo event=0xc8,umask=0x1 > intel/sys/devices/cpu/events/el-start");
    let [ferf, perf] = ["ferf", "perf"].map(|tool| derived(&scratch, &format!("{SKYLAKE} {tool} stat -T")));
    assert_eq!((ferf.len(), &ferf), (4, &perf));
    scratch.fails("on amd ferf stat -T true", 255, "lacks TSX");
}

#[test]
fn the_cost_of_smis_is_counted_while_the_counters_freeze_in_them() {
    needs!(Perf);
    let scratch = with_machines();
    scratch.fails("on intel ferf stat --smi-cost true", 255, "freeze_on_smi is not supported");
    let switch = "intel/sys/devices/cpu/freeze_on_smi";
    scratch.ok(&format!("echo 0 > {switch}"));
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| derived(&scratch, &format!("{SKYLAKE} {tool} stat --smi-cost --no-metric-only")));
    assert_eq!((ferf.len(), &ferf), (2, &perf));
    let ran = scratch.ok(&format!("on intel ferf stat -x';' --smi-cost cat {switch}; cat {switch}"));
    assert_eq!(ran.out, "10");
    assert!(ran.err.starts_with("%  smi_cycles;SMI#  smi_num;\n"), "{}", ran.err);
    for command in ["./absent", "sh -c 'kill $PPID; exec sleep 600'"] {
        assert_eq!(scratch.out(&format!("on intel ferf stat --smi-cost {command}; cat {switch}")), "0");
    }
    assert_eq!(
        scratch.out(&format!("echo 1 > {switch}; on intel ferf stat --smi-cost true; cat {switch}")),
        "1\n"
    );
    scratch.fails("on intel ferf stat --smi-cost --all-user true", 129, "needs all cycles");
}

/// Gives the server two stacks on each of its two dies.
fn with_ports() -> Scratch {
    let scratch = with_machines();
    scratch.ok("cd intel/sys/devices; cp -r uncore_iio_0 uncore_iio_1; echo 90 > uncore_iio_1/type
        ln -s ../../../devices/uncore_iio_1 ../bus/event_source/devices
        echo 0000:00 > uncore_iio_0/die0; echo 0000:80 > uncore_iio_0/die1
        echo 0000:17 > uncore_iio_1/die0; echo 0000:85 > uncore_iio_1/die1");
    scratch
}

#[test]
fn the_traffic_of_root_ports_is_shown_as_perf_does() {
    needs!(Perf);
    let scratch = with_ports();
    for flags in ["--iostat=list", "--iostat -a true", "--iostat -x, true", "--iostat=0000:85,0:0 -a true"] {
        same_table(&scratch, "on intel", flags);
    }
    // Each interval counts as much as a whole run. perf takes the interval before off twice, and is no guide here.
    let lines = |flags: &str| scratch.ok(&format!("on intel ferf stat -x, --iostat {flags}")).err;
    let (whole, intervals) = (lines("true"), lines("-I 20 --interval-count 2"));
    let untimed: Vec<_> = intervals.lines().map(|line| line.split_once(',').unwrap().1).collect();
    assert_eq!(untimed, Vec::from_iter(whole.lines().chain(whole.lines().skip(1))));
}

#[test]
fn a_port_is_counted_on_its_own_die_and_marked_if_estimated() {
    let scratch = with_ports();
    // The event counts 138.3 million units of four bytes in half of its time.
    let json = scratch.ok("PMU_SHARE=50 on intel ferf stat -j --iostat=0:85 true").err;
    let object: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!((&object["port"], &object["Inbound Read(MB)"]), (&"0000:85".into(), &"1055".into()));
    assert_eq!(object["estimates"].as_array().unwrap().len(), 4);
    scratch.fails(
        "on intel ferf stat --iostat=0:85 -C 0 true",
        129,
        "cannot be counted on any of these CPUs",
    );
    scratch.fails("on intel ferf stat --iostat -e cycles true", 0, "-e and -M are dropped");
    scratch.fails("on intel ferf stat --iostat=0:99 true", 129, "--iostat=list");
    scratch.fails("on intel ferf stat --iostat=eth0 true", 129, "such as 0000:3d");
    scratch.fails("on intel ferf stat --iostat --per-socket true", 129, "--per-*");
    scratch.fails("on amd ferf stat --iostat true", 255, "uncore_iio");
}

#[test]
fn the_subcommand_iostat_takes_its_ports_as_an_operand() {
    let scratch = with_ports();
    let shown = |words: &str| scratch.ok(&format!("on intel ferf {words}")).err;
    for (own, of_stat) in [
        ("list", "--iostat=list"),
        ("-x, true", "--iostat -x, true"),
        ("0:85,0000:17 -x, -- true", "--iostat=0:85,0000:17 -x, true"),
        ("-x, ' 0:85, 0:0' true", "--iostat=0:85,0:0 -x, true"),
    ] {
        assert_eq!(shown(&format!("iostat {own}")), shown(&format!("stat {of_stat}")), "{own}");
    }
    scratch.fails("on intel ferf iostat 0:99 true", 129, "not a root port");
    scratch.fails("on intel ferf iostat --compare true true", 129, "cannot compare");
    scratch.fails("on amd ferf iostat true", 255, "uncore_iio");
}

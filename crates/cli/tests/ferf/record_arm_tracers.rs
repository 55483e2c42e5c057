//! Recording SPE, CoreSight and PTT on the simulated kernel of `programs/aux_ring.c`. Only a perf for arm64 records
//! these, so here perf decodes what ferf has written.

use std::fs;

use ferf_testkit::output::words;
use ferf_testkit::spe::{LOAD, NEOVERSE_V1, Operation, trace};
use ferf_testkit::{Scratch, needs, until};

use crate::scratch;

const CORESIGHT: &str = "AUX_PMU=12";
const PTT: &str = "AUX_PMU=13";
const DEVICES: &str = "arm-tracers/sys/devices";

/// The script `on COMMAND...` runs a command on the simulated machine, and `./await FILE` waits.
fn with_tracers() -> Scratch {
    let scratch = scratch();
    scratch.compile("aux_ring.c", "-shared -fPIC");
    scratch.model("arm-tracers");
    let on = "rm -f asked played*; export SYSFS_PATH=$HOME/arm-tracers/sys LD_PRELOAD=$HOME/aux_ring AUX_PMU=${AUX_PMU:-11}";
    fs::write(scratch.path("bin/on"), format!("{on}; exec \"$@\"")).unwrap();
    fs::write(scratch.path("await"), until("[ -e $1 ]")).unwrap();
    scratch.ok(&format!(
        "chmod +x bin/on await; for cpu in {DEVICES}/system/cpu/cpu?; do
             mkdir -p $cpu/regs/identification && echo {NEOVERSE_V1:#018x} > $cpu/regs/identification/midr_el1
         done"
    ));
    scratch
}

/// Loads from RAM, whose latencies count up from 0.
fn loads(latencies: std::ops::Range<u16>) -> Vec<u8> {
    let load = |latency| {
        let ticks = Some(10_000 + 2000 * u64::from(latency));
        Operation {
            ip: 0x1000,
            kind: LOAD,
            events: 0x30e,
            latency,
            address: 0x2000,
            source: Some(14),
            tid: None,
            ticks,
        }
    };
    trace(&Vec::from_iter(latencies.map(load)))
}

fn latencies(scratch: &Scratch, tool: &str) -> Vec<u16> {
    let lines = scratch.out(&format!("{tool} script --itrace=M -F weight"));
    lines.lines().map(|line| line.trim().parse().unwrap()).collect()
}

fn attr(scratch: &Scratch, pmu: &str) -> String {
    scratch.out(&format!("perf evlist -v | grep ^{pmu}"))
}

#[test]
fn spe_that_fills_its_ring_many_times_is_decoded_by_both() {
    needs!(Perf);
    let scratch = with_tracers();
    fs::write(scratch.path("trace"), loads(0..1000)).unwrap();
    for (record, settings) in [
        ("record -e arm_spe_0//", &["config: 0x1,", "sample_freq }: 1024,", "|CPU|", "DATA_SRC"][..]),
        ("record -e cycles,arm_spe/jitter/u -c 5000 -z", &["config: 0x10001,", "sample_freq }: 5000,"]),
        (
            "record -e arm_spe_0/period=2048,jitter/ --per-thread",
            &["config: 0x10000,", "sample_freq }: 2048,"],
        ),
        ("mem record --", &["config: 0x60000000", "config2 }: 0x1e"]),
        ("mem -t store record --", &["config: 0x40000000"]),
        ("c2c record --", &["config: 0x60000000"]),
    ] {
        scratch.ok(&format!("on ferf {record} -N -m ,2 -o perf.data ./await played"));
        let attr = attr(&scratch, "arm_spe");
        assert!(
            settings.iter().all(|setting| attr.contains(setting)) && !attr.contains(" freq: 1"),
            "{record}: {attr}"
        );
        for tool in ["ferf", "perf"] {
            assert_eq!(latencies(&scratch, tool), Vec::from_iter(0..1000), "{tool}: {record}");
            // The level comes from the model of the core, and the name from the kernel's records.
            let first = scratch.out(&format!("{tool} script --itrace=M -F comm,data_src | sed -n 1p"));
            assert!(first.contains("flow") && first.contains("LVL RAM hit"), "{tool}: {record}: {first}");
        }
    }
    assert_eq!(
        words(&scratch.out("ferf script --itrace=M -F time | sed -n '1p;$p'")),
        ["0.000005:", "0.001004:"]
    );
    let piped =
        scratch.out("on ferf record -e arm_spe_0// -m ,2 -o - ./await played | ferf script --itrace=M");
    assert_eq!(piped.lines().count(), 1000);
    let said = scratch.ok("AUX_FLAGS=8 on ferf record -N -e arm_spe_0// -o perf.data ./await played").err;
    assert!(said.contains("give -c a longer period"), "{said}");
}

#[test]
fn a_snapshot_of_spe_has_the_newest_records_and_two_repeat_none() {
    needs!(Perf);
    let scratch = with_tracers();
    fs::write(scratch.path("trace"), loads(0..1000)).unwrap();
    scratch.ok("on ferf record -N -e arm_spe_0// -m ,2 -Se -o perf.data ./await played");
    for tool in ["ferf", "perf"] {
        assert_eq!(latencies(&scratch, tool), Vec::from_iter(1000 - 128..1000), "{tool}");
    }
    // This one starts in the middle of a record.
    scratch.ok("on ferf record -N -e arm_spe_0// -Se1000 -o perf.data ./await played");
    assert_eq!(latencies(&scratch, "ferf"), Vec::from_iter(1000 - 15..1000));

    fs::write(scratch.path("later"), loads(1000..1050)).unwrap();
    scratch.ok(
        "mkfifo commands acks; on ferf record -N -e arm_spe_0// -m ,2 -Se -o perf.data --control fifo:commands,acks \\
         sh -c './await played; echo snapshot > commands; head -c 5 acks; mv later trace.2; ./await played.2'",
    );
    assert_eq!(latencies(&scratch, "ferf"), Vec::from_iter(1000 - 128..1050));
}

#[test]
fn spe_is_opened_only_on_the_cores_that_have_it() {
    needs!(Perf);
    let scratch = with_tracers();
    fs::write(scratch.path("trace"), loads(0..10)).unwrap();
    scratch.ok(&format!("echo 1 > {DEVICES}/arm_spe_0/cpumask"));
    scratch.ok("AUX_CPUS=2 on ferf record -N -e cycles,arm_spe_0// -o perf.data ./await played");
    assert_eq!(scratch.out("cat asked"), "cpu 1: 4194304 bytes\n");
    assert_eq!(words(&scratch.out("perf report -D | grep 'PMU Type'")), ["PMU Type :-1", "PMU Type :11"]);
    assert_eq!(words(&scratch.out("ferf script --itrace=M -F cpu | uniq -c")), ["10 [001]"]);
    scratch.fails("on ferf record -e arm_spe_0// -C 0 true", 129, "on any of these CPUs");
}

#[test]
fn perf_follows_a_coresight_trace_through_the_program() {
    needs!(Perf);
    let scratch = with_tracers();
    scratch.ok("printf '.globl _start\\n_start: nop\\nagain: nop\\nb.ne again\\nb _start\\n' > loop.s
         aarch64-linux-gnu-gcc -nostdlib -static -Wl,--build-id,-Ttext=0x401000 loop.s -o loop
         echo 400000 402000 0 $PWD/loop > maps");
    // By ETMv4's manual: synchronization, trace info, trace on, an address with a 64-bit context at EL0, and an atom for
    // each branch. The conditional one is taken twice and then not.
    let start = [&[0; 11][..], &[0x80, 1, 1, 0, 4], &[0x85, 0, 8, 0x40, 0, 0, 0, 0, 0, 0x30]].concat();
    let mut trace = [start, [0xf7, 0xf7, 0xf6, 0xf7].repeat(3)].concat();
    trace.resize(48, 0x70);
    fs::write(scratch.path("trace"), trace).unwrap();
    let expected = ["401008 => 401004", "401008 => 401004", "40100c => 401000"].repeat(3);
    for flags in [
        "-e cs_etm//u --per-thread",
        "-e cs_etm//u --per-thread -Se",
        "-e cycles,cs_etm/@tmc_etr0,timestamp=0/u",
    ] {
        scratch.ok(&format!("{CORESIGHT} on ferf record {flags} -o perf.data ./await played"));
        let branches = words(&scratch.out("perf script --itrace=b -F ip,addr"));
        assert_eq!(branches[1..9], expected[..8], "{flags}");
    }
    let named = attr(&scratch, "cs_etm");
    assert!(named.contains("config: 0x8000,") && named.contains("0xc0ffee0"), "{named}");
    assert!(scratch.out("ferf buildid-cache --list").contains("/loop"));
    assert!(scratch.ok("ferf script").err.contains("use perf for this"));

    // A trace by CPU has times and the thread, in the register that `contextid` names. The second CPU's unit is an ETE.
    scratch.ok(&format!("echo 0x47705a13 > {DEVICES}/cs_etm/cpu1/mgmt/trcdevarch"));
    scratch.ok(&format!("{CORESIGHT} on ferf record -N -e cs_etm/retstack/u -o perf.data true"));
    assert!(attr(&scratch, "cs_etm").contains("config: 0x20008010,"));
    let registers = words(&scratch.out("perf report -D | grep -E 'Magic|TRCCONFIGR|TRCTRACEIDR|TRCDEVARCH'"));
    let first = ["Magic number 4040404040404040", "TRCCONFIGR 9880", "TRCTRACEIDR 10"];
    let second =
        ["Magic number 5050505050505050", "TRCCONFIGR 9880", "TRCTRACEIDR 12", "TRCDEVARCH 47705a13"];
    assert_eq!(registers, [&first[..], &second].concat());
}

#[test]
fn perf_lists_a_trace_of_a_pcie_link() {
    needs!(Perf);
    let scratch = with_tracers();
    fs::write(
        scratch.path("trace"),
        [[0xff; 4], [0; 4], [1, 0, 0, 0x60], [0; 4], [0; 4], [0; 4], [0; 4], [0; 4]].concat().repeat(5),
    )
    .unwrap();
    scratch.ok(&format!("{PTT} on ferf record -N -a -e hisi_ptt0_2/type=1/ -o perf.data ./await played"));
    assert_eq!(scratch.out("cat asked"), "cpu 0: 16777216 bytes\n");
    assert_eq!(scratch.out("perf report -D | grep -c 'Header DW0'"), "5\n");
}

#[test]
fn what_cannot_be_traced_is_explained() {
    let scratch = with_tracers();
    scratch.ok(&format!("echo 0x1088 > {DEVICES}/cs_etm/cpu1/trcidr/trcidr2"));
    for (setting, line, code, words) in [
        ("", "record -e arm_spe_0// -F 1000", 255, "not at a frequency"),
        ("", "record -e arm_spe_0// -m ,1", 255, "at least 8 KiB"),
        ("", "record -e arm_spe_0// -k mono", 255, "its own clock"),
        ("", "record -e arm_spe_0//,arm_spe_0/jitter/", 255, "only one hardware trace"),
        ("", "record -e arm_spe_0//,cs_etm//", 255, "only one hardware trace"),
        ("", "record -e arm_spe_0/config=0x800000000/", 255, "with those terms"),
        ("", "mem record --ldlat 5000", 255, "at most 4095"),
        (CORESIGHT, "record -e cs_etm/@absent/", 129, "no such file in `sinks`"),
        (CORESIGHT, "record -e cs_etm/contextid/", 255, "CPU 1 lacks `contextid2`"),
        (PTT, "record -e hisi_ptt0_2//", 255, "give -a"),
        (PTT, "record -a -e hisi_ptt0_2// -m ,4M", 255, "at least 16384 KiB"),
    ] {
        scratch.fails(&format!("{setting} on ferf {line} true"), code, words);
    }
    let report: serde_json::Value = serde_json::from_str(&scratch.out("on ferf doctor --json")).unwrap();
    assert_eq!(report["findings"]["memory_sampling"]["works"], "yes");
    scratch.ok(&format!("rm -r {DEVICES}/cs_etm/cpu1"));
    scratch.fails(&format!("{CORESIGHT} on ferf record -e cs_etm// true"), 255, "CPU 1 has no ETMv4");
    scratch.model("arm");
    for (pmu, name) in [("arm_spe_0", "no Statistical Profiling Extension"), ("cs_etm", "no CoreSight")] {
        scratch.fails(&format!("SYSFS_PATH=arm/sys ferf record -e {pmu}// true"), 129, name);
    }
}

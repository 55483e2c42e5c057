//! `mem record` and `c2c record` on modelled machines.

use ferf_testkit::output::{attrs, diagnoses};
use ferf_testkit::{Scratch, needs};

use crate::with_machines;

/// The hybrid machine also gets Alder Lake's events for loads.
fn machines() -> Scratch {
    let scratch = with_machines();
    scratch.ok("mkdir empty; cd hybrid/sys/devices
        echo config1:0-15 | tee cpu_{core,atom}/format/ldlat
        echo event=0xcd,umask=0x1,ldlat=3 > cpu_core/events/mem-loads
        echo event=0x03,umask=0x82 > cpu_core/events/mem-loads-aux
        echo event=0xd0,umask=0x5,ldlat=3 > cpu_atom/events/mem-loads");
    scratch
}

/// Returns what is asked of `record`.
fn called(scratch: &Scratch, machine: &str, line: &str) -> String {
    let log = scratch.ok(&format!("on {machine} ferf {line} -v --dry-run true")).err;
    log.lines().find_map(|line| line.strip_prefix("calling: record ")).unwrap().to_owned()
}

/// Returns the distinct attrs of hardware events, without what only says where side-band records go.
fn opened(scratch: &Scratch, machine: &str, line: &str) -> Vec<String> {
    const KEPT: [&str; 7] =
        ["type", "config", "sample_type", "precise_ip", "exclude_kernel", "exclude_user", "config1"];
    let log = scratch.run(&format!("TRACEFS_PATH=$HOME/empty on {machine} {line}")).err;
    let kept = |attr: &String| {
        let words: Vec<&str> = attr.split(' ').filter(|word| *word != "}").collect();
        words.windows(2).filter(|pair| KEPT.contains(&pair[0])).map(|pair| pair.join(" ") + " ").collect()
    };
    let mut all: Vec<String> = attrs(&log).iter().map(kept).collect();
    all.retain(|attr| !attr.starts_with("type 1 ") && attr.contains("DATA_SRC"));
    all.sort();
    all.dedup();
    assert!(!all.is_empty(), "`{line}`:\n{log}");
    all
}

#[test]
fn the_events_are_those_that_perf_chooses() {
    needs!(Root);
    let scratch = machines();
    let (loads, stores) = ("-e cpu/mem-loads,ldlat=30/P", "-e cpu/mem-stores/P");
    let hybrid = "-d -W -e {cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=30/}:P -e cpu_atom/mem-loads,ldlat=30/P \
        -e cpu_core/mem-stores/P -e cpu_atom/mem-stores/P";
    for (machine, line, expected) in [
        ("intel", "mem record", format!("-d -W {loads} {stores}")),
        ("intel", "mem -t load record --ldlat 64", "-d -W -e cpu/mem-loads,ldlat=64/P".to_owned()),
        ("intel", "mem rec -t STORE", format!("-d {stores}")),
        ("intel", "c2c record -e ldlat-loads", format!("-W -d --phys-data --sample-cpu {loads}")),
        ("hybrid", "mem record", hybrid.to_owned()),
        ("amd", "c2c record", "-W -d --phys-data --sample-cpu -e ibs_op//".to_owned()),
    ] {
        assert_eq!(called(&scratch, machine, line), expected);
    }
    let list = scratch.ok("on intel ferf mem record -e list").err;
    assert_eq!(list, "ldlat-loads  : available\nldlat-stores : available\n");
    scratch.ok("cd amd/sys/devices/ibs_op/format; echo config1:0-11 > ldlat; echo config2:0 > swfilt");
    assert!(called(&scratch, "amd", "c2c record -u -l 256").ends_with("ibs_op/ldlat=256,swfilt=1/"));
}

/// perf asks the real CPU whether it is AMD's, so for the other vendor it is given the events.
#[test]
fn the_attrs_equal_perfs() {
    needs!(Perf, Root);
    let scratch = machines();
    scratch.ok("echo config2:0 > amd/sys/devices/ibs_op/format/swfilt");
    let amd = std::fs::read_to_string("/proc/cpuinfo").unwrap().contains("AuthenticAMD");
    // perf mixes the bits of a latency with the 3 in sysfs.
    for (machine, own, plain) in [
        ("amd", "c2c record -u", "-W -d --phys-data --sample-cpu --all-user -e ibs_op//"),
        ("amd", "mem record -p --data-page-size", "-W -d --phys-data --data-page-size -e ibs_op//"),
        (
            "intel",
            "mem record --ldlat 31 -K",
            "-W -d --all-kernel -e cpu/mem-loads,ldlat=31/P -e cpu/mem-stores/P",
        ),
    ] {
        let perf = if amd == (machine == "amd") { format!("{own} --") } else { format!("record {plain}") };
        assert_eq!(
            opened(&scratch, machine, &format!("ferf {own} -o o -- -v true")),
            opened(&scratch, machine, &format!("perf {perf} -o o -vv --no-bpf-event true")),
        );
    }
}

#[test]
fn jmhs_lines_record_and_report() {
    let scratch = machines();
    scratch.ok("cd intel/sys/devices/system; mkdir memory node/node0/memory0 node/node1/memory{1,65}
        echo 8000000 > memory/block_size_bytes");
    scratch.ok("ln -s bin/ferf perf; on intel ./perf c2c record -o F -- --delay 1 true");
    let totals = scratch.out("./perf c2c report --stats -i F");
    assert!(totals.contains("cpu/mem-loads,ldlat=30/P") && totals.contains("Load Local HITM"), "{totals}");
    needs!(Perf, Root);
    assert!(scratch.out("perf report --header-only -I -i F").contains(" 1 [256M]: 1,65"));
}

#[test]
fn a_machine_that_cannot_gives_the_doctors_cause() {
    let scratch = machines();
    scratch.fails("on amd ferf mem -t load record true", 255, "only together");
    scratch.fails("on amd ferf mem record --ldlat 128 true", 255, "leave out --ldlat");
    scratch.fails("on intel ferf mem record --ldlat 65536 true", 129, "0 to 65535");
    scratch.fails("on intel ferf c2c record -e cycles true", 129, "not one of ldlat-loads, ldlat-stores");
    for (change, code) in
        [("true", "no-memory-sampling"), ("rm -r arm/sys/bus/event_source/devices/arm*", "pmu")]
    {
        let json = scratch.out(&format!("{change}; on arm ferf doctor --json"));
        assert!(
            diagnoses(&json).iter().any(|found| found.starts_with("memory_sampling") && found.contains(code))
        );
        let report: serde_json::Value = serde_json::from_str(&json).unwrap();
        let cause = report["findings"]["memory_sampling"]["causes"][0]["cause"].as_str().unwrap();
        scratch.fails("on arm ferf c2c record -o F -- --delay 1 true", 255, cause);
    }
}

//! Recording hardware traces on a simulated kernel, which `programs/aux_ring.c` describes.

use std::fs;

use ferf_testkit::stepped::Stepped;
use ferf_testkit::traced::Tracing;
use ferf_testkit::{Scratch, needs, until};

use crate::itrace::{branches, instructions, stepped_branches, stepped_instructions, with_run};
use crate::{PERF_RECORD, scratch};

const BTS: &str = "AUX_PMU=7 AUX_UNIT=24";

/// Does the same as `with_run`, where the script `on COMMAND...` runs a command on the simulated machine, and
/// `./await FILE` waits.
fn with_tracers() -> (Scratch, Stepped) {
    let (scratch, run) = with_run();
    scratch.compile("aux_ring.c", "-shared -fPIC");
    scratch.model("traced");
    let on = "rm -f asked played*; export SYSFS_PATH=$HOME/traced/sys LD_PRELOAD=$HOME/aux_ring AUX_PMU=${AUX_PMU:-8}";
    for (name, text) in
        [("bin/on", format!("{on}; exec \"$@\"")), ("await", until("[ -e $1 ]")), ("maps", run.maps_text())]
    {
        fs::write(scratch.path(name), text).unwrap();
    }
    scratch.ok("chmod +x bin/on await");
    (scratch, run)
}

/// Returns several rings' worth of the run, and its instructions.
fn repeated(run: &Stepped, times: usize) -> (Vec<u8>, Vec<u64>) {
    (run.pt(0..times * run.steps.len(), &Tracing::default()), stepped_instructions(run).repeat(times))
}

#[test]
fn attrs_rings_and_what_a_decoder_is_told_are_perfs() {
    needs!(Perf);
    let (scratch, _) = with_tracers();
    for (setting, flags) in [
        ("", "-e intel_pt//u -m ,1024"),
        ("", "-e intel_pt/cyc,noretcomp,mtc_period=6,psb_period=0/ -g -m 8,64K"),
        ("", "-e intel_pt/tsc=0/u --per-thread -S40000 --filter 'filter * @ flow'"),
        (
            "",
            "-e intel_pt/config=0x2400/u -m ,4 --filter 'filter main @ ./flow,tracestop fibonacci / compare @flow'",
        ),
        (BTS, "-e intel_bts//u --per-thread -m ,16 -S"),
    ] {
        let [ferf, perf] = ["ferf record -q", PERF_RECORD].map(|record| {
            // A user gets the context switches of their own tasks, as anyone does from ferf.
            scratch.ok(&format!("AUX_USER=1 {setting} on {record} -N -o perf.data {flags} true"));
            // ferf's attrs are only as long as their fields need. perf takes the crystal's rate from this machine's CPU.
            let info = "perf report -D | grep -E '^  [A-Z]' | grep -v 'TSC:CTC\\|Cap Event\\|events:'";
            scratch
                .out(&format!("perf evlist -v | grep intel_ | sed 's/ size: [0-9]*,//'; sort asked; {info}"))
        });
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn a_trace_that_fills_its_ring_many_times_is_decoded_by_both() {
    needs!(Perf);
    let (scratch, run) = with_tracers();
    let (trace, expected) = repeated(&run, 8);
    assert!(trace.len() > 2 * 4096);
    fs::write(scratch.path("trace"), trace).unwrap();
    // The kernel lets only the owner of a ring map its AUX area, wherever the tracer stands among the events.
    let after_others =
        ["-e cycles,intel_pt//u -z", "-e '{cycles,intel_pt//u}'", "-e cycles,intel_pt//u --per-thread"];
    for flags in ["-e intel_pt//u", "-e intel_pt//u --per-thread"].into_iter().chain(after_others) {
        scratch.ok(&format!("on ferf record -N {flags} -m ,1 -o perf.data ./await played"));
        for tool in ["ferf", "perf"] {
            assert!(instructions(&scratch, tool) == expected, "{tool} {flags}");
        }
    }
    let piped = scratch
        .out("on ferf record -e intel_pt//u -m ,1 -o - ./await played | ferf script --itrace=i1i -F ip");
    assert_eq!(piped.lines().count(), expected.len());

    // The program is kept in the cache, and a full ring is told of.
    let said = scratch.ok("AUX_LOSSY=1 on ferf record -e intel_pt//u -m ,1 -o perf.data ./await played").err;
    assert!(said.contains("trace was lost"), "{said}");
    assert!(scratch.out("ferf buildid-cache --list").contains("/flow"));
    assert!(scratch.out("ferf script --itrace=e").contains("Lost trace data"));

    fs::write(scratch.path("trace"), run.bts()).unwrap();
    scratch.ok(&format!("{BTS} on ferf record -N -e intel_bts//u -m ,2 -o perf.data ./await played"));
    let (expected, perfs) = (stepped_branches(&run), branches(&scratch, "perf"));
    assert!(branches(&scratch, "ferf") == expected);
    // perf loses the last record of each piece.
    let mut rest = expected.iter();
    assert!(
        perfs.len() > expected.len() * 9 / 10 && perfs.iter().all(|branch| rest.any(|other| other == branch))
    );
}

#[test]
fn a_snapshot_has_the_newest_trace() {
    needs!(Perf);
    let (scratch, run) = with_tracers();
    let (trace, all) = repeated(&run, 8);
    fs::write(scratch.path("trace"), &trace).unwrap();
    let record = "on ferf record -N -e intel_pt//u -o perf.data";
    let command =
        "--control fifo:commands,acks sh -c './await played; echo snapshot > commands; head -c 5 acks";
    scratch.ok("mkfifo commands acks");
    for (flags, least) in [
        ("-m ,1 -Se ./await played", run.steps.len()),
        ("-m ,16 -Se2K ./await played", 1000),
        ("-m ,1 -S sh -c './await played; kill -USR2 $PPID'", run.steps.len()),
        (&format!("-m ,1 -S {command}'"), run.steps.len()),
    ] {
        scratch.ok(&format!("{record} {flags}"));
        let found = instructions(&scratch, "ferf");
        assert!(
            (least..all.len() / 2).contains(&found.len()) && all.ends_with(&found),
            "{flags}: {}",
            found.len()
        );
        assert!(instructions(&scratch, "perf") == found, "{flags}");
    }
    assert!(scratch.ok(&format!("{record} -S ./await played")).err.contains("no snapshot has any trace"));

    // What two snapshots share is decoded once.
    let (first, second) = trace.split_at(trace.len() / 2);
    fs::write(scratch.path("trace"), first).unwrap();
    fs::write(scratch.path("later"), second).unwrap();
    scratch.ok(&format!("{record} -m ,16 -Se {command}; mv later trace.2; ./await played.2'"));
    assert_eq!(scratch.out("ferf report -D | grep -c 'Trace data'"), "2\n");
    assert!(instructions(&scratch, "ferf") == all);
}

#[test]
fn what_cannot_be_traced_is_explained() {
    let (scratch, _) = with_tracers();
    for (setting, flags, code, words) in [
        ("", "-e intel_pt/psb_period=9/", 129, "it can be 0, 1, 2, 3, 4, 5"),
        ("", "-e intel_pt/ptw/", 129, "lacks that"),
        ("", "-e intel_pt// --filter 'filter absent @ flow'", 129, "flow has no function `absent`"),
        ("", "-e intel_pt// --filter main", 129, "as in `filter main @ ./app`"),
        ("", "-e intel_pt// -Sx", 129, "expected a size"),
        ("", "-e intel_pt// -S1M -m ,1", 255, "larger than the AUX ring"),
        ("", "-e intel_pt// -k mono", 255, "its own clock"),
        ("", "-e intel_pt// --overwrite", 255, "with -S"),
        ("", "-e intel_pt//,intel_bts//", 255, "only one hardware trace"),
        ("", "-e intel_bts// -C 0", 255, "follow threads"),
        ("", "-e cycles -S", 255, "for a hardware trace"),
        ("AUX_ERRNO=16", "-e intel_pt//", 255, "stop the other trace"),
        ("AUX_ERRNO=22", "-e intel_pt//", 255, "with those terms"),
        ("AUX_MOST=4096", "-e intel_pt//", 255, "cannot map a ring"),
    ] {
        scratch.fails(&format!("{setting} on ferf record -o perf.data {flags} true"), code, words);
    }
    scratch.ok(
        "AUX_MOST=200000 on ferf record -o perf.data -e intel_pt//u true && grep -q '131072 bytes' asked",
    );
    assert!(scratch.ok("on ferf record -o perf.data -e intel_pt/tsc=0/u true").err.contains("--per-thread"));
    scratch.model("amd");
    for (pmu, name) in [("intel_pt", "Processor Trace"), ("intel_bts", "Branch Trace Store")] {
        scratch.fails(&format!("SYSFS_PATH=amd/sys ferf record -o perf.data -e {pmu}// true"), 129, name);
    }
    let [present, absent] = ["on", "SYSFS_PATH=amd/sys"].map(|machine| {
        let report = scratch.out(&format!("{machine} ferf doctor --json"));
        serde_json::from_str::<serde_json::Value>(&report).unwrap()["findings"]["hardware_tracing"].take()
    });
    assert_eq!(
        [&present["works"], &present["detail"], &absent["works"]],
        ["yes", "intel_bts, intel_pt", "no"]
    );
    let cause = absent["causes"][0]["cause"].as_str().unwrap();
    scratch.fails("SYSFS_PATH=amd/sys ferf record -o perf.data -e intel_pt//u true", 129, cause);
}

#[test]
fn a_pinned_event_without_a_counter_is_told_of_and_is_not_polled_for_ever() {
    let (scratch, _) = with_tracers();
    for events in ["cycles:D", "instructions,cycles:D", "cycles:D --per-thread"] {
        let begun = std::time::Instant::now();
        let said =
            scratch.ok(&format!("AUX_BUSY=1 on ferf record -N -o perf.data -e {events} sleep 0.3")).err;
        assert!(said.contains("cycles:D stopped sampling") && said.contains("leave out `:D`"), "{said}");
        // A recorder that spins wakes up many times in each millisecond, however slow the machine is.
        let wakeups: u128 =
            said.split("Woken up ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        assert!(wakeups <= 5 + begun.elapsed().as_millis() / 40, "{said}");
    }
}

#[test]
fn a_ring_for_a_thread_has_its_samples_and_not_its_childrens() {
    needs!(Events);
    let scratch = scratch();
    scratch.ok("ferf record --per-thread -e page-faults:u -c 1 -o perf.data sh -c 'ls; ls; true'");
    assert_eq!(scratch.out("ferf script -F comm | sort -u").trim(), "sh");
}

#[test]
fn samples_are_asked_to_hold_the_trace_as_in_perf() {
    needs!(Perf);
    let (scratch, _) = with_tracers();
    let [ferf, perf] = ["ferf record -q", PERF_RECORD].map(|record| {
        scratch.ok(&format!("on {record} --aux-sample=8192 -e '{{intel_pt//u,cpu-clock:u}}' -o x true"));
        let attr = scratch.out("perf evlist -v -i x | grep ^cpu-clock");
        (attr.contains("|AUX"), attr.contains("aux_sample_size: 8192"))
    });
    assert_eq!([ferf, perf], [(true, true); 2]);
    scratch.fails("on ferf record --aux-sample -e intel_pt//u,cpu-clock:u true", 255, "needs a group");
}

//! Branch records and LBR call stacks: the attrs that ask for them, and files made from a single-stepped run.
#![cfg(target_arch = "x86_64")]

use std::collections::BTreeMap;

use ferf_testkit::branches::{Record, Sampled};
use ferf_testkit::output::{attrs, compare_scripts, line_with};
use ferf_testkit::stepped::Stepped;
use ferf_testkit::{Scratch, needs};

use crate::{json_rows, same_output, same_rows, scratch, with_machines};

/// `BASE` is where the program's file is mapped.
const BASE: u64 = 0x40_0000;
const BRANCHES: Record = Record { depth: 16, calls_only: false };
/// This record is shallower than the program's stacks get.
const CALLS: Record = Record { depth: 4, calls_only: true };

/// `perf.data` has the samples. The program is static, so its addresses are those that binutils show.
fn recorded(record: Record, period: usize) -> (Scratch, Vec<Sampled>) {
    let scratch = scratch();
    scratch.compile("stepper.c", "");
    scratch.compile("flow.c", "-gdwarf-4 -static -no-pie -Wl,--emit-relocs");
    let run = Stepped::parse(&scratch.out("./stepper $HOME/flow 60"));
    let samples = record.sample(&run, period);
    assert!(samples.len() > 100);
    record.write(&scratch.path("perf.data"), &run, &samples);
    (scratch, samples)
}

/// `on MACHINE COMMAND...` opens any event there, with a ring that stays empty.
fn with_rings() -> Scratch {
    let scratch = with_machines();
    scratch.compile("aux_ring.c", "-shared -fPIC");
    scratch.ok("mv aux_ring pmu");
    scratch
}

#[test]
fn the_cpu_is_asked_for_what_perf_asks() {
    needs!(Perf);
    let scratch = with_rings();
    for (machine, flags) in [
        ("intel", "-e cycles -b"),
        ("intel", "-e cycles:u -j any,u"),
        ("intel", "-e cycles -j any_call,ind_jmp,cond,k,save_type"),
        ("intel", "-e cycles --call-graph lbr"),
        ("intel", "-e cpu/event=0xc4,branch_type=any_ret/"),
        ("intel", "-e cycles:pp --intr-regs=ax,r15 --user-regs=sp,ip"),
        ("intel", "-e cycles:ppp -W -d"),
        ("amd", "-e ibs_op/cnt_ctl=1/ -c 100000 -R"),
    ] {
        let [ferf, perf] = ["ferf record", "perf record --no-bpf-event"].map(|tool| {
            let log = scratch.ok(&format!("on {machine} {tool} -vv -B -N {flags} -o x true")).err;
            let mine = |attr: &&String| !attr.starts_with("type 1 ");
            let attr = attrs(&log).iter().rfind(mine).unwrap_or_else(|| panic!("{log}")).clone();
            let fields = "type config sample_type branch_sample_type precise_ip sample_regs_intr sample_regs_user exclude_kernel";
            let value = |field| attr.split(' ').skip_while(|word| *word != field).nth(1).map(str::to_owned);
            fields.split(' ').map(|field| (field, value(field))).collect::<Vec<_>>()
        });
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn perf_takes_a_recording_of_branches_for_one() {
    needs!(Perf);
    let header = with_rings().out("on intel ferf record -q -b -o x true; perf report --header-only -i x");
    assert!(header.contains("contains samples with branch stack"), "{header}");
    assert!(line_with(&header, "cpu pmu capabilities").contains("branches=32"));
}

#[test]
fn what_cannot_be_recorded_is_refused_with_the_reason() {
    needs!(Events);
    let scratch = with_rings();
    for (flags, code, words) in [
        ("-b --call-graph lbr", 255, "one set of registers"),
        ("-e cycles:k --call-graph lbr", 255, "user space only"),
        ("-b -j any", 129, "exclude each other"),
        ("-j sideways", 129, "not a branch filter"),
        ("--user-regs=zz", 129, "available registers: AX"),
        ("--call-graph unwind --user-regs", 255, "--call-graph dwarf"),
    ] {
        scratch.fails(&format!("on intel ferf record {flags} -o x true"), code, words);
    }
    scratch.fails(
        "ferf record -e cpu-clock -b -o x true",
        255,
        "only the CPU's own events come with branches",
    );
    // The simulated kernel refuses the CPU's events with EOPNOTSUPP, or with ENODEV.
    for (errno, flags) in [(95, "-b"), (95, "--call-graph lbr"), (19, "-j any,u"), (95, "-e cycles:pp")] {
        let ran = scratch.run(&format!("AUX_ERRNO={errno} on arm ferf record {flags} -o x true"));
        assert!(ran.status.code() == Some(255) && !ran.err.contains("os error"), "{flags}: {}", ran.err);
        assert!(ran.err.contains("\n  seen: ") && ran.err.contains("\n   fix: "), "{flags}: {}", ran.err);
    }
}

#[test]
fn script_prints_each_branch_that_was_taken() {
    needs!(Perf);
    let (scratch, samples) = recorded(BRANCHES, 97);
    let expected = samples.iter().map(|sample| {
        let each = sample.recorded.iter().map(|taken| {
            let guess = if taken.mispredicted { 'M' } else { 'P' };
            format!("{:#x}/{:#x}/{guess}/-/-/{}//-", taken.from, taken.to, taken.cycles)
        });
        each.collect::<Vec<_>>()
    });
    let printed = scratch.out("ferf script -F brstack");
    assert!(
        printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).eq(expected),
        "{printed}"
    );
    for fields in ["pid,ip,brstack", "brstacksym", "brstacksym,dso"] {
        same_output(&scratch, &format!("script -F {fields}"));
    }
    let newest = samples[0].recorded[0];
    let offsets = format!(" {:#x}/{:#x}/", newest.from - BASE, newest.to - BASE);
    assert!(scratch.out("ferf script -F brstackoff").starts_with(&offsets));
}

#[test]
fn report_counts_branches_by_their_ends_and_guesses() {
    needs!(Perf);
    let (scratch, samples) = recorded(BRANCHES, 97);
    let mut expected = BTreeMap::<_, u64>::new();
    for taken in samples.iter().flat_map(|sample| &sample.recorded) {
        *expected
            .entry((if taken.mispredicted { "Y" } else { "N" }.to_owned(), taken.cycles))
            .or_default() += 1;
    }
    let rows = json_rows(&scratch, "-b -s mispredict,cycles");
    let row = |row: &serde_json::Value| {
        let key = (row["mispredict"].as_str().unwrap().to_owned(), row["cycles"].as_u64().unwrap());
        (key, row["counts"][0]["samples"].as_u64().unwrap())
    };
    assert_eq!(rows.iter().map(row).collect::<BTreeMap<_, _>>(), expected);
    for keys in ["", "-s +mispredict", "-b -s dso_to,cycles", "--no-branch-stack"] {
        same_rows(&scratch, keys);
    }
}

#[test]
fn the_branch_history_leads_back_from_the_sample() {
    let (scratch, samples) = recorded(BRANCHES, 97);
    let graph = scratch.out("ferf report --stdio --branch-history -g 0 -S compare");
    assert!(graph.contains("compare flow.c:10") && graph.contains("(cycles:"), "{graph}");
    assert!(graph.contains("predicted:"), "{graph}");
    let total: u64 = (json_rows(&scratch, "--branch-history").iter())
        .map(|row| row["counts"][0]["samples"].as_u64().unwrap())
        .sum();
    assert_eq!(total, samples.len() as u64);
}

/// Returns the callers of each sample.
fn callers(scratch: &Scratch, line: &str) -> Vec<Vec<u64>> {
    let address = |line: &str| u64::from_str_radix(line.trim(), 16).unwrap();
    let printed = scratch.out(&format!("{line} -F ip"));
    let stacks = printed.split("\n\n").filter(|stack| !stack.trim().is_empty());
    stacks.map(|stack| stack.trim().lines().skip(1).map(address).collect()).collect()
}

#[test]
fn call_stacks_are_the_open_calls_and_stitching_finds_those_that_were_overwritten() {
    needs!(Perf);
    let (scratch, samples) = recorded(CALLS, 13);
    let held = samples.iter().map(|sample| sample.calls[..sample.recorded.len()].to_vec());
    let plain = callers(&scratch, "ferf script");
    assert_eq!(plain, held.collect::<Vec<_>>());
    assert_eq!(plain, callers(&scratch, "perf script"));
    assert!(scratch.ok("ferf report --stdio").err.contains("--stitch-lbr"));

    let stitched = callers(&scratch, "ferf script --stitch-lbr");
    let whole = |stacks: &[Vec<u64>]| {
        stacks.iter().zip(&samples).filter(|(stack, sample)| **stack == sample.calls).count()
    };
    let perfs = whole(&callers(&scratch, "perf script --stitch-lbr"));
    let [before, after] = [whole(&plain), whole(&stitched)];
    assert!(after > before && after >= perfs, "{before}, {after}, {perfs} of {}", samples.len());

    let under_main = |flags| {
        let rows = json_rows(&scratch, &format!("-s sym --children {flags}"));
        rows.iter().find(|row| row["symbol"] == "main").unwrap()["counts"][0]["children_period"]
            .as_u64()
            .unwrap()
    };
    assert!(under_main("--stitch-lbr") > under_main(""));
}

/// The optimizers run the real command lines, through a link named `perf`, and must get what they get from perf.
#[test]
#[ignore = "needs BOLT, llvm-profgen and AutoFDO"]
fn bolt_llvm_profgen_and_autofdo_build_their_profiles() {
    needs!(Perf, Program("perf2bolt-19"), Program("llvm-profgen-14"), Program("create_gcov"));
    let (scratch, _) = recorded(BRANCHES, 31);
    let profiles = || {
        scratch.ok("perf2bolt-19 -p perf.data -o bolt flow");
        scratch.ok("llvm-profgen-14 --binary=flow --perfdata=perf.data --format=text --output=llvm");
        [scratch.out("sort bolt"), scratch.out("cat llvm")]
    };
    let perfs = profiles();
    scratch.ok("rm bolt llvm; ln -s ferf bin/perf");
    assert_eq!(profiles(), perfs);
    assert!(perfs.iter().all(|profile| profile.contains("fibonacci")), "{perfs:?}");
    scratch.ok("create_gcov --binary=flow --profile=perf.data --gcov=gcov --gcov_version=1 && grep -q fibonacci gcov");
}

#[test]
fn the_instructions_between_branches_are_perfs() {
    needs!(Perf);
    let (scratch, _) = recorded(BRANCHES, 97);
    for flags in ["brstackinsn", "brstackinsnlen --max-blocks 2"] {
        // perf names the stubs of indirect functions otherwise.
        let [ferf, perf] =
            ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} script -F {flags} | grep -v ':$'")));
        compare_scripts(ferf.as_bytes(), perf.as_bytes()).unwrap();
    }
    let text = scratch.out("ferf script -F brstackdisasm");
    assert!(text.contains("\tpick:\n") && text.contains("call   pick+0x0"), "{text}");
    assert!(scratch.out("ferf report --stdio -g none").contains("Target Symbol"));
}

#[test]
fn each_block_has_the_cycles_of_its_runs() {
    needs!(Perf);
    let (scratch, samples) = recorded(BRANCHES, 97);
    let mut blocks = BTreeMap::<_, Vec<u64>>::new();
    for pair in samples.iter().flat_map(|sample| sample.recorded.windows(2)) {
        blocks.entry((pair[1].to, pair[0].from)).or_default().push(pair[0].cycles);
    }
    let hottest = blocks.values().max_by_key(|runs| runs.iter().sum::<u64>()).unwrap();
    let [ferf, perf] =
        ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} report --stdio --total-cycles")));
    let [ferf_row, perf_row] =
        [&ferf, &perf].map(|text| text.lines().find(|line| line.starts_with(' ')).unwrap());
    let cells = Vec::from_iter(ferf_row.split_whitespace());
    let sum = format!("{:.1}K", hottest.iter().sum::<u64>() as f64 / 1000.0);
    assert_eq!([cells[1], cells[3]], [sum, hottest[0].to_string()]);
    assert_eq!(
        (line_with(&ferf, "Avg Cycles"), &ferf_row[52..]),
        (line_with(&perf, "Avg Cycles"), &perf_row[52..])
    );

    // In the second recording, each block takes three cycles more.
    let (run, mut slower) = (Stepped::parse(&scratch.out("./stepper $HOME/flow 60")), samples);
    slower.iter_mut().flat_map(|sample| &mut sample.recorded).for_each(|taken| taken.cycles += 3);
    BRANCHES.write(&scratch.path("slower"), &run, &slower);
    let [ferf, perf] = ["ferf", "perf"]
        .map(|tool| scratch.out(&format!("{tool} diff -c cycles --cycles-hist perf.data slower")));
    let row = |text: &str| {
        Vec::from_iter(
            line_with(text, "[flow.c:10 -> flow.c:10]").split_whitespace().take(5).map(String::from),
        )
    };
    assert_eq!(row(&ferf), row(&perf));
    assert!(
        ferf.lines().filter(|line| line.starts_with(' ')).all(|line| line.contains("]    3  ")),
        "{ferf}"
    );
    let streams = scratch.out("ferf diff --stream perf.data slower");
    let cycles =
        |line: &str| Vec::from_iter(line.split([' ', ',']).filter_map(|word| word.parse::<u64>().ok()));
    let headings = Vec::from_iter(streams.lines().filter(|line| line.contains("hits:")).map(cycles));
    assert!(headings.len() == 5 && headings.iter().all(|pair| pair[1] == pair[0] + 3 * 16), "{streams}");
}

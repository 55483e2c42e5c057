//! `annotate`, beside perf and objdump.

use ferf_abi::Endian;
use ferf_testkit::annotation::{instructions, objdump};
use ferf_testkit::needs::program;
use ferf_testkit::output::line_with;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::jit::{FAST, WITH_MAP, with_jit};
use crate::{PERF_RECORD, scratch};

const BASE: u64 = 0x7000_0000;

/// A directory with `calls`, built from a copy of its source in `src`.
fn built() -> Scratch {
    let scratch = scratch();
    let source = program("calls.c");
    scratch.ok(&format!("mkdir src; cp '{source}' src; gcc -g -O0 -pthread -Wl,--build-id $PWD/src/calls.c -o calls"));
    scratch
}

/// Writes a recording of `program`. Each sample is a function, the number of one of its instructions, and a period.
fn fabricate(scratch: &Scratch, program: &str, samples: &[(&str, usize, u64)]) {
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.comm(1, 7, "</script><img src=x>\x1b[2J");
    file.mmap(2, 7, BASE, &scratch.path(program).to_string_lossy());
    for &(function, number, period) in samples {
        let listed = objdump(&scratch.out(&format!("objdump --no-show-raw-insn --disassemble='{function}' {program}")));
        file.sample(3, 7, 0, period, &[BASE + listed[number].0]);
    }
    file.finish();
}

/// `leaf` has 90 of the period of 100, in three samples.
fn with_samples() -> Scratch {
    let scratch = built();
    fabricate(&scratch, "calls", &[("leaf", 7, 45), ("leaf", 7, 27), ("leaf", 1, 18), ("tree", 2, 10)]);
    scratch
}

/// The figures of the instructions that have samples.
fn figures(scratch: &Scratch, flags: &str) -> Vec<String> {
    let all = instructions(&scratch.out(&format!("ferf annotate {flags}"))).into_iter();
    all.map(|(figures, ..)| figures).filter(|figures| figures.contains(|c| ('1'..='9').contains(&c))).collect()
}

#[test]
fn the_text_is_perfs_but_for_the_numbers_and_the_indentation_of_source_lines() {
    needs!(Perf);
    let scratch = built();
    scratch.ok(&format!("{PERF_RECORD} -e '{{cpu-clock:u,task-clock:u}}' -F 2000 -o perf.data ./calls tree 150"));
    for flags in [
        "--stdio",
        "--stdio -l",
        "--stdio -n -P",
        "--stdio --show-total-period --no-group",
        "--stdio -M intel --no-source",
        "--stdio2",
        "--stdio2 -n --percent-type local-hits",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let text = scratch.out(&format!("{tool} annotate leaf {flags} | sed -E 's/^ +: [0-9]* */: /'"));
            text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect::<String>()
        });
        assert!(ferf.contains("<leaf>:") && ferf == perf, "{flags}:\n{ferf}\nperf has:\n{perf}");
    }
}

#[test]
fn shares_are_of_the_function_or_of_all_by_period_or_by_count() {
    let scratch = with_samples();
    assert_eq!(figures(&scratch, ""), ["20.00", "80.00", "100.00"]);
    assert_eq!(figures(&scratch, "-n"), ["1", "2", "1"]);
    assert_eq!(figures(&scratch, "--show-total-period -s tree"), ["10"]);
    assert_eq!(figures(&scratch, "--percent-type local-hits leaf"), ["33.33", "66.67"]);
    assert_eq!(figures(&scratch, "' leaf ' --percent-type ' Period-Global'"), ["18.00", "72.00"]);
    assert_eq!(figures(&scratch, "--percent-limit 11 --percent-type global-hits"), ["25.00", "50.00"]);
    scratch.ok("ferf config annotate.show_total_period=true annotate.disassembler_style=intel");
    assert_eq!([figures(&scratch, "tree"), figures(&scratch, "tree -n")], [["10"], ["1"]]);
    assert!(scratch.out("ferf annotate tree").contains("push   rbp"));
}

#[test]
fn source_lines_have_their_own_numbers_and_what_is_lacking_is_explained() {
    let scratch = with_samples();
    let number = scratch.out("grep -n 'sink += i;' src/calls.c | cut -d: -f1").trim().to_owned();
    let (shown, ran) = (format!(": {number:4}         sink += i;"), scratch.ok("ferf annotate leaf -l"));
    assert!(ran.out.contains(&shown) && ran.out.contains(&format!("80.00 calls.c:{number}\n")), "{}", ran.out);
    assert!(ran.err.contains("first is not precise") && !ran.err.contains("the source"), "{}", ran.err);

    scratch.ok("mkdir 'new place'; sed 's/$/\\r/' src/calls.c > 'new place/calls.c'; rm -r src");
    let ran = scratch.ok("touch -d tomorrow 'new place/calls.c'; ferf annotate leaf --prefix 'new place'");
    assert!(ran.out.contains(&format!("{shown}\n")) && ran.err.contains("changed after the build"), "{ran:?}");
    let ran = scratch.ok("mkdir src; mkfifo src/calls.c; ferf annotate leaf");
    assert!(ran.out.contains(&format!("src/calls.c:{number}\n")), "{}", ran.out);
    assert!(ran.err.contains("the source cannot be read\n   fix: give its directory with --prefix"), "{}", ran.err);
    scratch.fails("strip -g calls; ferf annotate leaf", 0, "no debug information\n   fix: build with -g");
    scratch.fails("objcopy --only-keep-debug calls; ferf annotate", 0, "fix: ");
    scratch.fails("ferf annotate lief", 0, "named 'lief'");
    assert_eq!(scratch.ok("ferf annotate -q").err, "");
}

#[test]
fn mistakes_and_the_flags_that_ferf_lacks_are_refused() {
    let scratch = scratch();
    for (flags, words) in [
        ("-M motorola", "expected att or intel"),
        ("--percent-type local", "expected local-period"),
        ("--prefix-strip 1", "requires --prefix"),
        ("leaf tree", "takes one symbol"),
        ("leaf --objdump x", "does not have yet"),
    ] {
        scratch.fails(&format!("ferf annotate {flags}"), 129, words);
    }
    scratch.fails("ferf annotate", 255, "failed to open perf.data");
}

#[test]
fn code_from_a_jitdump_is_annotated_and_a_map_is_said_to_have_none() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!("seq -f 'text of line %g' 200 > made.up; ferf record -q -o perf.data {FAST} ./jit dump"));
    // `beta` is moved, and `gamma` takes the place of `alpha`.
    for (function, line) in [("beta", 102), ("gamma", 103)] {
        let text = scratch.out(&format!("ferf annotate -n {function}"));
        let (code, sampled) = (instructions(&text), scratch.out(&format!("ferf script -F ip,sym -S {function}")));
        assert!(code[1].2.ends_with(&format!(" <{function}>")) && code[2].2 == "ret", "{text}");
        assert!(text.contains(&format!(": {line}  text of line {line}\n")), "{text}");
        let samples: usize = code[..3].iter().map(|(figure, ..)| figure.parse::<usize>().unwrap()).sum();
        assert!(samples > 0 && samples == sampled.lines().count(), "{text}");
    }
    scratch.ok(&format!("ferf record -q -o perf.data {FAST} {WITH_MAP}"));
    scratch.fails("ferf annotate --symfs root stub", 0, "has names, but no code\n   fix: make the runtime write a jitdump");
}

const HOSTILE: &str = "</script><img src=x>\\x1b[2J";

/// `leaf` gets the name [`HOSTILE`], and its source an escape sequence.
fn with_hostile_name() -> Scratch {
    let scratch = built();
    fabricate(&scratch, "calls", &[("leaf", 7, 3), ("heavy", 2, 1)]);
    scratch.ok(&format!("sed -i 's/sink += i;/\\x1b]0;title\\x07/' src/calls.c; objcopy --redefine-sym leaf=$'{HOSTILE}' calls"));
    scratch
}

#[test]
fn names_and_source_lines_stay_text() {
    let scratch = with_hostile_name();
    for (form, call) in [("--stdio", format!("<{HOSTILE}>")), ("--stdio2", format!(" {HOSTILE}"))] {
        let ran = scratch.ok(&format!("ferf annotate -l {form}"));
        assert!(!(ran.out.clone() + &ran.err).contains(['\x1b', '\x07']), "{ran:?}");
        assert!(line_with(&ran.out, " call ").ends_with(&call) && ran.out.contains("\\x1b]0;title\\x07"), "{}", ran.out);
    }
}

//! `annotate`, beside perf and objdump.

use ferf_abi::Endian;
use ferf_profile::instructions::{Counter, Counts};
use ferf_recording::{Input, Recording};
use ferf_samples::{Filter, Session};
use ferf_testkit::annotation::{instructions, objdump};
use ferf_testkit::needs::program;
use ferf_testkit::output::line_with;
use ferf_testkit::{Fabricator, Scratch, Terminal, needs};

use crate::jit::{FAST, WITH_MAP, with_jit};
use crate::{PERF_RECORD, PERF_WITH_BINUTILS, scratch};

const BASE: u64 = 0x7000_0000;

/// Makes a directory with `calls`, built from a copy of its source in `src`.
fn built() -> Scratch {
    let scratch = scratch();
    let source = program("calls.c");
    scratch.ok(&format!(
        "mkdir src; cp '{source}' src; gcc -g -O0 -pthread -Wl,--build-id $PWD/src/calls.c -o calls"
    ));
    scratch
}

/// Writes a recording of `program`. Each sample is a function, the number of one of its instructions, and a period.
fn fabricate(scratch: &Scratch, program: &str, samples: &[(&str, usize, u64)]) {
    let mut file = Fabricator::new(&scratch.path("perf.data"), Endian::Native, false, None);
    file.comm(1, 7, "</script><img src=x>\x1b[2J");
    file.mmap(2, 7, BASE, &scratch.path(program).to_string_lossy());
    for &(function, number, period) in samples {
        let listed = objdump(
            &scratch.out(&format!("objdump --no-show-raw-insn --disassemble='{function}' {program}")),
        );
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

/// Returns the figures of the instructions that have samples.
fn figures(scratch: &Scratch, flags: &str) -> Vec<String> {
    let all = instructions(&scratch.out(&format!("ferf annotate {flags}"))).into_iter();
    all.map(|(figures, ..)| figures)
        .filter(|figures| figures.contains(|c| ('1'..='9').contains(&c)))
        .collect()
}

#[test]
fn the_text_is_perfs_but_for_the_numbers_and_the_indentation_of_source_lines() {
    needs!(Perf);
    let scratch = with_samples();
    scratch.ok(PERF_WITH_BINUTILS);
    // perf's sums by line leave out instructions under 0.5%, and this recording has none.
    scratch.ok("mv perf.data few.data");
    scratch.ok(&format!(
        "{PERF_RECORD} -e '{{cpu-clock:u,task-clock:u}}' -F 2000 -o perf.data ./calls tree 150"
    ));
    scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u -F 2000 -o alone.data ./calls tree 50"));
    for flags in [
        "--stdio",
        "--stdio -l -i few.data",
        "--stdio -n -P",
        "--stdio --show-total-period -i alone.data",
        "--stdio -M intel --asm-raw",
        "--stdio2",
        "--stdio2 -n --percent-type local-hits",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let text = scratch.out(&format!("{tool} annotate leaf {flags} | sed -E 's/^ +:( [0-9]*)?/:/'"));
            text.lines()
                .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
                .collect::<String>()
        });
        assert!(ferf.contains("leaf") && ferf == perf, "{flags}:\n{ferf}\nperf has:\n{perf}");
    }
}

#[test]
fn shares_are_of_the_function_or_of_all_by_period_or_by_count() {
    let scratch = with_samples();
    assert_eq!(figures(&scratch, ""), ["20.00", "80.00", "100.00"]);
    assert!(!scratch.out("ferf annotate --no-source").contains("sink +="));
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
    assert!(
        ran.out.contains(&shown) && ran.out.contains(&format!("80.00 calls.c:{number}\n")),
        "{}",
        ran.out
    );
    assert!(ran.err.contains("first is not precise") && !ran.err.contains("the source"), "{}", ran.err);

    scratch.ok("mkdir 'new place'; sed 's/$/\\r/' src/calls.c > 'new place/calls.c'; rm -r src");
    let ran = scratch.ok(
        "touch -d tomorrow 'new place/calls.c'; ferf annotate leaf --prefix 'new place' --prefix-strip 99",
    );
    assert!(
        ran.out.contains(&format!("{shown}\n")) && ran.err.contains("changed after the build"),
        "{ran:?}"
    );
    let ran = scratch.ok("mkdir src; mkfifo src/calls.c; ferf annotate leaf");
    assert!(ran.out.contains(&format!("src/calls.c:{number}\n")), "{}", ran.out);
    assert!(
        ran.err.contains("the source cannot be read\n   fix: give its new place with --prefix"),
        "{}",
        ran.err
    );
    scratch.fails(
        "strip -g calls; ferf annotate --symfs / leaf",
        0,
        "no debug information\n   fix: build with -g",
    );
    scratch.fails("objcopy --only-keep-debug calls; ferf annotate --symfs /", 0, "fix: ");
    scratch.fails("ferf annotate --symfs / lief", 0, "named 'lief'");
    assert_eq!(scratch.ok("ferf annotate -q").err, "");
}

#[test]
fn mistakes_and_the_flags_that_ferf_lacks_are_refused() {
    let scratch = scratch();
    for (flags, words) in [
        ("-M motorola", "expected att or intel"),
        ("--percent-type local", "expected local-period"),
        ("--prefix-strip 1", "requires --prefix"),
        ("--tui --stdio2", "exclude each other"),
        ("leaf tree", "takes one symbol"),
        ("leaf --gtk", "does not have yet"),
    ] {
        scratch.fails(&format!("ferf annotate {flags}"), 129, words);
    }
    scratch.fails("ferf annotate", 255, "failed to open perf.data");
}

#[test]
fn code_from_a_jitdump_is_annotated_and_a_map_is_said_to_have_none() {
    needs!(Events);
    let scratch = with_jit();
    scratch.ok(&format!(
        "seq -f 'text of line %g' 200 > made.up; ferf record -q -o perf.data {FAST} ./jit dump"
    ));
    // `beta` is moved, and `gamma` takes the place of `alpha`.
    for (function, line) in [("beta", 102), ("gamma", 103)] {
        let text = scratch.out(&format!("ferf annotate -n {function}"));
        let (code, sampled) =
            (instructions(&text), scratch.out(&format!("ferf script -F ip,sym -S {function}")));
        assert!(code[1].2.ends_with(&format!(" <{function}>")) && code[2].2 == "ret", "{text}");
        assert!(text.contains(&format!(": {line}  text of line {line}\n")), "{text}");
        let samples: usize = code[..3].iter().map(|(figure, ..)| figure.parse::<usize>().unwrap()).sum();
        assert!(samples > 0 && samples == sampled.lines().count(), "{text}");
    }
    scratch.ok(&format!("ferf record -q -o perf.data {FAST} {WITH_MAP}"));
    scratch.fails(
        "ferf annotate --symfs root stub",
        0,
        "has names, but no code\n   fix: make the runtime write a jitdump",
    );
}

#[test]
fn a_vmlinux_gives_the_kernels_code_wherever_it_was_loaded() {
    needs!(Events, Root);
    let scratch = built();
    // The only function of this vmlinux has a `ret` where the real kernel was sampled most.
    let hottest = scratch.out(
        "ferf record -q -B -e cpu-clock:k -o perf.data ./calls outside 100
         read count address < <(ferf script -F ip | sort | uniq -c | sort -nr)
         start=$(awk '$3 == \"_text\" || $3 == \"_stext\" { print $1; exit }' /proc/kallsyms)
         printf '_text: _stext: .org %d\n.type only, %%function\nonly: ret\n.size only, . - only\n' $((0x$address - 0x$start)) > k.s
         gcc -nostdlib -static k.s -o vmlinux; printf $count",
    );
    let code = instructions(&scratch.out("ferf annotate -n -k vmlinux only"));
    assert!(matches!(&code[..], [(samples, _, text)] if *samples == hottest && text == "ret"), "{code:?}");
}

#[test]
fn counts_add_up_and_fade() {
    let scratch = with_samples();
    let recording = Recording::open(&Input::Path(scratch.path("perf.data")), false).unwrap();
    let (mut session, filter) = (Session::start(recording, Default::default()).unwrap(), Filter::default());
    let mut counts = Counter::finish(session.fold(|| Counter::new(&filter)).unwrap());
    let periods = |counts: &Counts| {
        let (functions, _) = counts.functions(&session.resolver(), 0..1);
        functions.iter().map(|function| function.weights[0].period).collect::<Vec<_>>()
    };
    counts.add(counts.clone());
    assert_eq!((periods(&counts), counts.total(0).period), (vec![180, 20], 200));
    // Only the instruction with four samples keeps a sixteenth of one.
    counts.decay(1.0 / 48.0);
    assert_eq!(periods(&counts), [3]);
}

const HOSTILE: &str = "</script><img src=x>\\x1b[2J";

/// `leaf` gets the name [`HOSTILE`], and its source an escape sequence.
fn with_hostile_name() -> Scratch {
    let scratch = built();
    fabricate(&scratch, "calls", &[("leaf", 7, 3), ("heavy", 2, 1)]);
    scratch.ok(&format!("sed -i 's/sink += i;/\\x1b]0;title\\x07/' src/calls.c; objcopy --redefine-sym leaf=$'{HOSTILE}' calls new"));
    scratch.ok("cat new > calls; touch perf.data");
    scratch
}

#[test]
fn names_and_source_lines_stay_text() {
    let scratch = with_hostile_name();
    for (form, call) in [("--stdio", format!("<{HOSTILE}>")), ("--stdio2 --source", format!(" {HOSTILE}"))] {
        let ran = scratch.ok(&format!("ferf annotate -l {form}"));
        assert!(!(ran.out.clone() + &ran.err).contains(['\x1b', '\x07']), "{ran:?}");
        assert!(
            line_with(&ran.out, " call ").ends_with(&call) && ran.out.contains("\\x1b]0;title\\x07"),
            "{}",
            ran.out
        );
    }
}

/// Returns the line under the cursor, which is the last in reverse video, unless the screen is no longer `plain`.
fn selected<'a>(terminal: &Terminal, plain: &'a str) -> Option<&'a str> {
    let coloured = terminal.coloured();
    let row = Vec::from_iter(coloured.lines())
        .iter()
        .rposition(|line| line.contains("[7m") || line.contains(";7m"));
    plain.lines().nth(row?).filter(|_| terminal.text() == plain)
}

#[track_caller]
fn selects(terminal: &Terminal, keys: &str, words: &str) -> String {
    terminal.press(keys).when(|text| selected(terminal, text).is_some_and(|line| line.contains(words)))
}

#[test]
fn the_browser_goes_to_hot_instructions_and_follows_jumps_and_calls() {
    needs!(Tmux);
    let scratch = with_samples();
    let terminal = scratch.terminal("ferf annotate", 100, 24);
    let first = selects(&terminal, "C-l", "80.00");
    assert!(
        ["leaf() /", "sink += i;", "first is not precise", "function 1/2"]
            .iter()
            .all(|part| first.contains(part)),
        "{first}"
    );
    selects(&terminal, "Tab", "20.00");
    selects(&terminal, "Home H n", "     2 │");
    selects(&terminal, "t t", "    72 │");
    selects(&terminal, "t t p", "72.00");

    let jump = selects(&terminal, "s / JL Enter", "└──jl");
    assert!(jump.contains("┌─→mov") && !jump.contains("sink += i;"), "{jump}");
    selects(&terminal, "Enter", "10:   mov");
    selects(&terminal, "BSpace j", "↑ jl");
    selects(&terminal, "o s", "jl     12");

    terminal.press("'>'").shows("tree() /");
    selects(&terminal, "Home / call Space light Enter", "→ call light");
    terminal.press("Enter").shows("light() /");
    selects(&terminal, "Left", "→ call light");
    terminal.press("f").shows("90.00%  leaf  (calls)");
    terminal.press("Enter").shows("leaf() /");
    terminal.press("?").shows("go to the hottest instruction");
    assert!(terminal.press("q q").ended().contains("[exit 0"));
}

#[test]
fn the_browser_shows_names_as_text_and_says_why_code_is_missing() {
    needs!(Tmux);
    let scratch = with_hostile_name();
    let terminal = scratch.terminal("ferf annotate --tui", 100, 30);
    assert!(terminal.shows(&format!("{HOSTILE}() /")).contains("\\x1b]0;title\\x07"));
    terminal.press("'>'").shows(&format!("→ call {HOSTILE}"));
    terminal.press("q").ended();

    // A machine that ferf cannot disassemble.
    scratch.ok("printf '\\363' | dd of=calls bs=1 seek=18 conv=notrunc; touch perf.data");
    let terminal = scratch.terminal("ferf annotate heavy", 100, 30);
    assert!(terminal.shows("Cannot annotate heavy").contains("fix: use perf"));
    terminal.press("q").ended();
}

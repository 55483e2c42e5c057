//! Inlined functions and source lines.

use ferf_testkit::stacks::{assert_callers, stacks};
use ferf_testkit::{Scratch, needs};

use crate::{PERF_RECORD, json_rows, samples_of, with_stacks};

/// Returns `stacks.c:N`, for the line with this comment.
pub fn line(comment: &str) -> String {
    let mut lines = include_str!("../../../dev/testkit/programs/stacks.c").lines();
    format!("stacks.c:{}", lines.position(|line| line.contains(comment)).unwrap() + 1)
}

/// Checks the innermost frames of `stacks tree`, which has been unwound into `perf.data`.
#[track_caller]
pub fn assert_has_sources(scratch: &Scratch, ferf: &str, flags: &str) {
    let script = scratch.ok(&format!("{ferf} script -F ip,sym,srcline {flags} | sed 's/^\\t *[0-9a-f]* //'"));
    let [stirred, spun, handed] = ["stirred here", "spun here", "handed on here"].map(line);
    let wanted =
        format!("stir\n  {stirred} (inlined)\nspin\n  {spun}\nhand_on\n  {handed} (inlined)\nheavy\n");
    assert!(script.out.contains(&wanted), "{}\n{}", &script.out[..script.out.len().min(2000)], script.err);
}

#[test]
fn inlined_functions_and_lines_are_perfs() {
    needs!(Perf);
    let scratch = with_stacks("");
    scratch.ok(crate::PERF_WITH_BINUTILS);
    // perf hides a whole row from `-S` if its first sample is elsewhere, as in the loader.
    let starts_in_spin = |_| {
        scratch.ok(&format!(
            "{PERF_RECORD} -e cpu-clock:u -F 500 --call-graph dwarf -o perf.data ./stacks tree 100"
        ));
        scratch.out("perf script -G -F ip,sym").split_whitespace().nth(1) == Some("spin")
    };
    assert!((0..20).any(starts_in_spin), "no recording starts in `spin`");
    // perf takes some of the C library's functions for inlined, so only the program's own frames are compared.
    let own = "--max-stack 4 -S spin";
    for flags in [
        "",
        "-F+srcline",
        "-F+srcline --no-inline",
        "-G -F+srcline --full-source-path",
        "-F ip,sym",
        "-F ip,dso",
    ] {
        crate::same_output(&scratch, &format!("script {own} {flags}"));
    }
    for flags in [
        "-g none -s srcline",
        "-g none -s sym,srcfile",
        "-s comm -g caller,srcline",
        "-s comm -g callee,address",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let report = scratch.out(&format!("{tool} report --stdio -q --no-children {own} {flags}"));
            let mut lines: Vec<_> = report
                .lines()
                .filter(|line| !line.starts_with('#'))
                .map(|line| line.replace(['|', ' '], ""))
                .collect();
            // Branches of equal weight come in either order.
            lines.sort();
            lines
        });
        assert_eq!(ferf, perf, "{flags}");
    }
}

#[test]
fn a_return_address_is_looked_up_at_its_call() {
    needs!(Events);
    // The instruction after the call in `hand_on` is the first of `afterwards`.
    for (method, flags) in [("unwind", ""), ("dwarf", ""), ("fp", "-O0 -fno-omit-frame-pointer")] {
        let scratch = with_stacks(flags);
        scratch.ok(&format!(
            "ferf record -N -e cpu-clock:u --call-graph {method} -o perf.data ./stacks tree 100"
        ));
        assert_has_sources(&scratch, "ferf", "");
        let start = if method == "fp" { "" } else { "_start;" };
        let callers = ["heavy;hand_on", "light"].map(|caller| format!("{start}*;main;tree;{caller}"));
        assert_callers(
            &stacks(&scratch, "ferf script"),
            "spin;stir",
            &callers.each_ref().map(String::as_str),
            5,
        );
        assert!(!scratch.out("ferf script --no-inline").contains("(inlined)"));
        // The recording holds them.
        assert!(scratch.out("rm stacks; ferf script").contains("hand_on+"), "{method}");
    }
}

#[test]
fn rows_are_by_line_by_file_and_by_inlined_function() {
    needs!(Events);
    let scratch = with_stacks("");
    scratch.ok("ferf record -N -e cpu-clock:u --call-graph unwind -o perf.data ./stacks tree 100");
    let in_spin = samples_of(&json_rows(&scratch, "-s sym"), "symbol", "spin");
    let lines = json_rows(&scratch, "--no-children -s sym,srcline -S spin");
    assert!(samples_of(&lines, "srcline", &line("stirred here")) > 0 && lines.len() > 1);
    assert_eq!(samples_of(&lines, "symbol", "spin"), in_spin);
    assert_eq!(samples_of(&json_rows(&scratch, "-s sym,srcfile -S spin"), "srcfile", "stacks.c"), in_spin);

    let rows = json_rows(&scratch, "-s sym");
    let row = |name: &str| rows.iter().find(|row| row["symbol"] == name).unwrap();
    assert!(row("hand_on")["inlined"] == true && row("heavy")["inlined"].is_null());
    assert!(row("hand_on")["counts"][0]["children_percent"].as_f64().unwrap() > 50.0);
    assert_eq!(samples_of(&rows, "symbol", "stir"), 0);
    // A function's lines are rows of their own, and still one frame of the trees under them.
    let folded = scratch.out("ferf report -q -s srcline -g folded,0,caller,count");
    let first_row = folded.lines().skip(1).take_while(|line| !line.starts_with(' '));
    let stacks: Vec<&str> = first_row.filter_map(|line| Some(line.split_once(' ')?.1)).collect();
    assert!(
        stacks.len() > 1 && stacks.iter().collect::<std::collections::HashSet<_>>().len() == stacks.len(),
        "{folded}"
    );
}

#[test]
fn code_without_debug_information_shows_its_offsets_and_says_so() {
    needs!(Events);
    let scratch = with_stacks("-g0");
    let ran =
        scratch.ok("ferf record -q -N -e cpu-clock:u -o perf.data ./stacks tree 50; ferf report -s srcline");
    assert!(ran.out.contains("  spin+") && ran.err.contains("/stacks: no source lines"), "{ran:?}");
    assert!(scratch.out("ferf script -F+srcline --addr2line=/nowhere").contains("\n  stacks["));
    scratch.fails("ferf script -F comm,srcline", 255, "needs the ip field");
}

#[test]
fn inlined_cpp_and_rust_functions_are_demangled() {
    needs!(Events);
    let scratch = crate::scratch();
    std::fs::write(
        scratch.path("sum.rs"),
        "#[inline(always)] fn add(sum: u64) -> u64 { std::hint::black_box(sum * 3 % 1001) }
         fn main() { (0..30_000_000).fold(1, |sum, _| add(sum)); }",
    )
    .unwrap();
    std::fs::write(
        scratch.path("sum.cpp"),
        "volatile long sink; namespace n { template <class T> inline void add(T by) { sink = sink * by % 1001; } }
         int main() { for (long i = 0; i < 30000000; i++) n::add(i); }",
    )
    .unwrap();
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    for (compile, name) in [
        (format!("{} -O -g sum.rs", rustc.display()), "sum::add"),
        ("g++ -O2 -g sum.cpp".to_owned(), "n::add<long>"),
    ] {
        scratch.ok(&format!(
            "{compile} -o sum && ferf record -N -e cpu-clock:u --call-graph unwind -o perf.data ./sum"
        ));
        assert!(scratch.out("ferf script -F ip,sym").contains(&format!(" {name} (inlined)\n")), "{name}");
    }
}

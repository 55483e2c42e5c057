//! `flame` on made-up recordings: its files, filters and comparisons.

use std::collections::BTreeMap;

use ferf_abi::{Endian, Kind};
use ferf_testkit::{Named, Scratch, needs};

use crate::formats::fabricate;
use crate::scratch;

pub const FLAME: &str = "ferf flame --symfs root";
const FOLDED: &str = "ferf flame --symfs root --folded -o -";

pub const MARKUP: &str = "</script><img src=x>";
pub const ESCAPES: &str = "\x1b[2J]]><!--&amp;\u{9b}\u{ffff}";

/// Writes 100 samples a hundredth of a second apart, each with a period of 1000. Every fifth is the helper's, and
/// `runs` are the other 80 in turn.
fn story(scratch: &Scratch, name: &str, (pid, command): (i32, &str), runs: &[(usize, &str)]) -> Named {
    let mut file = Named::new(&scratch.path(name), &[(pid, command), (pid + 1, "a helper")]);
    let mut stacks = runs.iter().flat_map(|&(count, stack)| std::iter::repeat_n(stack, count));
    for tick in 0..100 {
        let (pid, stack) = if tick % 5 == 4 { (pid + 1, "main;idle") } else { (pid, stacks.next().unwrap()) };
        file.sample(1_000_000 + 10_000 * tick, pid, 0, 1000, &stack.split(';').collect::<Vec<_>>());
    }
    file
}

const NOW: [(usize, &str); 4] =
    [(40, "main;parse;leaf"), (10, "main;parse"), (20, "main;emit;leaf"), (10, "main;emit;emit;leaf")];
const BEFORE: [(usize, &str); 5] = [
    (20, "main;parse;leaf"),
    (10, "main;parse"),
    (20, "main;emit;leaf"),
    (10, "main;emit;emit;leaf"),
    (20, "main;gone"),
];

/// Writes `perf.data`, its base `base.data`, and `odd.data`, which has odd names, two events and lost samples.
pub fn with_stories() -> Scratch {
    let scratch = scratch();
    story(&scratch, "perf.data", (10, "app"), &NOW).finish();
    story(&scratch, "base.data", (20, "app"), &BEFORE).finish();
    let mut odd = Named::new(&scratch.path("odd.data"), &[(30, MARKUP), (31, ESCAPES)]);
    odd.sample(10, 30, 0, 3, &[MARKUP, ESCAPES]);
    odd.sample(20, 31, 0, 1, &["a;b"]);
    odd.sample(30, 31, 1, 7, &["other"]);
    odd.file.mmap(40, 30, 0x50000, &format!("/{MARKUP}"));
    odd.file.sample(50, 30, 1, 2, &[0x50010, 0x50020]);
    odd.file.records.record(Kind::LOST, 0, |e| _ = e.u64(1).u64(4).i32(30).i32(30).u64(60_000).u64(1).u64(0));
    odd.finish();
    scratch
}

#[test]
fn folded_stacks_have_the_periods_that_were_recorded() {
    let scratch = with_stories();
    let expected = "a_helper;main;idle 20000\napp;main;emit;emit;leaf 10000\napp;main;emit;leaf 20000\n\
        app;main;parse 10000\napp;main;parse;leaf 40000\n";
    assert_eq!(scratch.out(FOLDED), expected);
    assert_eq!(scratch.out(&format!("cat perf.data | {FOLDED}")), expected);
}

#[test]
fn filters_choose_samples_as_in_script() {
    let scratch = with_stories();
    for (flags, expected) in [
        ("--comms 'a helper'", "a_helper;main;idle 20000\n"),
        ("-i perf.data -p 11", "a_helper;main;idle 20000\n"),
        ("-i perf.data -C 1", "a_helper;main;idle 20000\n"),
        ("-S parse", "app;main;parse 10000\n"),
        ("--time 1,1.095", "a_helper;main;idle 2000\napp;main;parse;leaf 8000\n"),
        ("--max-stack 1", "a_helper;idle 20000\napp;leaf 70000\napp;parse 10000\n"),
    ] {
        assert_eq!(scratch.out(&format!("{FOLDED} {flags}")), expected, "{flags}");
    }
    assert!(scratch.ok(&format!("{FLAME} --comms nobody")).err.contains("no sample passes the filters"));
}

#[test]
fn workers_and_forms_do_not_change_the_result() {
    let (scratch, mut expected) = (scratch(), BTreeMap::new());
    let mut file = Named::new(&scratch.path("perf.data"), &[(10, "app"), (11, "app")]);
    for tick in 0..40_000u64 {
        let stack = [tick / 9000, tick % 7, tick % 11].map(|number| format!("f{number:02}"));
        file.sample(10 + 100 * tick, 10 + (tick % 2) as i32, 0, tick, &stack);
        *expected.entry(stack.join(";")).or_insert(0) += tick;
    }
    file.finish();
    let expected: String = expected.iter().map(|(stack, period)| format!("app;{stack} {period}\n")).collect();
    assert_eq!(scratch.out(&format!("RAYON_NUM_THREADS=4 {FOLDED}")), expected);
    scratch.ok(&format!("for n in 1 4; do RAYON_NUM_THREADS=$n {FLAME} -o $n.html; done; cmp 1.html 4.html"));

    fabricate(&scratch, "plain", Endian::Native, false, None);
    fabricate(&scratch, "packed", Endian::Swapped, true, Some(1));
    let [plain, packed] = ["plain", "packed"].map(|file| scratch.out(&format!("cat {file} | {FOLDED}")));
    assert!(plain == packed && plain.contains("parent;"), "{plain}\n{packed}");
}

#[test]
fn a_comparison_has_both_periods_of_every_stack() {
    let scratch = with_stories();
    let expected = "a_helper;main;idle 20000 20000\napp;main;emit;emit;leaf 10000 10000\n\
        app;main;emit;leaf 20000 20000\napp;main;gone 20000 0\napp;main;parse 10000 10000\n\
        app;main;parse;leaf 20000 40000\n";
    assert_eq!(scratch.out(&format!("{FOLDED} --diff base.data")), expected);

    story(&scratch, "renamed.data", (40, "app-old"), &BEFORE).finish();
    let ran = scratch.ok(&format!("{FOLDED} --diff renamed.data"));
    assert_eq!(ran.out, expected);
    assert!(
        ran.err.contains("app-old of renamed.data is taken to be the same program as app"),
        "{}",
        ran.err
    );

    let picture = scratch.out(&format!("{FLAME} --svg --diff base.data -o -"));
    let [red, _, blue] = colour(&picture, "<title>parse (50 samples, 50.00%; +20.00%)");
    assert!(red > blue + 40);
    let [red, _, blue] = colour(&picture, "<title>emit (30 samples, 30.00%; +0.00%)");
    assert!(red.abs_diff(blue) < 10);
}

#[track_caller]
fn colour(picture: &str, title: &str) -> [u32; 3] {
    let line = picture.lines().find(|line| line.contains(title)).unwrap_or_else(|| panic!("{picture}"));
    let digits = line.split_once("fill=\"#").unwrap().1;
    [0, 2, 4].map(|at| u32::from_str_radix(&digits[at..at + 2], 16).unwrap())
}

#[test]
fn the_pictures_frames_are_as_wide_as_their_shares() {
    let picture = with_stories().out(&format!("{FLAME} --svg -o -"));
    for (x, width, title) in [
        (0, 100, "all"),
        (0, 20, "idle"),
        (20, 80, "app"),
        (20, 30, "emit"),
        (20, 10, "emit"),
        (50, 50, "parse"),
        (50, 40, "leaf"),
    ] {
        let (start, rest) = (
            format!("<svg x=\"{x}.0000%\""),
            format!("width=\"{width}.0000%\" height=\"15\"><title>{title} ({width} samples"),
        );
        assert!(
            picture.lines().any(|line| line.starts_with(&start) && line.contains(&rest)),
            "{title}: {picture}"
        );
    }
}

#[test]
fn names_stay_text_in_every_file() {
    let scratch = with_stories();
    for format in ["", "--svg", "--folded"] {
        let ran = scratch.ok(&format!("{FLAME} -i odd.data --title '{MARKUP}{ESCAPES}' {format} -o -"));
        assert!(!(ran.out.clone() + &ran.err).contains(['\x1b', '\u{9b}']), "{format}");
        assert!(ran.out.contains("x1b[2J"), "{format}");
        assert!(format == "--folded" || !(ran.out.contains("<img") || ran.out.contains("<!--")), "{format}");
    }
    assert!(scratch.out(&format!("{FOLDED} -i odd.data")).contains(";a:b 1\n"));
}

#[test]
fn what_is_missing_is_said_on_standard_error_and_in_the_file() {
    let scratch = with_stories();
    let ran = scratch.ok(&format!("{FLAME} -i odd.data -o -"));
    let quiet = scratch.ok(&format!("{FLAME} -i odd.data -q --svg -o -"));
    for words in ["4 samples were lost (50.00%)", "no symbols, because"] {
        assert!(
            ran.err.contains(words) && ran.out.contains(words) && quiet.out.contains(words),
            "{}",
            ran.err
        );
    }
    assert_eq!(quiet.err, "");
    let ran = scratch.ok(&format!("{FLAME} --diff odd.data"));
    assert!(ran.err.contains("in odd.data: 4 samples were lost"), "{}", ran.err);
}

#[test]
fn a_file_of_one_event_says_which_others_there_are() {
    let scratch = with_stories();
    assert!(scratch.ok(&format!("{FOLDED} -i odd.data")).err.contains("only first is shown, and not second"));
    let second = scratch.out(&format!("{FOLDED} -i odd.data -e second"));
    assert!(second.contains(";other 7\n") && second.lines().count() == 2, "{second}");
    scratch.fails(&format!("{FOLDED} -e third"), 129, "give -e one of first, second");
}

#[test]
fn the_format_and_the_name_follow_each_other() {
    let scratch = with_stories();
    for (flags, file, start) in [
        ("", "flame.html", "<!doctype html>"),
        ("--svg", "flame.svg", "<?xml"),
        ("--folded", "flame.folded", "a_helper;"),
        ("-o x.SVG", "x.SVG", "<?xml"),
        ("-o link", "target", "<!doctype html>"),
    ] {
        scratch.ok(&format!("touch target; ln -sf target link; {FLAME} {flags}"));
        assert!(scratch.out(&format!("cat {file}")).starts_with(start), "{flags}");
    }
}

#[test]
fn mistakes_are_named_before_anything_runs_and_destroy_nothing() {
    let scratch = with_stories();
    scratch.ok("cp perf.data copy; echo earlier > flame.html");
    for (flags, status, words) in [
        ("-o perf.data", 129, "would overwrite the recording"),
        ("-o new --keep ./new touch ran", 129, "would overwrite the recording"),
        ("perf.data", 129, "name a recording with -i"),
        ("--svg out.svg", 129, "name the output with -o"),
        ("--svg --folded", 129, "exclude each other"),
        ("-i perf.data -- touch ran", 129, "exclude each other"),
        ("-i perf.data -F 99", 129, "--freq is for recording"),
        ("--time 2,1 touch ran", 129, "stops before it starts"),
        ("-F fast touch ran", 129, "-F/--freq 'fast'"),
        ("-o nowhere/x touch ran", 255, "name another file with -o"),
        ("-o root touch ran", 255, "name another file with -o"),
        ("--diff nothing touch ran", 255, "give --diff a recording"),
        ("-i flame.html", 255, "flame.html"),
        ("-o /dev/full", 255, "No space left"),
    ] {
        scratch.fails(&format!("ferf flame {flags}"), status, words);
    }
    assert_eq!(
        scratch.out("cmp perf.data copy && ! test -e ran && ! ls .ferf* && cat flame.html"),
        "earlier\n"
    );
}

#[test]
fn the_pages_modules_are_one_valid_script() {
    needs!(Node);
    let scratch = with_stories();
    let page = scratch.out(&format!("{FLAME} -o -"));
    let script = page.split_once("<script type=\"module\">").unwrap().1.strip_suffix("</script>\n").unwrap();
    for file in
        std::fs::read_dir(ferf_testkit::needs::page().join("src")).unwrap().map(|file| file.unwrap().path())
    {
        let first = std::fs::read_to_string(&file).unwrap().lines().next().unwrap().to_owned();
        assert!(file.ends_with("svg.js") || page.contains(&first), "{} is left out", file.display());
    }
    std::fs::write(scratch.path("page.mjs"), script).unwrap();
    scratch.ok("node --check page.mjs");
}

//! `diff`: perf's table, what is matched with what, and the marks.

use std::fs;

use ferf_abi::Endian;
use ferf_testkit::output::line_with;
use ferf_testkit::{Fabricator, Scratch, needs};

use crate::{PERF_RECORD, scratch};

/// Builds `program` with these functions, and writes a recording of it that has so many samples in each.
/// A period is 1000 unless `period` gives another for the function.
fn fabricate_with(
    scratch: &Scratch,
    file: &str,
    program: &str,
    functions: &[(&str, u64)],
    period: fn(&str) -> u64,
) {
    let function = |&(name, _): &(&str, u64)| {
        format!(".type \"{name}\", %function\n\"{name}\": .skip 16\n.size \"{name}\", 16\n")
    };
    let source: String = functions.iter().map(function).collect();
    fs::write(scratch.path("program.s"), format!(".text\n.balign 4096\n{source}")).unwrap();
    scratch.ok(&format!("mkdir -p {file}.d; gcc -shared -nostdlib program.s -o '{file}.d/{program}'"));
    let mut recording = Fabricator::new(&scratch.path(file), Endian::Native, false, None);
    recording.comm(1, 7, &program[..program.len().min(15)]);
    recording.mmap(2, 7, 0x10000, scratch.path(&format!("{file}.d/{program}")).to_str().unwrap());
    let mut times = 1_000_000..;
    for (&(name, samples), address) in functions.iter().zip((0x11000..).step_by(16)) {
        for (sample, time) in (0..samples).zip(&mut times) {
            recording.sample(time, 7, 0, period(name), &[address + sample % 16]);
        }
    }
    recording.finish();
}

fn fabricate(scratch: &Scratch, file: &str, program: &str, functions: &[(&str, u64)]) {
    fabricate_with(scratch, file, program, functions, |_| 1000);
}

/// Makes three builds of one program, each with its functions at other addresses. No two changes are equal.
fn with_three() -> Scratch {
    let scratch = scratch();
    fabricate(&scratch, "a", "app", &[("parse", 500), ("check", 300), ("emit", 150), ("dropped", 50)]);
    fabricate(&scratch, "b", "app", &[("added", 90), ("emit", 190), ("check", 700), ("parse", 220)]);
    fabricate(&scratch, "c", "app", &[("check", 30), ("late", 77), ("parse", 610), ("added", 11)]);
    scratch
}

/// Returns the rows of all tables, with one space between their words.
#[track_caller]
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    scratch.out(&format!("ferf diff -q {flags}")).lines().map(words).collect()
}

/// Returns the last word of each row with a mark.
#[track_caller]
fn marked(scratch: &Scratch, flags: &str) -> Vec<String> {
    let mut rows = rows(scratch, &format!("--noise {flags}"));
    rows.retain(|row| row.split(' ').any(|word| word == "*"));
    rows.sort_by_key(|row| row.rsplit(' ').next().map(str::to_owned));
    rows.iter().filter_map(|row| row.rsplit(' ').next()).map(str::to_owned).collect()
}

#[test]
fn the_table_is_perfs_to_the_byte() {
    needs!(Perf);
    let scratch = with_three();
    scratch.ok("cp a perf.data.old; cp b perf.data");
    for flags in [
        "",
        "c",
        "a a",
        "a b c",
        "a b -p",
        "-c delta a b",
        "-c ratio -p -F a b",
        "-c wdiff:2,3 -p -F a b c",
        "-o 0 -m a b c",
        "-o 2 -F a b c",
        "-o 2 -c ratio a b c",
        "-t , -p -F a b c",
        "-t :: -c ratio a b",
        "-t , -c wdiff:1,-1 a b c",
        "-s comm,pid,cpu,sym a b",
        "-s +comm -C app a b",
        "-s dso a b",
        "-d app -S parse,emit --percentage relative -F a b",
        "-S check --pid 7 --tid 7 --cpu 1 a b",
        "--time 1.0001,1.0009:1.00005,1.001 -p a b",
    ] {
        // The recordings' second event is empty, and perf takes it for the first.
        let [ferf, perf] =
            ["ferf diff --no-noise", "perf diff"].map(|tool| scratch.out(&format!("{tool} {flags}")));
        assert_eq!(ferf.split("\n\n").next(), perf.split("\n\n").next(), "{flags}");
    }
}

#[test]
fn two_recordings_of_one_workload_have_no_marks_and_a_slower_function_has_one() {
    needs!(Perf);
    let scratch = scratch();
    scratch.compile("mix.c", "");
    scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u,page-faults:u -o a ./mix 1"));
    scratch
        .ok("ferf record -e cpu-clock:u,page-faults:u -o b ./mix 1; ferf record -e cpu-clock:u -o c ./mix 4");
    // One table in a hundred may have a mark by chance.
    assert!(marked(&scratch, "a b").len() <= 1);
    assert!(marked(&scratch, "a c").contains(&"first".to_owned()));
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        scratch
            .out(&format!("{tool} diff -q -p -d mix a b c | grep -v 'plt\\|_init\\|0x' | tr -s ' ' | sort"))
    });
    assert_eq!(ferf, perf);
}

#[test]
fn a_mark_is_about_what_its_column_shows_and_weighs_each_sample() {
    let scratch = with_three();
    assert_eq!(marked(&scratch, "a b"), ["added", "check", "dropped", "parse"]);
    fabricate(&scratch, "twice", "app", &[("parse", 1000), ("check", 600), ("emit", 300), ("dropped", 100)]);
    assert!(marked(&scratch, "a twice").is_empty() && marked(&scratch, "-c wdiff:2,1 a twice").is_empty());
    assert_eq!(marked(&scratch, "-c ratio a twice"), ["check", "dropped", "emit", "parse"]);
    // Two samples are a fifth of this recording.
    let functions = [("parse", 500), ("check", 300), ("emit", 150), ("dropped", 50), ("heavy", 2)];
    fabricate_with(&scratch, "heavy", "app", &functions, |name| if name == "heavy" { 125_000 } else { 1000 });
    assert_eq!(rows(&scratch, "--noise a heavy")[0], "+20.00% app [.] heavy");
    assert!(marked(&scratch, "a heavy").is_empty());
}

#[test]
fn a_change_that_stands_out_alone_does_not_among_many_rows() {
    let scratch = scratch();
    let names: Vec<String> = (0..300).map(|number| format!("f{number}")).collect();
    for (file, samples) in [("a", 20), ("b", 48)] {
        let functions: Vec<_> =
            names.iter().map(|name| (&**name, if name == "f0" { samples } else { 20 })).collect();
        fabricate(&scratch, file, "app", &functions);
    }
    assert_eq!(marked(&scratch, "-S f0 -s sym a b"), ["f0"]);
    assert!(marked(&scratch, "a b").is_empty());
}

#[test]
fn marks_are_on_a_terminal_and_move_no_line_or_column_of_a_pipe() {
    let scratch = with_three();
    let (piped, plain) = (scratch.out("ferf diff a b"), scratch.out("ferf diff --no-noise a b"));
    let count = " Larger than sampling noise (99% confidence): 4 of 5, which --noise marks";
    assert!(piped.contains(count) && piped.replace(count, "") == plain, "{piped}");
    assert_eq!(scratch.out("ferf diff -t , a b"), scratch.out("ferf diff --no-noise -t , a b"));
    let terminal = scratch.out("script -qec 'ferf --no-pager diff a b' /dev/null");
    assert_eq!(line_with(&terminal, "check"), "30.00% +28.33% 0.30ms +0.40ms +133.3% * app [.] check");
    assert_eq!(line_with(&terminal, "emit"), "15.00% +0.83% 0.15ms +0.04ms +26.7% app [.] emit");
}

#[test]
fn a_renamed_build_is_matched_and_another_program_is_not() {
    let scratch = scratch();
    fabricate(&scratch, "a", "app-1.0", &[("main", 10), ("parse", 60), ("check", 30)]);
    fabricate(&scratch, "b", "app-1.1", &[("added", 20), ("check", 30), ("parse", 40), ("main", 10)]);
    fabricate(&scratch, "c", "other", &[("main", 10), ("read", 50), ("write", 40)]);
    let expected =
        ["60.00% -20.00% app-1.0 [.] parse", "+20.00% app-1.1 [.] added", "30.00% +0.00% app-1.0 [.] check"];
    assert_eq!(rows(&scratch, "a b")[..3], expected);
    assert!(scratch.ok("ferf diff a b").err.contains("b: objects are matched by their contents"));
    assert_eq!(rows(&scratch, "-s comm,dso a b"), ["100.00% +0.00% app-1.0 app-1.0"]);
    for name in ["app-1.0", "app-1.1"] {
        assert_eq!(rows(&scratch, &format!("-d {name} a b"))[0], "60.00% -20.00% [.] parse");
    }
    assert_eq!(rows(&scratch, "-s dso a c"), ["+100.00% other", "100.00% app-1.0"]);
}

#[test]
fn the_instances_of_a_generic_function_are_summed() {
    let scratch = scratch();
    let rust = |digit: &str| format!("_ZN3app4sort17h{}E", digit.repeat(16));
    fabricate(
        &scratch,
        "a",
        "app",
        &[(&rust("1"), 30), (&rust("2"), 20), ("_Z1fIiEvv", 25), ("_Z1fIlEvv", 15), ("_Z1gIiEvv", 10)],
    );
    fabricate(
        &scratch,
        "b",
        "app",
        &[(&rust("3"), 10), (&rust("4"), 10), ("_Z1fIiEvv", 5), ("_Z1fIcEvv", 55), ("_Z1gIiEvv", 20)],
    );
    let summed = ["50.00% -30.00% [.] app::sort", "40.00% +20.00% [.] f<...>", "10.00% +10.00% [.] g<int>"];
    assert_eq!(rows(&scratch, "-s sym a b"), summed);
    let apart =
        ["+55.00% [.] f<char>", summed[0], "25.00% -20.00% [.] f<int>", summed[2], "15.00% [.] f<long>"];
    assert_eq!(rows(&scratch, "-s sym --instances a b"), apart);
}

#[test]
fn names_stay_text() {
    let scratch = scratch();
    let (markup, escape) = ("</script><img src=x>", "a,\x1b[2Jb");
    fabricate(&scratch, "a", "x\x1b[1m", &[(markup, 3), (escape, 1)]);
    fabricate(&scratch, "b", "y\x1b[1m", &[(markup, 1), (escape, 1)]);
    let ran = scratch.ok("cp b $'\\e[0m\\n'; ferf diff -v -s comm,dso,sym a $'\\e[0m\\n'");
    assert!(
        !ran.out.contains('\x1b')
            && !ran.err.contains('\x1b')
            && ran.err.contains("y\\x1b[1m with x\\x1b[1m")
    );
    assert_eq!(line_with(&ran.out, markup), format!("75.00% -25.00% x\\x1b[1m x\\x1b[1m [.] {markup}"));
    assert_eq!(line_with(&ran.out, "[1] "), "# [1] \\x1b[0m\\x0a");
    assert_eq!(rows(&scratch, "-t , -s sym a b")[1], "25.00 ,+25.00% ,[.] a.\\x1b[2Jb");
}

#[test]
fn what_a_recording_lacks_is_said_with_its_name_and_is_not_marked() {
    let scratch = with_three();
    scratch.ok("mkdir -p root/$PWD; cp -r a.d root/$PWD; mv b.d root/$PWD");
    let ran = scratch.ok("ferf diff --noise a b");
    assert!(line_with(&ran.err, "the file is missing").starts_with("warning: b: "), "{}", ran.err);
    assert_eq!(line_with(&ran.out, "unknown"), "+100.00% 0.00ms +1.20ms new app [.] [unknown]");
    assert!(!ran.out.contains('*'));
    assert_eq!(marked(&scratch, "--symfs root a b").len(), 4);

    let mut lossy = Fabricator::new(&scratch.path("lossy"), Endian::Native, true, None);
    lossy.sample(1, 7, 1, 1000, &[0x1000]);
    lossy.lost(2, 7, 3);
    lossy.finish();
    let ran = scratch.ok("ferf diff a - < lossy");
    assert!(ran.err.contains("warning: -: 3 samples were lost (75.00%)"), "{}", ran.err);
    assert_eq!(scratch.ok("ferf diff -q b lossy").err, "");
    assert!(scratch.ok("ferf diff -S nothing a c").err.contains("c: no sample passes the filters"));
}

#[test]
fn only_shared_rows_keep_their_true_shares_with_b() {
    let expected =
        ["30.00% +28.33% app [.] check", "50.00% -31.67% app [.] parse", "15.00% +0.83% app [.] emit"];
    assert_eq!(rows(&with_three(), "-b -c delta a b"), [expected[0], expected[2], expected[1]]);
}

#[test]
fn settings_are_defaults_and_mistakes_are_named_with_perfs_exit_status() {
    let scratch = with_three();
    let typed = rows(&scratch, "-c ' Ratio ' -o 0 --percentage relative -S 'emit, check' a b");
    scratch.ok("ferf config diff.compute=ratio diff.order=0 hist.percentage=relative");
    assert_eq!(rows(&scratch, "-S emit,check a b"), typed);
    assert_eq!(typed, ["66.67% 2.333333 app [.] check", "33.33% 1.266667 app [.] emit"]);
    assert_eq!(rows(&scratch, "-c 'wdiff: 1, 2' -o 1 a b")[0], "30.00% 1100000 app [.] check");
    for (flags, status, words) in [
        ("", 255, "failed to open perf.data.old"),
        ("a program.s", 255, "not a perf.data recording"),
        ("- -", 255, "only one of the recordings"),
        ("-o 2 a b", 255, "from 0 to 1"),
        ("-t . a b", 255, "separator"),
        ("--kallsyms nowhere a b", 255, "--kallsyms nowhere"),
        ("-o -1 a b", 129, "whole number"),
        ("-c wdiff a b", 129, "wdiff:1,2"),
        ("-c wdiff:0,1 a b", 129, "not zero"),
        ("-c ratio:1 a b", 129, "expected delta"),
        ("-c cycles a b", 255, "record with -b"),
        ("a b c --stream", 129, "two recordings"),
        ("--cycles-hist a b", 129, "only for -c cycles"),
        ("-s nothing a b", 129, "not a key"),
        ("--time 1,2:3,4 a b c", 129, "one for each"),
    ] {
        scratch.fails(&format!("ferf diff {flags}"), status, words);
    }
}

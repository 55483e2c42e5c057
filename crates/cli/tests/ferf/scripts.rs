//! `script -s`, `-g`, `-l`, `script record` and `script report`.

use ferf_abi::Endian;
use ferf_testkit::stepped::Op;
use ferf_testkit::traced::Tracing;
use ferf_testkit::{Scratch, needs};

use crate::formats::fabricate;
use crate::traces::Trace;
use crate::{PERF_RECORD, itrace, scratch, with_calls};

/// perf's Python and its scripts are where its package was unpacked.
const PACKAGE: &str =
    "usr=$(dirname $(command -v perf))/../root/usr; export PERF_EXEC_PATH=$usr/lib/perf-core";

fn write(scratch: &Scratch, name: &str, text: &str) {
    std::fs::write(scratch.path(name), text).unwrap();
}

fn with_samples() -> Scratch {
    let scratch = scratch();
    fabricate(&scratch, "perf.data", Endian::Native, false, None);
    scratch
}

fn with_tracepoints() -> Scratch {
    let flags = r#""%s", __print_flags(REC->mode, "|", { 1, "READ" }, { ((int)(1UL << 1)), "WRITE" })"#;
    let layouts = [
        ("disk:open", "char name[16]; int mode; long from", flags),
        ("disk:close", "int result", r#""%s", __print_symbolic(REC->result, { -5, "EIO" })"#),
    ];
    let mut trace = Trace::new("7.3.0", 2, &layouts, &[]);
    trace.process(10, "reader");
    trace.hit(2_000_001, 1, 10, "open", "notes 3 -7");
    trace.hit(2_000_005, 0, 10, "close", "-5");
    trace.finish()
}

fn agrees_with_perf(scratch: &Scratch, words: &str) {
    let theirs = scratch.out(&format!("{PACKAGE}; PYTHONHOME=$usr perf script {words}"));
    assert!(!theirs.is_empty());
    assert_eq!(scratch.out(&format!("{PACKAGE}; ferf script {words}")), theirs, "{words}");
}

#[test]
fn a_script_gets_its_arguments_and_each_sample_in_time_order() {
    needs!(Perf);
    let scratch = with_samples();
    let script = r#"
import sys
def trace_begin(): print(__name__, sys.argv)
def process_event(p): print(p["ev_name"], p["comm"], p["sample"]["period"], [e.get("dso") for e in p["callchain"]])
def trace_end(): print("end")
"#;
    write(&scratch, "s.py", script);
    let expected = "__main__ ['s.py', '-x', 'a b']\nfirst parent 5 ['/absent/first', '/absent/first']\n\
        first parent 3 ['/absent/first']\nsecond child 7 ['/absent/second', None]\nend\n";
    assert_eq!(scratch.out("ferf script -s s.py -- -x 'a b'"), expected);
    fabricate(&scratch, "piped", Endian::Swapped, true, None);
    assert_eq!(scratch.out("cat piped | ferf script -i - -s Python:s.py -- -x 'a b'"), expected);
    assert!(scratch.out("ferf script -s s.py -i perf.data word").starts_with("__main__ ['s.py', 'word']"));
    assert_eq!(scratch.out("ferf script --comms child -s s.py").lines().count(), 3);
}

#[test]
fn a_tracepoint_goes_to_its_handler_or_else_to_trace_unhandled() {
    needs!(Perf);
    let scratch = with_tracepoints();
    let script = r#"
from Core import *
def disk__open(event, context, cpu, secs, nsecs, pid, comm, chain, name, mode, start, sample):
    print(event, cpu, secs, nsecs, pid, comm, name, flag_str(event, "mode", mode), start, sample["sample"]["time"])
def trace_unhandled(event, context, fields):
    print(event, fields["common_cpu"], symbol_str(event, "result", fields["result"]))
"#;
    write(&scratch, "s.py", script);
    let expected = "disk__open 1 2 1000 10 reader notes READ | WRITE -7 2000001000\ndisk__close 0 EIO\n";
    assert_eq!(scratch.out("ferf script -s s.py"), expected);
    let generated = scratch.out("ferf script -g python && ferf script -s perf-script.py");
    assert!(
        generated.contains("name=notes, mode=READ | WRITE, from=-7\n") && generated.contains("result=EIO\n")
    );
}

#[test]
fn what_ends_a_script_early_is_named_and_fails() {
    needs!(Perf);
    let scratch = with_samples();
    write(&scratch, "raises.py", "def process_event(p):\n    1 / 0\ndef trace_end(): print('end')\n");
    let ran = scratch.run("ferf script -s raises.py");
    assert_eq!((ran.status.code(), ran.out.as_str()), (Some(1), ""));
    assert!(ran.err.contains("\"raises.py\", line 2") && !ran.err.contains("ferf_driver"), "{}", ran.err);
    write(&scratch, "exits.py", "def process_event(p): raise SystemExit(7)\n");
    assert_eq!(scratch.run("ferf script -s exits.py").status.code(), Some(7));
    scratch.fails(
        "VIRTUAL_ENV= PATH=/absent $(command -v ferf) script -s exits.py",
        255,
        "cannot start python3",
    );
}

#[test]
fn mistakes_in_naming_a_script_are_refused() {
    let scratch = with_samples();
    scratch.fails("ferf script -s absent.py", 255, "cannot read the script absent.py");
    scratch.fails("ferf script -s old.pl", 255, "no Perl scripts");
    scratch.fails("ferf script -g perl", 255, "no Perl scripts");
    scratch.fails("ferf script -g ruby", 129, "names no scripting language");
    scratch.fails("ferf script perf.data", 129, "name a recording with -i");
    scratch.fails("ferf script report", 129, "needs the name of a script");
    scratch.fails(
        "PERF_EXEC_PATH=. ferf script report stackcollapse --tidy-java",
        129,
        "has no '--tidy-java'",
    );
}

#[test]
fn the_built_in_scripts_need_nothing_installed() {
    let scratch = with_samples();
    let run = |words: &str| {
        scratch.out(&format!("PERF_EXEC_PATH=. PATH=/absent $(command -v ferf) script {words}"))
    };
    assert_eq!(run("-l").matches("(built in)").count(), 3);
    assert_eq!(run("report stackcollapse -e first"), scratch.out("ferf flame --folded -o - -e first"));
    for _ in 0..2 {
        run("report flamegraph");
        run("report gecko --save-only=own.json");
    }
    scratch.ok("test -s flamegraph.html && test -s own.json && ! test -e gecko_profile.json");
}

#[test]
fn an_installed_script_records_and_reports_through_ferf() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok("mkdir -p scripts/python/bin");
    write(&scratch, "scripts/python/bin/mine-record", "perf record -e page-faults:u -c 1 \"$@\"\n");
    let report = "# description: my own\n# args: <word>\nw=$1; shift; perf script \"$@\" -s mine.py $w\n";
    write(&scratch, "scripts/python/bin/mine-report", report);
    let script = "import sys\nseen = set()\ndef process_event(p): seen.add(p['ev_name'])\n\
        def trace_end(): print(sys.argv[1], *seen)\n";
    write(&scratch, "scripts/python/mine.py", script);
    let ferf = "PERF_EXEC_PATH=$PWD ferf script";
    assert!(scratch.out(&format!("{ferf} -l")).contains("  mine <word>                          my own\n"));
    assert_eq!(
        scratch.out(&format!("{ferf} record mine -o perf.data true && {ferf} report mine a")),
        "a page-faults:u\n"
    );
    assert_eq!(scratch.out(&format!("{ferf} mine b true")), "b page-faults:u\n");
    scratch.fails(&format!("{ferf} mine"), 129, "needs <word>");
}

#[test]
fn counts_go_to_the_stat_handlers() {
    needs!(Perf);
    let scratch = scratch();
    write(
        &scratch,
        "s.py",
        "def stat__faults_u(*all): print(all[3])\ndef stat__interval(time): print('round')\n",
    );
    scratch.ok("ferf stat record -o perf.data -e faults:u true");
    let count = scratch.out("ferf script | awk 'NR == 2 { print $3 }'");
    assert_eq!(scratch.out("ferf script -s s.py"), count + "round\n");
}

#[test]
fn samples_switches_and_exported_rows_are_as_in_perf() {
    needs!(Perf);
    let scratch = with_calls();
    scratch.ok(&format!("{PERF_RECORD} -g --switch-events -e cpu-clock:u -o perf.data ./calls tree 40"));
    let samples = r#"
def process_event(p):
    if p.get("dso", "").endswith("/calls"):
        print({key: value for key, value in p.items() if key not in ("attr", "callchain")}, p["callchain"][0]["ip"])
def context_switch(*all): print(all[:9])
"#;
    write(&scratch, "samples.py", samples);
    agrees_with_perf(&scratch, "-s samples.py");
    let rows = r#"
perf_db_export_mode = True
def sample_table(*all): print(all[:6], all[8:])
branch_type_table = evsel_table = thread_table = comm_table = comm_thread_table = context_switch_table = print
"#;
    write(&scratch, "rows.py", rows);
    agrees_with_perf(&scratch, "-s rows.py");
}

#[test]
fn perfs_own_scripts_print_what_they_do_under_perf() {
    needs!(Perf);
    let scratch = with_samples();
    agrees_with_perf(&scratch, "-s $PERF_EXEC_PATH/scripts/python/stackcollapse.py -- --include-tid");
}

#[test]
fn a_filter_learns_and_keeps_what_it_does_under_perf() {
    needs!(Perf);
    let scratch = with_calls();
    write(&scratch, "keep.c", include_str!("../../../dev/testkit/programs/dlfilter.c"));
    scratch.ok(&format!("{PACKAGE}; cc -shared -fPIC -I$usr/include keep.c -o keep.so"));
    scratch.ok(&format!("{PERF_RECORD} -g -e cpu-clock:u -o perf.data ./calls tree 40"));
    agrees_with_perf(&scratch, "--dlfilter keep.so --dlarg all --dsos calls -F tid,time");

    let all = scratch.out("ferf script -F time").lines().count();
    let filter = "ferf script --dlfilter keep.so";
    assert_eq!(scratch.out(&format!("{filter} --dlarg absent")), format!("seen {all}\n"));
    write(&scratch, "s.py", "def process_event(p): print('kept')\n");
    assert_eq!(scratch.out(&format!("{filter} --dlarg absent -s s.py")), format!("seen {all}\n"));
    assert!(scratch.out(&format!("{filter} --dlarg all --dsos calls -s s.py")).contains("kept\n"));
    assert!(
        scratch
            .out("ferf script --list-dlfilters")
            .contains("  keep.so                              Keep one")
    );

    scratch.fails(filter, 255, "`start` of the filter keep.so has returned the error -22");
    scratch.fails(&format!("{filter} --dlarg fail"), 255, "has returned the error -5");
    scratch.fails("ferf script --dlfilter ./s.py", 255, "cannot load the filter ./s.py");
    scratch.fails("ferf script --dlarg all", 129, "name one with --dlfilter");
}

/// It prints each call's function with its callers, and the columns that are not ids of paths.
const CALLS: &str = r#"
perf_db_export_mode = perf_db_export_calls = True
names, paths = {0: "?"}, {0: ""}
def symbol_table(id, *all): names[id] = "stub" if "@plt" in all[-1] else all[-1]
def call_path_table(id, parent, symbol, ip): paths[id] = parent and f"{paths[parent] or ''} {names[symbol]}"
def call_return_table(*all): print(*all[:3], *all[4:9], *all[10:12], paths[all[3]])
"#;

#[test]
fn calls_of_a_trace_are_paired_with_their_returns_and_never_across_a_loss() {
    needs!(Perf);
    let (scratch, run) = itrace::with_run();
    write(&scratch, "calls.py", CALLS);
    itrace::write_pt(&scratch, &run, &Tracing::default());
    // The C library's functions have several names.
    let own = "| sed -E 's/ [a-zA-Z_.0-9]*[_.][a-zA-Z_.0-9]*/ libc/g; s/ (qsort|snprintf|getppid)/ libc/g'";
    agrees_with_perf(&scratch, &format!("--itrace=be -s calls.py {own}"));
    // `fibonacci(8)` makes 66 calls, of which the two deepest are seven below it.
    let calls = scratch.out("ferf script -s calls.py");
    let deepest = format!("  main{}", " fibonacci".repeat(8));
    assert_eq!(calls.lines().filter(|line| line.ends_with(&deepest)).count(), 2, "{calls}");

    let after_return = (2000..).find(|&step| run.steps[step - 1].1 == Op::Return).unwrap();
    let lost = after_return..after_return + 500;
    itrace::write_pt(&scratch, &run, &Tracing { lost, ..Tracing::default() });
    let rows = scratch.out("ferf script -s calls.py");
    let flags_of_main =
        rows.lines().filter(|line| line.ends_with("  main")).map(|line| line.split(' ').nth(8));
    assert_eq!(Vec::from_iter(flags_of_main), [Some("3"); 2], "{rows}");
}

#[test]
fn a_script_chooses_how_a_trace_is_decoded_unless_the_user_has() {
    let (scratch, run) = itrace::with_run();
    itrace::write_pt(&scratch, &run, &Tracing::default());
    let script = "import sys\nfrom perf_trace_context import *\nseen = []\nprocess_event = seen.append\n\
        def trace_begin(): print(perf_set_itrace_options(perf_script_context, sys.argv[1]))\n\
        def trace_end(): print(len(seen))\n";
    write(&scratch, "s.py", script);
    assert_eq!(scratch.out("ferf script -s s.py i1i"), format!("0\n{}\n", run.steps.len()));
    assert_eq!(scratch.out("ferf script --itrace=i1i -s s.py b"), format!("1\n{}\n", run.steps.len()));
    scratch.fails("ferf script -s s.py '?'", 255, "perf_set_itrace_options");
}

#[test]
fn perfs_script_for_intel_pt_prints_the_programs_branches_as_under_perf() {
    needs!(Perf);
    let (scratch, run) = itrace::with_run();
    itrace::write_pt(&scratch, &run, &Tracing::default());
    let own = "| grep 'flow) =>.*flow)' | sed 's/ *IPC.*//; s/ *$//'";
    agrees_with_perf(&scratch, &format!("-s $PERF_EXEC_PATH/scripts/python/intel-pt-events.py {own}"));
}

#[test]
fn a_script_gets_the_source_of_a_sample_from_any_directory() {
    needs!(Perf);
    let scratch = scratch();
    scratch.compile("calls.c", "-g");
    scratch.ok(&format!("{PERF_RECORD} -e cpu-clock:u -o perf.data ./calls tree 40"));
    let script = "from perf_trace_context import *\ndef process_event(p):\n \
        if p.get('dso', '').endswith('calls') and perf_sample_srcline(perf_script_context)[0]: print(*perf_sample_srccode(perf_script_context), sep='|')\n";
    write(&scratch, "s.py", script);
    let (text, path) = (scratch.out("ferf script -s s.py"), needs::program("calls.c"));
    let source = std::fs::read_to_string(&path).unwrap();
    assert!(!text.is_empty());
    for line in text.lines() {
        let [file, number, code] = Vec::from_iter(line.splitn(3, '|'))[..] else { panic!("{line}") };
        assert_eq!((file, source.lines().nth(number.parse::<usize>().unwrap() - 1)), (&path[..], Some(code)));
    }
}

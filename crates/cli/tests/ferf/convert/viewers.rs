//! `--to-pprof`, `--to-firefox` and `--to-perfetto`, each loaded by the viewer's own code.

use ferf_testkit::converted::{perfetto, using};
use ferf_testkit::output::{line_with, words};
use ferf_testkit::{Scratch, needs};

use super::{ALL, CONVERT, Totals, json, list, number, text, with_recordings};
use crate::fleets::with_hosts;
use crate::sched::{with_known_delays, with_lost_switches};
use crate::trace::three_calls;
use crate::traces::Trace;
use crate::{json_rows, scratch, with_stacks};

fn pprof(scratch: &Scratch, flags: &str) -> String {
    scratch.out(&format!("{} pprof -symbolize=none {flags} out", using(&needs::consumers())))
}

#[test]
#[ignore = "it needs Go"]
fn pprof_has_reports_samples_and_periods() {
    needs!(Events, Consumers);
    let (scratch, mut totals) = (with_recordings(), Totals::default());
    scratch.ok(&format!("{CONVERT} --to-pprof out --no-inline -i {ALL}"));
    let reported = Totals::of_report(&scratch, ALL);
    for event in reported.by_event().keys() {
        for (index, is_period) in [(format!("{event}_samples"), false), (event.clone(), true)] {
            let top = pprof(&scratch, &format!("-top -nodefraction=0 -unit=ns -sample_index={index}"));
            for row in words(top.split_once("cum%\n").unwrap().1) {
                let cells: Vec<&str> = row.splitn(6, ' ').collect();
                match cells[0].trim_end_matches("ns").parse().unwrap() {
                    0 => {}
                    flat if is_period => totals.add(event, cells[5], 0, flat),
                    flat => totals.add(event, cells[5], flat, 0),
                }
            }
        }
    }
    assert_eq!(totals, reported);
    assert!(words(&pprof(&scratch, "-traces")).join(" ").contains(" leaf heavy tree repeat main "));
    assert!(line_with(&pprof(&scratch, "-tags -sample_index=first_samples"), "far/007 é").starts_with("10"));
}

#[test]
#[ignore = "it needs Go"]
fn pprof_has_source_lines_and_inlined_functions() {
    needs!(Events, Consumers);
    let scratch = with_stacks("-g");
    scratch.ok(&format!(
        "ferf record -q --call-graph unwind -e cpu-clock:u -o perf.data ./stacks tree 100 && {CONVERT} --to-pprof out --srcline"
    ));
    let top = pprof(&scratch, "-top -lines");
    assert!(line_with(&top, "(inline)").contains("stacks.c:"), "{top}");
    assert!(pprof(&scratch, "-list spin").contains("stir(round);"));
}

/// Returns the profiler's answers to `questions`, of which each prints JSON.
fn firefox(scratch: &Scratch, questions: &str) -> Vec<serde_json::Value> {
    let answers = scratch.out(&format!(
        "{} profiler-cli load out >&2 || exit; trap 'profiler-cli stop >&2' EXIT; {questions}",
        using(&needs::consumers())
    ));
    serde_json::Deserializer::from_str(&answers).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "it needs the Firefox Profiler"]
fn the_firefox_profiler_has_reports_samples() {
    needs!(Events, Consumers);
    let (scratch, mut totals) = (with_recordings(), Totals::default());
    scratch.ok(&format!("{CONVERT} --to-firefox out --no-inline -i {ALL}"));
    let answers = firefox(
        &scratch,
        "profiler-cli thread list --json; for t in t-{0..4}; do profiler-cli thread functions --thread $t --limit 0 --json; done",
    );
    assert_eq!(list(&answers[0]["threads"]).len(), 5);
    for thread in list(&answers[0]["threads"]) {
        let event = text(&thread["name"]).rsplit_once(" (").unwrap().1.trim_end_matches(')');
        let functions = list(&answers[1 + number(&thread["threadIndex"]) as usize]["functions"]);
        for function in functions.iter().filter(|function| function["selfSamples"] != 0) {
            totals.add(event, text(&function["name"]), number(&function["selfSamples"]), 0);
        }
    }
    let mut reported = Totals::of_report(&scratch, ALL);
    reported.0.values_mut().for_each(|[_, period]| *period = 0);
    assert_eq!(totals, reported);
}

#[test]
#[ignore = "it needs the Firefox Profiler"]
fn the_firefox_profiler_weighs_waits_by_their_time() {
    needs!(Root, Events, Consumers);
    let scratch = scratch();
    scratch.compile("waits.c", "");
    scratch.ok(&format!(
        "ferf record --off-cpu -e dummy --call-graph unwind -o x ./waits && {CONVERT} --to-firefox out -i x"
    ));
    let answers = firefox(&scratch, "profiler-cli thread functions --thread t-0 --limit 0 --json");
    let nap = list(&answers[0]["functions"]).iter().find(|function| function["name"] == "nap").unwrap();
    let reported = &json_rows(&scratch, "-i x -s symbol -S nap -g none")[0]["counts"][0]["children_period"];
    assert_eq!((nap["totalSamples"].as_f64().unwrap() * 1e6).round() as u64, number(reported));
}

#[test]
fn a_firefox_profile_has_a_track_for_each_hosts_thread() {
    let profile = json(&with_hosts(true), &format!("{CONVERT} --to-firefox - -i east west"));
    let track = |index: usize| {
        let thread = &profile["threads"][index];
        format!("{} {}", text(&thread["processName"]), thread["samples"]["time"])
    };
    assert_eq!([0, 1].map(track), ["east: db [0.0,0.2]", "west: web [0.1,0.3]"]);
    assert_eq!(profile["meta"]["startTime"], 1_002_000.1);
    assert!(
        with_hosts(true)
            .ok(&format!("{CONVERT} --to-firefox out -i east --pid 1"))
            .err
            .contains("no samples")
    );
}

#[test]
#[ignore = "it needs Perfetto"]
fn perfetto_has_reports_samples_on_each_hosts_threads() {
    needs!(Events, Consumers);
    let (scratch, mut totals) = (with_recordings(), Totals::default());
    let query = "SELECT COUNT(*), f.name FROM perf_sample JOIN stack_profile_callsite c ON c.id = callsite_id
        JOIN stack_profile_frame f ON f.id = frame_id GROUP BY 2";
    for row in perfetto(&scratch, &format!("--no-inline -i {ALL}"), &[query]) {
        let (samples, function) = row.split_once('|').unwrap();
        totals.add("", function, samples.parse().unwrap(), 0);
    }
    assert_eq!(totals.by_function(), Totals::of_report(&scratch, ALL).by_function());
    assert_eq!(
        perfetto(
            &with_hosts(true),
            "-i east west",
            &["SELECT ts, tid, name FROM perf_sample JOIN thread USING (utid) ORDER BY ts"]
        ),
        ["1002000100000|10|db", "1002000200000|10|web", "1002000300000|10|db", "1002000400000|10|web"]
    );
}

#[test]
#[ignore = "it needs Perfetto"]
fn perfetto_has_each_turn_on_a_cpu_and_each_wait_for_one() {
    needs!(Consumers);
    let queries = [
        "SELECT name, cpu, COUNT(*), SUM(dur) / 1000 FROM sched JOIN thread USING (utid) WHERE tid > 0 GROUP BY 1 ORDER BY 1",
        "SELECT name, SUM(dur) / 1000 FROM thread_state JOIN thread USING (utid) WHERE state IN ('R', 'R+') AND tid IN (11, 12) GROUP BY 1",
    ];
    assert_eq!(
        perfetto(&with_known_delays(), "", &queries),
        ["task11|0|100|5000", "task12|1|2|300", "task13|1|1|700", "task11|50500", "task12|1000"]
    );
    // Task 12 has its CPU before the loss and after it, and how long it ran is not known.
    assert_eq!(perfetto(&with_lost_switches(), "", &queries[..1]), ["task11|0|3|170"]);
}

#[test]
#[ignore = "it needs Perfetto"]
fn perfetto_has_syscalls_as_slices_and_other_tracepoints_as_instants() {
    needs!(Consumers);
    let query =
        "SELECT ts / 1000, dur / 1000, name, EXTRACT_ARG(arg_set_id, 'debug.result') FROM slice ORDER BY ts";
    assert_eq!(
        perfetto(&three_calls(), "", &[query]),
        ["10000|1000|lseek|5", "20000|2000|close|-1 EBADF", "30000|3000|lseek|0"]
    );
    let mut trace = Trace::new("6.0", 1, &[("demo:tick", "int result", r#""%d", REC->result"#)], &[]);
    trace.hit(10, 0, 7, "tick", "-3");
    assert_eq!(perfetto(&trace.finish(), "", &[query]), ["10|0|demo:tick|-3"]);
}

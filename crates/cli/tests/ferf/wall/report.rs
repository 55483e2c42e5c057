//! Reading waits, from a recording whose spans are known: see [`ferf_testkit::spans::stall`].

use ferf_abi::span::{Span, State, Waker};
use ferf_testkit::spans::{PID, stall, turn};
use ferf_testkit::{Fabricator, Scratch, needs};
use serde_json::json;

use super::{blocked_in, list, times, waits};
use crate::scratch;

const MS: u64 = 1_000_000;

fn with_stall() -> Scratch {
    let scratch = scratch();
    stall(&scratch.path("x"));
    scratch
}

/// Returns the table's rows in the order of their text, each with single spaces.
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    let text = scratch.out(&format!("ferf report -i x -q -g none --no-children {flags}"));
    let mut rows = Vec::from_iter(
        text.lines()
            .filter(|line| !line.is_empty())
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    rows.sort();
    rows
}

#[test]
fn a_plain_report_names_the_stall_its_waker_and_what_that_ran() {
    let text = with_stall().out("ferf report -i x --stdio");
    let expected = "
  101:victim was blocked in futex for 70.000 ms, at 1.060000,1.130000
      serve
      handle
    woken by 100:holder, which meanwhile was:
        100.0% running: compact <- maintain
";
    assert!(text.contains(expected) && text.contains("# Samples: "), "{text}");
    assert!(text.contains("       120.000       10.000       70.000      200.000  101:victim\n"), "{text}");
    assert!(
        text.find("101:victim was") < text.find("102:idle was blocked in read for at least 200.000 ms"),
        "{text}"
    );
}

#[test]
fn state_syscall_and_waker_are_sort_keys() {
    let scratch = with_stall();
    assert_eq!(
        rows(&scratch, "-F period,state -s state"),
        ["10000000 runnable", "200000000 running", "390000000 blocked"]
    );
    assert_eq!(
        rows(&scratch, "-F period,syscall,waker -s syscall,waker --comms victim"),
        ["10000000 futex -", "120000000 - -", "70000000 futex 100:holder"]
    );
}

#[test]
fn every_reader_cuts_waits_to_a_window_that_no_sample_is_in() {
    let scratch = with_stall();
    let window = "--time 1.101,1.104999999";
    let inside = waits(&scratch, window);
    assert_eq!(
        ["holder", "victim", "idle"].map(|name| times(&inside, name)),
        [[4 * MS, 0, 0, 0], [0, 0, 4 * MS, 0], [0, 0, 4 * MS, 0]]
    );
    assert_eq!(
        rows(&scratch, &format!("-F period,state -s state {window}")),
        ["4000000 running", "8000000 blocked"]
    );
    assert_eq!(
        scratch.out(&format!("ferf script -i x -G -F period {window} | tr -d ' '")),
        "4000000\n".repeat(3)
    );
    let folded = scratch.out(&format!("ferf flame -i x --folded -o - {window}"));
    assert!(folded.lines().count() == 3 && folded.contains("handle;serve"), "{folded}");
    // Several windows add up, and slices share the recording among them.
    assert_eq!(times(&waits(&scratch, "--time '1.01,1.019999999 1.15,1.169999999'"), "idle")[2], 30 * MS);
    let quarters = (1..=4).map(|slice| times(&waits(&scratch, &format!("--time 25%/{slice}")), "idle")[2]);
    assert_eq!(Vec::from_iter(quarters), [50 * MS; 4]);
}

#[test]
fn a_filter_of_threads_keeps_what_the_waker_ran() {
    let only = waits(&with_stall(), "--tid 101");
    assert_eq!(list(&only, "threads").count(), 1);
    assert_eq!(
        only["longest"][0]["meanwhile"],
        json!([{"state": "running", "syscall": null, "stack": ["compact", "maintain"], "total_ns": 70 * MS, "estimated": false}])
    );
}

#[test]
fn a_row_has_the_count_and_the_tail_of_its_waits_and_marks_an_estimate() {
    let scratch = scratch();
    let mut recording = Fabricator::wall(&scratch.path("x"), &["a\x1b[2Jb"]);
    for length in 1..=200 {
        recording.span(PID, turn(State::Blocked, 1000 * length, 1001 * length), "fsync", &["save"]);
    }
    let sum = Span {
        length: 5 * MS,
        count: 50,
        longest: 120_000,
        is_estimate: true,
        ..turn(State::Blocked, 0, 20)
    };
    recording.span(PID, sum, "read", &["receive"]);
    recording.finish();
    let all = waits(&scratch, "");
    let figures = |caller| {
        ["count", "total_ns", "p99_ns", "longest_ns", "estimated"]
            .map(|name| blocked_in(&all, caller)[name].clone())
    };
    assert_eq!(json!(figures("save")), json!([200, 20_100 * MS, 198 * MS, 200 * MS, false]));
    assert_eq!(json!(figures("receive")), json!([50, 5 * MS, 100_000, 120_000, true]));
    assert!(list(&all, "longest").all(|wait| wait["syscall"] == "fsync"), "a sum is no single wait");
    let text = scratch.out("ferf report -i x --waits");
    assert!(text.contains("~5.000        ~50") && !text.contains('\x1b'), "{text}");
    // Those 5 ms are a part of 20,105.
    let ran = scratch.ok("ferf report -i x -s syscall");
    assert!(ran.err.contains("0.02% of the time is estimated"), "{}", ran.err);
    let ran = scratch.ok("ferf report -i x -s syscall --time 1,300");
    assert!(!ran.err.contains("estimated"), "{}", ran.err);
}

#[test]
fn what_a_waker_did_is_marked_if_its_stack_was_borrowed() {
    let scratch = scratch();
    let mut recording = Fabricator::wall(&scratch.path("x"), &["holder", "victim"]);
    recording.span(PID, Span { is_estimate: true, ..turn(State::Blocked, 1000, 1020) }, "fsync", &["save"]);
    recording.span(PID, turn(State::Running, 1020, 1080), "", &["compact"]);
    let waker = Waker::Thread { pid: PID, tid: PID };
    recording.span(PID + 1, Span { waker, ..turn(State::Blocked, 1000, 1080) }, "futex", &["serve"]);
    recording.finish();
    let text = scratch.out("ferf report -i x --waits");
    assert!(text.contains("  75.0% running: compact\n        ~25.0% blocked in fsync: save\n"), "{text}");
}

#[test]
fn sums_without_times_count_in_the_totals_and_lie_in_no_window() {
    let scratch = scratch();
    crate::flame_waits::write_off_cpu(&scratch, Some(500 * MS));
    scratch.ok("mv off.data x");
    let figures = |flags| {
        ["total_ns", "count", "longest_ns"].map(|name| waits(&scratch, flags)["waits"][0][name].clone())
    };
    assert_eq!(json!(figures("")), json!([3500 * MS, null, 2000 * MS]));
    for (window, total) in
        [("2,", 2000 * MS), (",2", 1000 * MS + 1), ("'0,2 2.000000001,2.5'", 1500 * MS + 1)]
    {
        let ran =
            scratch.ok(&format!("ferf report -i x -F period -s comm -g none --no-children --time {window}"));
        assert!(ran.out.contains(&format!(" {total} ")), "{}", ran.out);
        assert!(ran.err.contains("--time leaves out the short waits"), "{}", ran.err);
    }
}

#[test]
fn report_chooses_events_by_name_and_refuses_waits_of_a_recording_without_any() {
    let scratch = scratch();
    let mut recording = Fabricator::new(&scratch.path("x"), Default::default(), false, None);
    (0..5).for_each(|time| recording.sample(1 + time, 7, u64::from(time > 1), 10, &[0x1000]));
    recording.finish();
    let periods = ["first", "' Second '", "first,second"]
        .map(|event| rows(&scratch, &format!("-F period -s comm -e {event}")));
    assert_eq!(periods, [vec!["20 :7"], vec!["30 :7"], vec!["20 :7", "30 :7"]]);
    scratch.fails("ferf report -i x -e third", 129, "give -e one of first, second");
    scratch.fails("ferf report -i x --waits", 255, "record with --wall");
    scratch.fails("ferf report -i x -s waker", 255, "--wakers");
}

#[test]
fn waits_of_off_cpu_are_ranked_and_cut_too() {
    needs!(Root, Events);
    let scratch = scratch();
    scratch.compile("waits.c", "");
    scratch.ok("ferf record -N --off-cpu -e dummy --call-graph unwind -o x ./waits");
    let all = waits(&scratch, "");
    let hang = list(&all, "longest").find(|wait| list(wait, "stack").any(|name| name == "hang")).unwrap();
    assert_eq!(hang["syscall"], "pause");
    let start = hang["start_ns"].as_u64().unwrap() + 10 * MS;
    let [from, to] =
        [start, start + 5 * MS - 1].map(|ns| format!("{}.{:09}", ns / 1_000_000_000, ns % 1_000_000_000));
    assert_eq!(blocked_in(&waits(&scratch, &format!("--time {from},{to}")), "hang")["total_ns"], 5 * MS);
}

#[test]
fn a_wait_is_charged_to_the_first_function_outside_of_a_runtimes_standard_library() {
    let scratch = scratch();
    let cases: [(&[&str], &str); 9] = [
        (&["Popen.wait in /usr/lib/python3.11/subprocess.py", "convert"], "convert"),
        (&["select in /opt/lib64/python3.13t/asyncio/base_events.py", "serve"], "serve"),
        (&["get_data in <frozen importlib._bootstrap_external>", "<module>"], "<module>"),
        (&["readFileSync in node:fs", "load in /srv/app.js"], "load"),
        (&["query in /srv/venv/lib/python3.12/site-packages/db.py", "main"], "query"),
        // The application's own functions can have the names of a library's, or of the syscall.
        (&["Queue.get in /srv/python3.11/jobs.py", "main"], "Queue.get"),
        (&["read", "__init__"], "read"),
        // A stack without a function of the application has its runtime's innermost.
        (&["java.lang.Object.wait", "java.lang.Thread.run", "call_stub"], "java.lang.Object.wait"),
        (
            &["_worker in /usr/lib/python3.11/concurrent/futures/thread.py", "run in <frozen runpy>"],
            "_worker",
        ),
    ];
    let mut recording = Fabricator::wall(&scratch.path("x"), &["service"]);
    for (start, (stack, _)) in (1000..).step_by(10).zip(cases) {
        recording.span(PID, turn(State::Blocked, start, start + 10), "read", stack);
    }
    recording.finish();
    let waits = waits(&scratch, "");
    for (_, caller) in cases {
        assert_eq!(blocked_in(&waits, caller)["total_ns"], 10 * MS);
    }
}

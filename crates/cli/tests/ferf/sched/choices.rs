//! `sched`'s histograms, priorities and migrations, and choosing times and tasks.

use ferf_testkit::output::{cells, line_with};
use ferf_testkit::{Scratch, needs};

use super::{LINUX_6_18, Machine, S, with_known_delays};
use crate::same_output;

/// Returns the lines of the histograms, which follow their titles' empty lines.
fn histograms(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.contains("Histogram") || line.contains("% | #")).collect()
}

/// Task 11 waits 0, 1, 3, 7, ... us, up to four seconds, and then 50, 150, ... 2250 us.
fn every_bucket() -> Scratch {
    let (mut machine, mut time) = (Machine::new(LINUX_6_18, 1, [11]), 1_000_000);
    for delay in (0..23).map(|power| (1 << power) - 1).chain((0..23).map(|step| 50 + 100 * step)) {
        machine.turn(time, 0, 11, delay, 10);
        time += delay + 20;
    }
    machine.trace.finish()
}

#[test]
fn a_histogram_counts_each_delay_once() {
    let scratch = with_known_delays();
    let text = scratch.out("ferf sched latency -H -C 0");
    assert!(text.contains("(total samples: 100)"), "{text}");
    assert_eq!(line_with(&text, "512 - 1024 us"), format!("512 - 1024 us | 49 | 49.0% | {}", "#".repeat(19)));
    assert_eq!(line_with(&text, "8 - 16 us"), "8 - 16 us | 1 | 1.0% | #");
    let text = scratch.out("ferf sched latency --hist-mode linear -C 0");
    assert_eq!(
        ["< 100 us", "100 - 200 us", "1.0 - 1.1 ms"].map(|range| cells(&text, range)[1].clone()),
        ["9", "10", "1"]
    );
    assert_eq!(scratch.out("ferf sched latency -Hv").matches("Task Latency Histogram").count(), 3);
    scratch.fails("ferf sched latency --hist-mode cubic", 129, "expected log or linear");
}

#[test]
fn a_delay_counts_in_the_stretch_of_time_that_it_ends_in() {
    let text = with_known_delays().out("ferf sched latency --time 1.001,1.002");
    assert_eq!(cells(&text, "task12:12")[2..5], ["1", "700.000 us", "700.000 us"]);
    assert_eq!(cells(&text, "TOTAL")[1..3], ["0 ns", "1"]);
}

/// Task 11 is woken, moved after 30 us, and runs after 100 with a priority that changes. Task 12 preempts it.
fn priorities() -> Scratch {
    let mut machine = Machine::new(LINUX_6_18, 2, [11, 12]);
    for start in [1_000_000, 1_010_000] {
        machine.wake(start, 0, 0, 11);
        machine.trace.hit(start + 30, 0, 0, "sched_migrate_task", "task11 11 120 0 1");
        machine.trace.hit(start + 100, 1, 0, "sched_switch", "swapper 0 120 0 task11 11 125");
        machine.wake(start + 290, 1, 11, 12);
        machine.trace.hit(start + 300, 1, 11, "sched_switch", &format!("task11 11 110 {S} task12 12 9"));
        machine.trace.hit(start + 700, 1, 12, "sched_switch", &format!("task12 12 9 {S} swapper 0 120"));
    }
    machine.trace.finish()
}

#[test]
fn timehist_shows_and_chooses_priorities_and_the_wait_before_a_migration() {
    let scratch = priorities();
    let text = scratch.out("ferf sched timehist -P --show-prio");
    assert_eq!(line_with(&text, "1.000300"), "1.000300 [0001] task11[11] 125->110 0.000 0.100 0.200 0.030");
    assert_eq!(line_with(&text, "1.000700"), "1.000700 [0001] task12[12] 9 0.000 0.010 0.400 0.000");
    let tasks = |list: &str| {
        let text = scratch.out(&format!("ferf sched timehist --prio {list}"));
        ["task11", "task12", "<idle>"].map(|name| text.matches(name).count())
    };
    assert_eq!(["0-99", "125,9", "110,120"].map(tasks), [[0, 2, 0], [2, 2, 0], [0, 0, 2]]);
    for list in ["140", "9-1", "high", ","] {
        scratch.fails(&format!("ferf sched timehist --prio {list}"), 129, "--prio");
    }
}

#[test]
fn map_shows_only_the_switches_of_the_named_tasks() {
    let scratch = with_known_delays();
    let text = scratch.out("ferf sched map --task-name task13");
    assert_eq!(text.lines().count(), 2, "{text}");
    assert_eq!(line_with(&text, "1.000600"), "*A0 1.000600 secs A0 => task13:13");
    assert_eq!(line_with(&text, "1.001300"), "*- 1.001300 secs");
    assert_eq!(scratch.out("ferf sched map --task-name k13 --fuzzy-name"), text);
    let ran = scratch.ok("ferf sched map --task-name k13");
    assert!(ran.out.is_empty() && ran.err.contains("no task of --task-name"), "{}", ran.err);
}

#[test]
fn perf_prints_the_same() {
    needs!(Perf);
    let (delays, buckets, priorities) = (with_known_delays(), every_bucket(), priorities());
    for (scratch, flags) in [
        (&buckets, "-H"),
        (&buckets, "--hist-mode linear"),
        (&delays, "-Hv"),
        (&delays, "-H --time 1.001,1.1"),
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} sched latency {flags}")));
        assert_eq!(histograms(&ferf), histograms(&perf), "{flags}");
        assert_eq!(ferf.split_once("CPU Wait").unwrap().1, perf.split_once("CPU Wait").unwrap().1);
        assert_eq!(cells(&ferf, "TOTAL"), cells(&perf, "TOTAL"), "{flags}");
    }
    for flags in ["-P", "--show-prio", "-PwMn --state --show-prio", "--prio 0-99,125 -SM", "--prio 9 -w"] {
        same_output(&priorities, &format!("sched timehist {flags}"));
    }
    for flags in ["task12", "task12,task13", "k1 --fuzzy-name"] {
        same_output(&delays, &format!("sched map --compact --task-name {flags}"));
    }
}

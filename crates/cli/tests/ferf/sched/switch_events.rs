//! `sched timehist` on recordings that have only the records of `--switch-events`.

use ferf_abi::record::misc::{SWITCH_OUT, SWITCH_OUT_PREEMPT};
use ferf_testkit::output::line_with;

use crate::traces::{Trace, survive_damage};

const PREEMPTED: u16 = SWITCH_OUT | SWITCH_OUT_PREEMPT;

fn trace() -> Trace {
    let mut trace = Trace::new("6.0", 2, &[("other:event", "int value", r#""""#)], &[]);
    trace.process(11, "first");
    trace.process(12, "second");
    trace
}

#[test]
fn the_switches_of_whole_cpus_give_turns_and_idle_time() {
    let mut trace = trace();
    // The last task has exited, and has no id any more.
    for (time, from, how, to) in [
        (100, 0, PREEMPTED, 11),
        (300, 11, PREEMPTED, 12),
        (700, 12, SWITCH_OUT, 11),
        (800, -1, SWITCH_OUT, 0),
    ] {
        trace.switch_record(1_000_000 + time, 1, from, how, Some(to));
        trace.switch_record(1_000_001 + time, 1, to, 0, Some(from));
    }
    trace.switch_record(1_002_800, 1, 0, PREEMPTED, Some(12));
    let scratch = trace.finish();
    let ran = scratch.ok("ferf sched timehist -Sn --state");
    assert_eq!(
        line_with(&ran.out, "1.000300"),
        "1.000300 [0001] first[11] 0.000 0.000 0.200 R next: second[12]"
    );
    assert_eq!(
        line_with(&ran.out, "1.000800"),
        "1.000800 [0001] first[11] 0.400 0.400 0.100 ? next: swapper[0]"
    );
    assert!(line_with(&ran.out, "idle for").contains("2.000 msec"), "{}", ran.out);
    assert!(ran.err.contains("no wakeups") && ran.err.contains("kinds of sleep"), "{}", ran.err);
    scratch.fails("ferf sched timehist --show-prio", 255, "no priorities");
    survive_damage(&scratch, &["sched timehist -SnV"]);
}

#[test]
fn the_switches_of_a_task_are_paired_on_any_cpu_but_not_across_a_loss() {
    let mut trace = trace();
    for (time, cpu, how) in [(100, 0, 0), (300, 0, PREEMPTED), (700, 1, 0), (750, 1, SWITCH_OUT), (900, 1, 0)]
    {
        trace.switch_record(1_000_000 + time, cpu, 11, how, None);
    }
    // A loss is known to have begun after its ring's last sample.
    trace.hit(1_000_950, 1, 11, "event", "0");
    trace.lost(1_005_000, 1, 2);
    trace.switch_record(1_005_000, 1, 11, SWITCH_OUT, None);
    let ran = trace.finish().ok("ferf sched timehist -I; ferf sched timehist");
    assert_eq!(line_with(&ran.out, "1.000300"), "1.000300 [0000] first[11] 0.000 0.000 0.200");
    assert_eq!(line_with(&ran.out, "1.005000"), "1.005000 [0001] first[11] 0.000 0.000 0.000");
    assert!(
        line_with(&ran.out, "1.000750").starts_with("1.000750 [0001] first[11] 0.400 0.400"),
        "{}",
        ran.out
    );
    assert!(ran.err.contains("only some tasks") && ran.err.contains("2 samples were lost"), "{}", ran.err);
}

#[test]
fn a_real_recording_has_a_line_for_each_time_that_a_task_left_or_ended() {
    let scratch = crate::scratch();
    scratch.compile("demands.c", "");
    scratch.ok("ferf record -o perf.data -e dummy:u --switch-events ./demands naps 3");
    let switches = scratch.out("ferf script --show-switch-events");
    let left = switches.lines().filter(|line| line.contains("napper") && line.contains("SWITCH OUT")).count();
    let text = scratch.out("ferf sched timehist --state");
    let lines: Vec<&str> = text.lines().filter(|line| line.contains("napper[")).collect();
    assert_eq!(lines.len(), left + 1, "{text}");
    assert!(lines.iter().any(|line| line.trim_end().ends_with('X') && line.contains(" [-001] ")), "{text}");
    scratch.fails("ferf sched timehist -V", 255, "--sample-cpu");
}

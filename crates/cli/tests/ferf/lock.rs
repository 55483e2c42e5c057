//! `lock` on made-up recordings: every kind of lock, and lost events.

mod contention;
mod user;

use ferf_testkit::output::line_with;
use ferf_testkit::{Scratch, needs};

use crate::traces::{KERNEL, Trace, survive_damage};

const FUNCTIONS: [&str; 11] = [
    "_text",
    "__sched_text_start",
    "slow_path",
    "__sched_text_end",
    "__lock_text_start",
    "__lock_text_end",
    "first",
    "second",
    "_etext",
    "table_lock",
    "_end",
];

const TABLE_LOCK: u64 = KERNEL + 0x900;

fn trace() -> Trace {
    let layouts = [
        ("lock:contention_begin", "void * lock_addr; unsigned int flags", r#""%p", REC->lock_addr"#),
        ("lock:contention_end", "void * lock_addr; int ret", r#""%p", REC->lock_addr"#),
    ];
    let mut trace = Trace::new("6.1", 2, &layouts, &[KERNEL]);
    trace.process(11, "waiter");
    trace
}

/// Makes the next samples come from this far into `first`, through four frames of locking.
fn call_from(trace: &mut Trace, offset: u64) {
    trace.stack = [0x210, 0x220, 0x230, 0x240, 0x600 + offset, 0x710].map(|offset| KERNEL + offset).into();
}

fn wait(trace: &mut Trace, (start, length): (u64, u64), lock: u64, flags: u64) {
    trace.hit(start, 0, 11, "contention_begin", &format!("{lock} {flags}"));
    trace.hit(start + length, 1, 11, "contention_end", &format!("{lock} 0"));
}

fn finish(trace: Trace) -> Scratch {
    let scratch = trace.finish();
    let lines: Vec<String> = (0..)
        .zip(FUNCTIONS)
        .map(|(index, name)| format!("{:x} T {name}\n", KERNEL + 0x100 * index))
        .collect();
    std::fs::write(scratch.path("kallsyms"), lines.concat().replace("T table_lock", "D table_lock")).unwrap();
    scratch
}

/// Makes a recording with a lock of each kind. The nth is waited for n times, the last time for 5^n us.
pub fn every_kind() -> Scratch {
    let (mut trace, mut time) = (trace(), 1_000_000);
    for (number, flags) in (1..).zip([0, 1, 3, 5, 2, 4, 8, 10, 12, 18, 20, 32, 33]) {
        call_from(&mut trace, number);
        for length in (1..number).chain([5u64.pow(number as u32)]) {
            // The first two are in a static variable.
            wait(
                &mut trace,
                (time, length),
                if number < 3 { TABLE_LOCK + 8 * number } else { 0x1000 * number },
                flags,
            );
            time += length + 1;
        }
    }
    finish(trace)
}

#[test]
fn perf_prints_the_same_tables() {
    needs!(Perf);
    let scratch = every_kind();
    for line in [
        "report",
        "report -c -k wait_max -F contended",
        "contention",
        "contention -E 3 -k wait_max -F avg_wait",
        "contention --stack-skip 5 -F wait_max",
        "-q contention -k contended",
        "info -m",
        "contention -l",
        "contention -x ,",
        "contention -l -x ';' -F wait_min",
        "-q contention -t -x ,",
        "contention -Y rwsem,spinlock -Y rwlock:W",
        "contention -Y 'mutex pcpu-sem'",
        "contention -Y mutex-spin,semaphore,rt-mutex",
        "contention -L 0x3000,5000",
        "contention -S econ",
        "contention -S nowhere",
    ] {
        let [ferf, perf] =
            ["ferf", "perf"].map(|tool| scratch.ok(&format!("{tool} lock --kallsyms kallsyms {line}")));
        assert_eq!((ferf.out, ferf.err), (perf.out, perf.err), "{line}");
    }
}

#[test]
fn a_wait_is_from_its_own_beginning_to_its_own_end() {
    let mut trace = trace();
    call_from(&mut trace, 4);
    // A mutex spins and then sleeps, and meanwhile its inner lock is contended.
    trace.hit(1_000_000, 0, 11, "contention_begin", "0x1000 33");
    call_from(&mut trace, 8);
    wait(&mut trace, (1_000_010, 5), TABLE_LOCK, 1);
    wait(&mut trace, (1_000_100, 200), 0x1000, 32);
    // An end and the next beginning are lost.
    call_from(&mut trace, 4);
    trace.hit(2_000_000, 0, 11, "contention_begin", "0x1000 32");
    trace.hit(3_000_000, 0, 11, "contention_end", "0x1000 0");
    trace.lost(4_000_000, 1, 2);
    // A signal ends this wait.
    trace.hit(5_000_000, 0, 11, "contention_begin", "0x1000 32");
    trace.hit(5_000_100, 0, 11, "contention_end", "0x1000 -4");
    let scratch = finish(trace);
    let ran = scratch.ok("ferf lock report --kallsyms kallsyms --output -");
    assert_eq!(line_with(&ran.out, "400.00"), "1 3 200.00 us 400.00 us 300.00 us 100.00 us");
    assert_eq!(line_with(&ran.out, "table_lock"), "table_lock 1 1 5.00 us 5.00 us 5.00 us 5.00 us");
    assert!(
        ran.err.contains("2 samples were lost") && ran.err.contains("1 waits have no length"),
        "{}",
        ran.err
    );
    scratch.ok("ferf lock contention -t --output table; grep ' 11   waiter' table");
}

#[test]
fn mistakes_and_damage_are_named() {
    let scratch = every_kind();
    scratch.fails("ferf lock contention -J 1ms@table_lock", 129, "does not have yet");
    scratch.fails("ferf lock report -k longest", 129, "'longest' is not one of acquired");
    scratch.fails("ferf lock info", 129, "give -t");
    let unnamed = scratch.ok("ferf lock contention --stack-skip 4").err;
    assert!(unnamed.contains("0xffffffff81000601") && unnamed.contains("no symbols"), "{unnamed}");
    survive_damage(&scratch, &["lock contention -v --kallsyms kallsyms"]);
}

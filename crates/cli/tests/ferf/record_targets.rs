//! `record`: which tasks are watched. These tests watch only processes of their own.

use std::collections::HashMap;
use std::process::Child;

use ferf_testkit::{Scratch, needs};

use crate::{json_rows, same_output, samples_of, until, with_calls};

/// Attaches, lets the program go, and waits until the recorder ends by itself.
pub(crate) fn record(scratch: &Scratch, mut program: Child, flags: &str) {
    let mut recorder = scratch.command(&format!("exec ferf record -q -o perf.data {flags}")).spawn().unwrap();
    scratch.ok(&until("test -s perf.data"));
    assert!(program.wait().unwrap().success() && recorder.wait().unwrap().success());
}

#[test]
fn children_are_followed_unless_that_is_turned_off() {
    needs!(Events);
    let scratch = with_calls();
    for (flags, followed) in [("", true), ("-i", false)] {
        scratch.ok(&format!("ferf record {flags} -o perf.data sh -c './calls tree 50; true'"));
        assert_eq!(samples_of(&json_rows(&scratch, ""), "symbol", "leaf") > 0, followed);
    }
}

#[test]
fn a_running_process_is_covered_with_its_old_and_new_threads() {
    needs!(Perf);
    let scratch = with_calls();
    let program = scratch.start("./calls threads 100");
    let pid = program.id();
    record(&scratch, program, &format!("-p {pid}"));
    let rows = json_rows(&scratch, "--symbols leaf");
    assert!(samples_of(&rows, "comm", "early") > 100 && samples_of(&rows, "comm", "late") > 100);
    let forks = scratch.out("ferf script --show-task-events | grep -o 'FORK.*'");
    let parents: Vec<_> = forks.lines().map(|line| line.rsplit_once('(').unwrap().1.to_owned()).collect();
    assert_eq!(parents, [std::process::id(), pid, pid].map(|parent| format!("{parent}:{parent})")));
    same_output(&scratch, "script");

    // The kernel brings no build ids for what was mapped before.
    scratch.ok(&format!("rm -r .debug; {} perf.data", crate::DROP_NAMES));
    scratch.compile("calls.c", "-O1");
    assert!(scratch.ok("ferf report").err.contains("another build"));
}

#[test]
fn one_thread_is_watched_alone() {
    needs!(Events);
    let scratch = with_calls();
    let program = scratch.start("./calls threads 100");
    let tid = scratch.out(&format!("ls /proc/{0}/task | grep -vx {0}", program.id()));
    record(&scratch, program, &format!("-t {}", tid.trim()));
    let rows = json_rows(&scratch, "");
    assert!(samples_of(&rows, "comm", "early") > 100 && samples_of(&rows, "comm", "late") == 0);
}

#[test]
fn threads_that_appear_while_attaching_are_each_sampled_once() {
    needs!(Events);
    let scratch = with_calls();
    let _alone = crate::CPUS.lock();
    let program = scratch.start("./calls crowd 5");
    let pid = program.id();
    record(&scratch, program, &format!("-e cpu-clock -c 250000 -m 1024 -p {pid}"));
    // With a second sampler, half of a thread's samples would come within half a period of the one before.
    let mut times = HashMap::<String, Vec<f64>>::new();
    for line in scratch.out("ferf script --ns -c crowd -F tid,time").lines() {
        let (tid, time) = line.trim().split_once(' ').unwrap();
        times.entry(tid.to_owned()).or_default().push(time.trim().trim_end_matches(':').parse().unwrap());
    }
    assert_eq!(times.len(), 400);
    let doubled = |times: &&Vec<f64>| {
        3 * times.windows(2).filter(|pair| pair[1] - pair[0] < 130e-6).count() > times.len()
    };
    assert_eq!(times.values().filter(doubled).count(), 0);
}

#[test]
fn a_target_that_does_not_exist_is_named() {
    needs!(Events);
    let scratch = with_calls();
    scratch.fails("ferf record -o x -p 2147483647", 255, "no process or thread 2147483647");
    scratch.fails("ferf record -o x -p $$ -C '0, 65000'", 255, "CPU 65000 is not online");
    scratch.fails("ferf record -o x -u no-such-user", 129, "no such user");
    scratch.fails("ferf record -o x -G any true", 129, "add -a");
    assert!(!scratch.path("x").exists());
}

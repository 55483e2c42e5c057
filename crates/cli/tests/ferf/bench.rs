//! `bench`. Its layouts, exit statuses and syscalls are compared with perf's, and its times never are.

use std::collections::BTreeMap;

use ferf_testkit::{Scratch, needs, until};
use regex_lite::Regex;

use crate::{scratch, with_machines};

/// Returns the output with what differs from run to run made the same. A padded number keeps its width.
fn layout(scratch: &Scratch, tool: &str, words: &str) -> String {
    let mut text = scratch.out(&format!("LC_ALL=C {tool} bench {words}"));
    for (pattern, replacement) in [
        (r"0x[0-9a-f]+", "ADDRESS"),
        (r"PID \d+", "PID"),
        (r"(?m)^[ \d]{8}\.\d{6}d? [KMG]B/sec", "SPEED"),
        (r"(?m)^[ \d]{8}\.\d{6} usecs", "MICROSECONDS"),
        (r"(?m)^[ \d]{15} ops", "RATE"),
        (r"\+- [ \d]{3}\.\d\d% \)", "SPREAD"),
        (r"\d+\.\d{6}\b", "N.6"),
        (r"\d+\.\d{4}\b", "N.4"),
        (r"\d+\.\d{3}\b", "N.3"),
        (r"\d+\.\d\d%", "N.2%"),
        (r"(\[|Averaged|secs =|resized to|add:|mod:|del:) \d+", "$1 N"),
        (r"\(\d+\+\d+\)", "(N+N)"),
    ] {
        text = Regex::new(pattern).unwrap().replace_all(&text, replacement).into_owned();
    }
    text
}

fn same_layouts(lines: &[&str]) {
    let scratch = scratch();
    for words in lines {
        assert_eq!(layout(&scratch, "ferf", words), layout(&scratch, "perf", words), "{words}");
    }
}

#[test]
fn the_benchmarks_of_the_scheduler_and_of_syscalls_have_perfs_layouts() {
    needs!(Perf);
    same_layouts(&[
        "sched pipe -l 50",
        "sched pipe -l 50 -T -n -s 20000",
        "-f simple sched pipe -l 50 -n",
        "sched messaging -g 1 -l 2",
        "sched messaging -g 2 -l 2 -t -p",
        "-f simple sched messaging -g 1 -l 1",
        "sched seccomp-notify -l 50",
        "syscall basic -l 1000",
        "-f simple syscall getpgid -l 1000",
        "syscall fork -l 3",
        "syscall execve -l 3",
    ]);
}

#[test]
fn the_benchmarks_of_memory_have_perfs_layouts() {
    needs!(Perf);
    same_layouts(&[
        "mem memcpy -f default -s 4MB -k 64KB -l 2",
        "mem memset -f default -s 4000000",
        "-f simple mem memset -f default -s 4mb",
        "mem mmap",
        "mem mmap -f demand -t 2 -r 7",
    ]);
}

#[test]
fn the_benchmarks_of_futexes_and_epoll_have_perfs_layouts() {
    needs!(Perf);
    // perf's `wake-parallel` hangs if a thread is slow to block, so it is not run here.
    same_layouts(&[
        "futex hash -r 0 -t 2",
        "-f simple futex hash -r 0 -t 2 -f 1 -S -s",
        "-r 2 futex wake -t 3 -w 2",
        "-r 1 futex requeue -t 3 -B",
        "-r 1 futex requeue -t 3 -p",
        "futex lock-pi -r 0 -t 2 -M",
        "epoll wait -r 0 -t 2 -m -S -N 2",
        "epoll ctl -r 0 -t 2",
        "epoll ctl -r 0 -t 2 -f 1 -R -n",
    ]);
    let parallel = scratch().out("ferf bench -r 2 futex wake-parallel -t 4 -w 2");
    assert!(
        parallel.contains("2 threads waking up 2 at a time.\n\n[Run 1]: Avg per-thread latency (waking ")
    );
}

/// Returns how often each of some syscalls is made, in all tasks.
fn syscalls(scratch: &Scratch, tool: &str, words: &str) -> BTreeMap<String, i64> {
    let calls = "read,write,getppid,getpgid,execve,wait4,epoll_wait,epoll_pwait,ioctl";
    let table = scratch.out(&format!(
        "strace -f -c -U name,calls -e trace={calls} -o table {tool} bench {words} > /dev/null; cat table"
    ));
    let row = |line: &str| {
        line.split_once(' ').and_then(|(name, calls)| Some((name.into(), calls.trim().parse().ok()?)))
    };
    table.lines().filter_map(row).collect()
}

#[test]
fn one_more_loop_makes_the_syscalls_that_it_makes_in_perf() {
    needs!(Perf, Program("strace"));
    let scratch = scratch();
    for words in [
        "sched pipe",
        "sched pipe -T",
        "sched messaging -g 1 -p -t",
        "syscall basic",
        "syscall getpgid",
        "syscall fork",
    ] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| {
            let [one, mut more] =
                [1, 21].map(|loops| syscalls(&scratch, tool, &format!("{words} -l {loops}")));
            more.retain(|name, calls| {
                // Rounding leaves out the few reads that the C library makes in some runs.
                *calls = (*calls - one.get(name).unwrap_or(&0) + 10).div_euclid(20);
                *calls > 0 && name != "total"
            });
            more
        });
        assert!(ferf == perf && !ferf.is_empty(), "{words}: {ferf:?} {perf:?}");
    }
}

#[test]
fn a_failure_has_perfs_status_and_names_its_cause() {
    needs!(Perf);
    let scratch = scratch();
    for (words, cause) in [
        ("nope", "Unknown collection: 'nope'"),
        ("sched nope", "Unknown benchmark: 'nope' for collection 'sched'"),
        ("sched pipe -G a", "two cgroups"),
        ("sched pipe --nope", "unknown option"),
        ("mem mmap -f nope", "Unknown function: nope"),
        ("mem memset -s 0", "--size is 0"),
        ("mem memset -k 2MB", "lower -k"),
        ("futex hash -b 3", "power of two"),
        ("futex wake-parallel -t 3 -w 2", "multiple of -w"),
    ] {
        let status = scratch.run(&format!("perf bench {words}")).status.code().unwrap();
        scratch.fails(&format!("ferf bench {words}"), status, cause);
    }
}

#[test]
fn what_ferf_lacks_is_refused_with_the_reason_and_nonsense_by_its_flag() {
    let scratch = scratch();
    for (words, cause) in [
        ("numa mem", "NUMA"),
        ("internals synthesize", "perf's own code"),
        ("breakpoint thread", "hardware breakpoints"),
        ("uprobe empty", "BPF programs"),
        ("mem find_bit", "bitmaps"),
        ("mem memcpy -f x86-64-movsq", "the kernel's own code"),
        ("-f table sched pipe", "default or simple"),
        ("sched pipe -l 0", "at least 1"),
        ("sched messaging -t -g 1M", "too many"),
        ("epoll ctl -N 5", "at most 4"),
    ] {
        scratch.fails(&format!("ferf bench {words}"), 129, cause);
    }
    scratch.fails("ferf bench mem memcpy -s 1000000TB", 255, "lower --size");
    for flags in ["", "-t"] {
        scratch.fails(&format!("ulimit -n 20; ferf bench sched messaging {flags}"), 255, "ulimit -n");
    }
    assert!(scratch.out("ferf bench futex").contains("\n wake-parallel: "));
    assert_eq!(scratch.out("ferf bench mem all").matches("# Running mem/").count(), 3);
}

#[test]
fn cycles_are_counted_where_there_is_a_pmu() {
    let scratch = with_machines();
    assert!(scratch.out("on intel ferf bench mem memset -c").ends_with(" cycles/byte\n"));
}

#[test]
fn a_killed_task_ends_the_benchmark_and_a_killed_benchmark_its_tasks() {
    let scratch = scratch();
    let start = |words: &str, tasks: u32| {
        let have_started = until(&format!("(( $(wc -w < /proc/$p/task/$p/children) == {tasks} ))"));
        format!(
            "ferf bench sched {words} -l 1G & p=$!; {have_started}; read child _ < /proc/$p/task/$p/children"
        )
    };
    scratch.fails(&format!("{}; kill -9 $child; wait $p", start("pipe", 1)), 255, "killed by signal 9");
    let has_ended = until("! grep -qs '^State:.[RSD]' /proc/$child/status");
    scratch.ok(&format!("{}; kill -9 $p; {has_ended}", start("messaging -g 1", 40)));
}

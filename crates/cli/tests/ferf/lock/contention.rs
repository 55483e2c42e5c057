//! `lock contention`'s filters, owners and cgroups.

use ferf_testkit::Scratch;
use ferf_testkit::output::line_with;

use super::{TABLE_LOCK, call_from, every_kind, finish, trace, wait};
use crate::traces::{KERNEL, Trace, survive_damage};

/// Returns each row's count and total wait in nanoseconds, with what it stands for.
fn rows(scratch: &Scratch, flags: &str) -> Vec<String> {
    let line = format!("ferf lock contention --kallsyms kallsyms -q -x, -F contended --output - {flags}");
    scratch.out(&line).lines().map(str::to_owned).collect()
}

#[test]
fn filters_choose_waits_and_the_others_give_no_warning() {
    let mut trace = trace();
    call_from(&mut trace, 4);
    wait(&mut trace, (1_000_000, 30), TABLE_LOCK, 1);
    trace.stack.pop();
    wait(&mut trace, (1_000_100, 20), 0x1000, 4);
    wait(&mut trace, (1_000_200, 10), 0x2000, 2);
    let scratch = finish(trace);
    let [table, written, read] = [
        "1, 30000, ffffffff81000900, table_lock, spinlock",
        "1, 20000, 1000, , rwsem",
        "1, 10000, 2000, , rwsem",
    ];
    assert_eq!(rows(&scratch, "-l"), [table, written, read]);
    assert_eq!(rows(&scratch, "-l -Y rwsem"), [written, read]);
    assert_eq!(rows(&scratch, "-l -Y rwsem:R -Y spinlock"), [table, read]);
    assert_eq!(rows(&scratch, "-l -L table_lock,0x2000"), [table, read]);
    assert_eq!(rows(&scratch, "-l -L table_lock,0x2000 -Y rwsem"), [read]);
    assert_eq!(rows(&scratch, "-t -S seco"), ["1, 30000, 11, waiter"]);
    assert_eq!(rows(&scratch, "-t -S seco --max-stack 5"), [""; 0]);
    let said = scratch
        .ok("ferf lock contention --kallsyms kallsyms -M 64 --output table -L table_lock,tabel_lock")
        .err;
    assert!(
        said.contains("no wait was for the lock tabel_lock") && said.matches("warning").count() == 1,
        "{said}"
    );
    let stacks = scratch.ok("ferf lock contention --kallsyms kallsyms -v -x, -Y rwsem:R").err;
    assert!(
        line_with(&stacks, "rwsem:R").ends_with("slow_path+0x40: 0xffffffff81000604 first+0x4"),
        "{stacks}"
    );
}

#[test]
fn a_wait_is_charged_to_the_task_that_last_got_the_lock_and_a_guess_is_marked() {
    let mut trace = trace();
    trace.process(12, "other,one");
    let mut hit = |time: u64, pid: i32, event: &str, value: i32| {
        call_from(&mut trace, pid as u64);
        trace.hit(1_000_000 + time, 0, pid, event, &format!("0x1000 {value}"));
    };
    // Both wait for a task that got the lock unseen. Then 12 waits on for 11, which later finds the lock taken again.
    hit(0, 11, "contention_begin", 32);
    hit(10, 12, "contention_begin", 32);
    hit(100, 11, "contention_end", 0);
    hit(310, 12, "contention_end", 0);
    hit(400, 11, "contention_begin", 32);
    hit(420, 11, "contention_end", 0);
    // A task does not wait for itself.
    hit(500, 11, "contention_begin", 32);
    hit(505, 11, "contention_end", 0);
    let scratch = finish(trace);
    assert_eq!(
        rows(&scratch, "-o -t"),
        ["1, 300000, 11, waiter", "2, 105000, -1, Unknown", r"1, 20000, 12, other\x2cone"]
    );
    assert_eq!(
        rows(&scratch, "-o"),
        ["1, 300000, mutex, first+0xb", "2, 105000, mutex, Unknown", "1, 20000, mutex, first+0xc"]
    );
    let said = scratch.ok("ferf lock contention -ot").err;
    assert!(said.contains("pid   owner\n") && said.contains("the owners of 1 waits are presumed"), "{said}");
    survive_damage(&scratch, &["lock contention -o -L table_lock,1000 -S first --kallsyms kallsyms"]);
}

#[test]
fn waits_are_summed_and_chosen_by_cgroup() {
    let mut trace = trace();
    trace.name_cgroups(&["/", "/web"]);
    for (time, cgroup, length) in [(0, 1, 5), (100, 2, 30), (200, 2, 10), (300, 9, 1)] {
        trace.cgroup = cgroup;
        wait(&mut trace, (1_000_000 + time, length), 0x1000, 1);
    }
    let scratch = finish(trace);
    assert_eq!(rows(&scratch, "--lock-cgroup"), ["2, 40000, /web", "1, 5000, /", "1, 1000, id:9"]);
    assert_eq!(rows(&scratch, "-t -G web/"), ["2, 40000, 11, waiter"]);
    assert_eq!(rows(&scratch, "-t -G /,/web"), ["3, 45000, 11, waiter"]);
    assert!(scratch.ok("ferf lock contention -t -G db").err.contains("no wait was in the cgroup /db"));
}

#[test]
fn a_wait_between_the_tracepoints_of_mmap_lock_is_for_that_lock() {
    let layouts = [
        ("lock:contention_begin", "void * lock_addr; unsigned int flags", r#""""#),
        ("lock:contention_end", "void * lock_addr; int ret", r#""""#),
        ("mmap_lock:mmap_lock_start_locking", "void * mm", r#""""#),
        ("mmap_lock:mmap_lock_acquire_returned", "void * mm", r#""""#),
    ];
    let mut trace = Trace::new("6.1", 2, &layouts, &[KERNEL]);
    trace.hit(1_000_000, 0, 11, "mmap_lock_start_locking", "1");
    wait(&mut trace, (1_000_010, 1), 0x1008, 1);
    wait(&mut trace, (1_000_020, 20), 0x1000, 4);
    trace.hit(1_000_050, 0, 11, "mmap_lock_acquire_returned", "1");
    wait(&mut trace, (1_000_100, 5), 0x2000, 4);
    assert_eq!(rows(&finish(trace), "-l -L mmap_lock"), ["1, 20000, 1000, mmap_lock, rwsem"]);
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let scratch = every_kind();
    for (flags, code, words) in [
        ("-t -l", 129, "-t and -l exclude"),
        ("-l --lock-cgroup", 129, "-l and --lock-cgroup exclude"),
        ("-l -o", 129, "-l and -o exclude"),
        ("-x :", 129, "a separator cannot"),
        ("-Y futex", 129, "'futex' is not one of"),
        ("-L '&kmalloc-64'", 129, "slab cache"),
        ("-i perf.data -b true", 129, "asks to watch live"),
        ("-L mmap_lock", 255, "mmap_lock:*"),
        ("--lock-cgroup", 255, "--all-cgroups"),
    ] {
        scratch.fails(&format!("ferf lock contention {flags}"), code, words);
    }
}

//! `stat` and `list` on a whole machine.

use ferf_testkit::output::counts;
use ferf_testkit::{Scratch, needs, until};

use crate::{AS_USER, INSIDE, guest, paranoid};

/// `counted call N` makes this call N times, and nothing else here makes it.
const CALLS: &str = "syscalls:sys_enter_getpgid";

/// `UNLISTED` is a CPU that perf has no table for.
const UNLISTED: &str = "PERF_CPUID=Unlisted-1-1-1";

/// Returns the fields of each row up to its count.
fn rows(guest: &Scratch, line: &str, fields: usize) -> Vec<String> {
    counts(&guest.ok(line).err).iter().map(|row| row[..fields].join(" ")).collect()
}

#[test]
fn each_cpu_core_and_socket_has_its_exact_count_as_in_perf() {
    needs!(Guest);
    let guest = guest(&["counted.c"]);
    let work = "sh -c 'taskset -c 0 ./counted call 100; taskset -c 1 ./counted call 23'";
    for (flags, fields, expected) in [
        ("-a", 1, &["123"][..]),
        ("-C 1", 1, &["23"]),
        ("-a -A", 2, &["CPU0 100", "CPU1 23"]),
        ("-a --per-core", 3, &["S0-D0-C0 1 100", "S0-D0-C1 1 23"]),
        ("-a --per-die", 3, &["S0-D0 2 123"]),
        ("-a --per-socket", 3, &["S0 2 123"]),
        ("-a --per-node", 3, &["N0 2 123"]),
    ] {
        for tool in ["ferf", "perf"] {
            assert_eq!(
                rows(&guest, &format!("{tool} stat -x';' -e {CALLS} {flags} {work}"), fields),
                expected,
                "{tool} {flags}"
            );
        }
    }
    guest.ok(&format!(
        "ferf stat record -o ours -a -e {CALLS} {work} && perf stat record -o theirs -a -e {CALLS} {work}"
    ));
    for line in ["ferf stat report -x';' -i theirs", "perf stat -x';' report -i ours"] {
        assert_eq!(
            rows(&guest, &format!("{line} --per-core"), 3),
            ["S0-D0-C0 1 100", "S0-D0-C1 1 23"],
            "{line}"
        );
    }
}

#[test]
fn each_cgroup_has_its_exact_count() {
    needs!(Guest);
    let guest = guest(&["counted.c"]);
    guest.ok(&format!("{INSIDE} mkdir -p /sys/fs/cgroup/{{web/a,web/b,idle}}"));
    let work = "sh -c 'inside web/a ./counted call 5; inside web/b ./counted call 70; ./counted call 900'";
    let counted = |flags: &str| {
        let log = guest.ok(&format!("ferf stat {flags} -x';' -a -e {CALLS} {work}")).err;
        counts(&log).iter().map(|row| format!("{} {}", row[3], row[0])).collect::<Vec<_>>()
    };
    assert_eq!(counted(&format!("-e {CALLS} -G web/b,web")), ["web/b 70", "web 75"]);
    let each = ["/ 975", "web/a 5", "web/b 70", "idle <not counted>"];
    assert_eq!(counted("record -o x --for-each-cgroup '/,^web/.,idle'"), each);
    let log = guest.ok(&format!("ferf stat -x';' -a --metric-only --for-each-cgroup web/a,idle {work}")).err;
    let [titles, busy, idle] = &counts(&log)[..] else { panic!("{log}") };
    assert_eq!(
        [titles[0], titles[2], busy[0], idle[0], idle[2]],
        ["cgroup", "CPUs  CPUs_utilized", "web/a", "idle", ""]
    );
    assert!(busy[2].parse::<f64>().unwrap() > 0.0, "{log}");
    assert!(guest.ok("ferf stat report -x';' -i x").err.contains(&format!("\n70;;{CALLS};web/b;")));
}

#[test]
fn a_users_tasks_and_all_threads_are_counted_one_by_one() {
    needs!(Guest);
    let guest = guest(&["counted.c"]);
    let waiting = |who: &str, calls| {
        format!("{who} sh -c 'touch ready{calls}; read _ < go; ./counted call {calls}; echo > done' &")
    };
    let start = format!(
        "rm -f go done ready*; mkfifo -m 666 go done; exec 8<> go 9<> done; {} {} {};",
        waiting(AS_USER, 31),
        waiting("", 400),
        until("test -e ready31 -a -e ready400")
    );
    let release = "sh -c 'printf \"\\n\\n\" > go; read _ < done; read _ < done'";
    assert_eq!(rows(&guest, &format!("{start} ferf stat -x';' -e {CALLS} -u 1234 {release}"), 1), ["31"]);
    let log = guest.ok(&format!("{start} ferf stat -x';' -e {CALLS} -a --per-thread {release}")).err;
    let mut threads: Vec<_> = counts(&log).iter().map(|row| (&row[0][..3], row[1])).collect();
    threads.sort();
    assert_eq!(threads, [("sh-", "31"), ("sh-", "400")]);
}

#[test]
fn a_user_is_told_what_cannot_be_seen() {
    needs!(Guest);
    let guest = guest(&[]);
    let run = |level, line: &str| format!("{} {AS_USER} ./own {line}", paranoid(level));
    guest.fails(&run(3, "stat true"), 255, "kernel.perf_event_paranoid=2");
    guest.fails(&run(2, "stat -a true"), 255, "kernel.perf_event_paranoid=0");
    let table = guest.ok(&run(2, "stat sleep 0.01")).err;
    assert!(
        table.contains("<not counted>      context-switches:u ")
            && table.contains("<not supported>      cpu-cycles:u"),
        "{table}"
    );
    let note = "# context-switches:u, cpu-migrations:u: not counted: it happens in the kernel, which this user may not watch. Fix: run as root";
    assert!(table.contains(note) && table.contains("no PMU in this virtual machine"), "{table}");
    assert_ne!(counts(&guest.ok(&run(1, "stat -x';' -e cs sleep 0.01")).err)[0][0], "0");
    let listed = guest.ok(&run(2, "list"));
    assert!(
        listed.out.contains("task-clock") && listed.err.contains("tracepoints are left out"),
        "{listed:?}"
    );
}

#[test]
fn list_is_perfs_but_for_what_cannot_be_opened() {
    needs!(Guest);
    let guest = guest(&[]);
    // perf also lists those of ftrace's own events that have no id to open them by.
    for words in [
        "hw cache",
        "tracepoint",
        "'sched:sched_w*'",
        "'irq_h*'",
        "--no-desc sw | sed '/^tool:/,$d'",
        "--no-desc faults",
    ] {
        let [ferf, perf] = ["ferf", "perf"]
            .map(|tool| guest.out(&format!("{UNLISTED} {tool} list {words} | sed /ftrace:/d")));
        assert_eq!(ferf, perf, "{words}");
    }
    let all = guest.out("ferf list");
    assert!(
        all.contains("[Hardware breakpoint]")
            && all.contains("CPUs_utilized")
            && !all.contains("rNNN")
            && !all.contains("insn_per_cycle")
    );
}

#[test]
fn with_affinity_each_cpus_counters_are_handled_on_that_cpu() {
    needs!(Guest);
    let guest = guest(&[]);
    let moves = |flag: &str| {
        let outer = "ferf stat -x';' -e syscalls:sys_enter_sched_setaffinity";
        rows(&guest, &format!("{outer} ferf stat -o /dev/null -a {flag} -e cs,faults,cpu-clock true"), 1)
    };
    // To start, to stop and to read, it goes to both CPUs and back, however many events there are.
    assert_eq!([moves("--affinity"), moves("--no-affinity")], [["9"], ["0"]]);
}

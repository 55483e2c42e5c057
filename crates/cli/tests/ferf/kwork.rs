//! `kwork` on made-up recordings, whose times are in microseconds.

mod top;

use ferf_testkit::output::{cells, line_with};
use ferf_testkit::{Scratch, needs};

use crate::traces::{KERNEL, Layout, Trace, survive_damage};

const VECTOR: &str =
    r#""vec=%u [action=%s]", REC->vec, __print_symbolic(REC->vec, { 1, "TIMER" }, { 3, "NET_RX" })"#;
const WORK: &str = r#""work struct %p", REC->work"#;
const LAYOUTS: [Layout; 9] = [
    ("irq:irq_handler_entry", "int irq; __data_loc char[] name", r#""irq=%d", REC->irq"#),
    ("irq:irq_handler_exit", "int irq; int ret", r#""irq=%d", REC->irq"#),
    ("irq:softirq_raise", "unsigned int vec", VECTOR),
    ("irq:softirq_entry", "unsigned int vec", VECTOR),
    ("irq:softirq_exit", "unsigned int vec", VECTOR),
    ("workqueue:workqueue_activate_work", "void * work", WORK),
    ("workqueue:workqueue_execute_start", "void * work; void * function", WORK),
    ("workqueue:workqueue_execute_end", "void * work", WORK),
    (
        "sched:sched_switch",
        "char prev_comm[16]; pid_t prev_pid; char next_comm[16]; pid_t next_pid",
        r#""prev_pid=%d", REC->prev_pid"#,
    ),
];

const TIMER: &str = "1";
const NET_RX: &str = "3";
/// These start 0x100 apart.
const FUNCTIONS: [&str; 7] = [
    "_text",
    "__do_softirq",
    "flush_disk",
    "a_function_with_a_name_that_is_too_long",
    "interrupted",
    "outer",
    "_etext",
];
const FLUSH_DISK: u64 = KERNEL + 0x200;
const LONG_NAME: u64 = KERNEL + 0x300;
/// No symbols have this address, wherever they are looked for.
const NAMELESS: u64 = 0x1000;
const SECOND: u64 = 1_000_000;

struct Machine(Trace);

impl Machine {
    fn new(layouts: &[Layout], stack: &[u64]) -> Machine {
        Machine(Trace::new("6.1.0", 2, layouts, stack))
    }

    /// Adds an event at a time that counts from the first second.
    fn hit(&mut self, time: u64, cpu: usize, pid: i32, event: &str, values: &str) {
        self.0.hit(SECOND + time, cpu, pid, event, values);
    }

    fn irq(&mut self, [start, end]: [u64; 2], cpu: usize, pid: i32, number: u32, name: &str) {
        self.hit(start, cpu, pid, "irq_handler_entry", &format!("{number} {name}"));
        self.hit(end, cpu, pid, "irq_handler_exit", &format!("{number} 1"));
    }

    fn softirq(&mut self, [raised, start, end]: [u64; 3], cpu: usize, pid: i32, vector: &str) {
        for (time, event) in [(raised, "softirq_raise"), (start, "softirq_entry"), (end, "softirq_exit")] {
            self.hit(time, cpu, pid, event, vector);
        }
    }

    /// Each of the three events has a CPU of its own.
    fn item(&mut self, [raised, start, end]: [u64; 3], cpus: [usize; 3], work: u64, function: u64) {
        self.hit(raised, cpus[0], 0, "workqueue_activate_work", &format!("{work}"));
        self.hit(start, cpus[1], 50, "workqueue_execute_start", &format!("{work} {function}"));
        self.hit(end, cpus[2], 50, "workqueue_execute_end", &format!("{work}"));
    }

    fn finish(self) -> Scratch {
        let scratch = self.0.finish();
        let line = |(index, name): (u64, &str)| format!("{:x} T {name}\n", KERNEL + 0x100 * index);
        std::fs::write(scratch.path("kallsyms"), (0..).zip(FUNCTIONS).map(line).collect::<String>()).unwrap();
        scratch
    }
}

/// Makes a recording in which each sort key gives another order, and one event of each stage has no partner.
fn known_work(stack: &[u64], [first, second]: [u64; 2]) -> Scratch {
    let mut machine = Machine::new(&LAYOUTS, stack);
    machine.hit(0, 0, 0, "softirq_exit", TIMER);
    for time in [1000, 2000, 3000] {
        machine.irq([time, time + 20], 0, 0, 24, "eth0");
        machine.softirq([time + 30, time + 30 + time / 10, time + 330 + time / 10], 0, 0, NET_RX);
    }
    machine.softirq([4000, 4250, 4750], 1, 0, TIMER);
    machine.item([5000, 7000, 7100], [1; 3], 0xa0, first);
    machine.item([8000, 8010, 8110], [0; 3], 0xb0, second);
    machine.hit(9000, 1, 0, "softirq_raise", NET_RX);
    machine.hit(10_000, 1, 0, "irq_handler_entry", "25 disk");
    machine.finish()
}

/// Returns the name and the CPU of each row.
fn names(table: &str) -> Vec<String> {
    let rows = table.lines().filter(|line| line.contains(" ms |"));
    rows.map(|line| line.split('|').take(2).map(str::trim).collect::<Vec<_>>().join(" ")).collect()
}

/// Checks that both tools print the same bytes.
fn agree(scratch: &Scratch, line: &str) {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} kwork {line}")));
    assert!(ferf == perf, "`{line}`:\n{ferf}\n{perf}");
}

#[test]
fn each_work_has_its_known_run_times_and_delays() {
    let scratch = known_work(&[], [FLUSH_DISK, LONG_NAME]);
    let report = scratch.out("ferf kwork report -S --kallsyms kallsyms");
    assert_eq!(
        cells(&report, "NET_RX")[..7],
        ["(s)NET_RX:3", "0000", "0.900 ms", "3", "0.300 ms", "1.001130 s", "1.001430 s"]
    );
    assert_eq!(cells(&report, "eth0")[..4], ["eth0:24", "0000", "0.060 ms", "3"]);
    assert_eq!(cells(&report, "flush_disk")[..4], ["(w)flush_disk", "0001", "0.100 ms", "1"]);
    assert_eq!(line_with(&report, "Total count"), "Total count : 9");
    assert_eq!(line_with(&report, "Total runtime "), "Total runtime (msec) : 1.660 (16.600% load average)");
    assert!(report.contains("(2 including 0 raise, 1 entry, 1 exit)"), "{report}");

    let latency = scratch.out("ferf kwork latency --kallsyms kallsyms");
    assert_eq!(cells(&latency, "NET_RX")[2..7], ["0.200 ms", "3", "0.300 ms", "1.003030 s", "1.003330 s"]);
    let long = "(w)a_function_with_a_name_tha 0000";
    assert_eq!(names(&latency), ["(w)flush_disk 0001", "(s)TIMER:1 0001", "(s)NET_RX:3 0000", long]);

    let lines = scratch.out("ferf kwork timehist --kallsyms kallsyms");
    assert_eq!(line_with(&lines, "flush_disk"), "1.007000 1.007100 [0001] (w)flush_disk 0.100 2.000");
    assert_eq!(line_with(&lines, "1.002020"), "1.002000 1.002020 [0000] eth0:24 0.020");
    assert_eq!(lines.lines().count(), 3 + 9);
}

#[test]
fn perf_prints_the_same() {
    needs!(Perf);
    let scratch = known_work(&[], [NAMELESS; 2]);
    for command in ["report", "latency", "timehist"] {
        for flags in ["", "-C 1", "--time 1.0015,1.0072", "--time ,1.005"] {
            agree(&scratch, &format!("{command} {flags}"));
        }
        agree(&scratch, &format!("-k softirq {command} -n NET_RX"));
        agree(&scratch, &format!("-k workqueue,irq {command}"));
    }
    for line in ["report -s max", "report -s count", "-k softirq,irq report -s count", "latency -s count,max"]
    {
        agree(&scratch, line);
    }
    // perf's load is a hundred times too small.
    agree(&scratch, "report -S | sed 's/([0-9.]*% load/load/'");
    let stack = [0x110, 0x410, 0x510, 0x520, 0x530].map(|offset| KERNEL + offset);
    let scratch = known_work(&stack, [FLUSH_DISK, LONG_NAME]);
    for flags in ["", "-g", "-g --max-stack 1"] {
        agree(&scratch, &format!("timehist --kallsyms kallsyms {flags}"));
    }
}

#[test]
fn flags_choose_and_order_the_rows() {
    let scratch = known_work(&[KERNEL + 0x110, KERNEL + 0x410, KERNEL + 0x510], [FLUSH_DISK, LONG_NAME]);
    let rows = |line: &str| names(&scratch.out(&format!("ferf kwork {line} --kallsyms kallsyms")));
    let (eth0, net_rx, timer) = ("eth0:24 0000", "(s)NET_RX:3 0000", "(s)TIMER:1 0001");
    assert_eq!(rows("-k irq,softirq report"), [net_rx, timer, eth0]);
    assert_eq!(rows("report -k 'IRQ, softirq' -s max"), [timer, net_rx, eth0]);
    assert_eq!(rows("report -k irq,softirq -s count"), [eth0, net_rx, timer]);
    assert_eq!(rows("latency -k softirq -s max"), [net_rx, timer]);
    assert_eq!(rows("report -C 1"), [timer, "(w)flush_disk 0001"]);
    assert_eq!(rows("report --time 1.004,1.00705"), [timer]);
    for name in ["NET_RX", "net_rx", "NET_RX:3", "'(s)NET_RX:3'"] {
        assert_eq!(rows(&format!("report -n {name}")), [net_rx]);
    }
    for name in ["a_function_with_a_name_tha", FUNCTIONS[3]] {
        assert_eq!(rows(&format!("latency -n {name}")).len(), 1);
    }
    let lines = scratch.out("ferf kwork timehist -g -n TIMER --kallsyms kallsyms");
    assert!(lines.ends_with("0.250   interrupted <- outer\n"), "{lines}");
    survive_damage(&scratch, &["kwork report -S", "kwork timehist -g --kallsyms kallsyms"]);
}

#[test]
fn a_softirq_waits_from_its_first_raise() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    // The entry after this raise came before the recorder had turned entries on.
    machine.hit(0, 0, 0, "softirq_raise", NET_RX);
    machine.softirq([5000, 5010, 5020], 0, 0, NET_RX);
    machine.hit(6000, 0, 0, "softirq_raise", NET_RX);
    machine.softirq([6900, 7000, 7010], 0, 0, NET_RX);
    let latency = machine.finish().out("ferf kwork latency");
    assert_eq!(cells(&latency, "NET_RX")[2..6], ["0.505 ms", "2", "1.000 ms", "1.006000 s"]);
}

#[test]
fn a_work_item_is_followed_from_cpu_to_cpu_and_named_by_its_own_function() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.item([0, 400, 1000], [0, 1, 0], 0xa0, FLUSH_DISK);
    machine.item([2000, 2100, 2300], [1; 3], 0xa0, LONG_NAME);
    let lines = machine.finish().out("ferf kwork timehist -C 1 --kallsyms kallsyms");
    assert_eq!(line_with(&lines, "flush_disk"), "1.000400 1.001000 [0001] (w)flush_disk 0.600 0.400");
    assert!(line_with(&lines, "(w)a_function").ends_with(" 0.200 0.100"), "{lines}");
}

#[test]
fn devices_that_share_an_interrupt_have_a_row_each_and_their_names_stay_text() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.irq([0, 30], 0, 0, 16, "usb");
    machine.irq([40, 60], 0, 0, 16, "so\x1b[2Jund");
    machine.irq([70, 80], 0, 0, 17, &"é".repeat(20));
    let report = machine.finish().out("ferf kwork report");
    assert_eq!(names(&report), ["usb:16 0000", "so\\x1b[2Jund:16 0000", &format!("{} 0000", "é".repeat(14))]);
}

#[test]
fn nothing_is_measured_across_a_loss() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.hit(0, 0, 0, "softirq_raise", NET_RX);
    machine.hit(10, 0, 0, "softirq_entry", TIMER);
    machine.0.lost(SECOND + 5000, 0, 7);
    machine.hit(5010, 0, 0, "softirq_exit", TIMER);
    machine.hit(5020, 0, 0, "softirq_entry", NET_RX);
    machine.hit(5030, 0, 0, "softirq_exit", NET_RX);
    // The other CPU has lost nothing.
    machine.softirq([100, 200, 6000], 1, 0, TIMER);
    let scratch = machine.finish();
    let report = scratch.ok("ferf kwork report");
    assert_eq!(names(&report.out), ["(s)TIMER:1 0001", "(s)NET_RX:3 0000"]);
    assert!(report.err.contains("1 run times are unknown"), "{}", report.err);
    let latency = scratch.ok("ferf kwork latency");
    assert_eq!(names(&latency.out), ["(s)TIMER:1 0001"]);
    assert!(latency.err.contains("1 delays are unknown"), "{}", latency.err);
}

#[test]
fn an_empty_result_and_a_wrong_flag_name_their_causes() {
    let mut machine = Machine::new(&LAYOUTS[..2], &[]);
    machine.irq([0, 30], 0, 0, 16, "usb");
    let scratch = machine.finish();
    assert_eq!(scratch.ok("ferf kwork report").err, "");
    for (line, words) in [
        ("report -n disk", "nothing matches -n 'disk'"),
        ("report -k softirq", "lacks the events softirq_entry, softirq_exit"),
        ("latency", "it has no delay"),
        ("-k sched timehist", "ferf kwork top"),
        ("timehist -g", "ferf kwork record -g"),
        ("top", "ferf kwork -k sched,irq,softirq record"),
    ] {
        let err = scratch.ok(&format!("ferf kwork {line}")).err;
        assert!(err.contains(words), "`{line}`: {err}");
    }
    for (line, words) in [
        ("-k timer report", "irq, softirq, workqueue, sched"),
        ("latency -s runtime", "avg, max, count"),
        ("report perf.data", "name a recording with -i"),
        ("report -b -i perf.data", "asks to watch live"),
        ("top -m 8", "add -b"),
        ("report --time '1,2 3,4'", "one stretch"),
    ] {
        scratch.fails(&format!("ferf kwork {line}"), 129, words);
    }
    crate::sched::with_known_delays().ok("ferf kwork top");
    crate::kmem::objects(false).finish().fails("ferf kwork report", 255, "ferf kwork record");
}

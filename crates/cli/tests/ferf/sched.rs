//! `sched` on made-up recordings: other kernels, large machines and lost events.

mod choices;
mod stats;
mod switch_events;

use ferf_testkit::output::{cells, line_with};
use ferf_testkit::{Scratch, needs};

use crate::same_output;
use crate::traces::{Trace, survive_damage};

/// A `Kernel` holds what differs between kernels.
#[derive(Clone, Copy)]
struct Kernel {
    wakeup: &'static str,
    /// It holds the declaration of a name, and the value of `prev_state` for a preempted task.
    name: &'static str,
    preempted: u32,
}

/// It has `sched_wakeup`, and preemption leaves the state at 0.
const PLAIN: Kernel = Kernel { wakeup: "sched_wakeup", name: "char #[16]", preempted: 0 };
const LINUX_3_10: Kernel = Kernel { preempted: 1024, ..PLAIN };
const LINUX_6_18: Kernel = Kernel { wakeup: "sched_waking", name: "__data_loc char[] #", preempted: 256 };

const S: u32 = 1;

struct Machine {
    trace: Trace,
    kernel: Kernel,
}

fn name(pid: i32) -> String {
    if pid == 0 { "swapper".to_owned() } else { format!("task{}", pid % 1000) }
}

impl Machine {
    fn new(kernel: Kernel, cpus: u32, pids: impl IntoIterator<Item = i32>) -> Machine {
        let [comm, prev, next] =
            ["comm", "prev_comm", "next_comm"].map(|field| kernel.name.replace('#', field));
        let switch = format!(
            "{prev}; pid_t prev_pid; int prev_prio; long prev_state; {next}; pid_t next_pid; int next_prio"
        );
        let state = r#""prev_state=%s", REC->prev_state & 255 ? __print_flags(REC->prev_state, "|", { 1, "S" }, { 2, "D" }) : "R""#;
        let pid = r#""pid=%d", REC->pid"#;
        let layouts = [
            ("sched:sched_switch", &*switch, state),
            (
                &*format!("sched:{}", kernel.wakeup),
                &*format!("{comm}; pid_t pid; int prio; int success; int target_cpu"),
                pid,
            ),
            ("sched:sched_stat_runtime", &*format!("{comm}; pid_t pid; u64 runtime"), pid),
            (
                "sched:sched_migrate_task",
                &*format!("{comm}; pid_t pid; int prio; int orig_cpu; int dest_cpu"),
                pid,
            ),
        ];
        let mut trace = Trace::new("6.0", cpus, &layouts, &[]);
        pids.into_iter().for_each(|pid| trace.process(pid, &name(pid)));
        Machine { trace, kernel }
    }

    fn switch(&mut self, time: u64, cpu: usize, (from, state): (i32, u32), to: i32) {
        self.trace.hit(
            time,
            cpu,
            from,
            "sched_switch",
            &format!("{} {from} 120 {state} {} {to} 120", name(from), name(to)),
        );
    }

    fn wake(&mut self, time: u64, cpu: usize, waker: i32, pid: i32) {
        self.trace.hit(time, cpu, waker, self.kernel.wakeup, &format!("{} {pid} 120 1 0", name(pid)));
    }

    /// The task is woken at `time`, gets the idle CPU after `delay`, and sleeps again after `run`.
    fn turn(&mut self, time: u64, cpu: usize, pid: i32, delay: u64, run: u64) {
        self.wake(time, cpu, 0, pid);
        self.switch(time + delay, cpu, (0, 0), pid);
        self.trace.hit(
            time + delay + run,
            cpu,
            pid,
            "sched_stat_runtime",
            &format!("{} {pid} {}", name(pid), 1000 * run),
        );
        self.switch(time + delay + run, cpu, (pid, S), 0);
    }
}

/// Task 11 waits 10, 20, ... 1000 us. Task 12 waits 300 us, and 700 us after 13 has preempted it.
fn known_delays(kernel: Kernel) -> Machine {
    let mut machine = Machine::new(kernel, 2, [11, 12, 13]);
    (1..=100).for_each(|turn| machine.turn(1_000_000 + 2000 * turn, 0, 11, 10 * (turn * 37 % 101), 50));
    machine.wake(1_000_100, 1, 0, 12);
    machine.switch(1_000_400, 1, (0, 0), 12);
    machine.trace.hit(1_000_450, 1, 12, "sched_migrate_task", "task13 13 120 0 1");
    machine.wake(1_000_500, 1, 12, 13);
    machine.switch(1_000_600, 1, (12, kernel.preempted), 13);
    machine.switch(1_001_300, 1, (13, 2), 12);
    machine.switch(1_001_400, 1, (12, S), 0);
    machine
}

/// Makes a directory with the recording of [`known_delays`].
pub fn with_known_delays() -> Scratch {
    known_delays(LINUX_6_18).trace.finish()
}

#[test]
fn known_delays_give_their_mean_and_percentiles_on_old_and_new_kernels() {
    for (kernel, pipe_form) in [(PLAIN, false), (LINUX_3_10, true), (LINUX_6_18, false)] {
        let mut machine = known_delays(kernel);
        machine.trace.pipe_form = pipe_form;
        let scratch = machine.trace.finish();
        let ran =
            scratch.ok(if pipe_form { "cat perf.data | ferf sched latency" } else { "ferf sched latency" });
        let row = cells(&ran.out, "task11:11");
        assert_eq!(row[1..5], ["5.000 ms", "100", "505.000 us", "1.000 ms"]);
        assert_eq!(row[7..10], ["500.000 us", "950.000 us", "990.000 us"]);
        assert_eq!(
            cells(&ran.out, "task12:12")[2..7],
            ["2", "500.000 us", "700.000 us", "1.000600 s", "1.001300 s"]
        );
        assert_eq!(ran.err, "");
        let lines = scratch.out("ferf sched timehist --state -n -C 1");
        assert_eq!(
            line_with(&lines, "1.000600"),
            "1.000600 [0001] task12[12] 0.000 0.300 0.200 R next: task13[13]"
        );
        assert_eq!(
            line_with(&lines, "1.001300"),
            "1.001300 [0001] task13[13] 0.000 0.100 0.700 D next: task12[12]"
        );
        assert_eq!(
            line_with(&lines, "1.001400"),
            "1.001400 [0001] task12[12] 0.700 0.700 0.100 S next: swapper[0]"
        );
        assert_eq!(cells(&scratch.out("ferf sched latency -C 1"), "TOTAL")[2], "3");
    }
}

#[test]
fn perf_prints_the_same_where_it_is_right() {
    needs!(Perf);
    [PLAIN, LINUX_6_18]
        .into_iter()
        .for_each(|kernel| compare_with_perf(&known_delays(kernel).trace.finish()));
}

fn compare_with_perf(scratch: &Scratch) {
    for flags in ["", "-p", "-s switch,max", "--sort=pid"] {
        let [ferf, perf] = ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} sched latency {flags}")));
        assert_eq!(ferf.lines().count(), perf.lines().count());
        assert!(
            ferf.lines().zip(perf.lines()).all(|(ours, theirs)| ours.starts_with(theirs)),
            "{ferf}{perf}"
        );
    }
    for flags in
        ["", "-wMVn --state", "-SM", "-s --state", "-I", "-w -t 13", "-S -p 11", "-t 11 --time 1.0015,1.0505"]
    {
        same_output(scratch, &format!("sched timehist {flags}"));
    }
    same_output(scratch, "sched map --compact");
    same_output(scratch, "sched -i perf.data script -F comm,cpu,time");
}

pub fn with_lost_switches() -> Scratch {
    let mut machine = Machine::new(LINUX_6_18, 2, [11, 12]);
    machine.turn(1_000_000, 0, 11, 100, 50);
    machine.switch(1_000_900, 1, (0, 0), 12);
    // CPU 1 loses a turn of task 11, and its next wakeup. It tells of that only after CPU 0 has run the task.
    machine.wake(1_001_000, 0, 0, 11);
    machine.switch(1_500_000, 0, (0, 0), 11);
    machine.switch(1_500_070, 0, (11, S), 0);
    machine.trace.lost(1_600_000, 1, 5);
    machine.switch(1_600_000, 1, (12, S), 0);
    machine.turn(1_700_000, 0, 11, 300, 50);
    machine.trace.finish()
}

#[test]
fn nothing_is_measured_across_lost_events() {
    let scratch = with_lost_switches();
    let ran = scratch.ok("ferf sched latency");
    assert_eq!(cells(&ran.out, "task11")[2..5], ["3", "200.000 us", "300.000 us"]);
    assert!(
        ran.err.contains("5 samples were lost") && ran.err.contains("2 delays and run times are unknown"),
        "{}",
        ran.err
    );
    let lines = scratch.out("ferf sched timehist");
    assert_eq!(
        line_with(&lines, "1.500070"),
        "1.500070 [0000] task11[11] 0.000 0.000 0.070",
        "its own CPU lost nothing"
    );
    assert_eq!(line_with(&lines, "1.600000"), "1.600000 [0001] task12[12] 0.000 0.000 0.000");
    assert_eq!(line_with(&scratch.out("ferf sched map"), "1.500000"), "*A0 1.500000 secs");
}

/// Records 400 tasks with the highest ids there are, each of which runs for 100 us on one of 192 CPUs.
fn large_machine() -> Scratch {
    let pids = 4_193_904..4_194_304;
    let mut machine = Machine::new(LINUX_6_18, 192, pids.clone());
    (0..).zip(pids).for_each(|(number, pid)| {
        machine.turn(1_000_000 + 200 * number, number as usize % 192, pid, 20, 100)
    });
    machine.trace.finish()
}

#[test]
fn a_large_machine_has_a_column_for_each_cpu_and_a_name_for_each_task() {
    let scratch = large_machine();
    let map = scratch.out("ferf sched map");
    let legends: std::collections::BTreeSet<&str> =
        map.lines().filter_map(|line| line.split_once(" secs ")?.1.get(..2)).collect();
    assert_eq!(legends.len(), 401, "one is the idle tasks'");
    assert_eq!(map.lines().nth(2 * 191).unwrap().find('*'), Some(2 + 4 * 191));
    assert_eq!(scratch.out("ferf sched map --cpus 191").lines().count(), 4);
    assert_eq!(cells(&scratch.out("ferf sched latency"), "TOTAL")[1..3], ["40.000 ms", "400"]);
    assert!(scratch.out("ferf sched timehist -s").contains("Total run time (msec): 40.000"));
}

/// Returns each run's four numbers.
fn runs(text: &str) -> Vec<Vec<f64>> {
    let numbers = |line: &str| line.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    text.lines().filter(|line| line.starts_with('#')).map(numbers).collect()
}

#[test]
fn replay_does_a_large_machines_work_without_descriptors_and_averages_its_runs() {
    let runs = runs(&large_machine().out("ulimit -n 16; timeout 100 ferf sched replay -r 3"));
    assert_eq!(runs.len(), 3);
    // These are lower bounds from the recording, which a busy machine cannot break.
    assert!(runs.iter().all(|run| run[0] >= 79.9 && run[2] >= 40.0), "{runs:?}");
    for (each, mean) in [(0, 1), (2, 3)] {
        assert!(
            (runs.iter().map(|run| run[each]).sum::<f64>() / 3.0 - runs[2][mean]).abs() < 0.02,
            "{runs:?}"
        );
    }
}

#[test]
fn replay_waits_for_the_waker_unless_an_interrupt_woke_the_task() {
    for (flags, wakeups) in [(0, "nr_wakeup_events: 1"), (0x08, "nr_wakeup_events: 0")] {
        let mut machine = Machine::new(LINUX_6_18, 2, [11, 12]);
        machine.switch(1_000_000, 0, (0, 0), 11);
        machine.trace.flags = flags;
        machine.wake(1_020_000, 0, 11, 12);
        machine.switch(1_020_001, 0, (11, S), 0);
        machine.switch(1_020_002, 1, (0, 0), 12);
        machine.switch(1_030_002, 1, (12, S), 0);
        let text = machine.trace.finish().out("timeout 100 ferf sched replay -r 1");
        assert_eq!(line_with(&text, "nr_wakeup"), wakeups);
        assert!(runs(&text)[0][0] >= 30.0, "one ran after the other: {text}");
    }
}

#[test]
fn replay_ends_with_an_error_when_a_thread_cannot_start() {
    needs!(Root);
    let scratch = large_machine();
    let line = "cp -L bin/ferf own; chmod a+r perf.data; \
        timeout 100 prlimit --nproc=50 setpriv --reuid 48213 --regid 48213 --clear-groups ./own sched replay -f";
    scratch.fails(line, 255, "of the 400 threads could start");
}

#[test]
fn mistakes_and_damage_are_named() {
    let mut machine = known_delays(LINUX_6_18);
    machine.trace.process(11, "a\x1b[2J\nb");
    machine.trace.hit(2_000_000, 0, 0, "sched_switch", "swapper 0");
    let scratch = machine.trace.finish();
    for line in ["latency", "timehist -Swn", "map", "replay -r 0"] {
        let ran = scratch.ok(&format!("ferf sched {line}"));
        assert!(ran.out.contains("a\\x1b[2J\\x0ab") && !ran.out.contains('\x1b'), "{line}");
        assert!(ran.err.contains("1 samples were skipped"), "{line}: {}", ran.err);
    }
    assert_eq!(
        scratch.out("ferf sched LAT -s ' Max , runtime'"),
        scratch.out("ferf sched latency -s max,runtime")
    );
    for (line, code, words) in [
        ("sched", 129, "give one of record, latency"),
        ("sched latency -s mean", 129, "'mean' is not one of avg"),
        ("sched timehist -sw", 129, "use -S"),
        ("sched replay -r often", 129, "not a whole number"),
        ("sched -i x record true", 129, "name the file with -o"),
        ("kmem stat", 255, "ferf kmem record --slab"),
        ("lock report", 255, "ferf lock record"),
    ] {
        scratch.fails(&format!("ferf {line}"), code, words);
    }
    survive_damage(&scratch, &["sched latency", "sched timehist -SwMV --state", "sched map"]);
}

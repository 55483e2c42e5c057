//! `kwork top` on made-up recordings.

use ferf_testkit::output::line_with;
use ferf_testkit::{Scratch, needs};

use super::{LAYOUTS, Machine, NET_RX, SECOND, agree};
use crate::traces::survive_damage;

impl Machine {
    fn switch(&mut self, time: u64, cpu: usize, from: i32, to: i32) {
        let name = |pid| if pid == 0 { format!("swapper/{cpu}") } else { format!("task{pid}") };
        self.hit(time, cpu, from, "sched_switch", &format!("{} {from} {} {to}", name(from), name(to)));
    }
}

/// Makes 10 ms of two CPUs, each of which switches at the start and at the end. Task 11 runs on both.
fn known_shares() -> Scratch {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.switch(0, 0, 0, 11);
    machine.irq([1000, 1500], 0, 11, 24, "eth0");
    machine.softirq([1600, 2000, 3000], 0, 11, NET_RX);
    machine.switch(4000, 0, 11, 0);
    machine.irq([5000, 5500], 0, 0, 24, "eth0");
    machine.switch(10_000, 0, 0, 12);
    machine.switch(0, 1, 0, 10);
    machine.switch(3000, 1, 10, 0);
    machine.switch(5000, 1, 0, 11);
    machine.switch(10_000, 1, 11, 0);
    machine.finish()
}

/// Returns the lines that are neither empty nor the table's heading, with single spaces and without bars.
fn lines(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.contains("PID") && !line.contains("--"));
    lines.map(|line| line.replace('|', "").split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_task_has_its_turns_without_the_interrupts_in_them() {
    let scratch = known_shares();
    let expected = [
        "Total : 20.000 ms, 2 cpus",
        "%Cpu(s): 37.50% id, 5.00% hi, 5.00% si",
        "%Cpu0 [ 25.00%]",
        "%Cpu1 [ 80.00%]",
        "11 75.00 7.500 ms task11",
        "0 55.00 5.500 ms swapper/0",
        "10 30.00 3.000 ms task10",
        "0 20.00 2.000 ms swapper/1",
    ];
    assert_eq!(lines(&scratch.out("ferf kwork top")), expected);
    assert_eq!(
        lines(&scratch.out("ferf kwork top -k sched -C 0 -n task11"))[3..],
        ["11 40.00 4.000 ms task11"]
    );
    // Half of the softirq and a part of three turns are in this stretch.
    let part = lines(&scratch.out("ferf kwork top --time 1.0025,1.0035 -s tid"));
    assert_eq!(part[..2], ["Total : 2.000 ms, 2 cpus", "%Cpu(s): 25.00% id, 0.00% hi, 25.00% si"]);
    assert_eq!(
        part[4..],
        ["0 50.00 0.500 ms swapper/1", "10 50.00 0.500 ms task10", "11 50.00 0.500 ms task11"]
    );
    survive_damage(&scratch, &["kwork top"]);
}

#[test]
fn perf_prints_the_same() {
    needs!(Perf);
    let scratch = known_shares();
    for line in [
        "top",
        "-k sched top",
        "-k sched,irq top",
        "top -s tid",
        "top -s runtime",
        "top -C 1",
        "top -n task11",
    ] {
        agree(&scratch, line);
    }
}

#[test]
fn a_task_that_is_never_switched_out_has_all_of_its_cpu() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.0.process(20, "spinner");
    machine.switch(0, 0, 10, 0);
    machine.switch(10_000, 0, 0, 10);
    // An interrupt inside a softirq is taken from the task only once.
    machine.hit(2000, 1, 20, "softirq_entry", NET_RX);
    machine.irq([2200, 2600], 1, 20, 24, "eth0");
    machine.hit(3000, 1, 20, "softirq_exit", NET_RX);
    let top = lines(&machine.finish().out("ferf kwork top -C 1"));
    assert_eq!(
        top[1..],
        ["%Cpu(s): 0.00% id, 4.00% hi, 6.00% si", "%Cpu1 [ 90.00%]", "20 90.00 9.000 ms spinner"]
    );
}

#[test]
fn a_task_goes_by_the_name_that_it_had_last() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.hit(0, 0, 0, "sched_switch", "swapper/0 0 sh 10");
    machine.hit(1000, 0, 10, "sched_switch", "make 10 swapper/0 0");
    assert_eq!(line_with(&machine.finish().out("ferf kwork top"), " 10 "), "10 100.00 1.000 ms make");
}

#[test]
fn a_turn_with_a_loss_or_without_its_start_is_left_out() {
    let mut machine = Machine::new(&LAYOUTS, &[]);
    machine.switch(0, 0, 0, 10);
    machine.0.lost(SECOND + 5000, 0, 7);
    machine.switch(6000, 0, 10, 11);
    machine.switch(7000, 0, 11, 12);
    machine.switch(9000, 0, 13, 0);
    let ran = machine.finish().ok("ferf kwork top");
    assert_eq!(lines(&ran.out)[3..], ["11 100.00 1.000 ms task11"]);
    assert!(
        ran.err.contains("events were lost") && ran.err.contains("that began them are missing"),
        "{}",
        ran.err
    );
}

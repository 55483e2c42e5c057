//! `timechart` on made-up recordings, whose times are in microseconds.

use ferf_recording::Feature;
use ferf_recording::feature::CpuTopology;
use ferf_testkit::{Scratch, needs};

use crate::traces::{KERNEL, Layout, Trace, survive_damage};

const SLEEPING: u32 = 1;
const BLOCKED: u32 = 2;
const AWAKE: u32 = u32::MAX;

const LAYOUTS: &[Layout] = &[
    (
        "sched:sched_switch",
        "char prev_comm[16]; pid_t prev_pid; int prev_prio; long prev_state; char next_comm[16]; pid_t next_pid; int next_prio",
        r#""prev_state=%s", REC->prev_state ? __print_flags(REC->prev_state, "|", { 1, "S" }, { 2, "D" }) : "R""#,
    ),
    ("sched:sched_wakeup", "char comm[16]; pid_t pid; int prio; int target_cpu", r#""pid=%d", REC->pid"#),
    ("power:cpu_idle", "u32 state; u32 cpu_id", r#""state=%u", REC->state"#),
    ("power:cpu_frequency", "u32 state; u32 cpu_id", r#""state=%u", REC->state"#),
];

fn machine(cpus: u32, stack: &[u64], names: &[&str]) -> Trace {
    let mut trace = Trace::new("6.18.0", cpus, LAYOUTS, stack);
    (10..).zip(names).for_each(|(pid, name)| trace.process(pid, name));
    trace
}

fn switch(trace: &mut Trace, time: u64, cpu: usize, previous: i32, state: u32, next: i32) {
    trace.hit(time, cpu, previous, "sched_switch", &format!("x {previous} 120 {state} x {next} 120"));
}

fn wake(trace: &mut Trace, time: u64, cpu: usize, waker: i32, woken: i32) {
    trace.hit(time, cpu, waker, "sched_wakeup", &format!("x {woken} 120 0"));
}

/// In 100 ms, task 10 runs, is blocked until task 11 wakes it, waits, runs on the other CPU, and is preempted.
fn story(stack: &[u64], names: [&str; 2]) -> Trace {
    let mut trace = machine(2, stack, &names);
    switch(&mut trace, 1000, 0, 0, 0, 10);
    trace.hit(1000, 1, 0, "cpu_frequency", "800000 1");
    trace.hit(2000, 1, 0, "cpu_idle", "3 1");
    switch(&mut trace, 21_000, 0, 10, BLOCKED, 11);
    wake(&mut trace, 51_000, 0, 11, 10);
    trace.hit(51_200, 1, 0, "cpu_idle", &format!("{AWAKE} 1"));
    switch(&mut trace, 51_500, 1, 0, 0, 10);
    trace.hit(61_000, 0, 11, "cpu_frequency", "2400000 1");
    switch(&mut trace, 76_000, 0, 11, SLEEPING, 0);
    switch(&mut trace, 86_000, 1, 10, 0, 0);
    trace.flags = 0x08;
    wake(&mut trace, 101_000, 0, 0, 11);
    trace
}

fn chart(scratch: &Scratch, flags: &str) -> String {
    scratch.out(&format!("ferf timechart -o - {flags}"))
}

/// Returns the tooltips of the groups.
fn titles(svg: &str) -> Vec<&str> {
    svg.lines().filter_map(|line| line.strip_prefix("<title>")?.strip_suffix("</title>")).collect()
}

fn labels(svg: &str) -> Vec<&str> {
    svg.lines().filter_map(|line| line.split_once("class=\"label\">")?.1.strip_suffix("</text>")).collect()
}

/// Returns an attribute of the first shape after `title`.
#[track_caller]
fn attribute<'a>(svg: &'a str, title: &str, name: &str) -> &'a str {
    let group = svg.split_once(&format!("<title>{title}</title>")).expect(title).1;
    group.split_once(&format!(" {name}=\"")).unwrap().1.split_once('"').unwrap().0
}

fn number(svg: &str, title: &str, name: &str) -> f64 {
    attribute(svg, title, name).parse().unwrap()
}

#[test]
fn each_bar_has_its_known_time_class_and_place() {
    let scratch = story(&[], ["reader", "writer"]).finish();
    assert_eq!(scratch.ok("ferf timechart").err, "Written 0.1 seconds of trace to output.svg.\n");
    let svg = scratch.out("cat output.svg");
    assert_eq!(labels(&svg), ["CPU 0", "CPU 1", "reader:10 (54.5ms)", "writer:11 (55.0ms)"]);
    let (left, ms) =
        (number(&svg, "#0 running 20.0 ms", "x"), number(&svg, "#0 running 20.0 ms", "width") / 20.0);
    for (title, class, start, length) in [
        ("10 reader running 20.0 ms", "sample", 0.0, 20.0),
        ("11 writer running 55.0 ms", "sample", 20.0, 55.0),
        ("C3 49.2 ms", "c3", 1.0, 49.2),
        ("#0 blocked 30.0 ms", "blocked", 20.0, 30.0),
        ("#1 waiting 500.0 us", "waiting", 50.0, 0.5),
        ("#1 running 34.5 ms", "sample", 50.5, 34.5),
        ("#1 waiting 15.0 ms", "WAITING", 85.0, 15.0),
    ] {
        assert_eq!(attribute(&svg, title, "class"), class);
        assert!((number(&svg, title, "x") - left - start * ms).abs() < 0.001, "{title}");
        assert!((number(&svg, title, "width") - length * ms).abs() < 0.001, "{title}");
    }
    assert!(number(&svg, "800 MHz 60.0 ms", "y1") > number(&svg, "2.40 GHz 40.0 ms", "y1"));
    let arrow = |name| number(&svg, "writer wakes up reader", name);
    assert!((arrow("x1") - left - 50.0 * ms).abs() < 0.001 && arrow("y1") > arrow("y2"));
    assert!(titles(&svg).contains(&"Wakeup from interrupt"));
}

#[test]
fn perf_has_the_same_tooltips_and_labels() {
    needs!(Perf);
    let scratch = story(&[], ["reader", "writer"]).finish();
    let (perf, ferf) = (scratch.out("perf timechart && cat output.svg"), chart(&scratch, ""));
    for text in [
        "<title>10 reader running 20.0 ms</title>",
        "<title>#1 running 34.5 ms</title>",
        "<title>#1 waiting 500.0 us</title>",
        "<title>#0 blocked 30.0 ms</title>",
        " wakes up reader</title>",
        ">reader:10 (54.5ms)<",
    ] {
        assert!(perf.contains(text) && ferf.contains(text), "{text}: {:?}", titles(&perf));
    }
}

#[test]
fn flags_choose_the_rows_and_their_colours() {
    let mut trace = story(&[], ["reader", "writer"]);
    let places = vec![(0, 1), (0, 0)];
    trace.features.push(Feature::CpuTopology(CpuTopology { places, ..CpuTopology::default() }));
    let scratch = trace.finish();
    let rows = |flags| labels(&chart(&scratch, flags)).join(", ");
    assert_eq!([rows("-P"), rows("-n 0"), rows("-P -t")], ["CPU 0, CPU 1", "CPU 0, CPU 1", "CPU 1, CPU 0"]);
    assert_eq!(rows("-p writer"), "CPU 0, CPU 1, writer:11 (55.0ms)");
    assert_eq!(rows("-p 10 -p writer"), rows(""));
    let without_power = chart(&scratch, "-T -w 2500");
    assert!(without_power.contains("<svg width=\"2500\""));
    assert!(!without_power.contains("class=\"c3\"") && !without_power.contains("class=\"pstate\""));
    let turns = ["#0 running 20.0 ms", "#1 running 34.5 ms", "#0 running 55.0 ms"];
    for (flag, expected) in [
        ("reader", [true, true, false]),
        ("30000000", [false, true, true]),
        ("'50 ms'", [false, false, true]),
    ] {
        let svg = chart(&scratch, &format!("--highlight {flag}"));
        assert_eq!(turns.map(|title| attribute(&svg, title, "class") == "sample_hi"), expected, "{flag}");
    }
    assert!(scratch.ok("ferf timechart -p nobody").err.contains("-p nobody matches no task"));
    scratch.fails("ferf timechart -P -T", 129, "exclude each other");
    scratch.ok("ferf timechart --symfs .,hierarchy");
    scratch.fails("ferf timechart --symfs .,flat", 129, "lacks the layout");
    scratch.fails("ferf timechart -w 0", 129, "pixels");
    scratch.fails("ferf timechart -o perf.data", 255, "perf.data");
    scratch.fails("ferf timechart recrod", 129, "no subcommand");
}

#[test]
fn tasks_that_ran_briefly_are_shown_only_to_reach_the_number() {
    let mut trace = machine(1, &[], &["long", "short", "tiny"]);
    for (time, previous, next) in [(1000, 0, 10), (21_000, 10, 11), (23_000, 11, 12), (23_005, 12, 0)] {
        switch(&mut trace, time, 0, previous, SLEEPING, next);
    }
    let scratch = trace.finish();
    assert_eq!(["-n 1", "-n 2", ""].map(|flags| labels(&chart(&scratch, flags)).len() - 1), [1, 2, 3]);
}

#[test]
fn any_name_gives_valid_xml_and_stacks_have_names_but_no_kernel_addresses() {
    needs!(Program("python3"));
    let scratch =
        story(&[KERNEL + 0x10, KERNEL + 0x110], ["<a&b>]]>\"'", "\x01\n\u{ffff}é--></svg>"]).finish();
    let symbols = format!(
        "{KERNEL:x} T _text\n{:x} T inner<int>\n{:x} T outer\n{:x} T _etext\n",
        KERNEL + 8,
        KERNEL + 0x100,
        KERNEL + 0x200
    );
    std::fs::write(scratch.path("kallsyms"), symbols).unwrap();
    scratch.ok("ferf timechart --kallsyms kallsyms");
    let script =
        "import xml.etree.ElementTree as tree; print(*tree.parse('output.svg').getroot().itertext())";
    let text = scratch.out(&format!("python3 -c \"{script}\""));
    assert!(text.contains("10 <a&b>]]>\"' running 20.0 ms"), "{text}");
    for heading in ["Switched because:", "Waiting on:"] {
        assert!(
            text.contains(&format!("{heading}\n..... [hidden] inner<int>\n..... [hidden] outer\n")),
            "{text}"
        );
    }
    assert!(!text.contains("ffffffff81"));
}

#[test]
fn a_thread_has_one_row_for_each_name_even_if_it_goes_back_to_one() {
    let mut trace = machine(1, &[], &["sh"]);
    for (time, name) in [(1000, "sh"), (11_000, "app"), (21_000, "sh")] {
        switch(&mut trace, time, 0, 0, 0, 10);
        trace.rename(time + 1, 10, name);
        switch(&mut trace, time + 2000, 0, 10, SLEEPING, 0);
    }
    let svg = chart(&trace.finish(), "");
    assert_eq!(labels(&svg), ["CPU 0", "sh:10 (4.0ms)", "app:10 (2.0ms)"]);
    assert_eq!(svg.matches("class=\"process\"").count(), 3);
}

#[test]
fn no_bar_spans_lost_events() {
    let mut trace = machine(1, &[], &["task"]);
    switch(&mut trace, 1000, 0, 0, 0, 10);
    trace.lost(50_000, 0, 7);
    switch(&mut trace, 60_000, 0, 10, SLEEPING, 0);
    switch(&mut trace, 70_000, 0, 0, 0, 10);
    switch(&mut trace, 72_000, 0, 10, SLEEPING, 0);
    let ran = trace.finish().ok("ferf timechart -o -");
    assert_eq!(titles(&ran.out), ["timechart", "10 task running 2.0 ms", "#0 running 2.0 ms"]);
    assert!(ran.out.contains("class=\"lost\"") && ran.err.contains("1 bars are missing"), "{}", ran.err);
}

#[test]
fn a_crowded_chart_keeps_the_sum_of_its_turns() {
    const TURNS: u64 = 45_000;
    let mut trace = machine(1, &[], &["task"]);
    for turn in 0..TURNS {
        switch(&mut trace, 1000 + 4 * turn, 0, 0, 0, 10);
        switch(&mut trace, 1001 + 4 * turn, 0, 10, SLEEPING, 0);
    }
    let ran = trace.finish().ok("ferf timechart -P -o -");
    assert!(ran.err.contains("too many bars") && ran.out.len() < 200_000, "{}", ran.err);
    let sums = titles(&ran.out).into_iter().filter_map(|title| title.split_once(" times running, in all "));
    let parsed = sums.map(|(count, time)| {
        (count.parse::<u64>().unwrap(), time.trim_end_matches(" us").parse::<f64>().unwrap())
    });
    let (count, us) = parsed.fold((0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    assert!(count == TURNS && (us - TURNS as f64).abs() < 50.0, "{count} turns of {us} us");
}

#[test]
fn calls_are_merged_lengthened_and_skipped_as_asked() {
    let (enter, exit) =
        (("int nr; unsigned long fd", r#""%lu", REC->fd"#), ("int nr; long ret", r#""%ld", REC->ret"#));
    let layouts = [
        ("syscalls:sys_enter_read", enter.0, enter.1),
        ("syscalls:sys_exit_read", exit.0, exit.1),
        ("syscalls:sys_enter_sendto", enter.0, enter.1),
        ("syscalls:sys_exit_sendto", exit.0, exit.1),
    ];
    let mut trace = Trace::new("6.18.0", 1, &layouts, &[]);
    trace.process(10, "server");
    for (start, length, name, fd, result) in [
        (1000, 10, "read", 3, 1024),
        (1500, 10, "read", 3, 1024),
        (11_000, 10, "read", 4, -11),
        (21_000, 80_000, "sendto", 5, 1024),
    ] {
        trace.hit(start, 0, 10, &format!("sys_enter_{name}"), &format!("0 {fd}"));
        trace.hit(start + length, 0, 10, &format!("sys_exit_{name}"), &format!("0 {result}"));
    }
    let scratch = trace.finish();
    let (svg, [reads, failure, send]) =
        (chart(&scratch, ""), ["fd=3 error=0 merges=1", "fd=4 error=-11 merges=0", "fd=5 error=0 merges=0"]);
    assert_eq!(labels(&svg), ["server:10 (3.0 Kbytes)"]);
    assert_eq!([reads, failure, send].map(|title| attribute(&svg, title, "class")), ["disk", "error", "net"]);
    assert!((number(&svg, reads, "width") / number(&svg, send, "width") - 1.5 / 80.0).abs() < 1e-6);
    assert_eq!(number(&svg, reads, "y") + number(&svg, reads, "height"), number(&svg, send, "y"));
    assert_eq!(number(&svg, reads, "height"), 2.0 * number(&svg, send, "height"));
    assert!(svg.contains("2 × read on fd 3, 2048 bytes, 20.0 us"));
    let apart = "fd=3 error=0 merges=0";
    assert_eq!(titles(&chart(&scratch, "--io-min-time 100us --io-skip-eagain"))[1..], [apart, apart, send]);
    assert_eq!(
        titles(&chart(&scratch, "--io-min-time 0 --io-merge-dist 490us"))[1..],
        [reads, failure, send]
    );
}

#[test]
fn damage_gives_a_chart_or_a_reason() {
    survive_damage(&story(&[KERNEL], ["reader", "writer"]).finish(), &["timechart -t"]);
}

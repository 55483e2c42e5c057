//! Decoding hardware traces: ones that are made from a single-stepped run, and real ones without their programs.

use std::fs;

use ferf_testkit::stepped::{Op, Stepped};
use ferf_testkit::traced::Tracing;
use ferf_testkit::{Scratch, needs};

use crate::{same_output, same_rows, scratch};

/// perf names the stubs of indirect functions wrongly, so long outputs are compared without names.
const BRANCHES: &str = "--ns --itrace=be -F tid,event,flags,ip,addr,dso";

/// Makes a directory with the program `flow`, and its run.
pub fn with_run() -> (Scratch, Stepped) {
    let scratch = scratch();
    scratch.compile("stepper.c", "");
    scratch.compile("flow.c", "-O1 -Wl,-z,now");
    let run = Stepped::parse(&scratch.out("./stepper ./flow"));
    assert!(run.steps.len() > 5000);
    (scratch, run)
}

pub fn write_pt(scratch: &Scratch, run: &Stepped, how: &Tracing) {
    run.write_trace(&scratch.path("perf.data"), Some(how), &[(0, 0, run.pt(0..run.steps.len(), how))]);
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim(), 16).unwrap_or_else(|_| panic!("`{text}` is no address"))
}

/// Returns each instruction that `tool` finds.
pub fn instructions(scratch: &Scratch, tool: &str) -> Vec<u64> {
    scratch.out(&format!("{tool} script --itrace=i1i -F ip")).lines().map(hex).collect()
}

/// Returns each branch in user space that `tool` finds.
pub fn branches(scratch: &Scratch, tool: &str) -> Vec<(u64, u64)> {
    let text = scratch.out(&format!("{tool} script --itrace=b -F ip,addr"));
    let all = text.lines().map(|line| line.split_once("=>").map(|(from, to)| (hex(from), hex(to))).unwrap());
    all.filter(|(from, _)| from >> 63 == 0).collect()
}

pub fn stepped_instructions(run: &Stepped) -> Vec<u64> {
    run.steps.iter().map(|&(ip, _)| ip).collect()
}

pub fn stepped_branches(run: &Stepped) -> Vec<(u64, u64)> {
    let taken = (0..run.steps.len()).filter_map(|step| Some((run.steps[step].0, run.target(step)?)));
    taken.filter(|&(_, to)| to != 0).collect()
}

#[test]
fn the_flow_equals_the_single_stepped_run_and_perfs() {
    needs!(Perf);
    let (scratch, run) = with_run();
    let after_return = (2000..).find(|&step| run.steps[step - 1].1 == Op::Return).unwrap();
    let (start, end, ..) = run.maps[0];
    for how in [
        Tracing::default(),
        Tracing { compresses_returns: false, timed: false, ..Tracing::default() },
        Tracing { lost: after_return..after_return + 500, ..Tracing::default() },
        Tracing { only: start..end, compresses_returns: false, ..Tracing::default() },
    ] {
        write_pt(&scratch, &run, &how);
        let mut expected = stepped_instructions(&run);
        expected.drain(how.lost.clone());
        expected.retain(|ip| how.only.contains(ip));
        assert!(instructions(&scratch, "ferf") == expected, "{how:?}");
        // perf follows a filter only if the recording states it.
        if how.only.start == 0 {
            assert!(instructions(&scratch, "perf") == expected, "{how:?}");
            // At an overflow, perf's time can go back.
            same_output(&scratch, &format!("script {BRANCHES} | sed 's/ time [0-9.]*//'"));
        }
        let ran = scratch.ok("ferf script --itrace=e");
        let told = [ran.out.contains("Overflow packet"), ran.err.contains("dropped trace")];
        assert_eq!(told, [!how.lost.is_empty(); 2], "{ran:?}");
    }
}

#[test]
fn a_thread_that_moves_between_cpus_is_shown_as_perf_shows_it() {
    needs!(Perf);
    let ((scratch, run), how) = (with_run(), Tracing::default());
    let parts = [(0, 0..3000), (1, 3000..run.steps.len())]
        .map(|(cpu, steps)| (cpu, steps.start, run.pt(steps, &how)));
    run.write_trace(&scratch.path("perf.data"), Some(&how), &parts);
    for flags in [
        "--ns -F -sym,-symoff,+addr",
        "--itrace=cr -F +flags | sed -n 1,60p",
        "--itrace=i1i --ns -F cpu,time,flags,ip,insn,insnlen",
        "--itrace=i50il4 -F period,ip,brstack",
        "--itrace=i50is3 -F ip",
        "--itrace=i50ig -F period,ip,sym | sed -n 1,100p",
        "--insn-trace -F -sym,-symoff",
        "--call-trace | sed -n 1,30p",
        "--call-ret-trace | sed -n 1,60p",
        "--no-itrace --show-switch-events",
    ] {
        same_output(&scratch, &format!("script {flags}"));
    }
    // Unasked, perf adds a column of latency to a recording with context switches.
    same_rows(&scratch, "--itrace=i10i -F overhead,sample,period,comm,dso");
    same_rows(&scratch, "--itrace=b -F overhead,sample,period,cpu,dso");
    assert!(scratch.out("ferf report --stdio --itrace=i1ig").contains("fibonacci"));
    assert!(scratch.ok("ferf report --stdio --no-itrace").err.contains("not decoded"));
}

#[test]
fn the_branch_trace_store_gives_every_taken_branch() {
    needs!(Perf);
    let (scratch, run) = with_run();
    run.write_trace(&scratch.path("perf.data"), None, &[(0, 0, run.bts())]);
    assert!(branches(&scratch, "ferf") == stepped_branches(&run));
    // perf loses the last record of each piece, and the first piece has 192.
    same_output(&scratch, &format!("script {BRANCHES} | sed -n 1,191p"));
    same_output(&scratch, "script | sed -n 1,10p");
    same_output(&scratch, &format!("report -D {PACKETS}"));
}

#[test]
fn inject_stores_the_samples_for_any_reader() {
    needs!(Perf);
    let (scratch, run) = with_run();
    write_pt(&scratch, &run, &Tracing::default());
    scratch.fails("ferf inject -i perf.data -o copy", 255, "--itrace");
    scratch.ok("mv perf.data trace && ferf inject --itrace=i1i -i trace -o perf.data");
    for tool in ["ferf", "perf"] {
        let text = scratch.out(&format!("{tool} script -F hw:ip"));
        assert!(text.lines().map(hex).eq(stepped_instructions(&run)), "{tool}");
    }
}

#[test]
fn strip_keeps_only_what_the_samples_of_the_trace_need() {
    needs!(Perf);
    let (scratch, run) = with_run();
    write_pt(&scratch, &run, &Tracing { timed: true, ..Tracing::default() });
    let switches = |file: &str| {
        scratch.out(&format!("ferf script -i {file} -F tid --show-switch-events")).matches("SWITCH").count()
    };
    scratch.ok("ferf inject --itrace=i1i -i perf.data -o whole
        for tool in ferf perf; do $tool inject --itrace=i1i --strip -i perf.data -o by-$tool; done");
    assert_eq!(["whole", "by-ferf", "by-perf"].map(switches), [1, 0, 0]);
    assert!(scratch.out("perf script -i by-ferf -F hw:ip").lines().map(hex).eq(stepped_instructions(&run)));
}

#[test]
fn a_trace_without_its_program_or_with_garbage_says_so() {
    let (scratch, run) = with_run();
    let how = Tracing::default();
    let mut trace = run.pt(0..run.steps.len(), &how).repeat(20);
    trace.iter_mut().enumerate().step_by(61).for_each(|(at, byte)| *byte = (at * 37 / 3) as u8);
    for (file, how) in [("pt", Some(&how)), ("bts", None)] {
        run.write_trace(&scratch.path(file), how, &[(0, 0, trace.clone())]);
        let ran = scratch.ok(&format!("timeout 60 ferf script --itrace=i1ibgl -i {file} > /dev/null"));
        assert!(ran.err.contains("instruction trace errors"), "{}", ran.err);
        scratch.ok(&format!("timeout 60 ferf report -D -i {file} > /dev/null"));
    }
    write_pt(&scratch, &run, &how);
    fs::remove_file(scratch.path("flow")).unwrap();
    let said = scratch.ok("ferf report --stdio").err;
    assert!(said.contains("/flow: the code is missing") && said.contains("--symfs"), "{said}");
    scratch.fails("ferf script --itrace=q", 129, "ferf does not have yet");
    scratch.fails("ferf script -F ipc", 129, "ferf does not have yet");
}

/// This filter keeps the lines of `-D` that are about a trace.
const PACKETS: &str = r"| grep -E '^\.  [0-9a-f]{8}:|^  [A-Z][A-Za-z: .-]* [0-9x]*$|^  (TSC|MTC|NoRET|Filter)|Intel|: PERF_RECORD_(AUX|ITRACE|SWITCH)'";

#[test]
fn real_traces_have_perfs_packets() {
    needs!(Perf, Recordings);
    let scratch = scratch();
    let [file, piped] = ["", "piped."]
        .map(|form| format!("'{}/perf.data.{form}intel_pt-4.14'", needs::recordings().display()));
    same_output(&scratch, &format!("report -f -D -i {file} {PACKETS}"));
    same_output(&scratch, &format!("script -f --itrace=p -F synth:time,event,synth -F hw: -i {file}"));
    // perf does not notice when it finds its way again inside a transaction.
    same_output(
        &scratch,
        &format!("script -f --ns --itrace=b -F tid,time,flags,ip,addr -i {file} | sed 's/(x)/   /'"),
    );
    // The samples beside the trace stay as they are.
    let samples =
        |flags| scratch.out(&format!("ferf script -f {flags} -i {file} | grep cycles: | tr -s ' '"));
    assert_eq!(samples(""), samples("--no-itrace"));
    // perf cannot read the piped one.
    let packets = scratch.out(&format!("cat {piped} | ferf report -D -i - {PACKETS}"));
    assert!(packets.matches("PSBEND").count() >= 2 && !packets.contains("Bad packet"));
    let decoded = |line: String| scratch.out(&format!("{line} --itrace=bpe -F tid,time,event,ip"));
    let from_file = decoded(format!("ferf script -f -i {piped}"));
    assert!(from_file.contains("psb:") && from_file == decoded(format!("cat {piped} | ferf script -i -")));
}

#[test]
fn packets_that_no_recording_has_are_listed_and_decoded_as_in_perf() {
    needs!(Perf);
    let ((scratch, run), how) = (with_run(), Tracing { power_events: true, ..Tracing::default() });
    let rare: [&[u8]; 14] = [
        b"\x02\x12ferf",
        b"\x02\x32\x01\x02\x03\x04\x05\x06\x07\x08",
        b"\x02\xc2\x21\0\0\0\x01\0\0\0",
        b"\x02\x22\x80\x21",
        b"\x02\x62",
        b"\x02\xa2\x21\x01\0\0\0",
        b"\x02\x03\x1e\0",
        b"\xff\x03\x10",
        b"\x02\x43\x11\x22\x33\x44\x55\x66",
        b"\x02\xc8\x11\x22\x33\x44\x55",
        b"\x02\xc3\x88\x01\x02\x03\x04\x05\x06\x07\x08",
        b"\x02\x63\x81\x0c\x01\x02\x03\x04\x02\x33",
        b"\x02\x53\x01\x01\x02\x03\x04\x05\x06\x07\x08\x02\x13\x01\x0e",
        b"\x99\x21\x02\x83\x02\xf3\xad",
    ];
    let write = |count: usize| {
        let trace = [run.pt(0..100, &how), rare[..count].concat(), vec![0; 16]].concat();
        run.write_trace(&scratch.path("perf.data"), Some(&how), &[(0, 0, trace)]);
    };
    write(rare.len());
    same_output(&scratch, &format!("report -D {PACKETS}"));
    write(7);
    // perf drops these two unless an address follows them.
    same_output(&scratch, "script --itrace=pw -F synth:event,synth | grep -v -e mwait: -e pwre:");
}

#[test]
fn a_graph_of_one_function_has_all_its_calls_and_no_others() {
    needs!(Perf);
    let (scratch, run) = with_run();
    write_pt(&scratch, &run, &Tracing::default());
    for view in ["--call-trace", "--call-ret-trace"] {
        let line = format!("script {view} --graph-function fibonacci");
        let lines = |command: &str| scratch.out(&format!("{command} | grep -c fibonacci"));
        assert_eq!(lines(&format!("ferf {line}")), lines(&format!("perf script {view}")), "{view}");
        assert!(!scratch.out(&format!("ferf {line}")).contains("pick"));
    }
    assert!(scratch.out("ferf script --insn-trace=disasm").contains("call   fibonacci+0x0"));
}

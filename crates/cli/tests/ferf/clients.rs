//! The command lines of programs that drive perf, run through a link named `perf`.

use std::os::unix::process::ExitStatusExt;

use ferf_testkit::{Scratch, needs};
use regex_lite::Regex;

use crate::{until, with_calls};

fn as_perf() -> Scratch {
    let scratch = with_calls();
    scratch.ok("ln -s ferf bin/perf");
    scratch
}

#[track_caller]
fn assert_matches(text: &str, pattern: &str) {
    assert!(
        Regex::new(&format!("(?m){pattern}")).unwrap().is_match(text),
        "no {pattern} in:\n{}",
        &text[..text.len().min(2000)]
    );
}

#[test]
fn cargo_flamegraph() {
    needs!(Events);
    let scratch = as_perf();
    let ran = scratch.run("exec perf record -F 997 --call-graph dwarf,64000 -g -o x sh -c './calls tree 30; kill -INT $PPID; exec sleep 60'");
    assert_eq!(ran.status.signal(), Some(libc::SIGINT));
    assert!(scratch.out("perf evlist -v -i x").contains("sample_stack_user: 64000"));
    assert_matches(&scratch.out("perf script --force -i x --no-inline"), r"^calls +\d+ +\d+\.\d{6}: ");
}

#[test]
#[ignore = "needs cargo-flamegraph"]
fn the_real_cargo_flamegraph_draws_the_call_tree() {
    needs!(Events, CargoFlamegraph);
    let (scratch, program) = (crate::scratch(), needs::installed("flamegraph/bin/flamegraph"));
    scratch.compile("calls.c", "-g -fomit-frame-pointer");
    scratch.ok(&format!("PERF=ferf '{}' -- ./calls tree 600", program.display()));
    assert!(scratch.out("ferf report --header-only").contains("(ferf "));
    let picture = scratch.out("cat flamegraph.svg");
    let share = |name: &str| -> f64 {
        let title = Regex::new(&format!(r"<title>{name} \([\d,]+ samples, ([\d.]+)%")).unwrap();
        title.captures(&picture).unwrap()[1].parse().unwrap()
    };
    assert!(share("main") > 90.0 && (2.0..4.5).contains(&(share("heavy") / share("light"))));
}

#[test]
#[ignore = "needs hotspot"]
fn hotspots_reader_finds_every_sample_and_unwinds() {
    needs!(Events, Hotspot);
    let scratch = with_calls();
    for flags in [
        "-g",
        "--call-graph dwarf",
        "--call-graph unwind",
        "-g --sample-cpu --switch-events -e cpu-clock,faults",
    ] {
        scratch.ok(&format!("ferf record {flags} -o x ./calls tree 50"));
        let parse = format!("{} --input x", needs::HOTSPOT_PARSER);
        let samples = crate::count(&scratch, "ferf", "x");
        assert_matches(&scratch.out(&format!("{parse} --print-stats")), &format!("^samples: {samples}$"));
        let stream = scratch.out(&parse);
        assert!(["leaf", "heavy", "light", "main"].iter().all(|name| stream.contains(name)), "{flags}");
    }
}

#[test]
fn flame_graph_scripts_and_the_firefox_profiler() {
    needs!(Events);
    let scratch = as_perf();
    scratch.ok("perf record -g -F 999 --sample-cpu ./calls > /dev/null");
    assert_matches(&scratch.out("perf script --header"), r"^# cmdline : .*perf record -g -F 999");
    assert_matches(
        &scratch.out("perf script -F +pid"),
        r"^calls +\d+/\d+ +\[\d{3}\] +\d+\.\d{6}: +\d+ \S+: \n\t +[0-9a-f]+ leaf\+0x[0-9a-f]+ \(/.*/calls\)$",
    );
    assert_eq!(
        scratch.out("perf script -F+srcline --addr2line=/absent"),
        scratch.out("perf script -F+srcline")
    );
    assert_matches(
        &scratch.out("perf script -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace"),
        r"^calls +\d+/\d+ +\[\d+\] +[\d.]+: \S+: \n\t +[0-9a-f]+ leaf \(",
    );
}

#[test]
fn hotspot() {
    needs!(Events);
    let scratch = as_perf();
    let (options, help) = (scratch.out("perf version --build-options"), scratch.out("perf record --help"));
    assert!(
        options.contains("zstd: [ on  ]")
            && options.contains("aio: [ on  ]")
            && options.contains("libtraceevent")
    );
    assert!(
        ["--sample-cpu", "--switch-events", "--aio", "--compression-level"]
            .iter()
            .all(|flag| help.contains(flag))
    );
    scratch.ok(
        "mkfifo a b go; sh -c 'read _ < go; exec ./calls' & program=$!
         perf record -o x --call-graph fp --event cpu-clock --pid $program -z --compression-level=3 --aio --sample-cpu --switch-events \
           --mmap-pages 64 -D -1 --control fifo:a,b &
         echo enable > a; head -c 5 b; echo > go; wait $!",
    );
    assert!(scratch.out("perf report -i x").contains("[.] leaf"));
}

#[test]
fn jmh() {
    needs!(Events);
    let scratch = as_perf();
    let ran = scratch.ok("perf record -q --event cpu-clock -o - echo 1");
    assert!(ran.out.starts_with("PERFILE2") && ran.err == "1\n");
    scratch.ok("perf record --freq max --event cpu-clock --output x ./calls tree 20");
    assert_matches(
        &scratch.out("perf script --fields time,event,ip,sym,dso --input x"),
        r"^ *\d+\.\d{6}: cpu-clock(:u)?: +[0-9a-f]+ leaf \(.*calls\)$",
    );
}

#[test]
fn rustc_perf() {
    needs!(Events);
    let scratch = as_perf();
    let ran = scratch.run(
        "perf record --call-graph=dwarf --output=perf --freq=299 --event=cycles:u,instructions:u ./calls",
    );
    if ran.status.success() {
        assert_eq!(scratch.out("perf evlist -i perf"), "cycles:u\ninstructions:u\n");
    } else {
        assert!(
            ran.err.contains("cannot open `instructions:u`: this machine has no hardware counter"),
            "{}",
            ran.err
        );
    }
}

#[test]
fn gprofiler() {
    needs!(Events);
    let scratch = as_perf();
    let dumps = |count| until(&format!("test $(grep -c Dump log) -ge {count}"));
    scratch.ok(&format!(
        "perf record -F 110 -g -o x -m 129 -k 1 --switch-output=600s,signal --switch-max-files=1 ./calls tree 60000 2> log &
         {}; kill -USR2 $!; {}; sleep 0.5; kill -USR2 $!; {}; ls x.* > kept; cp x.* second; kill $!; wait",
        until("test -s x"),
        dumps(1),
        dumps(2)
    ));
    assert_matches(&scratch.out("cat kept"), r"\Ax\.\d{16}\n\z");
    assert_matches(&scratch.out("perf script -F +pid -i second"), r"^calls +\d+/\d+ .*\n.* leaf");
    scratch.ok("perf record -o /dev/null true && perf record --switch-output=1s -o /dev/null true && test -c /dev/null -a ! -e /dev/null.old");
}

#[test]
fn cpythons_docs() {
    needs!(Events);
    let scratch = as_perf();
    assert_matches(
        &scratch.out("perf record -F 9999 -g -o perf.data ./calls; perf report --stdio -n -g"),
        r"^# Children +Self +Samples +Command",
    );
}

#[test]
fn bolt_and_llvm_profgen() {
    needs!(Events);
    let scratch = as_perf();
    scratch.ok("perf record -e cpu-clock:u -o perf.data ./calls tree 20");
    assert_matches(&scratch.out("perf script -f -F pid,event,ip"), r"^ *\d+ cpu-clock:u: +[0-9a-f]+$");
    let ran = scratch.run("perf script -f -F pid,event,addr,ip");
    assert_eq!(
        ran.err,
        "Samples for 'cpu-clock:u' event do not have ADDR attribute set. Cannot print 'addr' field.\n"
    );
    assert_matches(
        &scratch.out("perf script --show-mmap-events --no-itrace"),
        r"PERF_RECORD_MMAP2 \d+/\d+: \[0x[0-9a-f]+\(0x[0-9a-f]+\) @ \w+ .*\]: r-xp /.*/calls$",
    );
    assert_matches(&scratch.out("perf script --show-task-events"), r"PERF_RECORD_COMM exec: calls:\d+/\d+$");
    assert_matches(
        &scratch.out("perf script --show-mmap-events -F comm,pid"),
        r"^ +calls +\d+ PERF_RECORD_MMAP2 ",
    );
}

#[test]
fn jmh_counts() {
    needs!(Events);
    let scratch = as_perf();
    let ran = scratch.ok("perf stat --log-fd 2 --delay 10 --detailed --detailed --detailed ./calls tree 100");
    assert_matches(
        &ran.err,
        r"\A\n Performance counter stats for './calls tree 100':\n\n.* context-switches.*\n.*\n.*\n +[\d.]+ msec task-clock",
    );
    assert_matches(&ran.err, r"(?s: cpu-cycles.*)\n\n.*elapsed\n\n.*user\n.*sys\n\n\n\z");
    let ran = scratch
        .ok("perf stat --field-separator , --interval-print 20 --event task-clock,cycles ./calls tree 100");
    assert_matches(
        &ran.err,
        r"\A(\d+\.\d{9},[^,]+,(msec)?,(task-clock|cycles)(:u)?,\d+,[\d.]+,[\d.]*,[^,\n]*\n){6,}\z",
    );
}

#[test]
fn rustc_perf_counts() {
    needs!(Events);
    let out = as_perf().out("perf stat -x';' -e instructions:u,task-clock,faults --log-fd 1 ./calls tree 10");
    assert_matches(
        &out,
        r"\A[^;]+;;instructions:u;\d+;100\.00;.*\n[\d.]+;msec;task-clock(:u)?;\d+;100\.00;.*\n\d+;;faults.*;100\.00;.*\n\z",
    );
}

#[test]
fn toplev() {
    let scratch = crate::with_machines();
    assert_eq!(scratch.out("ln -s ferf bin/perf; perf --version").split(' ').nth(2), Some("7.3"));
    let flags = "-x';' --log-fd 7 -I 500 -a -A -e '{cpu/event=0x3c,percore=1/,cpu/event=0xc0/}' --percore-show-thread";
    let live = scratch.out(&format!("on intel perf stat record -o x {flags} sleep 0.1 7>&1"));
    // CPUs 0 and 4 are the threads of one core.
    assert_matches(&live, r"\A0\.\d{9};CPU0;122560440;;cpu/event=0x3c,percore=1/;800000000;100\.00;;$");
    assert_matches(&live, r"^0\.\d{9};CPU4;122560440;");
    assert_matches(
        &scratch.ok("perf stat report -x';' -i x").err,
        r"^0\.\d{9};CPU7;193280671;;cpu/event=0xc0/;400000000;100\.00;;\n\z",
    );
}

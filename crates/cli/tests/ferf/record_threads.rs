//! `record`: the threads that empty the rings, the directory that `--threads` writes, and what is read from `/proc`.

use std::fs::{self, File};
use std::process::Child;

use ferf_recording::{Description, Input, Packing, Recording, Scanned, Sink, Writer};
use ferf_testkit::spread::{self, EVERY_FAULT};
use ferf_testkit::{Scratch, description_of, needs};

use crate::{count, json_rows, record_targets, samples_of, scratch, until, with_calls};

const PAGES: usize = 100;

fn with_spread() -> Scratch {
    let scratch = scratch();
    scratch.compile("spread.c", "");
    scratch
}

fn record_spread(scratch: &Scratch, flags: &str) {
    scratch.ok(&format!("ferf record -q {EVERY_FAULT} -m 8M {flags} -o x ./spread {PAGES} > children"));
}

#[test]
fn every_way_to_share_the_rings_gives_both_tools_each_sample_once() {
    needs!(Perf, Root);
    let scratch = with_spread();
    let cpu = scratch.out("grep Cpus_allowed_list /proc/self/status | grep -o '[0-9]*' | head -1");
    // This names one ring, and leaves the others to the recorder's own thread.
    let given = format!("-g --threads={0}/{0}", cpu.trim());
    for flags in [
        "-g --threads",
        "-g --threads=core -z",
        "--call-graph unwind,8192 --threads=package",
        "--call-graph dwarf --threads=NUMA -z",
        &given,
        "-g --threads --overwrite -z",
        "-g --affinity cpu",
        "--call-graph unwind,8192 --affinity node -z",
        "-g --mmap-flush 1M",
    ] {
        record_spread(&scratch, flags);
        assert_eq!(scratch.path("x/data.0").is_file(), flags.contains("--threads"), "{flags}");
        ["ferf", "perf"].iter().for_each(|tool| spread::check(&scratch, tool, "x", PAGES));
    }
}

#[test]
fn a_directory_is_private_keeps_its_names_and_becomes_old_like_a_file() {
    needs!(Events);
    let scratch = with_calls();
    scratch.ok(
        "ferf record -N -o x ./calls tree 20; cp x first; ferf record -N --threads -o x/ ./calls tree 50",
    );
    scratch.ok("cmp first x.old");
    assert_eq!(scratch.out("stat -c %a x x/data x/data.0"), "700\n600\n600\n");
    scratch.ok("ferf record -N --threads -o x true; rm calls");
    assert!(samples_of(&json_rows(&scratch, "-i x.old"), "symbol", "leaf") > 0);
    scratch.ok("mkdir empty; ferf record --threads -o empty true; test -f empty/data; ! test -e empty.old");

    scratch.ok("mkdir work; echo kept > work/notes; cp x/data before");
    scratch.fails("ferf record --threads -o work true", 255, "not empty");
    scratch.fails("ferf record --threads -o . true", 255, "not empty");
    scratch.fails("ferf record --threads -o x ./missing", 255, "cannot run");
    assert_eq!(
        scratch.out("cmp before x/data && ls -A work; ls -A | grep -c '^.ferf' || true"),
        "notes\n0\n"
    );
}

#[test]
fn a_directory_is_guarded_while_it_grows_and_can_be_read_after_a_kill() {
    needs!(Events);
    let scratch = with_calls();
    for flags in ["", "-z"] {
        let mut program = scratch.command("exec ./calls tree 600000").spawn().unwrap();
        let line = format!("exec ferf record -q --threads {flags} -o x{flags} -p {}", program.id());
        let mut recorder = scratch.command(&line).spawn().unwrap();
        let written = scratch.run(&until(&format!("ferf script -F ip,sym -i x{flags} 2>&1 | grep -c leaf")));
        let second = scratch.run(&format!("ferf record -o x{flags} true"));
        for child in [&mut recorder, &mut program] {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        assert!(
            written.err.is_empty() && second.err.contains("another recorder"),
            "{}{}",
            written.err,
            second.err
        );
        assert!(samples_of(&json_rows(&scratch, &format!("-i x{flags}")), "symbol", "leaf") > 0);
    }
}

#[test]
fn what_cannot_go_with_threads_is_refused_by_name() {
    needs!(Events);
    let scratch = scratch();
    for (flags, code, words) in [
        ("--threads=sockets", 129, "expected cpu, core, package, numa"),
        ("--threads=0/0:0/1", 129, "CPU 0 is given to two threads"),
        ("--threads=60000/0", 255, "CPU 60000, which is not online"),
        ("--threads --aio", 255, "cannot be used with --aio"),
        ("--threads --affinity cpu", 255, "cannot be used with --affinity"),
        ("--threads --per-thread", 255, "cannot be used with --per-thread"),
        ("--threads --switch-output", 129, "cannot be switched"),
        ("--threads -o - > piped", 255, "writes a directory"),
        ("--affinity socket", 129, "node"),
        ("--synth files", 129, "mmap"),
        ("-r 100", 129, "from 1 to 99"),
    ] {
        scratch.fails(&format!("ferf record -o x {flags} true"), code, words);
    }
    assert!(!scratch.path("x").exists());
}

#[test]
fn shares_that_are_compressed_apart_are_one_stream_for_both_tools() {
    needs!(Perf, Root);
    let scratch = with_spread();
    record_spread(&scratch, "--call-graph dwarf");
    let (mut recording, mut records) =
        (Recording::open(&Input::Path(scratch.path("x")), true).unwrap(), Vec::new());
    let mut keep = |_: &_, entry: ferf_recording::Entry| {
        records.extend(entry.record.kind.is_kernel().then(|| entry.record.bytes().to_vec()));
        Ok(())
    };
    while recording.scan(&mut keep).unwrap() != Scanned::End {}
    let description = Description { compression: Some(1), ..description_of(&recording.metadata) };
    let mut writer =
        Writer::start(Sink::File(File::create(scratch.path("shared")).unwrap()), description).unwrap();
    let mut most_shares = 0;
    for round in Vec::from_iter(records.iter().map(Vec::as_slice)).chunks(150) {
        let run = |packings: Vec<Packing>| {
            most_shares = most_shares.max(packings.len());
            packings.into_iter().rev().try_for_each(Packing::run)
        };
        writer.appenders().0.write_shared(round, 3, run).unwrap();
    }
    writer.finish(Vec::new()).unwrap();
    assert!(most_shares > 1);
    ["ferf", "perf"].iter().for_each(|tool| spread::check(&scratch, tool, "shared", PAGES));
}

#[test]
fn synth_says_what_is_told_of_a_running_process() {
    needs!(Events);
    let scratch = with_calls();
    for (flags, has_comm, has_symbol) in [
        ("--synth no", false, false),
        ("--synth cgroup,task", true, false),
        ("--synth task --call-graph unwind", true, false),
        ("--synth mmap", true, true),
        ("--synth all", true, true),
    ] {
        let _ = fs::remove_file(scratch.path("perf.data"));
        let program = scratch.start("./calls threads 30");
        let line = format!("-p {} {flags}", program.id());
        record_targets::record(&scratch, program, &line);
        let rows = json_rows(&scratch, "--no-children");
        assert!(count(&scratch, "ferf", "perf.data") > 0);
        let found =
            [("comm", "early"), ("symbol", "leaf")].map(|(key, name)| samples_of(&rows, key, name) > 0);
        assert_eq!(found, [has_comm, has_symbol], "{flags}");
    }
}

#[test]
fn any_number_of_threads_reads_the_same_from_proc() {
    needs!(Events);
    let scratch = with_calls();
    let mut programs = [(); 5].map(|()| scratch.start("sh -c 'echo ready; exec cat'"));
    let pids = programs.each_ref().map(|program| program.id().to_string()).join(",");
    scratch.ok(&until(&format!("test $(ps -o comm=,stat= -p {pids} | grep -c '^cat  *S') = 5")));
    let [one, many] = [1, 4].map(|threads| {
        scratch.ok(&format!("ferf record -q -o x --num-thread-synthesize {threads} -p {pids} true"));
        scratch.out("ferf script -i x --show-task-events --show-mmap-events | grep PERF_RECORD")
    });
    programs.iter_mut().for_each(|program| assert!(program.wait().unwrap().success()));
    assert_eq!(one.matches("PERF_RECORD_COMM: cat").count(), 5);
    assert_eq!(one, many);
}

#[test]
fn a_tail_names_what_still_runs_but_gives_no_earlier_sample_a_later_name() {
    needs!(Perf);
    let scratch = with_calls();
    // One process stays as it is. The other spins as a shell until it is told to become `calls`.
    let mut programs = ["exec ./calls tree 600000", "until test -e go; do :; done; exec ./calls tree 600000"]
        .map(|line| scratch.command(line).spawn().unwrap());
    let [steady, changing] = programs.each_ref().map(Child::id);
    let sampled = |pid| until(&format!("ferf script -i x -F pid 2>&1 | grep -w {pid} > /dev/null"));
    let recorded = scratch.run(&format!(
        "{}; ferf record -q --tail-synthesize -o x -p {steady},{changing} & {}; {}; touch go; {}; kill $!; wait",
        until(&format!("grep -q calls /proc/{steady}/maps")),
        sampled(steady),
        sampled(changing),
        until("ferf script -i x -F ip,sym 2>&1 | grep leaf > /dev/null"),
    ));
    for program in &mut programs {
        program.kill().and_then(|()| program.wait()).unwrap();
    }
    assert_eq!(recorded.err, "");
    for tool in ["ferf", "perf"] {
        let lines = |pid| scratch.out(&format!("{tool} script -i x -F comm,ip,sym --pid {pid}"));
        let (steady, changing) = (lines(steady), lines(changing));
        assert!(steady.lines().all(|line| line.contains("calls ")) && steady.contains(" leaf"), "{tool}");
        assert!(changing.trim_start().starts_with(':') && changing.contains(" leaf"), "{tool}");
    }
}

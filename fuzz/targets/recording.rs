//! A recording, through one of the subcommands that read it.

#![no_main]

use std::fs;
use std::path::Path;

use ferf_fuzz::{choose, confine, ferf};
use ferf_recording::{Input, Recording};
use ferf_samples::{Options, Session};
use ferf_tools::data::formats::{Disclosure, ctf, parquet};

const LINES: &[&str] = &[
    "report -i x --header -I",
    "report -i x -D",
    "report -i x --json --group -g fractal,0",
    "report -i x --hierarchy -s time,cpu,pid,srcline,trace -g flat,0",
    "report -i x --branch-history --stitch-lbr",
    "report -i x --mem-mode --time 10%-90%",
    "report -i x --itrace=i10usgl",
    "script -i x --show-task-events --show-mmap-events --show-switch-events --show-lost-events",
    "script -i x --deltatime -F +misc,+flags,+srcline,+callindent,+insn",
    "script -i x --itrace=bexwp",
    "script -i x --call-ret-trace",
    "annotate -i x --stdio2",
    "diff x x -c wdiff:1,2",
    "flame -i x -o -",
    "flame -i x --svg -o -",
    "c2c report -i x --show-all -NN -g",
    "mem report -i x",
    "sched latency -i x",
    "sched timehist -i x -SwMnV --state",
    "sched map -i x",
    "sched stats report -i x",
    "timechart -i x -o -",
    "kmem stat -i x --slab --caller --alloc",
    "kmem stat -i x --page --caller --alloc",
    "kwork report -i x -S",
    "kwork latency -i x",
    "kwork timehist -i x -g",
    "kwork top -i x",
    "kvm stat report -i x",
    "kvm stat report -i x --event mmio --duration 1",
    "kvm --host report -i x --stdio",
    "lock report -i x",
    "lock contention -i x",
    "trace -i x -S --errno-summary",
    "trace -i x --json",
    "stat report -i x",
    "evlist -i x -v",
    "buildid-list -i x -H",
    "inject -i x -o - -b",
    "inject -i x -o - --itrace=i100ib",
    "data convert -i x --to-json -",
    "data convert -i x --to-pprof -",
    "data convert -i x --to-firefox -",
    "data convert -i x --to-perfetto -",
    CTF,
    PARQUET,
];

/// For a directory, the subcommand takes over the process's signals. So these go to the library.
const CTF: &str = "data convert -i x --all --to-ctf out";
const PARQUET: &str = "data convert -i x --to-parquet out";

fn to_directory(line: &str) -> Result<(), ferf_recording::Error> {
    eprintln!("ferf {line}");
    let recording = Recording::open(&Input::Path("x".into()), false)?;
    let mut session = Session::start(recording, Options { ordered: true, ..Options::default() })?;
    let out = Path::new("out");
    fs::create_dir_all(out).unwrap();
    if line == CTF {
        let options = ctf::Options { all: true, wall_clock: false };
        let _ = ctf::write(&mut [session], &Default::default(), options, out);
    } else {
        let disclosure = Disclosure { commands: &[], arguments: false };
        let destination =
            parquet::Destination { dataset: out, staging: out, replace: true, durable: false, disclosure };
        let _ = parquet::add(&mut session, Default::default(), &destination);
    }
    fs::remove_dir_all(out).unwrap();
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    confine();
    fs::write("x", input).unwrap();
    match *choose(input, LINES) {
        line @ (CTF | PARQUET) => _ = to_directory(line),
        line => ferf(line),
    }
});

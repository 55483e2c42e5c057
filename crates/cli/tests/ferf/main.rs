//! The `ferf` binary as its users run it. perf is the oracle wherever it is right.

mod annotate;
mod archive;
mod attaching;
mod batches;
mod bench;
mod branches;
mod browser;
mod build_ids;
mod c2c;
mod cache;
mod cache_cap;
mod clients;
mod command_line;
mod config;
mod convert;
mod cut_tracepoints;
mod daemon;
mod damage;
mod data_types;
mod debug_files;
mod debuginfod;
mod deferred;
mod diff;
mod diff_gate;
mod doctor;
mod driver_rules;
mod events;
mod faults;
mod flag_reference;
mod flame;
mod flame_page;
mod flame_recording;
mod flame_waits;
mod fleets;
mod folding;
mod formats;
mod identity;
mod inject;
mod itrace;
mod jit;
mod jit_runtimes;
mod kernel_layouts;
mod kmem;
mod kvm_exits;
mod kvm_symbols;
mod kwork;
mod library;
mod limits;
mod lock;
mod manual;
mod mem_record;
mod mem_report;
mod metrics;
mod named_events;
mod off_cpu;
mod old_perf;
mod output_files;
mod payloads;
mod privileges;
mod probe;
mod published_tables;
mod record;
mod record_arm_tracers;
mod record_aux;
mod record_ends;
mod record_flags;
mod record_targets;
mod record_threads;
mod released;
mod report;
mod report_flags;
mod resctrl;
mod round_trip;
mod runtimes;
mod sched;
mod script;
mod scripts;
mod self_tests;
mod shared_recordings;
mod sharing;
mod sources;
mod spe;
mod stack_ends;
mod stat;
mod stat_compare;
mod stat_exact;
mod stat_simulated;
mod stored_names;
mod structure;
mod sweep;
mod symbols;
mod tables;
mod timechart;
mod top;
mod trace;
mod traces;
mod unnamed_functions;
mod untrusted;
mod unwinding;
mod wall;

use ferf_testkit::output::{Agreement, SEPARATOR, compare_reports, compare_scripts};
use ferf_testkit::{DROP_NAMES, Scratch, until};

fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_ferf"))
}

/// Makes a directory with the program `calls`.
fn with_calls() -> Scratch {
    let scratch = scratch();
    scratch.compile("calls.c", "");
    scratch
}

/// Makes a directory with the program `stacks`, optimized unless `flags` say otherwise.
fn with_stacks(flags: &str) -> Scratch {
    let scratch = scratch();
    scratch.compile("stacks.c", &format!("{} {flags}", ferf_testkit::stacks::OPTIMIZED));
    scratch
}

/// Makes a directory with a program whose watched variable's address is in the file `address`.
fn with_watched(program: &str) -> Scratch {
    let scratch = scratch();
    scratch.compile(&format!("{program}.c"), "-no-pie");
    scratch.ok(&format!("nm {program} | awk '$3 == \"watched\" {{ print \"0x\" $1 }}' > address"));
    scratch
}

fn with_counted() -> Scratch {
    with_watched("counted")
}

/// `WRITES` is an event that counts the writes to that variable.
const WRITES: &str = "mem:$(cat address)/8:w:u";

/// Makes a directory where the script `on MACHINE COMMAND...` runs a command on a modelled machine with a simulated
/// PMU.
fn with_machines() -> Scratch {
    let scratch = scratch();
    scratch.compile("pmu.c", "-shared -fPIC");
    ["intel", "amd", "hybrid", "arm", "big-little"].into_iter().for_each(|machine| scratch.model(machine));
    scratch.ok("echo 'export SYSFS_PATH=$HOME/$1/sys LD_PRELOAD=$HOME/pmu; shift; exec \"$@\"' > bin/on; chmod +x bin/on");
    scratch
}

/// `PERF_RECORD` is perf's recorder, without the second that it spends on BPF programs.
const PERF_RECORD: &str = "perf record -q --no-bpf-event";

/// This command has perf ask binutils for source lines. Its own reader finds none in the first 64 KiB of a library or a
/// PIE.
const PERF_WITH_BINUTILS: &str = "perf config addr2line.style=addr2line";

/// Returns where the records lie in a finished recording, going by its header.
fn data_range(bytes: &[u8]) -> std::ops::Range<usize> {
    let [start, size] = [40, 48].map(|at| u64::from_ne_bytes(bytes[at..at + 8].try_into().unwrap()) as usize);
    start..start + size
}

/// This lock is held by the test that floods the CPUs with threads, and by the one that such a flood would starve.
static CPUS: std::sync::Mutex<()> = std::sync::Mutex::new(());

#[track_caller]
fn same_output(scratch: &Scratch, line: &str) {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| scratch.out(&format!("{tool} {line}")));
    // perf labels the remainder of a fractal graph by a flag that it never set.
    let perf = perf.replace("[...] (inlined)", "[...]");
    let without_tip = |text: &str| {
        text.lines()
            .filter(|line| !line.starts_with("# (Tip:"))
            .map(|line| format!("{line}\n"))
            .collect::<String>()
    };
    if let Err(difference) = compare_scripts(without_tip(&ferf).as_bytes(), without_tip(&perf).as_bytes()) {
        panic!("`{line}`: {difference}");
    }
}

#[track_caller]
fn same_rows(scratch: &Scratch, flags: &str) -> Agreement {
    let [ferf, perf] = ["ferf", "perf"].map(|tool| {
        scratch.out(&format!("{tool} report --stdio -n --show-total-period -t {SEPARATOR} {flags}"))
    });
    compare_reports(&ferf, &perf).unwrap_or_else(|difference| panic!("`report {flags}`: {difference}"))
}

/// Returns the rows of the first table of `report --json`.
#[track_caller]
fn json_rows(scratch: &Scratch, flags: &str) -> Vec<serde_json::Value> {
    let report: serde_json::Value =
        serde_json::from_str(&scratch.out(&format!("ferf report --json {flags}"))).unwrap();
    report["tables"][0]["rows"].as_array().cloned().unwrap_or_default()
}

/// Returns the samples in the rows whose `key` is `value`.
fn samples_of(rows: &[serde_json::Value], key: &str, value: &str) -> u64 {
    rows.iter().filter(|row| row[key] == value).map(|row| row["counts"][0]["samples"].as_u64().unwrap()).sum()
}

/// Returns the number of samples that `tool` finds in `file`.
#[track_caller]
fn count(scratch: &Scratch, tool: &str, file: &str) -> usize {
    scratch.out(&format!("{tool} script -G -F tid -i {file}")).lines().count()
}

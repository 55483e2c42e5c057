//! What `trace` costs a program that makes nothing but syscalls, beside `perf trace` and strace.
//!
//! It runs in the guest, whose two CPUs share one of the host's. So a tracer's own work slows the program too.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ferf_testkit::Scratch;

use crate::table::{Table, Target};

/// Each has eight syscalls, one of them with a path.
const ROUNDS: u32 = 5000;
const RUNS: usize = 5;
/// With its usual rings perf loses most of the calls, and so does less work. The last has the rings that ferf takes.
const TRACERS: [&str; 5] =
    ["", "perf trace -o log", "strace -f -o log", "ferf trace -o log", "perf trace -m 8M -o log"];

/// Returns the seconds that the program measured, those of the whole command, and the lines that were printed.
fn once(guest: &Scratch, tracer: &str) -> Result<[f64; 3]> {
    let line =
        format!("TIMEFORMAT=%R; : > log; {{ time {tracer} ./syscalls flood {ROUNDS} 2> /dev/null; }} 2>&1");
    let text = guest.out(&format!("{line}; grep -c ') *= ' log || true"));
    let numbers: Vec<f64> = text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    numbers.try_into().ok().with_context(|| format!("`{tracer}` printed {text}"))
}

pub fn run(ferf: &Path) -> Result<ExitCode> {
    let guest = Scratch::new(&ferf.to_string_lossy()).guest();
    guest.compile("syscalls.c", "-O2");
    // The guest reads a program from the host only the first time.
    TRACERS.iter().for_each(|tracer| _ = guest.ok(&format!("{tracer} ./syscalls flood 1")));
    let mut runs: [Vec<[f64; 3]>; 5] = Default::default();
    for run in 1..=RUNS {
        eprintln!("timing the tracers, {run} of {RUNS}");
        for (tracer, runs) in TRACERS.iter().zip(&mut runs) {
            runs.push(once(&guest, tracer)?);
        }
    }
    let calls = f64::from(8 * ROUNDS);
    ensure!(
        runs[3].iter().all(|[.., lines]| *lines >= calls),
        "ferf lost syscalls, so its times mean nothing"
    );
    let [bare, perf, strace, ferf, whole] = runs.map(|mut runs| {
        [0, 1, 2].map(|figure| {
            runs.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
            runs[RUNS / 2][figure]
        })
    });
    let mut table = Table::new("the other", "ferf");
    for (name, other, least) in
        [("`perf trace`", perf, 1.0), ("`perf trace -m 8M`", whole, 1.0), ("strace", strace, 10.0)]
    {
        let added = |traced: [f64; 3]| traced[0] - bare[0];
        table.time(
            &format!("time added to the program, by {name}"),
            added(other),
            added(ferf),
            Target::AtLeast(least),
        );
        table.time("the whole command", other[1], ferf[1], Target::None);
        table.amount("syscalls shown", other[2], ferf[2], Target::None);
    }
    println!("{calls} syscalls take {:.0} ms without a tracer.\n\n{table}", 1e3 * bare[0]);
    Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

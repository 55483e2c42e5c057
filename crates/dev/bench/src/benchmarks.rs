//! `ferf bench` beside `perf bench`. Their results are quoted as the kernel's, so they must not depend on the tool.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use crate::{Bench, Tool};

/// Results count as the same if they differ by no more than this share, or if noise can explain the difference.
const TOLERANCE: f64 = 0.05;

struct Case {
    line: &'static str,
    /// The result is the number before the last of these in the output.
    unit: &'static str,
    pairs: usize,
    /// Whether two tasks share a CPU changes a switch's time severalfold, so such runs are bound to one.
    on_one_cpu: bool,
    /// The work is the C library's, and the packaged perf brings its own. So ferf is run with that one.
    with_perfs_library: bool,
    /// It is false where perf's figure includes work of its own, such as copying the mappings of its many libraries.
    should_agree: bool,
}

const fn case(line: &'static str, unit: &'static str, pairs: usize) -> Case {
    Case { line, unit, pairs, on_one_cpu: false, with_perfs_library: false, should_agree: true }
}

const CASES: [Case; 22] = [
    Case { on_one_cpu: true, ..case("sched pipe -l 50000", "usecs/op", 15) },
    Case { on_one_cpu: true, ..case("sched pipe -l 50000 -T", "usecs/op", 11) },
    case("sched pipe -l 10000", "usecs/op", 11),
    // The time includes the exits of the processes, which a longer run outweighs.
    Case { should_agree: false, ..case("sched messaging -g 2 -l 1", "[sec]", 9) },
    case("sched messaging -g 2 -l 2000", "[sec]", 7),
    case("sched messaging -g 2 -l 2000 -t -p", "[sec]", 9),
    Case { on_one_cpu: true, ..case("sched seccomp-notify -l 30000", "usecs/op", 9) },
    case("syscall basic -l 1000000", "usecs/op", 9),
    case("syscall getpgid -l 1000000", "usecs/op", 9),
    Case { should_agree: false, ..case("syscall fork -l 100", "usecs/op", 5) },
    Case { should_agree: false, ..case("syscall execve -l 100", "usecs/op", 5) },
    Case { with_perfs_library: true, ..case("mem memcpy -f default -l 1000", "B/sec", 9) },
    Case { with_perfs_library: true, ..case("mem memset -f default -l 2000", "B/sec", 9) },
    case("mem mmap -f demand -l 100", "B/sec", 9),
    case("mem mmap -f populate -l 100", "B/sec", 9),
    case("futex hash -s -r 1", "operations/sec", 6),
    case("-r 5 futex wake -s -t 32", "ms", 11),
    // perf's woken threads unwind their stacks as they end, while a waker that they have preempted waits.
    Case { should_agree: false, ..case("-r 5 futex wake-parallel -s -t 32 -w 2", "ms", 11) },
    case("-r 3 futex requeue -s -t 32", "ms", 7),
    case("futex lock-pi -s -r 1", "operations/sec", 6),
    case("epoll wait -r 1", "operations/sec", 6),
    case("epoll ctl -r 1", "ADD operations", 6),
];

/// Returns the number before the last `unit`. Bytes are given in gigabytes, whichever prefix they had.
fn result(output: &str, unit: &str) -> Option<f64> {
    let before = output.rsplit_once(unit)?.0;
    let scale = if before.ends_with('M') { 1024.0 } else { 1.0 };
    let number = before.trim_end_matches(['G', 'M']).split_whitespace().next_back()?;
    Some(number.parse::<f64>().ok()? / scale)
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

fn median(sorted: &[f64]) -> f64 {
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// Returns the range that has the true median with at least 95% confidence, by the sign test. Under six values give less.
fn interval(sorted: &[f64]) -> [f64; 2] {
    let count = sorted.len();
    let (mut term, mut dropped) = (0.5f64.powi(count as i32), 0);
    let mut tail = term;
    loop {
        term *= (count - dropped) as f64 / (dropped + 1) as f64;
        tail += term;
        if 2.0 * tail > 0.05 {
            return [sorted[dropped], sorted[count - 1 - dropped]];
        }
        dropped += 1;
    }
}

fn under([program, flag, value]: [OsString; 3], command: &Command) -> Command {
    let mut outer = Command::new(program);
    outer.args([flag, value]).arg(command.get_program()).args(command.get_args());
    outer
}

/// Returns the words that run a program with the C library that perf uses.
fn perfs_loader() -> Result<[OsString; 3]> {
    let listed = Command::new("sh").args(["-c", "ldd \"$(command -v perf)\""]).output()?;
    let listed = String::from_utf8(listed.stdout)?;
    let directory = listed.split_whitespace().find_map(|word| word.strip_suffix("/libc.so.6"));
    let directory = directory.context("ldd shows no C library for perf")?;
    let mut files = std::fs::read_dir(directory)?.flatten();
    let loader = files.find(|file| file.file_name().to_string_lossy().starts_with("ld-linux"));
    Ok([
        loader.context("perf's C library has no loader")?.path().into(),
        "--library-path".into(),
        directory.into(),
    ])
}

impl Bench {
    fn benchmark(&self, tool: Tool, case: &Case) -> Result<f64> {
        let mut command = self.command(tool, &format!("bench {}", case.line));
        if case.on_one_cpu {
            command = under(["taskset", "-c", "0"].map(OsString::from), &command);
        }
        if case.with_perfs_library && matches!(tool, Tool::Ferf) {
            command = under(perfs_loader()?, &command);
        }
        let output = command.env("LC_ALL", "C").output()?;
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        result(&String::from_utf8(output.stdout)?, case.unit)
            .with_context(|| format!("{command:?} gave no result"))
    }

    pub fn benchmarks(&self) -> Result<ExitCode> {
        println!(
            "| `bench` | unit | perf | ferf | ferf / perf | 95% interval | agree |\n|---|---|--:|--:|--:|--:|---|"
        );
        let mut all_agree = true;
        for case in &CASES {
            let mut pairs = vec![[0.0; 2]; case.pairs];
            for (number, pair) in pairs.iter_mut().enumerate() {
                for index in [number % 2, 1 - number % 2] {
                    pair[index] = self.benchmark([Tool::Perf, Tool::Ferf][index], case)?;
                }
            }
            let [perf, ferf] = [0, 1].map(|index| {
                let value = median(&sorted(pairs.iter().map(|pair| pair[index])));
                format!("{value:.*}", if value < 1000.0 { 3 } else { 0 })
            });
            let ratios = sorted(pairs.iter().map(|[perf, ferf]| ferf / perf));
            let [low, high] = interval(&ratios);
            let agrees = low <= 1.0 + TOLERANCE && high >= 1.0 - TOLERANCE;
            all_agree &= agrees || !case.should_agree;
            let verdict = match (agrees, case.should_agree) {
                (true, _) => "yes",
                (false, true) => "NO",
                (false, false) => "no: it includes work of perf's own",
            };
            println!(
                "| `{}`{} | {} | {perf} | {ferf} | {:.2} | {low:.2} to {high:.2} | {verdict} |",
                case.line,
                match case {
                    Case { on_one_cpu: true, .. } => ", on one CPU",
                    Case { with_perfs_library: true, .. } => ", with the same C library",
                    _ => "",
                },
                case.unit.replace("B/", "GB/").trim_matches(['[', ']']),
                median(&ratios),
            );
        }
        Ok(if all_agree { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

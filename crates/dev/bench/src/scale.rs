//! `report` on recordings that are very large, very wide, or of very many processes or events.

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use ferf_abi::Endian;
use ferf_testkit::Fabricator;

use crate::table::{Table, Target};
use crate::{Bench, Tool, measure, multiply};

const MAX_KB: u64 = 500_000_000 / 1024;
const BASE: u64 = 0x7f00_0000_0000;

/// Writes 448 functions of 128 bytes, from the second page of the file on.
fn write_library(path: &Path) -> Result<()> {
    let function =
        |number| format!(".type f{number}, %function\nf{number}: .skip 128\n.size f{number}, 128\n");
    std::fs::write(path.with_extension("s"), (0..448).map(function).collect::<String>())?;
    let mut compiler = Command::new("gcc");
    measure::run(compiler.args(["-shared", "-nostdlib", "-o"]).args([path, &path.with_extension("s")]))
        .map(drop)
}

/// Returns one of 4,096 stacks of eight frames, in the mapping at `base`.
fn stack(base: u64, number: u64) -> [u64; 8] {
    std::array::from_fn(|frame| base + 4096 + ((number % 4096) >> frame) * 6 + frame as u64 * 4096)
}

/// Each CPU runs a process, and each round has 64 samples from each ring. All rings cover the same time.
fn many_cpus(path: &Path, library: &str, cpus: u64) -> u64 {
    let mut file = Fabricator::new(path, Endian::Native, false, None);
    file.cpus = cpus as i32;
    for pid in 1..=cpus as i32 {
        file.comm(1, pid, "worker");
        file.mmap(2, pid, BASE, library);
    }
    let rounds = 300;
    for round in 0..rounds {
        for (cpu, step) in (0..cpus).flat_map(|cpu| (0..64).map(move |step| (cpu, round * 64 + step))) {
            file.sample(10 + step * 1000 + cpu, 1 + cpu as i32, 0, 1, &stack(BASE, step * 31 + cpu));
        }
        file.end_round();
    }
    file.finish();
    rounds * 64 * cpus
}

/// Each process is forked, runs one of 100 programs with 20 libraries at addresses of its own, and gets ten samples.
fn many_processes(path: &Path, library: &str, processes: u64) -> u64 {
    let mut file = Fabricator::new(path, Endian::Native, false, None);
    file.comm(1, 1, "make");
    for number in 1..=processes {
        let (time, pid, base) = (number * 100, 1 + number as i32, BASE + (number << 22));
        file.fork(time, 1, pid);
        file.comm(time + 1, pid, &format!("tool{}", number % 100));
        file.mmap(time + 2, pid, base, library);
        (1..=20).for_each(|index| {
            file.mmap(time + 2 + index, pid, base + (index << 16), &format!("/absent/lib{index}.so"))
        });
        (0..10).for_each(|index| file.sample(time + 50 + index, pid, 0, 1, &stack(base, number * 7 + index)));
        if number % 100 == 0 {
            file.end_round();
        }
    }
    file.finish();
    processes * 10
}

/// Each process forks the next and maps something. Half of its samples lie in the first one's mapping, and half in none.
fn many_generations(path: &Path, library: &str, generations: u64) -> u64 {
    let mut file = Fabricator::new(path, Endian::Native, false, None);
    file.comm(1, 1, "first");
    file.mmap(2, 1, BASE, library);
    for number in 1..=generations {
        let (time, pid) = (number * 100, 1 + number as i32);
        file.fork(time, pid - 1, pid);
        file.mmap(time + 1, pid, BASE + (number << 20), "/absent/plugin.so");
        file.sample(time + 2, pid, 0, 1, &stack(BASE, number));
        file.sample(time + 3, pid, 0, 1, &stack(BASE / 2, number));
        if number % 100 == 0 {
            file.end_round();
        }
    }
    file.finish();
    generations * 2
}

/// Each event has 20 samples, and each of those has one frame that no other has.
fn many_events(path: &Path, library: &str, events: u64) -> u64 {
    let mut file = Fabricator::with_events(path, events);
    file.comm(1, 1, "worker");
    file.mmap(2, 1, BASE, library);
    for number in 0..events * 20 {
        let mut stack = stack(BASE, number);
        stack[7] = BASE / 2 + number;
        file.sample(10 + number, 1, number % events, 1, &stack);
        if number % 1000 == 0 {
            file.end_round();
        }
    }
    file.finish();
    events * 20
}

/// A `Write` writes a recording of a size, and returns the number of its samples.
type Write<'a> = &'a dyn Fn(&Path, u64) -> Result<u64>;

impl Bench {
    pub(crate) fn scale(&self) -> Result<ExitCode> {
        let samples = self.record("stacks.data", "-g ", true)?;
        let source = self.directory.join("stacks.data");
        let times = 1_000_000_000u64.div_ceil(source.metadata()?.len());
        let repeated = |path: &Path, tenths| {
            multiply::write(&source, path, (times * tenths) as usize).map(|()| samples * times * tenths)
        };
        let library = self.directory.join("functions.so");
        write_library(&library)?;
        let library = &*library.to_string_lossy();
        let kinds: [(&str, Write, [u64; 2]); 5] = [
            ("10 GB against 1 GB", &repeated, [10, 1]),
            ("512 CPUs against 64", &|path, cpus| Ok(many_cpus(path, library, cpus)), [512, 64]),
            (
                "100,000 processes against 10,000",
                &|path, count| Ok(many_processes(path, library, count)),
                [100_000, 10_000],
            ),
            (
                "100,000 generations of processes against 10,000",
                &|path, count| Ok(many_generations(path, library, count)),
                [100_000, 10_000],
            ),
            (
                "10,000 events against 1,000",
                &|path, count| Ok(many_events(path, library, count)),
                [10_000, 1_000],
            ),
        ];
        let (mut table, mut too_large) = (Table::new("large", "small"), false);
        let mut limit = Table::new("`report --stdio`", "`cat`");
        for (kind, write, sizes) in kinds {
            eprintln!("timing {kind}");
            let files = ["large.data", "small.data"];
            for (file, size) in files.into_iter().zip(sizes) {
                let written = write(&self.directory.join(file), size)?;
                self.reports_all(file, written)?;
            }
            for work in ["report --stdio", "script"] {
                let commands: [Command; 2] =
                    files.map(|file| self.command(Tool::Ferf, &format!("{work} -i {file}")));
                let [large, small] = measure::best_of(2, commands)?;
                // A tenth is allowed for noise, and half for the heap that merges the rings.
                let slack = if work == "script" { 1.5 } else { 1.1 };
                let linear = Target::AtMost((slack * (sizes[0] / sizes[1]) as f64).round());
                table.time(&format!("`{work}`, {kind}"), large.seconds, small.seconds, linear);
                table.memory("the same, peak memory", large.peak_kb, small.peak_kb, Target::None);
                too_large |= large.peak_kb > MAX_KB;
            }
            self.against_reading(&mut limit, kind.split(" against").next().unwrap_or(kind), files[0])?;
            files.iter().try_for_each(|file| std::fs::remove_file(self.directory.join(file)))?;
        }
        println!("{table}\n{limit}");
        ensure!(!too_large, "a run took more than 500 MB");
        Ok(if table.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn reports_all(&self, file: &str, samples: u64) -> Result<()> {
        let line = format!("report --stdio -q -n -g none --no-children -s comm -t , -i {file}");
        let rows = String::from_utf8(self.command(Tool::Ferf, &line).output()?.stdout)?;
        let counted: u64 =
            rows.lines().filter_map(|row| row.split(',').nth(1)?.trim().parse::<u64>().ok()).sum();
        ensure!(counted == samples, "{file} has {samples} samples, and the report {counted}");
        Ok(())
    }
}

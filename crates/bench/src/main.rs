//! ferf beside perf: records real programs, checks that the two agree on them, and prints ratios.
//!
//! `docs/performance.md` has the method. It fails if the results differ or a ratio misses its target.

mod agreement;
mod annotate;
mod auxtrace;
mod browser;
mod flame;
mod kernel;
mod measure;
mod memory;
mod multiply;
mod probes;
mod scale;
mod stacks;
mod table;
mod trace;
mod workload;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use measure::best_of;
use table::{Table, Target};

/// Where the programs and the recordings are.
struct Bench {
    own: PathBuf,
    ferf: PathBuf,
    directory: PathBuf,
}

#[derive(Clone, Copy)]
enum Tool {
    Perf,
    Ferf,
}

impl Bench {
    /// `line` is split at its spaces.
    fn command(&self, tool: Tool, line: &str) -> Command {
        let mut command =
            Command::new(if matches!(tool, Tool::Perf) { "perf".as_ref() } else { self.ferf.as_os_str() });
        command.args(line.split(' ')).current_dir(&self.directory).env("HOME", &self.directory);
        command.env("PERF_CONFIG", "/dev/null").env_remove("DEBUGINFOD_URLS");
        command
    }

    fn both(&self, line: &str) -> [Command; 2] {
        [Tool::Perf, Tool::Ferf].map(|tool| self.command(tool, line))
    }

    fn record(&self, file: &str, flags: &str, reuse: bool) -> Result<u64> {
        if !reuse || !self.directory.join(file).exists() {
            eprintln!("recording {file}");
            let line = format!("record -q -F {} {flags}-o {file} --", workload::FREQUENCY);
            measure::run(self.command(Tool::Perf, &line).arg(&self.own).arg("mix"))?;
        }
        let samples = multiply::count_samples(&self.directory.join(file))?;
        ensure!(
            samples >= 1_000_000,
            "{file} has only {samples} samples: is the machine busy, or the sample rate limited?"
        );
        Ok(samples)
    }

    fn reading(&self, table: &mut Table) -> Result<()> {
        for (work, line, runs, faster, smaller) in [
            ("`report --stdio`, no call graphs", "report --stdio -i flat.data", 7, 10.0, Some(2.0)),
            ("`report --stdio`, call graphs", "report --stdio -i stacks.data", 2, 20.0, Some(10.0)),
            ("`script`, call graphs", "script -i stacks.data", 3, 10.0, None),
        ] {
            eprintln!("timing {line}");
            let [perf, ferf] = best_of(runs, self.both(line))?;
            table.time(work, perf.seconds, ferf.seconds, Target::AtLeast(faster));
            table.memory(
                "the same, peak memory",
                perf.peak_kb,
                ferf.peak_kb,
                smaller.map_or(Target::None, Target::AtLeast),
            );
        }
        Ok(())
    }

    fn exploring(&self) -> Result<ExitCode> {
        let (samples, mut table) = (self.record("stacks.data", "-g ", true)?, Table::new("perf", "ferf"));
        self.browser(&mut table)?;
        self.annotating(&mut table)?;
        self.flame(&mut table)?;
        println!("{samples} samples with call graphs.\n\n{table}");
        let agrees = self.flame_agrees()?;
        self.page()?;
        Ok(if agrees && !table.missed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn start_up(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing record");
        for (work, flags, faster) in [
            ("`record -- true`", "", 20.0),
            ("the same, perf with `-N -B --no-bpf-event`", "-N -B --no-bpf-event ", 3.0),
        ] {
            let line = |flags| format!("record {flags}-o true.data -- true");
            let [perf, ferf] =
                best_of(9, [self.command(Tool::Perf, &line(flags)), self.command(Tool::Ferf, &line(""))])?;
            table.time(work, perf.seconds, ferf.seconds, Target::AtLeast(faster));
        }
        Ok(())
    }

    fn counting(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing stat");
        let [perf, ferf] = best_of(41, self.both("stat -- true"))?;
        table.time("`stat -- true`", perf.seconds, ferf.seconds, Target::AtLeast(3.0));
        table.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::AtLeast(2.0));
        Ok(())
    }

    /// The workload times itself, so the recorders' own start and end do not count. A shared machine's speed
    /// drifts by far more than the difference, so this takes the median of many short pairs.
    fn slowdown(&self, table: &mut Table) -> Result<()> {
        let mut pairs = Vec::new();
        for pair in 0..61 {
            let mut seconds = [0.0f64; 2];
            let mut commands = self.both("record -q -g --no-bpf-event -N -o slow.data --");
            for tool in [pair % 2, 1 - pair % 2] {
                let output = commands[tool].arg(&self.own).arg("spin").output()?;
                seconds[tool] = String::from_utf8(output.stdout)?.trim().parse()?;
            }
            pairs.push(seconds);
        }
        pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        let [perf, ferf] = pairs[pairs.len() / 2];
        // Two percent is allowed for noise.
        table.time("a workload under `record -g`", perf, ferf, Target::AtLeast(0.98));
        Ok(())
    }

    fn scaling(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing ten times the samples");
        multiply::write(&self.directory.join("stacks.data"), &self.directory.join("tenfold.data"), 10)?;
        for work in ["report --stdio", "script"] {
            let [ten, one] = best_of(
                3,
                ["tenfold", "stacks"].map(|file| self.command(Tool::Ferf, &format!("{work} -i {file}.data"))),
            )?;
            table.time(&format!("`{work}`"), ten.seconds, one.seconds, Target::AtMost(11.0));
            table.memory("the same, peak memory", ten.peak_kb, one.peak_kb, Target::AtMost(2.0));
        }
        Ok(fs::remove_file(self.directory.join("tenfold.data"))?)
    }
}

fn main() -> Result<ExitCode> {
    let argument = env::args().nth(1);
    let reuse = match argument.as_deref() {
        Some("mix") => return workload::mix().map(|()| ExitCode::SUCCESS),
        Some("spin") => {
            println!("{}", workload::spin());
            return Ok(ExitCode::SUCCESS);
        }
        Some("optimized") => {
            return workload::optimized(env::args().nth(2).unwrap_or_default().parse()?)
                .map(|()| ExitCode::SUCCESS);
        }
        Some("--trace") => return trace::run(&env::current_exe()?.with_file_name("ferf")),
        Some(
            "--reuse" | "--agree" | "--explore" | "--storm" | "--stacks" | "--probes" | "--kernel"
            | "--memory" | "--aux" | "--scale",
        ) => true,
        None => false,
        Some(other) => {
            bail!(
                "unknown argument {other}: use --reuse, --agree, --explore, --storm, --stacks, --probes, --kernel, --memory, --aux, --scale or --trace"
            )
        }
    };
    let own = env::current_exe()?;
    let bench = Bench { ferf: own.with_file_name("ferf"), directory: own.with_file_name("bench"), own };
    fs::create_dir_all(&bench.directory)?;
    match argument.as_deref() {
        Some("--probes") => return bench.probes(),
        Some("--aux") => return bench.auxtrace(),
        Some("--kernel") => return bench.kernel(),
        Some("--memory") => return bench.memory(),
        Some("--scale") => return bench.scale(),
        Some("--storm") => return bench.storm(),
        Some("--explore") => return bench.exploring(),
        _ => {}
    }
    let samples = [bench.record("flat.data", "", reuse)?, bench.record("stacks.data", "-g ", reuse)?];
    if argument.as_deref() == Some("--agree") {
        return agreement::check(&bench).map(|()| ExitCode::SUCCESS);
    }
    let (mut against_perf, mut tenfold) =
        (Table::new("perf", "ferf"), Table::new("ten times the samples", "once"));
    if argument.as_deref() == Some("--stacks") {
        bench.unwinding(&mut against_perf)?;
        println!("\n{against_perf}");
        return Ok(if bench.wholeness()? && !against_perf.missed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        });
    }
    // Before the outputs are compared: a child's peak memory starts from its parent's.
    bench.reading(&mut against_perf)?;
    bench.start_up(&mut against_perf)?;
    bench.counting(&mut against_perf)?;
    bench.slowdown(&mut against_perf)?;
    bench.scaling(&mut tenfold)?;
    println!(
        "{} samples without call graphs, and {} with.\n\n{against_perf}\n{tenfold}",
        samples[0], samples[1]
    );
    agreement::check(&bench)?;
    Ok(if against_perf.missed || tenfold.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

//! ferf beside perf: records real programs, checks that the two agree on them, and prints ratios.
//!
//! `docs/performance.md` has the method. It fails if the results differ or a ratio misses its target.

mod agreement;
mod annotate;
mod auxtrace;
mod benchmarks;
mod browser;
mod convert;
mod cores;
mod flame;
mod kernel;
mod measure;
mod memory;
mod multiply;
mod probes;
mod recording;
mod runtimes;
mod scale;
mod stacks;
mod table;
mod trace;
mod unwinding_cost;
mod wall;
mod workload;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use measure::best_of;
use table::{Table, Target};

/// A `Bench` says where the programs and the recordings are.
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
            measure::run(self.command(Tool::Perf, &line).arg(self.launcher(file)?).arg("mix"))?;
        }
        let samples = multiply::count_samples(&self.directory.join(file))?;
        ensure!(
            samples >= 1_000_000,
            "{file} has only {samples} samples: is the machine busy, or the sample rate limited?"
        );
        Ok(samples)
    }

    /// Returns the samples of the recordings without and with call graphs.
    fn recordings(&self, reuse: bool) -> Result<[u64; 2]> {
        Ok([self.record("flat.data", "", reuse)?, self.record("stacks.data", "-g ", reuse)?])
    }

    fn main_part(&self, reuse: bool) -> Result<ExitCode> {
        let [flat, stacks] = self.recordings(reuse)?;
        let mut tables = [("perf", "ferf"), ("ten times the samples", "once"), ("`report --stdio`", "`cat`")]
            .map(|(first, second)| Table::new(first, second));
        let [against_perf, tenfold, limit] = &mut tables;
        // Before the outputs are compared: a child's peak memory starts from its parent's.
        self.reading(against_perf)?;
        self.everyday(against_perf)?;
        self.start_up(against_perf)?;
        self.counting(against_perf)?;
        self.slowdown(against_perf)?;
        self.scaling(tenfold)?;
        self.against_reading(limit, "no call graphs", "flat.data")?;
        self.against_reading(limit, "call graphs", "stacks.data")?;
        println!(
            "{flat} samples without call graphs, and {stacks} with.\n\n{against_perf}\n{tenfold}\n{limit}"
        );
        agreement::check(self)?;
        Ok(if tables.iter().any(|table| table.missed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn stacks(&self) -> Result<ExitCode> {
        let mut table = Table::new("perf", "ferf");
        self.recordings(true)?;
        self.unwinding(&mut table)?;
        println!("\n{table}");
        Ok(if self.wholeness()? && !table.missed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// No reader can be faster than `cat`. The aim is three times its time, and missing that fails no run.
    fn against_reading(&self, table: &mut Table, work: &str, file: &str) -> Result<()> {
        let mut cat = Command::new("cat");
        cat.arg(self.directory.join(file));
        let [report, cat] =
            best_of(3, [self.command(Tool::Ferf, &format!("report --stdio -i {file}")), cat])?;
        table.time(work, report.seconds, cat.seconds, Target::None);
        Ok(())
    }

    fn reading(&self, table: &mut Table) -> Result<()> {
        for (work, line, runs, faster, smaller) in [
            ("`report --stdio`, no call graphs", "report --stdio -i flat.data", 7, 30.0, Some(2.0)),
            ("`report --stdio`, call graphs", "report --stdio -i stacks.data", 2, 20.0, Some(10.0)),
            ("the same with `--no-inline`", "report --stdio --no-inline -i stacks.data", 2, 75.0, Some(10.0)),
            ("`script`, call graphs", "script -i stacks.data", 3, 10.0, None),
            ("the same with `--no-inline`", "script --no-inline -i stacks.data", 3, 30.0, None),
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
        self.python_script(table)
    }

    /// Times a script of perf's package, which is unpacked beside perf with the library of its Python.
    fn python_script(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing stackcollapse.py");
        let paths = std::env::var_os("PATH").unwrap_or_default();
        let usr = std::env::split_paths(&paths).find(|directory| directory.join("perf").is_file());
        let usr = usr.unwrap_or_default().join("../root/usr");
        let mut commands = self.both("script --no-inline -i stacks.data -s");
        for command in &mut commands {
            command.arg(usr.join("lib/perf-core/scripts/python/stackcollapse.py"));
            command.env("PERF_EXEC_PATH", usr.join("lib/perf-core"));
        }
        commands[0].env("PYTHONHOME", &usr);
        let [perf, ferf] = best_of(2, commands)?;
        table.time(
            "`script --no-inline -s stackcollapse.py`",
            perf.seconds,
            ferf.seconds,
            Target::AtLeast(1.0),
        );
        Ok(())
    }

    /// Returns a copy of this program without debug information, to start the recorded ones. A few samples in it would
    /// otherwise have both tools read more DWARF than for all the rest, and a build id would lead them to the original.
    /// Each `recording` has its own, because ferf takes no names from a file that has been replaced.
    fn launcher(&self, recording: &str) -> Result<PathBuf> {
        let copy = self.directory.join(recording).with_extension("run");
        let flags = ["--strip-debug", "--remove-section=.note.gnu.build-id"];
        measure::run(Command::new("objcopy").args(flags).arg(&self.own).arg(&copy))?;
        Ok(copy)
    }

    /// Records `short.data`, and returns its samples.
    fn record_briefly(&self, flags: &str) -> Result<u64> {
        let line = format!("record -q -F 4000 --no-bpf-event {flags} -o short.data --");
        measure::run(self.command(Tool::Perf, &line).arg(self.launcher("short.data")?).arg("short-mix"))?;
        multiply::count_samples(&self.directory.join("short.data"))
    }

    /// Times short recordings of the same programs, whose reading is mostly the loading of names.
    fn everyday(&self, table: &mut Table) -> Result<()> {
        for (flags, line, faster) in [("-g", "report --stdio", 12.0), ("--call-graph dwarf", "script", 25.0)]
        {
            eprintln!("timing {line} on a short recording");
            let samples = self.record_briefly(flags)?;
            let [perf, ferf] = best_of(7, self.both(&format!("{line} -i short.data")))?;
            table.time(
                &format!("`{line}`, {samples} samples of `{flags}`"),
                perf.seconds,
                ferf.seconds,
                Target::AtLeast(faster),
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

    fn counting(&self, table: &mut Table) -> Result<()> {
        eprintln!("timing stat");
        // perf's default events fail on a machine without hardware counters.
        let [perf, ferf] = best_of(41, self.both("stat -e task-clock,cs,migrations,faults -- true"))?;
        table.time("`stat -- true`, four events", perf.seconds, ferf.seconds, Target::AtLeast(3.0));
        table.memory("the same, peak memory", perf.peak_kb, ferf.peak_kb, Target::None);
        Ok(())
    }

    /// The workload times itself, so the recorders' own start and end do not count. A shared machine's speed
    /// drifts by far more than the difference, so this takes the median of many short pairs.
    fn median_pair(&self, recorders: impl Fn() -> [Command; 2]) -> Result<[f64; 2]> {
        let mut pairs = Vec::new();
        for pair in 0..61 {
            let mut seconds = [0.0f64; 2];
            let mut commands = recorders();
            for tool in [pair % 2, 1 - pair % 2] {
                let output = commands[tool].arg(&self.own).arg("spin").output()?;
                seconds[tool] = String::from_utf8(output.stdout)?.trim().parse()?;
            }
            pairs.push(seconds);
        }
        pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        Ok(pairs[pairs.len() / 2])
    }

    fn slowdown(&self, table: &mut Table) -> Result<()> {
        let [perf, ferf] =
            self.median_pair(|| self.both("record -q -g --no-bpf-event -N -o slow.data --"))?;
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

type Part = fn(&Bench) -> Result<ExitCode>;

const PARTS: &[(&str, Part)] = &[
    ("", |bench| bench.main_part(false)),
    ("--reuse", |bench| bench.main_part(true)),
    ("--agree", |bench| {
        bench.recordings(true).and_then(|_| agreement::check(bench)).map(|()| ExitCode::SUCCESS)
    }),
    ("--aux", Bench::auxtrace),
    ("--bench", Bench::benchmarks),
    ("--convert", Bench::converting),
    ("--cores", Bench::cores),
    ("--explore", Bench::exploring),
    ("--kernel", Bench::kernel),
    ("--memory", Bench::memory),
    ("--page", |bench| bench.page().map(|()| ExitCode::SUCCESS)),
    ("--probes", Bench::probes),
    ("--record", Bench::recording),
    ("--runtimes", Bench::runtimes),
    ("--scale", Bench::scale),
    ("--stacks", Bench::stacks),
    ("--storm", Bench::storm),
    ("--trace", |bench| trace::run(&bench.ferf)),
    ("--unwind", Bench::unwinding_cost),
    ("--wakers", |bench| wall::with_wakers(&bench.ferf)),
    ("--wall", |bench| wall::without_wakers(&bench.ferf)),
    // The workloads.
    ("mix", |_| workload::mix().map(|()| ExitCode::SUCCESS)),
    ("short-mix", |_| workload::short_mix().map(|()| ExitCode::SUCCESS)),
    ("optimized", |_| {
        workload::optimized(env::args().nth(2).unwrap_or_default().parse()?).map(|()| ExitCode::SUCCESS)
    }),
    ("spin", |_| {
        println!("{}", workload::spin());
        Ok(ExitCode::SUCCESS)
    }),
];

fn main() -> Result<ExitCode> {
    let argument = env::args().nth(1).unwrap_or_default();
    let Some((_, part)) = PARTS.iter().find(|(name, _)| *name == argument) else {
        let flags: Vec<_> =
            PARTS.iter().map(|(name, _)| *name).filter(|name| name.starts_with("--")).collect();
        bail!("unknown argument {argument}: use one of {}", flags.join(", "))
    };
    let own = env::current_exe()?;
    let bench = Bench { ferf: own.with_file_name("ferf"), directory: own.with_file_name("bench"), own };
    fs::create_dir_all(&bench.directory)?;
    part(&bench)
}

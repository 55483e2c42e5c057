//! What `--call-graph unwind` costs the recorder and the program.

use std::fs;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ferf_abi::Kind;
use ferf_abi::sideband::Sideband;
use ferf_recorder::simulation;
use ferf_testkit::needs;

use crate::table::{Table, Target};
use crate::{Bench, Tool, measure, multiply};

impl Bench {
    /// Returns the recorder's CPU time and the program's, of the median of five runs of so many `milliseconds`.
    fn recorders_time(&self, milliseconds: u64) -> Result<[f64; 2]> {
        let mut runs = Vec::new();
        for _ in 0..5 {
            let mut command =
                self.command(Tool::Ferf, "record -q -B -F 20000 --call-graph unwind -o deep.data -- sh -c");
            let both =
                measure::run(command.arg(format!("exec ./deep {milliseconds} > deep.txt")))?.cpu_seconds;
            let program: f64 = fs::read_to_string(self.directory.join("deep.txt"))?.trim().parse()?;
            let samples = multiply::count_samples(&self.directory.join("deep.data"))?;
            ensure!(
                samples > 15 * milliseconds,
                "there are only {samples} samples: is the sample rate limited?"
            );
            runs.push([both - program, program]);
        }
        runs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Ok(runs[runs.len() / 2])
    }

    /// Records while the compiler, Python and Node keep both cores busy. Returns the samples that were kept, those that
    /// found a ring full, and all that the kernel counts as lost. Some kernels count more, under perf too.
    fn losses(&self) -> Result<[u64; 3]> {
        let line = "record -q -F 20000 --call-graph unwind -o losses.data --";
        measure::run(self.command(Tool::Ferf, line).arg(&self.own).arg("mix"))?;
        let (path, [mut kept, mut overflowed, mut counted]) = (self.directory.join("losses.data"), [0; 3]);
        multiply::each_record(&path, |record| match Sideband::parse(record) {
            Ok(Sideband::Lost { count, .. }) => overflowed += count,
            Ok(Sideband::LostSamples { count }) => counted += count,
            _ => kept += u64::from(record.kind == Kind::SAMPLE),
        })?;
        fs::remove_file(path)?;
        Ok([kept, overflowed, counted])
    }

    /// Deals copied stacks out to 256 rings. Returns the CPU time for a sample of the slowest of 16 shards, and of a lone
    /// one. Each is the median of nine runs.
    fn time_in_shards(&self) -> Result<[f64; 2]> {
        const RINGS: usize = 256;
        let line = "record -q -B -F 20000 --call-graph dwarf -o rings.data -- ./deep 1000";
        measure::run(&mut self.command(Tool::Ferf, line))?;
        let path = self.directory.join("rings.data");
        let (mut sideband, mut rings, mut next) = (Vec::new(), vec![Vec::new(); RINGS], (0..RINGS).cycle());
        multiply::each_record(&path, |record| match record.kind {
            Kind::SAMPLE => rings[next.next().unwrap_or(0)].extend_from_slice(record.bytes()),
            kind if kind.is_kernel() => sideband.extend_from_slice(record.bytes()),
            _ => {}
        })?;
        let attr = multiply::open(&path)?.metadata.events[0].attr.clone();
        fs::remove_file(path)?;
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..9 {
            for (shards, runs) in [16, 1].into_iter().zip(&mut runs) {
                let work = simulation::unwind(&attr, &sideband, &rings, shards, 40);
                let each = work.iter().map(|work| work.cpu_time.as_secs_f64() / work.samples as f64);
                runs.push(each.fold(0.0, f64::max));
            }
        }
        Ok(runs.map(|mut runs| *runs.select_nth_unstable_by(4, f64::total_cmp).1))
    }

    pub(crate) fn unwinding_cost(&self) -> Result<ExitCode> {
        let (mut own, mut slowdown) =
            (Table::new("the recorder", "the program"), Table::new("`unwind`", "`-g`"));
        let mut compiler = std::process::Command::new("gcc");
        measure::run(
            compiler.args(["-O2", &needs::program("deep.c"), "-o"]).arg(self.directory.join("deep")),
        )?;
        let (long, short) = (self.recorders_time(4200)?, self.recorders_time(200)?);
        own.time("CPU time at 20 kHz, 50 frames, with the start and the end", long[0], long[1], Target::None);
        own.time(
            "the same, less that of a short run",
            long[0] - short[0],
            long[1] - short[1],
            Target::AtMost(0.025),
        );
        let (mut shards, [slowest, lone]) =
            (Table::new("a lone shard", "the slowest of 16"), self.time_in_shards()?);
        shards.time("a million samples from 256 rings", lone * 1e6, slowest * 1e6, Target::AtLeast(0.8));
        let line = |flags| format!("record -q {flags} -F 4000 -B -o slow.data --");
        let [unwound, plain] = self.median_pair(|| {
            ["--call-graph unwind", "-g"].map(|flags| self.command(Tool::Ferf, &line(flags)))
        })?;
        slowdown.time("a workload on both cores at 4 kHz", unwound, plain, Target::AtMost(1.03));
        let [kept, lost, counted] = self.losses()?;
        println!("{own}\n{shards}\n{slowdown}");
        println!("At 20 kHz with both cores busy, {kept} samples were kept and {lost} found a ring full.");
        println!("The kernel counts {counted} as lost.");
        Ok(if own.missed || shards.missed || slowdown.missed || lost > 0 {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
